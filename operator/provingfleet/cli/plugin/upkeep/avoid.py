"""`kubectl proving avoid`."""

from typing import Annotated

import typer
from pydantic import ValidationError

from provingfleet.api.base import CREATED_BY_LABEL, Metadata
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.api.machine import MachineSpec, VastMachine
from provingfleet.cli.output import CommandError, Yes, confirm
from provingfleet.cli.plugin.outlook import DryRun, foresee, outlook_data, outlook_lines
from provingfleet.cli.plugin.session import OptionalInstanceName, Session
from provingfleet.policy.market.rates import MachineStats


async def command(
    session: Session,
    name: OptionalInstanceName = None,
    machine: Annotated[
        int | None,
        typer.Option(min=1, metavar="ID", help="A machine's id, as `offers` shows it, for NAME."),
    ] = None,
    note: Annotated[str | None, typer.Option(help="Why, for people and the advisor.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Let it be rented again.")] = False,
    yes: Yes = False,
    dry_run: DryRun = False,
) -> None:
    """Never rent the machine of this rental again, and replace what runs on it.

    If a fleet has a rental there, it says what the planner will do, and asks.
    """
    if name and not machine:
        machine = await _machine_of(session, name)
    elif name or not machine:
        raise typer.BadParameter("give NAME or --machine, and not both")
    known = await session.all(VastMachine)
    own = _record(known, machine, note, avoid=not undo)
    data = {"machineId": machine, "avoid": not undo} | ({"dryRun": True} if dry_run else {})
    if undo:
        return session.emit(data, await _lift(session, known, own, dry_run))
    stats = MachineStats([*known, own], session.now())
    there = [
        each
        for each in await session.all(VastInstance)
        if each.status.machine and each.status.machine.machine_id == machine
        if each.spec.fleet and not each.finished
    ]
    homes = {each.spec.fleet for each in there}
    fleets = [each for each in await session.all(ProvingFleet) if each.name in homes]
    results = [(each, await foresee(session, each, stats)) for each in fleets]
    lines = [line for each in results for line in outlook_lines(*each)]
    report = data | {"outlooks": [outlook_data(*each) for each in results]}
    if dry_run:
        return session.emit(report, lines or [f"No fleet has a rental on machine {machine}."])
    if lines:
        session.show(lines)
        names = ", ".join(each.name for each in there)
        confirm(f"Avoid machine {machine}, and give up {names}?", yes)
    if stored := next((each for each in known if each.name == own.name), None):
        await session.patch(stored, {"spec": own.spec.to_json()})
    else:
        await (await session.cluster()).create(own)
    undoing = f"kubectl proving avoid --machine {machine} --undo"
    return session.emit(report, [f"Machine {machine} is avoided. Lift that with `{undoing}`."])


async def _machine_of(session: Session, name: str) -> int:
    try:
        instance = await session.instance(name)
    except CommandError as error:
        hint = f" If that is a machine's id, pass --machine {name}." if name.isdecimal() else ""
        raise CommandError(f"{error}{hint}") from None
    if instance.status.machine is None:
        raise CommandError(f"{instance.name} has no machine. Pass --machine ID.")
    return instance.status.machine.machine_id


def _record(
    known: list[VastMachine], machine: int, note: str | None, *, avoid: bool
) -> VastMachine:
    """The operator's own object for the machine, as it is to be. Git does not hold that one."""
    name = f"machine-{machine}"
    stored = next((each for each in known if each.name == name), None)
    if stored and stored.spec.machine_id != machine:
        raise CommandError(f"VastMachine {name} is of machine {stored.spec.machine_id}. Rename it.")
    notes = [*filter(None, [note]), *(stored.spec.notes if stored else ())]
    try:
        spec = MachineSpec(machine_id=machine, avoid=avoid, notes=list(dict.fromkeys(notes)))
    except ValidationError:
        raise CommandError(
            "a machine has at most 20 notes, of 500 characters each. Shorten --note, or remove"
            f" one with `kubectl edit vastmachine {name}`."
        ) from None
    return VastMachine(metadata=Metadata(name=name, labels={CREATED_BY_LABEL: "plugin"}), spec=spec)


async def _lift(
    session: Session, known: list[VastMachine], own: VastMachine, dry_run: bool
) -> list[str]:
    machine = own.spec.machine_id
    same = [each for each in known if each.spec.machine_id == machine]
    avoiding = [each for each in same if each.spec.avoid]
    if not avoiding:
        return [f"Machine {machine} is not avoided."]
    for each in () if dry_run else avoiding:
        spec = own.spec.to_json() if each.name == own.name else {"avoid": False}
        await session.patch(each, {"spec": spec})
    lines = [f"Machine {machine} {'would no longer be' if dry_run else 'is no longer'} avoided."]
    lines += (
        f"If Git holds VastMachine {each.name}, change it there too, or a sync undoes this."
        for each in avoiding
        if CREATED_BY_LABEL not in each.metadata.labels
    )
    if machine in MachineStats(same, session.now()).failed:
        lines.append("It is still banned for a recent failure: see `kubectl get vastmachines`.")
    return lines
