"""Chat completions from a script, in process or on loopback."""

import asyncio
import json
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx
from aiohttp import web

from provingfleet.clients.llm import OpenAiLlm
from provingfleet.runtime.http import serve_app
from provingfleet.sandbox.llm.quirks import Quirks
from provingfleet.sandbox.llm.scripts import quiet
from provingfleet.sandbox.llm.streaming import events
from provingfleet.sandbox.llm.turns import Fault, Prompt, Say, Script
from provingfleet.sandbox.processes import LOOPBACK

MODEL = "scripted (not an LLM)"
_PATH = "/v1/chat/completions"
_Body = str | AsyncIterator[bytes]


class ScriptedLlm:
    def __init__(self, script: Script = quiet, quirks: Quirks | None = None) -> None:
        self.script = script
        self.quirks = quirks or Quirks()
        self.next: deque[Say | Fault] = deque()
        """Sent first, in place of the script's replies."""
        self.prompts: deque[Prompt] = deque(maxlen=100)
        self.requests = 0
        self.calls = 0
        """Actions that it has asked for."""

    def transport(self) -> httpx.AsyncBaseTransport:
        async def handle(request: httpx.Request) -> httpx.Response:
            status, body, headers = await self._answer(request.url.path, request.content)
            return httpx.Response(status, content=body, headers=headers)

        return httpx.MockTransport(handle)

    def client(self) -> OpenAiLlm:
        """The production client, with no socket between."""
        return OpenAiLlm("http://127.0.0.1/v1", MODEL, transport=self.transport())

    @asynccontextmanager
    async def serve(self, port: int = 0) -> AsyncIterator[str]:
        """Listen on loopback. Yields the value for OPENAI_BASE_URL."""

        async def handle(request: web.Request) -> web.Response:
            status, body, headers = await self._answer(request.path, await request.read())
            sent = body.encode() if isinstance(body, str) else body
            return web.Response(status=status, body=sent, headers=headers)

        app = web.Application()
        app.router.add_post("/{path:.*}", handle)
        async with serve_app(app, LOOPBACK, port, grace=0.1) as bound:
            yield f"http://{LOOPBACK}:{bound}/v1"

    async def _answer(self, path: str, body: bytes) -> tuple[int, _Body, dict[str, str]]:
        headers = {"Content-Type": "application/json"}
        if path != _PATH:
            return 404, '{"error": {"message": "no such path"}}', headers
        prompt = Prompt(json.loads(body))
        self.prompts.append(prompt)
        self.requests += 1
        if refusal := self.quirks.refusal(prompt):
            return 400, json.dumps({"error": {"message": refusal}}), headers
        reply = self.next.popleft() if self.next else self.script(prompt)
        if isinstance(reply, Fault):
            return reply.status, reply.body, headers | {"Retry-After": str(reply.retry_after)}
        await asyncio.sleep(reply.seconds)
        self.calls += len(reply.calls)
        message = _message(prompt, reply)
        self.quirks.sign(message)
        written = min(reply.tokens, prompt.body.get(self.quirks.cap_field, reply.tokens))
        cut = reply.truncated or written < reply.tokens
        finish = "length" if cut else "tool_calls" if "tool_calls" in message else "stop"
        usage = {
            "prompt_tokens": len(body) // 4,
            "completion_tokens": written or len(str(message)) // 4,
        }
        completion = {
            "id": f"scripted-{self.requests}",
            "object": "chat.completion",
            "model": MODEL,
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": usage if reply.counted else None,
        }
        if prompt.body.get("stream"):
            return (
                200,
                events(completion, reply, self.quirks),
                {"Content-Type": "text/event-stream"},
            )
        return 200, json.dumps(completion), headers


def _message(prompt: Prompt, reply: Say) -> dict[str, Any]:
    calls = [
        (tool, given if isinstance(given, str) else json.dumps(given))
        for tool, given in reply.calls
    ]
    message: dict[str, Any] = {"role": "assistant", "content": reply.text}
    if "tools" in prompt.body and calls:
        message["tool_calls"] = [
            {"id": f"call_{index}", "type": "function", "function": {"name": n, "arguments": a}}
            for index, (n, a) in enumerate(calls, prompt.round * 100)
        ]
    elif reply.text is None and "tools" in prompt.body:
        message["content"] = "Scripted: done."
    elif reply.text is None:
        steps = ",".join(f'{{"tool":{json.dumps(n)},"arguments":{a}}}' for n, a in calls)
        message["content"] = f'{{"summary":"Scripted.","actions":[{steps}]}}'
    return message
