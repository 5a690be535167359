"""Manifests as a user writes them, and the checkout's paths."""

import copy
from pathlib import Path

import yaml

from provingfleet.api.base import API_VERSION

ROOT = Path(__file__).parents[2]
FLEET_SPEC = {
    "targetProofsPerHour": 500,
    "limits": {"maxDollarsPerHour": 12},
    "worker": {"image": "example/curio-cuzk:1"},
}


def manifest(kind, name, /, **spec):
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}


def fleet_manifest(changes=None, name="mainnet"):
    """The least fleet, with values set by dotted path."""
    document = manifest("ProvingFleet", name, **copy.deepcopy(FLEET_SPEC))
    for path, value in (changes or {}).items():
        *parents, last = path.split(".")
        node = document["spec"]
        for parent in parents:
            node = node.setdefault(parent, {})
        node[last] = value
    return document


def resource(model, name, /, **spec):
    return model.model_validate(manifest(model.kind, name, **spec))


def path_of(namespace, plural, name=""):
    return f"/apis/{API_VERSION}/namespaces/{namespace}/{plural}/{name}".rstrip("/")


def of_kind(text, kind):
    return [each for each in yaml.load_all(text, yaml.CSafeLoader) if each and each["kind"] == kind]


def by_name(text, kind):
    return {each["metadata"]["name"]: each for each in of_kind(text, kind)}
