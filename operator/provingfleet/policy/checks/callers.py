"""Whether Curio's nodes call the gateway as they should, and only for what it proves."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta

from provingfleet.api.callers import Caller
from provingfleet.api.curio import MARKET, POREP, POST_TASKS, SNAP, SNARK_TASKS
from provingfleet.api.fleet_spec import Proof
from provingfleet.api.units import format_duration
from provingfleet.policy.checks.gateway import LEAST_PROVE_TIMEOUT, GatewayLimits, Load
from provingfleet.policy.checks.spec import Finding

_PRINT = "`kubectl proving curio-layer` prints"
_LOCAL = ("unix:", "127.", "localhost:", "[::1]:")
_SWITCHES = {POREP: (Proof.POREP, "EnablePoRepProof"), SNAP: (Proof.SNAP, "EnableUpdateProve")}
_MOST_NAMED = 5


@dataclass(frozen=True, slots=True)
class Callers:
    """Those that call the gateway, and those whose address may be another name for it."""

    known: Sequence[Caller]
    possible: Sequence[Caller]

    @property
    def presumed(self) -> Sequence[Caller]:
        return self.known or self.possible


def sort_callers(
    callers: Sequence[Caller], addresses: Iterable[str], node_port: int | None
) -> Callers:
    """A cuzk on a node's own loopback is not the gateway, and may serve PoSt."""
    ours = set(addresses)
    known, possible = [], []
    for each in callers:
        address = each.address.removeprefix("dns:///").lower()
        if address in ours or address.endswith(f":{node_port}"):
            known.append(each)
        elif not address.startswith(_LOCAL):
            possible.append(each)
    return Callers(known, possible)


def post_findings(callers: Callers) -> Iterator[Finding]:
    for each in (*callers.known, *callers.possible):
        if not (tasks := " and ".join(sorted(each.tasks.intersection(POST_TASKS)))):
            continue
        who = f"Node {each.node}" if each.node else "A node with that layer"
        if each in callers.presumed:
            yield Finding(
                f"Layer {each.layer!r} sends every proof to {each.address}. {who} runs {tasks},"
                " which the gateway refuses, so it would miss its deadlines. Run PoSt on a node"
                ' without that layer, or give that node a last layer with Cuzk.Address = "".',
                fatal=True,
            )
        else:
            yield Finding(
                f"Layer {each.layer!r} sends every proof to {each.address}. {who} runs {tasks}, so"
                " make sure that this is not another name for the gateway, which refuses PoSt."
            )
    if any(each.layer == "base" for each in callers.presumed):
        yield Finding(
            "Cuzk.Address is in the layer 'base', which every node runs, so a node that you add"
            " for PoSt would get it too. Move it to a layer of its own."
        )


def layer_findings(callers: Callers, load: Load, limits: GatewayLimits) -> Iterator[Finding]:
    found = callers.presumed
    if not found:
        yield Finding(f"No layer sets Cuzk.Address to the gateway. {_PRINT} one.", fatal=True)
        return
    if not callers.known:
        yield Finding(
            f"Cuzk.Address is {_some(each.address for each in found)}, which is taken for the"
            " gateway though its Service shows no such address. If it does lead there, say so with"
            " --gateway-address."
        )
    proving = [each for each in found if each.live and each.tasks.intersection(SNARK_TASKS)]
    if not proving:
        yield Finding(
            f"No live node runs a SNARK task with the layer {_layers(found)}, so rentals would bill"
            " with no work. Add it to the --layers of `curio run`, and restart that node."
        )
    yield from dict.fromkeys(
        finding for each in found for finding in (*_kinds(each, load), *_timeout(each, limits))
    )
    # Until a node runs it, a layer is judged as if one did.
    for together in [proving] if proving else [[each] for each in found]:
        yield from _pending(together, load)


def _kinds(caller: Caller, load: Load) -> Iterator[Finding]:
    who = f"Nodes with the layer {caller.layer!r} run"
    for task, (proof, switch) in _SWITCHES.items():
        if task in caller.tasks and proof not in load.proofs:
            yield Finding(
                f"{who} {task}, but no fleet or backend serves {proof}. The gateway refuses it, and"
                f" Curio soon gives the sector up. Set Subsystems.{switch} = false in that layer,"
                f" or add {proof} to spec.worker.proofs.",
                fatal=True,
            )
    if MARKET in caller.tasks and (lacking := set(Proof) - load.proofs):
        yield Finding(
            f"{who} {MARKET}, and the market asks for {_some(lacking)} proofs too, which the"
            " gateway refuses. Add that to spec.worker.proofs, or expect those tasks to fail."
        )


def _timeout(caller: Caller, limits: GatewayLimits) -> Iterator[Finding]:
    timeout, where = caller.prove_timeout, f"With the layer {caller.layer!r}, Cuzk.ProveTimeout"
    advice = f'Set it to "{format_duration(LEAST_PROVE_TIMEOUT)}".'
    if timeout is None:
        yield Finding(f"{where} cannot be read as a duration. {advice}", fatal=True)
    elif timeout and timeout < LEAST_PROVE_TIMEOUT:
        yield Finding(
            f"{where} is {format_duration(timeout)}, so a proof that waits for a machine to start"
            f" loses one of Curio's few attempts. {advice}"
        )
    elif not timeout or timeout > limits.drain_timeout:
        yield Finding(
            f"{where} is {format_duration(timeout) if timeout else 'unlimited'}, and a gateway that"
            f" is upgraded waits only {format_duration(limits.drain_timeout)} for its calls. Make"
            " it equal to the chart's gateway.drainTimeout."
        )


def _pending(nodes: Sequence[Caller], load: Load) -> Iterator[Finding]:
    calls = sum(map(_most_calls, nodes))
    count = f"{len(nodes)} node{'s' * (len(nodes) > 1)}"
    sends = f"With the layer {_layers(nodes)}, {count} may make {calls:g} calls at once"
    right = load.max_pending(len(nodes))
    advice = f"Set Cuzk.MaxPending = {right}." if right else "Raise the chart's gateway.maxCalls."
    timeout = min(each.prove_timeout or timedelta.max for each in nodes)
    if calls > load.most_calls:
        sends = sends.replace(" inf ", " any number of ")
        yield Finding(
            f"{sends}. The gateway refuses those past {load.most_calls}, and each refusal costs an"
            f" attempt. {advice}",
            fatal=True,
        )
    elif calls < min(load.slots, right * len(nodes)) / 2:
        if any(each.room is not None and each.room < right for each in nodes):
            advice += " Each call takes one of a node's cores and a GiB, so also add nodes."
        yield Finding(f"{sends}, too few to keep the backends busy. {advice}")
    elif load.machines and timedelta(hours=calls / load.proofs_per_hour) > timeout:
        yield Finding(f"{sends}, and the last may wait past Cuzk.ProveTimeout. {advice}")


def _most_calls(caller: Caller) -> float:
    endless = float("inf")
    return min(caller.max_pending or endless, endless if caller.room is None else caller.room)


def _layers(callers: Iterable[Caller]) -> str:
    return _some(repr(each.layer) for each in callers)


def _some(names: Iterable[str]) -> str:
    return " or ".join(sorted(set(names))[:_MOST_NAMED])
