import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from provingfleet.clients.alerts import AlertError, WebhookAlerts
from tests.support.rig import scenario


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
    assert "secret-path" not in str(error.value)
