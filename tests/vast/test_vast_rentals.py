"""A rental's life and its cost, as the client sees them and as the simulator books them."""

import asyncio
from datetime import timedelta
from random import Random

import httpx
import pytest

from provingfleet.api.vast import Account, Endpoint
from provingfleet.clients import vast
from provingfleet.sandbox.vast import FixedMarket, SimulatedVast, Timing, make_offer, shapes_for
from provingfleet.sandbox.virtual_time import EPOCH, VirtualClock, run_virtual
from tests.support.vast import KEY, client_of, rent, scripted, simulated, virtual

HOUR = 3600
AT_ONCE = Timing(loading=0, starting=0, stopping=0)
SSH = (Endpoint("192.0.2.7", 40022), Endpoint("ssh4.example.com", 2200))


class NotingHosts:
    def __init__(self, log=""):
        self.events, self.log = [], log

    def started(self, rental):
        self.events.append("started")
        return SSH

    def stopped(self, rental):
        self.events.append("stopped")

    def destroyed(self, rental):
        self.events.append("destroyed")

    def key_attached(self, rental, public_key):
        self.events.append(public_key)

    def logs(self, rental):
        return self.log


async def running(**options):
    sim = simulated(**options)
    client = client_of(sim)
    vast_id = await rent(client)
    await asyncio.sleep(200)
    return sim, client, vast_id


@virtual
async def test_a_whole_life():
    hosts = NotingHosts()
    sim = simulated(hosts=hosts, timing=Timing(loading=lambda offer: 100 * offer.id))
    client = client_of(sim)
    vast_id = await rent(client, 3)

    async def after(seconds):
        await asyncio.sleep(seconds)
        return await client.show(vast_id)

    assert (await after(0)).actual_status is None
    assert (await after(299)).actual_status == "loading"
    rental = await after(2)
    assert (rental.running, rental.ssh, rental.ram_mb) == (True, SSH, make_offer().ram_mb)
    await client.attach_ssh_key(vast_id, "key")
    await client.reboot(vast_id)
    assert (await after(1)).actual_status == "rebooting"
    assert (await after(60)).running
    await client.stop(vast_id)
    assert not (await after(1)).stopped
    rental = await after(60)
    assert (rental.stopped, rental.actual_status, rental.ssh) == (True, "exited", SSH[1:])
    assert await client.start(vast_id)
    await client.set_label(vast_id, "renamed")
    assert (await after(60)).label == "renamed"
    await client.destroy(vast_id)
    assert await after(0) is None
    assert hosts.events == ["started", "key", *["stopped", "started"] * 2, "stopped", "destroyed"]
    actions = ["create", "reboot", "stop", "start", "label", "destroy"]
    assert [each.action for each in sim.journal] == actions
    assert sim.journal[1].at == EPOCH + timedelta(seconds=301)


@virtual
async def test_the_books_bill_gpu_while_running_and_disk_until_destroyed():
    market = FixedMarket([make_offer(1)])
    timing = Timing(loading=HOUR, stopping=0)
    sim = SimulatedVast(VirtualClock(), market, api_key=KEY, credit=100, timing=timing)
    client = client_of(sim)
    vast_id = await rent(client)
    market.listed.clear()
    assert (sim.dollars_per_hour(), sim.committed_dollars_per_hour()) == pytest.approx((0.1, 0.6))
    await asyncio.sleep(31 * HOUR)
    assert (await client.show(vast_id)).dollars_per_hour(360) == pytest.approx(0.6)
    sim.charge_download(vast_id, 100)
    await client.stop(vast_id)
    await asyncio.sleep(9 * HOUR)
    await client.destroy(vast_id)
    await asyncio.sleep(50 * HOUR)
    bill = sim.books.bill()
    assert (bill.gpu, bill.disk, bill.traffic) == pytest.approx((15, 4, 0.3))
    assert sim.dollars_per_hour() == 0
    assert await client.account() == Account(4242, pytest.approx(80.7))
    [charge] = await client.charges(EPOCH, EPOCH + timedelta(days=5))
    assert (charge.vast_id, charge.label) == (vast_id, "ours-1")
    assert (charge.gpu, charge.disk, charge.traffic) == pytest.approx((15, 4, 0.3))
    [second_day] = await client.charges(EPOCH + timedelta(days=1), EPOCH + timedelta(days=5))
    assert second_day.total == pytest.approx(7 * 0.5 + 16 * 0.1 + 0.3)


@virtual
async def test_charges_follow_their_pages():
    sim = simulated()
    ids = [sim.add_foreign_rental() for _ in range(501)]
    assert [each.vast_id for each in await client_of(sim).charges(EPOCH, EPOCH)] == ids


@virtual
async def test_credit_running_out_stops_everything_and_the_disk_runs_into_debt():
    sim, client, vast_id = await running(credit=6, timing=AT_ONCE)
    await asyncio.sleep(20 * HOUR - 200)
    assert (await client.show(vast_id)).stopped
    assert (await client.account()).credit == pytest.approx(-1)
    for call in (rent(client, 2), client.start(vast_id)):
        with pytest.raises(vast.OutOfCreditError):
            await call
    sim.set_credit(50)
    assert await client.start(vast_id)


