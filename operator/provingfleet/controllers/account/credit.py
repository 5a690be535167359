"""Polls the credit of the vast.ai account.

Fleets, alerts and Diagnoses read the figure from here. When the credit rises, the fleets whose
launches were refused for lack of it try again at once.
"""

import logging
from dataclasses import dataclass
from datetime import timedelta

from provingfleet.api.vast import Account
from provingfleet.clients.vast import Vast, VastError
from provingfleet.controllers.account.launch_backoff import LaunchBackoff
from provingfleet.controllers.framework.queues import Queues
from provingfleet.controllers.options import Options

log = logging.getLogger(__name__)


@dataclass(kw_only=True)
class Credit:
    options: Options
    queues: Queues
    vast: Vast
    backoff: LaunchBackoff

    def __post_init__(self) -> None:
        self.account: Account | None = None

    def exhausted(self) -> bool:
        empty = self.account is not None and self.account.credit <= 0
        return empty or bool(self.backoff.waiting_for_credit())

    async def reconcile(self, _: str) -> timedelta:
        return self.options.poll * (1 if await self.read() and self.exhausted() else 10)

    async def read(self) -> bool:
        """Ask vast.ai now. False if it does not say."""
        before = self.account
        try:
            account = self.account = await self.vast.account()
        except VastError as error:
            # The listing reports a bad key or an outage, and the fleet works without this call.
            log.debug("the account cannot be read: %s", error)
            return False
        if account.credit > 0 and (before is None or account.credit > before.credit):
            for fleet in self.backoff.waiting_for_credit():
                self.backoff.reset(fleet)
                self.queues.fleets.enqueue(fleet)
        return True
