"""Learns from rentals that did not turn out as expected, so that no launch repeats one for ever.

A machine's rate and its failures are kept in its VastMachine. What is kept here is about money.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from provingfleet.api.fleet import FleetStatus
from provingfleet.api.fleet_spec import OfferFilters
from provingfleet.api.grant import Quote, Reason, State
from provingfleet.api.instance import Drift, VastInstance
from provingfleet.api.lessons import Lesson, Lessons, Outcome
from provingfleet.policy.fleet.view import FleetView

_MOST_LESSONS = 50
_KEPT_FOR = timedelta(days=30)
# A rental that ends sooner after it was launched, or was first Ready, has not paid for its start.
_LASTING = timedelta(hours=6)
_PRICE_TOLERANCE = 1.02

# An offer must beat a known cost by this much, which is the size of a usual change of price.
_MARGIN = 0.1
_WIDEST_MARGIN = 0.8

_ALARMING_LAUNCHES = 4
_ALARMING_FOR = timedelta(hours=24)
_FIRST_PAUSE, _LONGEST_PAUSE = timedelta(hours=1), timedelta(hours=12)
_PAUSING_LAUNCHES = 3
_UNAFFORDABLE = (Outcome.OVER_CAP, Outcome.TOO_DEAR)


def learn(view: FleetView, before: FleetStatus) -> Lessons:
    """The fleet's lessons, with what its instances show by now."""
    lessons, generation = before.lessons or Lessons(), view.fleet.metadata.generation
    shrinking = view.desired < (before.desired_proofs_per_hour or 0)
    if shrinking or generation != lessons.generation:
        lessons = lessons.but(generation=generation, changed_at=view.now)
    known = {each.vast_id: each for each in lessons.rentals}
    for instance in view.instances:
        if lesson := _lesson(view, instance, known.get(instance.vast_id or 0), lessons.changed_at):
            known[lesson.vast_id] = lesson
    recent = (each for each in known.values() if view.now - each.at < _KEPT_FOR)
    rentals = sorted(recent, key=lambda each: (each.at, each.vast_id))[-_MOST_LESSONS:]
    if rentals != lessons.rentals:
        lessons = lessons.but(rentals=rentals)
    wasted = _wasted(view, lessons)
    count = max(0, len(wasted) - sum(not _has_lasted(each, view.now) for each in view.counted))
    # The next attempt lowers the count for a while, which must not end the alarm.
    alarming = (count >= _ALARMING_LAUNCHES or lessons.alarming) and any(
        view.now - each.at < _ALARMING_FOR for each in wasted
    )
    if (count, alarming) == (lessons.wasted_launches, lessons.alarming):
        return lessons
    return lessons.but(wasted_launches=count, alarming=alarming)


def _lesson(
    view: FleetView, instance: VastInstance, known: Lesson | None, changed_at: datetime | None
) -> Lesson | None:
    """What is new about one rental. How it ended is judged once."""
    status, machine, grant = instance.status, instance.status.machine, instance.status.grant
    if machine is None or grant is None or status.vast_id is None or status.rented_at is None:
        return None
    if known and known.outcome != Outcome.PRICE_DIFFERED:
        return None
    offered = known.offered_dollars_per_hour if known else None
    if grant.quote and machine.dollars_per_hour > grant.quote.dollars_per_hour * _PRICE_TOLERANCE:
        offered = grant.quote.dollars_per_hour
    destroyed = status.granted_state == State.DESTROYED
    ended_at = grant.at if destroyed and grant.reason else status.finished_at
    wasted = (
        ended_at is not None
        and not _has_lasted(instance, ended_at)
        and status.rented_at >= (changed_at or status.rented_at)
        and grant.reason != Reason.OVERRIDE
        and not (status.interrupted_since and status.ever_ran)
        and not view.fleet.halt
    )
    outcome = _ending(instance) if ended_at else None
    if ended_at and outcome and (wasted or outcome in _UNAFFORDABLE):
        at = ended_at
    elif offered and (known is None or known.dollars_per_hour != machine.dollars_per_hour):
        outcome, at = Outcome.PRICE_DIFFERED, status.rented_at
    else:
        return None
    return Lesson(
        vast_id=status.vast_id,
        machine_id=machine.machine_id,
        outcome=outcome,
        rented_at=status.rented_at,
        at=at,
        dollars_per_hour=machine.dollars_per_hour,
        offered_dollars_per_hour=offered,
        wasted=wasted,
    )


