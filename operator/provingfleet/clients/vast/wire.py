"""Sends the vast.ai client's HTTP requests, paced, with a deadline and a limit on the reply.

A create that gets no reply raises `UnclearError`, since it may have rented a machine.
"""

import asyncio
import re
import urllib.request
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import TypeVar

import httpx

from provingfleet.clients.vast.errors import (
    AuthError,
    QuotaError,
    RateLimitedError,
    UnavailableError,
    UnclearError,
    VastError,
)
from provingfleet.clients.vast.pacing import DOCUMENTED_GAPS, Pacer
from provingfleet.clients.vast.replies import Reply
from provingfleet.clients.vast.rows import Row
from provingfleet.clients.vast.sizes import holds_more

T = TypeVar("T")

LARGEST_REPLY = 8 * 2**20
MOST_ROWS, MOST_VALUES = 50_000, 500_000
"""Of one reply. LARGEST_REPLY of real offers stays within both."""
DEADLINE = 30.0
"""Seconds for a whole exchange, so that a reply that trickles in ends too."""

_ATTEMPTS = 3
_CONNECT = {"timeout": {"connect": 10.0}}
_KEY = re.compile(r"[!-~]{1,1024}")
_url = lru_cache(maxsize=256)(httpx.URL)


class _NoReplyError(UnavailableError):
    """The request may have arrived."""


class Wire:
    """Uses httpx's transport without its client, so no redirect is followed and no URL logged."""

    def __init__(
        self,
        url: str,
        api_key: Callable[[], str],
        transport: httpx.AsyncBaseTransport | None,
        pacing: Mapping[str, float],
        on_call: Callable[[str, str], None] | None,
    ) -> None:
        self._base = url.rstrip("/")
        self._api_key = api_key
        self._transport = transport or httpx.AsyncHTTPTransport(proxy=_proxy(httpx.URL(url)))
        self._pacers = {name: Pacer(pacing.get(name, 0)) for name in DOCUMENTED_GAPS}
        self._on_call = on_call or (lambda endpoint, outcome: None)

    async def aclose(self) -> None:
        await self._transport.aclose()

    async def give_way(self, endpoint: str) -> None:
        await self._pacers[endpoint].give_way()

    async def call(
        self,
        endpoint: str,
        method: str,
        path: str,
        read: Callable[[Reply], T],
        body: Row | None = None,
    ) -> T:
        """Send a request that is safe to repeat. Only a 429 makes it try again."""
        for _ in range(_ATTEMPTS - 1):
            try:
                return await self.call_once(endpoint, method, path, read, body)
            except QuotaError:
                raise
            except RateLimitedError:
                continue
        return await self.call_once(endpoint, method, path, read, body)

    async def call_once(
        self,
        endpoint: str,
        method: str,
        path: str,
        read: Callable[[Reply], T],
        body: Row | None = None,
        *,
        secrets: tuple[str, ...] = (),
        before_send: Callable[[], Awaitable[None]] | None = None,
    ) -> T:
        pacer = self._pacers[endpoint]
        async with pacer:
            key = self._api_key()
            if not _KEY.fullmatch(key):
                raise AuthError("the API key is empty, or holds a space or an odd character")
            headers = {"Authorization": f"Bearer {key}", "User-Agent": "provingfleet"}
            url = _url(self._base + path)
            request = httpx.Request(method, url, headers=headers, json=body, extensions=_CONNECT)
            if before_send:
                await before_send()
        try:
            result = read(await self._exchange(request, (key, *secrets)))
        except VastError as error:
            if isinstance(error, RateLimitedError) and not isinstance(error, QuotaError):
                error.retry_after = pacer.throttled(error.retry_after)
            elif isinstance(error, _NoReplyError) and endpoint == "create":
                error = UnclearError(f"The create may have made a rental: {error}")
            self._on_call(endpoint, error.outcome)
            raise error from None
        pacer.passed()
        self._on_call(endpoint, "ok")
        return result

    async def download(self, address: str) -> Reply:
        """Fetch an address that vast.ai named. It is somebody else's server, so it gets no key."""
        with suppress(httpx.InvalidURL, UnicodeError):
            url = httpx.URL(address)
            if (url.scheme == "https" and url.host) or address.startswith(f"{self._base}/"):
                request = httpx.Request("GET", url, extensions=_CONNECT)
                return await self._exchange(request, (self._api_key(),))
        raise UnavailableError("vast.ai named a download that is not an https address")

    async def _exchange(self, request: httpx.Request, secrets: tuple[str, ...]) -> Reply:
        chunks, size = [], 0
        # An error names only the type of the failure, since its text can quote the key's header.
        try:
            async with asyncio.timeout(DEADLINE):
                response = await self._transport.handle_async_request(request)
                try:
                    async for chunk in response.aiter_bytes():
                        chunks.append(chunk)
                        if (size := size + len(chunk)) > LARGEST_REPLY:
                            raise _NoReplyError(f"the reply is over {LARGEST_REPLY >> 20} MiB")
                finally:
                    await response.aclose()
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            raise UnavailableError(f"no connection to vast.ai ({type(error).__name__})") from None
        except (httpx.HTTPError, OSError) as error:
            raise _NoReplyError(f"no reply from vast.ai ({type(error).__name__})") from None
        retry_after = response.headers.get("Retry-After") if response.status_code != 200 else None
        content = b"".join(chunks)
        if holds_more(content, containers=MOST_ROWS, values=MOST_VALUES):
            raise _NoReplyError(
                f"the reply holds over {MOST_ROWS:,} rows or {MOST_VALUES:,} values. Check VAST_URL"
            )
        return Reply(response.status_code, content, retry_after, secrets)


def _proxy(url: httpx.URL) -> str | None:
    """HTTPS_PROXY, unless NO_PROXY names the host."""
    if url.scheme != "https" or urllib.request.proxy_bypass(url.host):
        return None
    return urllib.request.getproxies().get("https")
