import json
import os
import subprocess
import sys
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

from provingfleet.cli.main import app
from provingfleet.sandbox.market import Truth, synthetic
from provingfleet.sandbox.simulation import Trial, compare, run_baseline, run_bound
from provingfleet.sandbox.simulation.bound import Holding, cheapest_cover
from provingfleet.sandbox.vast import FixedMarket, SimulatedVast
from provingfleet.sandbox.virtual_time import VirtualClock, run_virtual
from tests.support.economy import offer
from tests.support.fleets import CURIO, make_fleet

EXAMPLES = Path(__file__).parents[2] / "manifests" / "examples"
MINIMAL = EXAMPLES / "minimal.yaml"
SHORT = ("--days", "0.2", "--poll", "2m")
THREE = {"launches": {"count": 3, "per": "15m"}}


def simulate(*args, code=0):
    result = CliRunner().invoke(app, ["simulate", *map(str, args)], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def trial(target=150, days=1, market=None, limits=(), worker=(), **fields):
    fleet = make_fleet(target, limits=THREE | dict(limits), worker=worker, demand=CURIO)
    market = market or synthetic(0, days)
    return Trial(fleet=fleet, market=market, days=days, poll=timedelta(minutes=5), **fields)


@pytest.fixture(scope="module")
def day():
    return compare(trial())


def test_the_operator_lies_between_the_bound_and_the_baseline(day):
    assert day.bound.dollars_per_proof < day.operator.dollars_per_proof
    assert day.operator.dollars_per_proof < day.baseline.dollars_per_proof


def test_all_three_face_the_same_demand(day):
    operator, baseline, bound = ([s.due for s in run.samples] for run in day.by_name().values())
    assert operator == baseline == bound
    assert operator[-1] == pytest.approx(150 * 24, rel=0.1)


def test_the_parts_of_a_cost_add_up_to_what_left_the_account(day):
    for run in (day.operator, day.baseline):
        assert run.cost.total == pytest.approx(run.samples[-1].dollars, abs=0.01)
        assert min(run.cost.productive, run.cost.startup, run.cost.disk, run.cost.traffic) > 0


def one_machine():
    listed = offer(1, 0.5)
    truth = Truth(0)
    assert not truth.never_boots(listed.machine_id)
    assert truth.time_to_failure(listed.machine_id) > timedelta(hours=12)
    return listed, truth.rate(listed), truth.startup_time(listed) / timedelta(hours=1)


def test_one_machine_costs_what_arithmetic_says_whoever_rents_it():
    listed, rate, startup = one_machine()
    result = compare(trial(500, 0.5, FixedMarket([listed])))
    for run in (result.operator, result.baseline):
        assert run.proofs == pytest.approx(rate * (12 - startup), rel=0.04)
        assert run.cost.startup == pytest.approx(0.5 * (startup - 0.05), rel=0.15)
        assert run.cost.disk == pytest.approx(listed.disk_dollars_per_hour(269) * 12, rel=0.01)
        assert run.cost.traffic == pytest.approx((145 + run.proofs * 0.051) * 0.003, rel=0.01)
    hourly = listed.dollars_per_hour(269)
    assert result.bound.dollars_per_proof == pytest.approx(hourly / rate + 0.051 * 0.003)


@pytest.mark.parametrize(
    ("proof", "disk_gb", "download_gb", "input_gb"),
    [("PoRep", 86, 47.2, 0.051), ("Snap", 65, 35.4, 0.012)],
)
def test_in_mode_cuzk_all_three_pay_for_the_same_smaller_disk(
    proof, disk_gb, download_gb, input_gb
):
    listed, rate, startup = one_machine()
    startup -= Truth(0).download_time(listed) / timedelta(hours=1) * (1 - download_gb / 145)
    result = compare(
        trial(500, 0.5, FixedMarket([listed]), worker={"mode": "Cuzk", "proofs": [proof]})
    )
    for run in (result.operator, result.baseline):
        assert run.proofs == pytest.approx(rate * (12 - startup), rel=0.04)
        assert run.cost.total == pytest.approx(run.samples[-1].dollars, abs=0.01)
        assert run.cost.productive == pytest.approx(0.5 * run.proofs / rate, rel=0.01)
        assert run.cost.disk == pytest.approx(listed.disk_dollars_per_hour(disk_gb) * 12, rel=0.01)
        assert run.cost.traffic == pytest.approx(
            (download_gb + run.proofs * input_gb) * 0.003, rel=0.01
        )
    hourly = listed.dollars_per_hour(disk_gb)
    assert result.bound.dollars_per_proof == pytest.approx(hourly / rate + input_gb * 0.003)


def test_the_baseline_keeps_the_launch_limit_and_replaces_what_does_not_boot():
    listed = [offer(id_, 0.5 + id_ / 1000) for id_ in range(1, 60)]
    duds = sum(Truth(0).never_boots(each.machine_id) for each in listed[:12])
    assert duds
    assert run_virtual(run_baseline(trial(500, 0.02, FixedMarket(listed)))).launches == 9
    run = run_virtual(run_baseline(trial(500, 0.25, FixedMarket(listed))))
    assert run.cost.failed > 0
    assert run.samples[-1].capacity > 480


def test_the_bound_keeps_what_was_listed_and_does_not_see_ahead():
    market = synthetic(0, 2)
    first, second = market.snapshots
    dear = tuple(replace(each, gpu_dollars_per_hour=9) for each in first)

    def cost(*snapshots):
        samples = run_virtual(
            run_bound(trial(100, 2, replace(market, snapshots=snapshots)))
        ).samples
        return samples[280].dollars, samples[-1].dollars

    assert cost(first, dear) == cost(first, first)
    assert cost(first, second)[0] == cost(first, first)[0]


def test_the_bound_takes_one_slice_of_a_machine_and_a_part_of_the_last():
    slices = {
        1: {Holding(40, 0.2), Holding(50, 0.22)},
        2: {Holding(40, 0.4), Holding(50, 0.9)},
        3: {Holding(40, 0.8)},
    }
    assert cheapest_cover(slices, 70, 12) == {1: Holding(50, 0.22), 2: Holding(20, 0.2)}
    assert cheapest_cover(slices, 500, 0.22) == {1: Holding(50, 0.22)}


def test_no_other_slice_of_a_rented_machine_is_on_offer():
    async def main():
        slices = [offer(1, 0.5), offer(2, 0.9, machine_id=offer(1, 0).machine_id), offer(3, 0.5)]
        vast = SimulatedVast(VirtualClock(), FixedMarket(slices))
        vast.add_foreign_rental(offer=slices[0])
        return [each.id for each in vast.on_offer()]

    assert run_virtual(main()) == [3]


def test_a_seed_gives_one_result_whatever_the_hash_seed():
    def printed(hash_seed):
        command = [Path(sys.executable).with_name("provingfleet"), "simulate", MINIMAL, "--json"]
        env = os.environ | {"PYTHONHASHSEED": hash_seed}
        return subprocess.check_output([*command, *SHORT], env=env, text=True)

    first = printed("1")
    assert first == printed("2")
    assert first != simulate(MINIMAL, "--json", "--seed", 1, *SHORT).stdout
    for name in ("operator", "baseline", "bound"):  # This fleet has no demand.curio.
        figures = json.loads(first)[name]
        assert figures["dollarsPerProof"] * figures["proofs"] == pytest.approx(
            figures["dollars"], abs=0.02
        )


def test_a_fleet_with_secrets_and_a_tunnel_simulates_and_draws_a_chart(tmp_path):
    chart = tmp_path / "week.svg"
    fleet = EXAMPLES / "curio-mode.yaml"
    result = simulate(fleet, "--demand", "sparse", "--days", 0.5, "--no-stress", "--chart", chart)
    proofs = next(line for line in result.stdout.splitlines() if line.startswith("Proofs"))
    assert int(proofs.split()[1]) > 200
    for row in ("productive", "startup", "idle", "failed", "disk", "traffic", "at target", "wait"):
        assert row in result.stdout
    assert len(ElementTree.parse(chart).findall("{*}polyline")) == 6


def test_a_market_with_nothing_to_rent_says_why(tmp_path):
    row = {"id": 1, "machine_id": 1, "gpu_name": "RTX 3070", "num_gpus": 1, "gpu_ram": 8192}
    row |= {"dph_base": 0.1, "storage_cost": 0.2, "inet_down_cost": 0, "cpu_ram": 257_600}
    offers = tmp_path / "offers.json"
    offers.write_text(json.dumps([row, {"id": 2}]))
    result = simulate(MINIMAL, "--offers", offers, "--json", "--chart", tmp_path / "a.svg", *SHORT)
    assert "1 by minVram" in result.stderr
    assert "Skipped 1 rows" in result.stderr
    operator = json.loads(result.stdout)["operator"]
    assert (operator["proofs"], operator["dollarsPerProof"]) == (0, None)


@pytest.mark.parametrize(
    ("args", "code", "said"),
    [
        (["missing.yaml"], 1, "missing.yaml"),
        ([MINIMAL, "--offers", MINIMAL], 1, "vastai search offers --raw"),
        ([MINIMAL, "--days", "nan"], 2, "0.01 to 60"),
        ([MINIMAL, "--days", "61"], 2, "0.01 to 60"),
        ([MINIMAL, "--poll", "0s"], 2, "5s to 5m"),
        ([MINIMAL, "--peak", "100000"], 1, "Lower --days"),
        ([MINIMAL, "--chart", MINIMAL], 2, ".svg"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(args, code, said):
    assert said in simulate(*args, code=code).stderr
