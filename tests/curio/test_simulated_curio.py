"""The simulator behaves as Curio does, and keeps true books."""

import random

import pytest

from provingfleet.clients.curio import CurioError
from provingfleet.sandbox.curio import SimulatedCurio, Timings, sparse, steady, waves
from tests.support.curio import ManualClock, source


@pytest.fixture
def clock():
    return ManualClock()


@pytest.fixture
def simulated(clock):
    return SimulatedCurio(clock, random.Random(0))


def work(simulated, task="PoRep"):
    return simulated.snapshot(source()).of(task)


def test_a_worker_holds_ten_tasks_and_finishes_them_at_its_rate(simulated, clock):
    simulated.worker_up(1, 60)
    simulated.post(15)
    assert (work(simulated).running, work(simulated).queued) == (10, 5)
    clock.move(hours=1)
    assert (simulated.books.done, simulated.books.busy_seconds) == ({1: 15}, {1: 900})
    assert simulated.queue_waits() == [0] * 10 + [60, 120, 180, 240, 300]


def test_a_dead_workers_tasks_are_stranded_then_freed(simulated, clock):
    simulated.worker_up(1, 60)
    simulated.post(4)
    simulated.worker_down(1)
    simulated.worker_up(2, 60)
    clock.move(minutes=2)
    assert work(simulated).running == 4
    clock.move(minutes=7)
    assert (work(simulated).queued, simulated.running(2)) == (4, 0)
    clock.move(minutes=11)
    assert (simulated.books.done, simulated.books.lost) == ({2: 4}, {1: 4})
    assert min(simulated.queue_waits()) >= 600


def test_a_restart_keeps_the_tasks_and_the_cordon(simulated, clock):
    simulated.worker_up(1, 1)
    simulated.post(2)
    simulated.cordon(1)
    simulated.worker_down(1)
    clock.move(minutes=5)
    simulated.worker_up(1, 1)
    simulated.post(1)
    clock.move(minutes=30)
    assert (simulated.running(1), work(simulated).queued) == (2, 1)


def test_a_cordon_takes_one_poll(simulated, clock):
    simulated.worker_up(1, 1)
    simulated.cordon(1)
    clock.move(seconds=29)
    simulated.post(1)
    clock.move(seconds=1)
    simulated.post(1)
    assert simulated.running(1) == 1
    simulated.cordon(1, False)
    assert simulated.running(1) == 2


def test_a_zombie_claims_nothing_until_it_is_restarted(simulated):
    simulated.worker_up(1, 60)
    simulated.delete_row(1)
    simulated.post(1)
    assert simulated.is_zombie(1) and not simulated.running(1)
    simulated.worker_up(1, 60)
    assert simulated.running(1) == 1


def test_a_failing_worker_uses_up_a_tasks_attempts(simulated, clock):
    simulated.worker_up(1, 60)
    simulated.fail_tasks(1)
    simulated.post(2, "UpdateProve")
    clock.move(minutes=1)
    assert (simulated.books.failures, simulated.books.dropped) == ({1: 6}, 2)
    assert simulated.snapshot(source()).provers[0].recent_failures == 6
    simulated.worker_up(1, 60)
    assert simulated.snapshot(source()).provers[0].recent_failures == 0


@pytest.mark.parametrize("scale", [1, 0.1])
def test_sealed_sectors_wait_unposted_for_a_prover_and_that_wait_counts(clock, scale):
    simulated = SimulatedCurio(clock, random.Random(0), Timings(scale=scale))
    simulated.seal(300)
    clock.move(hours=4.5 * scale)
    assert work(simulated).unposted == 0
    clock.move(hours=2.5 * scale)
    assert (work(simulated).unposted, work(simulated).queued) == (300, 0)
    simulated.worker_up(1, 60)
    assert (work(simulated).unposted, work(simulated).queued) == (0, 290)
    assert min(simulated.queue_waits()) > 3000 * scale


def test_market_work_is_throttled_by_capacity(simulated, clock):
    simulated.market(1000)
    clock.move(hours=1)
    assert work(simulated, "PSProve").unposted == 0
    simulated.worker_up(1, 40)
    clock.move(hours=2)
    assert work(simulated, "PSProve").unposted <= 8
    assert work(simulated, "PSProve").done_per_hour == 40


@pytest.mark.parametrize(("shape", "hours"), [(steady, 168), (waves, 56), (sparse, 3)])
def test_a_week_of_each_shape(simulated, clock, shape, hours):
    simulated.follow(shape(100))
    clock.move(days=7)
    assert work(simulated).unposted == pytest.approx(100 * hours, rel=0.15)


def test_one_seed_gives_one_history_however_often_it_is_read():
    def waits(step):
        clock = ManualClock()
        simulated = SimulatedCurio(clock, random.Random(5))
        simulated.follow(steady(100))
        simulated.worker_up(1, 90)
        for _ in range(24 // step):
            clock.move(hours=step)
            simulated.snapshot(source())
        return simulated.queue_waits()

    assert waits(1) == waits(24) != []


async def test_an_outage_cuts_the_client_off(simulated):
    client = simulated.client(source())
    simulated.outage()
    with pytest.raises(CurioError):
        await client.release(1)
    simulated.outage(False)
    assert (await client.snapshot()).queue_id == simulated.queue_id
