"""Chat completions from any OpenAI-compatible endpoint."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Protocol, cast

import httpx
import openai
from pydantic import BaseModel, Field, HttpUrl, SecretStr, ValidationError, field_validator
from pydantic_core import from_json, to_json
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from provingfleet.api.proposal import MAX_MODEL
from provingfleet.api.text import one_line, redact
from provingfleet.clients.llm_stream import Assembly

Json = Mapping[str, Any]

MAX_REPLY_CHARS = 1_000_000
OWN_FIELDS = frozenset(
    {"model", "messages", "tools", "functions", "response_format", "stream"}
    | {"n", "max_tokens", "max_completion_tokens"}
)
"""The fields of a request that no setting may give. The token budget rests on the last three."""
_NO_KEY = "no-key"  # Local servers need none, and the library insists on one.
_TOO_LONG = f"the reply is longer than {MAX_REPLY_CHARS} characters"
_NO_COMPLETION = "the reply is no chat completion: check that OPENAI_BASE_URL is the API's root"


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
    on_text: Callable[[str], None] | None = None
    """With it the reply is streamed, and this gets each piece of its text as it arrives."""


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """JSON, if the model did well."""
    extra_content: Any = None
    """What the server wants back with the call, such as Gemini's thought signature."""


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
        extra_body: Json | None = None,
    ) -> None:
        self.model = model
        self._extra_body = extra_body or {}
        self._refuses_max_tokens = False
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
            **self._extra_body,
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
            text = await self._post_capped(body, question)
        except openai.OpenAIError as error:
            raise LlmError(one_line(redact(str(error), self._secrets), 300)) from None
        if len(text) > MAX_REPLY_CHARS:
            raise UnreadableReplyError(_TOO_LONG)
        try:
            return _Completion.model_validate_json(text).reply()
        except ValidationError:
            raise UnreadableReplyError(_NO_COMPLETION) from None

    async def _post_capped(self, body: Json, question: Question) -> str:
        """Ollama reads only `max_tokens`, and says nothing of `max_completion_tokens`. OpenAI
        refuses the two together. A refusal can be seen and costs nothing, so both go first."""
        post = partial(self._stream, question.on_text) if question.on_text else self._post
        if self._refuses_max_tokens:
            return await post(body)
        try:
            return await post({**body, "max_tokens": question.max_tokens})
        except (openai.BadRequestError, openai.UnprocessableEntityError) as refusal:
            text = await post(body)
            self._refuses_max_tokens = "max_tokens" in str(refusal)
            return text

    async def _post(self, body: Json) -> str:
        # The library checks nothing in a reply, so it is taken as text and checked here.
        return await self._client.post("/chat/completions", cast_to=str, body=body)

    async def _stream(self, on_text: Callable[[str], None], body: Json) -> str:
        events = await self._client.post(
            "/chat/completions",
            cast_to=object,
            body={**body, "stream": True},
            stream=True,
            stream_cls=openai.AsyncStream[object],
        )
        whole = Assembly()
        try:
            async with events:
                async for event in events:
                    text = whole.take(event)
                    if whole.size > MAX_REPLY_CHARS:
                        raise UnreadableReplyError(_TOO_LONG)
                    if text:
                        on_text(text)
        except (ValueError, RecursionError):
            raise UnreadableReplyError(_NO_COMPLETION) from None
        if whole.finish_reason is None:
            raise UnreadableReplyError("its stream broke off" if whole.size else _NO_COMPLETION)
        return whole.completion()


class LlmSettings(BaseSettings):
    """The endpoint has no default, so that the fleet's state goes only where it was sent."""

    model_config = SettingsConfigDict(env_ignore_empty=True, str_strip_whitespace=True)

    openai_base_url: HttpUrl
    openai_api_key: SecretStr = SecretStr("")
    provingfleet_model: str = Field(min_length=1, max_length=MAX_MODEL)
    provingfleet_extra_body: Annotated[Json, NoDecode] = {}

    @field_validator("openai_api_key")
    @classmethod
    def _fits_a_header(cls, key: SecretStr) -> SecretStr:
        text = key.get_secret_value().strip()
        if not (text.isascii() and text.isprintable()):
            raise ValueError("give the key alone, on one line")
        return SecretStr(text)

    @field_validator("provingfleet_extra_body", mode="before")
    @classmethod
    def _only_adds_fields(cls, given: object) -> Json:
        try:
            fields = from_json(given, allow_inf_nan=False) if isinstance(given, str) else given
        except ValueError:
            fields = None
        if not isinstance(fields, dict):
            raise ValueError('write a JSON object, such as {"reasoning_effort": "low"}')
        if taken := sorted(OWN_FIELDS & fields.keys()):
            raise ValueError(
                f"remove {', '.join(taken)}: the advisor decides these. To limit a reply, set"
                " PROVINGFLEET_ADVISOR_REPLY_TOKENS"
            )
        return fields

    def client(self) -> OpenAiLlm:
        key = self.openai_api_key.get_secret_value()
        return OpenAiLlm(
            str(self.openai_base_url),
            self.provingfleet_model,
            key,
            extra_body=self.provingfleet_extra_body,
        )


class _Function(BaseModel):
    name: str = ""
    arguments: Any = None


class _Call(BaseModel):
    id: str | None = None
    function: _Function = _Function()
    extra_content: Any = None

    def call(self, index: int) -> ToolCall:
        given = self.function.arguments
        text = given if isinstance(given, str) else json.dumps(given)
        # It goes into the next request, which cannot carry a number that JSON lacks.
        extra = from_json(to_json(self.extra_content, inf_nan_mode="null"))
        return ToolCall(self.id or f"call_{index}", self.function.name, text, extra)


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
