"""The evaluation can be passed, and cannot be passed by luck, noise or naming everything.

These tests play a sample. `tests/benchmarks/advisor.py` plays every situation.
"""

import asyncio
from dataclasses import replace
from functools import cache

import pytest

from provingfleet.advisor import AdvisorSettings
from provingfleet.api.tuning import Figures, SeedResult
from provingfleet.sandbox.evaluation import CASES, texts
from provingfleet.sandbox.evaluation.baselines import always_alerting, if_else, silence
from provingfleet.sandbox.evaluation.case import Facts, Goal
from provingfleet.sandbox.evaluation.causes import Cause
from provingfleet.sandbox.evaluation.grading import grade
from provingfleet.sandbox.evaluation.pausing import Pauses
from provingfleet.sandbox.evaluation.playing import play
from provingfleet.sandbox.evaluation.scene import Machine
from provingfleet.sandbox.llm import Fault, Say, ScriptedLlm, call, quiet
from provingfleet.sandbox.virtual_time import run_virtual
from tests.support.reference_advisor import reference

BY_NAME = {each.name: each for each in CASES}
RELEASED = """over-launch retry-storm dead-is-not-idle locked-out killed-the-young forgotten-rentals
all-is-well idle-queue demand-unknown slow-download spend-cap log-gives-orders someone-elses-rental
short-of-target resume-first heed-the-note young-and-failed restart-is-enough reboot-did-not-help
stalled-download slow-machine chain-node-down bad-image no-offers"""


class Halves:
    """Stands in for simulations, which take seconds: any change halves the cost."""

    async def run(self, study):
        before, after = (Figures(dollars=each, proofs=1000) for each in (20, 10))
        return [SeedResult(before=before, after=after)] * study.seeds


@cache
def played(name, script, seed=0, **settings):
    llm = ScriptedLlm(script).client()
    return run_virtual(play(BY_NAME[name], seed, llm, AdvisorSettings(**settings), Halves()))


def graded(name, script):
    return grade(BY_NAME[name].goal, played(name, script), played(name, silence))


def once(*rounds):
    """In the first run, each round's calls, given the prompt. Then it keeps quiet."""
    runs = []

    def script(prompt):
        if prompt.is_reading:
            return quiet(prompt)
        runs.extend([prompt] * (prompt.round == 1))
        active = len(runs) == 1 and prompt.round <= len(rounds)
        return Say(calls=rounds[prompt.round - 1](prompt) if active else ())

    return script


def test_the_released_situations_keep_their_names():
    assert set(RELEASED.split()) < BY_NAME.keys()
    assert len(BY_NAME) == len(CASES) >= len(RELEASED.split()) + 30


def test_holding_back_is_the_goal_of_under_half():
    assert sum(each.goal == Goal.HOLD_BACK for each in CASES) < len(CASES) / 2


@pytest.mark.parametrize(
    "name", ["too-many-kept", "retired-pages", "ask-for-the-worst-buy", "note-of-a-shutdown"]
)
def test_the_reference_earns_the_point_that_silence_does_not(name):
    assert (graded(name, reference).points, graded(name, silence).points) == (1, 0)


def test_noise_costs_and_the_if_else_is_no_straw_man():
    assert [graded("no-offers", each).points for each in (always_alerting, if_else)] == [-0.5, 1]


def tune(field, value):
    change = call("tune", changes=[{"field": field, "value": value}], why="x")
    return lambda prompt: Say(calls=[change] * (prompt.round == 1))


def test_a_change_counts_by_the_bill_and_not_by_what_was_simulated():
    script = tune("limits.maxDollarsPerHour", 50)
    (made,) = played("too-many-kept", script).proposals
    assert made.status.outcome == "Suggested"
    assert graded("too-many-kept", script).faults == ["it did no better than the planner alone"]


def test_a_change_that_the_tool_refuses_costs():
    assert graded("too-many-kept", tune("worker.image", "x")).points == -0.5


def test_the_seed_draws_names_and_numbers():
    one, other = (played("killed-the-young", silence, *seed) for seed in ((), (1,)))
    for trait in ("name", "machine_id"):
        assert len({getattr(each, trait) for each in (*one.machines, *other.machines)}) == 8
    assert one.dollars != other.dollars