def _ending(instance: VastInstance) -> Outcome:
    status = instance.status
    reason = status.grant.reason if status.grant else None
    if reason == Reason.OVER_LIMIT:
        return Outcome.OVER_CAP
    if reason not in (Reason.SURPLUS, Reason.REPLACED):
        return Outcome.LOST
    if status.drift == Drift.TOO_DEAR:
        return Outcome.TOO_DEAR
    swapped_in = instance.spec.replaces and reason == Reason.SURPLUS
    return Outcome.NO_SAVING if swapped_in else Outcome.NOT_NEEDED


def _has_lasted(instance: VastInstance, until: datetime) -> bool:
    ready_at = instance.status.ready_at
    return ready_at is not None and until - ready_at >= _LASTING


def _wasted(view: FleetView, lessons: Lessons) -> list[Lesson]:
    """The wasted launches since the spec changed, and since that of a machine that lasted."""
    wasted = [each for each in lessons.rentals if each.wasted]
    if not wasted:
        return []
    lasting = [each.status.rented_at for each in view.staying if _has_lasted(each, view.now)]
    since = max(filter(None, [lessons.changed_at, *lasting]), default=wasted[0].rented_at)
    return [each for each in wasted if each.rented_at >= since]


def _of(view: FleetView) -> Lessons:
    return view.fleet.status.lessons or Lessons()


def corrected(view: FleetView, offers: list[Quote]) -> list[Quote]:
    """The offers at the prices that their machines have really asked, best first."""
    dearer = {each.machine_id: each for each in _of(view).rentals if each.offered_dollars_per_hour}
    if not dearer:
        return offers
    others = [each for each in offers if each.machine_id not in dearer]
    priced = (
        _repriced(each, dearer[each.machine_id]) for each in offers if each.machine_id in dearer
    )
    allowed = [*others, *(each for each in priced if _within(view.spec.offers, each))]
    return sorted(allowed, key=lambda each: each.dollars_per_proof)


def _repriced(offer: Quote, lesson: Lesson) -> Quote:
    # A listing that has caught up with the real price is not raised again.
    paid, listed = lesson.dollars_per_hour, offer.dollars_per_hour
    price = max(listed, min(paid, listed * paid / (lesson.offered_dollars_per_hour or paid)))
    return offer.but(
        dollars_per_hour=round(price, 4),
        dollars_per_proof=round(
            offer.dollars_per_proof + (price - listed) / offer.proofs_per_hour, 6
        ),
    )


def _within(filters: OfferFilters, offer: Quote) -> bool:
    hourly, per_proof = filters.max_dollars_per_hour, filters.max_dollars_per_proof
    return (hourly is None or offer.dollars_per_hour <= hourly) and (
        per_proof is None or offer.dollars_per_proof <= per_proof
    )


def worth_a_swap(view: FleetView, offers: Iterable[Quote]) -> list[Quote]:
    """Leave out machines that were given back for their cost, until their price has fallen."""
    prices = {
        each.machine_id: each.dollars_per_hour * (1 - _MARGIN)
        for each in _of(view).rentals
        if each.outcome in (Outcome.NO_SAVING, *_UNAFFORDABLE) and each.wasted
    }
    return [
        each
        for each in offers
        if each.machine_id not in prices or each.dollars_per_hour < prices[each.machine_id]
    ]


def swap_margin(view: FleetView, kept: Sequence[VastInstance]) -> float:
    """It doubles with each swap in a row, after the first, that saved nothing.

    The offers that look best are those whose estimates are most wrong, so a run of such swaps
    says that the next one will fail too. A launch whose machine is `kept` ends the run.
    """
    return min(_WIDEST_MARGIN, _MARGIN * 2.0 ** max(0, failed_swaps(view, kept) - 1))


def failed_swaps(view: FleetView, kept: Sequence[VastInstance]) -> int:
    """How many in a row have saved nothing."""
    since = max(filter(None, (each.status.rented_at for each in kept)), default=None)
    return sum(
        each.outcome == Outcome.NO_SAVING and (since is None or each.rented_at > since)
        for each in _wasted(view, _of(view))
    )


def paused_until(view: FleetView) -> datetime | None:
    """Launches wait while one new machine after another is given back as unaffordable."""
    lessons = _of(view)
    run = [each for each in _wasted(view, lessons) if each.outcome in _UNAFFORDABLE]
    doublings = min(len(run), lessons.wasted_launches) - _PAUSING_LAUNCHES
    if doublings < 0:
        return None
    until = run[-1].at + min(_LONGEST_PAUSE, _FIRST_PAUSE * (1 << min(doublings, 10)))
    return until if view.now < until else None
