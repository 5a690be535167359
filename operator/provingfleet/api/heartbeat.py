"""The heartbeat: a Lease beside the fleets, in which the leader says whether it is working."""

from datetime import timedelta
from importlib.metadata import version

from provingfleet.api.base import GROUP

LEASE = "provingfleet.heartbeat"
EVERY = timedelta(seconds=10)
DEAD_AFTER = timedelta(seconds=45)
"""Long enough for another replica to take over, and short of a minute."""

# The Lease's annotations.
TROUBLE = f"{GROUP}/trouble"
VERSION = f"{GROUP}/version"
HOME = f"{GROUP}/operator-namespace"
INSTALLATION = f"{GROUP}/installation"

WATCHES = f"{GROUP}/watches"
"""On the Lease of the leader election: a label that names the fleets' namespace."""


def own_version() -> str:
    return version("provingfleet")
