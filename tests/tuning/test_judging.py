"""What a change to the spec may be, when its saving counts, and what is flagged."""

import pytest

from provingfleet.api.crds import schema
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.proposal import Proposal
from provingfleet.api.tuning import TUNABLE
from provingfleet.policy.tuning.judge import judge
from tests.support.fleets import make_fleet
from tests.support.rig import minutes, scenario
from tests.support.tuning import NOISY, seeds, tune, tuning

STRICT = make_fleet(
    limits={"maxDollarsPerMonth": 5000},
    offers={
        "verified": True,
        "minReliability": 0.98,
        "countries": ["US", "de"],
        "excludeCountries": ["CN"],
        "maxDollarsPerHour": 1,
        "minCores": 8,
    },
)
HARMLESS = {"scaling.scaleDownAfter": "30m"}


@pytest.mark.parametrize(
    ("field", "value", "flag"),
    [
        ("limits.maxDollarsPerHour", 12.5, "RaisedCap"),
        ("limits.maxDollarsPerMonth", None, "RaisedCap"),
        ("limits.maxInstances", 21, "RaisedCap"),
        ("offers.maxDollarsPerHour", None, "RaisedCap"),
        ("offers.maxDollarsPerHour", 0.9, None),
        ("limits.maxDollarsPerMonth", 50, "LoweredCap"),
        ("limits.maxDollarsPerDay", 100, "LoweredCap"),
        ("offers.verified", None, "LooserTrust"),
        ("offers.minReliability", 0.9, "LooserTrust"),
        ("offers.minReliability", 0.99, None),
        ("offers.countries", [], "LooserTrust"),
        ("offers.countries", ["FR"], "LooserTrust"),
        ("offers.countries", ["DE"], None),
        ("offers.excludeCountries", ["RU"], "LooserTrust"),
        ("offers.excludeCountries", ["cn", "RU"], None),
        ("offers.minRam", "128G", "LessHardware"),
        ("offers.minVram", "8G", "LessHardware"),
        ("offers.minCores", None, "LessHardware"),
        ("offers.capacityTypes", ["OnDemand", "Interruptible"], "MoreBids"),
        ("scaling.keepStoppedFor", "6h", None),
    ],
)
def test_flags(field, value, flag):
    assert judge(tuning(STRICT, {field: value}), STRICT).flags == ([flag] if flag else [])


@pytest.mark.parametrize(
    ("changes", "results", "rule"),
    [
        ({"worker.image": "evil"}, None, "NotTunable"),
        ({"advisor.mode": "Apply"}, None, "NotTunable"),
        ({"offers.verified.x": True}, None, "NotTunable"),
        ({"limits.maxDollarsPerHour": None}, None, "Invalid"),
        ({"limits.maxDollarsPerHour": "NaN"}, None, "Invalid"),
        ({"limits.minInstances": 21}, None, "Invalid"),
        ({"scaling.mode": "FollowDemand"}, None, "Invalid"),
        ({"offers.gpuNames": "[" * 999}, None, "Invalid"),
        ({"scaling.scaleDownAfter": "60m"}, None, "NoChange"),
        (HARMLESS, seeds(NOISY), "WithinNoise"),
        (HARMLESS, seeds((120, 121, 119)), "WithinNoise"),
        (HARMLESS, seeds((99.5, 99.5, 99.5)), "WithinNoise"),
        (HARMLESS, seeds((50, 50, 50), proofs=500), "WithinNoise"),
        (HARMLESS, seeds((60, 61, 59), proofs=900), "ProvesLess"),
        (HARMLESS, seeds(proofs=0), "ProvesLess"),
    ],
)
def test_refusals(changes, results, rule):
    assert judge(tuning(STRICT, changes, results), STRICT).rule == rule


def test_proving_less_or_later_passes_only_with_a_flag():
    asked = tuning(STRICT, HARMLESS, seeds((60, 61, 59), proofs=900, wait=40), proves_less=True)
    assert judge(asked, STRICT).flags == ["FewerProofs", "LongerWaits"]


def test_every_tunable_field_is_a_plain_value_of_the_spec():
    spec = schema(ProvingFleet)["properties"]["spec"]["properties"]
    for section, name in (each.split(".") for each in TUNABLE):
        node = spec[section]["properties"][name]
        assert section in ("limits", "offers", "scaling")
        assert node.get("items", node)["type"] != "object"


@scenario(options={"poll": minutes(5)})
async def test_the_operator_judges_what_no_tool_has(scene):
    fleet = await scene.apply(0, advisor={"mode": "Apply"})
    off = await scene.apply(0, "off")
    asked = {
        "barred": tune("barred", fleet, {"worker.image": "evil"}, approved=True),
        "noisy": tune("noisy", fleet, HARMLESS, seeds(NOISY), approved=True),
        "unasked": tune("unasked", off, HARMLESS),
        "late": tune("late", fleet, HARMLESS, approved=True, expires_after="10m"),
    }
    for each in asked.values():
        await scene.cluster.create(each)
    await scene.run("11m")
    statuses = (scene.stored.get(Proposal, name).status for name in asked)
    said = [each.rule or each.outcome for each in statuses]
    assert said == ["NotTunable", "WithinNoise", "AdvisorDisabled", "Expired"]
    assert scene.fleet.spec == fleet.spec
