"""A clock that jumps, or a replica whose clock is wrong, blocks nothing and destroys nothing."""

from datetime import timedelta

import pytest

from provingfleet.api.base import Model, Time
from provingfleet.api.fleet import DaySpend, FleetStatus
from provingfleet.api.instance import InstanceStatus, LastDiagnosis, RestartRequest
from provingfleet.api.kinds import KINDS
from provingfleet.api.machine import MachineFailure, MachineStatus
from provingfleet.clients.cluster import RefusedError
from provingfleet.controllers.framework import steady_clock
from provingfleet.policy import stored_times
from provingfleet.policy.cost.spend import spent_today
from provingfleet.sandbox.vast import FixedMarket, make_offer
from provingfleet.sandbox.virtual_time import EPOCH
from provingfleet.sandbox.workers import Fault
from tests.support.rig import minutes, scenario

HOUR = timedelta(hours=1)
BOTH_WAYS = pytest.mark.parametrize("error", [9 * HOUR, -9 * HOUR], ids=["ahead", "behind"])
WINDOW = {"launches": {"count": 3, "per": "15m"}}
COARSE = {"poll": minutes(2)}


class WrongClock:
    def __init__(self, true, error=timedelta(0)):
        self.true, self.error = true, error

    def now(self):
        return self.true.now() + self.error


async def move_to_node(scene, error=timedelta(0), *, with_api_server=False):
    """Start the operator again, with a clock that the test can set wrong."""
    await scene.stop()
    true = scene.world.clock
    scene.world.clock = wrong = WrongClock(true, error)
    scene.start()
    scene.world.clock = true
    if with_api_server:
        scene.cluster._clock = wrong
    return wrong


def off_by(scene):
    return abs(scene.replicas[0].manager.clock.now() - scene.now())


def short_contracts():
    return FixedMarket(make_offer(id_, ends_at=EPOCH + 80 * HOUR) for id_ in range(1, 9))


@BOTH_WAYS
@pytest.mark.parametrize("with_api_server", [False, True], ids=["node", "cluster"])
@scenario(options=COARSE)
async def test_ten_wrong_minutes_neither_block_launches_nor_open_the_window(
    scene, error, with_api_server
):
    clock = await move_to_node(scene, with_api_server=with_api_server)
    await scene.apply(45 * 6, limits=WINDOW)
    await scene.run("2m")
    clock.error = error
    await scene.run("10m")
    assert len(scene.vast.all_rentals) == 3
    clock.error = timedelta(0)
    await scene.run("6m")
    assert len(scene.vast.all_rentals) == 6


@pytest.mark.parametrize("restarts", [False, True])
@scenario(short_contracts, options=COARSE)
async def test_a_node_that_is_days_ahead_ends_no_contract_and_no_inactive_rental(scene, restarts):
    clock = await move_to_node(scene)
    _, stopped = await scene.working(90)
    await scene.edit(scene.fleet, targetProofsPerHour=45)
    await scene.edit(stopped, state="Stopped", reason="Override")
    await scene.run("10m")
    clock.error = 78 * HOUR
    if restarts:
        await move_to_node(scene, clock.error)
    await scene.run("90m")
    assert not scene.calls("destroy") and len(scene.vast.all_rentals) == 2
    assert not any(each.status.drift for each in scene.instances)
    assert off_by(scene) < timedelta(seconds=2)


@BOTH_WAYS
@scenario(options=COARSE)
async def test_a_lasting_change_of_the_clusters_time_is_followed_and_keeps_every_age(scene, error):
    scene.audited = False  # The auditor compares the stored times with the true ones.
    clock = await move_to_node(scene, with_api_server=True)
    limits = {"maxDollarsPerDay": 36, "launches": {"count": 2, "per": "6h"}}
    _, stopped = await scene.working(90, limits=limits)
    await scene.edit(scene.fleet, targetProofsPerHour=45)
    await scene.edit(stopped, state="Stopped", reason="Override")
    await scene.run("10m")
    since, slot = (
        scene.instance(stopped.name).status.inactive_since,
        scene.fleet.status.next_launch_at,
    )
    clock.error = error
    await scene.run("80m")
    assert scene.replicas[0].manager.clock.now() == clock.now()
    for before, after in (
        (since, scene.instance(stopped.name).status.inactive_since),
        (slot, scene.fleet.status.next_launch_at),
    ):
        assert abs(after - before - error) < timedelta(seconds=2)
    assert not scene.calls("destroy") and len(scene.calls("stop")) == 1
    await scene.until(lambda: scene.calls("destroy"), "2h", step=60)


