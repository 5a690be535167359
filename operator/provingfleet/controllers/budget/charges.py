"""Reads vast.ai's charges each hour, and holds the month's sums to them."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

from provingfleet.api.fleet import FleetStatus, ProvingFleet
from provingfleet.api.ledger import FleetAccount
from provingfleet.clients.clock import Clock
from provingfleet.clients.cluster import NotFoundError, RefusedError
from provingfleet.clients.vast import Vast, VastError
from provingfleet.controllers.budget.bookkeeper import Bookkeeper
from provingfleet.controllers.framework.store import Store
from provingfleet.controllers.options import Options
from provingfleet.policy.budget import charges, ledger
from provingfleet.policy.budget import month as months
from provingfleet.policy.budget.charges import Charged
from provingfleet.policy.budget.ledger import Accounts

log = logging.getLogger(__name__)

_EVERY = timedelta(hours=1)
FIRST_AFTER_SECONDS = 600
"""A start has more urgent calls to make."""


@dataclass(frozen=True, slots=True)
class Check:
    at: datetime
    charged: float
    """This month, for every rental with the installation's label."""
    gaps: dict[str, float]
    """By fleet, where the sums disagree."""


@dataclass(kw_only=True)
class ChargeChecker:
    options: Options
    clock: Clock
    store: Store
    vast: Vast
    books: Bookkeeper

    def __post_init__(self) -> None:
        self.last: Check | None = None

    async def reconcile(self, _: str) -> timedelta:
        began = self.clock.now()
        if not (self.store.all(ProvingFleet) or self.books.accounts()):
            return _EVERY
        try:
            rows = await self.vast.charges(months.start(began), began)
        except VastError as error:
            # The fleets work without this call, and a key need not have its scope.
            log.info("The month's sum is not checked, since the charges cannot be read: %s", error)
            return _EVERY
        now = self.clock.now()
        if months.first_day(now) != months.first_day(began):
            return _EVERY
        charged = charges.by_fleet(rows, self.options.installation, now)
        for fleet in filter(ledger.is_open, self.store.all(ProvingFleet)):
            with suppress(NotFoundError):
                await self.store.amend(fleet, partial(_corrected, charged=charged, now=now))
        with suppress(RefusedError):
            await self.books.write(partial(self._with_closed_corrected, charged=charged, now=now))
        gaps = {
            name: gap
            for name, account in self.books.accounts().items()
            if name != ledger.FOLDED
            and (gap := charges.gap(account.month, charged.get(name, Charged()), now))
        }
        self.last = Check(now, sum(each.most for each in charged.values()), gaps)
        return _EVERY

    def _with_closed_corrected(
        self, accounts: Accounts, charged: dict[str, Charged], now: datetime
    ) -> Accounts:
        found = dict(accounts)
        for name in charged:
            old = accounts.get(name)
            # A folded account has no name, and would be counted twice.
            folded = old is None and ledger.FOLDED in accounts
            if folded or ledger.is_open(self.store.get(ProvingFleet, name)):
                continue
            if month := charges.corrected(old.month if old else None, charged[name], now):
                found[name] = old.but(month=month) if old else FleetAccount(month=month)
        return found


def _corrected(fleet: ProvingFleet, charged: dict[str, Charged], now: datetime) -> FleetStatus:
    month = months.of_status(fleet.status)
    return fleet.status.but(month=charges.corrected(month, charged.get(fleet.name, Charged()), now))
