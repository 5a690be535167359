"""The operator with the gateway as its witness, with and without Curio's database."""

import pytest

from provingfleet.api.curio import POREP, SNAP
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.gateway import BackendReport, GatewayReport, ReturnedRequest
from provingfleet.api.instance import VastInstance
from provingfleet.policy.demand.gateway import snapshot_of
from provingfleet.sandbox.curio import NODE, Layer
from provingfleet.sandbox.workers import CuzkFault, Fault
from tests.support.economy import COARSE
from tests.support.fleets import CURIO
from tests.support.rig import scenario

CUZK = {"mode": "Cuzk"}
FOLLOW = {"mode": "FollowDemand", "scaleDownAfter": "20m"}
either = pytest.mark.parametrize("demand", [{}, CURIO], ids=["gateway alone", "with database"])


def launches(scene):
    return len(scene.calls("create"))


def failed_attempts(scene):
    return scene.curio.books.failures[NODE]


@either
@scenario()
async def test_it_is_ready_at_the_gateway_and_its_rate_is_measured_there(scene, demand):
    (only,) = await scene.working(45, worker=CUZK, demand=demand)
    assert (only.status.machine.disk_gb, only.status.machine.parameters_gb) == (86, 47.24)
    assert scene.fleet.status.demand.state == "Idle"
    scene.curio.post(30)
    await scene.until(lambda: scene.fleet.status.demand.state == "Active", "2m")
    demand = scene.fleet.status.demand
    assert (demand.queued + demand.running, demand.live_provers) == (30, 1)
    assert demand.queued > demand.running > 0
    await scene.until(lambda: scene.instances[0].status.measured_proofs_per_hour, "40m")
    assert scene.instances[0].status.measured_proofs_per_hour == pytest.approx(45, rel=0.05)
    found = await scene.diagnose(only)
    assert (found.verdict, found.summary) == ("Healthy", "It is live at the gateway.")


@either
@scenario()
async def test_a_removal_drains_and_proves_nothing_twice(scene, demand):
    await scene.working(90, worker=CUZK, demand=demand)
    daemons = [scene.cuzk(each.vast_id) for each in scene.instances]
    scene.curio.post(20)
    await scene.run("3m")
    await scene.edit(scene.fleet, targetProofsPerHour=45)
    await scene.until(lambda: len(scene.instances) == 1, "15m")
    await scene.until(lambda: scene.curio.books.done[NODE] == 20)
    assert (sum(each.submitted for each in daemons), failed_attempts(scene)) == (20, 0)


@either
@scenario()
async def test_dead_workers_are_an_emergency_that_costs_curio_no_attempt(scene, demand):
    await scene.working(90, worker=CUZK, demand=demand)
    scene.curio.post(20)
    await scene.run("3m")
    for each in scene.instances:
        scene.vast.go_offline(each.vast_id)
    await scene.until(lambda: scene.fleet.status.holds("Emergency"), "6m")
    assert scene.fleet.status.demand.state == "WorkersDead"
    await scene.until(lambda: scene.curio.books.done[NODE] == 20)
    assert failed_attempts(scene) == 0


@scenario()
async def test_a_worker_that_is_known_to_be_down_does_not_pass_for_live(scene):
    (only,) = await scene.working(45, worker=CUZK)
    scene.curio.post(20)
    await scene.run("3m")
    scene.world.workers.inject(only.vast_id, Fault.GPU_LOST)
    await scene.diagnose(only)
    # The gateway gives it up after a minute, and the next poll shows that.
    await scene.until(lambda: scene.fleet.status.demand.state == "WorkersDead", "2m")


@scenario()
async def test_an_unreadable_gateway_is_unknown_and_removes_nothing(scene):
    scene.curio.post(200)
    await scene.apply(90, worker=CUZK, scaling=FOLLOW)
    await scene.until(lambda: scene.fleet.status.ready_instances == 2)
    scene.gateway.unreadable = True
    await scene.run("4h")
    status = scene.fleet.status
    assert (status.demand.state, scene.reason("DemandKnown")) == ("Unknown", "GatewayUnread")
    assert (status.ready_instances, status.desired_proofs_per_hour, launches(scene)) == (2, 90, 2)
    scene.gateway.unreadable = False
    await scene.until(lambda: not scene.instances, "2h")


@scenario()
async def test_restarts_of_the_gateway_and_broken_tunnels_disturb_no_machine(scene):
    (only,) = await scene.working(45, worker=CUZK)
    scene.curio.post(30)
    before = len(scene.cluster.events)
    for disturb in (scene.gateway.upgrade, scene.cuzk(only.vast_id).break_tunnel):
        await scene.run("7m")
        disturb()
    scene.gateway.crash()
    await scene.restart()
    await scene.run("1m")
    scene.gateway.start()
    await scene.until(lambda: scene.curio.books.done[NODE] == 30)
    assert [each.reason for each in scene.cluster.events[before:] if each.name == only.name] == []


@scenario()
async def test_follow_demand_grows_past_what_a_few_pending_calls_show(scene):
    scene.gateway.layer = Layer(max_pending=10)
    scene.curio.post(2000)
    await scene.apply(135, worker=CUZK, scaling=FOLLOW)
    await scene.until(lambda: scene.fleet.status.ready_instances == 3, "8h", step=60)
    assert launches(scene) == 3


