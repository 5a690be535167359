"""`kubectl proving halt`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Any

import typer

from provingfleet.api.fleet import HALT_ANNOTATION, Halt, ProvingFleet
from provingfleet.api.instance import InstanceSpec, Phase, VastInstance
from provingfleet.api.units import format_duration
from provingfleet.cli.liveness import Liveness, OperatorState, brake
from provingfleet.cli.output import CommandError, Yes, confirm, dollars, note
from provingfleet.cli.plugin.session import TIMEOUT, FleetName, Session, Timeout
from provingfleet.clients.cluster import ClusterError, RefusedError
from provingfleet.policy.admission.refusal import AdmissionRule
from provingfleet.policy.instance.capacity import never_rented
from provingfleet.policy.instance.labels import parse_label
from provingfleet.policy.instance.specs import new_instance

EFFECTS = {
    Halt.LAUNCHES: "nothing is launched or resumed, and what runs keeps running",
    Halt.ALL: "nothing is launched or resumed, and every machine is to be drained and stopped",
}
_DONE = {
    Halt.LAUNCHES: EFFECTS[Halt.LAUNCHES],
    Halt.ALL: "nothing is launched or resumed, and no machine of it runs",
}
_NAMED = 10


@dataclass(frozen=True, slots=True)
class _Progress:
    """How far one fleet's halt has come."""

    before: ProvingFleet
    halt: Halt
    stored: bool = False
    acknowledged: bool = False
    running: Sequence[VastInstance] = ()
    """The rentals that a halt of everything has yet to stop."""
    obstacle: str | None = None
    """Why waiting will not help."""

    @property
    def done(self) -> bool:
        return self.acknowledged and not self.running and not self.obstacle


async def command(
    session: Session,
    fleet: FleetName = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Also drain and stop every machine.")
    ] = False,
    all_fleets: Annotated[
        bool, typer.Option("--all-fleets", help="Halt every fleet of the namespace.")
    ] = False,
    yes: Yes = False,
    timeout: Timeout = TIMEOUT,
) -> None:
    """Stop launching, or with --all stop everything, until `unhalt`.

    It succeeds only when the operator has done so. The halt is an annotation that Git does not
    hold, so a GitOps sync leaves it in place.
    """
    session.warns = False
    fleets = await chosen(session, fleet, all_fleets)
    if everything:
        names = ", ".join(each.name for each in fleets)
        question = f"Drain and stop every machine of fleet{'s' * (len(fleets) > 1)} {names}?"
        confirm(f"{question} {_disks(fleets)}", yes)
    halt = Halt.ALL if everything else Halt.LAUNCHES
    failures = await set_halts(session, fleets, halt)
    progress: list[_Progress] = []
    instances: list[VastInstance] = []
    operator, told = await session.operator(), False

    async def settled() -> bool | None:
        nonlocal operator, told
        operator = await session.operator()
        instances[:] = [each for each in await session.all(VastInstance) if not each.finished]
        progress[:] = [
            _Progress(each, halt, obstacle=failures[each.name])
            if each.name in failures
            else await _look(session, each, halt, instances, operator)
            for each in fleets
        ]
        if operator.state == OperatorState.DOWN or all(e.done or e.obstacle for e in progress):
            return True
        if not told and any(each.acknowledged and each.running for each in progress):
            note(f"Waiting up to {format_duration(timeout)} for the machines to drain and stop.")
            told = True
        return None

    await session.wait(settled, timeout)
    done = all(each.done for each in progress)
    lines = [line for each in progress for line in _lines(each, timeout)]
    if not operator.alive:
        lines.append(f"Operator {operator}")
    if everything and (strays := [each for each in instances if each.spec.fleet is None]):
        lines.append(f"A halt leaves rentals of no fleet alone: {_listed(strays)}.")
    if not done:
        lines.append(brake(operator.installation or _installation(instances)))
    which = "--all-fleets" if all_fleets else fleets[0].name
    lines.append(f"Lift the halt with `kubectl proving unhalt {which}`.")
    reports = [_data(each) for each in progress]
    data = {"halt": halt, "done": done, "fleets": reports} if all_fleets else reports[0]
    session.emit(data | {"operator": operator.to_json()}, lines)
    if not done:
        raise typer.Exit(1)


async def chosen(session: Session, fleet: str | None, all_fleets: bool) -> list[ProvingFleet]:
    if fleet and all_fleets:
        raise typer.BadParameter("give a fleet or --all-fleets, and not both")
    if all_fleets:
        return await session.fleets(None)
    return [await session.fleet(fleet, otherwise=" Or pass --all-fleets.")]


