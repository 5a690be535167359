"""The daily digest: yesterday's cost and proofs, what changed, and what waits for a person.

No model writes any of it.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.history import Record, RecordKind
from provingfleet.api.instance import VastInstance
from provingfleet.api.proposal import Outcome, Proposal
from provingfleet.policy.history.proofs import tallies
from provingfleet.policy.history.record import midnight, utc_day

_NAMED = 3
_CHANGES = {
    RecordKind.LAUNCH: "rented",
    RecordKind.END: "ended",
    RecordKind.STOP: "stopped",
    RecordKind.RESUME: "resumed",
    RecordKind.RESTART: "restarted",
    RecordKind.REBOOT: "rebooted",
    RecordKind.RECONFIGURE: "reconfigured",
    RecordKind.ADOPT: "adopted",
    RecordKind.RELEASE: "released",
    RecordKind.HALT: "halted",
    RecordKind.UNHALT: "unhalted",
}


def day_due(fleet: ProvingFleet, after_midnight: timedelta, now: datetime) -> date | None:
    """The day whose digest is to be sent now."""
    status, day = fleet.status, utc_day(now) - timedelta(days=1)
    counted = status.yesterday is not None and status.yesterday.day == day
    due = now - midnight(utc_day(now)) >= after_midnight and counted and status.digest_day != day
    return day if due else None


def digest(
    fleet: ProvingFleet,
    day: date,
    records: Sequence[Record] | None,
    instances: Sequence[VastInstance],
    proposals: Sequence[Proposal],
) -> str:
    """`records` are the day's, or None if the history cannot be read."""
    status = fleet.status
    dollars = status.yesterday.dollars if status.yesterday else 0
    proofs = changed = "not known, since the history cannot be read"
    if records is not None:
        own = [each for each in records if each.fleet == fleet.name and utc_day(each.at) == day]
        proofs = _proofs(own, instances, day, dollars)
        changed = "; ".join(_changes(own)) or "nothing"
    parts = {
        "Day": f"{day} UTC",
        "Cost": f"${dollars:,.2f}",
        "Proofs": proofs,
        "Changed": changed,
        "Now": f"{status.ready_proofs_per_hour} of {status.desired_proofs_per_hour or 0} proofs/h"
        f" ready, at ${status.dollars_per_hour:.2f}/h",
        "Needs you": "; ".join(_waiting(fleet, proposals)) or "nothing",
    }
    return " | ".join(f"{name}: {text.replace('|', '/')}" for name, text in parts.items())


def _proofs(
    records: Sequence[Record], instances: Sequence[VastInstance], day: date, dollars: float
) -> str:
    count = sum(each.proofs for each in tallies(records, instances).values() if each.day == day)
    if count:
        return f"{count:,}, at ${dollars / count:.4f} each"
    rented = [each.status for each in instances if each.status.rented_at]
    return "not counted" if rented and not any(each.proofs for each in rented) else "0"


def _changes(records: Sequence[Record]) -> Iterator[str]:
    for kind, verb in _CHANGES.items():
        if found := [each for each in records if each.kind == kind]:
            reasons = Counter(each.reason for each in found if each.reason).most_common()
            why = ", ".join(f"{count} {reason}" for reason, count in reasons)
            yield f"{len(found)} {verb}" + (f" ({why})" if why else "")
    edits = [each for each in records if each.kind == RecordKind.EDIT_FLEET]
    for each in edits[-_NAMED:]:
        yield f"{each.by or 'someone'} edited the spec ({each.why})"
    if len(edits) > _NAMED:
        yield f"{len(edits) - _NAMED} earlier edits"


def _waiting(fleet: ProvingFleet, proposals: Sequence[Proposal]) -> Iterator[str]:
    if fleet.halt:
        yield "the fleet is halted"
    if fleet.status.alerts:
        yield f"alerts that stand: {', '.join(fleet.status.alerts)}"
    if asked := [each for each in proposals if each.status.outcome == Outcome.SUGGESTED]:
        named = ", ".join(f"{each.name} ({each.spec.action})" for each in asked[:_NAMED])
        more = f" and {len(asked) - _NAMED} more" if len(asked) > _NAMED else ""
        yield f"Proposals to approve: {named}{more}"
