"""Who witnesses the work of a fleet or a rental: Curio's database, or the gateway.

Both are read into a `CurioSnapshot`, so the rest of the policy need not know which it was.
"""

from dataclasses import dataclass
from datetime import timedelta

from provingfleet.api.fleet_spec import CurioSource, FleetSpec, WorkerMode
from provingfleet.api.gateway import tasks_of
from provingfleet.api.instance import InstanceStatus


@dataclass(frozen=True, slots=True)
class GatewaySource:
    tasks: tuple[str, ...] = ()
    claim_interval: timedelta = timedelta(0)
    """A gateway that shows a cordon has already stopped sending work."""


Source = CurioSource | GatewaySource

WITNESSES = {WorkerMode.CURIO: "Curio", WorkerMode.CUZK: "the gateway"}


def of_fleet(spec: FleetSpec) -> Source | None:
    curio = spec.demand.curio
    if spec.worker.mode == WorkerMode.CURIO:
        return curio
    served = tasks_of(spec.worker.proofs)
    named = tuple(task for task in served if curio and task in curio.tasks)
    return GatewaySource(named or served)


def of_rental(spec: FleetSpec, status: InstanceStatus) -> Source | None:
    """A rental keeps the mode that it was rented in while its fleet rolls to the other."""
    return GatewaySource() if status.mode == WorkerMode.CUZK else spec.demand.curio
