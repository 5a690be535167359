"""The Kubernetes API, through the official client's configuration and transport.

Its generated API classes are not used: importing CoreV1Api alone costs 25 MB.
"""

from provingfleet.clients.kubernetes.client import KubernetesCluster, connect
from provingfleet.clients.kubernetes.replies import parse

__all__ = ["KubernetesCluster", "connect", "parse"]
