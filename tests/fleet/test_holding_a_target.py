from provingfleet.api.instance import VastInstance
from provingfleet.api.machine import VastMachine
from provingfleet.sandbox.vast import FixedMarket, make_offer
from provingfleet.sandbox.world import usual
from tests.support.fleets import CURIO, make_instance
from tests.support.rig import minutes, refusal, scenario

THREE = {"launches": {"count": 3, "per": "15m"}}


@scenario()
async def test_a_fleet_rents_to_its_target_and_reports_it(scene):
    await scene.apply(130)
    await scene.until(lambda: scene.fleet.status.holds("Ready"), "1m")
    assert scene.reason("AtCapacity") == "Starting"

    seen = set()

    def watch():
        seen.update((each.status.phase, bool(each.status.progress)) for each in scene.instances)
        return scene.at_capacity()

    await scene.until(watch)
    assert {("Loading", False), ("Fetching", True), ("Benchmarking", True)} <= seen
    assert [each.offer.id for each in scene.vast.rentals.values()] == [1, 2, 3]
    status = scene.fleet.status
    assert (status.ready_proofs_per_hour, status.instances) == (135, 3)
    assert status.dollars_per_hour == round(scene.vast.dollars_per_hour(), 3)
    assert {"Launching", "LaunchGranted", "Rented", "Ready"} <= {
        each.reason for each in scene.cluster.events
    }


@scenario(
    lambda: FixedMarket(
        [
            make_offer(1, gpu_name="RTX 3090", gpu_dollars_per_hour=0.35),
            make_offer(2, gpu_dollars_per_hour=0.40, download_dollars_per_gb=0.05),
            make_offer(3, gpu_dollars_per_hour=0.45),
            make_offer(4, gpu_dollars_per_hour=0.10, ram_mb=64_000),
        ]
    )
)
async def test_it_rents_the_best_all_in_cost_of_a_proof_and_not_the_cheapest_hour(scene):
    await scene.working(40)
    assert [each.offer.id for each in scene.vast.all_rentals.values()] == [3]
    assert scene.fleet.status.rejected_offers == {}


@scenario(nature=lambda rental: usual(rental, fetch_seconds=5400))
async def test_over_launch_starting_machines_count_across_restarts_and_a_lagging_cache(scene):
    await scene.working(40)
    scene.watch_lag = 20
    scene.vast.lag_listing(60)
    await scene.edit(scene.fleet, targetProofsPerHour=310)
    await scene.until(lambda: len(scene.vast.rentals) == 7, "20m")
    for _ in range(6):
        await scene.run("15m")
        assert scene.fleet.status.ready_proofs_per_hour == 45
        assert (await refusal(scene.cluster.create(make_instance("more")))).startswith(
            "409 CapacityMet: "
        )
        await scene.restart()
    await scene.until(scene.at_capacity)
    assert len(scene.calls("create")) == 7


@scenario()
async def test_launches_keep_to_the_window_and_use_a_slot_when_it_opens(scene):
    await scene.apply(300, limits=THREE)
    await scene.run("14m")
    assert len(scene.vast.rentals) == 3
    assert scene.reason() == "RateLimited"
    slot = scene.fleet.status.next_launch_at
    message = await refusal(scene.cluster.create(make_instance("more")))
    assert message.startswith("429 RateLimited: ")
    assert f"{slot:%Y-%m-%dT%H:%M}" in message
    await scene.until(lambda: len(scene.vast.rentals) == 4)
    assert scene.now() - slot < minutes(0.5)


@scenario()
async def test_deleting_instances_and_restarting_do_not_reset_the_window(scene):
    await scene.apply(300, limits=THREE)
    await scene.run("2m")
    for each in scene.instances:
        await scene.edit(each, state="Destroyed", reason="Override")
        await scene.cluster.delete(each)
    await scene.until(lambda: not scene.stored.all(VastInstance), "3m")
    await scene.restart()
    await scene.run("8m")
    assert len(scene.calls("create")) == 3


@scenario()
async def test_a_raised_target_acts_at_once(scene):
    await scene.working(45)
    await scene.run("3h")
    await scene.edit(scene.fleet, targetProofsPerHour=90)
    took = await scene.until(lambda: len(scene.vast.rentals) == 2, step=0.5)
    assert took.total_seconds() < 6


@scenario()
async def test_a_lowered_target_gives_back_the_dearest_first(scene):
    cheapest, *_ = await scene.working(180, scaling={"keepStoppedFor": "0s"})
    await scene.edit(scene.fleet, targetProofsPerHour=45)
    await scene.until(lambda: len(scene.vast.rentals) == 1, "3m")
    assert list(scene.vast.rentals) == [cheapest.vast_id]


@scenario()
async def test_min_instances_beat_the_target_and_caps_beat_them(scene):
    await scene.apply(0, limits={"minInstances": 4, "maxDollarsPerHour": 1.8})
    await scene.run("10m")
    assert len(scene.vast.rentals) == 3
    assert scene.reason() == "SpendLimit"
    assert scene.fleet.status.holds("Stalled")


@scenario()
async def test_a_suspended_fleet_is_only_observed(scene):
    first, _ = await scene.working(90)
    await scene.edit(scene.fleet, suspend=True, targetProofsPerHour=400)
    before = len(scene.vast.journal)
    scene.vast.go_offline(first.vast_id)
    await scene.run("5h")
    assert len(scene.vast.journal) == before
    assert scene.instance(first.name).status.phase == "Offline"
    await scene.edit(scene.fleet, suspend=False)
    await scene.until(scene.at_capacity)


@scenario()
async def test_a_settled_fleet_writes_next_to_nothing(scene):
    await scene.working(180, demand=CURIO)
    await scene.run("1h")
    writes, events = scene.cluster.writes, len(scene.cluster.events)
    await scene.run("12h")
    assert (scene.cluster.writes, len(scene.cluster.events)) == (writes, events)


@scenario()
async def test_fleets_are_independent_and_a_broken_one_stalls_no_other(scene):
    missing = {"envFrom": [{"secretRef": {"name": "absent"}}]}
    broken = await scene.apply(90, "broken", worker=missing)
    await scene.working(90)
    ready = scene.stored.get(type(broken), "broken").status.condition("Ready")
    assert ready.reason == "WorkerConfigMissing"
    assert "no Secret absent" in ready.message
    assert len(scene.vast.all_rentals) == 2
    scene.cluster.secrets["absent"] = {"A": "b"}
    await scene.until(lambda: len(scene.vast.rentals) == 4, "15m")
    assert len({each.offer.id for each in scene.vast.rentals.values()}) == 4


@scenario()
async def test_children_carry_none_of_the_fleets_tracking_labels(scene):
    tracking = {
        "labels": {"app.kubernetes.io/instance": "git", "kustomize.toolkit.fluxcd.io/name": "git"},
        "annotations": {"argocd.argoproj.io/tracking-id": "git"},
    }
    children = [*await scene.working(90, metadata=tracking), *scene.stored.all(VastMachine)]
    assert len(children) == 4
    for each in children:
        keys = [*each.metadata.labels, *each.metadata.annotations]
        assert all(key.startswith("provingfleet.io/") for key in keys)
