"""The real worker script in mode Cuzk: no Curio, no database, and small parameters on loopback.

The stand-in for cuzk's process listens nowhere. A test may serve cuzk's port, `cuzk_port`, itself.
"""

import contextlib
import hashlib
import random

from aiohttp import web

from provingfleet.api.fleet_spec import Proof, WorkerMode
from provingfleet.api.worker import WorkerConfig
from provingfleet.clients.ssh import generate_key, public_key
from provingfleet.sandbox.processes import LOOPBACK, free_port
from provingfleet.sandbox.tools import ensure_tools
from tests.support.real_worker import SOURCE, RealWorker, serving
from tests.support.sshd import scratch_directory
from tests.support.workers import VAST_ID

GATEWAY_KEY = generate_key()
LIST = "lib/backend/parameters.list"
LISTED = [line.split() for line in (SOURCE / LIST).read_text().splitlines() if line[0] != "#"]
FILE_BYTES = 256 * 1024


class IpfsGateway:
    """Serves made-up files under the real cids."""

    def __init__(self):
        self.port = free_port()
        self.files = {cid: random.Random(cid).randbytes(FILE_BYTES) for _, cid, _, _ in LISTED}
        self.requests = []
        """The cid and the first byte of each answer."""
        self.cut_after = None
        """It hangs up after this many bytes of each answer."""

    async def serve(self, request):
        cid, first = request.match_info["cid"], request.http_range.start or 0
        self.requests.append((cid, first))
        if cid not in self.files:
            raise web.HTTPNotFound
        whole = self.files[cid]
        part = whole[request.http_range]
        response = web.StreamResponse(status=206 if "Range" in request.headers else 200)
        if response.status == 206:
            span = f"{first}-{first + len(part) - 1}"
            response.headers["Content-Range"] = f"bytes {span}/{len(whole)}"
        response.content_length = len(part)
        response.force_close()
        await response.prepare(request)
        await response.write(part[: self.cut_after])
        return response


class RealBackend(RealWorker):
    def __init__(self, root):
        self.ipfs = IpfsGateway()
        self.parameters = root / "var/tmp/filecoin-proof-parameters"
        super().__init__(root, None, SOURCE)

    def _install(self):
        (self.root / "bin/curio").unlink()
        (self.root / "bin/aria2c").symlink_to(ensure_tools("aria2c")["aria2c"])
        lines = (
            f"{proof} {cid} {hashlib.blake2b(self.ipfs.files[cid]).hexdigest()[:32]} {name}\n"
            for proof, cid, _, name in LISTED
        )
        self.put(f"opt/provingfleet/{LIST}", "".join(lines))

    def _first_config(self):
        return WorkerConfig(
            vast_id=VAST_ID,
            env={"IPFS_GATEWAY": f"http://{LOOPBACK}:{self.ipfs.port}/ipfs/"},
            mode=WorkerMode.CUZK,
            proofs=(Proof.POREP,),
            gateway_key=public_key(GATEWAY_KEY),
        )


@contextlib.asynccontextmanager
async def real_backend():
    with scratch_directory() as root:
        backend, app = RealBackend(root), web.Application()
        app.router.add_get("/ipfs/{cid}", backend.ipfs.serve)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await runner.setup()
        await web.TCPSite(runner, LOOPBACK, backend.ipfs.port).start()
        try:
            async with serving(backend):
                yield backend
        finally:
            await runner.cleanup()
