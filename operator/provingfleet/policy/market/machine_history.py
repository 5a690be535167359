"""What a rental teaches about its machine: its rate, and for how long to ban it.

A failure bans a machine for a week. If the fault may lie elsewhere, the ban is in doubt: it lasts
only long enough to send the next launch to another host, and a new `worker` lifts it. A machine
that fails again while others do well has a confirmed ban, which nothing shortens.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, timedelta

from provingfleet.api.fleet import FleetStatus, ProvingFleet
from provingfleet.api.grant import Reason, State
from provingfleet.api.instance import InstanceStatus, VastInstance
from provingfleet.api.machine import MachineFailure, MachineStatus, Measurement
from provingfleet.api.vast import reports_outage
from provingfleet.policy.instance.capacity import is_ready, trusted_rate
from provingfleet.policy.instance.self_stop import lost_its_gpu
from provingfleet.policy.market import interruptions
from provingfleet.policy.market.rates import FAILURE_LIFE, unexpired
from provingfleet.policy.verdicts import Cause

# A host that worked and then went offline is worth renting again as soon as it is listed again.
_BAN_AFTER_OUTAGE = timedelta(minutes=30)
_OUTAGES_FORGIVEN = 2
_VANISHED, _VANISHED_GROWTH = "Vanished", 4
_BAN_IN_DOUBT = timedelta(hours=6)
# It takes several failures to notice that they are alike, and each may take hours.
_BEFORE_NOTICED = timedelta(hours=12)
_MACHINES_ALIKE = 3
_FAILURES_KEPT = 10
_RENEW_MEASUREMENT_AFTER = timedelta(days=7)
_REMOVED_FOR_A_FAULT = (Reason.UNHEALTHY, Reason.REPLACED, Reason.INACTIVE)


def learn(
    known: MachineStatus,
    instance: VastInstance,
    fleet: FleetStatus,
    now: datetime,
    peers: Sequence[VastInstance] = (),
) -> MachineStatus:
    """`peers` are the instances of the same fleet."""
    known, status = unexpired(known, now), instance.status
    if not instance.finished:
        known = known.but(measurement=_measurement(known.measurement, status, now))
    if status.is_bid:
        known = known.but(bids=interruptions.learn(known.bids, status, now))
    new = all(each.vast_id != status.vast_id for each in known.failures)
    if new and (entry := _failure(known, instance, fleet, peers) or _vanished(known, instance)):
        known = unexpired(known.but(failures=[entry, *known.failures][:_FAILURES_KEPT]), now)
    return known


def shared_causes(machines: Iterable[MachineStatus], fleet: ProvingFleet) -> set[str]:
    """The ways in which several machines failed under an earlier `worker` of the fleet."""
    revision = fleet.spec.worker.revision
    counts = Counter(
        alike
        for machine in machines
        for alike in {
            (each.cause, each.worker_revision)
            for each in machine.failures
            if each.fleet == fleet.name and each.worker_revision != revision
        }
    )
    return {cause for (cause, _), count in counts.items() if count >= _MACHINES_ALIKE}


def reconsider(
    known: MachineStatus, fleet: ProvingFleet, shared: Collection[str], now: datetime
) -> MachineStatus:
    """Shorten or lift the bans that the fleet has since shown to be doubtful."""
    return known.but(failures=[_reconsidered(each, fleet, shared, now) for each in known.failures])


def _reconsidered(
    ban: MachineFailure, fleet: ProvingFleet, shared: Collection[str], now: datetime
) -> MachineFailure:
    if ban.confirmed or ban.until <= now or ban.fleet not in (None, fleet.name):
        return ban
    alike = fleet.status.failing_alike
    if alike and not ban.in_doubt and ban.at >= alike.since - _BEFORE_NOTICED:
        ban = ban.but(
            in_doubt=True,
            until=min(ban.until, max(ban.at, alike.since) + _BAN_IN_DOUBT),
            fleet=fleet.name,
            worker_revision=ban.worker_revision or alike.worker_revision,
        )
    outdated = ban.worker_revision not in (None, fleet.spec.worker.revision)
    if outdated and (ban.in_doubt or ban.cause in shared):
        return ban.but(in_doubt=True, until=min(ban.until, now))
    return ban


def _measurement(
    last: Measurement | None, status: InstanceStatus, now: datetime
) -> Measurement | None:
    rate, slice_ = trusted_rate(status), status.machine
    if not rate or slice_ is None:
        return last
    recent = last and now - last.at < _RENEW_MEASUREMENT_AFTER
    if last and recent and status.rented_at and last.at >= status.rented_at:
        # Two rented slices of one machine share a record, and must not overwrite it in turn.
        unchanged = last.proofs_per_hour == rate or last.ram_gib != slice_.ram_gib
        if unchanged:
            return last
    return Measurement(
        gpu_name=slice_.gpu_name,
        num_gpus=slice_.num_gpus,
        ram_gib=slice_.ram_gib,
        cores=slice_.cores,
        cpu_name=slice_.cpu_name,
        proofs_per_hour=rate,
        at=now,
    )


def _failure(
    known: MachineStatus, instance: VastInstance, fleet: FleetStatus, peers: Sequence[VastInstance]
) -> MachineFailure | None:
    status = instance.status
    failure, grant, vast_id = status.failure, status.grant, status.vast_id
    if grant is None or vast_id is None or status.granted_state != State.DESTROYED:
        return None
    if lost_its_gpu(status) or status.interrupted_since:
        return None
    if failure is None:
        if grant.reason != Reason.INACTIVE or status.ever_ran:
            return None
        cause, at = Cause.NEVER_STARTED.value, grant.at
    elif failure.cluster_side:
        if grant.reason not in _REMOVED_FOR_A_FAULT or failure.cause == Cause.OUT_OF_CREDIT:
            return None
        cause, at = failure.cause, grant.at
    else:
        cause, at = failure.cause, failure.since
    ban = MachineFailure(
        vast_id=vast_id,
        cause=cause,
        at=at,
        until=at + FAILURE_LIFE,
        fleet=instance.spec.fleet,
        worker_revision=status.worker_revision,
    )
    in_doubt = ban.but(in_doubt=True, until=grant.at + _BAN_IN_DOUBT)
    if failure and failure.cluster_side:
        return in_doubt
    outage = status.ready_at is not None and reports_outage(status.vast_status)
    if outage and len(known.failures) < _OUTAGES_FORGIVEN:
        return ban.but(until=at + _BAN_AFTER_OUTAGE)
    if known.failures and (
        outage or any(_did_better(each, status, known.failures[0]) for each in peers)
    ):
        return ban.but(confirmed=True)
    return in_doubt if fleet.failing_alike or cause == Cause.BAD_IMAGE else ban


def _vanished(known: MachineStatus, instance: VastInstance) -> MachineFailure | None:
    """The ban for a rental that ended unasked, which leaves nothing to diagnose.

    A person may have destroyed it at vast.ai, so the ban begins short and grows with each repeat.
    """
    status = instance.status
    at, vast_id = status.finished_at, status.vast_id
    if not (at and vast_id and status.rented_at) or status.granted_state == State.DESTROYED:
        return None
    repeats = sum(each.cause == _VANISHED for each in known.failures)
    return MachineFailure(
        vast_id=vast_id,
        cause=_VANISHED,
        at=at,
        until=at + min(FAILURE_LIFE, _BAN_AFTER_OUTAGE * _VANISHED_GROWTH**repeats),
        fleet=instance.spec.fleet,
        worker_revision=status.worker_revision,
        in_doubt=True,
    )


def _did_better(peer: VastInstance, failed: InstanceStatus, earlier: MachineFailure) -> bool:
    """Whether the peer ran the same `worker` without trouble, for longer than the failed rental."""
    status, failure = peer.status, failed.failure
    if status.failure or status.suspicion or status.worker_revision != failed.worker_revision:
        return False
    if not (status.ready_at and status.started_at and status.rented_at and failed.rented_at):
        return False
    if failure and failure.cause == Cause.BAD_IMAGE:
        # The image may have left its registry since the peer pulled it.
        return status.rented_at > earlier.at
    if status.finished_at is None:
        return is_ready(peer) and status.started_at <= failed.rented_at
    # In a fleet of one, the only peer is the machine that stood in between the two failures.
    life = failure.since - failed.ready_at if failure and failed.ready_at else timedelta(0)
    return status.finished_at - max(status.ready_at, earlier.at) > life
