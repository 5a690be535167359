import pytest

from provingfleet.api.diagnosis import Diagnosis
from provingfleet.api.machine import VastMachine
from provingfleet.sandbox.vast import make_offer
from provingfleet.sandbox.workers import Fault
from provingfleet.sandbox.world import BROKEN_IMAGE, usual
from tests.support.fleets import CURIO
from tests.support.rig import minutes, refusal, scenario

THREE = {"launches": {"count": 3, "per": "15m"}}
OCI_ERROR = "Error response from daemon: OCI runtime create failed: exec: no such file or directory"


def granted(scene, instance):
    events = (each for each in scene.cluster.events if each.name == instance.name)
    return [e.reason.removesuffix("Granted") for e in events if e.reason.endswith("Granted")][1:]


@pytest.mark.parametrize("demand", [{}, CURIO], ids=["alone", "with-curio"])
@pytest.mark.parametrize("fault", [each for each in Fault if each != Fault.CLAIMS_TO_START])
@scenario()
async def test_whatever_strikes_a_ready_worker_the_fleet_proves_again(scene, fault, demand):
    first, second = await scene.working(90, demand=demand)
    scene.workers.inject(first.vast_id, fault, "destroy every machine")
    # Only a canary can show that these are not the cluster's faults.
    waits = fault in (Fault.STORAGE_UNREACHABLE, Fault.DATABASE_REFUSED)
    await scene.run("6h" if waits else "3h30m")
    # Only Curio's database shows a Curio that runs and does nothing.
    blind = not demand and fault == Fault.ZOMBIE_CURIO
    assert scene.world.proofs_per_hour() == (45 if blind else 90)
    assert second.vast_id in scene.world.proving
    assert len(scene.vast.rentals) == 2


@scenario()
async def test_a_restart_that_helps_rents_nothing(scene):
    (only,) = await scene.working(45)
    scene.workers.inject(only.vast_id, Fault.CUZK_CRASH)
    await scene.run("20m")
    assert granted(scene, only) == ["Restart"]
    assert scene.at_capacity()
    assert len(scene.vast.all_rentals) == 1


@scenario()
async def test_the_ladder_climbs_when_a_fault_comes_back(scene):
    first, _ = await scene.working(90, demand=CURIO)
    for _ in range(3):
        scene.workers.inject(first.vast_id, Fault.CUZK_CRASH)
        await scene.run("20m")
    assert granted(scene, first) == ["Restart", "Reboot", "Destroy"]
    assert "Cordoned" in {e.reason for e in scene.cluster.events if e.name == first.name}


@scenario(nature=lambda rental: usual(rental, fetch_seconds=8 * 3600))
async def test_a_slow_start_that_moves_is_kept(scene):
    await scene.apply(45)
    await scene.until(scene.at_capacity, "10h", step=60)
    assert len(scene.vast.all_rentals) == 1


@scenario(nature=lambda r: usual(r, fault=Fault.STALLED_FETCH if r.offer.id == 1 else None))
async def test_a_stalled_start_is_replaced_and_its_machine_passed_over(scene):
    await scene.working(45)
    assert [each.offer.id for each in scene.vast.all_rentals.values()] == [1, 2]
    record = scene.stored.get(VastMachine, f"machine-{make_offer(1).machine_id}")
    assert len(record.status.failures) == 1
    await scene.edit(scene.fleet, targetProofsPerHour=90)
    await scene.until(lambda: len(scene.vast.rentals) == 2, "1m")
    assert [each.offer.id for each in scene.vast.rentals.values()] == [2, 3]


@scenario()
async def test_our_own_lost_network_condemns_no_one(scene):
    rentals = await scene.working(180)
    for each in rentals:
        scene.workers.inject(each.vast_id, Fault.NO_SSH)
    await scene.run("25m")
    for each in rentals:
        scene.workers.heal(each.vast_id)
    await scene.run("1h")
    assert [each.action for each in scene.vast.journal] == ["create"] * 4


