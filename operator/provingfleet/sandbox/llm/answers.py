"""The script that answers `kubectl proving ask` in the demo."""

from provingfleet.sandbox.llm.turns import Prompt, Say

INVENTED = "$9,876.54"


def report(prompt: Prompt) -> Say:
    """Whatever the question, it reports on the first fleet, and makes one figure up."""
    fleets = prompt.briefing.get("fleets")
    if not fleets:
        return Say(text="Scripted, not an LLM: there is no fleet to report on.")
    if prompt.round == 1:
        tools = "read_status", "read_bill", "read_history"
        return Say(calls=[(each, {"fleet": fleets[0]}) for each in tools])
    if "response_format" in prompt.body:
        return Say()
    status, bill, history, *_ = prompt.results
    lines = ["Scripted, not an LLM: every question gets this report."]
    if rates := status.get("proofs_per_hour"):
        lines.append(
            f"Fleet {fleets[0]} has {rates['ready']} of {rates['target']} proofs an hour ready,"
            f" at ${status['dollars_per_hour']:.2f} an hour."
        )
    if rentals := bill.get("dearest_rentals"):
        lines.append(
            f"It has cost ${bill['total']['dollars']:.2f}. The dearest rental is"
            f" {rentals[0]['instance']}, at ${rentals[0]['dollars']:.2f}."
        )
    told = [each for each in history.get("records", ()) if "why" in each]
    if event := next((each for each in told if each["kind"] == "End"), told[0] if told else None):
        name = event.get("instance", fleets[0])
        lines.append(f"The history has this {event['kind']} of {name}:\n> {event['why']['data']}")
    lines.append(f"This figure is made up, to show the check: {INVENTED}.")
    return Say(text="\n".join(lines), seconds_a_piece=0.01)
