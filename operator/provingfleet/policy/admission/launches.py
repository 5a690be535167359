"""The rules for edits that add cost: launch, resume and a higher bid.

They hold a fleet to its rate limits and caps, and the first rule that refuses gives the answer.
"""

from provingfleet.api.fleet import HALT_ANNOTATION
from provingfleet.api.grant import Priority, Quote
from provingfleet.api.instance import VastInstance
from provingfleet.api.units import format_duration, fraction
from provingfleet.policy.admission.grants import next_slot
from provingfleet.policy.admission.refusal import STALE_VIEW, AdmissionRule, Refusal, moment
from provingfleet.policy.admission.spend_limit import over_a_cap, spend_limit
from provingfleet.policy.cost import costs
from provingfleet.policy.fleet import canaries, cut_off
from provingfleet.policy.fleet.view import EPSILON, FleetView, total, without
from provingfleet.policy.instance.capacity import rate
from provingfleet.policy.market.exclusion import ruled_out_by
from provingfleet.policy.market.offers import Rejection


def check_launch(
    view: FleetView, priority: Priority, replaces: str | None, offer: Quote | Rejection | None
) -> Refusal | None:
    """Check a launch. With no offer yet, check only the rules that hold for every offer."""
    return (
        _closed(view)
        or _no_emergency(view, priority)
        or _rate_limited(view, priority)
        or _canary_only(view)
        or _offer_rejected(offer)
        or _capacity_met(view, replaces)
        or _instance_limit(view, len(view.rentals) + 1)
        or spend_limit(view, offer if isinstance(offer, Quote) else None)
    )


def check_resume(view: FleetView, instance: VastInstance) -> Refusal | None:
    if refusal := _closed(view) or _capacity_met(view, None):
        return refusal
    if cut_off.is_held(view, instance):
        return Refusal(
            429,
            AdmissionRule.RATE_LIMITED,
            "it stopped itself because the operator could not reach it over SSH, and would only"
            " stop again. Mend the operator's network, and wait until another rental answers or"
            " this one has its turn. To try it at once, set its spec.restart.",
        )
    if field := ruled_out_by(instance.status, view.spec.offers):
        message = f"spec.offers.{field} rules this machine out. Change that, or launch another."
        return Refusal(422, AdmissionRule.OFFER_REJECTED, message)
    machine, more = instance.status.machine, None
    if machine:
        traffic = costs.traffic_dollars_per_hour(machine, rate(instance.status))
        more = machine.dollars_per_hour - instance.status.dollars_per_hour, traffic, 0.0
    return _instance_limit(view, len(view.staying)) or (more and over_a_cap(view, *more))


def check_rebid(view: FleetView, instance: VastInstance, bid: float) -> Refusal | None:
    machine, filters = instance.status.machine, view.spec.offers
    if machine is None or machine.bid is None:
        return _bid_rejected("it is on demand, which cannot be changed. Remove spec.bid.")
    if machine.num_gpus != 1:
        return _bid_rejected(
            f"it has {machine.num_gpus} GPUs, and vast.ai may read a new bid as the price of each."
            " Remove spec.bid, and launch another bid."
        )
    hourly = bid + machine.stopped_dollars_per_hour
    for field, most, price in (
        ("maxDollarsPerHour", filters.max_dollars_per_hour, hourly),
        ("maxDollarsPerProof", filters.max_dollars_per_proof, hourly / rate(instance.status)),
    ):
        if most is not None and price > most + EPSILON:
            return _bid_rejected(f"it would pass spec.offers.{field}. Lower spec.bid.")
    return _closed(view) or over_a_cap(view, max(0, hourly - machine.dollars_per_hour), 0, 0)


def _bid_rejected(message: str) -> Refusal:
    return Refusal(422, AdmissionRule.OFFER_REJECTED, message)


def _closed(view: FleetView) -> Refusal | None:
    name = view.fleet.name
    if view.fleet.deleting:
        return Refusal(
            409, AdmissionRule.FLEET_DELETED, f"fleet {name} is being deleted. Use another fleet."
        )
    if view.fleet.halt:
        return Refusal(
            423,
            AdmissionRule.HALTED,
            f"fleet {name} has the annotation {HALT_ANNOTATION}. Lift it with"
            f" `kubectl proving unhalt {name}`.",
        )
    return None if view.fresh else STALE_VIEW


def _no_emergency(view: FleetView, priority: Priority) -> Refusal | None:
    if priority == Priority.NORMAL or view.emergency:
        return None
    return Refusal(
        403,
        AdmissionRule.NO_EMERGENCY,
        f"the Emergency condition of fleet {view.fleet.name} is not True. Use priority Normal.",
    )


def _rate_limited(view: FleetView, priority: Priority) -> Refusal | None:
    limits = view.spec.limits
    field, window = "limits.launches", limits.launches
    if priority == Priority.EMERGENCY:
        field, window = "limits.emergencyLaunches", limits.emergency_launches
    if window.count == 0:
        return Refusal(429, AdmissionRule.RATE_LIMITED, f"{field}.count is 0. Raise it.")
    slot = next_slot(view, priority)
    if slot is None:
        return None
    return Refusal(
        429,
        AdmissionRule.RATE_LIMITED,
        f"{field} allows {window.count} in {format_duration(window.per)}, and another offer"
        f" would be refused too. Wait for the next slot, at {moment(slot)}.",
    )


def _canary_only(view: FleetView) -> Refusal | None:
    breaker = canaries.breaker_of(view)
    if breaker is None or not breaker.shared:
        return None
    why = f"machines are failing alike ({breaker.cause}), so launches go one at a time"
    for canary in canaries.on_trial(view, breaker)[:1]:
        advice = f"Wait until {canary.name} is Ready and has kept working for a while."
        return Refusal(429, AdmissionRule.RATE_LIMITED, f"{why}. {advice}")
    slot = canaries.next_launch_at(breaker)
    if slot and view.now < slot:
        advice = f"Fix spec.worker, or wait for the next slot, at {moment(slot)}."
        return Refusal(429, AdmissionRule.RATE_LIMITED, f"{why}. {advice}")
    return None


def _offer_rejected(offer: Quote | Rejection | None) -> Refusal | None:
    if not isinstance(offer, Rejection):
        return None
    return Refusal(
        422,
        AdmissionRule.OFFER_REJECTED,
        f"the offer fails {offer.filter}: {offer.detail}. Pick one from the fleet's"
        " status.offers, or leave offerId out.",
    )


def _capacity_met(view: FleetView, replaces: str | None) -> Refusal | None:
    if canaries.is_due(view):
        return None
    rest = without(view.planned, replaces) if replaces else view.planned
    enough = view.desired * (1 + fraction(view.spec.limits.headroom))
    if total(rest) + EPSILON < enough or len(rest) < view.min_instances:
        return None
    return Refusal(
        409,
        AdmissionRule.CAPACITY_MET,
        f"machines that are ready or starting already give the desired {view.desired} proofs/h."
        " Raise targetProofsPerHour or limits.headroom, or name an instance in spec.replaces.",
    )


def _instance_limit(view: FleetView, count: int) -> Refusal | None:
    most = view.spec.limits.max_instances
    if count <= most:
        return None
    return Refusal(
        403,
        AdmissionRule.INSTANCE_LIMIT,
        f"limits.maxInstances is {most}, and stopped rentals count. Raise it, or destroy one.",
    )
