"""One fleet and its surroundings, as the API server shows them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import AdvisorMode
from provingfleet.api.instance import VastInstance
from provingfleet.api.machine import VastMachine
from provingfleet.api.proposal import Proposal
from provingfleet.clients.cluster import Cluster


@dataclass(frozen=True, kw_only=True)
class Situation:
    now: datetime
    fleet: ProvingFleet
    instances: Sequence[VastInstance]
    untracked: Sequence[VastInstance]
    machines: Sequence[VastMachine]
    proposals: Sequence[Proposal]
    """The fleet's, newest first."""


def is_advised(fleet: ProvingFleet) -> bool:
    spec = fleet.spec
    return spec.advisor.mode != AdvisorMode.DISABLED and not (spec.suspend or fleet.deleting)


async def read_situation(cluster: Cluster, fleet: ProvingFleet, now: datetime) -> Situation:
    live = [each for each in await cluster.list(VastInstance) if not each.finished]
    proposals = [each for each in await cluster.list(Proposal) if each.spec.fleet == fleet.name]
    proposals.sort(key=lambda each: each.metadata.creation_timestamp or now, reverse=True)
    return Situation(
        now=now,
        fleet=fleet,
        instances=[each for each in live if each.spec.fleet == fleet.name],
        untracked=[each for each in live if each.spec.fleet is None],
        machines=await cluster.list(VastMachine),
        proposals=proposals,
    )
