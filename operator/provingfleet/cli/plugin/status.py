"""`kubectl proving status`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from provingfleet.api.conditions import ConditionType
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.grant import State
from provingfleet.api.instance import VastInstance
from provingfleet.api.proposal import Outcome, Proposal
from provingfleet.api.text import one_line
from provingfleet.api.units import roughly
from provingfleet.cli.liveness import Liveness
from provingfleet.cli.output import dollars, table
from provingfleet.cli.plugin.budget import Budgets
from provingfleet.cli.plugin.instance_status import Subject, describe, subject
from provingfleet.cli.plugin.proofs_today import ProofsToday
from provingfleet.cli.plugin.session import Session
from provingfleet.cli.plugin.standing import Standing
from provingfleet.cli.plugin.watching import Screen, Watch, show
from provingfleet.policy.cost.spend import spent_today
from provingfleet.policy.fleet.alerts import dropped_sectors
from provingfleet.policy.instance.drift import being_reconfigured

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
    instances = [each for each in await session.all(VastInstance) if not each.finished]
    # Rentals bill on when the last fleet is gone, so they are shown in place of that error.
    fleets = await (session.all(ProvingFleet) if instances and not fleet else session.fleets(fleet))
    now = session.now()
    suggested = [
        each for each in await session.all(Proposal) if each.status.outcome == Outcome.SUGGESTED
    ]
    # The account's credit pays for every rental, so the runway counts them all.
    hourly = round(sum(each.status.dollars_per_hour for each in instances), 4)
    credit = next((each.status.credit for each in fleets if each.status.credit is not None), None)
    runway = max(0, credit) / hourly if credit is not None and hourly else None
    untracked = [each for each in instances if each.spec.fleet is None or not fleets]
    proofs = await ProofsToday.read(session)
    budgets = replace(await Budgets.read(session), now=now)
    lines = [] if fleets else ["There is no ProvingFleet.", ""]
    reports = []
    for each in fleets:
        own = [instance for instance in instances if instance.spec.fleet == each.name]
        waiting = [proposal.name for proposal in suggested if proposal.spec.fleet == each.name]
        standing = Standing.of(each, own, operator, now)
        report = _report(each, own, waiting, standing, now)
        reports.append(report | proofs.data(each) | budgets.data(each))
        money = [*budgets.rows(each), *proofs.rows(each)]
        lines += _summary(each, _credit(credit, hourly, runway), waiting, standing, money, now)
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


def _report(
    fleet: ProvingFleet,
    instances: Sequence[VastInstance],
    proposals: list[str],
    standing: Standing,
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
        **standing.data(),
        "conditions": status.conditions,
        "suggestedProposals": proposals,
        "instances": [_instance(each) for each in instances],
    }


def _summary(
    fleet: ProvingFleet,
    credit: str,
    proposals: list[str],
    standing: Standing,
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
        ("Demand", standing.demand),
        ("Spend", spend),
        *money,
        ("Credit", credit),
        *standing.rows(),
    ]
    if status.demand and status.demand.dropped:
        rows.append(("Dropped", dropped_sectors(status.demand)))
    webhook = status.condition(ConditionType.ADMISSION_ACTIVE)
    if webhook and webhook.status != "True":
        rows.append(("Webhook", f"{webhook.reason}: {webhook.message}"))
    if proposals:
        rows.append(("Approve", ", ".join(proposals)))
    return (f"{title:<10}{one_line(text, _LONGEST_MESSAGE)}" for title, text in rows)


def _credit(credit: float | None, hourly: float, runway: float | None) -> str:
    if credit is None:
        return "unknown"
    if runway is None:
        return f"about {dollars(credit)}"
    span = f"{runway:.1f} hours" if runway < 48 else f"{runway / 24:,.0f} days"
    return f"about {dollars(credit)}: {span} at the account's {dollars(round(hourly, 3))}/h"


def _note(instance: VastInstance) -> str | None:
    status, grant = instance.status, instance.status.grant
    if held := status.condition(ConditionType.ADMITTED):
        return f"held: {held.message}"
    if status.failure:
        whose = "waits on a fault elsewhere" if status.failure.cluster_side else "failed"
        return f"{whose}: {status.failure.cause}"
    if grant and status.granted_state != State.RUNNING:
        return grant.why or grant.reason
    if being_reconfigured(status):
        return "drains, to take the new worker"
    if status.drift:
        return f"drifted: {status.drift}"
    if status.suspicion:
        return f"suspect: {status.suspicion}"
    if status.starting and status.ready_at and status.reconfigured_at == status.started_at:
        return "restarts with the new worker"
    replaces = instance.spec.replaces
    return f"replaces {replaces}" if replaces and status.starting and not status.ready_at else None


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
        "verdict": status.standing_verdict,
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
            status.standing_verdict,
            status.proofs and status.proofs.total,
            roughly(now - (status.rented_at or each.metadata.creation_timestamp or now)),
            status.image and status.image.rpartition("/")[2][:40],
            _note(each) or "",
        )
        for each in instances
    ]
    return table(_COLUMNS, rows)
