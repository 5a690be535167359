"""What `status` and `plan` say of a fleet in each state, with the controllers in virtual time."""

from provingfleet.api.grant import Action
from provingfleet.api.ledger import Ledger
from provingfleet.cli.liveness import Liveness, OperatorState
from provingfleet.cli.plugin import status
from provingfleet.clients.cluster import RefusedError
from provingfleet.policy.market.offers import Ranking
from provingfleet.policy.market.rates import MachineStats
from provingfleet.policy.planner.preview import applied, preview
from tests.support.economy import COARSE
from tests.support.fleets import CURIO, make_fleet
from tests.support.history import session_of
from tests.support.rig import scenario

ALIVE = Liveness(state=OperatorState.WORKING, message="")
NEW_IMAGE = {"image": "example/curio-cuzk:2"}


async def shown(scene):
    data, lines = await status._overview(session_of(scene), None, ALIVE)
    return data["fleets"][0], "\n".join(lines)


async def reasons(scene):
    data, _ = await shown(scene)
    return [[each["reason"] for each in data[key]] for key in ("blockers", "underWay")]


@scenario(options=COARSE)
async def test_a_cold_start_names_what_is_coming_and_its_verdict_ends_with_it(scene):
    scene.curio.post(59)
    await scene.apply(90, demand=CURIO)
    await scene.run("20m")
    _, text = await shown(scene)
    assert "No worker yet: 59 queued" in text and "2 machines are on their way" in text
    assert await reasons(scene) == [[], ["Starting"]]
    first = scene.instances[0]
    await scene.diagnose(first)
    await scene.run("1m")
    assert scene.instance(first.name).status.verdict == "Starting"
    await scene.until(scene.at_capacity)
    after = scene.instance(first.name).status
    assert (after.diagnosis.verdict, after.verdict) == ("Starting", None)
    assert "Starting" not in (await shown(scene))[1]


@scenario(options=COARSE)
async def test_a_roll_is_not_blocked_even_above_the_target(scene):
    await scene.working(135, disruption={"budget": "10%"})
    await scene.edit(scene.fleet, worker=NEW_IMAGE)
    await scene.run("10m")
    assert await reasons(scene) == [[], ["Rolling"]]
    assert "replaces mainnet-" in (await shown(scene))[1]
    await scene.edit(scene.fleet, targetProofsPerHour=20)
    while scene.reason("Drifted"):
        await scene.run("2m")
        assert (await reasons(scene))[0] == []


@scenario(options=COARSE)
async def test_a_cap_blocks_and_names_a_value_that_does(scene):
    await scene.apply(90, limits={"maxDollarsPerHour": 0.6})
    await scene.run("10m")
    [blocker] = (await shown(scene))[0]["blockers"]
    enough = blocker["message"].partition("Raise limits.maxDollarsPerHour to ")[2].partition(",")[0]
    await scene.edit(scene.fleet, limits={"maxDollarsPerHour": float(enough)})
    await scene.run("10m")
    assert (len(scene.instances), (await reasons(scene))[0]) == (2, [])


@scenario(options=COARSE)
async def test_a_lowered_cap_is_named_as_the_reason_throughout(scene):
    await scene.working(180)
    lowered = make_fleet(180, limits={"maxDollarsPerHour": 0.6})
    now, seen = scene.now(), set()
    market = Ranking(now, tuple(scene.fleet.status.offers), {})
    tried = applied(scene.fleet, lowered), scene.instances, market, MachineStats([], now), now
    assert preview(*tried).blocker.reason == "SpendLimit"
    scene.cluster.subscribe(lambda *_: seen.add(scene.reason()))
    await scene.edit(scene.fleet, limits={"maxDollarsPerHour": 0.6})
    await scene.run("10m")
    assert seen == {"CapacityProjected", "OverLimit", "SpendLimit"}
    assert "Blocked   SpendLimit: the fleet costs" in (await shown(scene))[1]


@scenario(options=COARSE)
async def test_a_roll_that_waits_for_the_launch_limit_is_under_way(scene):
    await scene.working(45, limits={"launches": {"count": 1, "per": "6h"}})
    await scene.edit(scene.fleet, worker=NEW_IMAGE)
    await scene.run("5m")
    assert await reasons(scene) == [[], ["RateLimited"]]


@scenario(options=COARSE)
async def test_a_stopped_rental_is_priced_by_its_disk_and_goes_for_its_drift(scene):
    pool = {"scaling": {"keepStoppedFor": "6h"}}
    await scene.working(90, **pool)
    await scene.edit(scene.fleet, targetProofsPerHour=45)
    await scene.until(lambda: any(each.status.phase == "Stopped" for each in scene.instances))
    [stopped] = [each for each in scene.instances if each.status.phase == "Stopped"]
    machine, now = stopped.status.machine, scene.now()

    def first_move(changed):
        market = Ranking(now, tuple(scene.fleet.status.offers), {})
        fleet = applied(scene.fleet, changed)
        result = preview(fleet, scene.instances, market, MachineStats([], now), now)
        total = sum(each.more_dollars_per_hour for each in result.moves)
        assert round(total, 4) == result.more_dollars_per_hour
        return next(each for each in result.moves if each.instance == stopped.name)

    gone = first_move(make_fleet(45, worker=NEW_IMAGE, **pool))
    assert (gone.action, gone.why) == (Action.DESTROY, "stopped, and drifted: WorkerChanged")
    assert gone.more_dollars_per_hour == -machine.stopped_dollars_per_hour
    gpu = round(machine.dollars_per_hour - machine.stopped_dollars_per_hour, 4)
    assert first_move(make_fleet(90, **pool)).more_dollars_per_hour == gpu


@scenario(options=COARSE)
async def test_without_the_ledger_rentals_are_looked_after_and_none_is_added(scene):
    await scene.working(90)
    usual = scene.cluster.list

    async def refusing(kind):
        if kind is Ledger:
            raise RefusedError(403, "ledgers.provingfleet.io is forbidden")
        return await usual(kind)

    scene.cluster.list = refusing
    await scene.restart()
    await scene.edit(scene.fleet, targetProofsPerHour=180)
    await scene.run("10m")
    assert (len(scene.instances), (await reasons(scene))[0]) == (2, ["HalfUpgraded"])
    await scene.cluster.delete(scene.fleet)
    await scene.until(lambda: scene.fleet is None, "1h")
    assert not scene.vast.rentals


@scenario(options=COARSE)
async def test_what_a_deleted_fleet_retains_is_still_shown(scene):
    [kept] = await scene.working(45, deletionPolicy="Retain")
    await scene.cluster.delete(scene.fleet)
    await scene.until(lambda: scene.fleet is None)
    data, lines = await status._overview(session_of(scene), None, ALIVE)
    assert [each["vastId"] for each in data["untracked"]] == [kept.vast_id]
    assert lines[0] == "There is no ProvingFleet."


@scenario(options=COARSE)
async def test_the_drain_of_a_deleted_fleet_is_no_emergency(scene):
    await scene.working(90, demand=CURIO, worker={"mode": "Cuzk"})
    scene.curio.post(600)
    await scene.run("10m")
    seen = set()
    scene.cluster.subscribe(lambda *_: scene.fleet and seen.add(scene.reason("Emergency")))
    await scene.cluster.delete(scene.fleet)
    assert await reasons(scene) == [[], ["Deleting"]]
    await scene.until(lambda: scene.fleet is None)
    assert seen == {"NoEmergency"}
