"""How calls are held, ordered, refused and ended, while every machine is sound."""

import asyncio
from asyncio import sleep

import pytest

from provingfleet.api.curio import Sector
from provingfleet.gateway.dispatcher import RefusedError
from provingfleet.policy.dispatch.history import Histories, identify
from tests.support.dispatch import HOUR, MINUTE, POREP, SNAP, is_right, now, play, request, story


@story
async def test_calls_wait_for_a_backend_and_go_in_order(scene):
    asked = [request(number) for number in range(8)]
    calls = [scene.call(each) for each in asked]
    await sleep(HOUR)
    assert (scene.work().held, scene.work().oldest_wait_seconds) == (8, HOUR)
    machine = scene.rent("a")
    await sleep(10)
    assert (scene.work().held, scene.work().running, scene.seen("a").running) == (5, 3, 3)
    assert all(map(is_right, asked, await asyncio.gather(*calls)))
    assert sorted(machine.got[:3]) + machine.got[3:] == [each.id for each in asked]
    assert (scene.seen("a").completed, scene.work().done_per_hour) == (8, 16)


@story
async def test_a_queue_longer_than_the_deadline_keeps_the_machine_productive(scene):
    machine, calls = scene.rent("a", 30), []
    for number in range(180):
        calls.append(scene.call(request(number), HOUR / 2))
        await sleep(MINUTE)
    ended = await asyncio.gather(*calls, return_exceptions=True)
    proved = sum(not isinstance(each, TimeoutError) for each in ended)
    assert proved >= 3 * 30
    assert proved >= 0.9 * machine.submitted


@story
async def test_a_kind_with_no_backend_blocks_no_other(scene):
    scene.rent("a")
    snaps = [scene.call(request(number, SNAP)) for number in range(5)]
    await scene.call(request(9))
    assert now() < 90
    assert not any(each.done() for each in snaps)
    assert scene.work("UpdateProve").held == 5


def test_refusals_come_at_once_and_name_the_remedy():
    async def refusals(scene):
        scene.served = {POREP}
        scene.publish()
        with pytest.raises(RefusedError, match=r"list Snap in worker\.proofs") as refused:
            await scene.call(request(1, SNAP))
        assert not refused.value.full
        calls = [scene.call(request(number)) for number in range(2)]
        await sleep(0)
        with pytest.raises(RefusedError, match="limit of 2 calls") as refused:
            scene.dispatcher.check(POREP)
        assert refused.value.full
        calls[0].cancel()
        await sleep(0)
        scene.dispatcher.check(POREP)
        assert (now(), scene.counts.outcomes) == (0, {"refused": 2, "cancelled": 1})

    play(refusals, max_calls=2)


@story
async def test_a_call_ends_at_its_deadline_and_is_never_sent(scene):
    with pytest.raises(TimeoutError):
        await scene.call(request(1), 30 * MINUTE)
    assert now() == 30 * MINUTE
    machine = scene.rent("a")
    await sleep(HOUR)
    assert (machine.got, scene.work().held) == ([], 0)


@story
async def test_abandoned_jobs_keep_their_slots(scene):
    machine = scene.rent("a")
    calls = [scene.call(request(number)) for number in range(3)]
    await sleep(10)
    for each in calls:
        each.cancel()
    later = [scene.call(request(number)) for number in range(3)]
    await sleep(10)
    assert (scene.seen("a").running, scene.work().held) == (0, 3)
    await asyncio.gather(*later)
    assert (machine.most_pending, scene.seen("a").completed, scene.counts.returns) == (3, 3, 0)


@story
async def test_a_cancelled_call_stops_its_upload(scene):
    machine = scene.rent("a")
    call = scene.call(request(1))
    await sleep(1)
    call.cancel()
    await sleep(MINUTE)
    assert (machine.got, scene.seen("a").recent_failures) == ([], 0)


@story
async def test_a_drain_waits_for_every_call(scene):
    scene.rent("a")
    calls = [scene.call(request(number)) for number in range(5)]
    await sleep(1)
    await scene.dispatcher.drain()
    assert scene.dispatcher.report().draining
    assert all(each.result().proof for each in calls)


@story
async def test_own_backends_come_first_and_rentals_take_the_overflow(scene):
    rental, mine = scene.rent("a", 85), scene.own("mine")
    await sleep(1)
    await asyncio.gather(*(scene.call(request(number)) for number in range(3)))
    assert (len(mine.got), len(rental.got)) == (3, 0)
    await asyncio.gather(*(scene.call(request(number)) for number in range(10, 15)))
    assert (len(mine.got), len(rental.got)) == (6, 2)


