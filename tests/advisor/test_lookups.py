"""The read-only tools, beside a whole operator."""

import json
from contextlib import aclosing
from dataclasses import replace
from datetime import timedelta

import pytest

from provingfleet.advisor.actions import ActionError
from provingfleet.advisor.lookups import LOOKUPS, Sources, look_up, parse_lookup
from provingfleet.api.history import HistoryPage, Record
from provingfleet.clients.vast import NO_PACING, VastClient
from provingfleet.policy.cost.bill import Period
from provingfleet.policy.cost.estimate import estimated_charges
from provingfleet.policy.history.rentals import Life
from provingfleet.sandbox.llm import call, in_turn
from provingfleet.sandbox.virtual_time import EPOCH
from provingfleet.sandbox.workers import Fault
from tests.support.advisor import APPLY, Scripted
from tests.support.fleets import CURIO
from tests.support.rig import scenario

SLOW = {"poll": timedelta(minutes=5)}
HIDDEN = ("plain-env-value", "hunter2-in-a-script", "dsn-password-1234")
WORKER = {"env": [{"name": "TOKEN", "value": HIDDEN[0]}], "preStart": f"vpn up\n{HIDDEN[1]}"}


def supposing(changes):
    return [{"field": field, "value": value} for field, value in changes.items()]


def person(scene, **more):
    clock = scene.world.clock
    return Sources(cluster=scene.cluster, clock=clock, history_pages=True, logs=True, **more)


async def look(sources, tool, **arguments):
    return await look_up(parse_lookup(tool, json.dumps(arguments)), sources)


@scenario(options=SLOW)
async def test_a_dear_tuesday_shows_in_the_bill_and_its_cause_in_the_history(scene):
    await scene.run("18h")
    await scene.working(45)
    await scene.run("5h")
    await scene.edit(scene.fleet, targetProofsPerHour=135)
    await scene.run("5h")
    vast = scene.vast
    client = VastClient(
        vast.URL, lambda: vast.api_key, scene, transport=vast.transport(), pacing=NO_PACING
    )
    async with aclosing(client):
        keyed = person(scene, charges=lambda period: client.charges(period.start, period.end))
        billed, guessed = [await look(each, "read_bill") for each in (keyed, person(scene))]

    spent = sum(vast.books.bill(each).total for each in vast.all_rentals)
    assert billed["total"]["dollars"] == pytest.approx(spent, abs=0.02)
    assert "estimate" in guessed["source"] and "estimate" not in billed["source"]
    rent = spent - billed["total"]["traffic_dollars"]
    assert guessed["total"]["dollars"] == pytest.approx(rent, rel=0.02)
    monday, tuesday = guessed["days"]
    assert (monday["day"], monday["launches"], tuesday["launches"]) == ("Monday 2027-01-04", 1, 2)
    more = tuesday["dollars"] - monday["dollars"]
    assert tuesday["dollars_more_than_day_before"] == pytest.approx(more, abs=0.011) and more > 0

    (edit,) = (await look(keyed, "read_history", since="2027-01-05", kind="editfleet"))["records"]
    assert edit["why"] == {"data": "targetProofsPerHour: 45 to 135"}
    assert (await look(keyed, "read_history", until="2027-01-04"))["by_kind"]["Launch"] == 1


@scenario(options=SLOW)
async def test_no_look_up_writes_or_shows_a_secret_and_logs_are_for_a_person_alone(scene):
    (machine,) = await scene.working(45, worker=WORKER, demand=CURIO, advisor=APPLY)
    line = f"a rare warning, with {HIDDEN[0]} and {HIDDEN[1]}"
    scene.workers.inject(machine.vast_id, Fault.LOG_LINE, line)
    await scene.diagnose(machine)
    await scene.run("1m")
    writes, sources = scene.cluster.writes, person(scene)
    results = [await look(sources, each.tool) for each in LOOKUPS]
    results.append(await look(sources, "read_diagnoses", instance=machine.name))
    shown = json.dumps(results)
    assert scene.cluster.writes == writes
    assert "a rare warning, with [redacted] and [redacted]" in shown and "TOKEN" in shown
    assert not [each for each in HIDDEN if each in shown]
    without_logs = await look(replace(sources, logs=False), "read_diagnoses", instance=machine.name)
    assert "evidence_of_the_newest" not in without_logs and without_logs["count"] == 1


@scenario(options=SLOW)
async def test_plan_supposes_a_change_and_bad_arguments_say_what_to_give(scene):
    await scene.working(45)
    sources = person(scene)
    plan = await look(sources, "plan", changes=supposing({"targetProofsPerHour": 135}))
    capped = {"targetProofsPerHour": 135, "limits.maxInstances": 2}
    assert (await look(sources, "plan", changes=supposing(capped)))["then"]["rentals"] == 2
    await scene.edit(scene.fleet, targetProofsPerHour=135)
    await scene.until(scene.at_capacity)
    assert round(plan["then"]["dollars_per_hour"], 3) == scene.fleet.status.dollars_per_hour

    await scene.apply(0, "other")
    other = {"fleet": "other"}
    for tool, arguments, said in (
        ("destroy", {}, "no such tool"),
        ("read_status", {}, "one of: mainnet, other"),
        ("read_bill", {"since": "Tuesday"}, "since"),
        ("read_bill", {"since": "2020-01-01"}, "1 to 62 days"),
        ("read_bill", {"until": "0001-01-01"}, "too long ago"),
        ("read_bill", {"fleet": "mainet"}, "no such fleet"),
        ("read_history", {"fleet": "mainet"}, "no such fleet"),
        ("read_history", {"kind": "Rent"}, "Launch"),
        ("plan", other | {"changes": supposing({"worker.image": "x"})}, "a field of limits"),
        ("plan", other | {"changes": supposing({"limits.maxInstance": 2})}, "mean maxInstances"),
    ):
        with pytest.raises(ActionError, match=said):
            await look(sources, tool, **arguments)


@scenario(options=SLOW)
async def test_the_advisor_has_the_same_tools_within_its_own_rights(scene, monkeypatch):
    await scene.working(45, advisor=APPLY)
    await scene.apply(0, "other")
    calls = [*(call(each.tool) for each in LOOKUPS), call("read_spec", fleet="other")]
    advisor = Scripted(scene.cluster, scene.world.clock, in_turn(calls))
    listed, names = [], scene.cluster.names
    monkeypatch.setattr(scene.cluster, "names", lambda kind: listed.append(kind) or names(kind))
    run = await advisor.ask()
    status, history, _, bill, spec, plan, other = advisor.last.results
    assert HistoryPage not in listed and not run.proposals
    assert status["rental_count"] == history["by_kind"]["Launch"] == bill["rental_count"] == 1
    assert spec["spec"]["targetProofsPerHour"] == plan["desired_proofs_per_hour"] == 45
    assert other == {"error": "Only fleet mainnet may be looked at."}


def test_an_estimate_leaves_out_stopped_hours_and_counts_what_it_cannot_price():
    def at(hours):
        return EPOCH + timedelta(hours=hours)

    told = (("Launch", 20), ("Interrupt", 21), ("Return", 22), ("Stop", 26), ("Resume", 40))
    records = [Record(key=k, kind=k, at=at(h), vast_id=1, dollars_per_hour=0.5) for k, h in told]
    lives = {each: Life(fleet="mainnet", since=at(20), until=at(44)) for each in (1, 2)}
    period = Period(at(0).date(), at(48).date())
    (charge,), unpriced = estimated_charges(lives, records, [], period, at(60))
    assert ([each.total for each in charge.rows], charge.total, unpriced) == ([1.5, 3], 4.5, 1)
