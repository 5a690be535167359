"""Remembering what each machine gave, and how it failed, beyond the life of its rental."""

from provingfleet.api.base import CREATED_BY_LABEL, Metadata
from provingfleet.api.instance import VastInstance
from provingfleet.api.machine import MachineSpec, VastMachine
from provingfleet.controllers.context import Context
from provingfleet.controllers.fleet.views import fleet_of
from provingfleet.policy.market.machine_history import learn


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
    record = own_record(ctx, instance.status.machine.machine_id)
    known = learn(record.status, instance, fleet.status, ctx.now())
    if known != record.status and not fleet.deleting:
        if record.metadata.uid is None:
            record = await ctx.store.create(record)
        await ctx.store.set_status(record, known)
