"""Marks outsiders' text as data in what the model is shown, and leaves the operator's unmarked."""

import re
from typing import Any

from provingfleet.api.text import one_line, redact
from provingfleet.policy.fleet.blockers import BlockerReason

Row = dict[str, Any]

MAX_MESSAGE = 1000
_MAX_OUTSIDE = 300
# The places where a message of the operator's quotes a host or vast.ai. Each reaches as far as it
# can, so that the quoted text cannot end its own span.
_QUOTING = (
    r" It cannot reach (.*)",
    r"; did you mean (.*)\?",
    r"the offer fails \w+: (.*)\. Pick one",
    r" was not rented: (.*)",
)
_VAST_ERROR = r"\((.*)\)"
_VAST_REASONS = (
    BlockerReason.OUT_OF_CREDIT,
    BlockerReason.KEY_REJECTED,
    BlockerReason.SEARCH_QUOTA,
    BlockerReason.VAST_THROTTLED,
    BlockerReason.VAST_REFUSED,
    BlockerReason.VAST_UNAVAILABLE,
)


def data(text: str | None, limit: int = 160) -> Row | None:
    """Text that a host, a person or a model wrote."""
    return {"data": one_line(redact(text), limit)} if text else None


def own(message: str | None, reason: str | None = None) -> str | list[str | Row] | None:
    """A message of the operator's. If it quotes an outsider, it is split around that part."""
    if not message:
        return None
    text = one_line(redact(message), 8 * MAX_MESSAGE)
    patterns = (*_QUOTING, _VAST_ERROR) if reason in _VAST_REASONS else _QUOTING
    spans = [found.span(1) for each in patterns if (found := re.search(each, text))]
    if not spans:
        return one_line(text, MAX_MESSAGE)
    start, end = min(spans)[0], max(end for _, end in spans)
    before, after = (one_line(each, MAX_MESSAGE // 2) for each in (text[:start], text[end:]))
    return [each for each in (before, data(text[start:end], _MAX_OUTSIDE), after) if each]


def row(**fields: Any) -> Row:
    return {name: value for name, value in fields.items() if value not in (None, [], {})}
