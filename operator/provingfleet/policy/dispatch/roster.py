"""Which daemons the gateway may call, from the resources and the user's own list."""

from collections.abc import Iterable, Sequence

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import WorkerMode
from provingfleet.api.gateway import Backend, OwnBackend, Roster
from provingfleet.api.grant import State
from provingfleet.api.instance import VastInstance
from provingfleet.api.vast import Endpoint
from provingfleet.api.worker import SshTarget, curio_name
from provingfleet.policy.instance.capacity import plausible_measurement


def roster(
    fleets: Iterable[ProvingFleet], instances: Iterable[VastInstance], own: Sequence[OwnBackend]
) -> Roster:
    backends = [
        Backend(
            name=each.name,
            proofs=tuple(each.proofs),
            address=each.address,
            proofs_per_hour=each.proofs_per_hour,
        )
        for each in own
    ]
    served = {proof for each in own for proof in each.proofs}
    for fleet in fleets:
        if fleet.spec.worker.mode == WorkerMode.CUZK:
            served.update(fleet.spec.worker.proofs)
    for instance in sorted(instances, key=lambda each: each.name):
        if instance.spec.fleet and not instance.finished and instance.status.cuzk:
            served.update(instance.status.cuzk.proofs)
            if backend := _rental(instance):
                backends.append(backend)
    return Roster(tuple(backends), frozenset(served))


def _rental(instance: VastInstance) -> Backend | None:
    status = instance.status
    if not (status.cuzk and status.cuzk.ssh and instance.vast_id and status.host_key):
        return None
    endpoints = tuple(Endpoint(each.host, each.port) for each in status.cuzk.ssh)
    estimate = status.machine.proofs_per_hour if status.machine else None
    return Backend(
        name=curio_name(instance.vast_id),
        proofs=tuple(status.cuzk.proofs),
        vast_id=instance.vast_id,
        fleet=instance.spec.fleet,
        ssh=SshTarget(endpoints, status.host_key),
        cordoned=status.cordoned_at is not None or status.granted_state != State.RUNNING,
        proofs_per_hour=plausible_measurement(status) or estimate or None,
    )
