"""The `Vast` protocol over HTTP."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Generic, TypeVar

import httpx

from provingfleet.api.text import clean, redact
from provingfleet.api.vast import Account, Charge, Offer, OfferQuery, Rental, RentalRequest
from provingfleet.clients.clock import Clock
from provingfleet.clients.vast import requests, rows
from provingfleet.clients.vast.columns import Columns
from provingfleet.clients.vast.errors import (
    NoSuchRentalError,
    QuotaError,
    UnavailableError,
    VastError,
)
from provingfleet.clients.vast.pacing import DOCUMENTED_GAPS, RowBudget
from provingfleet.clients.vast.replies import Reply
from provingfleet.clients.vast.wire import Wire

T = TypeVar("T")

LOG_LENGTH = 65_536
MOST_PAGES = 1_000

_TOKEN_LENGTH = 2_048
_LOG_LINES = 500
_LOG_PAUSES = (0.5, 0.5, 1, 1, 2, *[5] * 17)
"""90 s in all, since a log can take 60 s to appear."""


@dataclass(frozen=True, slots=True)
class _Page(Generic[T]):
    rows: list[T]
    next_token: str | None
    total: float = 0


class _ColumnLostError(Exception):
    """The listing must be made again, for whole rows."""


class VastClient:
    def __init__(
        self,
        url: str,
        api_key: Callable[[], str],
        clock: Clock,
        *,
        transport: httpx.AsyncBaseTransport | None = None,
        pacing: Mapping[str, float] = DOCUMENTED_GAPS,
        on_call: Callable[[str, str], None] | None = None,
    ) -> None:
        self._wire = Wire(url, api_key, transport, pacing, on_call)
        self._budget = RowBudget(clock)
        self._api_key = api_key
        self._account_ids: dict[str, int] = {}
        self._columns = Columns()
        self._last_listing: dict[bytes, _Page[Rental]] = {}
        """Pages by their bytes. Most polls bring the same ones, which need no parsing."""

    async def aclose(self) -> None:
        await self._wire.aclose()

    @property
    def search_rows_left(self) -> int:
        return self._budget.left

    async def list_rentals(self, label: str | None = None) -> list[Rental]:
        if self._columns.named:
            with suppress(_ColumnLostError):
                return await self._list(label, named=True)
        return await self._list(label, named=False)

    async def _list(self, label: str | None, *, named: bool) -> list[Rental]:
        seen: dict[bytes, _Page[Rental]] = {}

        def path(token: str | None) -> str:
            return requests.listing_path(label, token, named)

        def read(reply: Reply) -> _Page[Rental]:
            if not named:
                return _rental_page(reply)  # Whole rows hold secrets, so their bytes are not kept.
            page = self._last_listing.get(reply.content) if reply.status == 200 else None
            if page is None:
                page = _rental_page(reply)
                if self._columns.lost_from(reply.body["instances"]):
                    raise _ColumnLostError
            seen[reply.content] = page
            return page

        pages = await self._walk("list", path, read, give_way=label is None)
        rentals = {each.id: each for page in pages for each in page.rows}
        if label is not None:
            return [each for each in rentals.values() if each.label == label]
        # The count can change during the walk, but we cannot have seen fewer than it ever was.
        if len(rentals) < (total := min(page.total for page in pages)):
            raise UnavailableError(f"vast.ai listed {len(rentals)} of {total:.0f} rentals")
        self._last_listing = seen
        return list(rentals.values())

    async def show(self, vast_id: int) -> Rental | None:
        def read(reply: Reply) -> Rental | None:
            if reply.ok and reply.body.get("instances", ...) is None:
                return None
            rental = rows.parse_rental(reply.require("instances", dict))
            if rental is None or rental.id != vast_id:
                raise UnavailableError(f"vast.ai's reply is not about rental {vast_id}")
            return rental

        with suppress(NoSuchRentalError):
            return await self._wire.call("show", "GET", f"{_instance(vast_id)}?owner=me", read)
        return None

    async def search(self, query: OfferQuery, *, for_launch: bool) -> list[Offer]:
        def read(reply: Reply) -> list[Offer]:
            listed = reply.require("offers", list)
            offers = (rows.parse_offer(each, interruptible=query.interruptible) for each in listed)
            return [each for each in offers if each and query.offer_id in (None, each.id)]

        self._budget.take(query.limit, for_launch=for_launch)
        try:
            body = requests.search_body(query)
            return await self._wire.call("search", "POST", "/api/v0/bundles/", read, body)
        except VastError as error:
            self._budget.give_back(query.limit)
            if isinstance(error, QuotaError):
                error.retry_after = self._budget.exhausted(error.retry_after)
            raise

    async def create(
        self, request: RentalRequest, before_send: Callable[[], Awaitable[None]]
    ) -> int:
        login = (request.image_login or "").split()
        return await self._wire.call_once(
            "create",
            "PUT",
            f"/api/v0/asks/{request.offer_id}/",
            Reply.new_rental,
            requests.create_body(request),
            secrets=tuple(word for flag, word in pairwise(login) if flag == "-p"),
            before_send=before_send,
        )

    async def stop(self, vast_id: int) -> None:
        await self._change(vast_id, state="stopped")

    async def start(self, vast_id: int) -> bool:
        def read(reply: Reply) -> bool:
            if reply.code == "resources_unavailable" or reply.says("state change queued"):
                return False
            reply.confirm()
            return True

        body = {"state": "running"}
        return await self._wire.call("change", "PUT", _instance(vast_id), read, body)

    async def set_label(self, vast_id: int, label: str) -> None:
        await self._change(vast_id, label=label)

    async def set_bid(self, vast_id: int, dollars_per_hour: float) -> None:
        path, body = f"/api/v0/instances/bid_price/{vast_id}/", requests.bid_body(dollars_per_hour)
        await self._wire.call("bid", "PUT", path, Reply.confirm, body)

    async def reboot(self, vast_id: int) -> None:
        path = f"/api/v0/instances/reboot/{vast_id}/"
        await self._wire.call("reboot", "PUT", path, Reply.confirm, {})

    async def destroy(self, vast_id: int) -> None:
        def read(reply: Reply) -> None:
            if reply.status not in (200, 404) or reply.code not in (
                "no_such_instance",
                "not_found",
            ):
                reply.confirm()

        await self._wire.call("destroy", "DELETE", _instance(vast_id), read, {})

    async def attach_ssh_key(self, vast_id: int, public_key: str) -> None:
        def read(reply: Reply) -> None:
            if not reply.says("already associated"):
                reply.confirm()

        path = f"{_instance(vast_id)}ssh/"
        await self._wire.call("attach", "POST", path, read, {"ssh_key": public_key})

    async def logs(self, vast_id: int) -> str:
        def read(reply: Reply) -> str:
            if reply.code == "invalid_id":
                raise NoSuchRentalError(f"vast.ai has no rental {vast_id}")
            return str(reply.require("result_url", str))

        path = f"/api/v0/instances/request_logs/{vast_id}/"
        address = await self._wire.call("logs", "PUT", path, read, {"tail": str(_LOG_LINES)})
        for pause in _LOG_PAUSES:
            await asyncio.sleep(pause)
            if (reply := await self._wire.download(address)).status == 200:
                end = reply.content[-8 * LOG_LENGTH :].decode(errors="replace")
                return redact(clean(end), reply.secrets)[-LOG_LENGTH:]
        raise UnavailableError("the host did not upload its log in time")

    async def account(self) -> Account:
        def read(reply: Reply) -> Account:
            account_id = rows.identifier(reply.require("id", int))
            credit, balance = (rows.amount(reply.body.get(key)) for key in ("credit", "balance"))
            left = balance if credit is None else credit + min(balance or 0, 0)
            if account_id is None or left is None:
                raise UnavailableError("vast.ai's reply does not give the account and its credit")
            return Account(account_id, left)

        key = self._api_key()
        account = await self._wire.call("account", "GET", "/api/v0/users/current/", read)
        self._account_ids = {key: account.id} if key == self._api_key() else {}
        return account

    async def account_id(self) -> int:
        return self._account_ids.get(self._api_key()) or (await self.account()).id

    async def charges(self, start: datetime, end: datetime) -> list[Charge]:
        def read(reply: Reply) -> _Page[object]:
            return _Page(reply.require("results", list), _next_token(reply))

        pages = await self._walk("charges", lambda at: requests.charges_path(start, end, at), read)
        return rows.parse_charges(row for page in pages for row in page.rows)

    async def _change(self, vast_id: int, **body: str) -> None:
        await self._wire.call("change", "PUT", _instance(vast_id), Reply.confirm, body)

    async def _walk(
        self,
        endpoint: str,
        path: Callable[[str | None], str],
        read: Callable[[Reply], _Page[T]],
        *,
        give_way: bool = True,
    ) -> list[_Page[T]]:
        pages: dict[str | None, _Page[T]] = {}
        token = None
        while token not in pages and len(pages) < MOST_PAGES:
            if give_way:  # A launch's lookup must not wait behind a walk.
                await self._wire.give_way(endpoint)
            page = pages[token] = await self._wire.call(endpoint, "GET", path(token), read)
            if (token := page.next_token) is None:
                return list(pages.values())
        raise UnavailableError("vast.ai's pages do not end")


def _instance(vast_id: int) -> str:
    return f"/api/v0/instances/{vast_id}/"


def _rental_page(reply: Reply) -> _Page[Rental]:
    listed = reply.require("instances", list)
    rentals = list(filter(None, map(rows.parse_rental, listed)))
    if len(rentals) < len(listed):
        raise UnavailableError("vast.ai listed a rental with no id")
    if len(listed) >= requests.PAGE_SIZE and "next_token" not in reply.body:
        raise UnavailableError("vast.ai's page is full, and does not say whether more follow")
    return _Page(rentals, _next_token(reply), rows.number(reply.body.get("total_instances")) or 0)


def _next_token(reply: Reply) -> str | None:
    token = reply.body.get("next_token")
    if token is None or (isinstance(token, str) and token.isascii() and len(token) < _TOKEN_LENGTH):
        return token or None
    raise UnavailableError("vast.ai's reply has no usable `next_token`")
