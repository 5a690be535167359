"""`kubectl proving restart`."""

from typing import Annotated

import typer

from provingfleet.api.diagnosis import Verdict
from provingfleet.api.grant import Action, Reason, State
from provingfleet.api.instance import Phase, RestartRequest, VastInstance
from provingfleet.cli.output import CommandError, Yes, confirm
from provingfleet.cli.plugin.diagnose import diagnose, verdict_lines
from provingfleet.cli.plugin.editing import Decision, describe, member, report, submit
from provingfleet.cli.plugin.session import TIMEOUT, InstanceName, Session, Timeout
from provingfleet.policy.instance.specs import edited


async def command(
    session: Session,
    name: InstanceName,
    reboot: Annotated[
        bool, typer.Option("--reboot", help="Reboot the container, and not only its programs.")
    ] = False,
    override: Annotated[
        bool,
        typer.Option(
            "--override",
            help="Skip the Diagnosis, and restart even a healthy one. It needs the RBAC verb"
            " `override`.",
        ),
    ] = False,
    yes: Yes = False,
    timeout: Timeout = TIMEOUT,
) -> None:
    """Diagnose a rental, ask, then restart its worker. The parameters stay on its disk.

    There is no drain, so the proofs that it runs are begun again. Admission refuses to restart one
    that is Healthy or Starting, unless you pass --override.
    """
    instance, _ = await member(session, name)
    action = Action.REBOOT if reboot else Action.RESTART
    _check_that_it_runs(instance)
    found = None
    if not override:
        found = await diagnose(session, instance, "restart", timeout)
        session.show([*verdict_lines(found), ""])
    extra = {"diagnosis": found and found.to_json()}
    if found and found.status.verdict in (Verdict.HEALTHY, Verdict.STARTING):
        why = f"It is {found.status.verdict}. To restart it all the same, pass --override."
        return report(session, instance, action, Decision("Refused", why), "", extra)
    confirm(f"{action} {describe(instance)}? The proofs that it runs are begun again.", yes)
    latest = await session.get(VastInstance, instance.name)
    if latest.spec != instance.spec:
        # The planner sees our Diagnosis too, and may act on it while the prompt is open.
        return report(session, instance, action, _overtaken(instance, latest, reboot), "", extra)
    spec = edited(latest.spec, action, None, session.now(), latest.spec.hold_until)
    spec = spec.but(reason=Reason.OVERRIDE if override else None)
    try:
        decision = await submit(session, latest, spec, timeout)
    finally:
        granted = await _close(session, latest.name, spec.restart)
    if granted:
        decision = Decision("Granted", f"Follow it with `kubectl proving status {latest.name} -w`.")
    elif decision.outcome != "Refused":
        decision = Decision("Refused", f"{decision.message} The request was withdrawn.")
    return report(session, instance, action, decision, "", extra)


def _check_that_it_runs(instance: VastInstance) -> None:
    name, status = instance.name, instance.status
    if instance.spec.state != State.RUNNING or status.phase == Phase.STOPPED:
        raise CommandError(
            f"{name} is stopped, or is to be removed. Use `kubectl proving resume {name}`."
        )
    if not status.ever_ran:
        raise CommandError(f"{name} has not run yet. See `kubectl proving status {name}`.")


def _overtaken(before: VastInstance, latest: VastInstance, reboot: bool) -> Decision:
    asked = latest.spec.restart
    if asked and asked != before.spec.restart and asked.reboot >= reboot:
        return Decision("Granted", "It was asked for meanwhile, so it is not done twice.")
    return Decision("Refused", "It was edited meanwhile. Look at it, and run the command again.")


async def _close(session: Session, name: str, asked: RestartRequest | None) -> bool:
    """Leave nothing in the spec that could act later, and say whether the request was granted.

    A restart that waited would hit a machine that has recovered. An Override that stayed would let
    anyone delete the instance with no check.
    """
    latest = await session.get(VastInstance, name)
    granted, spec = latest.status.restart == asked, latest.spec
    if spec.restart == asked and spec.state == State.RUNNING and (spec.reason or not granted):
        patch = {"reason": None} if granted else {"reason": None, "restart": None}
        await session.patch(latest, {"spec": patch})
    return granted