@scenario(options=COARSE)
async def test_what_a_replica_wrote_nine_hours_ahead_blocks_no_launch_and_no_repair(scene):
    scene.audited = False
    clock = await move_to_node(scene, 9 * HOUR, with_api_server=True)
    broken, *_ = await scene.working(135, limits={"launches": {"count": 3, "per": "3h"}})
    await scene.diagnose(broken)
    clock.error = timedelta(0)
    await scene.restart()
    scene.workers.inject(broken.vast_id, Fault.OUT_OF_MEMORY)
    await scene.until(lambda: scene.instance(broken.name).status.failure, "30m", step=60)
    waited = await scene.until(lambda: len(scene.vast.all_rentals) > 3, "3h", step=60)
    assert waited > 2 * HOUR, "the launch window was reset"


@scenario(options=COARSE)
async def test_a_time_that_another_replica_writes_ahead_is_pulled_back_during_the_term(scene):
    (only,) = await scene.working(45)
    await scene.cluster.write_status(only, only.status.but(started_at=scene.now() + 9 * HOUR))
    await scene.run("6m")
    assert (await scene.diagnose(only)).verdict == "Healthy"


@scenario(options=COARSE)
async def test_without_the_api_servers_time_the_node_is_followed_once_it_has_lasted(scene):
    async def no_dry_runs(old, new):
        if new.name == "provingfleet-clock":
            raise RefusedError(403, "exceeded quota")

    scene.cluster.admission = no_dry_runs
    clock = await move_to_node(scene, 9 * HOUR)
    await scene.run("10m")
    clock.error = timedelta(0)
    await scene.run("30m")
    assert off_by(scene) == 9 * HOUR
    await scene.until(lambda: not off_by(scene), "45m", step=60)
    assert scene.now() - EPOCH > steady_clock.FOLLOW_AFTER


def test_pulling_back_keeps_the_order_of_events_and_leaves_copies_alone():
    ahead = EPOCH + 9 * HOUR
    seen = LastDiagnosis(name="d", vast_id=1, observed_at=ahead + HOUR, finished_at=ahead + HOUR)
    kept = {"restart": RestartRequest(at=ahead), "ends_at": ahead, "rented_at": EPOCH - HOUR}
    status = InstanceStatus(started_at=ahead, diagnosis=seen, **kept)
    (mended,) = stored_times.pulled_back([status], EPOCH)
    assert EPOCH - minutes(1) < mended.started_at < mended.diagnosis.observed_at <= EPOCH
    assert mended == mended.but(**kept)


def test_a_ban_that_was_written_ahead_keeps_its_length():
    def ban(at):
        return MachineFailure(vast_id=1, cause="x", at=at, until=at + 6 * HOUR)

    status = MachineStatus(failures=[ban(EPOCH + 900 * HOUR), ban(EPOCH - HOUR)])
    (mended,) = stored_times.pulled_back([status], EPOCH)
    assert [each.until - EPOCH for each in mended.failures] == [6 * HOUR, 5 * HOUR]


@pytest.mark.parametrize("hours_ahead", [9, 18, 240])
def test_the_day_heads_for_the_same_sum_after_its_spend_is_pulled_back(hours_ahead):
    now = EPOCH + 10 * HOUR
    at = now + hours_ahead * HOUR
    today = DaySpend(day=at.date(), at=at, dollars=2 * at.hour + 7, dollars_per_hour=2)
    (mended,) = stored_times.pulled_back([FleetStatus(today=today)], now)
    assert spent_today(mended.today, now) == pytest.approx(2 * 10 + 7)


def test_a_field_that_a_status_gains_is_pulled_back_too():
    class Later(Model):
        tried_at: dict[str, list[Time]]

    (mended,) = stored_times.pulled_back([Later(tried_at={"a": [EPOCH + HOUR]})], EPOCH)
    assert mended.tried_at["a"][0] <= EPOCH


@scenario(options=COARSE)
async def test_with_right_clocks_no_stored_time_is_taken_for_a_wrong_one(scene):
    """It fails if a status gains a deadline whose name `stored_times.is_deadline` does not know."""
    ahead = []

    def check(_, obj):
        if isinstance(obj, KINDS) and stored_times.lies_ahead(obj.status, scene.now()):
            ahead.append(obj)

    scene.cluster.subscribe(check)
    for each in await scene.working(180, limits=WINDOW):
        scene.workers.inject(each.vast_id, Fault.OUT_OF_MEMORY)
    await scene.run("3h")
    await scene.edit(scene.fleet, targetProofsPerHour=45)
    await scene.run("2h")
    assert scene.calls("destroy") and not ahead
