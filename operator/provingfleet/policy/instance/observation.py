"""Derives an instance's phase and status from what vast.ai, its worker and Curio last showed.

The controller's `Observer` gathers the `Observation`, and `lifecycle` calls `observe` with it.
"""

import zlib
from dataclasses import dataclass
from datetime import datetime, timedelta

from provingfleet.api.curio import Prover
from provingfleet.api.diagnosis import Verdict
from provingfleet.api.evidence import SshFault
from provingfleet.api.grant import Action, State
from provingfleet.api.instance import InstanceStatus, Phase, SshAddress, VastProgress
from provingfleet.api.text import one_line
from provingfleet.api.vast import Rental
from provingfleet.api.worker import WorkerPhase, WorkerReport
from provingfleet.policy.cost import costs
from provingfleet.policy.demand.sources import WITNESSES, Source
from provingfleet.policy.instance.capacity import with_totals
from provingfleet.policy.instance.host_keys import pinned
from provingfleet.policy.market.rates import MachineStats

_MESSAGES = {
    WorkerPhase.WAITING: "The worker waits for its configuration.",
    WorkerPhase.CONNECTING: "The worker waits for your cluster to answer.",
    WorkerPhase.STARTING: "cuzk is starting and being warmed.",
    WorkerPhase.FAILED: "The worker has failed. See its Diagnosis.",
}
# A measured rate that moves by less than this is not worth a write.
_RATE_STEP = 0.1


@dataclass(frozen=True, slots=True)
class Probe:
    """The newest attempt to reach a worker."""

    at: datetime
    """When it began."""
    report: WorkerReport | None = None
    host_key: str | None = None
    fault: SshFault | None = None
    failures: int = 0
    """Failed attempts in a row."""
    answered_at: datetime | None = None
    """The newest attempt that succeeded."""

    def since(self, start: datetime | None) -> bool:
        return start is None or self.at >= start


@dataclass(frozen=True, slots=True, kw_only=True)
class Observation:
    """What is known of one rental now."""

    now: datetime
    rental: Rental
    listed_at: datetime
    """When the listing that showed it began."""
    progress: VastProgress
    """The last change of vast.ai's status and message."""
    tracked: bool
    probe: Probe | None = None
    source: Source | None = None
    """What witnesses its work. In mode Cuzk, the gateway stands for Curio in the fields below."""
    curio_read_at: datetime | None = None
    """None while Curio's database is unknown."""
    prover: Prover | None = None
    holding_since: datetime | None = None
    """Since when Curio has shown it with tasks, and with no recent success or failure."""

    @property
    def holding_for(self) -> timedelta:
        return self.now - (self.holding_since or self.now)

    def probe_since(self, start: datetime | None) -> Probe | None:
        return self.probe if self.probe and self.probe.since(start) else None


def vast_progress(status: InstanceStatus, rental: Rental, listed_at: datetime) -> VastProgress:
    """When vast.ai's status last changed. It is stored, so a restart does not reset a stall."""
    text = f"{rental.actual_status} {rental.status_message}"
    digest, stored = f"{zlib.crc32(text.encode()):08x}", status.vast_progress
    same = stored and stored.digest == digest
    return stored if stored and same else VastProgress(digest=digest, since=listed_at)


def observe(
    status: InstanceStatus, observation: Observation, stats: MachineStats
) -> InstanceStatus:
    status = _from_vast(status, observation, stats)
    probe = observation.probe_since(status.started_at)
    if probe:
        status = _from_worker(status, probe)
    status = _with_addresses(status, observation, probe)
    measured = observation.prover.busy_proofs_per_hour if observation.prover else None
    known = status.measured_proofs_per_hour
    if measured and (known is None or abs(measured - known) > known * _RATE_STEP):
        status = status.but(measured_proofs_per_hour=round(measured, 1))
    phase, message = _phase(status, observation, probe)
    progress = probe.report.progress if probe and probe.report else None
    if phase not in (Phase.FETCHING, Phase.BENCHMARKING):
        status = status.but(progress=None)
    elif progress is not None:
        status = status.but(progress=f"{int(progress * 100)}%")
    first_ready = phase == Phase.READY and observation.tracked and status.ready_at is None
    ready_at = observation.now if first_ready else status.ready_at
    return with_totals(status.but(phase=phase, message=message, ready_at=ready_at))


def _from_vast(
    status: InstanceStatus, observation: Observation, stats: MachineStats
) -> InstanceStatus:
    rental, now = observation.rental, observation.now
    machine = status.machine
    if machine is None:
        machine = costs.quote(rental, rental.disk_gb, stats, timedelta(days=3))
    elif rental.gpu_dollars_per_hour:  # A price that vast.ai left out is not a price of 0.
        # vast.ai has been seen to bill less than a bid, and may bill all of it at any time.
        unbilled = max(0, (machine.bid or 0) - rental.gpu_dollars_per_hour)
        hourly = round(rental.dollars_per_hour(rental.disk_gb) + unbilled, 4)
        disk = round(rental.disk_dollars_per_hour(rental.disk_gb), 4)
        if (hourly, disk) != (machine.dollars_per_hour, machine.stopped_dollars_per_hour):
            machine = machine.but(dollars_per_hour=hourly, stopped_dollars_per_hour=disk)
    came_up = rental.running and status.inactive_since is not None
    return status.but(
        vast_id=rental.id,
        label=rental.label and one_line(rental.label, 256),
        vast_status=rental.actual_status and one_line(rental.actual_status, 32),
        vast_progress=None if rental.running else observation.progress,
        machine=machine,
        rented_at=status.rented_at or rental.created_at or now,
        started_at=now if came_up else status.started_at or status.sent_at or now,
        # A rental that was adopted while stopped is taken to have run, or it would be destroyed as
        # one that never started.
        ever_ran=status.ever_ran or rental.running or (rental.stopped and not status.sent_at),
        inactive_since=None if rental.running else status.inactive_since or now,
        unreachable_since=None if came_up else status.unreachable_since,
        host_key_may_change=status.host_key_may_change or (came_up and bool(status.host_key)),
        ends_at=rental.ends_at,
    )


