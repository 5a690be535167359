"""An instance's milestone conditions, and whose it is."""

import asyncio

from provingfleet.api.instance import VastInstance
from provingfleet.sandbox.virtual_time import run_virtual
from tests.support.fleets import CURIO
from tests.support.rig import Scene, scenario

MILESTONES = ("Launched", "Registered", "Ready", "Drifted")


async def life():
    """One instance as the controllers store it: starting, working, drifted and gone."""
    async with Scene() as scene:
        await scene.apply(45, demand=CURIO)
        await scene.run("10m")
        stages = scene.instances
        name = stages[0].name
        await scene.until(scene.at_capacity)
        stages.append(scene.instance(name))
        await scene.edit(scene.fleet, worker={"image": "example/curio-cuzk:2"})
        await scene.run("2m")
        stages.append(scene.instance(name))
        await scene.until(lambda: scene.instance(name).finished)
        return [*stages, scene.instance(name)]


async def test_kubectl_waits_for_each_milestone(control_plane, cluster):
    stages = await asyncio.to_thread(run_virtual, life())
    instance = await cluster.create(
        VastInstance(metadata={"name": stages[0].name}, spec=stages[0].spec)
    )

    def met(condition):
        # With no timeout, kubectl looks once.
        asked = (f"vi/{instance.name}", f"--for=condition={condition}", "--timeout=0")
        waited = control_plane.kubectl("wait", "-n", cluster.namespace, *asked, check=False)
        return waited.returncode == 0

    seen = []
    for stage in stages:
        instance = await cluster.write_status(instance, stage.status)
        seen.append([each for each in MILESTONES if met(each)])
    assert seen == [
        ["Launched"],
        ["Launched", "Registered", "Ready"],
        ["Launched", "Registered", "Ready", "Drifted"],
        ["Launched", "Registered"],
    ]


@scenario()
async def test_each_ownership_is_shown_and_outlasts_a_restart(scene):
    async def shown():
        await scene.run("2m")
        before = [scene.showing(each).status.ownership for each in ids]
        await scene.restart()
        await scene.run("2m")
        assert [scene.showing(each).status.ownership for each in ids] == before
        return before

    by_hand = scene.vast.add_foreign_rental("notebook")
    first, second = await scene.working(90, deletionPolicy="Retain")
    ids = by_hand, first.vast_id, second.vast_id
    assert await shown() == ["Foreign", "Managed", "Managed"]
    await scene.edit(first, fleet=None)
    assert await shown() == ["Foreign", "Released", "Managed"]
    await scene.cluster.delete(scene.fleet)
    assert await shown() == ["Foreign", "Released", "Orphaned"]
    await scene.apply(135)
    assert await shown() == ["Foreign", "Released", "Managed"]
    await scene.edit(first, fleet="mainnet")
    assert await shown() == ["Foreign", "Managed", "Managed"]
