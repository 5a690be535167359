"""The gateway's way to a simulated cuzk, with no socket."""

from collections.abc import Callable

from provingfleet.clients.cuzk.protocol import DaemonStatus, ProofRequest, ProofResult
from provingfleet.sandbox.workers.cuzk import SimulatedCuzk


class Link:
    """A `Cuzk`. `reach` gives the daemon, or raises `CuzkError` if there is no way to it."""

    def __init__(self, reach: Callable[[], SimulatedCuzk]) -> None:
        self._reach = reach

    async def status(self) -> DaemonStatus:
        return await self._reach().status()

    async def submit(self, job_id: str, request: ProofRequest) -> None:
        await self._reach().submit(job_id, request)

    async def result(self, job_id: str) -> ProofResult:
        result = await self._reach().result(job_id)
        self._reach()  # The answer needs a way back.
        return result

    async def aclose(self) -> None:
        """It holds nothing open."""
