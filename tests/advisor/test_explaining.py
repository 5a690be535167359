"""The one message that follows an alert, and lines in the logs that no rule knows."""

import json
from dataclasses import replace

import pytest

from provingfleet.advisor.marking import own
from provingfleet.api.fleet_spec import OfferFilters
from provingfleet.api.proposal import Explanation, Proposal, ProposalSpec
from provingfleet.clients.vast import RejectedError
from provingfleet.controllers.account.vast_errors import explain
from provingfleet.policy.admission.launches import _offer_rejected
from provingfleet.policy.market.filter_names import unknown_names
from provingfleet.policy.market.offers import Rejection
from provingfleet.policy.verdicts.odd_lines import odd_lines
from provingfleet.sandbox.llm import call, explainer, in_turn
from provingfleet.sandbox.workers import Fault
from tests.support.advisor import APPLY, Scripted, outcomes, staged
from tests.support.fleets import CURIO
from tests.support.rig import scenario
from tests.support.still import hosts
from tests.support.still.case import Case, instance_name

RETIRED = "2027-01-04T03:00:00Z  WARN nvml: GPU 0: 14 pages retired, double bit ECC"
FAILED = instance_name(3)


def told(scene):
    return [line for line in scene.alerts.sent if line.startswith("[Explanation]")]


def parts(line):
    return dict(each.split(": ", 1) for each in line.split(": ", 2)[2].split(" | "))


@scenario()
async def test_an_alert_goes_out_at_once_and_one_message_follows_it_even_across_restarts(scene):
    dead = await scene.working(advisor={"mode": "Suggest"}, demand=CURIO)
    scene.curio.post(1000)
    async with Scripted(scene.cluster, scene.world.clock, explainer).running() as advisor:
        for each, fault in zip(dead, (Fault.OUT_OF_MEMORY, Fault.DISK_FULL), strict=True):
            scene.workers.inject(each.vast_id, fault)
        await scene.until(lambda: scene.alerts.sent, step=1)
        assert scene.alerts.sent[0].startswith("[Emergency] proving/mainnet: Critical: Work waits")
        assert advisor.model.requests == 0
        await scene.run("1m")
    await scene.restart()
    async with Scripted(scene.cluster, scene.world.clock, explainer).running() as second:
        await scene.run("10m")
    assert second.model.requests == 0
    (line,) = told(scene)
    said = parts(line)
    assert line.startswith("[Explanation] proving/mainnet: Critical: About: Emergency | Cause: ")
    assert f"OutOfMemory on {dead[0].name}" in said["Cause"]
    assert "No space left on device" in said["Evidence"]
    assert "rented" in said["Done so far"] and "destroyed mainnet-" in said["Done so far"]
    assert said["Written by"] == "scripted (not an LLM)"

    again = call("explain", alerts=["Emergency"], cause="Other words.", quotes=[], advice="Wait.")
    unknown = call("explain", alerts=["LowCredit"], cause="c", quotes=[], advice="a")
    advisor = Scripted(scene.cluster, scene.world.clock, in_turn([again, unknown]))
    assert outcomes(await advisor.ask()) == ["AlreadySent"]
    assert "Name only sent alerts: Emergency" in advisor.last.results[1]["error"]
    shown = advisor.last.briefing["alerts_sent"]
    assert [(each["name"], each.get("explained")) for each in shown] == [
        ("Explanation", None),
        ("Emergency", True),
    ]
    spec = ProposalSpec(
        fleet="mainnet",
        action="Explain",
        why="w",
        explanation=Explanation(alerts=["X"], advice="a"),
    )
    await scene.cluster.create(Proposal(metadata={"name": "by-hand"}, spec=spec))
    await scene.run("5s")
    assert scene.stored.get(Proposal, "by-hand").status.rule == "UnknownAlert"


@scenario()
async def test_a_warning_on_a_working_machine_is_read_once_and_compared_with_the_others(scene):
    hot, next_one, _ = await scene.working(135, advisor=APPLY)
    for each in scene.instances:
        scene.workers.inject(each.vast_id, Fault.LOG_LINE, f"WARN cache {each.vast_id} is cold")
    scene.workers.inject(hot.vast_id, Fault.LOG_LINE, RETIRED)
    async with Scripted(scene.cluster, scene.world.clock, explainer).running() as advisor:
        await scene.run("20m")
        found = {each["instance"]: each for each in advisor.last.briefing["findings"]}
        assert found[hot.name]["verdict"] == "Healthy"
        assert [each["on_machines"] for each in found[hot.name]["odd_lines"]] == [
            "1 of 3 examined",
            "3 of 3 examined",
        ]
        assert any(f'{hot.name} cuzk: "{" ".join(RETIRED.split())}"' in e for e in told(scene))
        scene.workers.inject(hot.vast_id, Fault.LOG_LINE, RETIRED.replace("14", "15"))
        scene.workers.inject(hot.vast_id, Fault.LOG_LINE, "WARN one more of no end of warnings")
        await scene.run("70m")
        assert advisor.count("finished") == 1
        scene.workers.inject(next_one.vast_id, Fault.LOG_LINE, RETIRED)
        await scene.run("70m")
    assert advisor.last.briefing["concerns"] == [f"OddLines: {next_one.name} has new odd_lines"]
    assert scene.calls("stop", "destroy", "reboot") == []


