"""What each seed is: a storm of short faults, or a day or a week of episodes."""

import asyncio
from datetime import timedelta
from random import Random

from provingfleet.sandbox.virtual_time import run_virtual
from tests.soak.audit import Audit
from tests.soak.bids import bid_setting
from tests.soak.budgets import budgets
from tests.soak.cuzk.setting import cuzk_setting
from tests.soak.episodes import Episodes
from tests.soak.setting import Setting
from tests.soak.storm import storm
from tests.soak.truth import Truth
from tests.support.rig import Scene

_SEARCH_ROWS_A_DAY = 20_000
_FAULT_HOURS = {1: (0.5, 1, 3, 8), 7: (1, 8, 30, 50, 80)}
_REST_HOURS = (4, 12, 48)


def day(seed, tell=lambda story: None):
    """The breaches of one seed. `tell` is given all that happened."""
    if seed % 3:
        return _episodes(seed, 1, tell)
    return storm(seed, tell, cuzk=cuzk_setting(seed), bids=bid_setting(seed))


def week(seed, tell=lambda story: None):
    return _episodes(seed, 7, tell)


def _episodes(seed, days, tell):
    async def main():
        chance = Random(f"{days} {seed}")
        setting = Setting(chance, long=days > 1, cuzk=cuzk_setting(seed))
        options, limits = budgets(seed, days)
        setting.limits |= limits
        if bids := bid_setting(seed):
            setting.spec["offers"] = setting.spec.get("offers", {}) | bids.filters
        scene = Scene(
            bids.market(setting.market) if bids else setting.market,
            seed=seed,
            options={"poll": setting.poll} | options,
            nature=setting.nature,
            daily_rows=_SEARCH_ROWS_A_DAY,
        )
        scene.audited = False
        truth = Truth(scene, setting.rates)
        truth.bids = bids
        episodes = Episodes(scene, truth, setting, chance)
        said = f"{setting} {options} {bids or ''}"
        async with scene, Audit(truth) as audit:
            await setting.apply(scene, truth)
            work = asyncio.create_task(setting.post_work(scene, truth))
            try:
                await _play(scene, audit, episodes, chance, days)
            finally:
                work.cancel()
                lines = sorted([*scene.story(10_000).splitlines(), *episodes.log])
                tell("\n".join([said, *lines]))
        return scene.auditor.conclude()

    return run_virtual(main())


async def _play(scene, audit, episodes, chance, days):
    """It ends at the first breach, and runs over its time while a fleet is short."""
    end, breaches = scene.now() + timedelta(days=days), scene.auditor.breaches

    async def rest(hours):
        """Recover, and stand still."""
        await audit.recovery()
        until = min(end, scene.now() + timedelta(hours=hours))
        while scene.now() < until and not breaches:
            await scene.run("1h")

    def hours_left():
        return (end - scene.now()) / timedelta(hours=1)

    await rest(chance.choice((1, 2)) if days == 1 else chance.choice(_REST_HOURS))
    while not breaches and hours_left() > 12:
        await episodes.play(min(chance.choice(_FAULT_HOURS[days]), hours_left()) * 3600)
        await rest(24 if days == 1 else chance.choice(_REST_HOURS))
    await rest(max(0, hours_left()))
    await audit.recovery()
    scene.auditor.all_mirrored()
