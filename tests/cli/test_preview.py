"""The planner and admission, run forward."""

from datetime import UTC, datetime, timedelta

import pytest

from provingfleet.api.diagnosis import Remedy, Verdict
from provingfleet.api.fleet import HALT_ANNOTATION
from provingfleet.api.grant import Action, Reason, State
from provingfleet.api.instance import Failure, LastDiagnosis, Phase
from provingfleet.policy.market.offers import Ranking, rank
from provingfleet.policy.market.rates import MachineStats
from provingfleet.policy.planner.preview import applied, as_offer, preview
from tests.support.cli import CURIO, fleet, quote, ready

NOW = datetime(2027, 1, 5, 8, tzinfo=UTC)
NOTHING_KNOWN = MachineStats([], NOW)
LIVE = fleet(90)
LIVE = LIVE.but(status=LIVE.status.but(desired_proofs_per_hour=90))
PAIR = (ready(LIVE, 1, 0.5, NOW), ready(LIVE, 2, 0.6, NOW))


def tried(manifest, instances=PAIR, offers=10, live=LIVE):
    ranking = Ranking(NOW, tuple(quote(n, 0.55) for n in range(1, offers + 1)), {})
    return preview(applied(live, manifest), instances, ranking, NOTHING_KNOWN, NOW)


def test_the_live_spec_does_nothing():
    result = tried(LIVE)
    assert (result.summary, result.blocker) == ("rents and drains nothing, +$0.00/h", None)


def test_a_higher_target_rents_within_the_launch_window():
    result = tried(fleet(315))
    assert result.summary == "rents 5, +$2.75/h"
    assert [each.after / timedelta(minutes=1) for each in result.moves] == [0, 0, 0, 15, 15]
    assert len({each.machine.machine_id for each in result.moves}) == 5
    assert result.after.proofs_per_hour == 315


def test_a_lower_target_drains_the_dearest_at_once():
    result = tried(fleet(45))
    assert result.summary == "drains 1, -$0.60/h"
    [move] = result.moves
    assert (move.instance, move.reason, move.after) == ("mainnet-2", Reason.SURPLUS, timedelta(0))


def test_a_warm_pool_stops_and_does_not_destroy():
    assert tried(fleet(45, scaling={"keepStoppedFor": "6h"})).summary == "stops 1, -$0.60/h"


def test_a_new_image_rolls_the_fleet_successor_first():
    result = tried(fleet(90, worker={"image": "example/worker:2"}))
    assert result.summary == "rents 2, drains 2, +$0.00/h"
    assert [each.action for each in result.moves] == [Action.LAUNCH, Action.DESTROY] * 2
    assert result.moves[1].after > timedelta(minutes=40)


def test_a_cap_ends_the_growth_and_is_named():
    result = tried(fleet(900, limits={"maxDollarsPerHour": 2.3}))
    assert (result.summary, result.blocker.reason) == ("rents 2, +$1.10/h", "SpendLimit")


def test_a_lowered_cap_sheds_the_dearest():
    result = tried(fleet(90, limits={"maxDollarsPerHour": 0.9}))
    assert [(m.instance, m.reason) for m in result.moves] == [("mainnet-2", Reason.OVER_LIMIT)]


def test_machines_that_are_starting_are_not_rented_again():
    starting = ready(LIVE, 2, now=NOW, phase=Phase.FETCHING, ready_at=None)
    assert tried(LIVE, (PAIR[0], starting)).moves == ()


def test_a_stopped_machine_is_resumed_before_one_is_rented():
    stopped = ready(LIVE, 3, now=NOW, phase=Phase.STOPPED, granted_state=State.STOPPED)
    stopped = stopped.but(spec=stopped.spec.but(state=State.STOPPED, reason=Reason.SURPLUS))
    assert tried(fleet(180), (*PAIR, stopped)).summary == "rents 1, resumes 1, +$1.05/h"


@pytest.mark.parametrize(
    ("remedy", "summary"),
    [(Remedy.REPLACE, "rents 1, drains 1, +$0.05/h"), (Remedy.RESTART, "restarts 1, +$0.00/h")],
)
def test_a_failed_machine_is_repaired(remedy, summary):
    then = NOW - timedelta(hours=1)
    seen = LastDiagnosis(
        name="d",
        vast_id=3,
        observed_at=then,
        finished_at=then,
        verdict=Verdict.FAILED,
        remedy=remedy,
    )
    failed = ready(LIVE, 3, now=NOW, diagnosis=seen, failure=Failure(cause="GpuLost", since=then))
    assert tried(LIVE, (PAIR[0], failed)).summary == summary


def test_a_halt_outlasts_the_apply():
    halted = LIVE.but(metadata=LIVE.metadata.but(annotations={HALT_ANNOTATION: "launches"}))
    result = tried(fleet(315), live=halted)
    assert (result.moves, result.blocker.reason) == ((), "Halted")


def test_suspend_does_nothing():
    result = tried(fleet(0, suspend=True))
    assert (result.moves, result.blocker.reason) == ((), "Suspended")


def test_following_demand_keeps_todays_need_within_the_new_floor():
    scaling = {"mode": "FollowDemand", "minProofsPerHour": 135}
    assert tried(fleet(900, scaling=scaling, demand=CURIO)).summary == "rents 1, +$0.55/h"


def test_a_new_fleet_starts_from_nothing_and_can_run_out_of_offers():
    result = tried(fleet(450), (), offers=4, live=None)
    assert (result.summary, result.blocker.reason) == ("rents 4, +$2.20/h", "NoOffers")


def test_a_roll_of_a_hundred_machines_is_followed_to_its_end():
    limits = {"maxDollarsPerHour": 100, "maxInstances": 150}
    big = fleet(4500, limits=limits)
    machines = [ready(big, n, 0.55, NOW) for n in range(1001, 1101)]
    result = tried(fleet(4500, limits=limits, worker={"image": "new"}), machines, 120, big)
    assert (result.summary, result.blocker) == ("rents 100, drains 100, +$0.00/h", None)


def test_a_shortlisted_offer_is_quoted_alike_and_meets_new_filters():
    shortlist = [quote(1, 0.5), quote(2, 0.9)]
    spec = fleet(offers={"maxDollarsPerHour": 0.6, "minCores": 8}).spec
    ranking = rank(map(as_offer, shortlist), spec, NOTHING_KNOWN, NOW)
    assert (list(ranking.quotes), ranking.rejected) == (shortlist[:1], {"maxDollarsPerHour": 1})
    older = [shortlist[0].but(cores=None)]
    assert list(rank(map(as_offer, older), spec, NOTHING_KNOWN, NOW).quotes) == older
