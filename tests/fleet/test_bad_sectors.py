"""A fault that travels with the work is told as the sector's, before Curio drops the sector."""

import pytest

from tests.support.fleets import CURIO
from tests.support.rig import scenario

INVALID = "error: cuzk porep proof failed to validate"


def told(scene):
    return [line for line in scene.alerts.sent if line.startswith("[SectorsFailing]")]


async def watching(scene, provers=3):
    """A fleet that rents nothing, so that only the work's faults are in play."""
    for number in range(provers):
        scene.curio.add_prover(f"own-{number}", 45)
    await scene.apply(0, demand=CURIO)
    await scene.run("2m")


@pytest.mark.parametrize("task", ["PoRep", "UpdateProve"])
@pytest.mark.parametrize(("provers", "good"), [(1, 0), (3, 0), (3, 60)])
@scenario()
async def test_a_bad_sector_is_named_before_curio_drops_it(scene, task, provers, good):
    await watching(scene, provers)
    sector = scene.curio.post_bad(INVALID, task)
    scene.curio.post(good, task)
    await scene.until(lambda: told(scene), "1h")
    assert not scene.curio.books.dropped
    assert str(sector) in told(scene)[0]
    assert scene.fleet.status.demand.failing_sectors == [str(sector)]
    await scene.until(lambda: "SectorsDropped" in scene.fleet.status.alerts, "2h", step=60)
    assert (scene.fleet.status.demand.failing, len(told(scene))) == (0, 1)


@scenario()
async def test_many_bad_sectors_are_counted_and_five_are_named_through_an_outage(scene):
    await watching(scene)
    for _ in range(8):
        scene.curio.post_bad(INVALID)
    scene.curio.post(200)
    await scene.until(lambda: scene.fleet.status.demand.failing == 8 and told(scene), "1h")
    assert scene.fleet.status.demand.failing_sectors == [f"f01000/{n}" for n in range(1, 6)]
    scene.curio.outage()
    await scene.run("20m")
    assert "SectorsFailing" in scene.fleet.status.alerts


@pytest.mark.parametrize("span", ["3m", "1h"])
@scenario()
async def test_no_sector_is_blamed_while_everything_fails_nor_as_it_recovers(scene, span):
    await watching(scene)
    scene.curio.post(60)
    await scene.run("15m")
    scene.curio.fail_all("error: cannot draw randomness from the future")
    await scene.run(span)
    scene.curio.post(5)
    await scene.run("1m")
    scene.curio.fail_all(None)
    await scene.run("30m")
    assert scene.curio.books.failures.total() > 100
    assert not told(scene)


@scenario()
async def test_no_sector_is_blamed_for_broken_machines(scene):
    await watching(scene)
    scene.curio.post(60)
    await scene.run("5m")
    scene.curio.fail_tasks("own-0")
    scene.curio.fail_tasks("own-1")
    await scene.run("30m")
    assert scene.curio.books.failures.total() > 100 and scene.curio.books.done["own-2"] > 10
    assert not told(scene)
