"""What the model is shown of Diagnoses, and of how machines compare."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import median

from provingfleet.advisor.marking import Row, data, own, row
from provingfleet.advisor.patrol import spread
from provingfleet.advisor.situation import Situation
from provingfleet.api.diagnosis import Diagnosis, Excerpt
from provingfleet.api.instance import VastInstance
from provingfleet.api.proposal import MAX_QUOTE
from provingfleet.policy.instance.capacity import plausible_measurement
from provingfleet.policy.market.guesses import prior
from provingfleet.policy.verdicts.odd_lines import shape

_QUOTES = 4
_COMPARED = 20


def finding_rows(situation: Situation, looks: Iterable[Diagnosis]) -> list[Row]:
    counts = spread(situation)
    return [
        {"instance": each.spec.instance} | _finding(each, counts, len(situation.diagnoses))
        for each in looks
    ]


def finding(situation: Situation, look: Diagnosis) -> Row:
    """`look` is among the situation's Diagnoses."""
    return _finding(look, spread(situation), len(situation.diagnoses))


def _finding(look: Diagnosis, counts: Counter[str], machines: int) -> Row:
    status = look.status
    return row(
        verdict=status.verdict,
        cause=status.cause,
        cluster_side=status.cluster_side or None,
        remedy=status.remedy,
        summary=own(status.summary),
        quotes=[_line(each) for each in status.quotes[:_QUOTES]],
        odd_lines=[
            _line(each) | {"on_machines": f"{counts[shape(each.text)]} of {machines} examined"}
            for each in status.odd_lines or []
        ],
    )


def _line(excerpt: Excerpt) -> Row:
    return {"source": excerpt.source} | (data(excerpt.text, MAX_QUOTE) or {})


def rates(instance: VastInstance) -> Row:
    """Proofs an hour: as estimated at its launch, by its own benchmark, and as others saw it."""
    status = instance.status
    return row(
        expected=status.machine and round(status.machine.proofs_per_hour, 1),
        benchmark=status.benchmark_proofs_per_hour,
        measured=status.measured_proofs_per_hour,
    )


def comparison(situation: Situation) -> Row:
    """The machines that have shown a rate, the dearest by the proof first."""
    rated = [each for each in situation.instances if _rate(each) and each.status.dollars_per_proof]
    rated.sort(key=lambda each: (-(each.status.dollars_per_proof or 0), each.name))
    offers = situation.fleet.status.offers
    costs = [each.status.dollars_per_proof or 0 for each in rated]
    return row(
        count=len(rated),
        median_dollars_per_proof=round(median(costs), 4) if costs else None,
        best_offer_dollars_per_proof=round(offers[0].dollars_per_proof, 4) if offers else None,
        rows=[_compared(situation, each, rated) for each in rated[:_COMPARED]],
    )


def _compared(situation: Situation, instance: VastInstance, rated: Sequence[VastInstance]) -> Row:
    status, look = instance.status, situation.diagnoses.get(instance.name)
    alike = [_rate(e) for e in rated if e is not instance and _class(e) == _class(instance)]
    return row(
        name=instance.name,
        machine_id=status.machine and status.machine.machine_id,
        gpu=data(status.gpu, 32),
        ram_gib=status.machine and status.machine.ram_gib,
        rates=rates(instance),
        median_rate_of_like_machines=round(median(alike), 1) if alike else None,
        dollars_per_proof=round(status.dollars_per_proof or 0, 4),
        verdict=look and look.status.verdict,
        odd_lines=len(look.status.odd_lines or []) or None if look else None,
    )


def _rate(instance: VastInstance) -> float:
    return plausible_measurement(instance.status) or instance.status.benchmark_proofs_per_hour or 0


def _class(instance: VastInstance) -> float | None:
    machine = instance.status.machine
    return prior(machine.gpu_name, machine.ram_gib) if machine else None
