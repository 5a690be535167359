"""`simulate` as a tool for choosing between files."""

import asyncio
import json
import os
import re
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from provingfleet.api.simulation import Contestant, Run, Simulation, within_noise
from provingfleet.cli.main import app
from provingfleet.cli.simulate.report import report
from provingfleet.clients.clock import SystemClock
from provingfleet.sandbox.simulation import Trial, caveats
from provingfleet.sandbox.simulation.owning import OwnMachine, owning
from provingfleet.sandbox.simulation.study import Study, conduct
from provingfleet.sandbox.vast import FixedMarket, SimulatedVast, serve
from tests.support.economy import offer
from tests.support.fleets import make_fleet

QUICK = ("--days", 0.1, "--no-stress")


def simulate(*args, code=0):
    result = CliRunner().invoke(app, ["simulate", *map(str, args)], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def written(name, target=30, **spec):
        spec = {"worker": {"image": "curio:1"}, "limits": {"maxDollarsPerHour": 5}} | spec
        fleet = {"apiVersion": "provingfleet.io/v1alpha1", "kind": "ProvingFleet"}
        fleet |= {"metadata": {"name": "main"}, "spec": {"targetProofsPerHour": target} | spec}
        (tmp_path / name).write_text(yaml.safe_dump(fleet))
        return name

    return written


@pytest.mark.parametrize(
    ("differences", "noise"),
    [
        ([-100], True),
        ([-100, -101], True),
        ([-100, -110, -90], False),
        ([100, 110, 90], False),
        ([-100, -1, -2], True),
        ([0, 0, 0], True),
        ([-5, -5, -5], False),
        ([-100] * 19 + [1], True),
        ([-100, -50] * 10, False),
    ],
)
def test_what_luck_could_explain(differences, noise):
    assert within_noise(differences) == noise


def test_files_meet_the_same_worlds_and_only_a_real_change_is_beyond_the_noise(write):
    big = {"image": "curio:1", "disk": "900Gi"}
    files = write("a.yaml"), write("same.yaml"), write("big.yaml", worker=big)
    rows = [{"id": n, "machine_id": n, "gpu_name": "RTX 4090", "num_gpus": 1} for n in range(1, 9)]
    same = {"gpu_ram": 24564, "cpu_ram": 515_000, "dph_base": 0.3, "storage_cost": 0.4}
    same |= {"inet_down_cost": 0, "inet_down": 5000}
    Path("offers.json").write_text(json.dumps([row | same for row in rows]))
    more = "--own-price", 7200, "--own-rate", 45, "--peak", 500
    printed = simulate(*files, "--offers", "offers.json", "--seeds", 3, *more, *QUICK, "-ojson")

    result = Simulation.model_validate_json(printed.stdout)
    first, twin, _ = result.fleets
    assert first.operator == twin.operator
    assert (first.baseline, first.bound, result.seeds) == (None, None, [0, 1, 2])
    runs = first.operator.runs
    assert len({each.proofs for each in runs}) > 1
    assert first.operator.dollars_per_month.most == pytest.approx(
        max(each.dollars for each in runs) * 300, rel=0.01
    )
    assert [(each.name, each.proofs) for each in runs[0].gpus] == [("RTX 4090", runs[0].proofs)]
    nothing, dearer = (each.dollars_per_month for each in result.differences)
    assert (nothing.most, nothing.within_noise, dearer.within_noise) == (0, True, False)
    assert dearer.least > 0

    text = "\n".join(report(result))
    assert "seeds 0 to 2" in text
    assert "within the noise" in text.split("big.yaml against a.yaml")[0]
    assert "beyond the noise" in text.split("big.yaml against a.yaml")[1]
    assert ", for the peak" in text


def test_one_seed_settles_nothing_and_the_demand_is_that_of_the_highest_target(write):
    text = simulate("-f", write("a.yaml"), "-f", write("b.yaml", 60), *QUICK).stdout
    assert "the same 60 sectors an hour" in text
    assert "cannot tell: give --seeds 3 or more" in text


def test_the_released_json_keeps_its_keys(write):
    figures = json.loads(simulate(write("a.yaml"), "--days", 0.01, "--json").stdout)
    assert list(figures) == ["operator", "baseline", "bound"]
    keys = "dollarsPerProof proofs dollars cost launches timeAtTarget"
    assert list(figures["operator"]) == [*keys.split(), "medianWaitMinutes", "p95WaitMinutes"]


def test_several_processes_give_the_same_result_and_the_bar_ends_full():
    fleet, market = make_fleet(30), FixedMarket([offer(n, 0.3) for n in (1, 2, 3)])
    first = Trial(fleet=fleet, market=market, days=0.08)
    study = Study(
        fleets={"a": fleet}, first=first, seeds=[0], market=lambda _: market, source="recorded"
    )
    alone, together = [], []
    result, comparison = conduct(study, 1, alone.append)
    assert (result, comparison) == conduct(study, 2, together.append)
    assert sum(alone) == sum(together) == len(study.tasks) * first.step_count == 5 * 23
    world = next(each for each in result.warnings if each.assumption == "world")
    assert [each.option for each in world.retrials] == ["--world shuffled", "--world flat"]
    assert world.retrials[0].runs["a"] != result.fleets[0].operator.runs[0]


async def test_live_offers_are_searched_and_nothing_is_rented(write, monkeypatch):
    both = [offer(1, 0.3, gpu_name="RTX 5090"), offer(1, 0.2, interruptible=True)]
    vast = SimulatedVast(SystemClock(), FixedMarket(both))
    async with serve(vast) as url:
        monkeypatch.setenv("VAST_URL", url)
        monkeypatch.setenv("VAST_PACING_SCALE", "0")
        monkeypatch.setenv("VAST_API_KEY", vast.api_key)
        live = "--offers", "live", "--no-references", *QUICK
        files = write("a.yaml"), write("bids.yaml", offers={"capacityTypes": ["Interruptible"]})
        text = (await asyncio.to_thread(simulate, *files, *live)).stdout
        picky = write("b.yaml", offers={"minRam": "4000Gi"})
        nothing = await asyncio.to_thread(simulate, picky, *live)
        monkeypatch.delenv("VAST_API_KEY")
        keyless = await asyncio.to_thread(simulate, "a.yaml", *live, code=1)
    assert "on live offers" in text
    assert re.search(r"a.yaml +RTX 5090 +1 .*\nbids.yaml +RTX 4090 \(bid\)", text), text
    assert not vast.all_rentals
    assert "Loosen spec.offers" in nothing.stderr
    assert "Set VAST_API_KEY" in keyless.stderr


def test_offers_from_a_pipe_serve_every_seed(write):
    row = {"id": 1, "machine_id": 1, "gpu_name": "RTX 4090", "num_gpus": 1, "gpu_ram": 24564}
    row |= {"cpu_ram": 515_000, "dph_base": 0.3, "storage_cost": 0.4, "inet_down_cost": 0}
    reading, writing = os.pipe()
    with os.fdopen(reading), os.fdopen(writing, "w") as pipe:
        json.dump([row], pipe)
        pipe.close()
        more = "--seeds", 2, "--days", 0.01, "--no-stress", "-ojson"
        printed = simulate(write("a.yaml"), "--offers", f"/dev/fd/{reading}", *more)
    runs = Simulation.model_validate_json(printed.stdout).fleets[0].operator.runs
    assert [each.launches > 0 for each in runs] == [True, True]


def run(dollars, proofs=1000):
    return Run(seed=0, dollars=dollars, proofs=proofs, dollars_per_proof=dollars / proofs)


def test_a_warm_pool_is_warned_of_when_a_taken_gpu_changes_the_answer():
    fleets = {"cold": make_fleet(30), "warm": make_fleet(30, scaling={"keepStoppedFor": "24h"})}
    trial = Trial(fleet=fleets["cold"], market=FixedMarket([]))
    pool = next(each for each in caveats.assumptions(fleets, trial) if each.name == "gpuTaken")
    assert pool.others["--gpu-taken 0.5"].gpu_taken_chance == 0.5
    usual = {"cold": run(100), "warm": run(90)}

    def warning(dollars):
        return caveats.weigh(pool, usual, {("warm", "--gpu-taken 0.5"): run(dollars)}, 30)

    assert warning(91) is None
    assert not warning(99).retrials[0].reverses
    assert warning(108).message.endswith(
        "assumes 0. With --gpu-taken 0.5, on the first seed, warm costs $108 a month (+20%);"
        " cold is then the cheapest a proof."
    )


def test_bids_are_tried_again_with_more_interruptions(write):
    bids = write("bids.yaml", offers={"capacityTypes": ["Interruptible"]})
    printed = simulate(bids, "--no-references", "--interrupted-after", 9, *QUICK, "-o", "json")
    result = Simulation.model_validate_json(printed.stdout)
    assert "assumes a mean of 9 hours" in printed.stderr
    assert {each.name[-6:] for each in result.fleets[0].operator.runs[0].gpus} == {" (bid)"}

    fleets = {"a": make_fleet(30), "b": make_fleet(30, offers={"capacityTypes": ["Interruptible"]})}

    def first(listed):
        trial = Trial(fleet=fleets["a"], market=FixedMarket([listed]))
        return caveats.assumptions(fleets, trial)[0]

    assert first(offer(1, 0.3)).name == "noBids"
    found = first(offer(1, 0.3, interruptible=True))
    assert found.files == ["b"]
    assert found.others["--interrupted-after 2"].hours_between_interruptions == (2,)


@pytest.mark.parametrize(
    ("demand", "days", "warned"),
    [("steady", 7, False), ("steady", 1, True), ("waves", 3.5, True), ("sparse", 4, True)],
)
def test_a_run_that_is_no_fair_sample_of_a_month_is_warned_of(demand, days, warned):
    trial = Trial(fleet=make_fleet(30), market=FixedMarket([]), demand=demand, days=days)
    names = [each.name for each in caveats.assumptions({"a": trial.fleet}, trial)]
    assert names == ["world", "days"][: 1 + warned]


def test_a_month_that_passes_the_files_own_cap_is_warned_of(write):
    files = [
        write(f"{cap}.yaml", limits={"maxDollarsPerHour": 5, "maxDollarsPerMonth": cap})
        for cap in (50, 5000)
    ]
    printed = simulate(*files, *QUICK, "-ojson")
    result = Simulation.model_validate_json(printed.stdout)
    [said] = [each.message for each in result.warnings if each.assumption == "monthlyCap"]
    assert said.startswith("50.yaml spends at a pace of") and said in printed.stderr


def test_own_hardware_costs_what_arithmetic_says():
    machine = OwnMachine(price=7200, months=36, running=100, proofs_per_hour=50)
    renting = Contestant.of([run(1000, proofs=150 * 720)], days=30)
    peak, average = owning(machine, renting, capacity=480)
    assert (peak.machines, peak.dollars_per_month, peak.payback_months) == (10, 3000, None)
    assert (average.machines, average.dollars_per_month) == (3, 900)
    assert average.payback_months == pytest.approx(3 * 7200 / 700, abs=0.05)


@pytest.mark.parametrize(
    ("args", "code", "said"),
    [
        ([], 2, "FLEET.yaml"),
        (["a.yaml", "a.yaml"], 1, "given twice"),
        ([f"{n}.yaml" for n in range(9)], 1, "at most 8"),
        (["a.yaml", "missing.yaml"], 1, "missing.yaml"),
        (["a.yaml", "b.yaml", "--json"], 2, "-o json"),
        (["a.yaml", "b.yaml", "--chart", "a.svg"], 2, "one file"),
        (["a.yaml", "--seeds", 0], 2, "--seeds"),
        (["a.yaml", "--own-price", 5000], 2, "--own-rate"),
        (["a.yaml", "--own-months", 24], 2, "--own-rate"),
        (["a.yaml", "--own-price", 5000, "--own-rate", 0], 2, "from 0.1 to 10000000"),
        (["a.yaml", "--own-price", "$9,000", "--own-rate", 45], 2, "plain number"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(write, args, code, said):
    write("a.yaml")
    assert said in simulate(*args, code=code).stderr
