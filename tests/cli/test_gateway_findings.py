"""The pure checks of a fleet in mode Cuzk, and of the Curio nodes that call its gateway."""

from dataclasses import replace
from datetime import timedelta

import pytest
import yaml

from provingfleet.api.callers import Caller
from provingfleet.api.gateway import OwnBackend
from provingfleet.api.units import parse_duration, to_bytes
from provingfleet.policy.checks.callers import layer_findings, post_findings, sort_callers
from provingfleet.policy.checks.gateway import GatewayLimits, load_of, room_findings
from provingfleet.policy.checks.spec import disk_findings, spec_findings
from provingfleet.policy.checks.trust import trust_findings
from provingfleet.sandbox.chart import CHART
from tests.support.cli import CURIO, fleet

ADDRESS = "10.0.8.2:9820"
LIMITS = GatewayLimits()
NODE = Caller(
    layer="gateway",
    address=ADDRESS,
    max_pending=16,
    prove_timeout=timedelta(hours=4),
    tasks=frozenset({"PoRep"}),
    node="a",
    live=True,
    room=512,
)


def cuzk(target=90, tasks=None, limits=(), **worker):
    return fleet(
        target,
        worker={"image": "example/cuzk:1", "mode": "Cuzk", **worker},
        limits={"maxDollarsPerHour": 10, **dict(limits)},
        demand={"curio": CURIO["curio"] | {"tasks": tasks}} if tasks else {},
    )


def about(*nodes, of=None, limits=LIMITS):
    found = sort_callers(nodes, [ADDRESS], 30820)
    load = load_of([of or cuzk()], limits)
    return [*layer_findings(found, load, limits), *post_findings(found)]


@pytest.mark.parametrize(
    ("made", "fatal", "advice"),
    [
        (cuzk(disk="250Gi"), False, "Set it to 80Gi"),
        (cuzk(disk="40Gi"), True, "49Gi or more"),
        (cuzk(proofs=["Snap"]), False, "trust the hosts"),
        (cuzk(imagePullSecret={"name": "registry"}), False, "every host see the login"),
        (cuzk(env=[{"name": "CURIO_DB_PASSWORD", "value": "x"}]), False, "CURIO_DB_PASSWORD"),
        (cuzk(tasks=["UpdateProve"]), True, "cannot prove"),
        (cuzk(tasks=["PoRep", "UpdateProve"]), False, "cannot prove"),
        (cuzk(limits={"launches": {"count": 0}}), False, "only in an emergency"),
    ],
)
def test_a_fault_of_the_spec(made, fatal, advice):
    (found,) = [*spec_findings(made), *disk_findings(made.spec), *trust_findings(made.spec.worker)]
    assert (found.fatal, advice in found.message) == (fatal, True)


@pytest.mark.parametrize("proofs", [["PoRep"], ["Snap"], ["PoRep", "Snap"]])
def test_the_default_disk_is_neither_small_nor_large(proofs):
    made = cuzk(proofs=proofs, tasks=["PSProve"])
    assert not [*disk_findings(made.spec), *spec_findings(made)]


def test_a_proof_that_no_task_asks_for():
    (found,) = spec_findings(cuzk(proofs=["PoRep", "Snap"], tasks=["PoRep"]))
    assert "has Snap, which no task" in found.message


@pytest.mark.parametrize(
    ("changes", "fatal", "advice"),
    [
        ({"address": "127.0.0.1:9820"}, True, "No layer sets"),
        ({"address": "prover.lan:9820"}, False, "--gateway-address"),
        ({"live": False}, False, "No live node"),
        ({"tasks": frozenset()}, False, "No live node"),
        ({"tasks": frozenset({"PSProve"})}, False, "asks for Snap proofs too"),
        ({"tasks": frozenset({"PoRep", "WdPost"})}, True, "miss its deadlines"),
        ({"layer": "base"}, False, "a layer of its own"),
        ({"prove_timeout": timedelta(0)}, False, "unlimited"),
        ({"prove_timeout": timedelta(hours=8)}, False, "gateway.drainTimeout"),
        ({"max_pending": 0, "room": None}, True, "any number of calls"),
        ({"max_pending": 2}, False, "Set Cuzk.MaxPending = 16"),
        ({"room": 4}, False, "also add nodes"),
        ({"max_pending": 390}, False, "wait past"),
    ],
)
def test_a_fault_of_a_node(changes, fatal, advice):
    (found,) = about(replace(NODE, **changes))
    assert (found.fatal, advice in found.message) == (fatal, True)


def test_post_through_an_unknown_address_fails_unless_another_is_the_gateways():
    other = replace(NODE, address="gpu.lan:9820", tasks=frozenset({"PoRep", "WinPost"}))
    assert [each.fatal for each in about(other)] == [False, True]
    assert [each.fatal for each in about(other, replace(NODE, address="k8s-1:30820"))] == [False]


@pytest.mark.parametrize("nodes", [1, 2, 7, 90])
@pytest.mark.parametrize("target", [0, 1, 500, 20_000])
def test_the_recommended_number_of_calls_passes_and_fits(target, nodes):
    made = cuzk(target, limits={"maxInstances": 1000})
    load = load_of([made], LIMITS)
    pending = load.max_pending(nodes)
    assert min(load.slots, 400 - nodes) <= pending * nodes <= 400
    assert not about(*[replace(NODE, max_pending=pending)] * nodes, of=made)


def test_own_backends_add_slots_and_kinds_and_the_spool_bounds_the_calls():
    own = OwnBackend(name="a", address="gpu:1", proofs=["Snap"], proofs_per_hour=96)
    load = load_of([cuzk(90)], GatewayLimits(backends=(own,), spool_bytes=2**30))
    assert (load.slots, load.most_calls, load.proofs) == (24, 20, {"PoRep", "Snap"})
    assert "holds 20 calls" in next(room_findings(load)).message


def test_the_assumed_limits_are_the_charts():
    values = yaml.safe_load((CHART / "values.yaml").read_text())["gateway"]
    assert GatewayLimits() == GatewayLimits(
        max_calls=values["maxCalls"],
        spool_bytes=to_bytes(values["spool"]["size"]),
        drain_timeout=parse_duration(values["drainTimeout"]),
    )
