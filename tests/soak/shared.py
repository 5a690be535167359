"""Faults that strike sound machines. Each lasts as long as the block that it is entered for."""

import asyncio
from contextlib import contextmanager

from tests.soak import words


@contextmanager
def tasks_fail_everywhere(scene, truth, chance):
    scene.curio.fail_all(f"error: {words.error(chance)}")
    yield
    scene.curio.fail_all(None)


@contextmanager
def curio_exits_everywhere(scene, truth, chance):
    scene.world.curio_error = words.error(chance)
    yield
    scene.world.curio_error = None


@contextmanager
def bad_sectors(scene, truth, chance):
    async def post():
        while True:
            scene.curio.post_bad(f"error: {words.error(chance)}", task=truth.task)
            await asyncio.sleep(chance.uniform(1, 8) * 3600)

    posting = asyncio.create_task(post())
    yield
    posting.cancel()


@contextmanager
def operator_cut_off(scene, truth, chance):
    database_too = chance.random() < 0.5
    scene.world.operator_cut_off = True
    if database_too:
        scene.curio.outage()
    yield
    scene.world.operator_cut_off = False
    if database_too:
        scene.curio.outage(False)


@contextmanager
def cluster_down(scene, truth, chance):
    what = chance.choice(("cluster_reachable", "storage_reachable"))
    setattr(scene.world, what, False)
    yield
    setattr(scene.world, what, True)


FAULTS = (
    tasks_fail_everywhere,
    curio_exits_everywhere,
    bad_sectors,
    operator_cut_off,
    cluster_down,
)


async def last(fault, seconds, scene, truth, chance):
    spell = truth.begin(fault.__name__, shared=True)
    with fault(scene, truth, chance):
        await asyncio.sleep(seconds)
    truth.end(spell)
