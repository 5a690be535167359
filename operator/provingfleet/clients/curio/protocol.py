"""What the controllers need of a Curio cluster."""

from collections.abc import Iterable, Mapping
from datetime import date, datetime
from typing import Protocol

from provingfleet.api.curio import CurioSnapshot
from provingfleet.api.revenue import Payments


class CurioError(Exception):
    """`reason` is one CamelCase word. The text says what to do, and holds no part of the DSN."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Curio(Protocol):
    """Each call is bounded in time and may be repeated. A worker with no row is no error."""

    async def snapshot(self) -> CurioSnapshot: ...

    async def proofs_by_day(
        self, vast_ids: Iterable[int], start: datetime, end: datetime
    ) -> Mapping[int, Mapping[date, int]]:
        """By rental and UTC day, the proofs that were completed from `start` until `end`."""

    async def payments(self, start: datetime, end: datetime) -> Payments:
        """What the proof market paid from `start` until `end`. It needs an optional grant."""

    async def cordon(self, vast_id: int) -> None: ...

    async def uncordon(self, vast_id: int) -> None: ...

    async def release(self, vast_id: int) -> None:
        """Delete the worker's machine row, which frees its tasks."""

    async def aclose(self) -> None: ...
