"""The built-in objects that the operator keeps for itself: a Lease and a few Secrets."""

import base64
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from provingfleet.clients.cluster import ConflictError, NotFoundError, RefusedError

Json = dict[str, Any]

_ATTEMPTS = 5
_VAULT_KEY = "data.json"


class Api(Protocol):
    async def request(
        self, method: str, path: str, *, body: Any = None, content_type: str | None = None
    ) -> Json: ...


class NamespaceEndingError(RefusedError):
    """Nothing can be created in a namespace that is being deleted."""


@dataclass(frozen=True)
class Slot:
    """A name in a namespace, which may or may not hold an object."""

    api: Api
    api_version: str
    kind: str
    namespace: str
    name: str
    labels: Mapping[str, str] = field(default_factory=dict)
    """Given to the object when it is created."""

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    async def read(self) -> Json | None:
        try:
            return await self.api.request("GET", f"{self._collection}/{self.name}")
        except NotFoundError:
            return None

    async def write(self, read: Json | None, fields: Json) -> Json:
        """Raises `ConflictError` unless the slot still holds what was `read`."""
        if read:
            path = f"{self._collection}/{self.name}"
            return await self.api.request("PUT", path, body=read | fields)
        labels = {"app.kubernetes.io/name": "provingfleet", **self.labels}
        metadata = {"name": self.name, "labels": labels}
        body = {"apiVersion": self.api_version, "kind": self.kind, "metadata": metadata, **fields}
        try:
            return await self.api.request("POST", self._collection, body=body)
        except RefusedError as error:
            if "is being terminated" in error.message:
                raise NamespaceEndingError(error.code, error.message) from None
            raise

    @property
    def _collection(self) -> str:
        root = "apis" if "/" in self.api_version else "api"
        return f"/{root}/{self.api_version}/namespaces/{self.namespace}/{self.kind.lower()}s"


def secret_slot(api: Api, namespace: str, name: str) -> Slot:
    return Slot(api, "v1", "Secret", namespace, name)


async def settle_secret(
    slot: Slot, wanted: Callable[[Mapping[str, bytes]], Mapping[str, bytes]]
) -> Mapping[str, bytes]:
    """Make the data what `wanted` makes of it. Replicas that race all get the winner's data."""
    for _ in range(_ATTEMPTS):
        secret = await slot.read()
        encoded = (secret or {}).get("data") or {}
        stored = {key: base64.b64decode(value) for key, value in encoded.items()}
        data = {**stored, **wanted(stored)}
        if data != stored:
            encoded = {key: base64.b64encode(value).decode() for key, value in data.items()}
            try:
                await slot.write(secret, {"data": encoded})
            except ConflictError:
                continue
        return data
    raise ConflictError(f"Secret {slot} keeps changing")


@dataclass(frozen=True)
class SecretVault:
    """A `Vault` in one key of a Secret."""

    slot: Slot

    async def read(self) -> bytes:
        return (await settle_secret(self.slot, lambda stored: stored)).get(_VAULT_KEY, b"")

    async def write(self, data: bytes) -> None:
        await settle_secret(self.slot, lambda _: {_VAULT_KEY: data})
