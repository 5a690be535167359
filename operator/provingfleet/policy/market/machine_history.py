"""What a rental teaches about its machine: its rate, and for how long to pass it over."""

from datetime import datetime, timedelta

from provingfleet.api.fleet import FleetStatus
from provingfleet.api.grant import Reason, State
from provingfleet.api.instance import InstanceStatus, VastInstance
from provingfleet.api.machine import MachineFailure, MachineStatus, Measurement
from provingfleet.api.vast import reports_outage
from provingfleet.policy.market.rates import FAILURE_LIFE, unexpired
from provingfleet.policy.verdicts import Cause

# A host that worked, dropped off and is listed again is up again, and its rate is known.
_AFTER_OUTAGE = timedelta(minutes=30)
_OUTAGES_FORGIVEN = 2
# The fault is more likely the image's or the cluster's, and yet the next try should be elsewhere.
_IN_DOUBT = timedelta(hours=6)
_FAILURES = 10
_CONFIRM_AFTER = timedelta(days=7)


def learn(
    known: MachineStatus, instance: VastInstance, fleet: FleetStatus, now: datetime
) -> MachineStatus:
    known, status = unexpired(known, now), instance.status
    if not instance.finished:
        known = known.but(measurement=_measurement(known.measurement, status, now))
    new = all(each.vast_id != status.vast_id for each in known.failures)
    if new and (entry := _failure(known, status, fleet)):
        known = unexpired(known.but(failures=[entry, *known.failures][:_FAILURES]), now)
    return known


def _measurement(
    last: Measurement | None, status: InstanceStatus, now: datetime
) -> Measurement | None:
    rate = status.measured_proofs_per_hour or status.benchmark_proofs_per_hour
    slice_ = status.machine
    if not rate or slice_ is None:
        return last
    if last and now - last.at < _CONFIRM_AFTER and status.rented_at and last.at >= status.rented_at:
        # Two slices of one machine must not take turns: only a change of its own is news.
        unchanged = last.proofs_per_hour == rate or last.ram_gib != slice_.ram_gib
        if unchanged:
            return last
    return Measurement(
        gpu_name=slice_.gpu_name,
        num_gpus=slice_.num_gpus,
        ram_gib=slice_.ram_gib,
        proofs_per_hour=rate,
        at=now,
    )


def _failure(
    known: MachineStatus, status: InstanceStatus, fleet: FleetStatus
) -> MachineFailure | None:
    failure, grant, vast_id = status.failure, status.grant, status.vast_id
    if grant is None or vast_id is None or status.granted_state != State.DESTROYED:
        return None
    if failure is None:
        if grant.reason != Reason.INACTIVE or status.ever_ran:
            return None
        cause, at, span = Cause.NEVER_STARTED.value, grant.at, FAILURE_LIFE
    elif failure.cluster_side:
        if grant.reason != Reason.REPLACED or failure.cause == Cause.OUT_OF_CREDIT:
            return None
        cause, at, span = failure.cause, grant.at, _IN_DOUBT
    else:
        cause, at, span = failure.cause, failure.since, FAILURE_LIFE
        if fleet.failing_alike or cause == Cause.BAD_IMAGE:
            span = _IN_DOUBT
        outage = status.ready_at is not None and reports_outage(status.vast_status)
        if outage and len(known.failures) < _OUTAGES_FORGIVEN:
            span = _AFTER_OUTAGE
    return MachineFailure(vast_id=vast_id, cause=cause, at=at, until=at + span)
