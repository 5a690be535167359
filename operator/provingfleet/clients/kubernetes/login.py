"""Where the API server is, and who we are to it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from kubernetes.aio.client import Configuration
from kubernetes.aio.config import ConfigException, load_incluster_config, load_kube_config

from provingfleet.clients.cluster import (
    ClusterError,
)

_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


class Login:
    """The server's address and our credentials, which may be rotated under us."""

    def __init__(self, kubeconfig: str | None, context: str | None) -> None:
        self.configuration = Configuration()
        self.source = f"the kubeconfig {kubeconfig}" if kubeconfig else "the pod's ServiceAccount"
        self._kubeconfig = kubeconfig
        self._context = context

    async def load(self) -> str:
        """Read them afresh. Returns the namespace that they name."""
        try:
            if self._kubeconfig is None:
                load_incluster_config(self.configuration)  # type: ignore[no-untyped-call]
                return _OWN_NAMESPACE.read_text().strip()
            loader: Any = await load_kube_config(  # type: ignore[no-untyped-call]
                self._kubeconfig, self._context, self.configuration, persist_config=False
            )
            # A later `kubectl config use-context` must not lead us to another cluster.
            self._context = loader.current_context["name"]
            return str(loader.current_context["context"].get("namespace") or "default")
        except (ConfigException, OSError, TypeError, ValueError, yaml.YAMLError) as error:
            # A YAML error quotes the file, which holds credentials.
            why = error if isinstance(error, ConfigException | OSError) else "missing or malformed"
            raise ClusterError(
                f"cannot use {self.source}: {why}. Set KUBECONFIG to a file that kubectl accepts."
            ) from None

    async def headers(self) -> dict[str, str]:
        settings: Mapping[str, Any] = await self.configuration.auth_settings()
        return {each["key"]: each["value"].strip() for each in settings.values()}
