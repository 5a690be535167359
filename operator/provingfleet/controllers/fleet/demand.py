"""Polls each fleet's Curio database and the gateway, and holds the last readings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from provingfleet.api.curio import CurioSnapshot, Prover
from provingfleet.api.fleet import DemandState, DemandStatus, ProvingFleet
from provingfleet.api.fleet_spec import CurioSource, ScalingMode, WorkerMode
from provingfleet.api.instance import VastInstance
from provingfleet.api.worker import curio_address
from provingfleet.clients.clock import Clock
from provingfleet.clients.cluster import ClusterError
from provingfleet.clients.curio import Curio, CurioError
from provingfleet.controllers.fleet.gateway import GatewayReader
from provingfleet.controllers.fleet.redactions import Redactions
from provingfleet.controllers.fleet.worker_config import MissingError, read_key
from provingfleet.controllers.framework.queues import Queues
from provingfleet.controllers.framework.store import Store
from provingfleet.controllers.options import Options
from provingfleet.policy.budget.margin import worth_doing
from provingfleet.policy.demand import gateway, sources
from provingfleet.policy.demand.state import classify
from provingfleet.policy.fleet.blockers import Blocker, BlockerReason
from provingfleet.policy.verdicts import failing_tasks

_SLOW = Blocker(BlockerReason.SLOW, "Demand has not been read of late. Check the database's load.")
_STATUS_WRITE_SECONDS = 5
"""Alerts are raised from a fleet's status, which this leaves time to write."""


@dataclass(frozen=True, slots=True)
class CurioReading:
    """One read of a fleet's Curio database, or of the gateway, or both put together."""

    began_at: datetime
    curio: Curio | None = None
    """Where a cordon is written. None for the gateway, which reads it from the status."""
    snapshot: CurioSnapshot | None = None
    provers: Mapping[str, Prover] = field(default_factory=dict)
    """By address."""
    demand: DemandStatus = field(default_factory=lambda: DemandStatus(state=DemandState.UNKNOWN))
    trouble: Blocker | None = None
    holding_since: Mapping[str, datetime] = field(default_factory=dict)
    """By address: since when a prover has held tasks, and neither finished nor failed one."""


@dataclass(frozen=True, slots=True)
class _Readings:
    mode: WorkerMode
    witnesses: Mapping[WorkerMode, CurioReading]
    """By the mode of the rentals that each one sees."""
    demand: CurioReading | None


@dataclass(frozen=True)
class _Connection:
    source: CurioSource
    dsn: str = field(repr=False)
    curio: Curio


