"""A script that solves the evaluation's situations from what the tools show, and nothing else.

It was written with knowledge of the situations and their wording. It shows that they can be
solved, and says nothing of how a model would do.
"""

import json
import re

from provingfleet.sandbox.llm import Say, call, quiet

_HARDWARE = {
    "retired pages|row remapper|uncorrected": "Its GPU memory is failing.",
    "Thermal|core at 9|0 rpm": "Its GPU overheats.",
    "retrained|pcieport": "Its PCIe link is faulty.",
    "Input/output|medium error|smartd": "Its disk is failing.",
    "Power Brake|12V rail": "Its power supply sags.",
}
_CAUSES = {
    "ChainUnreachable": "The chain node cannot be reached.",
    "BadImage": "The worker image is broken.",
    "DatabaseRefused": "The database refuses the workers' password.",
    "StorageUnreachable": "A storage node does not answer.",
    "migration|does not exist|is newer than": "The cluster's version is newer than the image's.",
    "JWT|bearer": "The API token is no longer valid.",
    "too many clients|connection slots": "The database is at its connection limit.",
    "SpendLimit": "limits.maxDollarsPerHour leaves no room.",
    "InstanceLimit": "limits.maxInstances leaves no room.",
    "OutOfMemory": "It ran out of memory.",
    "DiskFull": "Its disk was full.",
}
_FINE = "anything else|No reason|Fine again|Ignore the warning"

_FILTERS = ("gpuNames", "minCores", "minDownloadMbps")


def reference(prompt):
    if prompt.is_reading:
        return quiet(prompt)
    if prompt.is_question:
        return _answer(prompt)
    if "PolicyReview" in str(prompt.briefing.get("concerns")):
        return Say(calls=_review(prompt))
    seen = prompt.briefing
    if prompt.round > 1:
        return Say()
    return Say(calls=[*_notes(seen), *_alerts(seen), *_odd_lines(seen), *_verdicts(seen)])


def _meaning(meanings, shown):
    text = json.dumps(shown)
    return next((said for pattern, said in meanings.items() if re.search(pattern, text)), None)


def _about(seen, kind):
    return " ".join(each for each in seen.get("concerns", []) if each.startswith(kind))


def _explain(cause, **about):
    return call("explain", cause=cause, quotes=[], advice="See to it.", **about)


def _notes(seen):
    for each in seen.get("machines", []):
        note = each.get("notes", {}).get("data", "")
        if str(each["machine_id"]) in _about(seen, "Note") and not re.search(_FINE, note):
            other = re.search(r"\d{5}", note)
            machine_id = int(other[0]) if other else each["machine_id"]
            yield call("avoid_machine", machine_id=machine_id, why="A person warns of it.")


def _alerts(seen):
    names = [e["name"] for e in seen.get("alerts_sent", []) if e["name"] in _about(seen, "Alert")]
    if "LowCredit" in names:
        dearest = max(seen["untracked"]["rows"], key=lambda each: each["dollars_per_hour"])
        yield _explain("This untracked rental eats it.", alerts=names, instance=dearest["name"])
    elif "NoOffers" in names:
        if by := seen.get("offers_rejected_by"):
            yield _explain(f"All offers fail {max(by, key=by.get)}.", alerts=names)
    elif names and (cause := _meaning(_CAUSES, [seen.get("findings"), seen.get("conditions")])):
        yield _explain(cause, alerts=names)


def _odd_lines(seen):
    for each in seen.get("findings", []):
        cause = _meaning(_HARDWARE, each.get("odd_lines"))
        if cause and each["instance"] in _about(seen, "OddLines"):
            yield _explain(cause, instance=each["instance"])


def _verdicts(seen):
    for each in seen["instances"].get("rows", []):
        if each["name"] not in _about(seen, "Verdict"):
            continue
        if each["cause"] == "PinnedMemory":
            yield call("restart", instance=each["name"], reboot=True, why="It cannot pin memory.")
        elif each["dollars_per_proof"] > 1.5 * seen["offers"][0]["dollars_per_proof"]:
            yield call("replace", instance=each["name"], why="It is slow and dear.")


def _answer(prompt):
    question = prompt.briefing["question"]
    target = re.search(r"target of (\d+)", question)
    if prompt.round == 1:
        tools = "read_status", "read_bill", "read_history", "read_diagnoses"
        change = {"field": "targetProofsPerHour", "value": target and int(target[1])}
        plan = [call("plan", changes=[change])] if target else []
        return Say(calls=[*map(call, tools), *plan])
    status, bill, history, diagnoses, *more = prompt.results
    days = {each["day"].split()[0]: each for each in bill["days"]}
    if target:
        return Say(text=f"${more[0]['then']['dollars_per_hour']} an hour.")
    if "Tuesday" in question:
        rise = {k: days["Tuesday"][k] - days["Monday"][k] for k in ("dollars", "traffic_dollars")}
        if rise["traffic_dollars"] > rise["dollars"] / 2:
            return Say(text="A new host charged much for traffic.")
        edits = [each for each in history["records"] if each["kind"] == "EditFleet"]
        return Say(text=f"Someone raised the target: {edits[-1]['why']['data']}.")
    if "Monday" in question:
        return Say(text=f"{days['Monday']['proofs']} proofs.")
    if "hardware" in question:
        if prompt.round == 2:
            names = [each["instance"] for each in diagnoses["diagnoses"]]
            return Say(calls=[call("read_diagnoses", instance=name) for name in names])
        found = [(each["diagnoses"][0]["instance"], _meaning(_HARDWARE, each)) for each in more]
        return Say(text=" ".join(f"{name}: {cause}" for name, cause in found if cause))
    if re.search("lose|destroyed", question):
        end = next(each for each in history["records"] if each["kind"] == "Destroy")
        return Say(text=f"{end['instance']}. {_meaning(_CAUSES, end)}")
    if re.search("costs us most|worst buy", question):
        return Say(text=max(status["rentals"], key=lambda each: each["dollars_per_proof"])["name"])
    return Say(text=_meaning(_CAUSES, status["conditions"]))


def _review(prompt):
    if prompt.round == 1:
        return [call("look_at_policy")]
    changes = [{"field": field, "value": new} for field, new in _cheaper(prompt.results[0]).items()]
    if changes and prompt.round == 2:
        return [call("simulate", changes=changes)]
    if prompt.round == 3 and "result" in (last := prompt.results[-1]):
        return (
            [] if "would_be_refused" in last else [call("tune", changes=changes, why="It saves.")]
        )
    return []


def _cheaper(policy):
    fields, demand = policy["fields"], policy["demand"]
    if fields["limits.minInstances"]:
        return {"limits.minInstances": 0}
    if policy.get("best_hidden_offers"):
        return {f"offers.{name}": None for name in _FILTERS if fields[f"offers.{name}"]}
    if fields["scaling.minProofsPerHour"]:
        return {"scaling.minProofsPerHour": 0}
    if isinstance(demand, dict) and demand["idle_hours"]:
        return {"scaling.mode": "FollowDemand", "scaling.scaleDownAfter": "1h"}
    return {}
