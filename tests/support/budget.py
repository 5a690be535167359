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


def pay(sql, nonce, total, at, wallet=1):
    """A row of the market's payments, as Curio writes it."""
    sql(
        "INSERT INTO proofshare_provider_payments (provider_id, payment_nonce,"
        " payment_cumulative_amount, created_at) VALUES (%s, %s, %s, %s)",
        [wallet, nonce, str(total), at],
    )


def alerts(scene):
    return [line[1 : line.index("]")] for line in scene.alerts.sent]
