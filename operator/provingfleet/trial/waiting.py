"""Trying again until something is so."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from datetime import timedelta
from typing import TypeVar

from provingfleet.clients.cuzk.protocol import CuzkError
from provingfleet.clients.ssh import SshError
from provingfleet.clients.vast import VastError

T = TypeVar("T")

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 15


class GaveUpError(Exception):
    """The text is the last thing that stood in the way."""


class NotYetError(Exception):
    """What is waited for has not happened. The text says what was seen."""


async def attempts(patience: timedelta) -> AsyncIterator[None]:
    """At once, then after pauses that grow, and for the last time when the patience is over."""
    now = asyncio.get_running_loop().time
    end, pause = now() + patience.total_seconds(), _FIRST_PAUSE
    yield
    while now() < end:
        await asyncio.sleep(pause)
        pause = min(pause * 1.5, _LONGEST_PAUSE)
        yield


async def persist(attempt: Callable[[], Awaitable[T]], patience: timedelta) -> T:
    trouble = ""
    async for _ in attempts(patience):
        try:
            return await attempt()
        except (NotYetError, VastError, SshError, CuzkError) as error:
            trouble = str(error)
    raise GaveUpError(f"{trouble} (after {patience.total_seconds() / 60:g} min)")
