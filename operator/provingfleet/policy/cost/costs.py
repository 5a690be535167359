"""What a machine costs in all: its rent, its download, and the time that it takes to start."""

import math
from datetime import timedelta

from provingfleet.api.fleet_spec import FleetSpec, ScalingMode, WorkerMode, WorkerSpec
from provingfleet.api.grant import Quote
from provingfleet.api.instance import VastInstance
from provingfleet.api.units import to_bytes
from provingfleet.api.vast import Listed, Offer
from provingfleet.api.worker import PARAMETERS_GB, parameters_gb
from provingfleet.policy.instance.capacity import capacity
from provingfleet.policy.market.rates import MachineStats

INPUT_GB_PER_PROOF = 0.051
_FIXED_STARTUP_HOURS = 40 / 60
_UNSTATED_MBPS = 100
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
    """An hour of a rental at work, traffic included. What its start cost is gone either way."""
    return instance.status.dollars_per_hour + running_traffic(instance)


def running_traffic(instance: VastInstance) -> float:
    machine = instance.status.machine
    return traffic_dollars_per_hour(machine, capacity(instance)) if machine else 0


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
    rate = stats.estimate(listed.machine_id, listed.gpu_name, ram_gib)
    machine = Quote(
        offer_id=listed.id if isinstance(listed, Offer) else None,
        machine_id=listed.machine_id,
        gpu_name=listed.gpu_name,
        num_gpus=listed.num_gpus,
        ram_gib=ram_gib,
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
    )
    hours = max(1, stay / timedelta(hours=1))
    hourly = machine.dollars_per_hour + traffic_dollars_per_hour(machine, rate)
    return machine.but(dollars_per_proof=round((hourly + start_dollars(machine) / hours) / rate, 6))
