"""Tunnels break, and machines die, hang and fail. Curio sees a failure only for bad work."""

import asyncio
from asyncio import sleep

import pytest

from provingfleet.api.curio import Sector
from provingfleet.api.vast import Endpoint
from provingfleet.api.worker import SshTarget
from provingfleet.sandbox.proofs import UNPROVABLE, UNREADABLE
from provingfleet.sandbox.workers.cuzk import CuzkFault
from tests.support.dispatch import HOUR, MINUTE, is_right, now, request, story


async def under_way(scene):
    """One call on machine a, and then an idle machine b."""
    first, asked = scene.rent("a"), request(1)
    call = scene.call(asked)
    await sleep(20)
    return first, scene.rent("b"), asked, call


@story
async def test_a_broken_tunnel_proves_nothing_again(scene):
    first, second, asked, call = await under_way(scene)
    first.cut()
    await sleep(45)
    first.reachable = True
    assert is_right(asked, await call)
    assert (first.submitted, second.submitted, scene.counts.moves) == (1, 0, {})
    assert now() < 100


@story
async def test_a_changed_address_loses_no_job(scene):
    first, second, asked, call = await under_way(scene)
    scene.edit("a", ssh=SshTarget((Endpoint("192.0.2.2", 22),), "another key"))
    assert is_right(asked, await call)
    assert (first.connects, first.closes, first.submitted, second.submitted) == (2, 1, 1, 0)


@pytest.mark.parametrize(("lost", "moves"), [("drop_replies", {}), ("drop_submits", {"lost": 1})])
@story
async def test_an_unclear_submit_is_settled_by_asking(scene, lost, moves):
    machine = scene.rent("a")
    setattr(machine, lost, 1)
    assert (await scene.call(request(1))).proof
    assert (machine.submitted, scene.counts.moves) == (1, moves)


@pytest.mark.parametrize(
    ("fault", "reason", "within"),
    [
        (lambda scene, a: scene.remove("a"), "removed", 0),
        (lambda scene, a: a.restart(), "lost", 5),
        (lambda scene, a: a.cut(), "unreachable", 61),
        (lambda scene, a: a.inject(CuzkFault.FROZEN), "unreachable", 2 * MINUTE),
        (lambda scene, a: a.inject(CuzkFault.HANGS), "slow", 6 * MINUTE),
        (lambda scene, a: a.inject(CuzkFault.SLOW), "slow", 6 * MINUTE),
        (lambda scene, a: a.inject(CuzkFault.FAILS), "failed", 5),
        (lambda scene, a: a.inject(CuzkFault.MALFORMED), "invalid", 5),
    ],
)
@story
async def test_a_call_moves_off_a_faulty_machine(scene, fault, reason, within):
    first, second, asked, call = await under_way(scene)
    fault(scene, first)
    assert is_right(asked, await call)
    assert (second.got, scene.counts.moves) == ([asked.id], {reason: 1})
    assert now() <= 20 + within + 84


@story
async def test_a_short_deadline_moves_a_call_sooner(scene):
    scene.rent("a", 6).inject(CuzkFault.HANGS)
    call = scene.call(request(1), 30 * MINUTE)
    await sleep(20)
    scene.rent("b")
    assert (await call).proof


@story
async def test_a_moved_call_keeps_its_place(scene):
    _, second, asked, _ = await under_way(scene)
    scene.edit("a", cordoned=True)
    scene.backlog(20)
    await sleep(10)
    scene.remove("a")
    await sleep(2 * MINUTE)
    assert second.got[3] == asked.id


@story
async def test_the_first_good_result_wins(scene):
    first, second, asked, call = await under_way(scene)
    second.proofs_per_hour = 10
    first.cut()
    await sleep(2 * MINUTE)
    assert second.pending == 1
    first.reachable = True
    assert is_right(asked, await call)
    await sleep(10 * MINUTE)
    assert (scene.seen("a").completed, scene.seen("b").completed) == (1, 0)


@story
async def test_a_hung_machine_shows_its_failures_until_it_restarts(scene):
    hung = scene.rent("a")
    scene.rent("b")
    hung.inject(CuzkFault.HANGS)
    scene.backlog(10)
    await sleep(15 * MINUTE)
    seen = scene.seen("a")
    assert (seen.failed_tasks, seen.own_failed_tasks, seen.recent_failures) == (3, 3, 3)
    assert (seen.running, seen.suspensions, hung.submitted) == (0, 1, 3)
    assert "ended no job" in seen.last_error
    hung.restart()
    hung.completed = 1
    await sleep(10 * MINUTE)
    seen = scene.seen("a")
    assert (seen.failed_tasks, seen.recent_failures, seen.suspensions, seen.running) == (0, 0, 0, 3)


