"""Remembering what each machine gave, and how it failed, beyond the life of its rental."""

from datetime import timedelta

from provingfleet.api.base import CREATED_BY_LABEL, Metadata
from provingfleet.api.grant import State
from provingfleet.api.instance import VastInstance
from provingfleet.api.machine import MachineFailure, MachineSpec, Measurement, VastMachine
from provingfleet.controllers.context import Context
from provingfleet.controllers.views import fleet_of
from provingfleet.policy.capacity import condemned
from provingfleet.policy.rates import FAILURE_LIFE, unexpired

# A host that worked, dropped off and is listed again is up again, and its rate is known.
_PASSED_OVER_AFTER_OUTAGE = timedelta(minutes=30)
_OUTAGES_FORGIVEN = 2
# When machines fail alike, it is seldom their fault.
_PASSED_OVER_WHEN_ALIKE = timedelta(hours=6)
_FAILURES = 10
_CONFIRM_AFTER = timedelta(days=7)


def own_record(ctx: Context, machine_id: int) -> VastMachine:
    """The operator's object for a machine, stored or not. One from Git may stand beside it."""
    name = f"machine-{machine_id}"
    return ctx.store.get(VastMachine, name) or VastMachine(
        metadata=Metadata(name=name, labels={CREATED_BY_LABEL: "operator"}),
        spec=MachineSpec(machine_id=machine_id),
    )


async def reconcile_machine(ctx: Context, instance_name: str) -> None:
    instance = ctx.store.get(VastInstance, instance_name)
    fleet = fleet_of(ctx, instance) if instance else None
    if instance is None or fleet is None or instance.status.machine is None:
        return
    status, slice_, now = instance.status, instance.status.machine, ctx.now()
    record = own_record(ctx, slice_.machine_id)
    known = unexpired(record.status, now)
    rate, last = (
        status.measured_proofs_per_hour or status.benchmark_proofs_per_hour,
        known.measurement,
    )
    if rate and not instance.finished:
        fresh = last and now - last.at < _CONFIRM_AFTER
        newer = last and status.rented_at and last.at >= status.rented_at
        # Two slices of one machine must not take turns: only a change of its own is news.
        if not (
            fresh
            and newer
            and last
            and (last.proofs_per_hour == rate or last.ram_gib != slice_.ram_gib)
        ):
            measurement = Measurement(
                gpu_name=slice_.gpu_name,
                num_gpus=slice_.num_gpus,
                ram_gib=slice_.ram_gib,
                proofs_per_hour=rate,
                at=now,
            )
            known = known.but(measurement=measurement)
    failure, vast_id = status.failure, status.vast_id
    removed = status.granted_state == State.DESTROYED and condemned(status)
    if failure and vast_id and removed and all(each.vast_id != vast_id for each in known.failures):
        span = _PASSED_OVER_WHEN_ALIKE if fleet.status.failing_alike else FAILURE_LIFE
        outage = status.ready_at is not None and status.vast_status == "offline"
        if outage and len(known.failures) < _OUTAGES_FORGIVEN:
            span = _PASSED_OVER_AFTER_OUTAGE
        entry = MachineFailure(
            vast_id=vast_id, cause=failure.cause, at=failure.since, until=failure.since + span
        )
        known = unexpired(known.but(failures=[entry, *known.failures][:_FAILURES]), now)
    if known != record.status and not fleet.deleting:
        if record.metadata.uid is None:
            record = await ctx.store.create(record)
        await ctx.store.set_status(record, known)
