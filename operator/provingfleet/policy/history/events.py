"""Derives the history's records from stored objects.

`shown_by` gives what an object still tells. It gives the same keys at every call, so after a crash
the records are derived again and stored once. `between` adds what only a change can tell.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from provingfleet.api.base import FLEET_LABEL, Resource
from provingfleet.api.conditions import ConditionType
from provingfleet.api.diagnosis import ROUTINE, Diagnosis, Verdict
from provingfleet.api.fleet import Halt, ProvingFleet
from provingfleet.api.grant import Action, Grant, Priority, State
from provingfleet.api.history import Record
from provingfleet.api.history import RecordKind as Kind
from provingfleet.api.instance import Phase, VastInstance
from provingfleet.api.proposal import Outcome, Proposal
from provingfleet.policy.history import proofs
from provingfleet.policy.history.authors import DELETION, author, halt_write
from provingfleet.policy.history.record import ADVISOR, OPERATOR, digest, record
from provingfleet.policy.instance.interruption import LOST, PAUSED

VANISHED, FLEET_DELETED = "Vanished", "FleetDeleted"
_HALTS = {
    Halt.LAUNCHES: "Nothing is launched or resumed.",
    Halt.ALL: "Nothing is launched or resumed, and every machine is to be stopped.",
}
_ORPHANS = {Kind.ADOPT: "Its fleet is back.", Kind.RELEASE: "Its fleet is gone, and it bills on."}
_SHOWN_VALUES = ("targetProofsPerHour", "suspend", "limits.", "scaling.", "worker.image")


def shown_by(obj: Resource) -> list[Record]:
    if isinstance(obj, VastInstance):
        return [*_instance(obj), *proofs.closed_days(obj)]
    if isinstance(obj, ProvingFleet):
        return list(_fleet(obj))
    if isinstance(obj, Diagnosis):
        return list(_diagnosis(obj))
    return list(_proposal(obj)) if isinstance(obj, Proposal) else []


def between(old: Resource | None, new: Resource, now: datetime) -> list[Record]:
    """The records that `new` adds to `old`."""
    if old is None or old.metadata.uid != new.metadata.uid:
        return shown_by(new)
    if _told(old) == _told(new):
        return []  # This shortcut covers nearly every write of a status.
    known = {each.key for each in shown_by(old)}
    return [*(each for each in shown_by(new) if each.key not in known), *_edits(old, new, now)]


def ending(instance: VastInstance) -> tuple[str, str | None]:
    """Why a rental ended, as one word and in words."""
    status, grant = instance.status, instance.status.grant
    if status.granted_state != State.DESTROYED or grant is None:
        return VANISHED, "It was gone from vast.ai, and no destroy had been granted."
    return grant.reason or FLEET_DELETED, _why(instance, grant)


def _told(obj: Resource) -> object:
    """All that an object's records depend on."""
    if isinstance(obj, VastInstance):
        status = obj.status
        held = status.condition(ConditionType.ADMITTED)
        life = status.vast_id, status.finished_at, status.interruptions
        return obj.spec.fleet, status.grant, life, status.proofs, held
    if isinstance(obj, ProvingFleet):
        stalled = obj.status.condition(ConditionType.STALLED)
        return obj.metadata.generation, obj.deleting, obj.status.last_halt, stalled
    return obj


def _instance(instance: VastInstance) -> Iterator[Record]:
    status, grant = instance.status, instance.status.grant
    if grant and grant.action != Action.LAUNCH:
        teardown = FLEET_DELETED if grant.action == Action.DESTROY else None
        fields = {
            "reason": grant.reason or teardown,
            "why": _why(instance, grant),
            "bid": grant.bid,
        }
        kind = Kind(grant.action.value)
        yield record(kind, instance, grant.sequence, grant.at, **fields, **_by(instance, grant))
    elif grant and status.vast_id:
        yield _launch(instance, grant)
    if seen := status.interruptions:
        facts = {"by": OPERATOR, **_hardware(instance)}
        why = PAUSED if status.ever_ran else LOST
        yield record(Kind.INTERRUPT, instance, seen.count, seen.since, why=why, **facts)
        if seen.ended_at:
            yield record(
                Kind.RETURN, instance, seen.count, seen.ended_at, since=seen.since, **facts
            )
    born = instance.metadata.creation_timestamp
    if born and instance.spec.fleet and instance.spec.vast_id and instance.metadata.generation == 1:
        why = "It has our label, and had no object."
        yield record(Kind.ADOPT, instance, 1, born, by=OPERATOR, why=why)
    if (held := status.condition(ConditionType.ADMITTED)) and held.status == "False":
        write = instance.metadata.generation
        fields = {"reason": held.reason, "why": held.message, **author(instance, write)}
        which = write, held.reason
        yield record(Kind.REFUSAL, instance, which, held.last_transition_time, **fields)
    if status.finished_at and status.phase == Phase.FAILED:
        yield record(
            Kind.NOT_RENTED, instance, "", status.finished_at, by=OPERATOR, why=status.message
        )
    elif status.finished_at and (status.worker_revision or status.orphaned or grant):
        yield _end(instance, status.finished_at)


def _launch(instance: VastInstance, grant: Grant) -> Record:
    return record(
        Kind.LAUNCH,
        instance,
        "",
        instance.status.sent_at or grant.at,
        reason=grant.priority if grant.priority == Priority.EMERGENCY else None,
        why=grant.why,
        dollars_per_hour=grant.quote and grant.quote.dollars_per_hour,
        choice=grant.choice,
        **_by(instance, grant),
        **_hardware(instance),
    )


