"""Changes to a fleet's spec, with figures that a test chooses."""

from provingfleet.api.base import Metadata
from provingfleet.api.proposal import Proposal, ProposalSpec
from provingfleet.api.tuning import FieldChange, Figures, SeedResult, Simulated, Tuning
from provingfleet.policy.tuning.changes import written
from provingfleet.sandbox.vast import FixedMarket, make_offer

CLEAR, NOISY = (80, 81, 79), (70, 104, 95)
"""The dollars after a change, by seed, where they were 100."""


def two_price_market():
    """Verified machines, and as good ones at half the price that are not."""
    return FixedMarket(
        make_offer(n, verified=n <= 10, gpu_dollars_per_hour=(0.8 if n <= 10 else 0.4) + n / 1e4)
        for n in range(1, 21)
    )


def seeds(dollars=CLEAR, proofs=1000, wait=10):
    before = Figures(dollars=100, proofs=1000, p95_wait_minutes=10)
    after = (Figures(dollars=each, proofs=proofs, p95_wait_minutes=wait) for each in dollars)
    return [SeedResult(before=before, after=each) for each in after]


def tuning(fleet, changes, results=None, **more):
    return Tuning(
        fleet_uid=fleet.metadata.uid or "uid",
        fleet_generation=fleet.metadata.generation or 1,
        changes=[FieldChange(field=field, value=written(to)) for field, to in changes.items()],
        simulated=Simulated(span="24h", demand_from="Record", offers=9, seeds=results or seeds()),
        **more,
    )


def tune(name, fleet, changes, results=None, why="Cheaper.", **spec):
    asked = tuning(fleet, changes, results)
    wanted = ProposalSpec(fleet=fleet.name, action="Tune", why=why, tuning=asked, **spec)
    return Proposal(metadata=Metadata(name=name), spec=wanted)
