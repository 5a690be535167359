"""The SSH keys of the operator and the gateway. Rentals trust them, so neither is ever replaced."""

import logging
from collections.abc import Mapping
from contextlib import suppress

from paramiko import SSHException

from provingfleet.api.gateway import KEY_SECRET
from provingfleet.api.worker import SSH_SECRET, SSH_SECRET_KEY
from provingfleet.clients.cluster import ClusterError, RefusedError
from provingfleet.clients.ssh import generate_key, public_key
from provingfleet.runtime.objects import Api, NamespaceEndingError, secret_slot, settle_secret
from provingfleet.runtime.settings import SetupError

log = logging.getLogger(__name__)

SECRET = SSH_SECRET
PRIVATE, PUBLIC = SSH_SECRET_KEY, "ssh-publickey"


async def ensure_ssh_key(api: Api, namespace: str, name: str = SECRET) -> str:
    slot = secret_slot(api, namespace, name)

    def wanted(stored: Mapping[str, bytes]) -> Mapping[str, bytes]:
        private = stored.get(PRIVATE, b"") if stored else generate_key().encode()
        try:
            return _data(private.decode())
        except (SSHException, ValueError):
            raise SetupError(
                f"Secret {slot} has no Ed25519 key without a passphrase under {PRIVATE}. Restore"
                " it, or delete the Secret to have a new key made, which running rentals refuse."
            ) from None

    try:
        return (await settle_secret(slot, wanted))[PRIVATE].decode()
    except NamespaceEndingError:
        # The key went with the namespace. What is left to do, destroying rentals, needs none.
        return generate_key()


async def ensure_gateway_key(api: Api, namespace: str) -> str | None:
    """Fleets in mode Curio do without it, so neither a missing right nor a bad key is fatal."""
    try:
        return await ensure_ssh_key(api, namespace, KEY_SECRET)
    except (RefusedError, SetupError) as error:
        log.warning("Mode Cuzk needs Secret %s/%s: %s", namespace, KEY_SECRET, error)
        return None


async def restore_ssh_key(api: Api, namespace: str, key: str, name: str = SECRET) -> None:
    """Try to store the key again if its Secret was lost, so that it survives a restart."""
    with suppress(ClusterError):
        await settle_secret(secret_slot(api, namespace, name), lambda old: old or _data(key))


def _data(private: str) -> Mapping[str, bytes]:
    return {PRIVATE: private.encode(), PUBLIC: public_key(private).encode()}
