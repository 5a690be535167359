"""Polls each fleet's Curio database, and holds the last reading of each."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from provingfleet.api.curio import CurioSnapshot, Prover
from provingfleet.api.fleet import DemandState, DemandStatus, ProvingFleet
from provingfleet.api.fleet_spec import CurioSource, ScalingMode
from provingfleet.api.instance import VastInstance
from provingfleet.api.worker import curio_address
from provingfleet.clients.clock import Clock
from provingfleet.clients.cluster import ClusterError
from provingfleet.clients.curio import Curio, CurioError
from provingfleet.controllers.fleet.redactions import Redactions
from provingfleet.controllers.fleet.worker_config import MissingError, read_key
from provingfleet.controllers.framework.queues import Queues
from provingfleet.controllers.framework.store import Store
from provingfleet.controllers.options import Options
from provingfleet.policy.demand.state import classify
from provingfleet.policy.fleet.blockers import Blocker, BlockerReason
from provingfleet.policy.verdicts import failing_tasks

_SLOW = Blocker(BlockerReason.SLOW, "Curio's database has not been read of late. Check its load.")
_STATUS_WRITE_SECONDS = 5
"""Alerts are raised from a fleet's status, which this leaves time to write."""


@dataclass(frozen=True, slots=True)
class CurioReading:
    """One read of a fleet's Curio database."""

    began_at: datetime
    curio: Curio | None = None
    snapshot: CurioSnapshot | None = None
    provers: Mapping[str, Prover] = field(default_factory=dict)
    """By address."""
    demand: DemandStatus = field(default_factory=lambda: DemandStatus(state=DemandState.UNKNOWN))
    trouble: Blocker | None = None
    holding_since: Mapping[str, datetime] = field(default_factory=dict)
    """By address: since when a prover has held tasks, and neither finished nor failed one."""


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

    def __post_init__(self) -> None:
        self._connections: dict[str, _Connection] = {}
        self._readings: dict[str, CurioReading] = {}
        self._shown_at: dict[str, datetime] = {}
        self._queue_ids: dict[str, str] = {}

    def reading(self, fleet: ProvingFleet) -> CurioReading | None:
        """The fleet's last reading. One that has grown old counts as a failed one."""
        reading = self._readings.get(fleet.name) if fleet.spec.demand.curio else None
        age = self.clock.now() - reading.began_at if reading else None
        if reading and reading.snapshot and age and age > self.options.recent * 2:
            return CurioReading(reading.began_at, reading.curio, trouble=_SLOW)
        return reading

    def queue_id(self, fleet: ProvingFleet) -> str | None:
        """The Curio cluster that the fleet was last seen to serve. A failed read keeps it."""
        return self._queue_ids.get(fleet.name) if fleet.spec.demand.curio else None

    async def reconcile(self, name: str) -> timedelta | None:
        fleet = self.store.get(ProvingFleet, name)
        source = fleet.spec.demand.curio if fleet else None
        if fleet is None or source is None:
            self._readings.pop(name, None)
            await self._disconnect(name)
            return None
        last = self._readings.get(name)
        reading = self._readings[name] = await self._read(fleet, source)
        if reading.snapshot:
            self._queue_ids[name] = reading.snapshot.queue_id
        flipped = last is None or (last.snapshot is None) != (reading.snapshot is None)
        for each in self.store.of(VastInstance, name):
            if each.vast_id and not each.finished:
                address = curio_address(each.vast_id)
                before = last.provers.get(address) if last else None
                if flipped or _prover_state(before) != _prover_state(reading.provers.get(address)):
                    self.queues.instances.enqueue(each.name)
        follows = fleet.spec.scaling.mode == ScalingMode.FOLLOW_DEMAND
        news = flipped or follows or (last and last.trouble != reading.trouble)
        if news or self.is_news(fleet, reading.demand):
            self.queues.fleets.enqueue(name)
        if reading.demand.failing and not (last and last.demand.failing):
            # Curio drops a Snap one attempt later, so the alert cannot wait for its usual turn.
            self.queues.alerts.enqueue_after("", _STATUS_WRITE_SECONDS)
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
        # Of two rows with one address, the live one counts.
        provers = {each.address: each for each in sorted(snapshot.provers, key=lambda p: p.live)}
        known = last.holding_since if (last := self._readings.get(fleet.name)) else {}
        holding = {
            address: known.get(address, began)
            for address, each in provers.items()
            if each.live and each.running and not (each.recent_successes or each.recent_failures)
        }
        demand = classify(snapshot, source)
        return CurioReading(began, curio, snapshot, provers, demand, holding_since=holding)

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


def _prover_state(prover: Prover | None) -> object:
    return prover and (prover.live, prover.cordoned, prover.tasks, failing_tasks(prover))
