"""Renting exactly once, and seeing the rental gone. Nothing interrupts either."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta

from provingfleet.api.vast import RentalRequest
from provingfleet.clients.clock import Clock
from provingfleet.clients.vast import UnclearError, Vast, VastError
from provingfleet.trial.results import Finding, failed, passed
from provingfleet.trial.waiting import attempts

RESCUE = "provingfleet rentals --trials --destroy"

_LISTING_LAG = timedelta(minutes=10)
_PATIENCE = timedelta(minutes=30)


class WithdrawnError(Exception):
    """The trial was interrupted before its create was sent."""


class Custody:
    def __init__(
        self, vast: Vast, clock: Clock, request: RentalRequest, tell: Callable[[str], None]
    ) -> None:
        self._vast = vast
        self._clock = clock
        self._request = request
        self._tell = tell
        self._held: set[int] = set()
        self._unsettled = False
        """The create was sent, and whether it made a rental is not known."""
        self._warned = False
        self.sent_at: datetime | None = None

    @property
    def may_bill(self) -> bool:
        return self._unsettled or bool(self._held)

    async def rent(self, withdrawn: Callable[[], bool]) -> int:
        async def before_send() -> None:
            if withdrawn():
                raise WithdrawnError
            self.sent_at, self._unsettled = self._clock.now(), True

        try:
            self._held.add(await self._vast.create(self._request, before_send))
        except UnclearError as error:
            if error.vast_id:
                self._held.add(error.vast_id)
            else:
                self._tell(f"{error}. Looking for its label, for up to 10 minutes.")
                await self._settle()
            if not self._held:
                raise
        except VastError:
            # A refusal should have made nothing, which is one more assumption.
            with suppress(VastError):
                await self._look()
            self._unsettled = False
            raise
        self._unsettled = False
        return min(self._held)

    async def release(self) -> Finding:
        trouble = "vast.ai still shows it"
        async for _ in attempts(_PATIENCE):
            # A failed listing must not hold up a destroy, nor one rental another.
            # A fault of ours, such as a reply that we cannot parse, is tried again like any other.
            for vast_id in sorted(self._held):
                try:
                    await self._destroy(vast_id)
                except Exception as error:
                    trouble = self._warn(error)
            if self._unsettled:
                try:
                    await self._look()
                except Exception as error:
                    trouble = self._warn(error)
            if not self.may_bill:
                return passed("vast.ai shows that nothing of this trial is left")
        return failed(f"it is not confirmed after 30 min: {trouble}")

    async def _settle(self) -> None:
        async for _ in attempts(_LISTING_LAG):
            with suppress(VastError):
                await self._look()
            if not self._unsettled:
                return

    async def _look(self) -> None:
        """An empty listing counts only once it can no longer be lagging."""
        late = self.sent_at is not None and self._clock.now() - self.sent_at >= _LISTING_LAG
        self._held |= {each.id for each in await self._vast.list_rentals(self._request.label)}
        self._unsettled = not (self._held or late)

    async def _destroy(self, vast_id: int) -> None:
        refusal = None
        try:
            await self._vast.destroy(vast_id)
        except VastError as error:
            refusal = error  # It may have been carried out all the same.
        try:
            gone = await self._vast.show(vast_id) is None
        except VastError:
            if refusal:
                raise  # A listing that lags may lack a rental that was never destroyed.
            listed = await self._vast.list_rentals(self._request.label)
            gone = all(each.id != vast_id for each in listed)
        if gone:
            self._held.remove(vast_id)
        elif refusal:
            raise refusal

    def _warn(self, error: Exception) -> str:
        text = str(error) if isinstance(error, VastError) else repr(error)
        if not self._warned:
            self._warned = True
            self._tell(
                f"vast.ai: {text}. Trying for up to 30 minutes. If you kill this, run: {RESCUE}"
            )
        return text
