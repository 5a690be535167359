import pytest

from provingfleet.api.diagnosis import Diagnosis
from provingfleet.api.instance import VastInstance
from provingfleet.clients.vast import VastClient
from provingfleet.sandbox.vast import make_offer
from tests.support.fleets import CURIO, make_instance
from tests.support.rig import minutes, refusal, scenario


@scenario()
async def test_forgotten_rentals_ours_go_and_others_are_alerted_on(scene):
    scene.vast.never_boot(make_offer(1).machine_id)
    foreign = scene.vast.add_foreign_rental(running=False)
    await scene.apply(45)
    await scene.run("1m")
    (stuck,) = scene.instances
    assert scene.showing(foreign).spec.fleet is None
    await scene.run("3h10m")
    assert stuck.vast_id not in scene.vast.rentals
    assert foreign in scene.vast.rentals
    assert sum("[UntrackedIdle]" in line for line in scene.alerts.sent) == 1


@scenario(options={"reap_untracked": True})
async def test_reap_untracked_destroys_idle_rentals_after_three_hours_and_no_running_one(scene):
    idle = scene.vast.add_foreign_rental(running=False)
    busy = scene.vast.add_foreign_rental()
    took = await scene.until(lambda: idle not in scene.vast.rentals, step=30)
    assert minutes(180) <= took < minutes(185)
    await scene.run("4h")
    assert list(scene.vast.rentals) == [busy]


@scenario()
async def test_one_of_ours_that_a_person_stopped_goes_after_three_hours(scene):
    first, _ = await scene.working(90)
    await scene.edit(first, state="Stopped", reason="Override")
    await scene.run("2h50m")
    assert scene.instance(first.name).status.phase == "Stopped"
    await scene.until(lambda: first.vast_id not in scene.vast.rentals, "15m")
    assert scene.instance(first.name).status.grant.reason == "Inactive"


@scenario()
async def test_an_untracked_rental_changes_only_by_an_edit_that_passes_admission(scene):
    foreign = scene.vast.add_foreign_rental("provingfleet/another/mainnet/mainnet-abcde")
    await scene.working(45)
    await scene.cluster.delete(scene.showing(foreign))
    await scene.run("2m")
    mirror = scene.showing(foreign)
    assert mirror.spec.fleet is None
    assert all(each.vast_id != foreign for each in scene.vast.journal)

    destroy = {"state": "Destroyed", "reason": "Surplus"}
    assert (await refusal(scene.edit(mirror, **destroy))).startswith("428 ")
    await scene.diagnose(mirror)
    await scene.edit(mirror, **destroy)
    await scene.until(lambda: foreign not in scene.vast.rentals, "2m")


@pytest.mark.parametrize("after", ["1s", "3s", "20s", "2h"])
@scenario()
async def test_deleting_a_fleet_at_any_moment_ends_at_no_cost(scene, after):
    scene.vast.lag_listing(30)
    await scene.apply(180, demand=CURIO)
    await scene.run(after)
    await scene.cluster.delete(scene.fleet)
    await scene.until(lambda: scene.fleet is None, "10m")
    assert not scene.vast.rentals
    assert not scene.stored.all(VastInstance)


@scenario()
async def test_retain_leaves_the_rentals_and_a_fleet_of_that_name_takes_them_back(scene):
    before = await scene.working(90, deletionPolicy="Retain")
    await scene.cluster.delete(scene.fleet)
    await scene.until(lambda: scene.fleet is None, "2m")
    await scene.run("10m")
    assert [scene.instance(each.name).spec.fleet for each in before] == [None, None]
    assert sum("[Orphaned]" in line for line in scene.alerts.sent) == 2
    await scene.working(90)
    assert [each.action for each in scene.vast.journal] == ["create", "create"]


@scenario()
async def test_a_released_rental_loses_our_label_and_an_adopted_one_gets_it(scene):
    (first,) = await scene.working(45)
    rental = scene.vast.rentals[first.vast_id]
    await scene.edit(first, fleet=None)
    await scene.until(lambda: not rental.label and len(scene.vast.rentals) == 2, "2m")
    await scene.edit(first, fleet="mainnet")
    await scene.until(lambda: rental.label == f"provingfleet/proving/mainnet/{first.name}", "2m")
    await scene.until(scene.at_capacity, "5m")


@scenario()
async def test_an_object_removed_by_force_is_made_again_and_nothing_is_rented_twice(scene):
    first, _ = await scene.working(90)
    await scene.stop()
    await scene.edit(first, {"finalizers": []})
    await scene.cluster.delete(first)
    scene.auditor.breaches.clear()  # That was a person's doing.
    scene.start()
    await scene.run("10m")
    assert scene.instance(first.name).vast_id == first.vast_id
    assert scene.at_capacity()
    assert len(scene.vast.all_rentals) == 2


@pytest.mark.parametrize("writes", range(1, 14))
@scenario()
async def test_a_crash_after_any_write_of_a_launch_leaves_one_rental(scene, writes):
    await scene.apply(45)
    await scene.crash_after_writes(writes)
    await scene.run("15m")
    assert len(scene.vast.all_rentals) == 1
    assert [each.vast_id for each in scene.instances] == list(scene.vast.rentals)


@pytest.mark.parametrize("writes", range(1, 17))
@scenario()
async def test_a_crash_after_any_write_of_a_removal_ends_that_rental_alone(scene, writes):
    scene.curio.post(500)
    await scene.working(90, demand=CURIO)
    await scene.edit(scene.fleet, targetProofsPerHour=45)
    await scene.crash_after_writes(writes)
    await scene.run("15m")
    assert (len(scene.vast.all_rentals), len(scene.vast.rentals)) == (2, 1)
    assert [each.vast_id for each in scene.instances] == list(scene.vast.rentals)
    assert not scene.curio.books.lost.total()


@scenario()
async def test_finished_objects_are_pruned(scene):
    first, _ = await scene.working(90, scaling={"keepStoppedFor": "0s"})
    for _ in range(8):
        await scene.diagnose(first)
    await scene.edit(scene.fleet, targetProofsPerHour=45)
    await scene.run("15m")
    assert len(scene.stored.of(Diagnosis, first.name)) == 5
    assert len(scene.stored.all(VastInstance)) == 2
    await scene.run("24h10m")
    assert not scene.stored.all(Diagnosis)
    assert len(scene.stored.all(VastInstance)) == 1


@scenario()
async def test_only_a_name_that_could_have_been_sent_is_looked_up(scene, monkeypatch):
    looked_up, list_rentals = [], VastClient.list_rentals

    async def noting(self, label=None):
        looked_up.extend([label] if label else [])
        return await list_rentals(self, label)

    monkeypatch.setattr(VastClient, "list_rentals", noting)
    (planned,) = await scene.working(45)
    assert not looked_up
    await scene.cluster.create(make_instance("by-hand", replaces=planned.name))
    await scene.until(lambda: len(scene.vast.rentals) == 2, "2m")
    assert looked_up == ["provingfleet/proving/mainnet/by-hand"]
