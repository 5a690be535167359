"""Moves the times in a status after a clock was wrong, whichever fields the status has.

A field's name says what kind of time it holds. `until`, `*_until`, `next_*` and `scale_in_at` are
deadlines, which may lie ahead. `ends_at` and `restart` are copies of what others wrote, and never
move. Every other time records an event, so it cannot lie ahead.
"""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from typing import Any, TypeVar

from provingfleet.api.base import Model
from provingfleet.api.fleet import DaySpend
from provingfleet.api.month import MonthSpend
from provingfleet.policy.budget import month as months

M = TypeVar("M", bound=Model)

TOLERANCE = timedelta(minutes=1)
"""How far ahead of the present an event may lie before it is moved."""

# A restart request that differed from the one in the spec would be carried out again.
_COPIES = ("ends_at", "restart")
_STEP = timedelta(microseconds=1)
_HOUR = timedelta(hours=1)


def is_deadline(field: str) -> bool:
    return field.endswith("until") or field.startswith("next_") or field == "scale_in_at"


def lies_ahead(status: Model, now: datetime) -> bool:
    return any(at > now + TOLERANCE for at in _events(status))


def pulled_back(statuses: Iterable[Model], now: datetime) -> list[Model]:
    """The statuses with each event that lies ahead moved to the present.

    The events keep their order across all the statuses, since the order says, for example, whether
    a Diagnosis came after a restart. A deadline moves as far as the newest event beside it.
    """
    statuses = list(statuses)
    ahead = sorted({at for each in statuses for at in _events(each) if at > now}, reverse=True)
    present = {at: now - rank * _STEP for rank, at in enumerate(ahead, 1)}

    def move(owner: Model, field: str, at: datetime) -> datetime:
        if is_deadline(field):
            return at - max(timedelta(0), max(_events(owner), default=now) - now)
        return present.get(at, at)

    return [_moved(each, move) for each in statuses]


def shifted(status: M, by: timedelta, now: datetime) -> M:
    """The status after the clock has been set by `by` to `now`: all ages stay what they were."""

    def move(owner: Model, _: str, at: datetime) -> datetime:
        # Spend belongs to a day or a month of the calendar, and begins afresh if that has ended.
        return min(at, now) if isinstance(owner, DaySpend | MonthSpend) else at + by

    return _moved(status, move)


def _events(value: object, field: str = "") -> Iterator[datetime]:
    if isinstance(value, datetime):
        if not is_deadline(field):
            yield value
    elif isinstance(value, Model):
        for name, each in vars(value).items():
            if each is not None and name not in _COPIES:
                yield from _events(each, name)
    elif isinstance(value, list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _events(each, field)


def _moved(model: M, move: Callable[[Model, str, datetime], datetime]) -> M:
    def visit(field: str, value: Any) -> Any:
        if isinstance(value, datetime):
            return move(model, field, value)
        if isinstance(value, list):
            return [visit(field, each) for each in value]
        if isinstance(value, dict):
            return {key: visit(field, each) for key, each in value.items()}
        return _moved(value, move) if isinstance(value, Model) else value

    fields = {name: visit(name, each) for name, each in vars(model).items() if name not in _COPIES}
    if isinstance(model, DaySpend) and fields["at"] != model.at:
        fields |= _spend_at(model, fields["at"])
    if isinstance(model, MonthSpend) and fields["at"] != model.at:
        fields |= _month_at(model, fields["at"])
    return model.but(**fields)


def _month_at(spend: MonthSpend, at: datetime) -> dict[str, Any]:
    """Take back what the time that never passed had added. A sum from another month is dropped."""
    if spend.month != months.first_day(at):
        return vars(months.at_present(None, at).but(per_hour=spend.per_hour, partial=True))
    then = months.at_present(spend, at)
    return {"dollars": max(0, then.dollars), "traffic_dollars": max(0, then.traffic_dollars)}


def _spend_at(spend: DaySpend, at: datetime) -> dict[str, Any]:
    """Keep the sum that the day is heading for, since the daily cap is judged by that.

    A lower sum would lift the cap, and a higher one would shed machines.
    """
    hours_later = (_time_of_day(at) - _time_of_day(spend.at)) / _HOUR
    dollars = max(0.0, round(spend.dollars + spend.dollars_per_hour * hours_later, 4))
    return {"day": at.date(), "dollars": dollars}


def _time_of_day(at: datetime) -> timedelta:
    return at - at.replace(hour=0, minute=0, second=0, microsecond=0)
