"""SSH keys: those that vast.ai has on record for a rental, and those that really work."""

import re
from typing import Protocol, runtime_checkable

from provingfleet.sandbox.vast.rental import Hosts, SimulatedRental

_PUBLIC_KEY = re.compile(r"(?:ssh-ed25519|ssh-rsa|ecdsa-sha2-\w+) [A-Za-z0-9+/=]+(?: \w[\w@.-]*)?")


@runtime_checkable
class RemovesKeys(Protocol):
    """`Hosts` that want to hear when a key stops working."""

    def key_removed(self, rental: SimulatedRental, public_key: str) -> None: ...


class Keys:
    def __init__(self, hosts: Hosts) -> None:
        self._hosts = hosts
        self.on_account: list[str] = []
        self.attaches_lost = False

    def created(self, rental: SimulatedRental) -> None:
        for key in self.on_account:
            rental.attached_keys.append(key)
            self._deliver(rental, key)

    def attach(self, rental: SimulatedRental, key: str) -> bool:
        """False if it is on record already, and then nothing is sent to the container."""
        if _among(key, rental.attached_keys):
            return False
        rental.attached_keys.append(key)
        if not self.attaches_lost:
            self._deliver(rental, key)
        return True

    def run_onstart(self, rental: SimulatedRental) -> None:
        for key in dict.fromkeys(_PUBLIC_KEY.findall(rental.onstart or "")):
            self._authorize(rental, key)

    def rewrite(self, rental: SimulatedRental) -> None:
        for key in [each for each in rental.ssh_keys if not _among(each, rental.delivered_keys)]:
            rental.ssh_keys.remove(key)
            if isinstance(self._hosts, RemovesKeys):
                self._hosts.key_removed(rental, key)

    def _deliver(self, rental: SimulatedRental, key: str) -> None:
        rental.delivered_keys.append(key)
        self._authorize(rental, key)

    def _authorize(self, rental: SimulatedRental, key: str) -> None:
        if not _among(key, rental.ssh_keys):
            rental.ssh_keys.append(key)
        self._hosts.key_attached(rental, key)


def _among(key: str, keys: list[str]) -> bool:
    """A key's comment does not count."""
    return any(key.split()[:2] == each.split()[:2] for each in keys)
