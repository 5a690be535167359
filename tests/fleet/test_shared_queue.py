"""Fleets on one queue: a sibling's claim leaves no work waiting, and none is rented for twice."""

from datetime import timedelta

import pytest

from provingfleet.api.fleet import HALT_ANNOTATION, ProvingFleet
from provingfleet.sandbox.workers import Fault
from provingfleet.sandbox.world import usual
from tests.support.fleets import CURIO
from tests.support.rig import scenario

FOLLOW = {"mode": "FollowDemand"}
COARSE = {"poll": timedelta(minutes=2)}
NO_OFFERS = {"gpuNames": ["RTX 5090"]}
THREE = {"launches": {"count": 3, "per": "15m"}}


def of_first(rental):
    return "/first/" in rental.label


def first_never_starts(rental):
    return usual(rental, fault=Fault.STALLED_FETCH if of_first(rental) else None)


def rented(scene, fleet="mainnet"):
    return sum(f"/{fleet}/" in each.label for each in scene.vast.all_rentals.values())


def desired(scene, fleet="mainnet"):
    return scene.stored.get(ProvingFleet, fleet).status.desired_proofs_per_hour


async def two_fleets(scene, target=135, **first):
    """`first` has its turn before `mainnet`, which follows demand."""
    await scene.apply(target, "first", **{"demand": CURIO} | first)
    await scene.run("1m")
    await scene.apply(target, demand=CURIO, scaling=FOLLOW)


async def first_is_ready(scene):
    def ready():
        return scene.stored.get(ProvingFleet, "first").status.holds("AtCapacity")

    await scene.until(ready, step=60)
    await scene.run("4m")
    return list(scene.world.proving)


async def proves(scene, count, within, task="PoRep"):
    scene.curio.post(count, task)
    await scene.until(lambda: scene.curio.books.done.total() == count, within, step=60)


@pytest.mark.parametrize("mode", ["Fixed", "FollowDemand"])
@pytest.mark.parametrize(
    "first",
    [
        pytest.param({"offers": NO_OFFERS}, id="no-offers"),
        pytest.param({"suspend": True}, id="suspended"),
        pytest.param({"metadata": {"annotations": {HALT_ANNOTATION: "launches"}}}, id="halted"),
        pytest.param({"limits": {"maxDollarsPerHour": 0.1}}, id="spend-cap"),
        pytest.param({"worker": {"envFrom": [{"secretRef": {"name": "gone"}}]}}, id="stalled"),
    ],
)
@scenario(options=COARSE)
async def test_a_sibling_that_can_rent_nothing_leaves_no_work_waiting(scene, first, mode):
    await two_fleets(scene, scaling={"mode": mode}, **first)
    scene.curio.post(60)
    await scene.until(lambda: rented(scene) >= 2, "10m", step=60)
    await scene.until(lambda: scene.curio.books.done.total() == 60, "3h", step=60)
    assert not rented(scene, "first")


@pytest.mark.parametrize(
    ("limits", "within"),
    [({"maxInstances": 1}, "10m"), ({"launches": {"count": 1, "per": "24h"}}, "40m")],
    ids=["instance-cap", "launch-limit"],
)
@scenario(options=COARSE)
async def test_a_capped_sibling_covers_only_the_machine_that_it_has(scene, limits, within):
    scene.curio.post(100)
    await two_fleets(scene, 200, limits=limits)
    await scene.until(lambda: rented(scene), within, step=60)
    assert (rented(scene, "first"), desired(scene)) == (1, 110)  # 150 are needed, and it has 45.


@scenario(options=COARSE, nature=first_never_starts)
async def test_a_sibling_whose_machines_never_start_covers_for_a_bounded_time(scene):
    await two_fleets(scene, 45)
    await proves(scene, 20, "6h")
    assert rented(scene, "first") > 1


@scenario(options=COARSE, nature=first_never_starts)
async def test_a_sibling_that_is_stuck_starting_covers_for_three_hours(scene):
    scene.curio.post(30)
    await two_fleets(scene, 45)
    await scene.edit(scene.stored.get(ProvingFleet, "first"), suspend=True)  # Nothing repairs it.
    await scene.until(lambda: rented(scene), "3h5m", step=60)
    assert rented(scene, "first") == 1