async def set_halts(
    session: Session, fleets: Sequence[ProvingFleet], halt: Halt | None
) -> dict[str, str]:
    """A fleet that cannot be written holds up no other. Returns those, each with its error."""
    failures = {}
    for each in fleets:
        try:
            await session.patch(each, {"metadata": {"annotations": {HALT_ANNOTATION: halt}}})
        except (ClusterError, CommandError) as error:
            failures[each.name] = f"The annotation was not written: {error}"
    return failures


async def _look(
    session: Session,
    before: ProvingFleet,
    halt: Halt,
    instances: Sequence[VastInstance],
    operator: Liveness,
) -> _Progress:
    fleet = await (await session.cluster()).get(ProvingFleet, before.name)
    if fleet is None or fleet.halt != halt:
        return _Progress(before, halt, obstacle="The fleet or its halt was removed meanwhile.")
    last = fleet.status.last_halt
    seen = last is not None and last.halt == halt
    if operator.state == OperatorState.RUNNING and not seen:
        seen = await _shows_halt(session, fleet)
    # A status that said so before we asked proves nothing, unless an operator keeps it true.
    just_written = last != before.status.last_halt and operator.state != OperatorState.DOWN
    seen &= operator.alive or just_written
    own = [each for each in instances if each.spec.fleet == fleet.name]
    running = [each for each in own if halt == Halt.ALL and _may_run(each)]
    suspended = "spec.suspend is true, so nothing is stopped until it is false."
    obstacle = suspended if running and fleet.spec.suspend else None
    return _Progress(before, halt, True, seen, running, obstacle)


async def _shows_halt(session: Session, fleet: ProvingFleet) -> bool:
    """Release 0.1.0 has no `status.lastHalt`. It shows a halt only where that stops something."""
    status = fleet.status
    if fleet.halt == Halt.ALL:
        return status.desired_proofs_per_hour == 0
    if any(each.reason == AdmissionRule.HALTED for each in status.conditions):
        return True
    launch = new_instance("provingfleet-halt-check", InstanceSpec(fleet=fleet.name), "plugin")
    try:
        await (await session.cluster()).create(launch, dry_run=True)
    except RefusedError as error:
        return f" {AdmissionRule.HALTED}:" in error.message
    return False


def _may_run(instance: VastInstance) -> bool:
    return not never_rented(instance) and instance.status.phase != Phase.STOPPED


def _lines(progress: _Progress, timeout: timedelta) -> Iterator[str]:
    name = progress.before.name
    if progress.done:
        yield f"Fleet {name} is halted: {_DONE[progress.halt]}."
        return
    if not progress.stored:
        yield f"Fleet {name} is NOT halted. {progress.obstacle}"
        return
    if progress.acknowledged:
        yield f"Fleet {name} launches nothing, but is NOT stopped yet."
    else:
        yield f"Fleet {name} is NOT known to be halted: no operator has confirmed it."
    if progress.running:
        yield f"Not stopped, and billing: {_listed(progress.running)}."
    if progress.obstacle:
        yield progress.obstacle
    elif progress.acknowledged:
        yield (
            f"The operator goes on, as a drain may outlast --timeout {format_duration(timeout)}."
            " Run this again to wait longer."
        )
    else:
        yield "The halt is stored, and an operator obeys it as soon as it sees it."


def _listed(instances: Sequence[VastInstance]) -> str:
    names = ", ".join(f"{each.name} ({each.status.phase})" for each in instances[:_NAMED])
    more = f" and {len(instances) - _NAMED} more" if len(instances) > _NAMED else ""
    return f"{names}{more}, at {dollars(sum(e.status.dollars_per_hour for e in instances))}/h"


def _data(progress: _Progress) -> dict[str, Any]:
    return {
        "fleet": progress.before.name,
        "halt": progress.halt,
        "was": progress.before.halt,
        "done": progress.done,
        "acknowledged": progress.acknowledged,
        "notStopped": [each.name for each in progress.running],
    }


def _installation(instances: Sequence[VastInstance]) -> str | None:
    labels = (parse_label(each.status.label) for each in instances if each.spec.fleet)
    return next((each.installation for each in labels if each), None)


def _disks(fleets: Sequence[ProvingFleet]) -> str:
    kept = max(
        each.spec.scaling.keep_stopped_for or each.spec.disruption.inactive_timeout
        for each in fleets
    )
    return f"Their disks bill until they are destroyed, up to {format_duration(kept)} later."
