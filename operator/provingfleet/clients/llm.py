"""Chat completions from any OpenAI-compatible endpoint."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, cast

import httpx
import openai
from pydantic import BaseModel, Field, HttpUrl, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from provingfleet.api.proposal import MAX_MODEL
from provingfleet.api.text import one_line, redact

Json = Mapping[str, Any]

MAX_REPLY_CHARS = 1_000_000
_NO_KEY = "no-key"  # Local servers need none, and the library insists on one.


class LlmError(Exception):
    """The endpoint could not be reached, or refused."""


class UnreadableReplyError(LlmError):
    """It answered, and may have billed, but not with a chat completion."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Question:
    messages: Sequence[Json]
    max_tokens: int
    tools: Sequence[Json] = ()
    schema: Json | None = None
    """The JSON schema that the reply's text must follow."""


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """JSON, if the model did well."""


@dataclass(frozen=True, slots=True)
class Usage:
    prompt: int
    completion: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Reply:
    text: str
    calls: Sequence[ToolCall]
    truncated: bool
    usage: Usage | None


class Llm(Protocol):
    model: str

    async def ask(self, question: Question) -> Reply:
        """It sets no deadline: the caller cancels."""


class OpenAiLlm:
    def __init__(
        self,
        base_url: str,
        model: str,
        api_key: str = "",
        *,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        self.model = model
        self._secrets = [api_key] if api_key else []
        self._client = openai.AsyncOpenAI(
            base_url=base_url,
            api_key=api_key or _NO_KEY,
            timeout=openai.Timeout(None, connect=10),
            max_retries=2,
            http_client=cast(Any, transport and httpx.AsyncClient(transport=transport)),
        )
        # Or the first call would look it up in a thread, for which virtual time does not wait.
        self._client._platform = "Unknown"

    async def aclose(self) -> None:
        await self._client.close()

    async def ask(self, question: Question) -> Reply:
        body: dict[str, Any] = {
            "model": self.model,
            "messages": question.messages,
            "max_completion_tokens": question.max_tokens,
        }
        if question.tools:
            body["tools"] = question.tools
        if question.schema:
            named = {"name": "reply", "schema": question.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": named}
        try:
            # The library checks nothing in a reply, so it is taken as text and checked here.
            text = await self._client.post("/chat/completions", cast_to=str, body=body)
        except openai.OpenAIError as error:
            raise LlmError(one_line(redact(str(error), self._secrets), 300)) from None
        if len(text) > MAX_REPLY_CHARS:
            raise UnreadableReplyError(f"the reply is longer than {MAX_REPLY_CHARS} characters")
        try:
            return _Completion.model_validate_json(text).reply()
        except ValidationError:
            raise UnreadableReplyError(
                "the reply is no chat completion: check that OPENAI_BASE_URL is the API's root"
            ) from None


class LlmSettings(BaseSettings):
    """The endpoint has no default, so that the fleet's state goes only where it was sent."""

    model_config = SettingsConfigDict(env_ignore_empty=True, str_strip_whitespace=True)

    openai_base_url: HttpUrl
    openai_api_key: SecretStr = SecretStr("")
    provingfleet_model: str = Field(min_length=1, max_length=MAX_MODEL)

    @field_validator("openai_api_key")
    @classmethod
    def _fits_a_header(cls, key: SecretStr) -> SecretStr:
        text = key.get_secret_value().strip()
        if not (text.isascii() and text.isprintable()):
            raise ValueError("give the key alone, on one line")
        return SecretStr(text)

    def client(self) -> OpenAiLlm:
        key = self.openai_api_key.get_secret_value()
        return OpenAiLlm(str(self.openai_base_url), self.provingfleet_model, key)


class _Function(BaseModel):
    name: str = ""
    arguments: Any = None


class _Call(BaseModel):
    id: str | None = None
    function: _Function = _Function()

    def call(self, index: int) -> ToolCall:
        given = self.function.arguments
        text = given if isinstance(given, str) else json.dumps(given)
        return ToolCall(self.id or f"call_{index}", self.function.name, text)


class _Message(BaseModel):
    content: str | None = None
    tool_calls: list[_Call] | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: int = 0
    completion_tokens: int = 0


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None

    def reply(self) -> Reply:
        choice, used = self.choices[0], self.usage or _Usage()
        counted = used.prompt_tokens > 0 and used.completion_tokens >= 0
        return Reply(
            text=choice.message.content or "",
            calls=[each.call(index) for index, each in enumerate(choice.message.tool_calls or ())],
            truncated=choice.finish_reason == "length",
            usage=Usage(used.prompt_tokens, used.completion_tokens) if counted else None,
        )
