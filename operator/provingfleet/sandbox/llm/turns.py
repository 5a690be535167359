"""What a script is asked, and what it can answer."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from provingfleet.advisor import asking, prompts

Call = tuple[str, Mapping[str, Any] | str]
"""A tool and its arguments. A string is sent as it stands."""


@dataclass(frozen=True)
class Prompt:
    """A request, as a script reads it."""

    body: Mapping[str, Any]

    @property
    def is_reading(self) -> bool:
        return bool(self.body["messages"][0]["content"] == prompts.READER)

    @property
    def is_question(self) -> bool:
        """Whether a person asks, with `kubectl proving ask`."""
        return bool(self.body["messages"][0]["content"].startswith(asking.PROMPT))

    @cached_property
    def briefing(self) -> Any:
        """Of a second reading: the evidence."""
        return json.loads(self.body["messages"][1]["content"])

    @property
    def instances(self) -> list[Any]:
        return list(self.briefing["instances"].get("rows", []))

    @property
    def round(self) -> int:
        return 1 + sum(each["role"] == "assistant" for each in self.body["messages"])

    @cached_property
    def results(self) -> list[Any]:
        """Every answer of this run so far."""
        later = self.body["messages"][2:]
        said = [json.loads(each["content"]) for each in later if each["role"] != "assistant"]
        return [result for each in said for result in each.get("results", [each])]


@dataclass(frozen=True, kw_only=True)
class Say:
    """A reply. Its calls go out as tool calls or as JSON, whichever was asked for."""

    calls: Sequence[Call] = ()
    text: str | None = None
    """The content, as it stands."""
    truncated: bool = False
    counted: bool = True
    """Whether it reports its usage."""
    seconds: float = 0
    tokens: int = 0
    """How long it runs on if no limit stops it. With none, it is as long as its text."""
    seconds_a_piece: float = 0
    """The pace of a streamed reply."""
    breaks_off: bool = False
    """Whether its stream ends before it has said that it is finished."""


@dataclass(frozen=True)
class Fault:
    """An HTTP answer that is no completion."""

    status: int
    body: str = '{"error": {"message": "scripted fault"}}'
    retry_after: float = 0.01


Script = Callable[[Prompt], Say | Fault]
