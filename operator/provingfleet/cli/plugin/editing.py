"""Writes an edit to an instance's spec, and waits for admission's decision on it.

Every command that edits an instance is built on it.
"""

import asyncio
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Any, Literal

import typer

from provingfleet.api.conditions import ConditionType
from provingfleet.api.diagnosis import Diagnosis, Finding, Verdict
from provingfleet.api.grant import Action, Reason, State
from provingfleet.api.instance import InstanceSpec, VastInstance
from provingfleet.api.units import format_duration
from provingfleet.cli.output import NO_OPERATOR, CommandError, confirm, dollars, duration
from provingfleet.cli.plugin.diagnose import diagnose, verdict_lines
from provingfleet.cli.plugin.session import Session
from provingfleet.clients.cluster import RefusedError
from provingfleet.policy.instance.capacity import never_rented
from provingfleet.policy.instance.edits import pending_edit
from provingfleet.policy.instance.specs import edited, in_fleet, spec_patch

Hold = Annotated[
    timedelta | None,
    typer.Option(
        parser=duration,
        metavar="DURATION",
        help="Keep the planner off this instance for so long, such as 2h. Without it the planner"
        " may undo the edit at once, to hold the fleet's target.",
    ),
]
Why = Annotated[
    Reason | None,
    typer.Option(
        "--reason",
        case_sensitive=False,
        metavar="REASON",
        help="Unhealthy, Surplus, Replaced, OverLimit or Inactive, which admission checks. By"
        " default Unhealthy if the verdict allows it, else Surplus. Override skips the Diagnosis"
        " and every check, and needs the RBAC verb `override`.",
    ),
]

# How long the operator's replicas may take to see a write: a Diagnosis, or a second edit.
_CACHE_LAG = timedelta(seconds=3)
_RETRY_SECONDS = 0.5


@dataclass(frozen=True, slots=True)
class Decision:
    outcome: Literal["Granted", "Refused", "Held", "Unanswered"]
    message: str


def fitting_reason(found: Finding) -> Reason:
    degraded = found.verdict == Verdict.DEGRADED and not found.cluster_side
    return Reason.UNHEALTHY if found.condemns or degraded else Reason.SURPLUS


async def editable(session: Session, name: str) -> VastInstance:
    instance = await session.instance(name)
    if instance.finished:
        raise CommandError(f"{instance.name} is {instance.status.phase}, which is final.")
    if instance.status.granted_state == State.DESTROYED:
        raise CommandError(f"{instance.name} is being destroyed, which is final.")
    return instance


async def member(session: Session, name: str) -> tuple[VastInstance, str]:
    """An instance that a fleet has rented, and that fleet's name."""
    instance = await editable(session, name)
    if instance.spec.fleet is None:
        raise CommandError(f"{instance.name} is in no fleet. Adopt it first.")
    if never_rented(instance):
        raise CommandError(f"{instance.name} has no rental yet. Wait for it, or delete it.")
    return instance, instance.spec.fleet


async def remove(
    session: Session,
    name: str,
    action: Action,
    reason: Reason | None,
    hold: timedelta | None,
    yes: bool,
    timeout: timedelta,
) -> None:
    """Stop or destroy: diagnose, show, ask, and edit."""
    instance, verb = await editable(session, name), action.lower()
    found: Diagnosis | None = None
    if reason != Reason.OVERRIDE and not never_rented(instance):
        found = await diagnose(session, instance, verb, timeout)
        session.show([*verdict_lines(found), ""])
        reason = reason or fitting_reason(found.status)
    reason = reason or Reason.SURPLUS
    confirm(f"{action} {describe(instance)} as {reason}? {_consequence(instance, action)}", yes)
    latest = await session.get(VastInstance, instance.name)
    if action == Action.DESTROY and latest.status.granted_state == State.DESTROYED:
        # The planner sees our Diagnosis too, and may act on it while the prompt is open.
        decision, reason = Decision("Granted", "It was granted meanwhile."), latest.spec.reason
    else:
        decision = await ask_for(session, instance, action, reason, hold, timeout)
    undo = f"It stays in the spec; withdraw it with `kubectl proving resume {instance.name}`."
    extra = {"reason": reason, "diagnosis": found and found.to_json()}
    report(session, instance, action, decision, undo, extra)


async def ask_for(
    session: Session,
    instance: VastInstance,
    action: Action,
    reason: Reason | None,
    hold: timedelta | None,
    timeout: timedelta,
) -> Decision:
    now = session.now()
    spec = edited(instance.spec, action, reason, now, None if hold is None else now + hold)
    return await submit(session, instance, spec, timeout)


async def submit(
    session: Session, instance: VastInstance, spec: InstanceSpec, timeout: timedelta
) -> Decision:
    now = session.now()
    while True:
        try:
            written = await write(session, instance, spec)
        except RefusedError as error:
            if error.message.startswith("428 ") and session.now() - now < _CACHE_LAG:
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            return Decision("Refused", error.message)
        return await await_gate(session, written, timeout)


async def write(session: Session, instance: VastInstance, spec: InstanceSpec) -> VastInstance:
    return await session.patch(instance, spec_patch(instance.spec, spec))


async def move(session: Session, instance: VastInstance, fleet: str | None) -> None:
    """Move the instance into a fleet or, with None, out of its fleet."""
    await write(session, instance, in_fleet(instance, fleet))


def report(
    session: Session,
    instance: VastInstance,
    action: Action,
    decision: Decision,
    undo: str,
    extra: dict[str, Any],
) -> None:
    """Print the decision. Anything but a grant ends the command with status 1."""
    data = {"instance": instance.name, "action": action, "outcome": decision.outcome}
    lines = [f"{action} of {instance.name}: {decision.outcome.lower()}. {decision.message}"]
    if decision.outcome in ("Held", "Unanswered"):
        lines.append(f"The edit is carried out as soon as admission allows it. {undo}")
    session.emit({**data, "message": decision.message, **extra}, lines)
    if decision.outcome != "Granted":
        raise typer.Exit(1)


async def await_gate(session: Session, written: VastInstance, timeout: timedelta) -> Decision:
    """Wait for the gate's decision. A stored write proves nothing if the webhook is absent."""
    cluster, began = await session.cluster(), session.now()
    earlier = written.status.condition(ConditionType.ADMITTED)

    async def decided() -> Decision | None:
        latest = await cluster.get(VastInstance, written.name)
        if latest and latest.spec.state != written.spec.state:
            return Decision(
                "Refused", "Another edit undid it. If that was the planner, use --hold."
            )
        if latest is None or pending_edit(latest) is None:
            return Decision("Granted", f"Follow it with `kubectl get vi {written.name} --watch`.")
        held = latest.status.condition(ConditionType.ADMITTED)
        if held and (held != earlier or session.now() - began > _CACHE_LAG):
            return Decision("Held", held.message)
        return None

    timed_out = f"There is no answer after {format_duration(timeout)}. {NO_OPERATOR}"
    return await session.wait(decided, timeout) or Decision("Unanswered", timed_out)


def describe(instance: VastInstance) -> str:
    status = instance.status
    facts = [status.phase, status.gpu, f"{dollars(status.dollars_per_hour)}/h"]
    if instance.spec.fleet is None:
        facts.append("in no fleet")
    return f"{instance.name} ({', '.join(filter(None, facts))})"


def _consequence(instance: VastInstance, action: Action) -> str:
    if action == Action.DESTROY:
        return "Its disk is lost for good."
    machine = instance.status.machine
    price = f" {dollars(machine.stopped_dollars_per_hour, 3)}/h" if machine else ""
    return f"Its disk still bills{price}, and someone else may rent its GPU."