@story
async def test_a_machine_that_keeps_losing_its_jobs_cannot_hide_that_by_restarts(scene):
    machine = scene.rent("a")
    scene.backlog(5)
    for _ in range(30):
        await sleep(MINUTE)
        machine.restart()
        machine.completed = 1
    assert scene.seen("a").suspensions > 1
    assert scene.seen("a").recent_failures


@pytest.mark.parametrize("machines", [2, 3, 8])
@pytest.mark.parametrize("mark", [UNREADABLE, UNPROVABLE])
@story
async def test_bad_work_goes_back_with_cuzks_words(scene, machines, mark):
    for number in range(machines):
        scene.rent(f"m{number}")
    backlog = scene.backlog(4 * machines)
    result = await scene.call(request(7, mark=mark + b"bad \x1b[31mJSON" + b"!" * 900))
    assert result.proof is None
    assert result.error.startswith("bad JSON!")
    assert len(result.error) == 300
    assert now() < 40 * MINUTE
    assert scene.counts.moves["failed"] <= 8
    assert scene.work().failing_sectors == [Sector(1000, 7)]
    assert not any(b.suspensions or b.own_failed_tasks for b in scene.dispatcher.report().backends)
    backlog.cancel()
    await sleep(2 * HOUR + 1)
    assert scene.work().failing_sectors == []


@story
async def test_bad_work_in_a_quiet_hour_is_judged_by_the_proofs_before_it(scene):
    for name in "abc":
        scene.rent(name)
    await sleep(1)
    await asyncio.gather(*(scene.call(request(number)) for number in range(3)))
    assert (await scene.call(request(7, mark=UNREADABLE + b"bad"), MINUTE)).error == "bad"


@story
async def test_one_rental_cannot_fail_a_call_and_bad_work_does_not_starve_it(scene):
    machine = scene.rent("a")
    calls = [scene.call(request(n, mark=UNREADABLE + b"bad JSON"), 4 * HOUR) for n in range(6)]
    scene.backlog(4)
    for each in calls:
        with pytest.raises(TimeoutError, match="bad JSON"):
            await each
    assert len(scene.accepted) > 0.9 * 4 * 45
    assert machine.got.count("porep-1000-0") < 35


@story
async def test_the_users_own_daemon_is_believed_alone(scene):
    scene.own("mine")
    scene.backlog(4)
    assert (await scene.call(request(7, mark=UNREADABLE + b"bad"), HOUR)).error == "bad"


@pytest.mark.parametrize("machines", [1, 2, 5])
@story
async def test_when_every_machine_fails_everything_calls_are_held(scene, machines):
    fleet = [scene.rent(f"m{number}") for number in range(machines)]
    scene.backlog(12)
    await sleep(HOUR)
    for each in fleet:
        each.inject(CuzkFault.FAILS)
    before = sum(each.submitted for each in fleet)
    await sleep(2 * HOUR)
    assert sum(each.submitted for each in fleet) - before < 12 * 25
    assert all(b.failed_tasks > 1 for b in scene.dispatcher.report().backends)
    done = len(scene.accepted)
    for each in fleet:
        each.heal()
    await sleep(40 * MINUTE)
    assert len(scene.accepted) > done + 12
    assert max(scene.attempts.values()) == 1


@story
async def test_a_machine_that_fails_fast_is_suspended_and_tried_again(scene):
    broken = scene.rent("a")
    scene.rent("b")
    broken.inject(CuzkFault.FAILS, "CUDA error")
    scene.backlog(10)
    await sleep(50)
    seen = scene.seen("a")
    assert (seen.suspended, seen.last_error, seen.own_failed_tasks) == (True, "CUDA error", 5)
    await sleep(3 * HOUR)
    assert broken.submitted < 15
    broken.heal()
    await sleep(HOUR + 5 * MINUTE)
    assert (scene.seen("a").suspensions, scene.seen("a").running) == (0, 3)


@story
async def test_a_backend_that_comes_back_keeps_its_record(scene):
    scene.rent("a")
    await scene.call(request(1))
    scene.backends["a"] = scene.remove("a")
    scene.publish()
    assert scene.seen("a").completed == 1


@story
async def test_time_that_bad_work_takes_does_not_lower_a_machines_rate(scene):
    for name in "abc":
        scene.rent(name, 45)
    scene.backlog(12)
    for number in range(6):
        assert (await scene.call(request(number, mark=UNPROVABLE + b"bad"))).proof is None
    await sleep(HOUR)
    for name in "abc":
        assert scene.seen(name).busy_proofs_per_hour == pytest.approx(45, rel=0.02)
