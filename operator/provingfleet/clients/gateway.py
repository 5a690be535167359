"""How the operator reads the gateway."""

import asyncio
import errno
import socket
from collections.abc import Sequence
from http import HTTPStatus
from typing import Protocol

import aiohttp
from pydantic import ValidationError
from yarl import URL

from provingfleet.api.gateway import GatewayReport


class GatewayError(Exception):
    """The text says what failed, and what to check."""


class Gateway(Protocol):
    async def reports(self) -> Sequence[GatewayReport]:
        """One from each of its processes: during an upgrade, the old one still finishes calls.

        It is bounded in time, and raises `GatewayError` if there is none or one does not answer.
        """

    async def aclose(self) -> None: ...


class HttpGateway:
    """Asks each address that the URL's name has, as a headless Service has one for each pod."""

    def __init__(self, url: str, seconds: float = 5) -> None:
        self._url = URL(url) / "report"
        self._seconds = seconds

    async def reports(self) -> Sequence[GatewayReport]:
        try:
            async with asyncio.timeout(self._seconds), aiohttp.ClientSession() as session:
                addresses = await self._addresses()
                asked = (self._ask(session, address) for address in addresses)
                answers = await asyncio.gather(*asked, return_exceptions=True)
        except TimeoutError:
            raise self._error(f"no answer in {self._seconds:g} s") from None
        for fault in (each for each in answers if isinstance(each, BaseException)):
            raise fault
        # A pod with two addresses answers twice.
        reports = {each.process: each for each in answers if isinstance(each, GatewayReport)}
        if not reports:
            raise self._error(str(answers[0]))
        return list(reports.values())

    async def aclose(self) -> None:
        """It keeps nothing open between reads."""

    async def _addresses(self) -> list[str]:
        loop = asyncio.get_running_loop()
        try:
            found = await loop.getaddrinfo(self._url.host, None, type=socket.SOCK_STREAM)
        except OSError:
            raise self._error("its name has no address") from None
        return sorted({str(each[4][0]) for each in found})

    async def _ask(self, session: aiohttp.ClientSession, address: str) -> GatewayReport | str:
        """A process that has not begun or has ended holds no call. Of it, this gives the reason."""
        try:
            async with session.get(self._url.with_host(address)) as reply:
                if reply.status == HTTPStatus.SERVICE_UNAVAILABLE:
                    return "it is starting"
                if reply.status != HTTPStatus.OK:
                    raise self._error(f"{address} answered {reply.status}")
                return GatewayReport.model_validate_json(await reply.read())
        except aiohttp.ClientError as error:
            if isinstance(error, OSError) and error.errno == errno.ECONNREFUSED:
                return "it refuses connections"
            raise self._error(f"{address}: {error}") from None
        except ValidationError:
            raise self._error(f"{address} answered no report") from None

    def _error(self, why: str) -> GatewayError:
        return GatewayError(
            f"the gateway at {self._url.origin()} cannot be read ({why}): check the pods of"
            " Deployment provingfleet-gateway, and its NetworkPolicy"
        )
