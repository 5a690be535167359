"""Replies that refuse, or only seem to."""

import asyncio

import httpx
import pytest

from provingfleet.api.vast import OfferQuery
from provingfleet.clients import vast
from provingfleet.sandbox.vast import Timing
from tests.support.vast import client_of, rent, scripted, simulated, virtual

CHANGES = {
    "stop": lambda client: client.stop(1),
    "start": lambda client: client.start(1),
    "reboot": lambda client: client.reboot(1),
    "destroy": lambda client: client.destroy(1),
    "label": lambda client: client.set_label(1, "x"),
    "attach": lambda client: client.attach_ssh_key(1, "ssh-ed25519 AAAA"),
}


def answering(status=200, **body):
    return scripted(lambda request: httpx.Response(status, json={"success": False} | body))


@pytest.mark.parametrize("change", CHANGES)
@virtual
async def test_a_200_that_refuses_with_a_reason_is_no_outage(change):
    with pytest.raises(vast.RejectedError, match="It is locked"):
        await CHANGES[change](answering(msg="It is locked."))
    with pytest.raises(vast.UnavailableError):
        await CHANGES[change](answering())


@virtual
async def test_a_200_can_say_gone_queued_or_too_fast():
    await answering(error="no_such_instance").destroy(1)
    assert not await answering(msg="Resources are unavailable, state change queued.").start(1)
    with pytest.raises(vast.RateLimitedError):
        await answering(msg="API requests too frequent").stop(1)


@virtual
async def test_a_create_that_a_200_refuses_stays_unclear_and_keeps_the_reason():
    with pytest.raises(vast.UnclearError, match="It is locked"):
        await rent(answering(msg="It is locked."))


@pytest.mark.parametrize("status", [200, 400, 403, 429, 500])
@pytest.mark.parametrize("key", ["error", "msg"])
@virtual
async def test_the_spend_cap_is_known_whatever_its_status(status, key):
    with pytest.raises(vast.SpendCapError, match="spend_rate_limit"):
        await rent(answering(status, **{key: "spend_rate_limit"}))
    with pytest.raises(vast.UnclearError):
        await rent(answering(status, new_contract=7, **{key: "spend_rate_limit"}))


@virtual
async def test_two_factor_login_leaves_only_the_search():
    sim = simulated()
    client = client_of(sim)
    vast_id = await rent(client)
    sim.require_two_factor()
    assert await client.search(OfferQuery(disk_gb=8), for_launch=False)
    for call in (client.list_rentals, client.account, lambda: client.destroy(vast_id)):
        with pytest.raises(vast.TwoFactorError, match="Two Factor Authentication"):
            await call()
    sim.require_two_factor(False)
    await client.destroy(vast_id)
    assert not sim.rentals


@virtual
async def test_a_log_that_takes_a_minute_is_waited_for():
    client = client_of(simulated(timing=Timing(log_upload=60)))
    vast_id = await rent(client)
    await asyncio.sleep(200)
    assert "has started 1 times" in await client.logs(vast_id)
