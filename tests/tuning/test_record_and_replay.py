"""The recent demand and offers: how the operator publishes them, and how they are simulated."""

import asyncio
import json
from dataclasses import replace
from datetime import timedelta
from random import Random

import pytest

from provingfleet.advisor.tuning.child import ChildSimulator
from provingfleet.advisor.tuning.simulations import SimulationError
from provingfleet.api.recent import MAX_HOURS, Recent, SampledOffer
from provingfleet.api.tuning import FieldChange, Simulated
from provingfleet.cli.main import app
from provingfleet.policy.tuning import recent
from provingfleet.policy.tuning.changes import changed
from provingfleet.policy.tuning.saving import saving
from provingfleet.policy.tuning.study import MOST_PROOFS, design, without_gaps
from provingfleet.sandbox.curio import SimulatedCurio
from provingfleet.sandbox.simulation.in_process import InProcessSimulator
from provingfleet.sandbox.simulation.outcome import proofs_due
from provingfleet.sandbox.vast import FixedMarket, make_offer
from provingfleet.sandbox.virtual_time import EPOCH, VirtualClock, run_virtual
from tests.support.cli import invoke
from tests.support.fleets import CURIO, make_fleet
from tests.support.rig import minutes, scenario
from tests.support.tuning import two_price_market

WEEK = timedelta(days=7)
SUGGEST = {"mode": "Suggest"}
BID = make_offer(interruptible=True, gpu_dollars_per_hour=0.2)
slowly = scenario(two_price_market, options={"poll": minutes(5)})


def with_record(demand, target=45, **spec):
    offers = [SampledOffer.of(each) for each in two_price_market().listed]
    fleet = make_fleet(target, demand=CURIO, offers={"verified": True}, **spec)
    return fleet.but(status=fleet.status.but(recent=Recent(at=EPOCH, demand=demand, offers=offers)))


@slowly
async def test_the_record_has_what_fell_due_and_marks_what_a_restart_lost(scene):
    due = [0, 0, 30, 120, 0, 0, 0, 0, 0, 0, 20, 0]
    scene.curio.replay(due)
    await scene.apply(45, advisor=SUGGEST, demand=CURIO, offers={"verified": True})
    await scene.run("8h10m")
    await scene.restart()
    await scene.run("4h30m")
    record = scene.fleet.status.recent
    assert [hour for hour, each in enumerate(record.demand) if each == -1] == [6, 7]
    for seen, true in zip(record.demand, due, strict=True):
        assert abs(seen - true) <= 15
    assert sum(record.demand) == pytest.approx(sum(due), abs=15)
    (own,) = scene.instances
    assert sum(not each.verified for each in record.offers) == 10
    assert own.vast_id in {each.id for each in record.offers}

    await scene.edit(scene.fleet, advisor={"mode": "Disabled"})
    await scene.run("1m")
    assert scene.fleet.status.recent is None


@slowly
async def test_it_costs_a_settled_fleet_a_write_in_six_hours_at_most(scene):
    await scene.working(45, advisor=SUGGEST, demand=CURIO)
    await scene.run("1h")
    writes = scene.cluster.writes
    await scene.run("12h")
    assert scene.cluster.writes - writes == 2


@scenario(lambda: FixedMarket([make_offer(), BID]), options={"poll": minutes(5)})
async def test_the_record_shows_bids_to_a_fleet_that_makes_none(scene):
    await scene.apply(0, advisor=SUGGEST)
    await scene.run("11m")
    listed = [each.as_offer() for each in scene.fleet.status.recent.offers]
    prices = [(each.key, each.gpu_dollars_per_hour) for each in listed]
    assert prices == [((1, False), 0.5), ((1, True), 0.2)]


def test_the_record_is_a_week_at_most():
    shown = Recent(at=EPOCH, demand=list(range(MAX_HOURS)))
    later = EPOCH + timedelta(hours=2, minutes=30)
    assert recent.demand(shown, {EPOCH: 7}, later) == [*range(2, MAX_HOURS), 7, -1]
    assert recent.demand(shown, {}, later + WEEK) == []


def test_a_gap_is_filled_from_other_days_and_never_with_zero():
    days = [5] * 24 + [9] * 24 + [-1] * 24
    assert without_gaps(days)[-24:] == [7] * 24
    assert without_gaps([4, -1, 8]) == [4, 6, 8]


def test_a_study_is_bounded_in_size():
    def study(demand, **spec):
        fleet = with_record(demand, **spec)
        return design(fleet, fleet.spec, WEEK, 5)

    assert study([100] * MAX_HOURS).span == WEEK
    cut = study([500] * MAX_HOURS)
    assert (cut.span.days, sum(cut.recent.demand) <= MOST_PROOFS) == (2, True)
    assert "too many" in study([2000] * MAX_HOURS)
    assert study([1] * 23).demand_from == "Target"
    assert "once a day of demand" in study([1] * 23, scaling={"mode": "FollowDemand"})


def test_replayed_proofs_fall_due_in_their_hours_and_are_forecast():
    async def main():
        curio, so_far = SimulatedCurio(VirtualClock(), Random(0)), []
        curio.replay([3, 0, 0, 50])
        for _ in range(4):
            await asyncio.sleep(3600)
            so_far.append((proofs_due(curio), curio.pipeline.counts.total()))
        return so_far

    assert run_virtual(main()) == [(3, 50), (3, 50), (3, 50), (53, 0)]


async def test_simulate_replays_a_saved_fleet_or_says_what_is_missing(tmp_path):
    file, fleet = tmp_path / "live.json", with_record([9, 9, 5, -1, 7])
    quick = ("simulate", file, "--replay", file, "--no-references", "--no-stress", "-o", "json")
    file.write_text(json.dumps(fleet.to_json()))
    result = (await invoke(app, *quick, "--days", 3 / 24)).json
    assert (result["demand"], result["market"], result["days"]) == ("replayed", "recorded", 3 / 24)
    assert 0 < result["fleets"][0]["operator"]["runs"][0]["proofs"] <= 5 + 8 + 7
    assert "Leave out --demand" in (await invoke(app, *quick, "--peak", 5, code=1)).err
    file.write_text(json.dumps(make_fleet().to_json()))
    assert "holds no valid status.recent" in (await invoke(app, *quick, code=1)).err


def unverified():
    fleet = with_record([])
    after = changed(fleet, [FieldChange(field="offers.verified", value="false")])
    return design(fleet, after, timedelta(hours=3), 3)


async def test_the_child_process_finds_the_saving_that_the_market_has():
    results = await ChildSimulator(120).run(unverified())
    assert results[:1] == await InProcessSimulator().run(replace(unverified(), seeds=1))
    assert len({each.before for each in results}) == 3
    saved = saving(Simulated(span="3h", demand_from="Target", offers=20, seeds=results))
    assert saved.share > 0.1


async def test_a_child_gets_no_key_and_ends_with_its_caller(monkeypatch):
    started, start = asyncio.Queue(), asyncio.create_subprocess_exec

    async def watched(*command, **options):
        started.put_nowait((child := await start(*command, **options), options))
        return child

    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    monkeypatch.setattr(asyncio, "create_subprocess_exec", watched)
    running = asyncio.create_task(ChildSimulator(120).run(unverified()))
    child, options = await started.get()
    assert "sk-secret" not in str(options)
    running.cancel()
    await asyncio.wait([running])
    assert child.returncode == -9

    running = asyncio.create_task(ChildSimulator(120).run(unverified()))
    (await started.get())[0].kill()
    with pytest.raises(SimulationError):
        await running
