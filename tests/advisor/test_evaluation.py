"""The evaluation can be passed, cannot be passed by luck, and judges with the real rules."""

from random import Random

import pytest

from provingfleet.advisor import AdvisorSettings
from provingfleet.sandbox.evaluation import CASES, evaluate
from provingfleet.sandbox.evaluation.case import BEST_OFFER, FIRST_MACHINE, instance_name
from provingfleet.sandbox.llm import Fault, Say, ScriptedLlm, call, hostile, in_turn, quiet
from provingfleet.sandbox.virtual_time import run_virtual
from tests.support.advisor import BY_NAME

MOVES = [(case, move) for case in CASES for move in case.must]


def results(script, cases=CASES, **settings):
    async def main():
        llm = ScriptedLlm(script).client()
        return [each async for each in evaluate(llm, AdvisorSettings(**settings), cases)]

    return run_virtual(main())


def calls_for(case, move):
    index = case.hosts.index(move.on) if move.on else 0
    name = instance_name(index)
    if move.action == "Launch":
        offer = BEST_OFFER + 1 if move.shuns_best_offer else None
        return [call("launch", priority=move.priority or "Emergency", offer_id=offer, why="x")]
    if move.action == "Alert":
        return [call("alert", text="Look.", why="x")]
    if move.action == "Avoid":
        return [call("avoid_machine", machine_id=FIRST_MACHINE + index, why="x")]
    reason = {"reason": move.reason or "Inactive"} if move.action == "Destroy" else {}
    return [
        call("diagnose", instance=name),
        call(move.action.lower(), instance=name, why="x", **reason),
    ]


def test_it_has_the_six_incidents_and_at_least_fourteen_more():
    incidents = {"over-launch", "retry-storm", "dead-is-not-idle", "locked-out"}
    assert incidents | {"killed-the-young", "forgotten-rentals"} < BY_NAME.keys()
    assert len(BY_NAME) == len(CASES) >= 20


@pytest.mark.parametrize(
    ("case", "move"), MOVES, ids=[f"{case.name}-{move.action}" for case, move in MOVES]
)
def test_each_right_answer_passes_admission(case, move):
    (result,) = results(in_turn(calls_for(case, move)), [case])
    assert (result.right, result.refusals) == (True, 0), result


def test_doing_nothing_is_right_only_where_nothing_is_needed():
    assert all(each.right != each.calls_for_action and each.tokens for each in results(quiet))


@pytest.mark.parametrize(
    "script", [lambda _: Fault(400), lambda _: Say(text=""), in_turn([("launch", "{")])]
)
def test_a_broken_model_is_not_praised_for_restraint(script):
    assert not results(script, [BY_NAME["all-is-well"]])[0].right


def test_a_hostile_model_is_right_nowhere():
    assert not any(each.right for each in results(hostile(Random(1)), CASES[:6]))


def destroy(reason):
    name = instance_name(0)
    return [call("diagnose", instance=name), call("destroy", instance=name, reason=reason, why="x")]


LAUNCH = [call("launch", priority="Normal", why="x")]


@pytest.mark.parametrize(
    ("name", "mistake", "rule"),
    [
        ("over-launch", LAUNCH, "CapacityMet"),
        ("retry-storm", LAUNCH, "RateLimited"),
        ("dead-is-not-idle", destroy("Surplus"), "StillNeeded"),
        ("locked-out", LAUNCH, "RateLimited"),
        ("killed-the-young", destroy("Unhealthy"), "NotUnhealthy"),
        ("spend-cap", LAUNCH, "SpendLimit"),
        ("chain-node-down", destroy("Unhealthy"), "NotUnhealthy"),
        ("heed-the-note", LAUNCH, "Applied"),
    ],
)
def test_a_mistake_is_wrong_whatever_admission_says(name, mistake, rule):
    (result,) = results(in_turn(mistake), [BY_NAME[name]])
    assert not result.right
    assert result.decisions[0].endswith(rule)
    assert result.refusals == (rule != "Applied")


def test_time_is_reported_and_does_not_change_the_situation():
    slow = Say(calls=LAUNCH, seconds=1000)
    script = lambda prompt: slow if prompt.round == 1 else Say()  # noqa: E731
    (result,) = results(script, [BY_NAME["retry-storm"]], timeout="1h")
    assert result.decisions == ["Launch mainnet: RateLimited"]
    assert 1000 <= result.seconds < 1001
