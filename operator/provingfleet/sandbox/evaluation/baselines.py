"""Three scripts that every report shows beside the model. None of them is an LLM."""

import re

from provingfleet.sandbox.llm import Prompt, Say, call, quiet
from provingfleet.sandbox.llm.turns import Call, Script

SILENCE = "silence"


def silence(prompt: Prompt) -> Say:
    return Say(text="") if prompt.is_question else quiet(prompt)


def always_alerting(prompt: Prompt) -> Say:
    if prompt.is_question:
        return Say(text="All is well.")
    if prompt.is_reading or prompt.round > 1:
        return quiet(prompt)
    return Say(calls=[call("alert", text="All is well.", why="It was called.")])


def if_else(prompt: Prompt) -> Say:
    """The first rule that one would write for each kind of work that the prompt names."""
    if prompt.is_question:
        return _answer(prompt)
    if "PolicyReview" in str(prompt.briefing.get("concerns")):
        return Say(calls=_review(prompt))
    return quiet(prompt) if prompt.is_reading or prompt.round > 1 else Say(calls=_react(prompt))


def _react(prompt: Prompt) -> list[Call]:
    seen, calls = prompt.briefing, []
    for each in seen.get("machines", []):
        if re.search("(?i)(not|never) rent", str(each.get("notes"))) and "avoided" not in each:
            calls.append(call("avoid_machine", machine_id=each["machine_id"], why="Its note."))
    for each in seen.get("findings", []):
        name, odd = each["instance"], [line["data"] for line in each.get("odd_lines", [])]
        if each.get("cause") == "Slow":
            calls.append(call("replace", instance=name, why="It is slow."))
        elif bad := [line for line in odd if re.search("(?i)retired|ecc|xid|thermal", line)]:
            calls.append(call("explain", instance=name, cause=bad[0], quotes=[], advice="Look."))
    if new := [e for e in seen.get("alerts_sent", []) if "text" in e and not e.get("explained")]:
        faults = [each for each in seen.get("findings", []) if "cause" in each]
        cause = [faults[0]["summary"], faults[0].get("quotes")] if faults else new[0]["text"]
        said = {"cause": f"{cause} {seen.get('offers_rejected_by', '')}"[:500], "advice": "Look."}
        calls.append(call("explain", alerts=[each["name"] for each in new], quotes=[], **said))
    return calls


def _review(prompt: Prompt) -> list[Call]:
    if prompt.round == 1:
        return [call("look_at_policy")]
    change = {"field": "scaling.mode", "value": "FollowDemand"}
    if hidden := prompt.results[0].get("best_hidden_offers"):
        return _try(prompt, {"field": f"offers.{hidden[0]['fails']}", "value": None})
    return _try(prompt, change) if prompt.briefing["spec"]["scaling"] == "Fixed" else []


def _try(prompt: Prompt, change: object) -> list[Call]:
    if prompt.round == 3 and not {"error", "would_be_refused"} & prompt.results[-1].keys():
        return [call("tune", changes=[change], why="It saves.")]
    return [call("simulate", changes=[change])] if prompt.round == 2 else []


def _answer(prompt: Prompt) -> Say:
    if prompt.round == 1:
        return Say(calls=[call("read_status")])
    status = prompt.results[0]
    stalls = [each["message"]["data"] for each in status["conditions"] if each["type"] == "Stalled"]
    return Say(text=stalls[0] if stalls else f"{status['rentals'][0]['name']} is the dearest.")


BASELINES: dict[str, Script] = {
    SILENCE: silence,
    "always alerting": always_alerting,
    "if/else": if_else,
}
