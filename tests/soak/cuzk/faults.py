"""What befalls daemons and the gateway. Each is given the scene, the truth, dice and its length."""

import asyncio
from contextlib import contextmanager

from provingfleet.api.curio import SNAP
from provingfleet.sandbox.workers import CuzkFault
from tests.soak import shared, words
from tests.soak.cuzk.setting import OWN

_UNSEEN_IN_SNAP = (CuzkFault.WRONG, CuzkFault.RUBBISH)
_MOST_HICCUPS = 12


@contextmanager
def gateway_unreadable(scene, truth, chance):
    scene.gateway.unreadable = True
    yield
    scene.gateway.unreadable = False


@contextmanager
def gateway_down(scene, truth, chance):
    scene.gateway.crash()
    yield
    if not scene.gateway.processes:
        scene.gateway.start()


@contextmanager
def gateway_cut_off(scene, truth, chance):
    operator_too = chance.random() < 0.5
    scene.world.gateway_cut_off = True
    scene.world.operator_cut_off |= operator_too
    yield
    scene.world.gateway_cut_off = False
    scene.world.operator_cut_off &= not operator_too


@contextmanager
def database_down(scene, truth, chance):
    scene.curio.outage()
    yield
    scene.curio.outage(False)


SHARED = (
    shared.tasks_fail_everywhere,
    shared.bad_sectors,
    shared.operator_cut_off,
    gateway_unreadable,
    gateway_down,
    gateway_cut_off,
    database_down,
)


def _serving(scene, truth):
    held = truth.held("mainnet")
    return [each.id for each in held if truth.works(each) and scene.workers.serves_gateway(each.id)]


async def bad_daemon(scene, truth, chance, seconds, note):
    if serving := _serving(scene, truth):
        # Curio does not verify a Snap, so nothing could show that it is wrong.
        faults = [each for each in CuzkFault if truth.task != SNAP or each not in _UNSEEN_IN_SNAP]
        vast_id, fault = chance.choice(serving), chance.choice(faults)
        note(f"the cuzk of rental {vast_id}: {fault}")
        truth.blame(vast_id)
        scene.curio.post(chance.choice((5, 40)), truth.task)
        await asyncio.sleep(chance.uniform(0, 300))
        scene.cuzk(vast_id).inject(fault, words.error(chance))


async def hiccups(scene, truth, chance, seconds, note):
    """Tunnels break, a daemon restarts and the gateway is upgraded, all with calls under way."""
    for _ in range(min(_MOST_HICCUPS, int(seconds // 1800) + 1)):
        scene.curio.post(chance.choice((3, 12)), truth.task)
        await asyncio.sleep(chance.uniform(0, 300))
        daemons = [scene.cuzk(each) for each in _serving(scene, truth)]
        what = chance.choice(("tunnels break", "a daemon restarts", "an upgrade"))
        note(what)
        if what == "an upgrade" and scene.gateway.processes:
            scene.gateway.upgrade()
        elif what == "a daemon restarts" and daemons:
            chance.choice(daemons).restart()
        elif what == "tunnels break":
            for each in daemons:
                each.break_tunnel()
        await asyncio.sleep(chance.uniform(600, 3000))


async def gateway_crashes(scene, truth, chance, seconds, note):
    scene.curio.post(chance.choice((3, 40)), truth.task)
    await asyncio.sleep(chance.uniform(0, 300))
    await shared.last(gateway_down, chance.uniform(2, 60), scene, truth, chance)


async def own_backend_dies(scene, truth, chance, seconds, note):
    if daemon := scene.gateway.daemons.get(OWN):
        daemon.stop()
        truth.changed()
        await asyncio.sleep(seconds)
        daemon.start(daemon.proofs)
        truth.changed()


FAULTS = {bad_daemon: 10, hiccups: 5, gateway_crashes: 2, own_backend_dies: 2}
"""With their weights."""
