"""Keeps the Ledger, and gives each fleet's view what it needs from it."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from provingfleet.api.base import Metadata
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.api.ledger import LEDGER_NAME, Ledger, LedgerStatus
from provingfleet.clients.clock import Clock
from provingfleet.clients.cluster import ConflictError, NotFoundError, NotServedError, RefusedError
from provingfleet.controllers.framework.queues import Queues
from provingfleet.controllers.framework.store import UNTRACKED, Store
from provingfleet.controllers.options import Options
from provingfleet.policy.budget import ledger
from provingfleet.policy.budget.ledger import Accounts, Holdings
from provingfleet.policy.budget.outlook import Outlook, of_installation
from provingfleet.policy.fleet.view import Installation, shedding_rank
from provingfleet.policy.instance.labels import own_label

log = logging.getLogger(__name__)

_EMPTY = Ledger(metadata=Metadata(name=LEDGER_NAME))
_ATTEMPTS = 3


@dataclass(kw_only=True)
class Bookkeeper:
    options: Options
    clock: Clock
    store: Store
    queues: Queues

    def __post_init__(self) -> None:
        self._writing = asyncio.Lock()

    def accounts(self) -> Accounts:
        """The stored accounts, with all that the cache knows beyond them."""
        return ledger.brought_up_to_date(self._stored(), self._holdings(), self.clock.now())

    def inheriting(self, fleet: ProvingFleet) -> ProvingFleet:
        return fleet if fleet.status.today else ledger.inheriting(fleet, self._stored())

    def installation(self, fleet: str) -> Installation | None:
        """None if the installation has no caps."""
        limits = self.options.limits
        if not limits.any:
            return None
        return ledger.installation(fleet, limits, self.accounts(), self._fleets(), self.clock.now())

    def outlook(self) -> Outlook:
        cap, fleets = self.options.limits.max_dollars_per_month, self.store.all(ProvingFleet)
        return of_installation(self.accounts(), fleets, cap, self.clock.now())

    async def reserve(
        self, granted: ProvingFleet, fits: Callable[[Installation | None], bool]
    ) -> None:
        """Count a grant before it is stored. Raises ConflictError if the room has been taken."""

        def reserved(accounts: Accounts) -> Accounts:
            if not fits(self.installation(granted.name)):
                raise ConflictError("another fleet took the room under the installation's caps")
            return ledger.with_reservation(accounts, granted, self.clock.now())

        if self.store.lacks_ledger:
            raise ConflictError("the Ledger has gone since the launch was judged")
        await self.write(reserved)

    async def write(self, change: Callable[[Accounts], Accounts] = lambda same: same) -> bool:
        """Store the accounts, if the Ledger is still as they were read. True if they differed."""
        if self.store.lacks_ledger:
            return False
        async with self._writing:
            for _ in range(_ATTEMPTS):
                stored = self.store.get(Ledger, LEDGER_NAME)
                fleets = dict(change(self.accounts()))
                status = LedgerStatus(limits=self.options.limits, fleets=fleets)
                if status == (stored or _EMPTY).status:
                    return False
                with suppress(ConflictError, NotFoundError):  # The store has read it again.
                    await self.store.set_status(stored or await self.store.create(_EMPTY), status)
                    return True
        raise ConflictError("the Ledger keeps changing")

    async def close(self) -> None:
        """Store the accounts before a fleet goes. A namespace that is being deleted takes none."""
        with suppress(RefusedError, NotServedError):
            await self.write()

    async def reconcile(self, _: str) -> timedelta:
        await self._catch_up()
        try:
            changed = await self.write()
        except RefusedError as error:
            log.warning("The Ledger cannot be written: %s", error.message)
            return self.options.poll * 10
        if changed and self.options.limits.any and (accounts := self._stored()):
            # The largest fleet is the one that sheds, and it may be waiting for nothing.
            name = max(accounts, key=lambda key: shedding_rank(key, accounts[key].month.per_hour))
            if self.store.get(ProvingFleet, name):
                self.queues.fleets.enqueue(name)
        return self.options.poll * 2

    async def _catch_up(self) -> None:
        """Read again each fleet whose account is ahead of it, before a reservation lapses."""
        for name, account in self._stored().items():
            fleet = self.store.get(ProvingFleet, name)
            same = fleet and account.uid == fleet.metadata.uid
            if fleet and same and account.sequence > fleet.status.sequence:
                await self.store.refresh(ProvingFleet, name)

    def _stored(self) -> Accounts:
        return (self.store.get(Ledger, LEDGER_NAME) or _EMPTY).status.fleets

    def _fleets(self) -> dict[str, ProvingFleet]:
        return {each.name: each for each in self.store.all(ProvingFleet)}

    def _holdings(self) -> Holdings:
        fleets = self._fleets()
        left: dict[str, list[VastInstance]] = defaultdict(list)
        for name in {*fleets, *self._stored()}:
            if not ledger.is_open(fleets.get(name)) and (own := self.store.of(VastInstance, name)):
                left[name] += own
        for each in self.store.of(VastInstance, UNTRACKED):
            label = own_label(each.status.label, self.options.installation)
            if label and each.status.orphaned and not each.finished:
                left[label.fleet].append(each)
        return Holdings(fleets, left)