@pytest.mark.parametrize("how", ["cut-off", "cordoned", "failing-tasks"])
@scenario(options=COARSE)
async def test_a_sibling_whose_ready_machines_do_no_work_leaves_none_waiting(scene, how):
    await two_fleets(scene, 45)
    (only,) = await first_is_ready(scene)
    await scene.edit(scene.stored.get(ProvingFleet, "first"), suspend=True)  # Nothing repairs it.
    if how == "cut-off":
        scene.workers.inject(only, Fault.CLUSTER_UNREACHABLE)
    else:
        (scene.curio.cordon if how == "cordoned" else scene.curio.fail_tasks)(only)
    for _ in range(20):
        scene.curio.post(1)
        await scene.run("2m")
    assert rented(scene) == 1


@pytest.mark.parametrize("declared", [["PoRep"], []], ids=["in-its-spec", "only-in-curio"])
@scenario(options=COARSE)
async def test_a_sibling_that_runs_other_task_types_leaves_no_work_waiting(scene, declared):
    def only_porep(vast_id, up):
        if up and of_first(scene.vast.rentals[vast_id]):
            scene.curio.worker_up(vast_id, 45, ["PoRep"])

    scene.world.on_proving = only_porep
    await two_fleets(scene, 90, demand={"curio": CURIO["curio"] | {"tasks": declared}})
    await first_is_ready(scene)
    await proves(scene, 30, "3h", "UpdateProve")


@pytest.mark.parametrize("brake", ["suspended", "halted"])
@scenario(options=COARSE)
async def test_the_working_machines_of_a_braked_sibling_still_cover(scene, brake):
    await two_fleets(scene, 90)
    await first_is_ready(scene)
    first = scene.stored.get(ProvingFleet, "first")
    if brake == "suspended":
        await scene.edit(first, suspend=True)
    else:
        await scene.edit(first, {"annotations": {HALT_ANNOTATION: "launches"}})
    await proves(scene, 50, "1h")
    assert not rented(scene)


@scenario(options=COARSE)
async def test_a_sibling_that_launches_as_fast_as_its_limit_allows_covers_in_full(scene):
    scene.curio.post(260)
    await two_fleets(scene, 400, scaling=FOLLOW, limits=THREE)
    await scene.until(lambda: scene.curio.books.done.total() == 260, step=60)
    assert (rented(scene, "first"), rented(scene)) == (9, 0)


@scenario(options=COARSE)
async def test_a_short_outage_of_a_siblings_machine_rents_nothing(scene):
    await two_fleets(scene, 45)
    (only,) = await first_is_ready(scene)
    scene.curio.worker_down(only)
    scene.curio.post(20)
    await scene.run("6m")
    scene.curio.worker_up(only, 45)
    await scene.run("40m")
    assert (scene.curio.books.done.total(), rented(scene)) == (20, 0)


async def snaps(scene, per_hour, hours):
    for _ in range(hours * 12):
        scene.curio.post(per_hour // 12, "UpdateProve")
        await scene.run("5m")


@scenario(options={"poll": timedelta(minutes=5)})
async def test_a_sibling_that_recovers_does_not_rent_again_for_work_that_was_taken_over(scene):
    await two_fleets(scene, 200, scaling=FOLLOW, offers=NO_OFFERS)
    await snaps(scene, 60, hours=6)
    taken_over = rented(scene)
    await scene.edit(scene.stored.get(ProvingFleet, "first"), offers={"gpuNames": None})
    await snaps(scene, 60, hours=3)
    assert (rented(scene, "first"), rented(scene)) == (0, taken_over)
    assert scene.world.proofs_per_hour() == 90


@scenario(options={"poll": timedelta(minutes=5)})
async def test_two_healthy_fleets_share_steady_demand_and_settle(scene):
    await scene.apply(90, "first", demand=CURIO, scaling=FOLLOW)
    await scene.apply(200, demand=CURIO, scaling=FOLLOW)
    await snaps(scene, 132, hours=7)
    calls = len(scene.calls("create", "start", "stop"))
    await snaps(scene, 132, hours=6)
    assert len(scene.calls("create", "start", "stop")) == calls > 0
    assert (desired(scene, "first"), scene.world.proofs_per_hour()) == (90, 180)