@either
@pytest.mark.parametrize("fault", [CuzkFault.RUBBISH, CuzkFault.WRONG, CuzkFault.HANGS])
@scenario()
async def test_a_bad_host_is_replaced_and_the_honest_ones_stay(scene, demand, fault):
    bad, *honest = await scene.working(135, worker=CUZK, demand=demand)
    scene.curio.post(600)
    await scene.run("20m")

    def gone():
        if bad.vast_id in scene.world.proving and scene.cuzk(bad.vast_id).sound:
            scene.cuzk(bad.vast_id).inject(fault)
        return scene.instance(bad.name).finished

    await scene.until(gone, "4h", step=30)
    assert {each.name for each in honest} <= {each.name for each in scene.instances}
    assert (scene.curio.books.dropped, launches(scene)) == (0, 4)


@pytest.mark.parametrize(
    ("rejected", "wrong"),
    [(None, 2), ((), 0), ((130,), 1), ((130, 700), 2), ((130, 5000), 1)],
)
def test_curios_history_decides_whether_a_returned_request_was_a_wrong_proof(rejected, wrong):
    returned = [ReturnedRequest(id=f"porep-1000-{age}", age_seconds=age) for age in (100, 600)]
    backend = BackendReport(
        name="vast-7", vast_id=7, proofs=["PoRep"], live=True, suspended=True, returned=returned
    )
    report = GatewayReport(process="a", uptime_seconds=9000, backends=[backend])
    (prover,) = snapshot_of([report], rejected).provers
    assert (prover.wrong_proofs, prover.own_failed_tasks) == (wrong, wrong)
    assert prover.suspended == bool(wrong)


@pytest.mark.parametrize("scaling", [{}, FOLLOW], ids=["Fixed", "FollowDemand"])
@scenario()
async def test_a_fleet_rents_only_what_the_users_own_daemons_leave(scene, scaling):
    scene.gateway.add_backend("rack", 90)
    await scene.run("1m")
    scene.curio.post(60)
    await scene.apply(135, worker=CUZK, scaling=scaling)
    await scene.run("3h")
    assert (launches(scene), scene.curio.books.done[NODE]) == (0 if scaling else 1, 60)
    assert scene.fleet.status.own_proofs_per_hour == (None if scaling else 90)


@scenario()
async def test_an_own_daemon_that_comes_and_goes_is_made_up_for_once(scene):
    daemon = scene.gateway.add_backend("rack", 45)
    await scene.working(90, worker=CUZK)
    for _ in range(4):
        daemon.stop()
        await scene.run("15m")
        daemon.start(daemon.proofs)
        await scene.run("30m")
    assert (launches(scene), len(scene.instances)) == (2, 2)
    await scene.until(lambda: len(scene.instances) == 1, "1h")


@scenario()
async def test_own_daemons_count_for_one_fleet_only(scene):
    scene.gateway.add_backend("rack", 45)
    await scene.apply(45, worker=CUZK)
    await scene.run("1m")
    await scene.apply(45, "second", worker=CUZK)
    await scene.run("10m")
    rented = {
        each.name: scene.stored.count(VastInstance, each.name)
        for each in scene.stored.all(ProvingFleet)
    }
    assert rented == {"mainnet": 0, "second": 1}


@scenario()
async def test_backends_of_another_kind_do_not_hide_dead_workers(scene):
    scene.gateway.add_backend("rack", 45)
    (only,) = await scene.working(45, worker=CUZK | {"proofs": ["Snap"]})
    scene.vast.go_offline(only.vast_id)
    scene.curio.post(3, SNAP)
    scene.curio.post(3, POREP)
    await scene.until(lambda: scene.fleet.status.demand.state == "WorkersDead", "6m")


@pytest.mark.parametrize(("old", "new"), [("Curio", "Cuzk"), ("Cuzk", "Curio")])
@scenario()
async def test_a_change_of_mode_is_a_roll_that_loses_no_proof(scene, old, new):
    await scene.working(90, worker={"mode": old}, demand=CURIO)
    scene.curio.post(600)
    await scene.edit(scene.fleet, worker={"mode": new})
    if new == "Curio":
        await scene.edit(scene.fleet, worker={"disk": None})

    def rolled():
        assert scene.fleet.status.ready_instances >= 2
        return [each.status.mode for each in scene.instances] == [new, new]

    await scene.until(rolled, "10h", step=60)
    assert (launches(scene), sum(scene.curio.books.lost.values())) == (4, 0)


@scenario()
async def test_a_rental_made_for_mode_cuzk_never_gets_the_secrets_of_mode_curio(scene):
    await scene.apply(45, worker=CUZK)
    await scene.until(lambda: scene.vast.rentals, step=0.1)
    (first,) = scene.instances
    secrets = [{"secretRef": {"name": "curio"}}]
    await scene.edit(scene.fleet, worker={"mode": "Curio", "envFrom": secrets, "disk": None})
    await scene.until(lambda: scene.instance(first.name).finished, "20m")
    await scene.until(scene.at_capacity)
    assert [each.status.mode for each in scene.instances] == ["Curio"]


@scenario(options=COARSE)
async def test_failures_that_are_merely_forgotten_do_not_close_the_breaker(scene):
    await scene.working(45, worker=CUZK)
    scene.curio.fail_all("error: no input")
    opened = set()
    for _ in range(11):
        scene.curio.post(3)
        await scene.run("1h")
        breaker = scene.fleet.status.circuit_breaker
        opened |= {breaker.since} if breaker else set()
    assert len(opened) == 1
