"""A create is sent once, and any error but `UnclearError` means that nothing was rented."""

import asyncio

import httpx
import pytest

from provingfleet.clients import vast
from provingfleet.clients.vast import DOCUMENTED_GAPS, UnavailableError, UnclearError, VastError
from provingfleet.sandbox.vast import make_offer, shapes_for
from tests.support.vast import KEY, client_of, rent, scripted, simulated, virtual

REFUSALS = {
    vast.AuthError: ("bad_key_404", "bad_key_401", "login_required"),
    vast.TwoFactorError: ("two_factor",),
    vast.RateLimitedError: tuple(s for s in shapes_for("create") if s.startswith("throttled")),
    vast.OfferGoneError: ("offer_gone_400", "offer_gone_404", "offer_gone_410"),
    vast.OutOfCreditError: ("no_credit",),
    vast.RejectedError: ("invalid_args",),
    vast.SpendCapError: ("spend_cap",),
}


@pytest.mark.parametrize("shape", shapes_for("create"))
@virtual
async def test_each_failure_is_sent_once_and_is_unclear_if_a_rental_exists(shape):
    sim = simulated()
    sim.fail("create", shape)
    with pytest.raises(VastError) as caught:
        await rent(client_of(sim))
    expected = next((kind for kind, shapes in REFUSALS.items() if shape in shapes), UnclearError)
    assert caught.type is expected
    assert sim.calls["create"] == 1
    assert expected is UnclearError or not sim.rentals
    assert "instance-secret" not in str(caught.value)


@virtual
async def test_a_lost_reply_is_settled_by_the_label():
    sim = simulated()
    client = client_of(sim)
    sim.fail("create", "lost_reply")
    with pytest.raises(UnclearError) as caught:
        await rent(client, label="unique")
    assert caught.value.vast_id is None
    assert [each.id for each in await client.list_rentals("unique")] == list(sim.rentals) != []


@virtual
async def test_a_failure_that_names_a_rental_gives_its_id():
    sim = simulated()
    client = client_of(sim)
    sim.fail("create", "created_stopped")
    with pytest.raises(UnclearError) as caught:
        await rent(client)
    assert (await client.show(caught.value.vast_id)).stopped
    assert sim.dollars_per_hour() == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (400, {"error": "insufficient_credit", "new_contract": 5}),
        (400, {"error": "invalid_args", "new_contract": "soon"}),
        (500, {"error": "no_such_ask"}),
        (408, {"error": "timeout"}),
        (400, {"success": False}),
        (200, {"success": False, "error": "something_new"}),
        (303, {}),
    ],
)
@virtual
async def test_a_doubtful_refusal_is_unclear(status, body):
    with pytest.raises(UnclearError):
        await rent(scripted(lambda _: httpx.Response(status, json=body)))


@pytest.mark.parametrize(
    ("failure", "expected"),
    [
        (httpx.ConnectError, UnavailableError),
        (httpx.ConnectTimeout, UnavailableError),
        (httpx.WriteError, UnclearError),
        (httpx.ReadTimeout, UnclearError),
        (httpx.LocalProtocolError, UnclearError),
    ],
)
@virtual
async def test_only_a_failure_to_connect_proves_that_nothing_was_sent(failure, expected):
    def fail(request):
        raise failure(f"while sending {KEY}")

    with pytest.raises(expected) as caught:
        await rent(scripted(fail))
    assert KEY not in str(caught.value)


@virtual
async def test_a_reply_that_never_comes_is_unclear_after_the_deadline():
    with pytest.raises(UnclearError):
        await rent(scripted(lambda _: asyncio.sleep(3600)))
    assert asyncio.get_running_loop().time() == pytest.approx(30)


@virtual
async def test_before_send_runs_after_the_wait_and_right_before_the_send():
    sim, moments = simulated(rate_limits=True), []
    client, loop = client_of(sim, pacing=DOCUMENTED_GAPS), asyncio.get_running_loop()

    async def slow_write():
        moments.append((loop.time(), sim.calls["create"]))
        await asyncio.sleep(2 if len(moments) == 1 else 0)

    await asyncio.gather(*(rent(client, offer, before_send=slow_write) for offer in (1, 2)))
    assert moments == [(0, 0), (pytest.approx(6.7, abs=0.1), 1)]
    assert len(sim.rentals) == 2


@virtual
async def test_before_send_can_veto_and_the_next_create_still_goes():
    sim = simulated()
    client = client_of(sim)

    async def veto():
        raise LookupError

    with pytest.raises(LookupError):
        await rent(client, before_send=veto)
    assert not sim.calls
    assert await rent(client) in sim.rentals


@virtual
async def test_a_create_during_a_long_pause_is_refused_before_it_is_marked_as_sent():
    sim = simulated()
    client = client_of(sim)
    sim.fail("create", "throttled_header")
    with pytest.raises(vast.RateLimitedError):
        await rent(client)
    with pytest.raises(vast.RateLimitedError):
        await rent(client, before_send=lambda: pytest.fail("marked as sent"))
    assert sim.calls["create"] == 1


@virtual
async def test_an_error_that_echoes_the_request_is_short_clean_and_holds_no_secret():
    said = f"\x1b[31mbad {KEY}\nlogin -p hunter2-hunter2 " + "x" * 100_000
    client = scripted(lambda _: httpx.Response(400, json={"error": "invalid_args", "msg": said}))
    with pytest.raises(vast.RejectedError) as caught:
        await rent(client, image_login="-u me -p hunter2-hunter2 registry.example.com")
    text = str(caught.value)
    assert text.startswith("HTTP 400: invalid_args: bad [redacted] login -p [redacted] xxx")
    assert len(text) <= 300


@virtual
async def test_a_disk_that_was_cut_down_shows_on_the_rental():
    client = client_of(simulated([make_offer(1, disk_gb=95)]))
    assert (await client.show(await rent(client, disk_gb=1000))).disk_gb == 95
