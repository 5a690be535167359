"""Thirty days of faults, a monthly cap and outages. Then the reports must equal the books."""

import asyncio
from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from provingfleet.api.fleet import HALT_ANNOTATION
from provingfleet.cli.period import Since
from provingfleet.cli.plugin import bill, history
from provingfleet.sandbox.workers import Fault
from tests.support.budget import billed_in
from tests.support.fleets import CURIO
from tests.support.history import by_user, records, report
from tests.support.rig import scenario

DAY = timedelta(days=1)
CAP = 600
CALLS = {
    "create": "Launch",
    "stop": "Stop",
    "start": "Resume",
    "reboot": "Reboot",
    "destroy": "Destroy",
}


async def thirty_days(scene):
    """From 4 January, so the cap runs out in one month and is lifted by the next."""
    began, vanished = scene.now(), []

    async def day(number):
        await asyncio.sleep((began + number * DAY - scene.now()).total_seconds())

    async def work():
        for each in count():
            scene.curio.post(100 + each * 37 % 150)
            await scene.run("11h")

    async def halt(value):
        mark = {"annotations": {HALT_ANNOTATION: value}}
        await by_user(scene, "user-a", scene.fleet, scene.edit(scene.fleet, mark))

    def vanish():
        vanished.append(scene.instances[0].vast_id)
        scene.vast.vanish(vanished[-1])

    spec = {"demand": CURIO, "limits": {"maxDollarsPerMonth": CAP}}
    await scene.apply(90, scaling={"keepStoppedFor": "12h"}, **spec)
    working = asyncio.create_task(work())
    await day(1.3)
    scene.vast.go_offline(scene.instances[0].vast_id)
    await day(2.9)
    scene.workers.inject(scene.instances[0].vast_id, Fault.GPU_LOST)
    await day(4.2)
    scene.vast.fail_at_random(0.2)
    scene.vast.fail("create", "lost_reply")
    vanish()
    await day(4.6)
    scene.vast.heal()
    await day(5.9)
    scene.curio.outage()
    await day(6.2)
    scene.curio.outage(False)
    await day(7.4)
    await scene.stop()  # For longer than one query of Curio's history covers.
    await day(9.1)
    vanish()
    await day(11.7)
    scene.start()
    await day(13.1)
    await halt("all")
    await day(13.3)
    await halt(None)
    await day(14.5)
    one = scene.instances[0]
    await by_user(scene, "user-b", one, scene.edit(one, state="Destroyed", reason="Override"))
    for writes in (2, 3, 5, 8):
        await scene.crash_after_writes(writes)
    await day(16.5)
    await by_user(scene, "user-c", scene.fleet, scene.cluster.delete(scene.fleet))
    await scene.until(lambda: scene.fleet is None, step=60)
    await scene.apply(90, **spec)
    await day(27.9)
    assert not scene.vast.rentals
    # The cap counts the rental that vanished in the outage until the operator is back.
    assert CAP * 0.9 < billed_in(scene, began) <= CAP
    await day(30)
    working.cancel()
    assert scene.world.proofs_per_hour() == 90
    await scene.cluster.delete(scene.fleet)
    await scene.until(lambda: scene.fleet is None, step=60)
    await scene.restart()
    await scene.run("1m")
    return vanished


def dollars(amount):
    """Within half a cent, so that both round to the same cent or meet at its edge."""
    return pytest.approx(amount, abs=0.005)


@scenario(options={"poll": timedelta(minutes=10)})
async def test_bill_and_history_agree_with_the_books_to_the_cent_and_to_the_event(scene):
    verdicts = set()

    def stored(_, obj):
        if obj.kind == "Diagnosis" and obj.status.verdict:
            verdicts.add(obj.metadata.uid)

    scene.cluster.subscribe(stored)
    vanished = await thirty_days(scene)
    books, proved, rentals = scene.vast.books, scene.curio.books, scene.vast.all_rentals

    data = await report(scene, bill, since=Since("31d"))
    assert data["notes"] == []
    assert data["total"]["total"] == dollars(books.bill().total)
    assert data["total"]["proofs"] == sum(proved.done.values()) > 5000
    assert sorted(each["vastId"] for each in data["rentals"]) == sorted(rentals)
    for row in data["rentals"]:
        rental = rentals[row["vastId"]]
        assert row["total"] == dollars(books.bill(rental.id).total)
        assert (row["proofs"], row["gpuModel"]) == (proved.done[rental.id], "1x RTX 4090")
        assert (row["ended"] == "Vanished") == (rental.id in vanished)
        if rental.id not in vanished:  # Its end is seen at the next poll.
            hours = (rental.destroyed_at - rental.created_at) / timedelta(hours=1)
            assert row["hours"] == pytest.approx(hours, abs=0.2)
            busy = proved.busy_seconds[rental.id] / 3600
            assert row["utilisation"] == pytest.approx(busy / hours, abs=0.02)
    for row in data["machines"]:
        own = [each.id for each in rentals.values() if each.offer.machine_id == row["machineId"]]
        assert row["total"] == dollars(sum(books.bill(each).total for each in own))
    assert len(data["days"]) == 31
    for row in data["days"]:
        start = datetime.fromisoformat(row["day"]).replace(tzinfo=UTC)
        assert row["total"] == dollars(books.bill(None, start, start + DAY).total)
        number = start.timestamp() // 86_400
        assert row["proofs"] == sum(each[number] for each in proved.done_by_day.values())

    await records(scene)
    told = (await report(scene, history, since=Since("31d")))["records"]

    def of(*kinds):
        return [each for each in told if each["kind"] in kinds]

    for vast_id in rentals:
        calls = [CALLS[e.action] for e in scene.calls(*CALLS) if e.vast_id == vast_id]
        events = [each["kind"] for each in of(*CALLS.values(), "End") if each["vastId"] == vast_id]
        assert events == [*calls, "End"], vast_id
    assert {each["vastId"] for each in of(*CALLS.values(), "End")} == set(rentals)
    for each in of("Launch"):
        assert (
            abs(datetime.fromisoformat(each["at"]) - rentals[each["vastId"]].created_at).seconds < 5
        )
        assert each["choice"]["offerId"] == rentals[each["vastId"]].offer.id
    assert all(each["by"] and each["why"] for each in of("Launch", "Stop", "Resume"))
    endings = Counter(each["reason"] for each in of("End"))
    assert set(endings) >= {"Unhealthy", "Vanished", "Override", "FleetDeleted", "OverLimit"}
    people = [(each["kind"], each["by"]) for each in told if each.get("by", "").startswith("user")]
    assert people == [
        *(("Halt", "user-a"), ("Unhalt", "user-a")),
        *(("Destroy", "user-b"), ("End", "user-b"), ("DeleteFleet", "user-c")),
    ]
    assert len(of("Verdict")) == len(verdicts)
    assert "SpendLimit" in {each["reason"] for each in of("Stalled")}
