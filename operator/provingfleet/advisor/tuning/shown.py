"""What the model is shown of a fleet's policy, and of a change to it."""

from collections import Counter
from itertools import groupby
from statistics import fmean

from provingfleet.advisor.briefing import Row, data, offer_row, row
from provingfleet.advisor.situation import Situation
from provingfleet.api.grant import Quote
from provingfleet.api.recent import Recent
from provingfleet.api.tuning import TUNABLE
from provingfleet.policy.market import offers
from provingfleet.policy.market.rates import MachineStats
from provingfleet.policy.tuning import study
from provingfleet.policy.tuning.changes import value_in
from provingfleet.policy.tuning.recent import unfiltered
from provingfleet.policy.tuning.saving import Mean

_FEW = 5
_BIDS = offers.NO_BIDS.filter


def policy(situation: Situation, recent: Recent) -> Row:
    spec, now = situation.fleet.spec, situation.now
    stats = MachineStats(situation.machines, now)
    listed = {offer.key: offer for offer in (each.as_offer() for each in recent.offers)}
    hidden = []
    for quote in offers.rank(listed.values(), unfiltered(spec), stats, now).quotes:
        verdict = offers.appraise(listed[quote.key], spec, stats, now)
        if not isinstance(verdict, Quote):
            hidden.append(offer_row(quote) | {"fails": verdict.filter, "as": data(verdict.detail)})
    passing = offers.rank(listed.values(), spec, stats, now).quotes
    return row(
        fields={field: value_in(spec, field) for field in TUNABLE},
        dollars_per_proof_at_full_load=situation.fleet.status.dollars_per_proof,
        demand=_demand(recent),
        best_offers=[offer_row(each) for each in passing[:_FEW]],
        best_hidden_offers=[each for each in hidden if each["fails"] != _BIDS][:_FEW],
        best_hidden_bids=[each for each in hidden if each["fails"] == _BIDS][:_FEW],
        hidden_by=dict(Counter(each["fails"] for each in hidden)),
    )


def _demand(recent: Recent) -> Row | str:
    if not study.has_record(recent):
        return "Too little is recorded, so a simulation assumes full load."
    hours = study.without_gaps(recent.demand)
    pauses = [len(list(run)) for busy, run in groupby(hours, bool) if not busy]
    return row(
        hours=len(hours),
        mean_proofs_per_hour=round(fmean(hours)),
        peak_proofs_per_hour=max(hours),
        idle_hours=sum(pauses),
        longest_pause_hours=max(pauses, default=0),
        last_day_by_hour=hours[-24:],
    )


def figures(mean: Mean) -> Row:
    return row(
        dollars_per_proof=round(mean.dollars_per_proof, 5),
        dollars_per_month=round(mean.dollars_per_month),
        proofs_per_month=round(mean.proofs_per_month),
        p95_wait_minutes=round(mean.p95_wait_minutes),
    )
