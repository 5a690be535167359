"""The cache of the newest attempt to reach each worker.

The prober and Diagnoses write to it. A failure, or a change in the worker, enqueues the instance.
"""

from collections.abc import Set
from dataclasses import dataclass
from datetime import datetime

from provingfleet.api.evidence import SshFault
from provingfleet.api.instance import VastInstance
from provingfleet.api.worker import WorkerReport
from provingfleet.controllers.framework.queues import Queues
from provingfleet.policy.instance.observation import Probe


@dataclass(kw_only=True)
class ProbeCache:
    queues: Queues

    def __post_init__(self) -> None:
        self._probes: dict[int, Probe] = {}

    def __len__(self) -> int:
        return len(self._probes)

    def get(self, vast_id: int) -> Probe | None:
        return self._probes.get(vast_id)

    def answered(
        self, instance: VastInstance, at: datetime, host_key: str, report: WorkerReport | None
    ) -> None:
        self._record(instance, Probe(at, report, host_key, answered_at=at))

    def failed(self, instance: VastInstance, at: datetime, fault: SshFault) -> Probe:
        last = self.get(instance.vast_id or 0)
        in_a_row = last.failures if last and last.since(instance.status.started_at) else 0
        answered_at = last.answered_at if last else None
        probe = Probe(at, fault=fault, failures=in_a_row + 1, answered_at=answered_at)
        return self._record(instance, probe)

    def forget(self, vast_id: int) -> None:
        self._probes.pop(vast_id, None)

    def keep_only(self, vast_ids: Set[int]) -> None:
        for vast_id in self._probes.keys() - vast_ids:
            del self._probes[vast_id]

    def _record(self, instance: VastInstance, probe: Probe) -> Probe:
        last = self.get(instance.vast_id or 0)
        self._probes[instance.vast_id or 0] = probe
        if last is None or probe.fault or _worker_state(last) != _worker_state(probe):
            self.queues.instances.enqueue(instance.name)
        return probe


def _worker_state(probe: Probe) -> object:
    return probe.fault, probe.report and (probe.report.phase, probe.report.crashes)
