"""What the controllers need of a Curio cluster."""

from typing import Protocol

from provingfleet.api.curio import CurioSnapshot


class CurioError(Exception):
    """`reason` is one CamelCase word. The text says what to do, and holds no part of the DSN."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Curio(Protocol):
    """Each call is bounded in time and may be repeated. A worker with no row is no error."""

    async def snapshot(self) -> CurioSnapshot: ...

    async def cordon(self, vast_id: int) -> None: ...

    async def uncordon(self, vast_id: int) -> None: ...

    async def release(self, vast_id: int) -> None:
        """Delete the worker's machine row, which frees its tasks."""

    async def aclose(self) -> None: ...
