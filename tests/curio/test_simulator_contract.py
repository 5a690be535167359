"""The in-memory client and the production client, on mirrored tables, see the same cluster."""

import asyncio
import contextlib
import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from provingfleet.api.curio import Stage
from provingfleet.clients.clock import SystemClock
from provingfleet.clients.cuzk.protocol import ProofResult
from provingfleet.sandbox.curio import NODE, Layer, Mirror, SimulatedCurio, mirror_to, steady
from provingfleet.sandbox.proofs import proof_of
from tests.support.curio import ManualClock, source
from tests.support.waiting import eventually


def counts(seen):
    """All but what moves with the clock, and the id, which names the place."""
    return replace(
        seen,
        queue_id="",
        work={name: replace(each, oldest_wait_seconds=0) for name, each in seen.work.items()},
        pipeline=[each[:2] for each in seen.pipeline],
        rejected_proofs=len(seen.rejected_proofs),
    )


def ages(seen):
    waits = [each.oldest_wait_seconds for each in seen.work.values()]
    return waits + [each.seconds for each in seen.pipeline] + list(seen.rejected_proofs)


async def agreed(simulated, clock, mirror, curio):
    """A reading of both fronts, taken when nothing happened between them."""
    memory = simulated.client(source())
    while True:
        clock.time = datetime.now(UTC)
        before = await memory.snapshot()
        await mirror.sync()
        real = await curio.snapshot()
        clock.time = datetime.now(UTC)
        if counts(before) == counts(after := await memory.snapshot()):
            assert counts(real) == counts(after)
            assert ages(real) == pytest.approx(ages(after), abs=5)
            return real


async def test_both_fronts_give_one_snapshot(postgres, curio):
    clock = ManualClock(datetime.now(UTC) - timedelta(hours=3))
    simulated = SimulatedCurio(clock, random.Random(3))
    async with contextlib.aclosing(Mirror(simulated, postgres.admin_dsn)) as mirror:
        await mirror.sync()
        simulated.follow(steady(60))
        simulated.market(30)
        simulated.worker_up(1, 40, ["PSProve"])
        for worker in (2, 3, 4):
            simulated.worker_up(worker, 10 * worker, ["PoRep"])
        simulated.add_prover("in-house", 20, ["PoRep"])
        simulated.post(400)
        simulated.snap(5)
        clock.move(minutes=165)
        await mirror.sync()
        simulated.fail_tasks(2)
        clock.move(minutes=1)
        simulated.cordon(2)
        clock.move(minutes=10)
        simulated.worker_down(3)
        simulated.post(3, "UpdateProve")
        simulated.snap(4)
        seen = await agreed(simulated, clock, mirror, curio)

    by_name = {each.name: each for each in seen.provers}
    assert by_name["vast-2"].cordoned and by_name["vast-2"].recent_failures
    assert not by_name["vast-3"].live and by_name["vast-3"].running
    assert by_name["vast-4"].busy_proofs_per_hour == 40
    assert (seen.of("UpdateProve").unposted, seen.of("UpdateProve").queued) == (5, 3)
    assert {each.stage for each in seen.pipeline} >= {Stage.SDR, Stage.PRECOMMIT, Stage.ENCODE}
    assert seen.market_enabled


async def test_both_fronts_agree_on_a_node_that_calls_for_its_proofs(postgres, curio):
    clock = ManualClock(datetime.now(UTC) - timedelta(minutes=1))
    simulated = SimulatedCurio(clock, random.Random(1))
    answers = ["right", "wrong", "right"]

    async def prove(request, deadline_seconds):
        if not answers:
            await asyncio.Future()
        wrong = answers.pop() == "wrong"
        return ProofResult(proof_of(request.proof, "other" if wrong else request.digest))

    async with contextlib.aclosing(Mirror(simulated, postgres.admin_dsn)) as mirror:
        simulated.add_node(prove, layer=Layer(max_pending=25))
        clock.move(minutes=1)
        simulated.post(40)
        await eventually(lambda: not answers)
        seen = await agreed(simulated, clock, mirror, curio)
        simulated.worker_down(NODE)
    node = next(each for each in seen.provers if each.name == NODE)
    assert (node.running, node.recent_successes, len(seen.rejected_proofs)) == (25, 2, 1)
    assert "cuzk porep proof failed to validate" in node.last_error


async def test_both_fronts_agree_on_sectors_that_wait_for_a_seed_or_a_prover(postgres, curio):
    clock = ManualClock(datetime.now(UTC) - timedelta(hours=3))
    simulated = SimulatedCurio(clock, random.Random(1))
    simulated.follow(steady(250))
    async with contextlib.aclosing(Mirror(simulated, postgres.admin_dsn)) as mirror:
        seen = await agreed(simulated, clock, mirror, curio)
    assert {each.stage for each in seen.pipeline} >= {Stage.SEED, Stage.TREES}
    assert seen.of("PoRep").unposted > 256


