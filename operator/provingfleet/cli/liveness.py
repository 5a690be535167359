"""Finds out whether an operator is working on a namespace.

Every time here is the API server's, so neither this computer's clock nor the operator's matters.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from provingfleet.api import heartbeat
from provingfleet.api.text import one_line
from provingfleet.api.units import roughly
from provingfleet.clients.cluster import NotFoundError, RefusedError

if TYPE_CHECKING:
    from provingfleet.clients.kubernetes.client import KubernetesCluster

Lease = Mapping[str, Any]

_LEASES = "/apis/coordination.k8s.io/v1"
_ELECTION = "provingfleet"
_OUTDATED = "What the cluster says of the fleets may be out of date, and rentals go on billing."


class OperatorState(StrEnum):
    WORKING = "Working"
    RUNNING = "Running"
    """Its process holds the leader's Lease, and it writes no heartbeat, as in release 0.1.0."""
    STUCK = "Stuck"
    DOWN = "Down"
    UNKNOWN = "Unknown"


@dataclass(frozen=True, slots=True, kw_only=True)
class Liveness:
    state: OperatorState
    message: str
    last_seen: datetime | None = None
    version: str | None = None
    home: str | None = None
    """The operator's own namespace."""
    installation: str | None = None

    @property
    def alive(self) -> bool:
        return self.state in (OperatorState.WORKING, OperatorState.RUNNING)

    def __str__(self) -> str:
        return f"{self.state}: {self.message}"

    def to_json(self) -> dict[str, Any]:
        return {
            "alive": self.alive,
            "state": self.state,
            "message": self.message,
            "lastSeen": self.last_seen,
            "version": self.version,
        }


async def read_liveness(cluster: "KubernetesCluster") -> Liveness:
    within = f"{_LEASES}/namespaces/{cluster.namespace}/leases"
    beat, barred = await _get(cluster, f"{within}/{heartbeat.LEASE}")
    found = judge(beat, [], cluster.answered_at, barred=barred)
    if found.state in (OperatorState.WORKING, OperatorState.STUCK):
        return found
    watching = {heartbeat.WATCHES: cluster.namespace}
    selector = f"{heartbeat.WATCHES}={cluster.namespace}"
    listed, barred = await _get(cluster, f"{_LEASES}/leases", labelSelector=selector)
    elections: list[Lease] = listed["items"] if listed else []
    if barred:
        own, _ = await _get(cluster, f"{within}/{_ELECTION}")
        if own and watching.items() <= own["metadata"].get("labels", {}).items():
            elections = [own]
    return judge(beat, elections, cluster.answered_at, barred=barred)


def judge(
    beat: Lease | None, elections: Sequence[Lease], now: datetime, *, barred: bool
) -> Liveness:
    """`barred` means that there may be Leases which the user is not allowed to read."""
    said = beat["metadata"].get("annotations", {}) if beat else {}
    beaten = _renewed(beat) if beat else None
    election = max(elections, key=_renewed, default=None)
    facts: dict[str, Any] = {
        "home": election["metadata"]["namespace"] if election else said.get(heartbeat.HOME),
        "installation": said.get(heartbeat.INSTALLATION),
    }
    if beaten and now - beaten <= heartbeat.DEAD_AFTER:
        facts |= {"last_seen": beaten, "version": said.get(heartbeat.VERSION)}
        if trouble := one_line(said.get(heartbeat.TROUBLE, ""), 300):
            message = f"The operator runs, but {trouble}. See its log. {_OUTDATED}"
            return Liveness(state=OperatorState.STUCK, message=message, **facts)
        message = f"Its controllers were at work {_ago(beaten, now)}."
        return Liveness(state=OperatorState.WORKING, message=message, **facts)
    seen = max(filter(None, (beaten, *map(_renewed, elections))), default=None)
    # A Lease that was last renewed by the process that wrote the heartbeat says nothing more.
    outlasts = seen and not (beaten and seen - beaten <= heartbeat.DEAD_AFTER)
    if election and seen and outlasts and _is_held(election, now):
        message = (
            f"Its process renewed the leader's Lease {_ago(seen, now)}. It writes no heartbeat, so"
            " whether its controllers work is not known. Upgrade the operator and its chart."
        )
        return Liveness(state=OperatorState.RUNNING, message=message, last_seen=seen, **facts)
    if seen:
        message = f"The operator's last sign of life was {_ago(seen, now)}. {_OUTDATED}"
        return Liveness(state=OperatorState.DOWN, message=message, last_seen=seen, **facts)
    if barred:
        message = (
            f"Whether the operator is alive is not known: the Lease {heartbeat.LEASE} is missing"
            " or you may not get it, and you may not list other Leases. The chart's Role"
            " provingfleet-viewer allows the first."
        )
        return Liveness(state=OperatorState.UNKNOWN, message=message)
    message = "No operator has given a sign of life in this namespace. Start one, or pass -n."
    return Liveness(state=OperatorState.DOWN, message=message)


def brake(installation: str | None) -> str:
    """How to end the spending when no operator acts."""
    return (
        f"`provingfleet rentals --installation {installation or 'ID'} --destroy` destroys the"
        " rentals with no operator. It needs only VAST_API_KEY."
    )


async def _get(cluster: "KubernetesCluster", path: str, **params: str) -> tuple[Lease | None, bool]:
    """The object, and whether the user was barred from it."""
    try:
        return await cluster.request("GET", path, params=params), False
    except NotFoundError:
        return None, False
    except RefusedError:
        return None, True


def _renewed(lease: Lease) -> datetime:
    """When the API server stored `renewTime`. The field itself is by its writer's clock."""
    metadata = lease["metadata"]
    stamps = [
        each["time"]
        for each in metadata.get("managedFields", ())
        if "f:renewTime" in each.get("fieldsV1", {}).get("f:spec", {}) and "time" in each
    ]
    written = lease.get("spec", {}).get("renewTime") or metadata["creationTimestamp"]
    return datetime.fromisoformat(max(stamps, default=written))


def _is_held(election: Lease, now: datetime) -> bool:
    spec = election.get("spec", {})
    lasts = max(heartbeat.DEAD_AFTER, timedelta(seconds=spec.get("leaseDurationSeconds", 0)))
    return bool(spec.get("holderIdentity")) and now - _renewed(election) <= lasts


def _ago(then: datetime, now: datetime) -> str:
    return f"{roughly(max(now - then, timedelta(0)))} ago"
