"""What `status` says of the month, of the installation's caps and of revenue."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.ledger import LEDGER_NAME, Ledger, LedgerStatus
from provingfleet.api.revenue import fil, in_dollars
from provingfleet.cli.output import dollars
from provingfleet.cli.plugin.revenue import margin_data, margin_text
from provingfleet.cli.plugin.session import Session
from provingfleet.clients.cluster import NotServedError, RefusedError
from provingfleet.policy.budget import ledger, outlook
from provingfleet.policy.budget.outlook import Outlook
from provingfleet.policy.fleet.view import Installation

_NO_PAY = "has no known price: it has paid nothing of late, and Curio has no minimum ask."


@dataclass(frozen=True)
class Budgets:
    books: LedgerStatus
    fleets: Sequence[ProvingFleet]
    now: datetime

    @classmethod
    async def read(cls, session: Session) -> Self:
        found = None
        # The plugin may be newer than the cluster's CRDs and Roles.
        with suppress(NotServedError, RefusedError):
            found = await (await session.cluster()).get(Ledger, LEDGER_NAME)
        books = found.status if found else LedgerStatus()
        return cls(books, await session.all(ProvingFleet), session.now())

    def installation(self, fleet: str) -> Installation | None:
        """The installation's caps as that fleet would meet them."""
        books, fleets = self.books, {each.name: each for each in self.fleets}
        if not books.limits.any:
            return None
        return ledger.installation(fleet, books.limits, books.fleets, fleets, self.now)

    def rows(self, fleet: ProvingFleet) -> Iterator[tuple[str, str]]:
        month, revenue = outlook.of_fleet(fleet, self.now), fleet.status.revenue
        yield "Month", _month_text(month)
        if revenue is None:
            return
        earned, price = outlook.revenue_this_month(fleet, self.now), revenue.dollars_per_fil
        if earned is not None and price:
            paid = f"{fil(int(revenue.atto_fil or 0))} FIL this month for {revenue.proofs:,} proofs"
            yield "Revenue", f"{paid}: {dollars(float(earned))} at ${price} a FIL"
            yield "Margin", f"{margin_text(earned, month.spent)}, after all that the fleet cost"
        if revenue.trouble:
            yield "Revenue", f"not read: {revenue.trouble}"
        if revenue.atto_fil_per_proof and price:
            each = float(in_dollars(revenue.atto_fil_per_proof, price))
            text = f"pays {dollars(each, 4)} a proof." if each else _NO_PAY
            if (margin := fleet.status.margin) and margin.held_back:
                text += f" {margin.held_back}"
                if margin.next_trial_at and margin.next_trial_at > self.now:
                    text += f" The next try is on {margin.next_trial_at:%Y-%m-%d at %H:%M} UTC."
            yield "Market", text

    def data(self, fleet: ProvingFleet) -> dict[str, Any]:
        month, revenue = outlook.of_fleet(fleet, self.now), fleet.status.revenue
        earned = outlook.revenue_this_month(fleet, self.now)
        return {
            "month": _month_data(month),
            "revenue": revenue and revenue.to_json() | margin_data(earned, month.spent),
            "margin": fleet.status.margin,
        }

    def installation_lines(self) -> list[str]:
        """Nothing, where they would only repeat those of the one fleet."""
        limits = self.books.limits
        if not limits.any and len({*self.books.fleets, *(f.name for f in self.fleets)}) < 2:
            return []
        hourly = f"{dollars(self._rent)}/h"
        if limits.max_dollars_per_hour is not None:
            hourly += f" of {dollars(limits.max_dollars_per_hour)}/h"
        return [
            "All fleets, deleted ones included:",
            f"{'Spend':<10}{hourly}",
            f"{'Month':<10}{_month_text(self._month)}",
            "",
        ]

    def installation_data(self) -> dict[str, Any]:
        month = _month_data(self._month)
        return {"dollarsPerHour": self._rent, "limits": self.books.limits, "month": month}

    @property
    def _rent(self) -> float:
        return round(sum(each.month.per_hour.rent for each in self.books.fleets.values()), 4)

    @property
    def _month(self) -> Outlook:
        cap = self.books.limits.max_dollars_per_month
        return outlook.of_installation(self.books.fleets, self.fleets, cap, self.now)


def _month_text(month: Outlook) -> str:
    text = f"{dollars(month.spent)} so far"
    if month.cap is not None:
        text += f" of {dollars(month.cap)}"
    text += f"; forecast {dollars(month.forecast)}"
    if at := month.runs_out_at:
        when = "is spent" if at == month.now else f"runs out on {at:%Y-%m-%d at %H:%M} UTC"
        text += f", so the cap {when}"
    return text


def _month_data(month: Outlook) -> dict[str, Any]:
    return {
        "dollars": round(month.spent, 2),
        "forecastDollars": round(month.forecast, 2),
        "capRunsOutAt": month.runs_out_at,
    }
