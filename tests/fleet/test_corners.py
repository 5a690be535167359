"""Where two features meet: holds, halts, adoption, Retain, the warm pool and a lost cluster."""

from datetime import timedelta

import pytest

from provingfleet.api.fleet import HALT_ANNOTATION
from provingfleet.api.instance import VastInstance
from provingfleet.api.kinds import KINDS
from provingfleet.clients.cluster import RefusedError
from provingfleet.policy.instance.specs import in_fleet, spec_patch
from provingfleet.sandbox.workers import Fault
from tests.support.fleets import CURIO, make_instance
from tests.support.rig import scenario

POOL = {"keepStoppedFor": "12h"}


def phase(scene, each):
    return scene.instance(each.name).status.phase


async def lose_etcd(scene):
    await scene.stop()
    for kind in KINDS:
        for each in scene.stored.all(kind):
            scene.stored.deleted(each)
    scene.cluster._objects.clear()
    scene.start()


def cordoned(scene):
    provers = scene.curio.snapshot(scene.fleet.spec.demand.curio).provers
    return [each.address for each in provers if each.cordoned and each.live]


@scenario()
async def test_a_pooled_machine_resumed_after_3h_is_kept(scene):
    (only,) = await scene.working(45, scaling=POOL)
    await scene.edit(scene.fleet, targetProofsPerHour=0)
    await scene.run("5h")
    assert phase(scene, only) == "Stopped"
    await scene.edit(scene.fleet, targetProofsPerHour=45)
    await scene.run("10m")
    assert [e.action for e in scene.vast.journal] == ["create", "stop", "start"]


@scenario()
async def test_retain_finishes_in_a_namespace_deleted_while_the_operator_is_away(scene):
    await scene.working(90, deletionPolicy="Retain")
    await scene.stop()
    inner = scene.cluster.admission

    async def terminating(old, new):
        if old is None:
            raise RefusedError(403, "namespace proving is being terminated")
        await inner(old, new)

    scene.cluster.admission = terminating
    await scene.cluster.delete(scene.fleet)
    for each in scene.stored.all(VastInstance):
        await scene.cluster.delete(each)
    scene.start()
    await scene.run("1h")
    assert len(scene.vast.rentals) == 2
    assert scene.fleet is None


@scenario()
async def test_a_fleet_made_again_takes_back_an_orphan_that_vast_stopped(scene):
    first, _ = await scene.working(90, deletionPolicy="Retain")
    await scene.cluster.delete(scene.fleet)
    await scene.until(lambda: scene.fleet is None, "2m")
    scene.vast.evict(first.vast_id)
    await scene.run("5m")
    await scene.apply(90)
    await scene.run("5h")
    assert (scene.reason(), scene.world.proofs_per_hour()) == ("CapacityProjected", 90)


@scenario()
async def test_retain_with_a_held_resume_obeys_the_crds_rule(scene):
    inner = scene.cluster.admission

    async def with_cel(old, new):  # InstanceSpec.rules[0]
        if isinstance(new, VastInstance) and new.spec.state != "Running" and not new.spec.reason:
            raise RefusedError(422, "give a reason to leave Running")
        await inner(old, new)

    scene.cluster.admission = with_cel
    (only,) = await scene.working(45, deletionPolicy="Retain", scaling=POOL)
    await scene.edit(scene.fleet, targetProofsPerHour=0)
    await scene.until(lambda: phase(scene, only) == "Stopped", "5m")
    await scene.edit(scene.fleet, suspend=True, targetProofsPerHour=45)
    await scene.edit(only, state="Running", reason=None)  # kubectl proving resume
    await scene.run("1m")
    await scene.cluster.delete(scene.fleet)
    await scene.run("1h")
    assert scene.fleet is None


@scenario()
async def test_a_deleted_instance_that_crashes_does_not_stop_the_planner(scene):
    first, _ = await scene.working(90)
    scene.webhook = False
    await scene.cluster.delete(first)
    scene.webhook = True
    await scene.run("1m")
    scene.workers.inject(first.vast_id, Fault.CUZK_CRASH)
    await scene.run("5m")
    await scene.edit(scene.fleet, targetProofsPerHour=180)
    writes = scene.cluster.writes
    await scene.run("3m")
    assert scene.fleet.status.projected_proofs_per_hour == 180
    assert scene.cluster.writes - writes < 100


@scenario()
async def test_three_held_launches_of_gone_offers_do_not_starve_the_planner(scene):
    await scene.working(45)
    scene.webhook = False
    for n in range(3):
        await scene.cluster.create(make_instance(f"by-hand-{n}", offerId=9000 + n))
    scene.webhook = True
    await scene.run("2m")
    await scene.edit(scene.fleet, targetProofsPerHour=90)
    await scene.run("20s")
    assert (len(scene.vast.rentals), len(scene.stored.all(VastInstance))) == (2, 5)


@scenario()
async def test_one_held_launch_and_a_failing_search_make_no_flood(scene):
    await scene.apply(45)
    await scene.run("1m")
    scene.webhook = False
    await scene.cluster.create(make_instance("by-hand", offerId=9000))
    scene.webhook = True
    await scene.run("5s")
    scene.vast.fail("search", "quota", None)
    await scene.edit(scene.fleet, targetProofsPerHour=90)
    await scene.run("20s")
    assert len(scene.stored.all(VastInstance)) <= 3


