"""What the demo prints: things to try, then a live table, or a line for each change."""

import asyncio
import shlex
import textwrap
import time
from collections import deque
from collections.abc import Iterator
from contextlib import nullcontext

from rich.console import Console
from rich.live import Live
from rich.text import Text

from provingfleet.api.conditions import ConditionType
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import WorkerMode
from provingfleet.api.grant import Priority
from provingfleet.api.instance import VastInstance
from provingfleet.api.proposal import Proposal
from provingfleet.api.text import one_line
from provingfleet.cli.output import dollars, say, table
from provingfleet.cli.plugin.standing import demand_state
from provingfleet.clients.cuzk.wire import SERVICE
from provingfleet.policy.tuning.saving import saving
from provingfleet.sandbox.demo import Demo, Home, Scene
from provingfleet.sandbox.demo.show import FLEETS

_FLEETS = ("FLEET", "TARGET", "READY", "PROJECTED", "DEMAND", "QUEUE", "$/H", "STATUS")
_INSTANCES = ("INSTANCE", "PHASE", "GPU", "PROOFS/H", "$/H", "PRIORITY", "VERDICT")
_PROPOSALS = ("PROPOSAL", "TARGET", "OUTCOME", "MODEL")
_REFRESH_SECONDS = 0.5
_FINISHED_SHOWN, _PROPOSALS_SHOWN, _NOTES_SHOWN = 2, 3, 2
_MODES = {
    WorkerMode.CUZK: "In mode Cuzk, Curio calls the real gateway, with tiny requests.",
    WorkerMode.CURIO: "In mode Curio, each rental runs Curio and claims its own tasks.",
}
_SEEN = "custom-columns=:.metadata.name,:.status.phase,:.status.diagnosis.verdict"
_WAITING_TUNE = "/ Tune .* Suggested / {print $1; exit}"
_REQUEST = '{"submit":{"proof_kind":1,"registered_proof":8,"vanilla_proof":"ZGVtbw=="}}'


async def show(home: Home, empty: bool, mode: WorkerMode = WorkerMode.CUZK) -> None:
    """Runs until it is cancelled."""
    console, began = Console(), time.monotonic()
    notes: deque[str] = deque(maxlen=_NOTES_SHOWN)
    shown: dict[str, object] = {}

    def tell(text: str) -> None:
        minutes, seconds = divmod(int(time.monotonic() - began), 60)
        line = one_line(f"{minutes}:{seconds:02} {text}", 2000)
        (notes.append if console.is_interactive else say)(line)

    async with Demo(home, tell) as demo:
        await demo.begin(empty=empty, mode=mode)
        say(*_welcome(home, demo, empty, mode))
        with (
            Live(console=console, auto_refresh=False)
            if console.is_interactive
            else nullcontext() as live
        ):
            while True:
                scene = await demo.look()
                if live:
                    text = "\n".join([*_tables(scene), *notes])
                    live.update(Text(text, no_wrap=True, overflow="ellipsis"), refresh=True)
                else:
                    before, shown = shown, {name: state for name, state, _ in _lines(scene)}
                    for name in sorted(before.keys() - shown.keys()):
                        if not name.startswith("alert "):
                            tell(f"{name}: gone")
                    for name, state, line in _lines(scene):
                        if state != before.get(name):
                            tell(f"{name}: {line}")
                await asyncio.sleep(_REFRESH_SECONDS)


def _welcome(home: Home, demo: Demo, empty: bool, mode: WorkerMode) -> list[str]:
    model = "The advisor's model is simulated too: a script, not an LLM."
    if demo.own_model:
        model = f"The advisor asks your model, {demo.own_model}."
    env_file = str(home.env_file) if home.env_file.is_absolute() else f"./{home.env_file}"
    destroy = """-p '{"spec":{"state":"Destroyed","reason":"Unhealthy"}}'"""
    fleet = shlex.quote(str(FLEETS[mode]))
    copy = shlex.quote(str(demo.manifest))
    prove = f"grpcurl -plaintext -d '{_REQUEST}' $CUZK_ADDRESS {SERVICE}/Prove"
    at_gateway = [("kubectl proving curio-layer", "all that Curio needs"), (prove, "")]
    ask = 'kubectl proving ask "what has it cost, and what went wrong?"', "set your model there too"
    if demo.script_url:
        script = f"OPENAI_BASE_URL={demo.script_url} PROVINGFLEET_MODEL=scripted"
        ask = f"{script} {ask[0]}", "a script answers, not an LLM"
    tries = [
        (f". {shlex.quote(env_file)}", "kubectl, its plugin and KUBECONFIG"),
        *([(f"kubectl apply -f {fleet}", "")] if empty else []),
        ("kubectl proving status", "or: kubectl get pf,vi,diag,prop"),
        ("provingfleet doctor", "checks the key, grants and layers"),
        *(at_gateway if mode == WorkerMode.CUZK else []),
        (f"provingfleet trial {fleet} --max-dollars 5", "one rental, checked"),
        (f"TUNE=$(kubectl get prop | awk '{_WAITING_TUNE}')", "once a Tune is Suggested"),
        (f"kubectl proving approve $TUNE --patch {copy}", "a simulated saving"),
        ("kubectl scale provingfleet mainnet --replicas=270", "proofs an hour"),
        (f"VI=$(kubectl get vi -o {_SEEN} | awk '/Ready +<none>/ {{print $1; exit}}')", ""),
        (f"kubectl patch vi $VI --type=merge {destroy}", "428"),
        ("kubectl proving diagnose $VI", "then patch again: 409"),
        (f"curl -X POST {demo.kill_url}", "an emergency"),
        (f"curl {demo.curio_url}", "what that cost Curio"),
        ask,
        ("kubectl delete provingfleet mainnet", "drains, then destroys"),
        ("kubectl proving bill", "compressed time skews its $/proof"),
        (f"curl {demo.books_url}", "the simulated vast.ai's own books"),
    ]
    return [
        "",
        "Kubernetes, PostgreSQL and SSH are real. vast.ai, its GPUs and Curio are simulated.",
        _MODES[mode],
        model,
        "Time is compressed: a start of 1 to 2 hours takes 15 seconds, and a proof under 2.",
        "Nothing is spent.",
        "",
        "Ctrl-C ends the demo. Once the fleet is AtCapacity, try these in another terminal:",
        *(f"  {line:<50}  # {remark}" if remark else f"  {line}" for line, remark in tries),
        "",
        "Metrics of the operator, the advisor and the gateway: "
        + " ".join(f"{each.address}/metrics" for each in demo.pods),
        "",
    ]


