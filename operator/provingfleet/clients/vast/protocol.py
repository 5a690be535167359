"""What the operator asks of vast.ai. Each call can raise a `VastError`."""

from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Protocol

from provingfleet.api.vast import Account, Charge, Offer, OfferQuery, Rental, RentalRequest


class Vast(Protocol):
    @property
    def search_rows_left(self) -> int:
        """Of today's quota, as far as this process knows."""

    async def list_rentals(self, label: str | None = None) -> list[Rental]:
        """All rentals of the account, or all with exactly this label. Never a part of them."""

    async def show(self, vast_id: int) -> Rental | None:
        """None only if vast.ai says that there is no such rental."""

    async def search(self, query: OfferQuery, *, for_launch: bool) -> list[Offer]:
        """Only a search for a launch may draw on the reserve of rows.

        The server's filters are not to be trusted: judge each offer with `policy.offers`.
        """

    async def create(
        self, request: RentalRequest, before_send: Callable[[], Awaitable[None]]
    ) -> int:
        """Rent an offer. `before_send` is awaited right before the one send, and may veto it.

        After an `UnclearError` a rental may exist. After any other `VastError` none does.
        """

    async def stop(self, vast_id: int) -> None:
        """Also cancels a queued start."""

    async def start(self, vast_id: int) -> bool:
        """False if the GPU is taken: the start then stays queued, with no time limit."""

    async def set_bid(self, vast_id: int, dollars_per_hour: float) -> None:
        """It is not known whether vast.ai reads this price for each GPU or for all of them."""

    async def reboot(self, vast_id: int) -> None: ...

    async def destroy(self, vast_id: int) -> None:
        """A rental that is already gone counts as destroyed."""

    async def set_label(self, vast_id: int, label: str) -> None: ...

    async def attach_ssh_key(self, vast_id: int, public_key: str) -> None:
        """A key that is attached already counts. Neither proves that it reached the container."""

    async def logs(self, vast_id: int) -> str:
        """The end of the container's log. It can take 90 seconds."""

    async def account(self) -> Account: ...

    async def account_id(self) -> int:
        """Whose the present key is. It takes a call only if that key has not been seen yet."""

    async def charges(self, start: datetime, end: datetime) -> list[Charge]:
        """One sum for each rental that was billed on these days."""