@dataclass(kw_only=True)
class DemandReader:
    options: Options
    clock: Clock
    store: Store
    queues: Queues
    redactions: Redactions
    connect: Callable[[str, CurioSource], Curio]
    gateway: GatewayReader

    def __post_init__(self) -> None:
        self._connections: dict[str, _Connection] = {}
        self._readings: dict[str, _Readings] = {}
        self._shown_at: dict[str, datetime] = {}
        self._queue_ids: dict[str, str] = {}

    def reading(self, fleet: ProvingFleet) -> CurioReading | None:
        """The fleet's demand, as it was last read."""
        last = self._readings.get(fleet.name)
        current = last and last.mode == fleet.spec.worker.mode and sources.of_fleet(fleet.spec)
        return self._unless_old(last.demand) if last and current else None

    def of_rental(self, fleet: ProvingFleet, instance: VastInstance) -> CurioReading | None:
        """The last reading of whichever witnesses this rental's work."""
        last = self._readings.get(fleet.name)
        if last is None or sources.of_rental(fleet.spec, instance.status) is None:
            return None
        return self._unless_old(last.witnesses.get(instance.status.mode))

    def database(self, fleet: ProvingFleet) -> Curio | None:
        connection = self._connections.get(fleet.name)
        return connection.curio if connection else None

    def at_gateway(self, fleet: ProvingFleet) -> CurioSnapshot | None:
        last = self._readings.get(fleet.name)
        reading = self._unless_old(last.witnesses.get(WorkerMode.CUZK)) if last else None
        return reading.snapshot if reading else None

    def awaits_gateway(self, fleet: ProvingFleet) -> bool:
        """A new fleet rents nothing before it has asked what the user's own daemons give."""
        new = fleet.status.desired_proofs_per_hour is None
        return new and fleet.spec.worker.mode == WorkerMode.CUZK and self.reading(fleet) is None

    def queue_id(self, fleet: ProvingFleet) -> str | None:
        """The queue that the fleet was last seen to serve. A failed read keeps it."""
        if fleet.spec.worker.mode == WorkerMode.CUZK:
            return gateway.QUEUE_ID
        return self._queue_ids.get(fleet.name) if fleet.spec.demand.curio else None

    async def reconcile(self, name: str) -> timedelta | None:
        fleet, last = self.store.get(ProvingFleet, name), self._readings.get(name)
        if fleet is None or fleet.spec.demand.curio is None:
            await self._disconnect(name)
        witnesses = await self._read_witnesses(fleet, last) if fleet else {}
        if fleet is None or not witnesses:
            self._readings.pop(name, None)
            return None
        reading = self._demand(fleet, witnesses)
        self._readings[name] = _Readings(fleet.spec.worker.mode, witnesses, reading)
        for each in self.store.of(VastInstance, name):
            mode = each.status.mode
            before = last.witnesses.get(mode) if last else None
            if not each.finished and _state(each, before) != _state(each, witnesses.get(mode)):
                self.queues.instances.enqueue(each.name)
        if reading:
            self._announce(fleet, last.demand if last else None, reading)
        return self.options.poll

    async def aclose(self) -> None:
        for name in list(self._connections):
            await self._disconnect(name)

    def is_news(self, fleet: ProvingFleet, read: DemandStatus) -> bool:
        """Whether to write this to the status. Small changes wait for every tenth poll."""
        shown, at = fleet.status.demand, self._shown_at.get(fleet.name)
        if shown is None or at is None or self.clock.now() - at >= self.options.poll * 10:
            return read != shown
        if (shown.state, shown.live_provers) != (read.state, read.live_provers):
            return True
        if shown.failing_sectors != read.failing_sectors:
            return True
        return abs((read.queued or 0) - (shown.queued or 0)) > max(10, (shown.queued or 0) / 5)

    def mark_shown(self, fleet: ProvingFleet) -> None:
        self._shown_at[fleet.name] = self.clock.now()

    def _unless_old(self, reading: CurioReading | None) -> CurioReading | None:
        """A reading that has grown old counts as a failed one."""
        age = self.clock.now() - reading.began_at if reading else None
        if reading and reading.snapshot and age and age > self.options.recent * 2:
            return CurioReading(reading.began_at, reading.curio, trouble=_SLOW)
        return reading

    def _announce(self, fleet: ProvingFleet, last: CurioReading | None, new: CurioReading) -> None:
        # The desired capacity follows demand, or else the user's own daemons.
        follows = fleet.spec.scaling.mode == ScalingMode.FOLLOW_DEMAND
        own = any(map(gateway.is_own, new.provers.values()))
        news = last is None or last.trouble != new.trouble
        if follows or own or news or self.is_news(fleet, new.demand):
            self.queues.fleets.enqueue(fleet.name)
        if new.demand.failing and not (last and last.demand.failing):
            # Curio drops a Snap one attempt later, so the alert cannot wait for its usual turn.
            self.queues.alerts.enqueue_after("", _STATUS_WRITE_SECONDS)

    async def _read_witnesses(
        self, fleet: ProvingFleet, last: _Readings | None
    ) -> dict[WorkerMode, CurioReading]:
        read = {}
        if source := fleet.spec.demand.curio:
            read[WorkerMode.CURIO] = await self._read(fleet, source)
        rentals = (each for each in self.store.of(VastInstance, fleet.name) if not each.finished)
        if fleet.spec.worker.mode == WorkerMode.CUZK or any(each.status.cuzk for each in rentals):
            tasks = read[WorkerMode.CURIO].snapshot if source else None
            calls = await self.gateway.read()
            rejected = tasks.rejected_proofs if tasks else None
            seen = None if calls.trouble else self.gateway.snapshot(calls, rejected)
            read[WorkerMode.CUZK] = CurioReading(calls.began_at, None, seen, trouble=calls.trouble)
        before = last.witnesses if last else {}
        return {mode: _with_provers(each, before.get(mode)) for mode, each in read.items()}

    def _demand(
        self, fleet: ProvingFleet, witnesses: Mapping[WorkerMode, CurioReading]
    ) -> CurioReading | None:
        source, reading = sources.of_fleet(fleet.spec), witnesses.get(fleet.spec.worker.mode)
        if source is None or reading is None or reading.snapshot is None:
            return reading
        if fleet.spec.worker.mode == WorkerMode.CURIO:
            return replace(reading, demand=classify(worth_doing(fleet, reading.snapshot), source))
        snapshot = reading.snapshot
        if database := witnesses.get(WorkerMode.CURIO):
            if database.snapshot is None:
                return database
            ids = (each.vast_id for each in self.store.all(VastInstance) if not each.status.cuzk)
            rentals = {curio_address(each) for each in ids if each}
            snapshot = gateway.with_curio(snapshot, database.snapshot, rentals)
        demand = classify(gateway.serving(worth_doing(fleet, snapshot), source.tasks), source)
        return _with_provers(replace(reading, snapshot=snapshot, demand=demand), None)

    async def _read(self, fleet: ProvingFleet, source: CurioSource) -> CurioReading:
        began = self.clock.now()
        try:
            curio = await self._connect(fleet, source)
        except MissingError as error:
            return CurioReading(began, trouble=Blocker(BlockerReason.SECRET_MISSING, str(error)))
        except ClusterError as error:
            message = f"The Secret of spec.demand.curio cannot be read: {error}"
            return CurioReading(began, trouble=Blocker(BlockerReason.SECRET_UNREAD, message))
        try:
            snapshot = await curio.snapshot()
        except CurioError as error:
            return CurioReading(began, curio, trouble=Blocker(error.reason, str(error)))
        self._queue_ids[fleet.name] = snapshot.queue_id
        return CurioReading(began, curio, snapshot)

    async def _connect(self, fleet: ProvingFleet, source: CurioSource) -> Curio:
        known = self._connections.get(fleet.name)
        where = "spec.demand.curio.dsnSecretRef"
        try:
            dsn = (await read_key(self.store.cluster, source.dsn_secret_ref, where)).strip()
        except (MissingError, ClusterError) as error:
            # Deleting a namespace removes the Secret while the drain still needs the database.
            if known and (fleet.deleting or isinstance(error, ClusterError)):
                return known.curio
            raise
        if known is None or (known.source, known.dsn) != (source, dsn):
            await self._disconnect(fleet.name)
            self.redactions.add([dsn])
            known = _Connection(source, dsn, self.connect(dsn, source))
            self._connections[fleet.name] = known
        return known.curio

    async def _disconnect(self, name: str) -> None:
        self._queue_ids.pop(name, None)
        if connection := self._connections.pop(name, None):
            await connection.curio.aclose()


def _with_provers(reading: CurioReading, last: CurioReading | None) -> CurioReading:
    if reading.snapshot is None:
        return reading
    # Of two rows with one address, the live one counts.
    provers = {p.address: p for p in sorted(reading.snapshot.provers, key=lambda p: p.live)}
    known = last.holding_since if last else {}
    holding = {
        address: known.get(address, reading.began_at)
        for address, each in provers.items()
        if each.live and each.running and not (each.recent_successes or each.recent_failures)
    }
    return replace(reading, provers=provers, holding_since=holding)


def _state(instance: VastInstance, reading: CurioReading | None) -> object:
    """What its own controller must hear of when it changes."""
    if reading is None or instance.vast_id is None:
        return None
    prover = reading.provers.get(curio_address(instance.vast_id))
    row = prover and (prover.live, prover.cordoned, prover.tasks, failing_tasks(prover))
    return reading.snapshot is None, row
