"""Months in virtual time, and what the simulator billed in them."""

import asyncio
from datetime import timedelta

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.ledger import LEDGER_NAME, InstallationLimits, Ledger

SLOW = {"poll": timedelta(minutes=10)}


def capped(**limits):
    """Options for an installation with caps, spelt as in the chart."""
    return SLOW | {"limits": InstallationLimits.model_validate(limits)}


def month_start(time):
    return time.replace(day=1, hour=0, minute=0, second=0, microsecond=0)


def month_end(scene):
    return month_start(month_start(scene.now()) + timedelta(days=32))


def billed_in(scene, time):
    """In the month of `time`."""
    first = month_start(time)
    return scene.vast.books.bill(None, first, month_start(first + timedelta(days=32))).total


async def until(scene, time):
    """An operator with no fleet has nothing to do, so it sleeps through."""
    idle = scene.replicas and not scene.stored.all(ProvingFleet) and not scene.vast.rentals
    if idle:
        await scene.stop()
    await asyncio.sleep((time - scene.now()).total_seconds())
    if idle:
        scene.start()


def ledger(scene):
    return scene.stored.get(Ledger, LEDGER_NAME).status
