"""Answers the API server's admission webhook, on any replica.

It predicts the gate's decision, so that a user hears a refusal at once. The gate checks again.
"""

from dataclasses import dataclass, replace

from provingfleet.api.conditions import ConditionType
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.grant import State
from provingfleet.api.instance import VastInstance
from provingfleet.clients.clock import Clock
from provingfleet.controllers.account.rentals import RentalCache
from provingfleet.controllers.fleet.gate import Gate
from provingfleet.controllers.fleet.views import Views
from provingfleet.controllers.framework.store import Store
from provingfleet.policy.admission import Refusal
from provingfleet.policy.fleet.blockers import Blocker, BlockerReason, no_such_fleet
from provingfleet.policy.fleet.view import FleetView
from provingfleet.policy.instance.edits import pending_edit

NO_WEBHOOK = Blocker(
    BlockerReason.NO_WEBHOOK,
    "No webhook is configured, so a refused edit is stored and then held with the condition"
    " Admitted=False. Install the chart to hear refusals at once.",
)


@dataclass
class WebhookStatus:
    trouble: Blocker | None = NO_WEBHOOK
    """None once a dry run has shown that the webhook refuses."""


@dataclass(frozen=True, slots=True)
class AdmissionResponse:
    refusal: Refusal | None = None
    warning: str | None = None
    """The warning for a write that is allowed, but will have to wait."""


@dataclass(kw_only=True)
class Reviewer:
    clock: Clock
    store: Store
    rentals: RentalCache
    views: Views
    gate: Gate

    async def review(
        self, old: VastInstance | None, new: VastInstance | None, *, leading: bool
    ) -> AdmissionResponse:
        """Allow or refuse a write. `old` is None for a create, and `new` is None for a delete."""
        if new is None:
            if old is None or old.deleting:
                return AdmissionResponse()
            new = old.but(metadata=old.metadata.but(deletion_timestamp=self.clock.now()))
        elif old and old.spec == new.spec:
            return AdmissionResponse()
        elif old and new.spec.fleet and not old.spec.fleet and old.spec.state == new.spec.state:
            # An adoption asks for no action. The gate checks any edit that follows from it.
            return AdmissionResponse()
        # A write cannot change the status, whatever it carries.
        new = new.but(status=old.status if old else VastInstance.model_fields["status"].default)
        if pending_edit(new) is None and new.status.granted_state != State.DESTROYED:
            return AdmissionResponse()
        view = self.views.untracked()
        if new.spec.fleet:
            # The fleet is read from the API, since its grants show what this replica's cache
            # missed.
            fleet = await self.store.refresh(ProvingFleet, new.spec.fleet)
            if fleet is None:
                warning = None if new.deleting else no_such_fleet(new.spec.fleet).message
                return AdmissionResponse(warning=warning)
            view = self.views.of(fleet)
        if self.rentals.listing is None or not leading:
            # Only the leader lists the account, and it says in the status whether it can.
            synced = (
                view.fleet.status.condition(ConditionType.SYNCED)
                if isinstance(view, FleetView)
                else None
            )
            view = replace(view, fresh=synced is None or synced.status == "True")
        outcome = await self.gate.review(view, old, new)
        if isinstance(outcome, Refusal):
            return AdmissionResponse(refusal=outcome)
        return AdmissionResponse(warning=f"This edit waits: {outcome.message}" if outcome else None)
