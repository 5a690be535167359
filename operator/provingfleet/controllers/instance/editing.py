"""The operator's own edits of instances. Like anyone's, they are writes of the spec."""

from provingfleet.api.base import CREATED_BY_LABEL, FLEET_LABEL, Metadata
from provingfleet.api.diagnosis import Diagnosis, DiagnosisSpec
from provingfleet.api.instance import InstanceSpec, VastInstance
from provingfleet.controllers.context import Context
from provingfleet.policy.instance.specs import spec_patch


async def write_spec(ctx: Context, instance: VastInstance, spec: InstanceSpec) -> VastInstance:
    if spec == instance.spec:
        return instance
    return await ctx.store.patch(instance, spec_patch(instance.spec, spec))


async def request_diagnosis(ctx: Context, instance: VastInstance, why: str) -> None:
    """Unless one is under way."""
    if all(each.status.verdict for each in ctx.store.of(Diagnosis, instance.name)):
        labels = {CREATED_BY_LABEL: "planner"}
        if instance.spec.fleet:
            labels[FLEET_LABEL] = instance.spec.fleet
        metadata = Metadata(name=ctx.new_name(instance.name), labels=labels)
        spec = DiagnosisSpec(instance=instance.name, trigger=why[:256])
        await ctx.store.create(Diagnosis(metadata=metadata, spec=spec))