def _from_worker(status: InstanceStatus, probe: Probe) -> InstanceStatus:
    # One lost connection is common, and not worth a write.
    unreachable = (status.unreachable_since or probe.at) if probe.failures > 1 else None
    if probe.failures == 1:
        unreachable = status.unreachable_since
    benchmark = probe.report.proofs_per_hour if probe.report else None
    if probe.host_key:
        status = pinned(status, probe.host_key, probe.at)
    return status.but(
        unreachable_since=unreachable,
        benchmark_proofs_per_hour=round(benchmark, 1)
        if benchmark
        else status.benchmark_proofs_per_hour,
    )


def _with_addresses(
    status: InstanceStatus, observation: Observation, probe: Probe | None
) -> InstanceStatus:
    """Tell people where a rental is. Tell the gateway too, once a worker in mode Cuzk has run."""
    rental = observation.rental
    if rental.offline:
        return status
    ssh = [SshAddress(host=each.host, port=each.port) for each in rental.ssh]
    known = (ssh or status.ssh) if rental.running and observation.tracked else None
    if known != status.ssh:
        status = status.but(ssh=known)
    if status.cuzk is None:
        return status
    runs = probe and probe.report and probe.report.phase == WorkerPhase.RUNNING
    if not (rental.running and (runs or status.cuzk.ssh)):
        return status.but(cuzk=status.cuzk.but(ssh=[]))
    return status.but(cuzk=status.cuzk.but(ssh=ssh or status.cuzk.ssh))


def _phase(
    status: InstanceStatus, observation: Observation, probe: Probe | None
) -> tuple[Phase, str | None]:
    rental, grant = observation.rental, status.grant
    open_action = grant.action if grant and grant.done_at is None else None
    if status.granted_state == State.DESTROYED:
        if status.phase == Phase.DESTROYING:
            return Phase.DESTROYING, "Waiting for vast.ai to confirm that it is gone."
        return Phase.DRAINING, "Waiting for its running proofs."
    if open_action == Action.RESUME:
        return Phase.RESUMING, "Waiting for vast.ai to start it."
    if rental.stopped and (open_action != Action.STOP):
        return Phase.STOPPED, "Its disk is still billed."
    if status.granted_state == State.STOPPED and (observation.tracked or open_action):
        return Phase.DRAINING, "Stopping, after its running proofs."
    if rental.offline and status.ready_at and _seen_at_work(status, observation, probe):
        return Phase.READY, "vast.ai has lost contact with the host, but its worker is running."
    if rental.offline:
        return Phase.OFFLINE, "vast.ai has lost contact with the host."
    if not rental.running:
        return Phase.LOADING, "vast.ai is starting the container."
    if not observation.tracked:
        return Phase.READY, "Untracked: running at vast.ai, and only mirrored."
    if status.failure and status.diagnosis and status.diagnosis.verdict == Verdict.UNREACHABLE:
        return Phase.OFFLINE, "It does not answer SSH."
    return _worker_phase(status, observation, probe)


def _worker_phase(
    status: InstanceStatus, observation: Observation, probe: Probe | None
) -> tuple[Phase, str | None]:
    report = probe.report if probe else None
    was_ready = status.phase == Phase.READY and status.ready_at is not None
    registered = _registered(observation)
    if report is None:
        if registered or (registered is None and was_ready):
            return Phase.READY, None
        if status.phase in (Phase.FETCHING, Phase.BENCHMARKING):
            return status.phase, None
        return Phase.LOADING, "Waiting for the worker to answer."
    if report.phase == WorkerPhase.FETCHING:
        return Phase.FETCHING, None
    if report.phase == WorkerPhase.BENCHMARKING:
        return Phase.BENCHMARKING, None
    if report.phase == WorkerPhase.RUNNING:
        if observation.source is None or registered or (registered is None and was_ready):
            return Phase.READY, None
        message = f"Waiting for {WITNESSES[status.mode]} to show it live with the right task types."
    else:
        message = _MESSAGES[report.phase]
    last_step = report.phase in (WorkerPhase.STARTING, WorkerPhase.RUNNING) and not status.ready_at
    return Phase.BENCHMARKING if last_step else Phase.LOADING, message


def _seen_at_work(status: InstanceStatus, observation: Observation, probe: Probe | None) -> bool:
    """By Curio, or else by SSH since vast.ai lost it."""
    if (registered := _registered(observation)) is not None:
        return registered
    report = probe.report if probe and probe.since(status.inactive_since) else None
    return report is not None and report.phase == WorkerPhase.RUNNING


def _registered(observation: Observation) -> bool | None:
    """Whether Curio shows it live with the right task types; None if Curio is not known."""
    if observation.source is None or observation.curio_read_at is None:
        return None
    return (
        observation.prover is not None
        and observation.prover.live
        and observation.prover.takes(observation.source.tasks)
    )
