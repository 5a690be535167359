"""The demo's Curio node that sends its proofs to the gateway, over real gRPC."""

from collections.abc import Sequence
from contextlib import suppress

import grpc
import psycopg

from provingfleet.api.curio import POREP
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import Proof, WorkerMode
from provingfleet.clients.cuzk import proving_pb2 as pb
from provingfleet.clients.cuzk.wire import SERVICE
from provingfleet.sandbox.curio import NODE, Layer, SimulatedCurio, over_grpc
from provingfleet.sandbox.curio.rows import GATEWAY_LAYER

_LAYER = Layer(max_pending=32)
_CONFIG = """\
[Cuzk]
Address = "{address}"
MaxPending = {layer.max_pending}
ProveTimeout = "{layer.prove_timeout:.0f}s"

[Subsystems]
EnablePoRepProof = true
"""
_ANSWER_SECONDS = 1


async def store_layer(admin_dsn: str, address: str) -> None:
    """What `curio config set` does, so that `doctor` finds the layer."""
    async with await psycopg.AsyncConnection.connect(admin_dsn) as admin:
        await admin.execute(
            "INSERT INTO curio.harmony_config (title, config) VALUES (%s, %s)",
            [GATEWAY_LAYER, _CONFIG.format(address=address, layer=_LAYER)],
        )


class Caller:
    """It runs only while a fleet serves it, since the gateway would refuse its calls."""

    def __init__(self, curio: SimulatedCurio, channel: grpc.aio.Channel) -> None:
        self._curio, self._channel = curio, channel
        self._running = self._claiming = False

    def pause(self) -> None:
        """Claim nothing until the gateway answers. Its start is not compressed, and retries are."""
        if self._claiming:
            self._claiming = False
            self._curio.set_tasks(NODE, ())

    async def follow(self, fleets: Sequence[ProvingFleet]) -> None:
        serving = [each for each in fleets if _serves(each)]
        if self._running and not serving:
            self._running = self._claiming = False
            self._curio.worker_down(NODE)
            self._curio.delete_row(NODE)
        elif all(each.deleting or each.status.demand is None for each in serving):
            self.pause()
        elif not self._claiming and await self._is_served():
            if not self._running:
                self._curio.add_node(over_grpc(self._channel), (), _LAYER)
            self._running = self._claiming = True
            self._curio.set_tasks(NODE, (POREP,))

    async def _is_served(self) -> bool:
        ask = self._channel.unary_unary(
            f"/{SERVICE}/GetStatus",
            pb.GetStatusRequest.SerializeToString,
            pb.GetStatusResponse.FromString,
        )
        with suppress(grpc.aio.AioRpcError):
            status = await ask(pb.GetStatusRequest(), timeout=_ANSWER_SECONDS)
            return any(each.proof_kind == POREP for each in status.queues)
        return False


def _serves(fleet: ProvingFleet) -> bool:
    worker = fleet.spec.worker
    return worker.mode == WorkerMode.CUZK and Proof.POREP in worker.proofs