@story
async def test_a_cordoned_backend_finishes_its_jobs_and_gets_no_more(scene):
    machine = scene.rent("a")
    calls = [scene.call(request(number)) for number in range(5)]
    await sleep(10)
    scene.edit("a", cordoned=True, proofs_per_hour=50)
    await sleep(HOUR)
    assert [each.done() for each in calls] == [True] * 3 + [False] * 2
    assert (scene.seen("a").cordoned, scene.seen("a").running, machine.connects) == (True, 0, 1)


@story
async def test_a_rental_gets_nothing_until_it_has_warmed_itself(scene):
    machine = scene.rent("a", warm=False)
    scene.backlog(6)
    await sleep(10 * MINUTE)
    assert (scene.seen("a").live, machine.got) == (False, [])
    machine.completed = 1
    await sleep(MINUTE)
    assert (scene.seen("a").live, machine.pending) == (True, 1)
    await sleep(5 * MINUTE)
    assert scene.seen("a").running == 3


@story
async def test_an_own_daemon_gets_one_job_alone_after_each_start(scene):
    machine = scene.own("mine", warm=False)
    scene.backlog(6)
    for _ in range(2):
        await sleep(70)
        assert (scene.seen("mine").live, machine.pending) == (True, 1)
        await sleep(10 * MINUTE)
        assert scene.seen("mine").running == 3
        machine.restart()


@pytest.mark.parametrize(
    "add",
    [
        lambda scene: scene.own("mine", proofs=(POREP, SNAP)),
        lambda scene: scene.rent("mine", proofs=(POREP, SNAP)),
        lambda scene: scene.rent("mine", proofs=(SNAP,), warm=False),
    ],
)
@story
async def test_the_first_snap_goes_alone_since_no_sample_warms_for_it(scene, add):
    add(scene)
    calls = [scene.call(request(number, SNAP)) for number in range(4)]
    await sleep(10)
    assert scene.seen("mine").running == 1
    await calls[0]
    assert scene.seen("mine").running == 3


@story
async def test_backends_stay_busy_and_their_rates_are_measured(scene):
    rates = {"slow": (20, 45), "usual": (45, 45), "underrated": (95, 15), "large": (400, 300)}
    for name, (rate, estimate) in rates.items():
        scene.rent(name, rate, estimate=estimate).upload_seconds = 20
    scene.backlog(50)
    await sleep(HOUR)
    before = {name: each.busy_seconds for name, each in scene.machines.items()}
    await sleep(HOUR)
    for name, machine in scene.machines.items():
        assert machine.busy_seconds - before[name] >= 0.99 * HOUR, name
        assert scene.seen(name).busy_proofs_per_hour == pytest.approx(rates[name][0], rel=0.15)
    assert (scene.machines["usual"].most_pending, scene.counts.moves) == (3, {})
    assert scene.seen("usual").busy_seconds == pytest.approx(2 * HOUR, rel=0.01)


@story
async def test_a_backend_is_asked_for_its_status_only_when_silent(scene):
    machine = scene.rent("a", 200)
    await sleep(HOUR - 1)
    assert machine.status_calls == 120
    scene.backlog(10)
    await sleep(HOUR)
    assert machine.status_calls <= 122


@pytest.mark.parametrize(
    ("given", "proof", "task", "sector"),
    [
        ("porep-1000-7", POREP, "PoRep", Sector(1000, 7)),
        ("snap-1000-7", SNAP, "UpdateProve", Sector(1000, 7)),
        ("ps-porep-1000-7-55", POREP, "PSProve", Sector(1000, 7)),
        ("ps-snap-1000-7-55", SNAP, "PSProve", Sector(1000, 7)),
        ("", POREP, "PoRep", None),
        ("porep-1000-7\n", SNAP, "UpdateProve", None),
        ("porep-1-" + "9" * 5000, POREP, "PoRep", None),
    ],
    ids=range(7),
)
def test_an_id_gives_the_task_and_the_sector(given, proof, task, sector):
    assert identify(given, proof) == (task, sector)


def test_old_requests_are_forgotten_unless_a_call_is_open():
    histories = Histories()
    old, held = (histories.of(name, POREP, "", 0) for name in ("old", "held"))
    held.open_calls = 1
    assert len(histories.of("\x1b[31m" + "x" * 10**6, POREP, "", 7 * HOUR).id) == 100
    assert histories.of("held", POREP, "", 7 * HOUR) is held
    assert histories.of("old", POREP, "", 7 * HOUR) is not old
