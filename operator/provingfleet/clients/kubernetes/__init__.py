"""The Kubernetes API, reached as kubectl reaches it."""

from provingfleet.clients.kubernetes.client import KubernetesCluster, connect
from provingfleet.clients.kubernetes.replies import parse

__all__ = ["KubernetesCluster", "connect", "parse"]
