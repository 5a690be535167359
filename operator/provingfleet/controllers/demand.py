"""Reading each fleet's Curio database."""

from dataclasses import dataclass, field
from datetime import timedelta

from provingfleet.api.curio import Prover
from provingfleet.api.fleet import DemandStatus, ProvingFleet
from provingfleet.api.fleet_spec import CurioSource, ScalingMode
from provingfleet.api.instance import VastInstance
from provingfleet.api.worker import curio_address
from provingfleet.clients.cluster import ClusterError
from provingfleet.clients.curio import Curio, CurioError
from provingfleet.controllers.context import Context
from provingfleet.controllers.memory import Reading
from provingfleet.controllers.views import reading_of
from provingfleet.controllers.worker_config import MissingError, read_key
from provingfleet.policy import demand
from provingfleet.policy.verdicts import failing_tasks
from provingfleet.policy.view import FleetView, Obstacle, total

SECRET_MISSING = "SecretMissing"


@dataclass(frozen=True)
class _Connection:
    source: CurioSource
    dsn: str = field(repr=False)
    curio: Curio


class Demand:
    def __init__(self, ctx: Context, secrets: set[str]) -> None:
        self._ctx = ctx
        self._secrets = secrets
        self._connections: dict[str, _Connection] = {}

    async def reconcile(self, name: str) -> timedelta | None:
        ctx = self._ctx
        fleet = ctx.store.get(ProvingFleet, name)
        source = fleet.spec.demand.curio if fleet else None
        if fleet is None or source is None:
            ctx.memory.readings.pop(name, None)
            await self._disconnect(name)
            return None
        last = ctx.memory.readings.get(name)
        reading = ctx.memory.readings[name] = await self._read(fleet, source)
        flipped = last is None or (last.snapshot is None) != (reading.snapshot is None)
        for each in ctx.store.of(VastInstance, name):
            if each.vast_id and not each.finished:
                address = curio_address(each.vast_id)
                before = last.provers.get(address) if last else None
                if flipped or _gist(before) != _gist(reading.provers.get(address)):
                    ctx.queues.instances.wake(each.name)
        ctx.queues.fleets.wake(name)
        return ctx.poll

    async def aclose(self) -> None:
        for name in list(self._connections):
            await self._disconnect(name)

    async def _read(self, fleet: ProvingFleet, source: CurioSource) -> Reading:
        began = self._ctx.now()
        try:
            curio = await self._connect(fleet, source)
        except MissingError as error:
            return Reading(began, trouble=Obstacle(SECRET_MISSING, str(error)))
        try:
            snapshot = await curio.snapshot()
        except CurioError as error:
            return Reading(began, curio, trouble=Obstacle(error.reason, str(error)))
        # Of two rows with one address, the live one counts.
        provers = {each.address: each for each in sorted(snapshot.provers, key=lambda p: p.live)}
        return Reading(began, curio, snapshot, provers)

    async def _connect(self, fleet: ProvingFleet, source: CurioSource) -> Curio:
        clients, known = self._ctx.clients, self._connections.get(fleet.name)
        where = "spec.demand.curio.dsnSecretRef"
        try:
            dsn = (await read_key(clients.cluster, source.dsn_secret_ref, where)).strip()
        except (MissingError, ClusterError) as error:
            # A deleted namespace takes the Secret first, and the drain still has use for it.
            if known and (fleet.deleting or isinstance(error, ClusterError)):
                return known.curio
            raise
        if known is None or (known.source, known.dsn) != (source, dsn):
            await self._disconnect(fleet.name)
            self._secrets.add(dsn)
            known = _Connection(source, dsn, clients.connect_curio(dsn, source))
            self._connections[fleet.name] = known
        return known.curio

    async def _disconnect(self, name: str) -> None:
        if connection := self._connections.pop(name, None):
            await connection.curio.aclose()


def _gist(prover: Prover | None) -> object:
    return prover and (prover.live, prover.cordoned, prover.tasks, failing_tasks(prover))


def demand_of(ctx: Context, view: FleetView) -> tuple[DemandStatus | None, demand.Desire]:
    fleet, source = view.fleet, view.spec.demand.curio
    reading = reading_of(ctx, fleet)
    snapshot = reading.snapshot if reading else None
    # Fleets on one queue take their shares in a fixed order, so that no work is provided for twice.
    others = [
        other
        for other in ctx.store.all(ProvingFleet)
        if snapshot
        and other.name != fleet.name
        and (theirs := ctx.memory.readings.get(other.name))
        and theirs.snapshot
        and theirs.snapshot.queue_id == snapshot.queue_id
    ]
    desire = demand.desire(
        fleet,
        snapshot,
        ready_proofs_per_hour=total(view.ready),
        own_addresses=_addresses(ctx, [fleet]),
        covered_by_other_fleets=sum(
            each.status.desired_proofs_per_hour or 0
            for each in others
            if _turn(each) < _turn(fleet) and not each.deleting
        ),
        other_fleets_addresses=_addresses(ctx, others),
        now=view.now,
    )
    if source is None:
        return None, desire
    # Before the first reading of a new process, the last word stands.
    return (demand.classify(snapshot, source) if reading else fleet.status.demand), desire


def _turn(fleet: ProvingFleet) -> tuple[bool, str, str]:
    follows = fleet.spec.scaling.mode == ScalingMode.FOLLOW_DEMAND
    return follows, str(fleet.metadata.creation_timestamp), fleet.name


def _addresses(ctx: Context, fleets: list[ProvingFleet]) -> set[str]:
    return {
        curio_address(each.vast_id)
        for fleet in fleets
        for each in ctx.store.of(VastInstance, fleet.name)
        if each.vast_id
    }
