"""A small private store, for what the operator must remember and no status may show."""

from typing import Protocol


class Vault(Protocol):
    """Both methods raise `ClusterError`."""

    async def read(self) -> bytes:
        """Empty until the first write."""

    async def write(self, data: bytes) -> None: ...