async def test_both_fronts_agree_on_sectors_whose_task_was_dropped(postgres, curio):
    clock = ManualClock(datetime.now(UTC) - timedelta(hours=3))
    simulated = SimulatedCurio(clock, random.Random(1))
    async with contextlib.aclosing(Mirror(simulated, postgres.admin_dsn)) as mirror:
        simulated.worker_up(1, 60)
        simulated.fail_tasks(1)
        for task, count in (("PoRep", 7), ("UpdateProve", 2), ("PSProve", 1)):
            simulated.post(count, task)
        await mirror.sync()
        seen = await agreed(simulated, clock, mirror, curio)
        assert [each.dropped for each in seen.work.values()] == [7, 2, 0]
        assert seen.of("UpdateProve").dropped_sectors == ((1000, 8), (1000, 9))
        simulated.worker_down(1)
        simulated.resume_sectors()
        seen = await agreed(simulated, clock, mirror, curio)
    assert [(each.dropped, each.unposted) for each in seen.work.values()] == [
        (0, 7),
        (0, 2),
        (0, 0),
    ]


async def test_a_drain_through_the_tables_reaches_the_simulator_across_an_outage(postgres, curio):
    simulated = SimulatedCurio(SystemClock(), random.Random(0))
    simulated.worker_up(1, 1)
    simulated.post(3)
    async with mirror_to(simulated, postgres.admin_dsn, interval=0.02) as mirror:
        await curio.cordon(1)
        await eventually(lambda: simulated.snapshot(source()).provers[0].cordoned)
        postgres.stop()
        simulated.post(2, "UpdateProve")
        postgres.start()
        await curio.release(1)
        await eventually(lambda: simulated.is_zombie(1))
        await mirror.sync()
        assert sum(each.queued for each in (await curio.snapshot()).work.values()) == 5


def failed(seen):
    return [
        (each.failed_tasks, each.own_failed_tasks)
        for each in seen.provers
        if each.tasks[0] != "SDR"
    ]


@pytest.fixture
async def past(postgres, curio):
    """A cluster whose clock starts some minutes ago, and a way to read it through both fronts."""
    async with contextlib.AsyncExitStack() as stack:

        def begin(minutes):
            clock = ManualClock(datetime.now(UTC) - timedelta(minutes=minutes))
            simulated = SimulatedCurio(clock, random.Random(1))
            mirror = Mirror(simulated, postgres.admin_dsn)
            stack.push_async_callback(mirror.aclose)
            return simulated, clock, lambda: agreed(simulated, clock, mirror, curio)

        yield begin


async def test_a_task_that_fails_again_and_again_counts_once(past):
    simulated, _, read = past(60)
    simulated.worker_up(1, 60)
    simulated.post_bad("error: invalid proof")
    assert failed(await read()) == [(1, 1)]
    assert simulated.books.failures == {1: 10}


async def test_tasks_that_fail_everywhere_are_no_machines_own(past):
    simulated, _, read = past(5)
    simulated.worker_up(1, 60)
    simulated.worker_up(2, 60)
    simulated.fail_all("error: no\nchain")
    simulated.post(25)
    seen = await read()
    assert all(tasks > 10 and own == 0 for tasks, own in failed(seen))
    assert {each.last_error for each in seen.provers} == {"", "error: no chain"}


async def test_a_task_that_failed_twice_and_then_succeeded_counts_against_both_machines(past):
    simulated, clock, read = past(12)
    simulated.post(1)
    for worker in (1, 2):
        simulated.fail_tasks(worker, error=f"error: fault {worker}")
        simulated.worker_up(worker, 60)
        clock.move(seconds=20)
        simulated.cordon(worker)
        clock.move(seconds=30)
    simulated.worker_up(3, 60)
    seen = await read()
    assert failed(seen) == [(1, 1), (1, 1), (0, 0)]
    assert [each.last_error for each in seen.provers[:2]] == ["error: fault 1", "error: fault 2"]


@pytest.mark.parametrize(
    ("then", "minutes", "left"),
    [("", 100, 3), ("", 150, 0), ("restart", 100, 0), ("proof", 100, 0)],
)
async def test_failed_tasks_are_forgotten_after_a_success_a_restart_or_two_hours(
    past, then, minutes, left
):
    simulated, clock, read = past(minutes)
    simulated.worker_up(1, 60)
    simulated.fail_all("error: no chain")
    simulated.post(3, "UpdateProve")
    clock.move(minutes=5)
    simulated.fail_all(None)
    if then == "restart":
        simulated.worker_up(1, 60)
    elif then == "proof":
        simulated.post(1)
    assert failed(await read()) == [(left, left)]


@pytest.mark.parametrize(
    ("bad", "good", "shared_error", "failing"),
    [(1, 0, None, 1), (2, 0, None, 0), (7, 100, None, 7), (0, 20, "error: no chain", 0)],
    ids=["alone", "no-contrast", "among-good-ones", "everything-fails"],
)
async def test_both_fronts_agree_on_failing_sectors(past, bad, good, shared_error, failing):
    simulated, _, read = past(30 if bad and good else 6)
    simulated.worker_up(1, 61)
    simulated.worker_up(2, 59)
    simulated.fail_all(shared_error)
    sectors = [simulated.post_bad("error: invalid proof") for _ in range(bad)]
    simulated.post(good)
    work = (await read()).of("PoRep")
    assert (work.failing, work.failing_sectors) == (failing, tuple(sectors[: min(failing, 5)]))


async def test_a_resumed_snap_fails_under_a_new_task_and_is_named_at_its_second_failure(past):
    simulated, clock, read = past(150)
    simulated.worker_up(1, 60)
    sector = simulated.post_bad("error: invalid proof", "UpdateProve")
    clock.move(minutes=147.5)
    simulated.resume_sectors()
    work = (await read()).of("UpdateProve")
    assert (work.dropped, work.failing_sectors) == (0, (sector,))
