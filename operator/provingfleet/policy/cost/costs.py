"""What a machine costs in all: its rent, its download, and the time that it takes to start."""

import math
from datetime import timedelta

from provingfleet.api.fleet_spec import FleetSpec, ScalingMode, WorkerMode, WorkerSpec
from provingfleet.api.grant import BidRisk, Quote
from provingfleet.api.instance import VastInstance
from provingfleet.api.units import to_bytes
from provingfleet.api.vast import Listed, Offer
from provingfleet.api.worker import PARAMETERS_GB, parameters_gb
from provingfleet.policy.instance.capacity import capacity
from provingfleet.policy.market.rates import MachineStats

INPUT_GB_PER_PROOF = 0.051
_FIXED_STARTUP_HOURS = 40 / 60
_UNSTATED_MBPS = 100
RESTART_HOURS = 0.25
"""From a start of the container to its next proof, with the parameters on its disk."""
_MOST_LOST_BIDS = 10
# The time that interruptions lose counts this many times. Successors fail too, and a fleet that
# only matches its demand on average never works off a queue.
_RESERVE = 1.4
_EXPECTED_STAY = {
    ScalingMode.FIXED: timedelta(days=1),
    ScalingMode.FOLLOW_DEMAND: timedelta(hours=8),
}


def disk_gb(spec: FleetSpec) -> int:
    return math.ceil(to_bytes(spec.worker.disk) / 1e9)


def hourly_cap(spec: FleetSpec) -> float:
    """The most rent an hour that both caps on spend allow."""
    per_day = spec.limits.max_dollars_per_day
    return min(spec.limits.max_dollars_per_hour, math.inf if per_day is None else per_day / 24)


def expected_stay(spec: FleetSpec) -> timedelta:
    """How long a machine is expected to work, over which its start is paid off."""
    return _EXPECTED_STAY[spec.scaling.mode]


def download_gb(machine: Quote | None) -> float:
    return (machine and machine.parameters_gb) or PARAMETERS_GB


def download_hours(machine: Quote | None) -> float:
    mbps = (machine and machine.download_mbps) or _UNSTATED_MBPS
    return download_gb(machine) * 8000 / mbps / 3600


def startup_hours(machine: Quote | None) -> float:
    return _FIXED_STARTUP_HOURS + download_hours(machine)


def download_dollars(machine: Quote) -> float:
    return download_gb(machine) * machine.download_dollars_per_gb


def start_dollars(machine: Quote) -> float:
    """What is spent before the first proof."""
    return download_dollars(machine) + machine.dollars_per_hour * startup_hours(machine)


def traffic_dollars_per_hour(machine: Quote, proofs_per_hour: float) -> float:
    return proofs_per_hour * INPUT_GB_PER_PROOF * machine.download_dollars_per_gb


def cost_of(offer: Quote) -> tuple[float, float, float]:
    """What a launch adds: dollars an hour, its traffic an hour, and its download."""
    traffic = traffic_dollars_per_hour(offer, offer.proofs_per_hour)
    return offer.dollars_per_hour, traffic, download_dollars(offer)


def running_dollars(instance: VastInstance) -> float:
    """An hour of a rental at work, traffic included. What its start cost is gone either way.

    For a bid it is the mean of an hour, with its interruptions.
    """
    rent, machine = instance.status.dollars_per_hour, instance.status.machine
    if machine and machine.risk:
        rent = (rent + machine.risk.dollars_per_proving_hour) * machine.availability
    return rent + running_traffic(instance)


def running_traffic(instance: VastInstance) -> float:
    machine = instance.status.machine
    return traffic_dollars_per_hour(machine, capacity(instance)) if machine else 0


def bid_risk(machine: Quote, stats: MachineStats) -> BidRisk:
    """Each interruption is a pause, and then a restart or the whole start of a successor."""
    seen = stats.interruptions
    between, replaced = seen.hours_between(machine.machine_id), seen.given_up
    restart = (1 - replaced) * RESTART_HOURS
    hours = seen.pause_hours + restart + replaced * startup_hours(machine)
    dollars = (
        seen.pause_hours * machine.stopped_dollars_per_hour
        + restart * machine.dollars_per_hour
        + replaced * start_dollars(machine)
    )
    return BidRisk(
        hours_between_interruptions=round(between, 1),
        availability=max(0.01, round(between / (between + hours * _RESERVE), 2)),
        dollars_per_proving_hour=round(dollars / between, 4),
    )


def quote(
    listed: Listed,
    disk: float,
    stats: MachineStats,
    stay: timedelta,
    worker: WorkerSpec | None = None,
) -> Quote:
    """Price and rate an offer for this worker, or a rental that we found."""
    cuzk = worker if worker and worker.mode == WorkerMode.CUZK else None
    ram_gib = round(listed.ram_mb / 1024)
    cores = round(listed.cores, 2) if 0 < listed.cores < math.inf else None
    cpu_name = listed.cpu_name if isinstance(listed, Offer) else None
    rate = stats.estimate(listed.machine_id, listed.gpu_name, ram_gib, cores, cpu_name)
    machine = Quote(
        offer_id=listed.id if isinstance(listed, Offer) else None,
        machine_id=listed.machine_id,
        gpu_name=listed.gpu_name,
        num_gpus=listed.num_gpus,
        ram_gib=ram_gib,
        cores=cores,
        cpu_name=cpu_name,
        disk_gb=disk,
        country=listed.country,
        verified=listed.verified,
        download_mbps=listed.download_mbps,
        download_dollars_per_gb=listed.download_dollars_per_gb,
        parameters_gb=round(parameters_gb(cuzk), 2) if cuzk else None,
        dollars_per_hour=round(listed.dollars_per_hour(disk), 4),
        stopped_dollars_per_hour=round(listed.disk_dollars_per_hour(disk), 4),
        proofs_per_hour=max(0.1, round(rate, 1)),
        dollars_per_proof=0,
        bid=listed.gpu_dollars_per_hour if listed.interruptible else None,
    )
    hours = max(1, stay / timedelta(hours=1))
    hourly = machine.dollars_per_hour + traffic_dollars_per_hour(machine, rate)
    if listed.interruptible:
        risk = bid_risk(machine, stats)
        machine, hours = machine.but(risk=risk), hours * risk.availability
        # Each bid that lost at once halves the faith in this price, so that none is tried for ever.
        lost = min(stats.interruptions.lost_in_a_row(listed.machine_id), _MOST_LOST_BIDS)
        hourly = (hourly + risk.dollars_per_proving_hour) * 2**lost
    return machine.but(dollars_per_proof=round((hourly + start_dollars(machine) / hours) / rate, 6))