def _tables(scene: Scene) -> Iterator[str]:
    by_age = sorted(scene.instances, key=lambda each: str(each.metadata.creation_timestamp))
    finished = sorted((each for each in by_age if each.finished), key=_finished_at)
    shown = [*finished[-_FINISHED_SHOWN:], *(each for each in by_age if not each.finished)]
    proposals = sorted(scene.proposals, key=lambda each: str(each.metadata.creation_timestamp))
    for header, rows in (
        (_FLEETS, [_fleet(each) for each in scene.fleets]),
        (_INSTANCES, [_instance(each) for each in shown]),
        (_PROPOSALS, [_proposal(each) for each in proposals[-_PROPOSALS_SHOWN:]]),
    ):
        if rows:
            yield from (*table(header, rows), "")
    sent = [alert for each in scene.fleets for alert in each.status.sent_alerts or []]
    if last := max(sent, key=lambda each: each.at, default=None):
        yield from (*textwrap.wrap(f"[{last.name}] {last.severity}: {last.text}", 100), "")
    yield f"The simulator bills {dollars(scene.billed_per_hour)}/h. Curio has {_work(scene)}."


def _work(scene: Scene) -> str:
    failed = scene.failed_attempts
    return f"{scene.proofs} proofs done and {failed} failed attempt{'s' * (failed != 1)}"


def _lines(scene: Scene) -> Iterator[tuple[str, object, str]]:
    """Each object's name, the state whose change prints a line, and that line."""
    for fleet in scene.fleets:
        name, target, ready, projected, demand, queue, _, status = _fleet(fleet)
        line = f"{status}, {ready} of {target} proofs/h ready, {projected} projected"
        state = line, demand, isinstance(queue, int) and queue // 25
        work = "" if queue is None else f", {demand}, {queue} queued"
        yield f"fleet {name}", state, line + work
        for alert in {each.name: each for each in fleet.status.sent_alerts or []}.values():
            yield f"alert {name} {alert.name}", alert.at, f"{alert.severity}: {alert.text}"
    for instance in scene.instances:
        name, _, gpu, _, _, priority, verdict = _instance(instance)
        line = ", ".join(map(str, filter(None, (instance.status.phase, gpu, priority, verdict))))
        yield f"instance {name}", line, line
    for proposal in scene.proposals:
        action, target, outcome, model = _proposal(proposal)
        if outcome:
            yield f"proposal {proposal.name}", outcome, f"{action} {target}: {outcome}; {model}"
    billed = f"bills {dollars(scene.billed_per_hour)}/h"
    yield "simulator", billed, billed
    yield "Curio", (scene.proofs // 100, scene.failed_attempts), _work(scene)


def _fleet(fleet: ProvingFleet) -> tuple[object, ...]:
    status, demand = fleet.status, fleet.status.demand
    at_capacity = status.condition(ConditionType.AT_CAPACITY)
    words = [ConditionType.EMERGENCY] * status.holds(ConditionType.EMERGENCY) + [
        at_capacity.reason if at_capacity else "New"
    ]
    return (
        *(fleet.name, fleet.spec.target_proofs_per_hour),
        *(status.ready_proofs_per_hour, status.projected_proofs_per_hour),
        *(demand_state(fleet), demand and demand.queued),
        *(f"{status.dollars_per_hour:.2f}", ", ".join(words)),
    )


def _instance(instance: VastInstance) -> tuple[object, ...]:
    status, diagnosis = instance.status, instance.status.diagnosis
    return (
        *(instance.name, f"{status.phase} {status.progress or ''}".strip(), status.gpu),
        *(f"{status.proofs_per_hour:.0f}", f"{status.dollars_per_hour:.2f}"),
        instance.spec.priority if instance.spec.priority == Priority.EMERGENCY else None,
        status.verdict and diagnosis and f"{status.verdict} {diagnosis.cause or ''}".strip(),
    )


def _proposal(proposal: Proposal) -> tuple[object, ...]:
    status = proposal.status
    refusal = f" {status.code} {status.rule}" if status.rule else ""
    outcome = status.outcome and f"{status.outcome}{refusal}"
    if outcome and proposal.spec.tuning and (saved := saving(proposal.spec.tuning.simulated)):
        outcome += f", saves {saved.share:.0%} a proof in simulation"
    return proposal.spec.action, status.target, outcome, proposal.spec.model


def _finished_at(instance: VastInstance) -> str:
    return str(instance.status.finished_at)
