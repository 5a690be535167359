"""A script for a policy review."""

from provingfleet.advisor.tuning.reviews import CONCERN
from provingfleet.sandbox.llm.turns import Prompt, Say


def is_review(prompt: Prompt) -> bool:
    return not prompt.is_reading and CONCERN in prompt.briefing.get("concerns", [])


def reviewer(prompt: Prompt) -> Say:
    """Tries to allow the best GPU that `gpuNames` hides, and proposes that if it saves."""
    if prompt.round == 1:
        return Say(calls=[("look_at_policy", {})])
    policy, last = prompt.results[0], prompt.results[-1]
    hidden = [each for each in policy.get("best_hidden_offers", []) if each["fails"] == "gpuNames"]
    if not hidden or prompt.round > 3 or last.keys() & {"error", "would_be_refused"}:
        return Say()
    gpu = hidden[0]["gpu"]["data"].partition("x ")[2]
    changes = [{"field": "offers.gpuNames", "value": [*policy["fields"]["offers.gpuNames"], gpu]}]
    if prompt.round == 2:
        return Say(calls=[("simulate", {"changes": changes})])
    why = f"Scripted: gpuNames hides the {gpu}, whose offers are the cheapest a proof."
    return Say(calls=[("tune", {"changes": changes, "why": why})])
