"""`kubectl proving test-alert`."""

import secrets

from provingfleet.api.fleet import TEST_ALERT_ANNOTATION, AlertTest, AlertTestOutcome, ProvingFleet
from provingfleet.api.units import format_duration
from provingfleet.cli.liveness import OperatorState
from provingfleet.cli.output import NO_OPERATOR, CommandError
from provingfleet.cli.plugin.session import TIMEOUT, FleetName, Session, Timeout


async def command(session: Session, fleet: FleetName = None, timeout: Timeout = TIMEOUT) -> None:
    """Have the operator send an alert, and wait until the alert webhook has taken it.

    It takes the path of every other alert, from the fleet's status to the operator's own URL.
    """
    session.warns = False
    found, *_ = await session.fleets(fleet)
    operator = await session.operator()
    if operator.state in (OperatorState.DOWN, OperatorState.RUNNING):
        raise CommandError(f"no alert was sent. Operator {operator}")
    asked = secrets.token_hex(4)

    async def answered() -> AlertTest | None:
        test = (await session.get(ProvingFleet, found.name)).status.alert_test
        settled = test and test.id == asked and test.outcome != AlertTestOutcome.QUEUED
        return test if settled else None

    await _ask(session, found.name, asked)
    try:
        test = await session.wait(answered, timeout)
    finally:
        await _ask(session, found.name, None)
    if test is None:
        raise CommandError(f"nothing was delivered in {format_duration(timeout)}. {NO_OPERATOR}")
    if test.outcome == AlertTestOutcome.NO_WEBHOOK:
        raise CommandError(
            "the operator has no alert webhook, so its alerts are only Kubernetes Events. Set the"
            " chart's alerts.webhookSecret, or PROVINGFLEET_ALERT_WEBHOOK_URL."
        )
    if test.outcome == AlertTestOutcome.FAILED:
        raise CommandError(
            f"{test.error}. Check the URL, and that the operator's network lets it out. The"
            " operator goes on trying, as it does with every alert."
        )
    line = (
        f"The operator sent test alert {asked}, and the alert webhook took it. Look for it in your"
        " channel. Prometheus's rules and the heartbeat URL were not tested."
    )
    session.emit({"fleet": found.name, "id": asked, "outcome": test.outcome}, [line])


async def _ask(session: Session, name: str, test: str | None) -> None:
    fleet = await session.get(ProvingFleet, name)
    await session.patch(fleet, {"metadata": {"annotations": {TEST_ALERT_ANNOTATION: test}}})
