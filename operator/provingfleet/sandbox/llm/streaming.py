"""A completion as the server-sent events that a real server streams."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator, Mapping
from typing import Any

from provingfleet.sandbox.llm.quirks import Quirks
from provingfleet.sandbox.llm.turns import Say

_PIECE = 5
"""Characters, about a token. So words, numbers and arguments are cut anywhere."""


async def events(completion: Mapping[str, Any], reply: Say, quirks: Quirks) -> AsyncIterator[bytes]:
    choice = completion["choices"][0]

    def event(delta: Mapping[str, Any], finish: str | None = None) -> bytes:
        head = {"id": completion["id"], "object": "chat.completion.chunk"}
        part = {"index": 0, "delta": delta, "finish_reason": finish}
        chunk = head | {"model": completion["model"], "choices": [part]}
        return f"data: {json.dumps(chunk)}\n\n".encode()

    for delta in _deltas(choice["message"], quirks):
        yield event(delta)
        await asyncio.sleep(reply.seconds_a_piece)
    if not reply.breaks_off:
        yield event({}, choice["finish_reason"])
        yield b"data: [DONE]\n\n"


def _deltas(message: Mapping[str, Any], quirks: Quirks) -> Iterator[dict[str, Any]]:
    yield {"role": "assistant", "content": ""}
    yield from ({"content": each} for each in _pieces(message["content"] or ""))
    for index, call in enumerate(message.get("tool_calls", ())):
        if quirks.streamed_calls != "in pieces":
            yield {"tool_calls": [call | ({"index": 0} if quirks.streamed_calls == "at 0" else {})]}
            continue
        head = call | {"index": index, "function": call["function"] | {"arguments": ""}}
        yield {"tool_calls": [head]}
        for each in _pieces(call["function"]["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": each}}]}


def _pieces(text: str) -> list[str]:
    return [text[at : at + _PIECE] for at in range(0, len(text), _PIECE)]