def _end(instance: VastInstance, at: datetime) -> Record:
    status, grant = instance.status, instance.status.grant
    reason, why = ending(instance)
    return record(
        Kind.END,
        instance,
        "",
        at,
        reason=reason,
        why=why,
        since=status.rented_at or status.sent_at,
        interruptions=status.interruptions and status.interruptions.count,
        proofs=status.proofs.total if status.proofs and proofs.is_final(status) else None,
        **(_by(instance, grant) if grant and reason != VANISHED else {}),
        **_hardware(instance),
    )


def _by(instance: VastInstance, grant: Grant) -> dict[str, Any]:
    if grant.by and not grant.claimed:
        return {"by": grant.by}
    request = digest(instance.metadata.uid, grant.generation)
    return {"by": grant.by, "claimed": grant.claimed, "request": request}


def _why(instance: VastInstance, grant: Grant) -> str | None:
    found = instance.status.diagnosis
    cause = found.cause if found and found.name == grant.diagnosis and found.condemns else None
    if cause and cause not in (grant.why or ""):
        return f"{cause}: {grant.why}" if grant.why else cause
    return grant.why


def _hardware(instance: VastInstance) -> dict[str, Any]:
    machine = instance.status.machine
    where = {"machine_id": machine and machine.machine_id, "gpu": instance.status.gpu}
    return where | {"bid": machine and machine.bid}


def _fleet(fleet: ProvingFleet) -> Iterator[Record]:
    metadata, halt = fleet.metadata, fleet.status.last_halt
    if metadata.creation_timestamp:
        yield record(Kind.CREATE_FLEET, fleet, "", metadata.creation_timestamp, **author(fleet, 1))
    if metadata.deletion_timestamp:
        why = f"Its deletionPolicy is {fleet.spec.deletion_policy}."
        at = metadata.deletion_timestamp
        yield record(Kind.DELETE_FLEET, fleet, "", at, why=why, **author(fleet, DELETION))
    if halt:
        kind = Kind.HALT if halt.halt else Kind.UNHALT
        by = author(fleet, halt_write(halt.number, halt.halt))
        why_halted = halt.halt and _HALTS[halt.halt]
        yield record(kind, fleet, halt.number, halt.at, reason=halt.halt, why=why_halted, **by)
    if (stalled := fleet.status.condition(ConditionType.STALLED)) and stalled.status == "True":
        at, fields = stalled.last_transition_time, {"reason": stalled.reason, "by": OPERATOR}
        which = stalled.reason, int(at.timestamp())
        yield record(Kind.STALLED, fleet, which, at, why=stalled.message, **fields)


def _diagnosis(look: Diagnosis) -> Iterator[Record]:
    status = look.status
    if look.spec.trigger == ROUTINE and status.verdict in (Verdict.HEALTHY, Verdict.DEGRADED):
        return  # It comes every hour for every machine, and nothing is done on its account.
    if status.verdict and status.vast_id and status.finished_at:
        yield record(
            Kind.VERDICT,
            look,
            "",
            status.finished_at,
            fleet=look.metadata.labels.get(FLEET_LABEL),
            by=OPERATOR,
            reason=status.verdict,
            why=": ".join(filter(None, (status.cause, status.summary))),
        )


def _proposal(proposal: Proposal) -> Iterator[Record]:
    spec, status = proposal.spec, proposal.status
    if status.decided_at is None or status.outcome == Outcome.APPLYING:
        return
    at, write, what = (
        status.decided_at,
        status.observed_generation,
        f"{spec.action} {proposal.name}",
    )
    if spec.approved and write == proposal.metadata.generation and not proposal.open:
        why = f"{what}: {spec.why}"
        yield record(Kind.APPROVAL, proposal, "", at, why=why, **author(proposal, write))
    refused = status.outcome == Outcome.REFUSED
    yield record(
        Kind.REFUSAL if refused else Kind.PROPOSAL,
        proposal,
        (write, status.outcome),
        at,
        by=ADVISOR,
        reason=status.rule if refused else status.outcome,
        why=f"{what}: {status.message if refused else spec.text or spec.why}",
    )


def _edits(old: Resource, new: Resource, now: datetime) -> Iterator[Record]:
    write = new.metadata.generation
    if isinstance(old, VastInstance) and isinstance(new, VastInstance):
        if new.vast_id and old.spec.fleet != new.spec.fleet:
            kind = Kind.ADOPT if new.spec.fleet else Kind.RELEASE
            fields = author(new, write)
            if fields.get("by") == OPERATOR and old.status.orphaned:
                fields = {"by": OPERATOR, "why": _ORPHANS[kind]}
            yield record(kind, new, write, now, fleet=new.spec.fleet or old.spec.fleet, **fields)
    elif isinstance(old, ProvingFleet) and isinstance(new, ProvingFleet) and old.spec != new.spec:
        why = "; ".join(_differences(old.spec.to_json(), new.spec.to_json()))
        yield record(Kind.EDIT_FLEET, new, write, now, why=why, **author(new, write))


def _differences(old: Any, new: Any, path: str = "") -> Iterator[str]:
    """The fields that differ. Values are shown only where no secret can have been written."""
    if isinstance(old, dict) and isinstance(new, dict):
        for name in {**old, **new}:
            yield from _differences(old.get(name), new.get(name), f"{path}.{name}".lstrip("."))
    elif old != new and path.startswith(_SHOWN_VALUES):
        yield f"{path}: {_value(old)} to {_value(new)}"
    elif old != new:
        yield f"{path} changed"


def _value(value: object) -> str:
    return "none" if value is None else f"{value:.10g}" if isinstance(value, float) else str(value)