@scenario()
async def test_unhalt_after_a_fault_of_the_cluster_resumes(scene):
    rentals = await scene.working(90, demand=CURIO, scaling=POOL, limits={"maxInstances": 2})
    scene.world.cluster_reachable = False
    for each in rentals:
        scene.workers.inject(each.vast_id, Fault.CLUSTER_UNREACHABLE)
    await scene.run("30m")
    await scene.edit(scene.fleet, {"annotations": {HALT_ANNOTATION: "all"}})
    await scene.until(lambda: all(phase(scene, e) == "Stopped" for e in rentals), "1h")
    scene.world.cluster_reachable = True
    for each in rentals:
        scene.workers.heal(each.vast_id)
    await scene.edit(scene.fleet, {"annotations": {HALT_ANNOTATION: None}})
    await scene.run("6h")
    assert scene.world.proofs_per_hour() == 90, scene.reason()


@scenario()
async def test_stopped_rentals_adopted_after_a_lost_etcd_are_not_condemned(scene):
    rentals = await scene.working(90, scaling=POOL)
    await scene.edit(scene.fleet, targetProofsPerHour=0)
    await scene.until(lambda: all(phase(scene, e) == "Stopped" for e in rentals), "5m")
    await lose_etcd(scene)
    await scene.apply(90, scaling=POOL)
    await scene.run("20m")
    assert not scene.calls("destroy")


@scenario()
async def test_a_cordon_is_lifted_after_a_lost_etcd(scene):
    await scene.working(90, demand=CURIO)
    scene.curio.post(2000)
    await scene.run("5m")
    await scene.edit(scene.fleet, targetProofsPerHour=45)
    await scene.until(lambda: cordoned(scene), "2m", step=1)
    await lose_etcd(scene)
    await scene.apply(90, demand=CURIO)
    await scene.run("3h")
    assert not cordoned(scene), scene.reason("AtCapacity")


@scenario()
async def test_nothing_goes_first_while_no_successor_can_launch(scene):
    (only,) = await scene.working(45, limits={"maxInstances": 1})
    await scene.edit(scene.fleet, worker={"envFrom": [{"secretRef": {"name": "typo"}}]})
    await scene.run("30m")
    assert only.vast_id in scene.vast.rentals, scene.reason()


@scenario()
async def test_release_does_not_let_a_held_destroy_through(scene):
    first, _ = await scene.working(90)
    scene.webhook = False
    await scene.edit(first, state="Destroyed", reason="Surplus")
    scene.webhook = True
    await scene.diagnose(first)
    await scene.run("1m")
    held = scene.instance(first.name)
    assert held.status.condition("Admitted").reason == "StillNeeded"
    await scene.cluster.patch(held, spec_patch(held.spec, in_fleet(held, None)))
    await scene.run("5m")
    assert first.vast_id in scene.vast.rentals


@scenario()
async def test_a_restart_keeps_a_persons_hold(scene):
    (only,) = await scene.working(45)
    await scene.edit(only, holdUntil=(scene.now() + timedelta(days=2)).isoformat())
    scene.workers.inject(only.vast_id, Fault.CUZK_CRASH)
    await scene.run("30m")
    assert scene.at_capacity()
    await scene.edit(scene.fleet, targetProofsPerHour=0)
    await scene.run("10m")
    assert only.vast_id in scene.vast.rentals


@scenario()
async def test_a_short_diagnosis_max_age_still_removes_a_hung_host(scene):
    first, _ = await scene.working(90, disruption={"diagnosisMaxAge": "5s"})
    scene.workers.inject(first.vast_id, Fault.HANG)
    await scene.run("2h")
    assert first.vast_id not in scene.vast.rentals


@scenario()
async def test_an_adopted_stopped_rental_is_not_condemned(scene):
    other = scene.vast.add_foreign_rental(running=False)
    await scene.apply(45)
    await scene.run("2m")
    hold = (scene.now() + timedelta(days=2)).isoformat()
    await scene.edit(scene.showing(other), fleet="mainnet", holdUntil=hold)
    await scene.run("1m")
    assert other in scene.vast.rentals


@scenario()
async def test_a_rental_adopted_by_a_suspended_fleet_does_not_blind_its_old_one(scene):
    (only,) = await scene.working(45, deletionPolicy="Retain")
    await scene.cluster.delete(scene.fleet)
    await scene.until(lambda: scene.fleet is None, "2m")
    await scene.apply(45, "other", suspend=True)
    await scene.edit(only, fleet="other")
    await scene.apply(45)
    await scene.run("30m")
    assert scene.reason() == "CapacityProjected"


@pytest.mark.parametrize("rest", ["1h", "2h10s"])
@scenario()
async def test_a_machine_resumed_after_an_hour_is_not_rebooted(scene, rest):
    await scene.working(45, scaling=POOL)
    await scene.edit(scene.fleet, targetProofsPerHour=0)
    await scene.run(rest)
    await scene.edit(scene.fleet, targetProofsPerHour=45)
    await scene.run("10m")
    assert [e.action for e in scene.vast.journal] == ["create", "stop", "start"]


@pytest.mark.parametrize("rest", ["2h45m", "2h45m20s"])
@scenario()
async def test_a_machine_halted_while_it_fetched_is_not_destroyed_by_unhalt(scene, rest):
    await scene.apply(45)
    await scene.run("30m")
    await scene.edit(scene.fleet, {"annotations": {HALT_ANNOTATION: "all"}})
    await scene.run(rest)
    await scene.edit(scene.fleet, {"annotations": {HALT_ANNOTATION: None}})
    await scene.run("10m")
    assert [e.action for e in scene.vast.journal] == ["create", "stop", "start"]
