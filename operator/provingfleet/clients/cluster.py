"""The calls that the controllers, the advisor and the plugin make to Kubernetes, in one namespace.

`clients.kubernetes` implements them over HTTP, and the sandbox does so in memory.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeVar

from provingfleet.api.base import Model, Resource

R = TypeVar("R", bound=Resource)


class ClusterError(Exception):
    """A call failed. Unless a subclass says otherwise, a write may still have happened."""


class NoKubeconfigError(ClusterError):
    """There is no usable kubeconfig, so no call was made."""


class ConflictError(ClusterError):
    """The object changed since it was read, or a created name is taken."""


class NotFoundError(ClusterError):
    """The object is gone."""


class NotServedError(ClusterError):
    """The cluster has no CRD for the kind."""


class RefusedError(ClusterError):
    """Admission, validation or RBAC said no. Of a webhook's denial, only its own words are kept."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message


class Cluster(Protocol):
    @property
    def namespace(self) -> str: ...

    async def get(self, kind: type[R], name: str) -> R | None: ...

    async def list(self, kind: type[R]) -> Sequence[R]:
        """All objects of the kind, as they were at one moment."""

    async def names(self, kind: type[Resource]) -> Sequence[str]:
        """The names of all objects of the kind, for a kind that is too large to list."""

    async def create(self, obj: R, *, dry_run: bool = False) -> R:
        """Create the object. The API server ignores any status that it has."""

    async def patch(self, obj: R, patch: Mapping[str, Any], *, dry_run: bool = False) -> R:
        """Merge-patch spec or metadata, if the object is still at `obj`'s resourceVersion."""

    async def write_status(self, obj: R, status: Model) -> R:
        """Replace the status, if the object is still at `obj`'s resourceVersion."""

    async def delete(self, obj: Resource) -> None:
        """Delete the object with `obj`'s UID. One that is already gone is no error."""

    async def read_secret(self, name: str) -> Mapping[str, str] | None: ...

    async def read_config_map(self, name: str) -> Mapping[str, str] | None: ...

    async def record_event(
        self, obj: Resource, reason: str, message: str, *, warning: bool = False
    ) -> None:
        """Post an Event. A failure is not raised, since no decision depends on an Event."""
