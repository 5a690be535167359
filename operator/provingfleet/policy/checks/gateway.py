"""What an installed gateway can take, and how many calls Curio should send it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import FleetSpec, Proof, WorkerMode
from provingfleet.api.gateway import OwnBackend
from provingfleet.policy.checks.spec import Finding
from provingfleet.policy.market.guesses import RAM_CLASSES

LEAST_PROVE_TIMEOUT = timedelta(hours=4)
"""A call may have to wait for a first machine to fail and a second to start."""

_SLOW_MACHINE = min(RAM_CLASSES.values())
_JOBS_EACH = 3
_REQUEST_BYTES = {Proof.POREP: 52e6, Proof.SNAP: 13e6}


@dataclass(frozen=True, slots=True, kw_only=True)
class GatewayLimits:
    """The settings of the gateway's process. The defaults are the chart's."""

    max_calls: int = 400
    spool_bytes: float = 20 * 2**30
    drain_timeout: timedelta = timedelta(hours=4)
    backends: tuple[OwnBackend, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class InstalledGateway:
    """The chart's objects, as the API server has them."""

    namespace: str
    limits: GatewayLimits
    pods: int
    ready_pods: int
    endpoints: int
    service_type: str
    inside: tuple[str, ...]
    """Its addresses within Kubernetes, the one to recommend first."""
    outside: tuple[str, ...] = ()
    node_port: int | None = None
    clients: tuple[str, ...] | None = None
    """Whom the NetworkPolicy lets call it. None if there is no policy."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Load:
    """What the fleets and the user's own backends can do together, at their targets."""

    proofs: frozenset[Proof]
    machines: int
    """How many slow machines would do it, so an upper bound."""
    proofs_per_hour: float
    most_calls: int
    """What the gateway holds before it refuses."""

    @property
    def slots(self) -> int:
        return self.machines * _JOBS_EACH

    @property
    def wanted_calls(self) -> int:
        """With one more for each machine, the next request is there when a job ends."""
        return max(self.machines, 1) * (_JOBS_EACH + 1)

    def max_pending(self, nodes: int) -> int:
        """For each of so many Curio nodes. 0 if the gateway cannot take a call from each."""
        return min(math.ceil(self.wanted_calls / nodes), self.most_calls // nodes)


def load_of(fleets: Sequence[ProvingFleet], limits: GatewayLimits) -> Load:
    specs = [each.spec for each in fleets if each.spec.worker.mode == WorkerMode.CUZK]
    own = [each.proofs_per_hour or _SLOW_MACHINE for each in limits.backends]
    proofs = frozenset[Proof]().union(
        *(each.worker.proofs for each in specs), *(each.proofs for each in limits.backends)
    )
    largest = max(_REQUEST_BYTES[each] for each in proofs or Proof)
    rented = sum(map(_machines, specs))
    return Load(
        proofs=proofs,
        machines=rented + sum(math.ceil(rate / _SLOW_MACHINE) for rate in own),
        proofs_per_hour=rented * _SLOW_MACHINE + sum(own),
        most_calls=min(limits.max_calls, int(limits.spool_bytes / largest)),
    )


def room_findings(load: Load) -> Iterator[Finding]:
    if load.most_calls < load.slots:
        yield Finding(
            f"The gateway holds {load.most_calls} calls, and its backends may need {load.slots} to"
            " stay busy. Raise the chart's gateway.maxCalls, and gateway.spool.size by 50Mi a call."
        )


def access_findings(gateway: InstalledGateway) -> Iterator[Finding]:
    if gateway.clients == ():
        yield Finding(
            "The gateway's NetworkPolicy lets no Curio node call it. Name them in the chart's"
            " gateway.clients.cidrs or gateway.clients.peers.",
            fatal=True,
        )
    elif gateway.clients is None or any(each.endswith("/0") for each in gateway.clients):
        yield Finding(
            "No NetworkPolicy narrows who may call the gateway, which has no login, so whoever"
            " reaches it proves at your cost. Set the chart's gateway.networkPolicy.enabled and"
            " gateway.clients, or guard it another way."
        )
    if gateway.service_type == "LoadBalancer" and not gateway.outside:
        yield Finding(
            "The gateway's load balancer has no address yet. See `kubectl -n"
            f" {gateway.namespace} describe service provingfleet-gateway`.",
            fatal=True,
        )


def _machines(spec: FleetSpec) -> int:
    for_target = math.ceil(spec.target_proofs_per_hour / _SLOW_MACHINE)
    return min(max(for_target, spec.limits.min_instances), spec.limits.max_instances)
