"""What interruptions teach, and what that does to a bid's price."""

import pytest

from provingfleet.api.base import Metadata
from provingfleet.api.bids import BidRun
from provingfleet.api.machine import MachineSpec, MachineStatus, VastMachine
from provingfleet.policy.checks.spec import spec_findings
from provingfleet.policy.market.offers import rank
from provingfleet.policy.market.rates import MachineStats
from provingfleet.policy.planner.preview import preview
from provingfleet.sandbox.vast import make_offer
from provingfleet.sandbox.vast.market import as_bid
from provingfleet.sandbox.virtual_time import EPOCH
from tests.support.fleets import make_fleet

BIDS = {"capacityTypes": ["OnDemand", "Interruptible"]}
FLEET = make_fleet(70, worker={"mode": "Cuzk"}, offers=BIDS)


def known(**runs):
    """By offer, such as `o1`, each run as its hours and its interruptions."""
    machines = [
        VastMachine(
            metadata=Metadata(name=name),
            spec=MachineSpec(machine_id=make_offer(int(name[1:])).machine_id),
            status=MachineStatus(
                bids=[
                    BidRun(vast_id=1, at=EPOCH, hours=h, interruptions=n, paused_hours=2 * n)
                    for h, n in own
                ]
            ),
        )
        for name, own in runs.items()
    ]
    return MachineStats(machines, EPOCH)


def ranked(stats, share=0.7, count=3):
    firm = [make_offer(number) for number in range(1, count + 1)]
    return rank([*firm, *(as_bid(each, share) for each in firm)], FLEET.spec, stats, EPOCH)


def test_each_machine_is_priced_by_its_own_interruptions():
    quotes = ranked(known(o1=[(10, 10)], o3=[(100, 0)])).quotes
    assert [each.key for each in quotes if each.bid] == [(3, True), (2, True), (1, True)]
    shares = [each.availability for each in quotes if each.bid]
    assert shares[0] > 0.95 and shares[2] < 0.6


def test_many_interruptions_elsewhere_put_an_unknown_bid_behind_the_price_on_demand():
    assert ranked(known(), 0.8).quotes[0].bid
    assert not ranked(known(o8=[(20, 30)], o9=[(20, 30)]), 0.8).quotes[0].bid


def test_a_bid_that_keeps_losing_is_passed_over_until_one_wins():
    assert ranked(known(o1=[(0, 1)] * 3), 0.2, 1).quotes[0].key == (1, False)
    assert ranked(known(o1=[(5, 0), *[(0, 1)] * 3]), 0.2, 1).quotes[0].key == (1, True)


def test_a_preview_bids():
    result = preview(FLEET, [], ranked(known(), 0.4), known(), EPOCH)
    assert [each.machine.bid for each in result.moves] == [0.2, 0.2]
    assert 70 <= result.after.proofs_per_hour < 90


@pytest.mark.parametrize(
    ("mode", "offers", "words"),
    [
        ("Cuzk", BIDS, None),
        ("Curio", BIDS, "Interruptible in mode Curio"),
        ("Cuzk", {"onDemandShare": "20%"}, "has no effect"),
    ],
)
def test_doctor_warns(mode, offers, words):
    found = list(spec_findings(make_fleet(worker={"mode": mode}, offers=offers)))
    assert [(words in each.message, each.fatal) for each in found] == [(True, False)] * bool(words)