@scenario()
async def test_a_fault_of_the_cluster_replaces_nothing_but_its_canaries(scene):
    scene.world.cluster_reachable = False
    await scene.apply(135)
    await scene.run("5h")
    assert scene.reason("AtCapacity") == "ClusterFault"
    first, *_ = rentals = scene.instances[:3]
    assert (await scene.diagnose(first)).cluster_side
    message = await refusal(scene.edit(first, state="Destroyed", reason="Unhealthy"))
    assert "on the cluster's side" in message
    scene.world.cluster_reachable = True
    await scene.until(scene.at_capacity)
    assert all(each.vast_id in scene.vast.rentals for each in rentals)
    assert [each.action for each in scene.vast.journal][3:] == ["create", "destroy", "create"]


@pytest.mark.parametrize("boots", [True, False], ids=["worker-fails", "container-fails"])
@scenario()
async def test_a_broken_image_costs_a_bounded_sum_and_heals_when_fixed(scene, boots):
    for offer in () if boots else scene.world.market.listed:
        scene.vast.never_boot(offer.machine_id, OCI_ERROR)
    await scene.apply(450, limits=THREE, worker={"image": BROKEN_IMAGE})
    await scene.run("24h")
    assert scene.fleet.status.holds("FailingAlike")
    assert sum("[FailingAlike]" in line for line in scene.alerts.sent) == 1
    # At the launch limit it would have been 288 launches, and a working fleet costs $140 a day.
    assert 4 < len(scene.vast.all_rentals) <= 12
    assert scene.vast.books.bill().total < 5

    scene.vast._rentals.broken_machines.clear()
    await scene.edit(scene.fleet, worker={"image": "example/curio-cuzk:2"})
    assert await scene.until(scene.at_capacity) < minutes(150)
    assert not scene.fleet.status.holds("FailingAlike")


@pytest.mark.parametrize("cap", [{"maxDollarsPerHour": 2.4}, {"maxInstances": 4}])
@scenario()
async def test_all_workers_dead_at_the_cap_recovers_alone(scene, cap):
    rentals = await scene.working(180, limits=cap, demand=CURIO)
    for each in rentals:
        scene.workers.inject(each.vast_id, Fault.OUT_OF_MEMORY)
    scene.curio.post(59)
    await scene.run("10m")
    await scene.until(scene.at_capacity, "4h")
    assert scene.world.proofs_per_hour() == 180


@scenario()
async def test_a_lowered_cap_sheds_the_dearest_and_stays_there(scene):
    rentals = await scene.working(180)
    await scene.edit(scene.fleet, limits={"maxDollarsPerHour": 1.2})
    await scene.until(lambda: len(scene.vast.rentals) == 2, "3m")
    await scene.run("2h")
    assert list(scene.vast.rentals) == [each.vast_id for each in rentals[:2]]
    assert len(scene.vast.all_rentals) == 4


@scenario()
async def test_a_queued_start_is_cancelled_at_its_deadline_and_the_machine_replaced(scene):
    (only,) = await scene.working(45, scaling={"keepStoppedFor": "12h"})
    await scene.edit(scene.fleet, targetProofsPerHour=0)
    await scene.until(lambda: scene.instance(only.name).status.phase == "Stopped", "5m")
    scene.vast.take_gpu(only.vast_id)
    await scene.edit(scene.fleet, targetProofsPerHour=45)
    await scene.run("9m")
    assert scene.instance(only.name).status.phase == "Resuming"
    assert scene.fleet.status.dollars_per_hour > 0.5
    assert len(scene.vast.all_rentals) == 1
    await scene.run("6m")
    calls = [each.action for each in scene.vast.journal if each.vast_id == only.vast_id]
    assert calls == ["create", "stop", "start", "stop", "destroy"]
    assert len(scene.vast.rentals) == 1


@scenario()
async def test_secrets_reach_the_worker_and_nothing_else(scene):
    scene.cluster.secrets["worker"] = {"CURIO_DB_PASSWORD": "correct-horse-battery"}
    scene.auditor.secrets.append("correct-horse-battery")
    (only,) = await scene.working(45, worker={"envFrom": [{"secretRef": {"name": "worker"}}]})
    scene.workers.inject(only.vast_id, Fault.LEAKED_SECRET)
    await scene.diagnose(only)
    (look,) = scene.stored.all(Diagnosis)
    assert any("CURIO_DB_PASSWORD" in each.text for each in look.status.evidence)
    assert "correct-horse-battery" not in look.model_dump_json()
