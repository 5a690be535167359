"""vast.ai's charges, by fleet and rental, against the proofs that they bought."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from provingfleet.api.instance import VastInstance
from provingfleet.api.vast import Charge
from provingfleet.policy.instance.labels import own_label


@dataclass(frozen=True, slots=True, kw_only=True)
class Cost:
    gpu: float
    disk: float
    traffic: float
    total: float
    proofs: int | None = None
    """None where they could not be counted, which is not the same as none made."""

    @property
    def dollars_per_proof(self) -> float | None:
        return self.total / self.proofs if self.proofs else None


@dataclass(frozen=True, slots=True, kw_only=True)
class Line:
    """One rental."""

    vast_id: int
    fleet: str | None
    """None if it is not this installation's."""
    instance: str | None
    label: str | None
    cost: Cost


def itemize(
    charges: Iterable[Charge], installation: str, instances: Iterable[VastInstance]
) -> list[Line]:
    """A charge belongs to the fleet in its label, or else to that of its VastInstance."""
    tracked = {each.vast_id: each for each in instances if each.spec.fleet}
    by_rental: dict[int, list[Charge]] = defaultdict(list)
    for charge in charges:
        by_rental[charge.vast_id].append(charge)
    lines = []
    for vast_id, own in by_rental.items():
        labels = [each.label for each in own if each.label]
        ours = next(filter(None, (own_label(each, installation) for each in labels)), None)
        fleet = name = None
        if ours:
            fleet, name = ours.fleet, ours.instance
        elif instance := tracked.get(vast_id):
            fleet, name = instance.spec.fleet, instance.name
        label = str(ours) if ours else next(iter(labels), None)
        lines.append(Line(vast_id=vast_id, fleet=fleet, instance=name, label=label, cost=_sum(own)))
    return sorted(lines, key=lambda each: (each.fleet is None, each.fleet, -each.cost.total))


def with_proofs(lines: Iterable[Line], proofs: Mapping[int, int]) -> list[Line]:
    """`proofs` is by vast.ai's instance id, and leaves out those that were not counted."""
    return [
        replace(each, cost=replace(each.cost, proofs=proofs.get(each.vast_id))) for each in lines
    ]


def total(lines: Sequence[Line]) -> Cost:
    """A rental that proved nothing still counts: its cost falls on the others' proofs."""
    counts = [each.cost.proofs for each in lines]
    proofs = sum(filter(None, counts)) if counts and None not in counts else None
    return replace(_sum([each.cost for each in lines]), proofs=proofs)


def by_fleet(lines: Iterable[Line]) -> dict[str | None, Cost]:
    grouped: dict[str | None, list[Line]] = defaultdict(list)
    for line in lines:
        grouped[line.fleet].append(line)
    return {fleet: total(own) for fleet, own in grouped.items()}


def _sum(parts: Sequence[Charge | Cost]) -> Cost:
    return Cost(
        gpu=round(sum(each.gpu for each in parts), 3),
        disk=round(sum(each.disk for each in parts), 3),
        traffic=round(sum(each.traffic for each in parts), 3),
        total=round(sum(each.total for each in parts), 3),
    )
