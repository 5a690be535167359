import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from provingfleet.api.alerts import Severity, alert_line, highest_severity
from provingfleet.clients.alerts import AlertError, WebhookAlerts
from tests.support.fleets import CURIO
from tests.support.rig import minutes, scenario


def names(scene):
    return [line.split("]")[0][1:] for line in scene.alerts.sent]


@scenario()
async def test_a_cap_is_told_once_across_a_restart_and_so_is_its_end(scene):
    await scene.apply(135, limits={"maxInstances": 2})
    await scene.run("10m")
    await scene.restart()
    await scene.run("10m")
    assert names(scene) == ["CapReached"]
    await scene.edit(scene.fleet, limits={"maxInstances": 3})
    await scene.run("5m")
    assert names(scene) == ["CapReached", "Recovered"]
    assert {"CapReached", "Recovered"} <= {each.reason for each in scene.cluster.events}


@scenario()
async def test_a_test_alert_is_sent_once_even_across_an_outage_and_a_restart(scene):
    await scene.apply(0)
    send = scene.alerts.send

    async def refuse(_):
        raise AlertError("the alert webhook answered 404")

    scene.alerts.send = refuse
    asked = {"metadata": {"annotations": {"provingfleet.io/test-alert": "ab12"}}}
    await scene.run("1m")
    await scene.cluster.patch(scene.fleet, asked)
    await scene.run("1s")
    test = scene.fleet.status.alert_test
    assert (test.id, test.outcome, test.error) == (
        "ab12",
        "Failed",
        "the alert webhook answered 404",
    )
    scene.alerts.send = send
    for _ in range(2):
        await scene.restart()
        await scene.run("5m")
    assert names(scene) == ["Test"]
    test = scene.fleet.status.alert_test
    assert (test.outcome, test.error) == ("Delivered", None)


@scenario(credit=30)
async def test_low_credit_is_told_a_day_ahead(scene):
    await scene.apply(90)
    await scene.until(lambda: scene.alerts.sent, step=60)
    assert names(scene) == ["LowCredit"]
    assert scene.vast.books.credit > 23 * scene.vast.dollars_per_hour()
    scene.vast.set_credit(500)
    await scene.run("10m")
    assert names(scene) == ["LowCredit", "Recovered"]


@scenario()
async def test_a_rejected_key_is_told_once_for_all_fleets(scene):
    await scene.apply(45)
    await scene.apply(45, "second")
    await scene.run("5m")
    scene.vast.rotate_key("another")
    await scene.run("30m")
    assert names(scene) == ["KeyRejected"]


@scenario()
async def test_dropped_sectors_are_told_once_rent_nothing_and_outlast_an_outage(scene):
    scene.curio.add_prover("in-house", 60)
    scene.curio.fail_tasks("in-house")
    scene.curio.post(7, "UpdateProve")
    await scene.run("2m")
    await scene.apply(90, demand=CURIO, scaling={"mode": "FollowDemand"})
    await scene.run("10m")
    [told] = scene.alerts.sent
    assert told.startswith("[SectorsDropped]") and "f01000/5 and 2 more" in told
    assert (scene.fleet.status.demand.state, scene.fleet.status.demand.dropped) == ("Idle", 7)
    settled = scene.fleet.metadata.resource_version
    await scene.run("30m")
    assert scene.fleet.metadata.resource_version == settled
    assert not scene.vast.rentals

    scene.curio.outage()
    await scene.run("10m")
    await scene.restart()
    await scene.run("10m")
    assert scene.fleet.status.demand.dropped is None
    scene.curio.outage(False)
    await scene.run("10m")
    assert names(scene) == ["SectorsDropped"]

    scene.curio.fail_tasks("in-house", False)
    scene.curio.resume_sectors()
    await scene.run("15m")
    assert names(scene) == ["SectorsDropped", "Recovered"]
    assert scene.fleet.status.demand.dropped_sectors is None
    assert scene.curio.books.done["in-house"] == 7


async def test_the_webhook_gets_plain_text_and_an_error_hides_its_url():
    received = []

    async def hook(request):
        received.append(await request.json())
        return web.Response(status=200 if len(received) == 1 else 500)

    app = web.Application()
    app.router.add_post("/secret-path", hook)
    async with TestServer(app, host="127.0.0.1") as server:
        sink = WebhookAlerts(str(server.make_url("/secret-path")))
        await sink.send("<!channel> @here")
        with pytest.raises(AlertError) as error:
            await sink.send("again")
    assert "<" not in received[0]["text"]
    assert "@here" not in received[0]["text"]
    assert [each["severity"] for each in received] == ["warning", "warning"]
    assert "secret-path" not in str(error.value)


def test_a_message_is_as_severe_as_its_worst_line_and_no_text_can_raise_that():
    over = alert_line("Recovered", "proving/mainnet", Severity.INFO, "Emergency is over.")
    claim = alert_line("Advisor", "proving/mainnet", Severity.INFO, "Critical: act now")
    worst = alert_line("Emergency", "proving/mainnet", Severity.CRITICAL, "Work waits.")
    assert over == "[Recovered] proving/mainnet: Emergency is over."
    assert highest_severity(f"{over}\n{claim}") == "Info"
    assert highest_severity(f"{over}\n{worst}\n{claim}") == "Critical"
    assert highest_severity("[CapReached] proving/mainnet: stored before an upgrade") == "Warning"


@scenario(options={"digest_hour": 1, "poll": minutes(2)})
async def test_the_digest_has_the_simulators_figures_and_is_sent_once(scene):
    await scene.run("18h")
    await scene.apply(45, demand=CURIO, limits={"maxInstances": 1})
    scene.curio.post(10_000)
    await scene.run("3h")
    await scene.edit(scene.fleet, targetProofsPerHour=90)
    await scene.run("3h")
    scene.curio.advance()
    proofs, dollars = scene.curio.books.done.total(), scene.vast.books.bill().total
    await scene.run("50m")
    assert "Digest" not in names(scene)
    for _ in range(2):
        await scene.run("40m")
        await scene.restart()
    (line,) = (each for each in scene.alerts.sent if each.startswith("[Digest]"))
    said = dict(each.split(": ", 1) for each in line.partition(": Info: ")[2].split(" | "))
    assert (said["Day"], said["Needs you"]) == ("2027-01-04 UTC", "alerts that stand: CapReached")
    assert float(said["Cost"][1:]) == pytest.approx(dollars, rel=0.03)
    assert said["Proofs"].startswith(f"{proofs}, at $") and proofs > 100
    assert said["Changed"].startswith("1 rented; ")
    assert "targetProofsPerHour: 45 to 90" in said["Changed"]
