"""The API server's replies, as objects or as typed errors."""

import json
import logging
import re
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from provingfleet.clients.cluster import (
    ClusterError,
    ConflictError,
    NotFoundError,
    NotServedError,
    R,
    RefusedError,
)

log = logging.getLogger(__name__)

_DENIAL = re.compile(
    r'admission webhook "[^"]*" denied the request: '
    r"|.*?ValidatingAdmissionPolicy '[^']*' with binding '[^']*' denied request: "
)


def parse(kind: type[R], body: Mapping[str, Any]) -> R:
    """An object as the server sent it."""
    try:
        return kind.model_validate(body)
    except ValidationError as error:
        first = error.errors()[0]
        raise ClusterError(
            f"cannot read {kind.kind} {body['metadata']['name']}:"
            f" {'.'.join(map(str, first['loc']))}: {first['msg']}."
            " Correct that field, and check that the CRDs are of this version."
        ) from None


def parse_or_log(kind: type[R], body: Mapping[str, Any]) -> R | None:
    """For lists and watches, where one unreadable object must not hold up the others."""
    try:
        return parse(kind, body)
    except ClusterError as error:
        log.error("%s", error)
        return None


def failure(code: int, text: str, path: str) -> ClusterError:
    try:
        status = dict(json.loads(text))
    except (TypeError, ValueError):
        status = {}
    message = str(status.get("message") or text[:200].strip())
    if denial := _DENIAL.match(message):
        return RefusedError(code, message[denial.end() :])
    if code == 404 and not status.get("details", {}).get("name"):
        # The kind is unknown, which does not show that the object is gone.
        return NotServedError(f"Kubernetes does not serve {path}: are the CRDs installed?")
    if code == 404:
        return NotFoundError(message)
    if code == 409:
        return ConflictError(message)
    if code in (400, 403, 413, 422):
        return RefusedError(code, message)
    return ClusterError(f"Kubernetes answered {code}: {message}")
