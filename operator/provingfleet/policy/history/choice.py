"""How a launch's offer ranked, for the record."""

from provingfleet.api.grant import Choice, Quote, RunnerUp
from provingfleet.api.history import MAX_WORD
from provingfleet.api.text import one_line
from provingfleet.policy.admission.offer_choice import affordable
from provingfleet.policy.fleet.view import FleetView
from provingfleet.policy.market.offers import Ranking


def choice_of(view: FleetView, ranking: Ranking | None, offer: Quote) -> Choice | None:
    """Among the offers of the last search that were free and within the caps."""
    if ranking is None:
        return None
    others = [each for each in affordable(view, ranking) if each.offer_id != offer.offer_id]
    best = min(others, key=lambda each: each.dollars_per_proof, default=None)
    return Choice(
        offer_id=offer.offer_id,
        dollars_per_proof=offer.dollars_per_proof,
        rank=1 + sum(each.dollars_per_proof < offer.dollars_per_proof for each in others),
        of=1 + len(others),
        runner_up=best and _runner_up(best),
    )


def _runner_up(offer: Quote) -> RunnerUp:
    return RunnerUp(
        offer_id=offer.offer_id,
        gpu=one_line(f"{offer.num_gpus}x {offer.gpu_name}", MAX_WORD),
        dollars_per_hour=offer.dollars_per_hour,
        dollars_per_proof=offer.dollars_per_proof,
    )
