"""Where requests wait. Its files have no names, so not even a crash leaves one behind."""

import asyncio
import tempfile
from pathlib import Path
from typing import IO

from provingfleet.clients.cuzk.client import FileBody
from provingfleet.gateway.refusals import Reason, RefusalError


class Spool:
    def __init__(self, directory: Path, limit_bytes: int) -> None:
        """Raises `OSError` if it cannot write there."""
        self.limit_bytes = limit_bytes
        self.used_bytes = 0
        self._directory = directory
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._write(b"").close()

    async def put(self, data: memoryview) -> FileBody:
        """Raises `RefusalError`. The caller must `remove` what it gets."""
        if self.used_bytes + len(data) > self.limit_bytes:
            raise RefusalError(
                Reason.SPOOL_FULL,
                f"the gateway's spool of {self.limit_bytes / 2**20:.0f} MiB is full: raise"
                " gateway.spool.size, or lower Cuzk.MaxPending in Curio",
            )
        self.used_bytes += len(data)
        try:
            return FileBody(await asyncio.to_thread(self._write, data), len(data))
        except BaseException as error:
            self.used_bytes -= len(data)
            if isinstance(error, OSError):
                words = f"the gateway cannot write to its spool: {error.strerror}"
                raise RefusalError(Reason.SPOOL_FULL, words) from None
            raise

    def remove(self, body: FileBody) -> None:
        self.used_bytes -= body.size
        body.file.close()

    def _write(self, data: bytes | memoryview) -> IO[bytes]:
        file = tempfile.TemporaryFile(dir=self._directory)  # noqa: SIM115 (`remove` closes it)
        try:
            file.write(data)
            file.flush()
        except OSError:
            file.close()
            raise
        return file