@pytest.mark.parametrize("cancelled", [False, True])
@virtual
async def test_a_queued_start_bills_once_the_gpu_is_free_unless_it_is_cancelled(cancelled):
    sim, client, vast_id = await running()
    sim.evict(vast_id)
    sim.take_gpu(vast_id)
    assert await client.start(vast_id) is False
    await asyncio.sleep(48 * HOUR)
    rental = await client.show(vast_id)
    assert (rental.running, rental.stopped) == (False, False)
    if cancelled:
        await client.stop(vast_id)
    sim.free_gpu(vast_id)
    await asyncio.sleep(60)
    assert sim.dollars_per_hour() == pytest.approx(0.1 if cancelled else 0.6)


@virtual
async def test_a_host_goes_offline_and_comes_back():
    hosts = NotingHosts()
    sim, client, vast_id = await running(hosts=hosts)
    sim.go_offline(vast_id, seconds=600)
    assert (await client.show(vast_id)).offline
    assert sim.dollars_per_hour() == 0
    with pytest.raises(vast.UnavailableError, match="did not upload"):
        await client.logs(vast_id)
    await asyncio.sleep(700)
    assert (await client.show(vast_id)).running
    assert hosts.events == ["started", "stopped", "started"]


@pytest.mark.parametrize(("error", "status"), [(None, "loading"), ("GPU error", "created")])
@virtual
async def test_a_machine_that_never_boots_bills_for_its_disk(error, status):
    sim = simulated()
    client = client_of(sim)
    sim.never_boot(make_offer(1).machine_id, error)
    vast_id = await rent(client)
    await asyncio.sleep(10 * HOUR)
    assert (await client.show(vast_id)).actual_status == status
    assert sim.books.bill(vast_id).total == pytest.approx(1)


@virtual
async def test_a_rental_that_is_stopped_unasked_while_loading_never_boots():
    sim = simulated()
    client = client_of(sim)
    vast_id = await rent(client)
    sim.evict(vast_id)
    await asyncio.sleep(HOUR)
    assert (await client.show(vast_id)).stopped
    assert sim.books.bill().gpu == 0


@virtual
async def test_a_contract_ends_in_a_stop_and_two_days_later_in_deletion():
    _, client, vast_id = await running(offers=[make_offer(ends_at=EPOCH + timedelta(hours=1))])
    await asyncio.sleep(HOUR)
    assert (await client.show(vast_id)).stopped
    with pytest.raises(vast.RejectedError):
        await client.start(vast_id)
    await asyncio.sleep(48 * HOUR)
    assert await client.show(vast_id) is None


@pytest.mark.parametrize("shape", shapes_for("destroy"))
@virtual
async def test_a_failed_destroy_is_never_taken_for_done_and_can_be_repeated(shape):
    sim, client, vast_id = await running()
    sim.fail("destroy", shape, times=None)
    with pytest.raises(vast.VastError):
        await client.destroy(vast_id)
    sim.heal()
    await asyncio.sleep(60)
    await client.destroy(vast_id)
    assert not sim.rentals


@virtual
async def test_changes_to_a_rental_that_is_gone_say_so():
    client = client_of(simulated())
    for call in (client.stop, client.start, client.reboot, client.logs):
        with pytest.raises(vast.NoSuchRentalError):
            await call(123)


@virtual
async def test_logs_are_bounded_and_clean_and_their_address_gets_no_key():
    log = "x" * 1_000_000 + f"\n\x1b[2Jkey {KEY}\nlast line\n"
    sim, _, vast_id = await running(hosts=NotingHosts(log))
    downloads = []

    async def relay(request):
        if request.method == "GET":
            downloads.append(request)
        return await sim.transport().handle_async_request(request)

    text = await scripted(relay).logs(vast_id)
    assert text.endswith("x\nkey [redacted]\nlast line\n")
    assert len(text) == 65_536
    assert len(downloads) > 1
    assert not any(KEY in f"{each.url} {each.headers.raw}" for each in downloads)


@pytest.mark.parametrize("address", ["http://other.invalid/log", "file:///log", "https://", "\0"])
@virtual
async def test_a_log_address_must_be_https(address):
    sent = []

    def answer(request):
        sent.append(request.method)
        return httpx.Response(200, json={"success": True, "result_url": address})

    with pytest.raises(vast.UnavailableError, match="https"):
        await scripted(answer).logs(1)
    assert sent == ["PUT"]


@virtual
async def test_unknown_credit_is_not_zero():
    client = scripted(lambda _: httpx.Response(200, json={"id": 1, "credit": None}))
    with pytest.raises(vast.UnavailableError):
        await client.account()


def test_random_faults_follow_the_seed():
    async def outcomes(seed):
        sim, seen = simulated(chance=Random(seed)), []
        client = client_of(sim, on_call=lambda _, outcome: seen.append(outcome))
        sim.fail_at_random(0.5)
        for _ in range(30):
            await asyncio.gather(client.list_rentals(), asyncio.sleep(60), return_exceptions=True)
        return seen

    first, again, other = (run_virtual(outcomes(seed)) for seed in (1, 1, 2))
    assert first == again != other
    assert {"ok", "auth", "unavailable", "rate_limited"} == set(first)
