"""Whether the other machines show that the cluster works, so that a fault is one machine's own."""

from collections.abc import Mapping, Sequence

from provingfleet.api.curio import Prover
from provingfleet.api.instance import VastInstance
from provingfleet.api.worker import curio_address
from provingfleet.policy.instance.capacity import is_ready
from provingfleet.policy.instance.observation import Observation


def peers_reach_cluster(
    instance: VastInstance,
    fleet: Sequence[VastInstance],
    observation: Observation,
    provers: Mapping[str, Prover],
) -> bool:
    """Whether most of the others work. Ready outlasts an outage while Curio cannot be read."""
    if observation.source and observation.curio_read_at is None:
        return False
    others = [each for each in fleet if each.name != instance.name and not each.finished]
    well = [each for each in others if is_ready(each) and not each.status.suspicion]
    if observation.prover and observation.prover.recent_failures:
        # An idle peer looks well with the storage down: only a finished proof shows otherwise.
        well = [each for each in well if _proves(provers.get(curio_address(each.vast_id or 0)))]
    failure = instance.status.failure
    if failure and any((each.status.rented_at or failure.since) > failure.since for each in well):
        return True  # One that was rented since has got through.
    troubled = sum(
        bool(each.status.failure and each.status.failure.cluster_side) for each in others
    )
    return len(well) > troubled


def _proves(prover: Prover | None) -> bool:
    return prover is not None and prover.recent_successes > 0 and not prover.recent_failures
