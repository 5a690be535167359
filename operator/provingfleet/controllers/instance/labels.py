"""Keeps a rental's vast.ai label in step with spec.fleet, for the instance controller.

If the Kubernetes objects are lost, the label is the only record of whose the rental is.
"""

from dataclasses import dataclass
from datetime import datetime

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.grant import State
from provingfleet.api.instance import VastInstance
from provingfleet.clients.clock import Clock
from provingfleet.clients.vast import Vast
from provingfleet.controllers.framework.events import Recorder
from provingfleet.controllers.framework.store import Store
from provingfleet.controllers.instance.editing import Editor
from provingfleet.controllers.options import Options
from provingfleet.policy.instance.labels import Label, own_label
from provingfleet.policy.instance.observation import Observation
from provingfleet.policy.instance.specs import in_fleet


@dataclass(kw_only=True)
class Labels:
    options: Options
    clock: Clock
    store: Store
    events: Recorder
    vast: Vast
    editor: Editor

    def __post_init__(self) -> None:
        self._labelled_at: dict[int, datetime] = {}

    def pending(self, vast_id: int) -> bool:
        """Whether a new label was sent that no listing has shown yet."""
        return vast_id in self._labelled_at

    async def keep(
        self, instance: VastInstance, fleet: ProvingFleet | None, observation: Observation
    ) -> None:
        """Set or clear the label. An orphan is adopted instead, if its fleet exists again."""
        rental = observation.rental
        label = own_label(rental.label, self.options.installation)
        last = self._labelled_at.pop(rental.id, None)
        if fleet:
            wanted = str(Label(self.options.installation, fleet.name, instance.name))
            if fleet.spec.suspend or instance.status.granted_state == State.DESTROYED:
                return
        elif label and instance.status.orphaned:
            home = self.store.get(ProvingFleet, label.fleet)
            if home and not home.deleting and instance.status.granted_state != State.DESTROYED:
                latest = self.store.get(VastInstance, instance.name) or instance
                await self.editor.write_spec(latest, in_fleet(latest, home.name))
                await self.events.record(instance, "Adopted", f"Its fleet {home.name} is back.")
            return
        elif label:
            wanted = ""
        else:
            return
        if rental.label != wanted:
            due = last is None or observation.listed_at - last > self.options.poll
            self._labelled_at[rental.id] = last if last and not due else self.clock.now()
            if due:
                await self.vast.set_label(rental.id, wanted)
