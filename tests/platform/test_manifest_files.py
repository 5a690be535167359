"""Fleet files as people save them."""

import json

import pytest

from provingfleet.api.manifest import MAX_BYTES, ManifestError, load_fleet
from tests.support.platform import fleet_manifest

FLEET = """\
apiVersion: provingfleet.io/v1alpha1
kind: ProvingFleet
metadata: {name: mainnet}
spec:
  targetProofsPerHour: 500
  limits: {maxDollarsPerHour: 12}
  worker:
    image: example/curio-cuzk:1
"""
ALIASES = "a0: &a0 {x: y}\n" + "".join(
    f"a{n}: &a{n} {{<<: [*a{n - 1}, *a{n - 1}, *a{n - 1}]}}\n" for n in range(1, 40)
)


@pytest.fixture
def load(tmp_path):
    def from_content(content):
        path = tmp_path / "fleet.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_fleet(path)

    return from_content


def exported():
    document = fleet_manifest() | {"status": {"instances": "of a later version"}}
    document["metadata"] |= {"uid": "1", "managedFields": [{"manager": "kubectl"}]}
    return json.dumps({"kind": "List", "items": [document]}, indent=2)


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(FLEET.replace("\n", "\r\n").encode("utf-8-sig"), id="windows"),
        pytest.param(FLEET.encode("utf-16"), id="powershell"),
        pytest.param(f"---\n# keys\n---\nkind: Secret\n---\n{FLEET}---\n", id="among-others"),
        pytest.param(FLEET.replace("500", "5e2") + "  offers:\n", id="exponent-and-empty"),
        pytest.param(exported(), id="kubectl-get"),
    ],
)
def test_an_ordinary_file_gives_the_same_fleet(load, content):
    assert load(content) == load(FLEET)


def test_dates_and_clock_times_stay_text(load):
    env = "    env: [{name: DAY, value: 2027-01-01}, {name: AT, value: 12:30}]\n"
    assert [each.value for each in load(FLEET + env).spec.worker.env] == ["2027-01-01", "12:30"]


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ("", "no document with `kind: ProvingFleet`"),
        ("just text", "no document with `kind: ProvingFleet`"),
        (f"{FLEET}---\n{FLEET}", "2 ProvingFleets"),
        (FLEET.replace("v1alpha1", "v1"), "apiVersion: write provingfleet.io/v1alpha1"),
        (FLEET + "  suspnd: true\n", "spec.suspnd: unknown field: did you mean suspend?"),
        (FLEET + "    zzz: 1\n", "spec.worker.zzz: unknown field: the fields here are image,"),
        (FLEET + "  targetProofsPerHour: 5\n", "line 9: targetProofsPerHour is given twice"),
        (FLEET.replace("    image", "\timage"), "line 8: not valid YAML"),
        (FLEET.replace("500", "1,000"), "spec.targetProofsPerHour: must be a whole number"),
        (FLEET.replace("12", ".inf"), "spec.limits.maxDollarsPerHour"),
        (FLEET + "  offers: {countries: [NO]}\n", "countries[0]: must be text: put it in quotes"),
        (b"\xff\x00\x80", "not text in UTF-8"),
        ("[" * 600 + "]" * 600, "nested too deep"),
        (ALIASES, "too many values"),
        ("loop: &loop [*loop]", "too many values"),
        ("#" * (MAX_BYTES + 1), "larger than 1 MiB"),
    ],
    ids=lambda each: ascii(each[-30:]),
)
def test_a_bad_file_is_refused_with_the_fix(load, content, advice):
    with pytest.raises(ManifestError) as refusal:
        load(content)
    assert advice in str(refusal.value)
    assert "fleet.yaml: " in str(refusal.value)


def test_all_faults_come_at_once_and_carry_no_terminal_escapes(load):
    with pytest.raises(ManifestError) as refusal:
        load(FLEET.replace("500", "-1") + '  "\\e[2J": 1\n')
    assert len(str(refusal.value).splitlines()) == 2
    assert "\x1b" not in str(refusal.value)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ManifestError, match=r"nowhere\.yaml: cannot be read"):
        load_fleet(tmp_path / "nowhere.yaml")
