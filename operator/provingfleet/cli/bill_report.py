"""A bill as JSON, CSV and tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from provingfleet.cli.output import as_csv, dollars, table
from provingfleet.policy.cost import bill
from provingfleet.policy.cost.bill import Cost, Line, Period

_COSTS = ("GPU", "DISK", "TRAFFIC", "TOTAL", "PROOFS", "$/PROOF")
_USE = ("HOURS", "USED", "TOTAL", "PROOFS", "$/PROOF")
_COST_KEYS = ("gpu", "disk", "traffic", "total", "proofs", "dollarsPerProof")
_USE_KEYS = ("hours", "utilisation")
_NOT_OURS = "(not ours)"
_BAR_WIDTH = 40


class By(StrEnum):
    RENTAL = "rental"
    MACHINE = "machine"
    FLEET = "fleet"
    DAY = "day"


_CSV_COLUMNS = {
    By.RENTAL: (
        *("fleet", "instance", "vastId", "label", *_COST_KEYS, *_USE_KEYS),
        *("machineId", "gpuModel", "rentedAt", "endedAt", "ended", "why"),
        *("bid", "interruptions"),
    ),
    By.MACHINE: ("machineId", "gpuModel", "rentals", *_COST_KEYS, *_USE_KEYS),
    By.FLEET: ("fleet", *_COST_KEYS, *_USE_KEYS),
    By.DAY: ("day", *_COST_KEYS, *_USE_KEYS),
}


@dataclass(frozen=True)
class Report:
    period: Period
    installation: str
    lines: Sequence[Line]
    notes: Sequence[str]

    @property
    def ours(self) -> Cost:
        return bill.total([each for each in self.lines if each.fleet])

    def data(self) -> dict[str, Any]:
        lines = self.lines
        days = bill.by_day(lines, self.period).items()
        return {
            "since": self.period.first,
            "until": self.period.last,
            "installation": self.installation,
            "total": _cost(self.ours),
            "fleets": [
                {"fleet": name, **_cost(cost)} for name, cost in bill.by_fleet(lines).items()
            ],
            "rentals": [_rental(each) for each in lines],
            "capacityTypes": [
                {"capacityType": kind, "rentals": len(own), **_cost(bill.total(own))}
                for kind, own in bill.by_type(lines).items()
            ],
            "machines": [_machine(*each) for each in bill.by_machine(lines).items()],
            "days": [{"day": day.isoformat(), **_cost(cost)} for day, cost in days],
            "notes": self.notes,
        }

    def csv(self, by: By | None) -> str:
        by = by or By.RENTAL
        return as_csv(_CSV_COLUMNS[by], self.data()[f"{by}s"])

    def text(self, by: By | None) -> Iterator[str]:
        """The fleets, and under them what was asked for: by default the days and the rentals."""
        first, last = self.period.first, self.period.last
        yield f"Charges from {first} to {last} (UTC), for installation {self.installation}"
        yield ""
        if not self.lines:
            yield "There are none."
            return
        yield from self._fleets()
        if any(each.fleet and each.life.bid for each in self.lines):
            yield from ("", *self._types())
        if by in (None, By.DAY):
            yield from ("", *self._days())
        if by == By.MACHINE:
            yield from ("", *self._machines())
        if by in (None, By.RENTAL):
            yield from ("", *self._rentals())

    def _fleets(self) -> list[str]:
        def cells(cost: Cost) -> list[object]:
            amounts = map(dollars, (cost.gpu, cost.disk, cost.traffic, cost.total))
            return [*amounts, cost.proofs, dollars(cost.dollars_per_proof, 4), *_use(cost)[:2]]

        sums = bill.by_fleet(self.lines)
        rows = [(name, *cells(cost)) for name, cost in sums.items() if name]
        if len(rows) > 1:
            rows.append(("(all fleets)", *cells(self.ours)))
        if None in sums:
            rows.append((_NOT_OURS, *cells(sums[None])))
        return table(("FLEET", *_COSTS, *_USE[:2]), rows)

    def _types(self) -> list[str]:
        rows = [
            (kind, len(own), sum(each.life.interruptions for each in own), *_use(bill.total(own)))
            for kind, own in bill.by_type(self.lines).items()
        ]
        return table(("TYPE", "RENTALS", "INTERRUPTIONS", *_USE), rows)

    def _days(self) -> list[str]:
        days = bill.by_day(self.lines, self.period)
        most = max(each.total for each in days.values())
        charged = [day for day, cost in days.items() if cost.total] or [self.period.last]
        rows = [
            (day, *_use(cost), _bar(cost.total, most))
            for day, cost in days.items()
            if day >= charged[0]
        ]
        return table(("DAY", *_USE, ""), rows)

    def _machines(self) -> list[str]:
        rows = [
            (machine_id or "(unknown)", _gpus(own), len(own), *_use(bill.total(own)))
            for machine_id, own in bill.by_machine(self.lines).items()
        ]
        return table(("MACHINE", "GPUS", "RENTALS", *_USE), rows)

    def _rentals(self) -> list[str]:
        rows = [
            (
                each.fleet or _NOT_OURS,
                each.instance or each.label,
                each.vast_id,
                f"{each.life.gpu} (bid)" if each.life.bid else each.life.gpu,
                *_use(each.cost),
                ": ".join(filter(None, (each.life.ended, each.life.why))),
            )
            for each in self.lines
        ]
        return table(("FLEET", "RENTAL", "VAST-ID", "GPUS", *_USE, "ENDED"), rows)


def _bar(value: float, most: float) -> str:
    return "#" * max(1, round(_BAR_WIDTH * value / most)) if value > 0 else ""


def _use(cost: Cost) -> list[object]:
    return [
        None if cost.hours is None else f"{cost.hours:,.1f}",
        None if cost.utilisation is None else f"{cost.utilisation:.0%}",
        dollars(cost.total),
        cost.proofs,
        dollars(cost.dollars_per_proof, 4),
    ]


def _cost(cost: Cost) -> dict[str, float | None]:
    use = {"hours": (cost.hours, 2), "utilisation": (cost.utilisation, 4)}
    return {
        "gpu": cost.gpu,
        "disk": cost.disk,
        "traffic": cost.traffic,
        "total": cost.total,
        "proofs": cost.proofs,
        "dollarsPerProof": cost.dollars_per_proof and round(cost.dollars_per_proof, 6),
        **{
            name: round(value, places) for name, (value, places) in use.items() if value is not None
        },
    }


def _rental(line: Line) -> dict[str, object]:
    life = line.life
    return {
        "fleet": line.fleet,
        "instance": line.instance,
        "vastId": line.vast_id,
        "label": line.label,
        **_cost(line.cost),
        "machineId": life.machine_id,
        "gpuModel": life.gpu,
        "rentedAt": life.since and life.since.isoformat(timespec="seconds"),
        "endedAt": life.until and life.until.isoformat(timespec="seconds"),
        "ended": life.ended,
        "why": life.why,
        "bid": life.bid,
        "interruptions": None if life.bid is None else life.interruptions,
    }


def _machine(machine_id: int | None, own: Sequence[Line]) -> dict[str, object]:
    named = {"machineId": machine_id, "gpuModel": _gpus(own), "rentals": len(own)}
    return {**named, **_cost(bill.total(own))}


def _gpus(lines: Sequence[Line]) -> str | None:
    return ", ".join(dict.fromkeys(each.life.gpu for each in lines if each.life.gpu)) or None
