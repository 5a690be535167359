"""Requests and responses, apart from what carries them."""

import json
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl


@dataclass(frozen=True, slots=True)
class Request:
    method: str
    origin: str
    target: str
    """The path and the query."""
    authorization: str | None = None
    content: bytes = b""

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.target.partition("?")[2]))

    def json(self) -> dict[str, Any]:
        body = json.loads(self.content or b"{}")
        if not isinstance(body, dict):
            raise ValueError("the body must be a JSON object")
        return body


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    content: bytes = b""
    headers: tuple[tuple[str, str], ...] = ()


LOST = Response(0)
"""The connection closes with no answer."""


def text(status: int, content: str, content_type: str = "text/plain") -> Response:
    return Response(status, content.encode(errors="replace"), (("Content-Type", content_type),))


def reply(body: object, status: int = 200) -> Response:
    # The official CLI takes no charset after the type.
    return text(status, json.dumps(body), "application/json")


def refusal(status: int, code: str, message: str, **more: object) -> Response:
    return reply({"success": False, "error": code, "msg": message, **more}, status)
