"""Revenue and margin, as `bill` and `status` show them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction
from pathlib import Path
from typing import Any

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.revenue import Payments, fil, in_dollars
from provingfleet.cli.access import read_dsn, read_dsn_file
from provingfleet.cli.output import CommandError, dollars, table
from provingfleet.cli.plugin.session import Session
from provingfleet.clients.cluster import ClusterError
from provingfleet.clients.fil_price import PriceError, read_price


def margin_text(earned: Fraction, cost: float) -> str:
    profit = float(earned) - cost
    share = f" ({profit / earned:.0%} of revenue)" if earned else ""
    return f"{dollars(abs(profit))} {'loss' if profit < 0 else 'profit'}{share}"


def margin_data(earned: Fraction | None, cost: float) -> dict[str, float | None]:
    if earned is None:
        return {}
    profit = float(earned) - cost
    return {
        "dollars": round(float(earned), 2),
        "profitDollars": round(profit, 2),
        "margin": round(profit / earned, 4) if earned else None,
    }


@dataclass(frozen=True)
class Earnings:
    """Of one Curio cluster. A payment names no machine, so its fleets are taken together."""

    fleets: Sequence[str]
    paid: Payments
    price: str
    cost: float

    @property
    def earned(self) -> Fraction:
        return in_dollars(self.paid.atto_fil, self.price)

    def data(self) -> dict[str, Any]:
        return {
            "fleets": self.fleets,
            "attoFil": str(self.paid.atto_fil),
            "proofs": self.paid.proofs,
            "dollarsPerFil": self.price,
            "costDollars": round(self.cost, 3),
            **margin_data(self.earned, self.cost),
        }


async def read_earnings(
    session: Session,
    fleets: Sequence[ProvingFleet],
    costs: Mapping[str | None, float],
    period: tuple[datetime, datetime],
    dsn_file: Path | None,
    notes: list[str],
) -> list[Earnings]:
    """For each database of which a fleet has `spec.revenue`. A failure only adds to `notes`."""
    from provingfleet.clients.curio import CurioError, PostgresCurio

    found, asked = [], set()
    for fleet in fleets:
        source, spec = fleet.spec.demand.curio, fleet.spec.revenue
        if source is None or spec is None or _database(fleet) in asked:
            continue
        asked.add(_database(fleet))
        try:
            cluster = await session.cluster()
            price = await read_price(cluster, spec)
            dsn = read_dsn_file(dsn_file) if dsn_file else await read_dsn(source, cluster)
            async with aclosing(PostgresCurio(dsn, source)) as curio:
                paid = await curio.payments(*period)
        except (CommandError, ClusterError, CurioError, PriceError) as error:
            notes.append(f"The revenue of fleet {fleet.name} is not shown: {error}")
            continue
        names = [each.name for each in fleets if _database(each) == _database(fleet)]
        found.append(Earnings(names, paid, price, sum(costs.get(name, 0) for name in names)))
    return found


def earnings_text(earnings: Sequence[Earnings]) -> Iterator[str]:
    rows = [
        (
            ", ".join(each.fleets),
            each.paid.proofs,
            fil(each.paid.atto_fil),
            f"${each.price}",
            dollars(float(each.earned)),
            dollars(each.cost),
            margin_text(each.earned, each.cost),
        )
        for each in earnings
    ]
    if rows:
        yield ""
        yield from table(
            ("FLEETS", "PAID PROOFS", "FIL", "$/FIL", "REVENUE", "COST", "MARGIN"), rows
        )


def _database(fleet: ProvingFleet) -> object:
    source = fleet.spec.demand.curio
    return source and (source.dsn_secret_ref, source.search_path)
