"""The gauges about money, for `metrics`. Each is a name, a help text, labels and rows."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.revenue import in_dollars
from provingfleet.controllers.manager import Manager
from provingfleet.policy.budget import outlook

Rows = Iterable[tuple[tuple[str, ...], float | None]]


def _earned(fleet: ProvingFleet, now: datetime) -> float | None:
    dollars = outlook.revenue_this_month(fleet, now)
    return None if dollars is None else float(dollars)


def _earned_per_proof(fleet: ProvingFleet, _: datetime) -> float | None:
    revenue = fleet.status.revenue
    if not (revenue and revenue.atto_fil_per_proof and revenue.dollars_per_fil):
        return None
    return float(in_dollars(revenue.atto_fil_per_proof, revenue.dollars_per_fil))


_OF_FLEETS: dict[str, tuple[str, Callable[[ProvingFleet, datetime], float | None]]] = {
    "dollars_this_month": ("The UTC month so far.", lambda f, now: outlook.of_fleet(f, now).spent),
    "dollars_month_forecast": (
        "What the month will cost, if no cap ends it.",
        lambda f, now: outlook.of_fleet(f, now).forecast,
    ),
    "max_dollars_per_month": ("The monthly cap.", lambda f, _: f.spec.limits.max_dollars_per_month),
    "revenue_dollars_this_month": ("What the proof market paid its cluster.", _earned),
    "revenue_dollars_per_proof": ("What a market proof earns.", _earned_per_proof),
    "revenue_unknown": (
        "1 if the price of FIL or the payments cannot be read.",
        lambda f, _: f.status.revenue.trouble is not None if f.status.revenue else None,
    ),
}


def gauges(manager: Manager) -> Iterator[tuple[str, str, tuple[str, ...], Rows]]:
    fleets, now = manager.store.all(ProvingFleet), manager.clock.now()
    for name, (text, read) in _OF_FLEETS.items():
        yield f"fleet_{name}", text, ("fleet",), [((f.name,), read(f, now)) for f in fleets]
    books, check = manager.controllers.books, manager.controllers.charges.last
    month, options = books.outlook(), books.options
    charged = check.charged if check else None
    gap = sum(map(abs, check.gaps.values())) if check else None
    rent = sum(each.month.per_hour.rent for each in books.accounts().values())
    for name, text, value in (
        ("dollars_per_hour", "GPU and disk of all fleets.", rent),
        ("max_dollars_per_hour", "Their hourly cap.", options.limits.max_dollars_per_hour),
        ("dollars_this_month", "The UTC month so far, deleted fleets included.", month.spent),
        ("dollars_month_forecast", "What the month will cost, if no cap ends it.", month.forecast),
        ("max_dollars_per_month", "Their monthly cap.", month.cap),
        ("charged_dollars_this_month", "By vast.ai's own charges.", charged),
        (
            "charges_gap_dollars",
            "How far the charges are from the operator's sums, where that is beyond the usual.",
            gap,
        ),
    ):
        yield f"installation_{name}", text, (), [((), value)]
    hours = options.credit_runway / timedelta(hours=1)
    yield "credit_runway_hours", "How long the credit should last.", (), [((), hours)]
