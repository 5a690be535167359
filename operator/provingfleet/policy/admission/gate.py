"""Decides a fleet's pending edits one at a time, for the gate controller and the webhook.

Each is checked as if the earlier ones were granted, or two edits could pass a cap together.
"""

from collections.abc import Mapping
from dataclasses import replace

from provingfleet.api.conditions import ConditionType
from provingfleet.api.fleet_spec import CapacityType, DeletionPolicy
from provingfleet.api.grant import Action, Priority, Quote, State
from provingfleet.api.instance import InstanceSpec, VastInstance
from provingfleet.api.vast import OfferKey
from provingfleet.policy.admission import Refusal, check_edit, grants
from provingfleet.policy.admission.offer_choice import choose_offer
from provingfleet.policy.admission.refusal import AdmissionRule
from provingfleet.policy.fleet.blockers import SEARCHING, SUSPENDED, Blocker
from provingfleet.policy.fleet.view import FleetView, View, total, without
from provingfleet.policy.instance.edits import Edit, pending_edit
from provingfleet.policy.market.offers import NO_BIDS, Ranking, Rejection

NamedOffers = Mapping[OfferKey, Quote | Rejection]
ADDING = (Action.LAUNCH, Action.RESUME, Action.REBID)


def waiting(view: View) -> list[Edit]:
    """The pending edits in order: removals, which make room, then emergencies, then the oldest."""
    retained = (
        isinstance(view, FleetView)
        and view.fleet.deleting
        and view.spec.deletion_policy == DeletionPolicy.RETAIN
    )
    edits = [] if retained else view.instances.edits
    return sorted(
        edits,
        key=lambda edit: (
            edit.action in ADDING,
            edit.instance.spec.priority != Priority.EMERGENCY,
            edit.instance.metadata.creation_timestamp or view.now,
            edit.instance.name,
        ),
    )


def named_offer(view: FleetView, spec: InstanceSpec) -> OfferKey:
    """The offer that a launch names."""
    if spec.capacity_type:
        return OfferKey(spec.offer_id or 0, spec.capacity_type == CapacityType.INTERRUPTIBLE)
    firm = CapacityType.ON_DEMAND in view.spec.offers.capacity_types or view.emergency
    return OfferKey(spec.offer_id or 0, not firm)


def decide(
    view: View, edit: Edit, ranking: Ranking | None, named: NamedOffers
) -> Edit | Refusal | Blocker:
    """Return the edit to grant with its offer, or its refusal, or what it must wait for."""
    offer_id = edit.instance.spec.offer_id
    if edit.action == Action.LAUNCH and offer_id and isinstance(view, FleetView):
        listed = named.get(named_offer(view, edit.instance.spec))
        edit = replace(edit, offer=_unless_taken(view, listed))
    if refusal := check_edit(view, edit):
        return refusal
    if not isinstance(view, FleetView):
        return edit
    if view.spec.suspend and not view.fleet.deleting:
        return SUSPENDED
    if edit.action in ADDING and view.launch_blocker:
        return view.launch_blocker
    if edit.action != Action.LAUNCH or edit.offer:
        return edit
    if offer_id:
        return SEARCHING
    wanted = view.desired - total(without(view.planned, edit.instance.spec.replaces))
    if ranking and (kind := edit.instance.spec.capacity_type):
        bids = kind == CapacityType.INTERRUPTIBLE
        if bids and not view.spec.offers.allows_bids:
            return check_edit(view, replace(edit, offer=NO_BIDS)) or SEARCHING
        quotes = (each for each in ranking.quotes if each.key.interruptible == bids)
        ranking = replace(ranking, quotes=tuple(quotes))
    offer = choose_offer(view, ranking, wanted)
    return replace(edit, offer=offer) if isinstance(offer, Quote) else offer


def review(
    view: View,
    old: VastInstance | None,
    new: VastInstance,
    ranking: Ranking | None,
    named: NamedOffers,
) -> Refusal | Blocker | None:
    """Predict the gate's decision on a write that is not stored yet.

    For a delete, `new` is the object with a deletion timestamp.
    """
    if old and old.status.granted_state == State.DESTROYED and new.spec.state != old.spec.state:
        if new.spec.state == State.DESTROYED:
            return None
        return Refusal(
            409, AdmissionRule.FINAL, "its destruction was granted. Launch another instance."
        )
    edit, before = pending_edit(new), old and pending_edit(old)
    if edit is None or (before and (before.action, before.reason) == (edit.action, edit.reason)):
        return None
    for ahead in waiting(view):
        if ahead.instance.name != new.name and not ahead.instance.status.condition(
            ConditionType.ADMITTED
        ):
            outcome = decide(view, ahead, ranking, named)
            if outcome is SEARCHING:  # It will take a slot, whichever offer it gets.
                outcome = ahead
            if isinstance(outcome, Edit):
                view = grants.after(view, outcome)
    outcome = decide(view, edit, ranking, named)
    return None if isinstance(outcome, Edit) or outcome is SEARCHING else outcome


def _unless_taken(view: View, offer: Quote | Rejection | None) -> Quote | Rejection | None:
    """Reject an offer already rented: vast.ai may accept it twice, and start only one rental."""
    if isinstance(offer, Quote):
        for each in view.rentals:
            if each.status.machine and each.status.machine.offer_id == offer.offer_id:
                return Rejection("taken", f"{each.name} has it")
    return offer
