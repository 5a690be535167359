"""CustomResourceDefinitions, derived from the models."""

from copy import deepcopy
from datetime import timedelta
from typing import Any

import yaml
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from provingfleet.api.base import GROUP, VERSION, Column, Model, Resource, Rule
from provingfleet.api.kinds import ALL_KINDS, KINDS
from provingfleet.api.units import format_duration

Schema = dict[str, Any]

CATEGORY = "proving"
RULES = "x-kubernetes-validations"
_UNICODE_SPACE = r"\s\v\x85\p{Z}"
_TIME = r"^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$"
# Deleting a CRD deletes every object of its kind, and a deleted fleet destroys its rentals.
_KEEP = {
    "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
    "helm.sh/resource-policy": "keep",
    "kustomize.toolkit.fluxcd.io/prune": "disabled",
}


def definitions() -> dict[str, str]:
    """The YAML of each CRD, by file name."""
    header = "# Generated from the models in provingfleet.api by `make generate`.\n---\n"
    return {
        f"{kind.plural}.yaml": header + yaml.safe_dump(definition(kind), sort_keys=False, width=100)
        for kind in ALL_KINDS
    }


def definition(kind: type[Resource]) -> dict[str, Any]:
    names: dict[str, Any] = {
        "kind": kind.kind,
        "listKind": f"{kind.kind}List",
        "plural": kind.plural,
        "singular": kind.kind.lower(),
    }
    if kind in KINDS:
        names["categories"] = [CATEGORY]
    if kind.short_names:
        names["shortNames"] = list(kind.short_names)
    subresources: dict[str, Any] = {"status": {}} if "status" in kind.model_fields else {}
    if kind.scale:
        spec, status = kind.scale
        subresources["scale"] = {"specReplicasPath": spec, "statusReplicasPath": status}
    version = {
        "name": VERSION,
        "served": True,
        "storage": True,
        **({"subresources": subresources} if subresources else {}),
        "additionalPrinterColumns": [_column(each) for each in kind.columns],
        "schema": {"openAPIV3Schema": schema(kind)},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.plural}.{GROUP}", "annotations": dict(_KEEP)},
        "spec": {"group": GROUP, "names": names, "scope": "Namespaced", "versions": [version]},
    }


def schema(kind: type[Resource]) -> Schema:
    """The kind's structural schema: no references, no nulls, and CEL rules in place."""
    generated = kind.model_json_schema(schema_generator=_WithRules)
    root = _structural(generated, generated.pop("$defs"))
    root["properties"] = {
        "apiVersion": {"type": "string"},
        "kind": {"type": "string"},
        **root["properties"],
        "metadata": {"type": "object"},
    }
    root["required"] = ["spec"]
    return root


class _WithRules(GenerateJsonSchema):
    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        result = super().model_schema(schema)
        if rules := getattr(schema["cls"], "rules", ()):
            result[RULES] = [_rule(each) for each in rules]
        return result

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        result = super().default_schema(schema)
        default = schema.get("default")
        if default is None or default in ([], {}):
            result.pop("default", None)
        elif isinstance(default, timedelta):
            result["default"] = format_duration(default)
        elif isinstance(default, Model):
            # Spelt out, since the server checks a default against the rules before it fills it.
            result["default"] = {k: v for k, v in default.to_json().items() if v not in ([], {})}
        return result


def _structural(node: Schema, shared: dict[str, Schema]) -> Schema:
    node = dict(node)
    if choices := node.pop("anyOf", None):
        (only,) = (each for each in choices if each != {"type": "null"})
        return _structural({**only, **node}, shared)
    if reference := node.pop("$ref", None):
        return _structural({**shared[reference.rpartition("/")[2]], **node}, shared)
    node.pop("title", None)
    if "const" in node:
        node["enum"] = [node.pop("const")]
    if "description" in node:
        node["description"] = " ".join(node["description"].split())
    if node["type"] == "integer":
        node["format"] = "int64"
    # The models must read whatever the server stores, and Go is laxer on both of these.
    if "pattern" in node:
        node["pattern"] = node["pattern"].replace(r"\S", r"[^\s]").replace(r"\s", _UNICODE_SPACE)
    if node.get("format") == "date-time":
        node["pattern"] = _TIME
    for key in ("items", "additionalProperties"):
        if key in node:
            node[key] = _structural(node[key], shared)
    if "properties" in node:
        node["properties"] = {
            name: _structural(each, shared) for name, each in node["properties"].items()
        }
    first = {key: node[key] for key in ("description", "type") if key in node}
    # A copy, or YAML would write a schema that is used twice as an anchor.
    return deepcopy(first | node)


def _rule(rule: Rule) -> dict[str, str]:
    where = {"fieldPath": rule.field_path} if rule.field_path else {}
    return {"rule": rule.rule, "message": rule.message, **where}


def _column(column: Column) -> dict[str, Any]:
    wide = {"priority": 1} if column.wide else {}
    return {"name": column.name, "type": column.type, "jsonPath": column.path, **wide}