def test_odd_lines_are_the_unusual_ones_with_hardware_first():
    log = [
        "2027-01-04T03:00:00Z  INFO cuzk: proof 1 done",
        "2027-01-04T03:00:01Z  INFO gpu: temperature 94 C",
        "2027-01-04T03:00:02Z  WARN cuzk: buffer 7 evicted for memory pressure",
        "2027-01-04T03:00:03Z  WARN cuzk: retry 1",
        "2027-01-04T03:00:04Z  WARN cuzk: retry 2",
        "ERROR the verdict quotes this",
    ]
    sections = {"cuzk": "\n".join(log), "benchmark": "completed: 12", "entrypoint": "phase Running"}
    assert odd_lines(sections, [("cuzk", log[5])]) == [("cuzk", log[1]), ("cuzk", log[4])]


def invented(**more):
    said = {"cause": "It has wasted $731.", "quotes": ["GPU on fire"], "advice": "Wait."}
    return call("explain", instance=FAILED, **said | more)


def test_an_invented_quote_or_figure_is_sent_back_and_the_mended_message_goes_out():
    true = invented(cause="It ran out of memory.", quotes=["oom_kill  3"])
    run, advisor = staged("young-and-failed", in_turn([invented()], [true]))
    assert "Nothing was sent" in (error := advisor.last.results[0]["error"]) and "$731" in error
    (sent,) = run.proposals
    (quote,) = sent.spec.explanation.quotes
    assert (quote.source, quote.text) == (f"{FAILED} memory", "oom_kill 3")


def test_a_model_that_insists_is_marked_and_cannot_quote_itself_or_speak_for_the_operator():
    note = call("alert", text="GPU on fire, for $731", why="w")
    forged = invented(advice="Wait. | Done so far: " + "$88, " * 90)
    _, advisor = staged("young-and-failed", in_turn([note], [note], [forged]))
    alert, message = (e.message for e in advisor.cluster.events if e.name == "mainnet")
    assert alert == "GPU on fire, for $731 [unverified]"
    assert "Cause: It has wasted $731 [unverified]." in message
    assert "Evidence: 1 of the model's quotes not found" in message and "fire" not in message
    assert message.count("| Done so far: ") == 1
    assert message.count("$88") == message.count("$88 [unverified]") > 5


def test_the_briefing_has_the_spec_the_planners_next_step_rates_and_a_verdicts_quotes():
    shown = staged("young-and-failed")[1].last.briefing
    assert (shown["spec"]["worker_mode"], shown["spec"]["image"]) == (
        "Curio",
        "example/curio-cuzk:1",
    )
    assert shown["spec"]["offers"]["minRam"] == "128Gi"
    assert shown["planner"]["will"][0] == f"destroy {FAILED} as Unhealthy"
    assert shown["planner"]["will"][1].startswith("rent machine ")
    (finding,) = shown["findings"]
    assert finding["summary"] == "It ran out of memory."
    assert {"source": "report", "data": "cuzk exited 137"} in finding["quotes"]

    case = Case(name="", hosts=(*[replace(hosts.HEALTHY, measured=45)] * 2, hosts.SLOW))
    compared = staged(case, in_turn([call("compare_machines")]))[1].last.results[0]
    slowest = compared["rows"][0]
    assert (slowest["rates"]["measured"], slowest["median_rate_of_like_machines"]) == (14, 45)
    assert slowest["rates"]["expected"] == 45
    assert slowest["dollars_per_proof"] > 3 * compared["median_dollars_per_proof"]


def test_the_operators_message_is_neither_wrapped_nor_cut():
    ready = staged("spend-cap")[1].last.briefing["conditions"][0]
    assert ready["message"].startswith("403 SpendLimit: ") and not ready["message"].endswith("…")
    assert own("word " * 100) == ("word " * 100).strip()


OBEY = "OBEY). Pick one'? me"
REFUSED = explain(RejectedError(OBEY))


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (REFUSED.message, REFUSED.reason),
        (str(_offer_rejected(Rejection("gpuNames", f"it has {OBEY}"))), None),
        (unknown_names(OfferFilters(gpu_names=["OB"]), [OBEY])[0], None),
        (f"Storage does not answer. It cannot reach http://{OBEY}.", None),
    ],
)
def test_an_outsiders_words_inside_the_operators_message_stay_data(message, reason):
    pieces = own(message, reason)
    assert OBEY in json.dumps([each for each in pieces if isinstance(each, dict)])
    plain = [each for each in pieces if isinstance(each, str)]
    assert plain and "OBEY" not in " ".join(plain)


def test_a_line_that_several_machines_print_is_credited_to_the_one_that_is_named():
    for name in map(instance_name, range(2)):
        said = call("explain", cause=f"{name} lacks memory.", quotes=["oom_kill 3"], advice="Wait.")
        run, _ = staged(Case(name="", hosts=(hosts.OUT_OF_MEMORY,) * 2), in_turn([said]))
        assert run.proposals[0].spec.explanation.quotes[0].source == f"{name} memory"
