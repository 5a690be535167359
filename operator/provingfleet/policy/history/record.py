"""Makes one record, with its text cleaned and cut to what a page takes."""

import hashlib
from datetime import UTC, date, datetime
from typing import Any

from provingfleet.api.base import Resource
from provingfleet.api.diagnosis import Diagnosis
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.history import MAX_USER, MAX_WHY, MAX_WORD, Record, RecordKind
from provingfleet.api.instance import VastInstance
from provingfleet.api.proposal import Proposal
from provingfleet.api.text import one_line

OPERATOR, PLANNER, ADVISOR, PLUGIN = "operator", "planner", "advisor", "plugin"
_LIMITS = {"why": MAX_WHY, "by": MAX_USER}


def digest(*parts: object) -> str:
    return hashlib.sha256("/".join(map(str, parts)).encode()).hexdigest()[:16]


def record(kind: RecordKind, about: Resource, which: object, at: datetime, **fields: Any) -> Record:
    """`which` tells this event from the object's others of its kind. It must not be a time of the
    status, since those move when the clock is set."""
    fields = _subject(about) | fields
    for name, value in fields.items():
        if isinstance(value, str):
            fields[name] = one_line(value, _LIMITS.get(name, MAX_WORD)) or None
    key = fields.pop("key", None) or digest(kind, about.metadata.uid, which)
    return Record(key=key, at=at, kind=str(kind), **fields)


def utc_day(at: datetime) -> date:
    return at.astimezone(UTC).date()


def midnight(day: date) -> datetime:
    return datetime(day.year, day.month, day.day, tzinfo=UTC)


def _subject(about: Resource) -> dict[str, Any]:
    if isinstance(about, VastInstance):
        return {"fleet": about.spec.fleet, "instance": about.name, "vast_id": about.vast_id}
    if isinstance(about, Proposal):
        target = about.spec.target.name if about.spec.target else about.status.instance
        return {"fleet": about.spec.fleet, "instance": target}
    if isinstance(about, Diagnosis):
        return {"instance": about.spec.instance, "vast_id": about.status.vast_id}
    return {"fleet": about.name} if isinstance(about, ProvingFleet) else {}
