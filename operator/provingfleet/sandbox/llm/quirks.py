"""Where real servers depart from one another."""

from dataclasses import dataclass
from typing import Any, Literal

from provingfleet.sandbox.llm.turns import Prompt


@dataclass(frozen=True, kw_only=True)
class Quirks:
    cap_field: str = "max_completion_tokens"
    """The field that limits a reply. Ollama reads `max_tokens` alone."""
    max_tokens_error: str = ""
    """Its words for refusing `max_tokens`, as OpenAI does beside `max_completion_tokens`."""
    needs_with_tools: str = ""
    """A field without which it refuses tools, such as `reasoning_effort`."""
    signs_calls: bool = False
    """Whether, like Gemini, it signs a reply's first tool call and wants the signature back."""
    streamed_calls: Literal["in pieces", "at 0", "with no index"] = "in pieces"
    """Ollama has streamed each tool call whole with the index 0, and Gemini with none."""

    def refusal(self, prompt: Prompt) -> str:
        """Why it answers 400, or nothing."""
        body = prompt.body
        if self.max_tokens_error and "max_tokens" in body:
            return self.max_tokens_error
        if self.needs_with_tools and "tools" in body and self.needs_with_tools not in body:
            return f"Tools are not supported with this model unless {self.needs_with_tools} is set."
        firsts = [each["tool_calls"][0] for each in body["messages"] if "tool_calls" in each]
        if self.signs_calls and any(each.get("extra_content") != _seal(each) for each in firsts):
            return "Function call is missing a thought_signature."
        return ""

    def sign(self, message: dict[str, Any]) -> None:
        if self.signs_calls and "tool_calls" in message:
            first = message["tool_calls"][0]
            first["extra_content"] = _seal(first)


def _seal(call: dict[str, Any]) -> dict[str, Any]:
    return {"google": {"thought_signature": f"signature of {call['id']}"}}
