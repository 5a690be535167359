"""The field reference, derived from the CRDs' schemas."""

import json
from collections.abc import Iterator

from provingfleet.api.base import API_VERSION, Resource
from provingfleet.api.crds import CATEGORY, RULES, Schema, schema
from provingfleet.api.kinds import ALL_KINDS
from provingfleet.api.units import DURATION_PATTERN, PERCENT_PATTERN, QUANTITY_PATTERN

_SPELLINGS = {"duration": DURATION_PATTERN, "size": QUANTITY_PATTERN, "percentage": PERCENT_PATTERN}
_INTRODUCTION = f"""\
<!-- Generated from the models in provingfleet.api by `make generate`. -->
# Field reference

Every kind is `{API_VERSION}` and namespaced. `kubectl get {CATEGORY}` lists all but
the history, and `kubectl explain provingfleet.spec` prints these descriptions from the cluster.

| Type | Written as |
|---|---|
| duration | `90s`, `15m`, `1h30m`, `7d`, `1d12h`, `1.5d`; a day is 24 hours |
| size | `250Gi`, `256GB`, `12.5G`, `1 TB`; `G` and `GB` are 1000³ bytes, `Gi` and `GiB` 1024³ |
| percentage | `20%` |
| time | `"2027-01-01T00:00:00Z"` |
| money | a number of US dollars: `12`, `0.5` |
"""


def reference() -> str:
    return "\n".join([_INTRODUCTION, *(line for kind in ALL_KINDS for line in _section(kind))])


def _section(kind: type[Resource]) -> Iterator[str]:
    root = schema(kind)
    names = ", ".join(f"`{each}`" for each in (kind.plural, *kind.short_names))
    yield f"## {kind.kind}\n\n{root['description']} In kubectl: {names}.\n"
    parts = root["properties"]
    spec, status = (list(_fields(parts.get(part, {}), part)) for part in ("spec", "status"))
    yield "| Field | Type | Default | Meaning |\n|---|---|---|---|"
    for path, node, required in spec:
        shown = "default" in node and node["type"] != "object"
        default = f"`{json.dumps(node['default']).strip(chr(34))}`" if shown else ""
        yield _row(f"`{path}`", _type(node), "required" if required else default, _meaning(node))
    nodes = [("", root), ("spec", root["properties"]["spec"]), *(each[:2] for each in spec)]
    rules = [
        f"- `{path + rule.get('fieldPath', '') or kind.kind}`: {rule['message']}."
        for path, node in nodes
        for rule in node.get("items", node).get(RULES, ())
        if node["type"] != "string"
    ]
    if rules:
        yield "\nThe API server also checks:\n"
        yield from rules
    if status:
        yield "\n| Status field | Type | Meaning |\n|---|---|---|"
    for path, node, _ in status:
        yield _row(f"`{path}`", _type(node), _meaning(node))
    yield ""


def _fields(parent: Schema, prefix: str) -> Iterator[tuple[str, Schema, bool]]:
    for name, node in parent.get("properties", {}).items():
        path = f"{prefix}.{name}"
        yield path, node, name in parent.get("required", ())
        yield from _fields(node["items"], f"{path}[]") if "items" in node else _fields(node, path)


def _type(node: Schema) -> str:
    if "enum" in node:
        return ", ".join(f"`{each}`" for each in node["enum"])
    if "items" in node:
        most = f" (up to {node['maxItems']:,})" if "maxItems" in node else ""
        return f"list{most} of {_type(node['items'])}"
    for name, pattern in _SPELLINGS.items():
        if any(pattern in rule["rule"] for rule in node.get(RULES, ())):
            return name
    if "maxLength" in node:
        return f"string of up to {node['maxLength']:,} characters"
    if "minimum" in node:
        most = f" to {node['maximum']:,}" if "maximum" in node else ""
        return f"{node['type']} from {node['minimum']}{most}"
    return {"date-time": "time", "date": "date"}.get(node.get("format", ""), str(node["type"]))


def _meaning(node: Schema) -> str:
    return str(node.get("description", ""))


def _row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
