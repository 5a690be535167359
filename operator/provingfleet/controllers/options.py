"""The settings and clients that the controllers get from outside.

The operator's process fills them from its environment, and the sandbox with simulated ones.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta

from provingfleet.api.fleet_spec import CurioSource
from provingfleet.api.ledger import InstallationLimits
from provingfleet.clients.alerts import AlertSink
from provingfleet.clients.cluster import Cluster
from provingfleet.clients.curio import Curio
from provingfleet.clients.gateway import Gateway
from provingfleet.clients.vast import Vast
from provingfleet.clients.vault import Vault
from provingfleet.clients.workers import Workers


@dataclass(frozen=True, kw_only=True)
class Options:
    installation: str
    poll: timedelta = timedelta(seconds=30)
    reap_untracked: bool = False
    limits: InstallationLimits = field(default_factory=InstallationLimits)
    credit_runway: timedelta = timedelta(hours=24)
    """An alert is raised when the credit lasts less than this."""
    digest_hour: int | None = None
    """The UTC hour from which each fleet's digest of the day before is sent. None sends none."""
    history_retention: timedelta = timedelta(days=400)
    username: str | None = None
    """The Kubernetes user that the operator is, if that is known."""

    @property
    def listing_lag(self) -> timedelta:
        """How long a new rental may take to be listed. vast.ai does not say, so this is ample."""
        return max(self.poll * 10, timedelta(minutes=1))

    @property
    def recent(self) -> timedelta:
        """How old a poll's result may be before it is treated as unknown."""
        return max(self.poll * 4, timedelta(seconds=15))


@dataclass(frozen=True, kw_only=True)
class Clients:
    cluster: Cluster
    vast: Vast
    workers: Workers
    ssh_public_key: str
    connect_curio: Callable[[str, CurioSource], Curio]
    vault: Vault
    alerts: AlertSink | None = None
    gateway: Gateway | None = None
    gateway_public_key: str = ""
