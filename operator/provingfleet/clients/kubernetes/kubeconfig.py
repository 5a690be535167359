"""Which server, user and namespace kubectl would choose.

`kubectl config view` cannot be asked for this. It prints `tokenFile` and an exec command relative
to a file that it does not name, and the operator must also run where there is no kubectl.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from provingfleet.clients.kubernetes.schema import (
    Context,
    E,
    Entry,
    LoginError,
    Server,
    User,
    read,
    validated,
)

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


@dataclass(frozen=True, repr=False)
class Target:
    """A pod's ServiceAccount has no `files` and no `context`."""

    server: Server
    user: User
    namespace: str
    files: Sequence[Path] = ()
    context: str | None = None


class _Named(Entry):
    name: str = ""
    cluster: Any = {}
    user: Any = {}
    context: Any = {}


class _File(Entry):
    current_context: str | None = None
    clusters: list[_Named] = []
    users: list[_Named] = []
    contexts: list[_Named] = []


def choose(kubeconfig: str | None, context: str | None) -> Target:
    """From the listed files, else from ~/.kube/config, else from the pod's ServiceAccount."""
    listed = (kubeconfig or "~/.kube/config").split(os.pathsep)
    # Path.expanduser raises for a user with no home, as a container's may be.
    files = [Path(os.path.expanduser(each)).absolute() for each in listed if each]  # noqa: PTH111
    in_pod = not kubeconfig and not context and os.environ.get("KUBERNETES_SERVICE_HOST")
    # A container's user may be barred from its own home.
    if in_pod and not (os.access(files[0], os.R_OK) and _load(files[0]).current_context):
        return _of_the_pod()
    return from_files(files, context)


def from_files(paths: Sequence[Path], context: str | None) -> Target:
    """The first file that sets `current-context`, or has an entry of a name, wins whole."""
    files = {path: _load(path) for path in paths}

    def entry(kind: type[E], section: str, name: str) -> E:
        for path, file in files.items():
            found = [each for each in getattr(file, f"{section}s") if each.name == name]
            if len(found) > 1:
                raise LoginError(f"{path} has more than one {section} named {name}")
            if found:
                return validated(kind, getattr(found[0], section), f"{section} {name}", path.parent)
        raise LoginError(f"there is no {section} named {name}")

    if not any(path.exists() for path in paths):
        raise LoginError("there is no such file")
    name = context or next(filter(None, (each.current_context for each in files.values())), None)
    if name is None:
        raise LoginError("current-context is not set")
    chosen = entry(Context, "context", name)
    server = entry(Server, "cluster", chosen.cluster)
    user = entry(User, "user", chosen.user) if chosen.user else validated(User, {}, "user")
    return Target(server, user, chosen.namespace, paths, name)


def _load(path: Path) -> _File:
    try:
        body = next(yaml.safe_load_all(path.read_bytes()), None)
    except FileNotFoundError:
        body = None
    except OSError as error:
        raise LoginError(f"cannot read {path}: {error.strerror}") from None
    except (yaml.YAMLError, ValueError) as error:
        # The error's own text quotes the file, which holds credentials.
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise LoginError(f"{path} is not valid YAML{where}") from None
    if not isinstance(body, dict | None):
        raise LoginError(f"{path} is not a kubeconfig")
    return validated(_File, body or {}, str(path))


def _of_the_pod() -> Target:
    host = os.environ["KUBERNETES_SERVICE_HOST"]
    host = f"[{host}]" if ":" in host else host
    address = f"https://{host}:{os.environ.get('KUBERNETES_SERVICE_PORT') or 443}"
    server = {"server": address, "certificate-authority": "ca.crt"}
    what = "the pod's ServiceAccount"
    return Target(
        validated(Server, server, what, SERVICE_ACCOUNT),
        validated(User, {"tokenFile": "token"}, what, SERVICE_ACCOUNT),
        read(SERVICE_ACCOUNT / "namespace", what).decode(errors="replace").strip(),
    )
