"""Two ways to ask for actions: tool calls, and JSON by schema for servers that lack them."""

import json
from collections.abc import Sequence
from typing import Any, Protocol

from pydantic import BaseModel, ValidationError

from provingfleet.advisor.actions import Action, ActionError, faults, schema_of
from provingfleet.advisor.briefing import Row, render
from provingfleet.api.text import one_line
from provingfleet.clients.llm import Json, Question, Reply, ToolCall

MAX_CALLS = 8
"""In one reply."""
_MAX_ECHO = 2000

Offered = Sequence[type[Action]]


class Dialect(Protocol):
    def instructions(self, offered: Offered) -> str: ...

    def question(self, messages: Sequence[Json], offered: Offered, max_tokens: int) -> Question: ...

    def read(self, reply: Reply) -> tuple[Sequence[ToolCall], str]:
        """The reply's tool calls and its text. Raises `ActionError` if it cannot be read."""

    def record(self, calls: Sequence[ToolCall], results: Sequence[Row]) -> list[Json]:
        """The messages that add a round's calls and results to the history."""


def _arguments(action: type[Action]) -> Json:
    return {name: part for name, part in schema_of(action).items() if name != "description"}


def _echo(call: ToolCall) -> Any:
    """Servers parse the history too, and fail on a call that is not a JSON object."""
    try:
        arguments = json.loads(call.arguments[:_MAX_ECHO])
        json.dumps(arguments, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        arguments = None
    return (
        arguments if isinstance(arguments, dict) else {"malformed": one_line(call.arguments, 200)}
    )


class Tools:
    def instructions(self, offered: Offered) -> str:
        return "Act through the tools. When you are done, reply with one sentence and no call."

    def question(self, messages: Sequence[Json], offered: Offered, max_tokens: int) -> Question:
        tools = [
            {
                "type": "function",
                "function": {
                    "name": each.tool,
                    "description": schema_of(each)["description"],
                    "parameters": _arguments(each),
                },
            }
            for each in offered
        ]
        return Question(messages=messages, tools=tools, max_tokens=max_tokens)

    def read(self, reply: Reply) -> tuple[Sequence[ToolCall], str]:
        return reply.calls, reply.text

    def record(self, calls: Sequence[ToolCall], results: Sequence[Row]) -> list[Json]:
        made = [
            {
                "id": each.id,
                "type": "function",
                "function": {"name": each.name[:64], "arguments": render(_echo(each))},
            }
            | ({} if each.extra_content is None else {"extra_content": each.extra_content})
            for each in calls
        ]
        answers = (
            {"role": "tool", "tool_call_id": call.id, "content": render(result)}
            for call, result in zip(calls, results, strict=True)
        )
        return [{"role": "assistant", "content": "", "tool_calls": made}, *answers]


class _Step(BaseModel):
    tool: str
    arguments: Any = None


class _Turn(BaseModel):
    summary: str = ""
    actions: list[_Step]


def _object(**properties: Json) -> Json:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


class JsonSchema:
    def instructions(self, offered: Offered) -> str:
        # A server may only enforce the schema, without showing it to the model.
        return (
            'Reply with JSON alone: {"summary": "one sentence", "actions": [{"tool": ...,'
            ' "arguments": {...}}]}. When you are done, leave actions empty. The tools:\n'
        ) + "\n".join(f"{each.tool}: {render(schema_of(each))}" for each in offered)

    def question(self, messages: Sequence[Json], offered: Offered, max_tokens: int) -> Question:
        steps = [_object(tool={"const": one.tool}, arguments=_arguments(one)) for one in offered]
        schema = _object(
            summary={"type": "string", "maxLength": 300},
            actions={"type": "array", "items": {"anyOf": steps}, "maxItems": MAX_CALLS},
        )
        return Question(messages=messages, schema=schema, max_tokens=max_tokens)

    def read(self, reply: Reply) -> tuple[Sequence[ToolCall], str]:
        try:
            turn = _Turn.model_validate_json(reply.text)
        except ValidationError as error:
            raise ActionError(f"Your reply does not fit the schema. {faults(error)}") from None
        calls = [ToolCall("", each.tool, json.dumps(each.arguments)) for each in turn.actions]
        return calls, turn.summary

    def record(self, calls: Sequence[ToolCall], results: Sequence[Row]) -> list[Json]:
        steps = [{"tool": each.name[:64], "arguments": _echo(each)} for each in calls]
        return [
            {"role": "assistant", "content": render({"summary": "", "actions": steps})},
            {"role": "user", "content": render({"results": results})},
        ]


DIALECTS: dict[str, Dialect] = {"tools": Tools(), "json": JsonSchema()}
