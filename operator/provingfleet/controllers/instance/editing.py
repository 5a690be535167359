"""The operator's own edits of instances. Like anyone's, they are writes of the spec."""

from collections import deque
from dataclasses import dataclass
from random import Random
from typing import Any

from provingfleet.api.base import CREATED_BY_LABEL, FLEET_LABEL, Metadata
from provingfleet.api.diagnosis import Diagnosis, DiagnosisSpec
from provingfleet.api.instance import InstanceSpec, VastInstance
from provingfleet.controllers.framework.intake import OWN_DIAGNOSIS, Intake
from provingfleet.controllers.framework.store import Store
from provingfleet.controllers.history.authors import Authors
from provingfleet.policy.history.authors import sign, signed
from provingfleet.policy.history.record import OPERATOR
from provingfleet.policy.instance.specs import new_instance, spec_patch

_NAME_LETTERS = "bcdfghjklmnpqrstvwxz2456789"


@dataclass(kw_only=True)
class Editor:
    store: Store
    intake: Intake
    authors: Authors
    chance: Random

    def __post_init__(self) -> None:
        # One that falls off the end is merely looked up, like anyone else's.
        self._unsent: deque[str | None] = deque(maxlen=256)

    def new_name(self, prefix: str) -> str:
        stem = prefix[:57].rstrip("-.")
        return f"{stem}-{''.join(self.chance.choices(_NAME_LETTERS, k=5))}"

    async def create(self, new: VastInstance, by: str, why: str) -> VastInstance:
        """`by` and `why` go into the history, as for `patch`."""
        annotations = new.metadata.annotations | sign(1, by, why)
        made = await self.store.create(new.but(metadata=new.metadata.but(annotations=annotations)))
        self.authors.wrote(made)
        return made

    async def launch(self, fleet: str, spec: InstanceSpec, by: str, why: str) -> VastInstance:
        """Create an instance under a name that is made up now, so that no rental has its label."""
        made = await self.create(new_instance(self.new_name(fleet), spec, by), by, why)
        self._unsent.append(made.metadata.uid)
        return made

    def first_attempt(self, instance: VastInstance) -> bool:
        """True once, and only for an instance that this process's `launch` made.

        The stored status cannot tell this: a restored backup shows a sent launch as unsent.
        """
        if known := instance.metadata.uid in self._unsent:
            self._unsent.remove(instance.metadata.uid)
        return known

    async def patch(
        self, instance: VastInstance, patch: dict[str, Any], by: str, why: str | None
    ) -> VastInstance:
        written = await self.store.patch(instance, signed(instance, patch, by, why))
        self.authors.wrote(written)
        return written

    async def write_spec(
        self, instance: VastInstance, spec: InstanceSpec, by: str = OPERATOR, why: str | None = None
    ) -> VastInstance:
        if spec == instance.spec:
            return instance
        return await self.patch(instance, spec_patch(instance.spec, spec), by, why)

    def awaits_diagnosis(self, instance: VastInstance) -> bool:
        return self.intake.awaits_own_diagnosis(instance.name)

    async def request_diagnosis(self, instance: VastInstance, why: str) -> None:
        """Ask for one, unless our own is under way. Those of others may wait long or be refused."""
        if not self.awaits_diagnosis(instance):
            labels = {CREATED_BY_LABEL: OWN_DIAGNOSIS}
            if instance.spec.fleet:
                labels[FLEET_LABEL] = instance.spec.fleet
            metadata = Metadata(name=self.new_name(instance.name), labels=labels)
            spec = DiagnosisSpec(instance=instance.name, trigger=why[:256])
            await self.store.create(Diagnosis(metadata=metadata, spec=spec))
