"""Joins the chunks of a streamed chat completion into the completion that they stand for."""

import json
from typing import Any

from pydantic import BaseModel


class _Function(BaseModel):
    name: str | None = None
    arguments: Any = None


class _Piece(BaseModel):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    extra_content: Any = None


class _Delta(BaseModel):
    content: str | None = None
    tool_calls: list[_Piece] | None = None


class _Choice(BaseModel):
    delta: _Delta | None = None
    finish_reason: str | None = None


class _Chunk(BaseModel):
    choices: list[_Choice] | None = None
    usage: Any = None


class Assembly:
    def __init__(self) -> None:
        self.size = 0
        """Of the text and the calls so far."""
        self.finish_reason: str | None = None
        self._text: list[str] = []
        self._calls: list[dict[str, Any]] = []
        self._open: dict[int | None, dict[str, Any]] = {}
        self._usage: Any = None

    def take(self, event: object) -> str:
        """Gives the text that the chunk adds. Raises `ValidationError`."""
        chunk = _Chunk.model_validate(event)
        self._usage = chunk.usage or self._usage
        choice = chunk.choices[0] if chunk.choices else _Choice()
        self.finish_reason = choice.finish_reason or self.finish_reason
        delta = choice.delta or _Delta()
        for each in delta.tool_calls or ():
            self.size += len(each.model_dump_json(exclude_none=True))
            self._add(each)
        if text := delta.content or "":
            self._text.append(text)
            self.size += len(text)
        return text

    def completion(self) -> str:
        message = {"content": "".join(self._text), "tool_calls": self._calls}
        choice = {"message": message, "finish_reason": self.finish_reason}
        return json.dumps({"choices": [choice], "usage": self._usage})

    def _add(self, piece: _Piece) -> None:
        """Gemini gives no index, and Ollama has given every call the index 0. So a call also
        begins with a name that comes under another id, or under none."""
        part, call = piece.function or _Function(), self._open.get(piece.index)
        another = call and part.name and call["function"]["name"]
        if call is None or (another and not (piece.id and piece.id == call["id"])):
            call = self._open[piece.index] = {"id": None, "function": {"name": "", "arguments": ""}}
            self._calls.append(call)
        call["id"] = call["id"] or piece.id
        call["extra_content"] = call.get("extra_content") or piece.extra_content
        call["function"]["name"] = part.name or call["function"]["name"]
        if (more := part.arguments) is not None:
            call["function"]["arguments"] += more if isinstance(more, str) else json.dumps(more)
