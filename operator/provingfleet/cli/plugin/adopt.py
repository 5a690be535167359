"""`kubectl proving adopt`."""

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.grant import Action
from provingfleet.api.instance import Phase, VastInstance
from provingfleet.cli.output import CommandError, Format, Yes, confirm, dollars
from provingfleet.cli.plugin.editing import editable, move
from provingfleet.cli.plugin.outlook import (
    DryRun,
    at_a_terminal,
    foresee,
    outlook_data,
    outlook_lines,
)
from provingfleet.cli.plugin.session import FleetName, InstanceName, Session
from provingfleet.clients.cluster import RefusedError
from provingfleet.policy.instance.lifecycle import adopted
from provingfleet.policy.instance.specs import in_fleet
from provingfleet.policy.planner.preview import Preview

_FATES = {
    Action.DESTROY: "will DESTROY {}, and its disk with it",
    Action.STOP: "will stop {}",
    Action.RECONFIGURE: "will give {} the fleet's worker, and restart that",
    Action.RESUME: "will resume {}",
}


async def command(
    session: Session,
    name: InstanceName,
    fleet: FleetName = None,
    yes: Yes = False,
    dry_run: DryRun = False,
) -> None:
    """Put an untracked rental into a fleet. It says what the planner will then do, and asks.

    From then on it counts toward the fleet's capacity and caps, and the planner may destroy it:
    when it is spare, fails its Diagnosis, or runs another image than the fleet's. It asks only at
    a terminal.
    """
    instance = await editable(session, name)
    if instance.spec.fleet:
        raise CommandError(
            f"{instance.name} is in fleet {instance.spec.fleet}. To move it, first run"
            f" `kubectl proving release {instance.name}`."
        )
    home = await session.fleet(fleet)
    if home.deleting:
        raise CommandError(f"fleet {home.name} is being deleted. Name another.")
    data: dict[str, object] = {"instance": instance.name, "fleet": home.name}
    lines = [f"Its {dollars(instance.status.dollars_per_hour)}/h will count toward the caps."]
    try:
        result = await foresee(session, home, await session.stats(), [_as_member(instance, home)])
    except RefusedError as error:
        if dry_run:
            raise
        lines.append(f"What the planner will do is not known: {error}")
    else:
        data["outlook"] = outlook_data(home, result)
        lines += [*outlook_lines(home, result), _fate(instance, result)]
    if dry_run:
        return session.emit(data | {"dryRun": True}, lines)
    session.show(lines)
    # The first release did not ask, so a script has no --yes, and its input is not ours to read.
    asks = at_a_terminal() and session.output == Format.TEXT
    confirm(f"Adopt {instance.name} into fleet {home.name}?", yes or not asks)
    await move(session, instance, home.name)
    line = f"{instance.name} is now in fleet {home.name}, whose planner may replace or destroy it."
    return session.emit(data, [line])


def _as_member(instance: VastInstance, fleet: ProvingFleet) -> VastInstance:
    """An untracked rental is Ready when it runs, but a member only once its worker has answered."""
    status = adopted(instance.status, fleet, instance.status.image)
    phase = Phase.LOADING if status.phase == Phase.READY else status.phase
    return instance.but(spec=in_fleet(instance, fleet.name), status=status.but(phase=phase))


def _fate(instance: VastInstance, result: Preview) -> str:
    actions = {each.action for each in result.moves if each.instance == instance.name}
    fate = next((text for action, text in _FATES.items() if action in actions), "keeps {} for now")
    after = "" if Action.DESTROY in actions else " It destroys it if its worker does not work."
    return f"The planner {fate.format(instance.name)}.{after}"
