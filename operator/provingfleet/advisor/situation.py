"""One fleet and its surroundings, as the API server shows them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property

from provingfleet.api.diagnosis import Diagnosis
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import AdvisorMode
from provingfleet.api.instance import VastInstance
from provingfleet.api.machine import VastMachine
from provingfleet.api.proposal import Proposal
from provingfleet.clients.cluster import Cluster
from provingfleet.policy.fleet.retention import KEEP_FOR
from provingfleet.policy.market.machine_notes import by_people
from provingfleet.policy.market.rates import MachineStats

_LATELY = timedelta(hours=6)


@dataclass(frozen=True, kw_only=True)
class Situation:
    now: datetime
    fleet: ProvingFleet
    instances: Sequence[VastInstance]
    untracked: Sequence[VastInstance]
    machines: Sequence[VastMachine]
    proposals: Sequence[Proposal]
    """The fleet's, newest first."""
    ended: Sequence[VastInstance] = ()
    """The fleet's instances that have lately finished, newest first."""
    diagnoses: Mapping[str, Diagnosis] = field(default_factory=dict)
    """The newest of each of the fleet's instances, by the instance's name."""

    @cached_property
    def notes(self) -> dict[int, list[str]]:
        """What people have written, by machine."""
        return by_people(self.machines)

    @cached_property
    def stats(self) -> MachineStats:
        return MachineStats(self.machines, self.now)


def is_advised(fleet: ProvingFleet) -> bool:
    spec = fleet.spec
    return spec.advisor.mode != AdvisorMode.DISABLED and not (spec.suspend or fleet.deleting)


async def read_situation(
    cluster: Cluster, fleet: ProvingFleet, now: datetime, last: Situation | None = None
) -> Situation:
    """A finished Diagnosis never changes, so those of the `last` situation are not read again."""
    listed = await cluster.list(VastInstance)
    own = [each for each in listed if each.spec.fleet == fleet.name]
    live = [each for each in own if not each.finished]
    ended = [each for each in own if (at := each.status.finished_at) and now - at < _LATELY]
    ended.sort(key=lambda each: each.status.finished_at or now, reverse=True)
    proposals = [each for each in await cluster.list(Proposal) if each.spec.fleet == fleet.name]
    proposals.sort(key=lambda each: each.metadata.creation_timestamp or now, reverse=True)
    known = {each.name: each for each in last.diagnoses.values()} if last else {}
    diagnoses = {}
    for each in (*live, *ended):
        if (seen := each.status.diagnosis) and now - seen.finished_at < KEEP_FOR:
            look = known.get(seen.name) or await cluster.get(Diagnosis, seen.name)
            if look and look.status.verdict:
                diagnoses[each.name] = look
    return Situation(
        now=now,
        fleet=fleet,
        instances=live,
        untracked=[each for each in listed if each.spec.fleet is None and not each.finished],
        machines=await cluster.list(VastMachine),
        proposals=proposals,
        ended=ended,
        diagnoses=diagnoses,
    )
