"""What the controllers would store of an instance if all went well. `preview` calls these.

Each function makes up what vast.ai, the worker or a Diagnosis would show, and hands it to the
`lifecycle` function that the controllers use.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from provingfleet.api.diagnosis import DiagnosisStatus, Finding, Verdict
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.grant import State
from provingfleet.api.instance import Phase, VastInstance
from provingfleet.api.vast import Rental
from provingfleet.api.worker import WorkerPhase, WorkerReport
from provingfleet.policy.instance import lifecycle
from provingfleet.policy.instance.capacity import never_rented
from provingfleet.policy.instance.observation import Observation, Probe, vast_progress
from provingfleet.policy.market.rates import MachineStats

_HEALTHY = Finding(verdict=Verdict.HEALTHY)
_TICK = timedelta(microseconds=1)


@dataclass(frozen=True, slots=True)
class Prediction:
    """The outcomes for one fleet at one moment."""

    fleet: ProvingFleet
    stats: MachineStats
    now: datetime

    def rented(self, instance: VastInstance, vast_id: int) -> VastInstance:
        """The create succeeds, and the worker begins its download."""
        if never_rented(instance):
            instance = instance.but(status=lifecycle.sent(instance, self.fleet, "", self.now))
        instance = instance.but(status=lifecycle.rented(instance, vast_id, self.now))
        return self._observed(instance, WorkerPhase.FETCHING)

    def working(self, instance: VastInstance) -> VastInstance:
        """Its start, resume or repair succeeds."""
        return self._observed(self._diagnosed(instance, _HEALTHY), WorkerPhase.RUNNING)

    def reconfigured(self, instance: VastInstance) -> VastInstance:
        status = lifecycle.reconfigured(instance.status, self.fleet.spec.worker.revision, self.now)
        return self.working(instance.but(status=status))

    def removed(self, instance: VastInstance) -> VastInstance:
        """The stop or the destruction that it was granted is complete."""
        if instance.status.granted_state == State.DESTROYED:
            return instance.but(status=lifecycle.ended(instance, Phase.DESTROYED, "", self.now))
        return self._observed(instance, None)

    def diagnosed_again(self, instance: VastInstance) -> VastInstance:
        return self._diagnosed(instance, instance.status.diagnosis or _HEALTHY)

    def _diagnosed(self, instance: VastInstance, finding: Finding) -> VastInstance:
        # A Diagnosis counts only if it began after the last start, which may be this moment.
        started = instance.status.started_at
        at = max(self.now, started + _TICK) if started else self.now
        found = DiagnosisStatus(
            **{name: getattr(finding, name) for name in Finding.model_fields}
        ).but(vast_id=instance.vast_id, observed_at=at, finished_at=at)
        return instance.but(status=lifecycle.diagnosed(instance, "preview", found))

    def _observed(self, instance: VastInstance, worker: WorkerPhase | None) -> VastInstance:
        """Its grant has been carried out. With no worker, the rental is stopped."""
        status, now = instance.status, self.now
        if status.grant and status.grant.done_at is None:
            instance = instance.but(status=status.but(grant=status.grant.but(done_at=now)))
        rental = _rental(instance, "running" if worker else "stopped")
        probed_at = max(now, status.started_at or now)
        observation = Observation(
            now=now,
            rental=rental,
            listed_at=now,
            progress=vast_progress(status, rental, now),
            tracked=True,
            probe=Probe(probed_at, WorkerReport(phase=worker)) if worker else None,
        )
        return instance.but(
            status=lifecycle.observed(instance, self.fleet, observation, self.stats)
        )


def _rental(instance: VastInstance, status: str) -> Rental:
    """Hardware and prices are 0, as when vast.ai leaves them out, so those of the order stand."""
    return Rental(
        id=instance.vast_id or 0,
        actual_status=status,
        intended_status=status,
        ends_at=instance.status.ends_at,
        machine_id=0,
        gpu_name="",
        num_gpus=0,
        gpu_ram_mb=0,
        ram_mb=0,
        cores=0,
        disk_gb=0,
        gpu_dollars_per_hour=0,
        storage_dollars_per_gb_month=0,
    )
