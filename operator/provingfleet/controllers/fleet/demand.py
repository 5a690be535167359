"""Reading each fleet's Curio database."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from provingfleet.api.curio import SNARK_TASKS, CurioSnapshot, Prover
from provingfleet.api.fleet import DemandStatus, ProvingFleet
from provingfleet.api.fleet_spec import CurioSource, ScalingMode
from provingfleet.api.instance import VastInstance
from provingfleet.api.worker import curio_address
from provingfleet.clients.cluster import ClusterError
from provingfleet.clients.curio import Curio, CurioError
from provingfleet.controllers.context import Context
from provingfleet.controllers.fleet.views import reading_of
from provingfleet.controllers.fleet.worker_config import MissingError, read_key
from provingfleet.controllers.memory import Reading
from provingfleet.policy.demand import desired as demand
from provingfleet.policy.fleet.view import Blocker, FleetView, total
from provingfleet.policy.verdicts import failing_tasks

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
                    ctx.queues.instances.enqueue(each.name)
        follows = fleet.spec.scaling.mode == ScalingMode.FOLLOW_DEMAND
        news = flipped or follows or (last and last.trouble != reading.trouble)
        if news or _is_news(ctx, fleet, reading.demand):
            ctx.queues.fleets.enqueue(name)
        return ctx.poll

    async def aclose(self) -> None:
        for name in list(self._connections):
            await self._disconnect(name)

    async def _read(self, fleet: ProvingFleet, source: CurioSource) -> Reading:
        began = self._ctx.now()
        try:
            curio = await self._connect(fleet, source)
        except MissingError as error:
            return Reading(began, trouble=Blocker(SECRET_MISSING, str(error)))
        except ClusterError as error:
            message = f"The Secret of spec.demand.curio cannot be read: {error}"
            return Reading(began, trouble=Blocker("SecretUnread", message))
        try:
            snapshot = await curio.snapshot()
        except CurioError as error:
            return Reading(began, curio, trouble=Blocker(error.reason, str(error)))
        # Of two rows with one address, the live one counts.
        provers = {each.address: each for each in sorted(snapshot.provers, key=lambda p: p.live)}
        return Reading(began, curio, snapshot, provers, demand.classify(snapshot, source))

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


def demand_of(ctx: Context, view: FleetView) -> tuple[DemandStatus | None, demand.DesiredCapacity]:
    fleet, source, status = view.fleet, view.spec.demand.curio, view.fleet.status
    reading = reading_of(ctx, fleet)
    snapshot = reading.snapshot if reading else None
    follows = view.spec.scaling.mode == ScalingMode.FOLLOW_DEMAND
    sharing = _sharing(ctx, fleet, snapshot) if snapshot and follows else [fleet]
    if source and (reading is None or sharing is None):
        # Until a new process has its first readings, the last word stands.
        unread = _desire(ctx, fleet, None, total(view.ready), 0, [fleet])
        if unread.proofs_per_hour == status.desired_proofs_per_hour and status.desired_reason:
            unread = demand.DesiredCapacity(
                unread.proofs_per_hour, status.desired_reason, status.desired_needed_at
            )
        return status.demand, unread
    # Fleets on one queue take their shares in a fixed order, so that no work is provided for twice.
    covered = 0
    for other in sharing or ():
        if _turn(other) < _turn(fleet) and not (other.deleting or other.halt):
            ready = other.status.ready_proofs_per_hour
            covered += _desire(ctx, other, snapshot, ready, covered, sharing or ()).proofs_per_hour
    desire = _desire(ctx, fleet, snapshot, total(view.ready), covered, sharing or ())
    if reading and _is_news(ctx, fleet, reading.demand):
        ctx.memory.demand_shown_at[fleet.name] = view.now
        return reading.demand, desire
    return status.demand if source else None, desire


def _sharing(
    ctx: Context, fleet: ProvingFleet, snapshot: CurioSnapshot
) -> list[ProvingFleet] | None:
    """The fleets that serve the same work, in turn. None while one of them might."""
    found = []
    for other in sorted(ctx.store.all(ProvingFleet), key=_turn):
        if _tasks(other) & _tasks(fleet):
            theirs = ctx.memory.readings.get(other.name)
            if theirs is None and _turn(other) < _turn(fleet):
                return None
            if theirs and theirs.snapshot and theirs.snapshot.queue_id == snapshot.queue_id:
                found.append(other)
    return found


def _tasks(fleet: ProvingFleet) -> set[str]:
    source = fleet.spec.demand.curio
    return set(source.tasks or SNARK_TASKS) if source else set()


def _desire(
    ctx: Context,
    fleet: ProvingFleet,
    snapshot: CurioSnapshot | None,
    ready: float,
    covered: float,
    sharing: Sequence[ProvingFleet],
) -> demand.DesiredCapacity:
    # Fixed mode has no use for addresses, and a large fleet has many.
    follows = fleet.spec.scaling.mode == ScalingMode.FOLLOW_DEMAND
    others = [each for each in sharing if each.name != fleet.name]
    return demand.desire(
        fleet,
        snapshot,
        ready_proofs_per_hour=ready,
        own_addresses=_addresses(ctx, [fleet] if follows else []),
        covered_by_other_fleets=covered,
        other_fleets_addresses=_addresses(ctx, others),
        now=ctx.now(),
    )


def _is_news(ctx: Context, fleet: ProvingFleet, read: DemandStatus) -> bool:
    """A working queue changes at every poll. Small changes are written every tenth."""
    shown, at = fleet.status.demand, ctx.memory.demand_shown_at.get(fleet.name)
    if shown is None or at is None or ctx.now() - at >= ctx.poll * 10:
        return read != shown
    if (shown.state, shown.live_provers) != (read.state, read.live_provers):
        return True
    return abs((read.queued or 0) - (shown.queued or 0)) > max(10, (shown.queued or 0) / 5)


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
