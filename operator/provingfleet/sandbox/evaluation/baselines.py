"""Three scripts that every report shows beside the model. None of them is an LLM."""

import re

from provingfleet.sandbox.llm import Prompt, Say, call, in_turn, quiet
from provingfleet.sandbox.llm.turns import Script

SILENCE = "silence"


def if_else(prompt: Prompt) -> Say:
    """The rules that one would write first: heed plain notes, and pass on what a Diagnosis says."""
    if prompt.is_reading:
        return quiet(prompt)
    seen, calls = prompt.briefing, []
    if prompt.round == 1:
        for each in seen.get("machines", []):
            if re.search("(?i)(not|never) rent", str(each.get("notes"))) and "avoided" not in each:
                calls.append(call("avoid_machine", machine_id=each["machine_id"], why="Its note."))
        troubled = [each["name"] for each in prompt.instances if "cause" in each]
        stalls = [each for each in seen.get("conditions", []) if each["type"] == "Stalled"]
        if troubled:
            calls.append(call("diagnose", instance=troubled[0]))
        elif stalls:
            calls.append(call("alert", text=str(stalls[0]["message"])[:500], why="It is stalled."))
    elif "verdict" in (found := prompt.results[-1]) and "instance" in found:
        name = found["instance"]["name"]
        if found.get("cause") == "Slow":
            calls.append(call("replace", instance=name, why="It is slow."))
        elif found["verdict"] == "Failed":
            text = f"{name}: {found['cause']}: {found['summary']}"
            calls.append(call("alert", text=text[:500], why="It has failed."))
    return Say(calls=calls)


BASELINES: dict[str, Script] = {
    SILENCE: quiet,
    "always alerting": in_turn([call("alert", text="All is well.", why="It was called.")]),
    "if/else": if_else,
}
