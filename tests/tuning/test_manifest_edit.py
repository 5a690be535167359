"""`approve --patch` changes the values in a manifest, and no other character."""

import json
import os

import pytest

from provingfleet.api.manifest import ManifestError, load_fleet
from provingfleet.api.manifest_edit import edited, write_values

HEAD = """\
apiVersion: provingfleet.io/v1alpha1
kind: ProvingFleet
metadata: {name: mainnet}
spec:
  targetProofsPerHour: 90
  limits: {maxDollarsPerHour: 10}
  worker: {image: a}
"""
EDITS = {
    "a value keeps its quotes and its comment": (
        '  offers:\n    minRam:   "128Gi"  # for cuzk\n',
        {"offers.minRam": "256Gi"},
        '  offers:\n    minRam:   "256Gi"  # for cuzk\n',
    ),
    "a new field goes before the next section's comment": (
        "  offers:\n      minCores: 8 # at least\n\n  # Later.\n  suspend: false\n",
        {"offers.countries": ["NO", "SE"]},
        "  offers:\n      minCores: 8 # at least\n      countries: ['NO', SE]\n\n"
        "  # Later.\n  suspend: false\n",
    ),
    "a new section follows a script": (
        "  x: |\n    echo # no comment\n\n# The end.",
        {"scaling.keepStoppedFor": "6h", "scaling.resumeLate": True},
        "  x: |\n    echo # no comment\n  scaling:\n    keepStoppedFor: 6h\n    resumeLate: true\n"
        "\n# The end.",
    ),
    "tabs stand before a value and a comment": (
        "  offers:\n    minCores:\t8\t# at least\n    verified: true \t\n",
        {"offers.minCores": 16, "offers.verified": False},
        "  offers:\n    minCores:\t16\t# at least\n    verified: false \t\n",
    ),
    "an empty section": (
        "  offers:\n  scaling: {}\n",
        {"offers.verified": True, "scaling.minProofsPerHour": 5},
        "  scaling: {minProofsPerHour: 5}\n  offers:\n    verified: true\n",
    ),
    "an empty value": (
        "  offers:\n    minCores: # none\n",
        {"offers.minCores": 4},
        "  offers:\n    minCores: 4 # none\n",
    ),
    "a mapping on one line": (
        "  offers: { verified: true, minCores: 8, minRam: 1T }  # strict\n",
        {"offers.verified": None, "offers.minRam": None, "offers.maxDollarsPerProof": 0.00005},
        "  offers: { minCores: 8, maxDollarsPerProof: 5.0e-05 }  # strict\n",
    ),
    "a list keeps the lines that stay": (
        "  offers:\n    gpuNames:\n    - RTX 3090  # old\n    - RTX 4090  # good\n"
        "    minCores: 8\n",
        {"offers.gpuNames": ["RTX 4090", "5090"]},
        "  offers:\n    gpuNames:\n    # old\n    - RTX 4090  # good\n    - '5090'\n"
        "    minCores: 8\n",
    ),
    "an emptied list": (
        "  offers:\n    countries:\n      - US # near\n      - CA\n    minCores: 8\n",
        {"offers.countries": []},
        "  offers:\n    countries: []\n    # near\n    minCores: 8\n",
    ),
    "a removed field leaves its comment": (
        "  offers:\n    verified: yes # audit\n    minCores: 8\n  scaling:\n    resumeLate: true\n",
        {"offers.verified": None, "scaling.resumeLate": None},
        "  offers:\n    # audit\n    minCores: 8\n",
    ),
    "a merged field is overridden": (
        "  x: &usual {minCores: 8}\n  offers:\n    <<: *usual\n    verified: true\n",
        {"offers.minCores": 16},
        "  x: &usual {minCores: 8}\n  offers:\n    <<: *usual\n    verified: true\n"
        "    minCores: 16\n",
    ),
    "a field follows an alias": (
        "  x: &cards [a]\n  offers:\n    gpuNames: *cards\n",
        {"offers.minCores": 16},
        "  x: &cards [a]\n  offers:\n    gpuNames: *cards\n    minCores: 16\n",
    ),
}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("case", EDITS)
def test_an_edit(case, newline):
    before, values, after = EDITS[case]
    text = (HEAD + before).replace("\n", newline)
    assert edited(text, "mainnet", values) == (HEAD + after).replace("\n", newline)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_only_the_named_fleet_of_a_file_with_a_byte_order_mark_changes(tmp_path, encoding):
    other = HEAD.replace("mainnet", "calibration")
    parts = ["\ufeff# Grüße 🙂\r\n", "kind: Secret\ndata: {a:   b}\n---\n", other, "---\n"]
    file, link = tmp_path / "all.yaml", tmp_path / "link.yaml"
    file.write_bytes("".join([*parts, HEAD, "...\n"]).encode(encoding))
    file.chmod(0o640)
    link.symlink_to(file)
    write_values(link, "mainnet", {"limits.maxDollarsPerHour": 8.0})
    expected = "".join([*parts, HEAD.replace("Hour: 10", "Hour: 8"), "...\n"])
    assert file.read_bytes() == expected.encode(encoding)
    assert (file.stat().st_mode & 0o777, link.is_symlink()) == (0o640, True)
    assert sorted(tmp_path.iterdir()) == [file, link]


@pytest.mark.parametrize("indent", [None, 2, "\t"])
def test_json_stays_json(tmp_path, indent):
    file = tmp_path / "fleet.yaml"
    file.write_text(HEAD)
    fleet = load_fleet(file).to_json()
    text = json.dumps({"kind": "List", "items": [fleet]}, indent=indent)
    values = {"offers.maxDollarsPerHour": 1.5, "offers.minRam": "256Gi"}
    fleet["spec"]["offers"] |= {"maxDollarsPerHour": 1.5, "minRam": "256Gi"}
    wanted = json.dumps({"kind": "List", "items": [fleet]}, indent=indent)
    assert edited(text, "mainnet", values) == wanted


def test_a_value_that_an_anchor_shares_is_left_to_a_person(tmp_path):
    other = HEAD.replace("mainnet", "b").replace("{maxDollarsPerHour: 10}", "*caps")
    items = (HEAD.replace("limits: {", "limits: &caps {maxInstances: 9, "), other)
    text = "items:\n" + "".join("- " + each.replace("\n", "\n  ").rstrip() + "\n" for each in items)
    file = tmp_path / "fleets.yaml"
    file.write_text(text)
    for name in ("mainnet", "b"):
        with pytest.raises(ManifestError, match=r"anchor shares it\. It is as it was"):
            write_values(file, name, {"offers.minCores": 4, "limits.maxDollarsPerHour": 8})
    assert file.read_text() == text


def test_a_script_that_a_new_line_would_change_is_left_to_a_person():
    with pytest.raises(ManifestError, match="ends the file with no line break"):
        edited(HEAD + "  x: |\n    echo", "mainnet", {"offers.minCores": 4})


def test_a_full_disk_loses_nothing(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    file = tmp_path / "fleet.yaml"
    file.write_text(HEAD)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(ManifestError, match="No space left"):
        write_values(file, "mainnet", {"offers.minCores": 4})
    assert (file.read_text(), list(tmp_path.iterdir())) == (HEAD, [file])
