"""Who made a write.

The webhook hears the Kubernetes user, and stores a Request under a name that the write's later
records bear too. The operator and the plugin also sign their writes with an annotation, which is a
mere claim to anyone but the process that wrote it.
"""

from datetime import datetime
from typing import Any

from pydantic import Field, ValidationError

from provingfleet.api.base import GROUP, Model, Resource
from provingfleet.api.fleet import HALT_ANNOTATION, FleetStatus, Halt, LastHalt, ProvingFleet
from provingfleet.api.history import MAX_WHY, MAX_WORD, Record, RecordKind
from provingfleet.api.text import one_line
from provingfleet.policy.history.record import digest, record

SIGNATURE = f"{GROUP}/edit"
DELETION = "deletion"


class Signature(Model):
    write: str
    """The write that it is for: a generation, or a `halt_write`. It says nothing of later ones."""
    by: str = Field(max_length=MAX_WORD)
    why: str | None = Field(default=None, max_length=MAX_WHY)


def sign(write: object, by: str, why: str | None = None) -> dict[str, str]:
    """The annotations to send with a write."""
    signature = Signature(write=str(write), by=by, why=why and one_line(why, MAX_WHY))
    return {SIGNATURE: signature.model_dump_json(exclude_none=True)}


def signed(obj: Resource, patch: dict[str, Any], by: str, why: str | None = None) -> dict[str, Any]:
    """The merge patch with a signature, if it edits the spec or a fleet's halt."""
    metadata = patch.get("metadata", {})
    annotations = metadata.get("annotations", {})
    write: object = next_generation(obj)
    if isinstance(obj, ProvingFleet) and HALT_ANNOTATION in annotations:
        write = next_halt_write(obj, annotations[HALT_ANNOTATION])
    elif not patch.get("spec"):
        return patch
    return patch | {"metadata": metadata | {"annotations": annotations | sign(write, by, why)}}


def signature_of(obj: Resource, write: object) -> Signature | None:
    try:
        found = Signature.model_validate_json(obj.metadata.annotations.get(SIGNATURE, ""))
    except ValidationError:
        return None
    return found if found.write == str(write) else None


def next_generation(obj: Resource) -> int:
    return (obj.metadata.generation or 0) + 1


def halt_write(number: int, halt: Halt | None) -> str:
    """A halt makes no generation, so it is named by the count that the status keeps."""
    return f"halt-{number}-{halt or 'none'}"


def next_halt_write(fleet: ProvingFleet, halt: Halt | None) -> str:
    last = fleet.status.last_halt
    return halt_write((last.number if last else 0) + 1, halt)


def with_last_halt(status: FleetStatus, halt: Halt | None, now: datetime) -> FleetStatus:
    last = status.last_halt
    if halt == (last.halt if last else None):
        return status
    return status.but(last_halt=LastHalt(halt=halt, number=last.number + 1 if last else 1, at=now))


def author(obj: Resource, write: object) -> dict[str, Any]:
    """A record's fields on who made this write, until a Request says better."""
    claim = signature_of(obj, write)
    claimed = {"by": claim.by, "claimed": True} if claim else {}
    return {"request": digest(obj.metadata.uid, write), **claimed}


def requests(old: Resource | None, new: Resource | None, user: str, now: datetime) -> list[Record]:
    """The Requests of a write that admission has let pass. `new` is None for a delete."""
    obj = new or old
    if obj is None or (new is None and obj.deleting):
        return []
    writes: list[object] = []
    if new is None:
        writes.append(DELETION if isinstance(obj, ProvingFleet) else next_generation(obj))
    elif old is None or old.metadata.generation != new.metadata.generation:
        writes.append(new.metadata.generation or 1)
    if isinstance(new, ProvingFleet) and new.halt != getattr(old, "halt", None):
        writes.append(next_halt_write(new, new.halt))
    names = [digest(obj.metadata.uid, each) for each in writes]
    return [
        record(RecordKind.REQUEST, obj, (name, user, now), now, request=name, by=user)
        for name in names
    ]
