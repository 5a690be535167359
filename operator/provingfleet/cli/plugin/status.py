"""`kubectl proving status`."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

from provingfleet.api.conditions import ConditionType
from provingfleet.api.fleet import DemandState, DemandStatus, ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.api.proposal import Outcome, Proposal
from provingfleet.api.text import one_line
from provingfleet.api.units import roughly
from provingfleet.cli.liveness import Liveness
from provingfleet.cli.output import NO_OPERATOR, dollars, table
from provingfleet.cli.plugin.budget import Budgets
from provingfleet.cli.plugin.halt import EFFECTS
from provingfleet.cli.plugin.instance_status import Subject, describe, subject
from provingfleet.cli.plugin.proofs_today import ProofsToday
from provingfleet.cli.plugin.session import Session
from provingfleet.cli.plugin.watching import Screen, Watch, show
from provingfleet.policy.admission.refusal import AdmissionRule
from provingfleet.policy.cost.spend import spent_today
from provingfleet.policy.fleet.alerts import dropped_sectors
from provingfleet.policy.fleet.blockers import BlockerReason

# For each condition, the status that means trouble. The most serious comes first.
_TROUBLE = {
    ConditionType.EMERGENCY: "True",
    ConditionType.SYNCED: "False",
    ConditionType.READY: "False",
    ConditionType.FAILING_ALIKE: "True",
    ConditionType.DEMAND_KNOWN: "False",
    ConditionType.AT_CAPACITY: "False",
    ConditionType.DRIFTED: "True",
}
_COLUMNS = (
    *("NAME", "PHASE", "GPU", "PROOFS/H", "$/H", "FULL-LOAD $/PROOF"),
    *("VERDICT", "PROOFS", "AGE", "IMAGE", "NOTE"),
)
_LONGEST_MESSAGE = 500


async def command(session: Session, name: Subject = None, watch: Watch = False) -> None:
    """Show capacity, demand, spend, credit runway and what blocks a fleet; or one instance."""
    session.warns = False

    async def look() -> Screen:
        operator, asked = await session.operator(), await subject(session, name)
        if isinstance(asked, VastInstance):
            data, lines = await describe(session, asked)
        else:
            data, lines = await _overview(session, asked, operator)
        data = {"operator": operator.to_json(), **data}
        heading = f"{'Operator':<10}{operator}"
        return Screen(data, [heading, "", *lines], operator.state, operator.alive)

    await show(session, look, watch)


async def _overview(
    session: Session, fleet: str | None, operator: Liveness
) -> tuple[dict[str, Any], list[str]]:
    fleets, now = await session.fleets(fleet), session.now()
    instances = [each for each in await session.all(VastInstance) if not each.finished]
    suggested = [
        each for each in await session.all(Proposal) if each.status.outcome == Outcome.SUGGESTED
    ]
    # The account's credit pays for every rental, so the runway counts them all.
    hourly = round(sum(each.status.dollars_per_hour for each in instances), 4)
    credit = next((each.status.credit for each in fleets if each.status.credit is not None), None)
    runway = max(0, credit) / hourly if credit is not None and hourly else None
    untracked = [each for each in instances if each.spec.fleet is None]
    proofs = await ProofsToday.read(session)
    budgets = await Budgets.read(session)
    lines: list[str] = []
    reports = []
    for each in fleets:
        own = [instance for instance in instances if instance.spec.fleet == each.name]
        waiting = [proposal.name for proposal in suggested if proposal.spec.fleet == each.name]
        blockers = _blockers(each, operator)
        report = _report(each, own, waiting, blockers, now)
        reports.append(report | proofs.data(each) | budgets.data(each))
        money = [*budgets.rows(each), *proofs.rows(each)]
        lines += _summary(each, _credit(credit, hourly, runway), waiting, blockers, money, now)
        lines.append("")
        lines += [*_instances(own, now), ""] if own else []
    lines += budgets.installation_lines()
    if untracked:
        lines += ["Untracked rentals of the account:", *_instances(untracked, now), ""]
    data = {
        "fleets": reports,
        "untracked": [_instance(each) for each in untracked],
        "installation": budgets.installation_data(),
        "account": {"credit": credit, "dollarsPerHour": hourly, "runwayHours": runway},
    }
    return data, lines[:-1]


def _blockers(fleet: ProvingFleet, operator: Liveness) -> dict[str, str]:
    """What keeps the fleet from its target, by reason. Conditions may share a reason."""
    found: dict[str, str] = {}
    if not operator.alive:
        found[f"Operator{operator.state}"] = "All of this is as the operator last reported it."
    if fleet.status.observed_generation < (fleet.metadata.generation or 0):
        found["NotObserved"] = f"The operator has not acted on this spec yet. {NO_OPERATOR}"
    if fleet.halt:
        found[AdmissionRule.HALTED] = (
            f"Until `kubectl proving unhalt {fleet.name}`, {EFFECTS[fleet.halt]}."
        )
    if fleet.spec.suspend:
        found[BlockerReason.SUSPENDED] = "spec.suspend is true, so the fleet is only observed."
    for name, bad in _TROUBLE.items():
        condition = fleet.status.condition(name)
        if condition and condition.status == bad:
            found.setdefault(condition.reason, condition.message)
    return found


def _report(
    fleet: ProvingFleet,
    instances: Sequence[VastInstance],
    proposals: list[str],
    blockers: dict[str, str],
    now: datetime,
) -> dict[str, Any]:
    status = fleet.status
    return {
        "name": fleet.name,
        "halt": fleet.halt,
        "targetProofsPerHour": fleet.spec.target_proofs_per_hour,
        "desiredProofsPerHour": status.desired_proofs_per_hour,
        "readyProofsPerHour": status.ready_proofs_per_hour,
        "projectedProofsPerHour": status.projected_proofs_per_hour,
        "demand": status.demand,
        "dollarsPerHour": status.dollars_per_hour,
        "dollarsPerProof": status.dollars_per_proof,
        "dollarsToday": round(spent_today(status.today, now), 2),
        "limits": fleet.spec.limits,
        "blockers": [{"reason": why, "message": text} for why, text in blockers.items()],
        "conditions": status.conditions,
        "suggestedProposals": proposals,
        "instances": [_instance(each) for each in instances],
    }


def _summary(
    fleet: ProvingFleet,
    credit: str,
    proposals: list[str],
    blockers: dict[str, str],
    money: list[tuple[str, str]],
    now: datetime,
) -> Iterator[str]:
    status, limits = fleet.status, fleet.spec.limits
    target, desired = fleet.spec.target_proofs_per_hour, status.desired_proofs_per_hour
    wanted = f"target {target}" + ("" if desired in (None, target) else f", desired {desired}")
    spend = f"{dollars(status.dollars_per_hour)}/h of {dollars(limits.max_dollars_per_hour)}/h"
    spend += f"; today {dollars(spent_today(status.today, now))}"
    if limits.max_dollars_per_day is not None:
        spend += f" of {dollars(limits.max_dollars_per_day)}"
    have = f"{status.ready_proofs_per_hour} ready, {status.projected_proofs_per_hour} projected"
    rows = [
        ("Fleet", fleet.name),
        ("Capacity", f"{have}, {wanted} proofs/h"),
        ("Demand", _demand(status.demand)),
        ("Spend", spend),
        *money,
        ("Credit", credit),
    ]
    blocked = [f"{reason}: {message}" for reason, message in blockers.items()]
    rows += [("Blocked", each) for each in blocked or ["by nothing"]]
    if status.demand and status.demand.dropped:
        rows.append(("Dropped", dropped_sectors(status.demand)))
    webhook = status.condition(ConditionType.ADMISSION_ACTIVE)
    if webhook and webhook.status != "True":
        rows.append(("Webhook", f"{webhook.reason}: {webhook.message}"))
    if proposals:
        rows.append(("Approve", ", ".join(proposals)))
    return (f"{title:<10}{one_line(text, _LONGEST_MESSAGE)}" for title, text in rows)


def _demand(demand: DemandStatus | None) -> str:
    if demand is None:
        return "not read"
    if demand.state == DemandState.UNKNOWN:
        return demand.state
    text = f"{demand.state}: {demand.queued or 0} queued, {demand.running or 0} running"
    if demand.upcoming:
        text += f", {demand.upcoming} upcoming"
    if demand.queued and demand.oldest_wait_seconds:
        text += f"; the oldest has waited {roughly(timedelta(seconds=demand.oldest_wait_seconds))}"
    return text


def _credit(credit: float | None, hourly: float, runway: float | None) -> str:
    if credit is None:
        return "unknown"
    if runway is None:
        return f"about {dollars(credit)}"
    span = f"{runway:.1f} hours" if runway < 48 else f"{runway / 24:,.0f} days"
    return f"about {dollars(credit)}: {span} at the account's {dollars(hourly)}/h"


def _note(instance: VastInstance) -> str | None:
    status = instance.status
    if held := status.condition(ConditionType.ADMITTED):
        return f"held: {held.message}"
    if status.failure:
        return status.failure.cause
    return f"drifted: {status.drift}" if status.drift else status.suspicion


def _instance(instance: VastInstance) -> dict[str, Any]:
    status = instance.status
    return {
        "name": instance.name,
        "vastId": instance.vast_id,
        "phase": status.phase,
        "progress": status.progress,
        "gpu": status.gpu,
        "image": status.image,
        "proofsPerHour": status.proofs_per_hour,
        "dollarsPerHour": status.dollars_per_hour,
        "dollarsPerProof": status.dollars_per_proof,
        "proofs": status.proofs and status.proofs.total,
        "verdict": status.diagnosis and status.diagnosis.verdict,
        "note": _note(instance),
    }


def _instances(instances: Sequence[VastInstance], now: datetime) -> list[str]:
    rows = [
        (
            each.name,
            f"{(status := each.status).phase} {status.progress or ''}",
            status.gpu,
            f"{status.proofs_per_hour:g}",
            dollars(status.dollars_per_hour, 3),
            dollars(status.dollars_per_proof, 4),
            status.diagnosis and status.diagnosis.verdict,
            status.proofs and status.proofs.total,
            roughly(now - (status.rented_at or each.metadata.creation_timestamp or now)),
            status.image and status.image.rpartition("/")[2][:40],
            _note(each) or "",
        )
        for each in instances
    ]
    return table(_COLUMNS, rows)
