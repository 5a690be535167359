"""A scripted OpenAI-compatible server. It is no model: each reply comes from a function."""

from provingfleet.sandbox.llm.quirks import Quirks
from provingfleet.sandbox.llm.scripts import call, demo, explainer, hostile, in_turn, quiet
from provingfleet.sandbox.llm.server import MODEL, ScriptedLlm
from provingfleet.sandbox.llm.turns import Fault, Prompt, Say

__all__ = [
    "MODEL",
    "Fault",
    "Prompt",
    "Quirks",
    "Say",
    "ScriptedLlm",
    "call",
    "demo",
    "explainer",
    "hostile",
    "in_turn",
    "quiet",
]
