"""How the operator reads the gateway."""

from collections.abc import Sequence
from typing import Protocol

from provingfleet.api.gateway import GatewayReport


class GatewayError(Exception):
    """The text says what failed, and what to check."""


class Gateway(Protocol):
    async def reports(self) -> Sequence[GatewayReport]:
        """One from each of its processes: during an upgrade, the old one still finishes calls.

        It is bounded in time, and raises `GatewayError` if there is none or one does not answer.
        """

    async def aclose(self) -> None: ...
