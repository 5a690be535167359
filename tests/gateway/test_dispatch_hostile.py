"""Hosts that lie, and honest ones that only look as if they did."""

import asyncio
from asyncio import sleep

import pytest

from provingfleet.api.curio import Sector
from provingfleet.clients.cuzk.protocol import ProofResult
from provingfleet.policy.dispatch.proofs import malformed
from provingfleet.sandbox.proofs import proof_of
from provingfleet.sandbox.workers.cuzk import CuzkFault
from tests.support.dispatch import HOUR, MINUTE, POREP, SNAP, is_right, now, request, story

GOOD = proof_of(POREP, "")


def never(asked, result):
    return False


def cheat(machine, seconds):
    """Wrong proofs of the right shape, slow enough to pass for real ones."""
    machine.proofs_per_hour = HOUR / seconds
    machine.inject(CuzkFault.WRONG)


async def watch(scene, seconds):
    """The names of the backends that are suspended at some time."""
    names = set()
    for _ in range(seconds // MINUTE):
        await sleep(MINUTE)
        names |= {each.name for each in scene.dispatcher.report().backends if each.suspensions}
    return names


@pytest.mark.parametrize("offset", [0, 48, 144, 1920 - 48])
@pytest.mark.parametrize("flags", [0x00, 0x40, 0xC0])
def test_each_point_must_be_compressed_and_finite(offset, flags):
    assert "curve points" in malformed(POREP, GOOD[:offset] + bytes([flags]) + GOOD[offset + 1 :])


def test_a_proof_has_the_length_of_its_kind():
    assert malformed(POREP, GOOD) is None
    assert malformed(POREP, bytes([GOOD[0] | 0x20]) + GOOD[1:]) is None
    assert "1920 bytes" in malformed(SNAP, GOOD)
    assert "0 bytes" in malformed(POREP, b"")


@story
async def test_an_impossibly_fast_answer_never_reaches_curio(scene):
    cheat(scene.rent("a"), 2)
    asked = request(1)
    call = scene.call(asked)
    await sleep(30)
    assert scene.seen("a").suspended
    assert "too fast" in scene.seen("a").last_error
    scene.rent("b")
    assert is_right(asked, await call)


@story
async def test_a_replayed_proof_never_reaches_curio(scene):
    machine = scene.rent("a")
    first = await scene.call(request(1))
    machine.forge = lambda result: ProofResult(first.proof)
    with pytest.raises(TimeoutError):
        await scene.call(request(2), 10 * MINUTE)
    assert "other work" in scene.seen("a").last_error


@pytest.mark.parametrize("seconds", [6, 80])
@pytest.mark.parametrize("honest_for", [0, 2 * HOUR])
@story
async def test_wrong_proofs_win_no_queue_no_rate_and_no_sector(scene, seconds, honest_for):
    hostile = scene.rent("hostile")
    for name in "abc":
        scene.rent(name)
    scene.backlog(30)
    await sleep(honest_for)
    cheat(hostile, seconds)
    before = scene.seen("hostile").completed
    for _ in range(4 * 12):
        await sleep(5 * MINUTE)
        assert (scene.seen("hostile").busy_proofs_per_hour or 0) <= (45 if honest_for else 0)
    seen = scene.seen("hostile")
    assert seen.suspensions > 3
    assert seen.returned
    assert seen.completed <= before + 1
    assert max(scene.attempts.values()) == 2
    assert scene.counts.returns <= 16
    for name in "abc":
        assert (scene.seen(name).returned, scene.seen(name).busy_proofs_per_hour) == ([], 45)


@story
async def test_a_lone_liar_uses_up_no_sector_and_is_not_suspended_for_ever(scene):
    machine = scene.rent("a")
    cheat(machine, 6)
    scene.backlog(3)
    await sleep(4 * HOUR)
    assert (scene.dropped, len(scene.seen("a").returned)) == ([], 3)
    machine.heal()
    machine.proofs_per_hour = 45
    await sleep(3 * HOUR)
    assert (scene.dropped, scene.seen("a").suspensions, scene.seen("a").running) == ([], 0, 3)


@story
async def test_a_return_goes_to_a_proven_machine_and_points_once_it_stays_away(scene):
    proven = scene.rent("proven")
    await asyncio.gather(*(scene.call(request(number)) for number in range(3)))
    await sleep(15 * MINUTE)
    scene.rent("first")
    await sleep(1)
    await scene.call(request(7))
    scene.rent("fresh")
    await sleep(MINUTE)
    await scene.call(request(7))
    assert proven.got[-1] == "porep-1000-7"
    assert (scene.seen("first").completed, scene.seen("first").returned) == (0, [])
    await sleep(10 * MINUTE + 1)
    [returned] = scene.seen("first").returned
    assert (returned.id, returned.age_seconds) == ("porep-1000-7", pytest.approx(685))
    assert not scene.seen("first").suspensions
    await sleep(2 * HOUR)
    assert scene.seen("first").returned == []


@story
async def test_a_return_goes_back_to_its_machine_if_the_other_only_fails(scene):
    scene.rent("a")
    await scene.call(request(7))
    scene.rent("b").inject(CuzkFault.FAILS)
    await sleep(1)
    assert (await scene.call(request(7), HOUR)).proof


@story
async def test_twin_calls_other_content_and_other_callers_are_no_returns(scene):
    machine = scene.rent("a")
    first = scene.call(request(1))
    await sleep(MINUTE)
    second = scene.call(request(1))
    await first
    await asyncio.gather(second, scene.call(request(1)))
    await scene.call(request(2, id="porep-1000-1"))
    for _ in range(2):
        await scene.call(request(3, id="my test"))
    assert (scene.counts.returns, machine.repeated_ids, scene.seen("a").completed) == (0, 0, 6)


@pytest.mark.parametrize("machines", [1, 2, 4])
@pytest.mark.parametrize("noticed", [True, False])
@story
async def test_a_curio_node_that_loses_its_proofs_suspends_nobody(scene, machines, noticed):
    for number in range(machines):
        scene.rent(f"m{number}", 85)
    asked = [request(number) for number in range(5 * machines)]
    calls = [scene.call(each) for each in asked]
    await sleep(2 * MINUTE if noticed else 10 * MINUTE)
    for each in calls:
        each.cancel()
    await sleep(MINUTE)
    again = asyncio.gather(*map(scene.task, asked))
    assert await watch(scene, HOUR) == set()
    assert all(await again)
    assert scene.counts.returns >= 2 * machines
    if noticed:
        assert not any(each.returned for each in scene.dispatcher.report().backends)


@pytest.mark.parametrize(("machines", "sectors"), [(1, 1), (1, 2), (2, 1), (2, 3), (4, 4)])
@story
async def test_sectors_whose_every_proof_is_rejected_suspend_nobody(scene, machines, sectors):
    for number in range(machines):
        scene.rent(f"m{number}")
    scene.backlog(4 * machines)
    await sleep(1)
    tasks = asyncio.gather(*(scene.task(request(n), never) for n in range(sectors)))
    assert await watch(scene, HOUR) == set()
    assert not any(each.returned for each in scene.dispatcher.report().backends)
    if machines > 1:
        assert scene.work().failing_sectors == [Sector(1000, n) for n in range(sectors)]
        assert await watch(scene, 3 * HOUR) == set()
        assert not any(each.returned for each in scene.dispatcher.report().backends)
    await tasks
    assert not any(each.suspensions for each in scene.dispatcher.report().backends)


@story
async def test_rejected_sectors_that_begin_on_one_machine_do_not_point_at_it(scene):
    scene.rent("a")
    tasks = asyncio.gather(*(scene.task(request(number), never) for number in range(3)))
    await sleep(10)
    scene.rent("b")
    scene.backlog(8)
    suspended = False
    for _ in range(60):
        await sleep(MINUTE)
        suspended |= scene.seen("a").suspended
        assert scene.seen("a").returned == scene.seen("b").returned == []
    assert (suspended, scene.seen("a").suspensions) == (True, 0)
    await tasks


@story
async def test_a_lone_honest_machine_outlasts_many_rejected_sectors(scene):
    scene.rent("a")
    scene.backlog(4)
    await asyncio.gather(*(scene.task(request(number), never) for number in range(5)))
    assert len(scene.accepted) + 50 > 0.8 * 45 * now() / HOUR
