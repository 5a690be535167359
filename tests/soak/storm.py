"""A storm: half a day of faults, half a day to recover alone, and then the fleet is deleted."""

import asyncio
from datetime import timedelta
from random import Random

from provingfleet.api.fleet import HALT_ANNOTATION
from provingfleet.api.ledger import InstallationLimits
from provingfleet.sandbox.vast import Timing, make_offer
from provingfleet.sandbox.virtual_time import run_virtual
from provingfleet.sandbox.world import BROKEN_IMAGE
from tests.soak.audit import Audit
from tests.soak.budgets import budgets
from tests.soak.mischief import IMAGE, WITH_SECRETS, Mischief, limits, scaling
from tests.soak.truth import Truth
from tests.support.fleets import CURIO, plain_market
from tests.support.rig import Scene

PASSWORD = "correct-horse-battery"
_FAULTS_END = timedelta(hours=12)
_DAY = timedelta(hours=24)
_MEAN_GAP_SECONDS = 15 * 60
_QUIET_WRITES = 12


class StormSetting:
    """What a storm begins with, which can be told without running it."""

    def __init__(self, seed):
        self.chance = chance = Random(seed)
        # Most of a day's CPU goes to polls that find nothing, so most seeds poll less often.
        poll = timedelta(seconds=chance.choices((30, 120), (1, 19))[0])
        self.advisor_chance = Random(chance.random())
        self.never_boot = chance.sample(range(1, 20), 2)
        self.target = chance.choice((45, 130, 180))
        options, monthly = budgets(seed)
        self.options = {"poll": poll} | options
        self.installation = options.get("limits", InstallationLimits())
        self.limits = limits(chance) | monthly
        self.scaling = scaling(chance)


def storm(seed, tell=lambda story: None, *, shared_faults=True, cuzk=None, bids=None, until=None):
    """The breaches of one day. `tell` is given all that happened.

    The day is cut short once `until` holds for a breach.
    """

    async def main():
        setting = StormSetting(seed)
        market, timing = plain_market(60), Timing(reply=0.3)
        market = bids.market(market) if bids else market
        scene = Scene(market, seed=seed, options=setting.options, timing=timing)
        scene.audited = False
        truth = Truth(scene)
        truth.stormy, truth.bids = True, bids
        if cuzk:
            cuzk.slow_down(scene)
            cuzk.install(scene, truth)
        async with scene, Audit(truth) as audit:
            mischief = Mischief(scene, truth, setting, shared_faults=shared_faults)
            try:
                await _day(scene, audit, mischief, setting, until)
            finally:
                tell("\n".join(sorted([*scene.story(10_000).splitlines(), *mischief.log])))
        return scene.auditor.conclude()

    return run_virtual(main())


async def _day(scene, audit, mischief, setting, until):
    began, truth = scene.now(), audit.truth
    spell = truth.begin("the storm", shared=False)
    cuzk = truth.cuzk if truth.cuzk and not truth.cuzk.migrates else None
    scene.cluster.secrets["worker"] = {"CURIO_DB_PASSWORD": PASSWORD, "LICENCE": PASSWORD[::-1]}
    scene.auditor.secrets += [PASSWORD, PASSWORD[::-1]]
    for offer_id in setting.never_boot:
        scene.vast.never_boot(make_offer(offer_id).machine_id)
        truth.bad_hosts.add(make_offer(offer_id).machine_id)
    await scene.apply(
        setting.target,
        limits=setting.limits,
        scaling=setting.scaling,
        worker=cuzk.worker() if cuzk else WITH_SECRETS,
        demand=CURIO if not cuzk or cuzk.reads_curio else {},
        advisor={"mode": "Apply"},
        offers=truth.bids.filters if truth.bids else {},
    )
    if truth.bids:
        mischief.begin_interruptions(_FAULTS_END.total_seconds() * 0.8)
    while scene.now() - began < _FAULTS_END:
        await asyncio.sleep(setting.chance.expovariate(1 / _MEAN_GAP_SECONDS))
        if until and any(map(until, scene.auditor.breaches)):
            await mischief.call_off()
            return
        mischief.strike()
    await mischief.end()
    # Git takes back what it broke. No person touches an instance from here on.
    image = scene.fleet.spec.worker.image.replace(BROKEN_IMAGE, IMAGE)
    mark = {"annotations": {HALT_ANNOTATION: None}}
    await scene.edit(scene.fleet, mark, suspend=False, worker={"image": image})
    truth.end(spell)
    await asyncio.sleep((began + _DAY - scene.now()).total_seconds())
    await audit.recovery()
    scene.auditor.all_mirrored()
    await _quiet(scene)
    await _torn_down(scene)


async def _quiet(scene):
    """An hour in which nothing happens to a rental or the queue has next to no writes."""
    writes, calls = scene.cluster.writes, len(scene.vast.journal)

    def still():
        settled = all(each.status.phase in ("Ready", "Stopped") for each in scene.instances)
        troubled = any(each.status.suspicion for each in scene.instances)
        return settled and not troubled and scene.fleet.status.demand.state == "Idle"

    was_still, kept = still(), scene.objects()
    await scene.run("1h")
    pruned = len(kept - scene.objects())
    made = scene.cluster.writes - writes - pruned
    if was_still and still() and len(scene.vast.journal) == calls and made > _QUIET_WRITES:
        scene.auditor.breach(8, f"{made} writes in a settled hour")


async def _torn_down(scene):
    await scene.cluster.delete(scene.fleet)
    if not await _within(scene, lambda: scene.fleet is None, "90m"):
        scene.auditor.breach(9, "the deleted fleet is still there")
    elif left := [each.id for each in scene.vast.rentals.values() if not each.foreign]:
        scene.auditor.breach(2, f"rentals {left} outlived their fleet")


async def _within(scene, check, span):
    try:
        await scene.until(check, span, step=60)
    except AssertionError:
        return False
    return True