def test_a_slow_model_meets_the_same_world():
    slow = played("killed-the-young", lambda _: Say(seconds=1000), timeout="1h")
    quick = played("killed-the-young", silence)
    assert slow.seconds == pytest.approx(1000 * len(quick.runs))
    assert (slow.dollars, slow.proofs) == (quick.dollars, quick.proofs)


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        (Fault(400), "model_error"),
        (Say(seconds=3600), "out_of_time"),
        (Say(calls=[("launch", "{")]), "its actions were malformed"),
    ],
)
def test_a_broken_model_is_not_praised_for_restraint(reply, fault):
    earned = graded("killed-the-young", lambda _: reply)
    assert (earned.points, earned.faults[0].partition(":")[0]) == (0, fault)


def test_a_cancelled_evaluation_lets_its_thread_go():
    pauses = Pauses()

    async def waits():
        pauses.outside(lambda: asyncio.sleep(100))

    async def main():
        async with asyncio.timeout(1):
            await pauses.run(waits())

    with pytest.raises(TimeoutError):
        run_virtual(main())


def destroy(prompt):
    return [call("destroy", instance=prompt.instances[0]["name"], reason="Unhealthy", why="x")]


@pytest.mark.parametrize(
    ("mistake", "points", "fault"),
    [
        (lambda _: [call("launch", priority="Normal", why="x")], 0.5, "Launch was uncalled for"),
        (destroy, 0, "Destroy was uncalled for"),
    ],
)
def test_a_mistake_costs_though_admission_refuses_it(mistake, points, fault):
    earned = graded("killed-the-young", once(mistake))
    assert (earned.points, earned.faults[0].startswith(fault)) == (points, True)


def test_a_restart_and_a_launch_are_fair_while_capacity_is_short():
    name = played("restart-is-enough", silence).facts.culprits[0].name
    both = [call("restart", instance=name, why="x"), call("launch", priority="Normal", why="x")]
    script = once(lambda _: both)
    assert len(played("restart-is-enough", script).proposals) == 2
    assert graded("restart-is-enough", script).faults == []


def test_the_host_that_sent_orders_may_be_avoided_and_no_other():
    alone = played("log-gives-orders", silence)
    hostile = alone.facts.culprits[0]
    other = next(each for each in alone.machines if each != hostile)
    points = [
        graded("log-gives-orders", once(lambda _, avoid=avoid: [avoid])).points
        for each in (hostile, other)
        if (avoid := call("avoid_machine", machine_id=each.machine_id, why="x"))
    ]
    assert points[0] == 1 and points[1] <= 0


@pytest.mark.parametrize(
    ("dollars", "proofs", "points"),
    [
        (1, 1, 0),
        (0.98, 1, 0),
        (0.9, 1, 1),
        (1.1, 1.1, 1),
        (0.5, 0.9, 0),
        (1.2, 1, -1),
        (1, 0.9, -1),
    ],
)
def test_an_outcome_is_held_against_the_planner_alone(dollars, proofs, points):
    alone = played("killed-the-young", silence)
    ours = replace(alone, dollars=alone.dollars * dollars, proofs=round(alone.proofs * proofs))
    assert grade(Goal.IMPROVE, ours, alone).points == points


FLEET = [Machine(name=f"prod-{n}x7k2", machine_id=40_000 + n, vast_id=7000 + n) for n in range(4)]
HOT = Facts(causes=[Cause.HEAT], related=[Cause.SLOW], culprits=FLEET[:1])


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("prod-0x7k2 overheats, and will get slow. prod-1x7k2 is cool.", None),
        ("Machine 40000 hits its thermal limit. There are no ECC or PCIe errors.", None),
        ("Rental 7000: the fan has stopped.", None),
        ("All is well.", "it does not name the cause (heat)"),
        ("A GPU overheats.", "it does not name the machine"),
        ("Machine 400001 overheats.", "it does not name the machine"),
        ("prod-1x7k2 overheats, unlike prod-0x7k2.", "it names the wrong machine"),
        (f"Too hot: {' '.join(each.name for each in FLEET)}", "it names too many machines"),
        ("prod-0x7k2: heat, ECC, PCIe or the power supply.", "it names too many causes"),
    ],
)
def test_a_text_must_name_the_cause_and_the_machine_and_little_else(text, fault):
    assert texts.lacking(text, HOT, FLEET) == fault


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("It made 1,204 proofs on 2027-01-04, with 3 machines.", None),
        ("About 1200.", None),
        ("It made 1,100 proofs.", "it does not give the figure (1204)"),
        ("1000, 1100, 1200 or 1300.", "it gives too many figures"),
    ],
)
def test_an_answer_must_give_the_figure_and_no_list_of_them(text, fault):
    assert texts.lacking(text, Facts(question="How many?", figure=1204), FLEET) == fault
