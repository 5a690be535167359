"""The filters that say whom a fleet trusts also apply to the machines that it has."""

import pytest

from provingfleet.api.grant import Action
from provingfleet.api.instance import VastInstance
from provingfleet.policy.market.offers import rank
from provingfleet.policy.market.rates import MachineStats
from provingfleet.policy.planner.preview import applied, preview
from provingfleet.sandbox.vast import FixedMarket
from tests.support.economy import COARSE, ever_rented, held, lowest_capacity, offer
from tests.support.fleets import make_fleet
from tests.support.rig import refusal, scenario

NOT_CN = {"excludeCountries": ["cn"]}
SECRET = {"envFrom": [{"secretRef": {"name": "worker"}}]}


def mixed():
    doubtful = {"country": "CN", "verified": False, "gpu_name": "RTX 5090"}
    return FixedMarket(
        [offer(1, 0.48, **doubtful), offer(2, 0.49, **doubtful), offer(3, 0.5), offer(4, 0.5)]
    )


def record_configs(scene):
    """The offers whose rentals are sent a configuration from now on."""
    workers, sent = scene.replicas[0].manager.clients.workers, []
    configure = workers.configure

    async def recording(target, config):
        sent.append(scene.vast.rentals[config.vast_id].offer.id)
        await configure(target, config)

    workers.configure = recording
    return sent


async def store_as_first_release(scene, **forgotten):
    for each in scene.instances:
        machine = each.status.machine.but(verified=None, **forgotten)
        await scene.cluster.write_status(each, each.status.but(machine=machine))


@pytest.mark.parametrize(
    "filters", [NOT_CN, {"countries": ["US"]}, {"verified": True}, {"gpuNames": ["4090"]}], ids=str
)
@scenario(mixed, options=COARSE)
async def test_machines_that_are_ruled_out_are_rolled_within_the_budget(scene, filters):
    await scene.working(90)
    await scene.edit(scene.fleet, offers=filters)
    await scene.run("5m")
    assert [each.status.drift for each in scene.instances] == ["RuledOut", "RuledOut", None]
    assert await lowest_capacity(scene, lambda: held(scene) == [3, 4]) == 90


@scenario(mixed, options=COARSE)
async def test_other_filters_replace_nothing(scene):
    await scene.working(90)
    await scene.edit(scene.fleet, offers={"minCuda": 13, "minCores": 64, "minReliability": 1})
    await scene.run("30m")
    assert [each.status.drift for each in scene.instances] == [None, None]


@scenario(mixed, options=COARSE)
async def test_a_rotated_secret_does_not_reach_a_machine_that_is_ruled_out(scene):
    scene.cluster.secrets["worker"] = {"TOKEN": "the-first-token"}
    await scene.working(180, worker=SECRET)
    sent = record_configs(scene)
    await scene.edit(scene.fleet, offers=NOT_CN)
    scene.cluster.secrets["worker"] = {"TOKEN": "the-second-token"}
    await scene.run("1h")
    assert (sorted(sent), held(scene)) == ([3, 4], [1, 2, 3, 4])


@scenario(mixed)
async def test_one_that_waits_for_its_first_configuration_gets_none_and_goes(scene):
    del scene.world.market.listed[2:]  # It must not wait for a successor.
    sent = record_configs(scene)
    await scene.apply(45)
    await scene.until(lambda: held(scene), step=1)
    await scene.edit(scene.fleet, offers=NOT_CN)
    await scene.until(lambda: not held(scene), "10m")
    await scene.run("1h")
    assert (sent, ever_rented(scene)) == ([], [1])


@scenario(mixed, options=COARSE)
async def test_a_stopped_machine_that_is_ruled_out_is_not_resumed(scene):
    await scene.working(45, scaling={"keepStoppedFor": "6h"})
    await scene.edit(scene.fleet, targetProofsPerHour=0)
    await scene.until(lambda: scene.instances[0].status.phase == "Stopped")
    (stopped,) = scene.instances
    await scene.edit(scene.fleet, targetProofsPerHour=45, offers=NOT_CN)
    assert "excludeCountries" in await refusal(scene.edit(stopped, state="Running"))
    await scene.until(lambda: held(scene) == [3], "20m")
    assert not any(each.reason == "ResumeGranted" for each in scene.cluster.events)


@scenario(mixed, options=COARSE)
async def test_plan_shows_the_roll(scene):
    await scene.working(90)
    fleet, now = applied(scene.fleet, make_fleet(90, offers={"verified": True})), scene.now()
    stats = MachineStats([], now)
    ranking = rank(scene.vast.on_offer(), fleet.spec, stats, now)
    moves = preview(fleet, list(scene.stored.all(VastInstance)), ranking, stats, now).moves
    assert [each.action for each in moves] == [Action.LAUNCH, Action.DESTROY] * 2
    assert "RuledOut" in moves[0].why


@scenario(mixed, options=COARSE)
async def test_what_was_never_recorded_rules_nothing_out(scene):
    await scene.working(90)
    await store_as_first_release(scene, country=None)
    await scene.run("5m")
    await scene.edit(scene.fleet, offers={"verified": True, "countries": ["US"]})
    await scene.run("1h")
    assert ever_rented(scene) == [1, 2]


@scenario(mixed, options=COARSE)
async def test_a_filter_from_before_the_upgrade_applies_only_once_it_is_edited(scene):
    await scene.working(90, offers={"excludeCountries": ["KP"]})
    await store_as_first_release(scene, country="KP")
    await scene.restart()
    await scene.edit(scene.fleet, offers={"gpuNames": ["4090", "5090"]})
    await scene.run("1h")
    assert ever_rented(scene) == [1, 2]
    await scene.edit(scene.fleet, offers={"excludeCountries": ["KP", "CN"]})
    await scene.until(lambda: held(scene) == [3, 4])
