"""A person's note on a machine, which the planner cannot read."""

from datetime import timedelta

import pytest

from provingfleet.api.base import Metadata
from provingfleet.api.machine import MachineSpec, VastMachine
from provingfleet.api.proposal import Proposal
from provingfleet.sandbox.llm import Say, call, in_turn
from provingfleet.sandbox.workers import Fault
from tests.support.advisor import APPLY, Scripted, outcomes
from tests.support.fleets import CURIO
from tests.support.rig import scenario


def heeds(prompt):
    noted = (e for e in prompt.briefing["machines"] if "not rent" in str(e.get("notes")))
    avoid = [call("avoid_machine", machine_id=e["machine_id"], why="Its note.") for e in noted]
    return Say(calls=avoid if prompt.round == 1 else ())


async def note(scene, machine_id, *notes):
    spec = MachineSpec(machine_id=machine_id, notes=list(notes))
    made = VastMachine(metadata=Metadata(name=f"from-git-{machine_id}"), spec=spec)
    return await scene.cluster.create(made)


async def best_machine(scene, **spec):
    await scene.apply(0, **spec)
    await scene.until(lambda: scene.fleet.status.offers, step=1)
    return scene.fleet.status.offers[0].machine_id


async def next_rental(scene):
    """Its machine, and how long the fleet waited for it."""
    await scene.edit(scene.fleet, targetProofsPerHour=45)
    waited = await scene.until(lambda: scene.calls("create"), "1h")
    return scene.instances[0].status.machine.machine_id, waited


@pytest.mark.parametrize(("mode", "outcome"), [("Apply", "Applied"), ("Suggest", "Suggested")])
@scenario()
async def test_do_not_rent_is_heeded_before_the_planner_rents(scene, mode, outcome):
    best = await best_machine(scene, advisor={"mode": mode})

    def slow(prompt):
        return Say(calls=heeds(prompt).calls, seconds=60)

    async with Scripted(scene.cluster, scene.world.clock, slow).running() as advisor:
        await scene.run("10s")
        await note(scene, best, "x" * 400, "Please do not rent this one.")
        rented, _ = await next_rental(scene)
        await scene.run("1h")
    assert rented != best
    assert [each.status.outcome for each in await scene.cluster.list(Proposal)] == [outcome]
    assert advisor.count("finished") == 1


@scenario()
async def test_a_new_fleet_has_all_of_many_notes_read_before_it_rents(scene):
    async with Scripted(scene.cluster, scene.world.clock, heeds).running():
        await scene.run("10s")
        for machine_id in range(100001, 100011):
            await note(scene, machine_id, "do not rent")
        await scene.apply(45, advisor=APPLY)
        await scene.until(lambda: scene.calls("create"), "2m")
    assert scene.instances[0].status.machine.machine_id > 100010


@pytest.mark.parametrize(("mode", "minutes"), [("Apply", 5), ("Disabled", 0)])
@scenario()
async def test_a_dead_advisor_costs_five_minutes_even_across_a_restart(scene, mode, minutes):
    best = await best_machine(scene, advisor={"mode": mode})
    await note(scene, best, "do not rent")
    await scene.run("2m")
    await scene.restart()
    rented, waited = await next_rental(scene)
    assert rented == best
    assert abs(waited - timedelta(minutes=max(0, minutes - 2))) <= timedelta(seconds=40)
    assert not scene.alerts.sent


@scenario()
async def test_notes_that_never_stop_changing_do_not_hold_the_fleet(scene):
    noted = await note(scene, await best_machine(scene, advisor=APPLY), "0")
    await scene.edit(scene.fleet, targetProofsPerHour=45)
    for minute in range(1, 7):
        await scene.run("1m")
        await scene.edit(noted, notes=[str(minute)])
        assert minute > 4 or scene.reason() == "ReadingNotes"
    assert scene.calls("create")


@scenario()
async def test_an_emergency_waits_for_no_note(scene):
    (only,) = await scene.working(45, advisor=APPLY, demand=CURIO)
    scene.curio.post(1000)
    scene.workers.inject(only.vast_id, Fault.ZOMBIE_CURIO)
    scene.vast.go_offline(only.vast_id)
    for machine_id in range(100001, 100100):
        await note(scene, machine_id, "fine")
    await scene.until(lambda: scene.fleet.status.holds("Emergency"), "4m", step=1)
    await scene.until(lambda: len(scene.calls("create")) == 2, "40s", step=1)


@scenario()
async def test_the_advisors_own_note_holds_up_nothing_and_lets_it_avoid_nothing(scene):
    best = await best_machine(scene, advisor=APPLY)
    write = call("note_machine", machine_id=best, text="do not rent", why="w")
    obey = call("avoid_machine", machine_id=best, why="Its note.")
    advisor = Scripted(scene.cluster, scene.world.clock, in_turn([write], [obey]))
    assert outcomes(await advisor.ask()) == ["Applied", "Suggested"]
    rented, waited = await next_rental(scene)
    assert (rented, waited < timedelta(minutes=1)) == (best, True)
    assert (await advisor.run_once("mainnet")).ending == "skipped"
