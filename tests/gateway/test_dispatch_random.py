"""Under random faults each call ends once, and never in failure for a rental's fault."""

import asyncio
import random
from asyncio import sleep
from collections import Counter

import pytest

from provingfleet.clients.cuzk.protocol import ProofResult
from provingfleet.sandbox.proofs import UNPROVABLE, UNREADABLE
from provingfleet.sandbox.workers.cuzk import CuzkFault
from tests.support.dispatch import HOUR, MINUTE, POREP, SNAP, is_right, play, request

TROUBLE, DEADLINE = 3 * HOUR, 9 * HOUR
KINDS = (POREP, SNAP)


def mend(machine):
    machine.heal()
    machine.reachable = True
    if not machine.running:
        machine.start(KINDS)
    machine.completed += 1


def disturb(scene, rng, lied):
    name = rng.choice(list(scene.backends))
    machine = scene.machines[name]
    match rng.randrange(12):
        case 0:
            machine.cut()
        case 1:
            machine.break_tunnel()
        case 2:
            rng.choice([machine.restart, machine.stop])()
        case 3:
            machine.drop_submits, machine.drop_replies = rng.randrange(3), rng.randrange(3)
        case 4:
            scene.remove(name)
            scene.rent(f"m{len(scene.machines)}", rng.uniform(20, 90), estimate=45, proofs=KINDS)
        case 5:
            scene.edit(name, cordoned=rng.random() < 0.5, address=str(rng.random()))
        case 6 | 7:
            machine.inject(fault := rng.choice(list(CuzkFault)))
            lied.append(fault in (CuzkFault.RUBBISH, CuzkFault.WRONG))
        case 8:
            machine.inject(CuzkFault.FAILS)
        case _:
            mend(machine)


async def storm(scene, seed):
    rng, lied, ends = random.Random(seed), [], Counter()
    for number in range(size := rng.randint(1, 6)):
        scene.rent(f"m{number}", rng.uniform(20, 90), estimate=45, proofs=KINDS)

    async def caller(number, start, mark, cancel_after):
        await sleep(start)
        asked = request(number, KINDS[number % 5 == 0], mark=mark)
        call = scene.call(asked, DEADLINE)
        if cancel_after:
            await asyncio.wait([call], timeout=cancel_after)
            call.cancel()
        await asyncio.wait([call])
        if call.cancelled():
            ends["cancelled"] += 1
        elif call.exception():
            assert (type(call.exception()), bool(mark)) == (TimeoutError, True)
            ends["timed_out"] += 1
        elif call.result().proof is None:
            assert mark
            ends["failed"] += 1
        else:
            assert is_right(asked, call.result()) or any(lied)
            ends["proved"] += 1

    callers = asyncio.gather(
        *(
            caller(
                number,
                rng.uniform(0, TROUBLE),
                rng.choices([b"", UNREADABLE, UNPROVABLE], [60, 1, 1])[0],
                rng.uniform(0, 5 * MINUTE) if rng.random() < 0.1 else 0,
            )
            for number in range(rng.randint(5, 40) * size)
        )
    )
    for _ in range(steps := rng.randint(10, 150)):
        await sleep(rng.uniform(0, 2 * TROUBLE / steps))
        disturb(scene, rng, lied)
    for name in list(scene.backends):
        scene.edit(name, cordoned=False)
        mend(scene.machines[name])
    await callers
    report = scene.dispatcher.report()
    assert ends == scene.counts.outcomes
    assert not any(each.held or each.running for each in report.work.values())
    assert not any(each.running for each in report.backends)
    assert not any(each.repeated_ids for each in scene.machines.values())
    return ends


@pytest.mark.parametrize("seed", range(20))
def test_every_sound_call_is_proved(seed):
    assert play(lambda scene: storm(scene, seed))["proved"]


async def flaky_fleet(scene, seed):
    rng = random.Random(seed)
    share, size = rng.uniform(0.05, 0.6), rng.randint(2, 4)
    for number in range(size):
        machine = scene.rent(f"m{number}")
        machine.forge = lambda result: ProofResult(error="Xid") if rng.random() < share else result

    async def caller(first):
        for number in range(first, first + 8):
            assert (await scene.call(request(number))).proof

    await asyncio.gather(*(caller(100 * each) for each in range(rng.randint(1, 4 * size))))


@pytest.mark.parametrize("seed", range(10))
def test_machines_that_fail_at_random_never_agree_that_work_is_bad(seed):
    play(lambda scene: flaky_fleet(scene, seed))
