"""Pinning a rental's SSH host key.

vast.ai does not say whether a container keeps its host keys over a stop or a reboot. So one new key
is accepted after each start of the container that we asked for or saw, and at no other time.
"""

from datetime import datetime, timedelta

from provingfleet.api.instance import InstanceStatus
from provingfleet.api.vast import Rental
from provingfleet.api.worker import SshTarget

# The old container may still answer for this long after vast.ai has accepted a reboot.
_SHUTDOWN = timedelta(minutes=2)


def ssh_target(status: InstanceStatus, rental: Rental) -> SshTarget:
    """The SSH target for a read. A secret is sent only with the key that `pinned` has stored."""
    return SshTarget(rental.ssh, None if status.host_key_may_change else status.host_key)


def pinned(status: InstanceStatus, host_key: str, at: datetime) -> InstanceStatus:
    """The status after a contact that began at `at` was shown this key."""
    if status.host_key is None:
        return status.but(host_key=host_key, host_key_may_change=False)
    age = at - (status.started_at or at)
    if status.host_key_may_change and (host_key != status.host_key or age > _SHUTDOWN):
        return status.but(host_key=host_key, host_key_may_change=False)
    return status
