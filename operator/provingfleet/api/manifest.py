"""Read ProvingFleets from a file, and refuse what the API server would refuse."""

import difflib
import json
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from datetime import timedelta
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from provingfleet.api import fleet_spec
from provingfleet.api.base import API_VERSION, NAME_PATTERN, Model
from provingfleet.api.crds import schema
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.recent import Recent
from provingfleet.api.revenue import RevenueSpec
from provingfleet.api.text import one_line

MAX_BYTES = 1 << 20
_MAX_VALUES = 50_000
_MAX_FAULTS = 20
_SECOND = timedelta(seconds=1)

TWINS: dict[type[Model], tuple[Callable[[Any], bool], ...]] = {
    ProvingFleet: (lambda it: len(it.name) <= 50,),
    fleet_spec.FleetSpec: (
        lambda it: it.scaling.mode != "FollowDemand" or it.demand.curio or it.worker.mode == "Cuzk",
        lambda it: it.revenue is None or it.demand.curio,
        lambda it: not it.scaling.min_margin or (it.revenue and it.scaling.mode == "FollowDemand"),
    ),
    RevenueSpec: (lambda it: (it.dollars_per_fil is None) != (it.dollars_per_fil_from is None),),
    fleet_spec.WorkerSpec: (
        lambda it: it.mode != "Cuzk" or it.tunnel is None,
        lambda it: it.mode != "Cuzk" or not it.layers,
        lambda it: it.mode != "Cuzk" or not any(each.value_from for each in it.env),
        lambda it: it.mode != "Cuzk" or not any(each.secret_ref for each in it.env_from),
        lambda it: it.mode == "Cuzk" or "Snap" not in it.proofs,
    ),
    fleet_spec.Limits: (lambda it: it.min_instances <= it.max_instances,),
    fleet_spec.LaunchWindow: (lambda it: it.per >= _SECOND,),
    fleet_spec.EmergencyWindow: (lambda it: it.per >= _SECOND,),
    fleet_spec.EnvVar: (lambda it: it.value is None or it.value_from is None,),
    fleet_spec.EnvFrom: (lambda it: (it.secret_ref is None) != (it.config_map_ref is None),),
    fleet_spec.CurioSource: (lambda it: it.heartbeat_timeout >= _SECOND,),
    fleet_spec.ScheduledBudget: (lambda it: it.duration >= 60 * _SECOND,),
    fleet_spec.Disruption: (
        lambda it: it.diagnosis_max_age >= 5 * _SECOND,
        lambda it: it.inactive_timeout >= _SECOND,
        lambda it: (after := it.stop_without_operator_after) is None or after >= 1800 * _SECOND,
    ),
}
"""Each model's CEL rules again in Python, in the order of its `rules`."""


class ManifestError(Exception):
    """The file holds no usable fleet. The text names each fault and its fix."""


def load_fleet(path: str | Path, name: str | None = None) -> ProvingFleet:
    """The named or only ProvingFleet in a YAML or JSON file, with its defaults and no status."""
    first, *others = load_fleets(path, name)
    if others:
        names = ", ".join(each.name for each in (first, *others))
        advice = f"choose one of {names} with --fleet"
        raise _in_file(path, [f"holds {len(others) + 1} ProvingFleets: {advice}"])
    return first


def load_fleets(path: str | Path, name: str | None = None) -> list[ProvingFleet]:
    """Every ProvingFleet in the file, or only the named one. The path `-` is standard input."""
    try:
        documents = fleets_among(_documents(Path(path)), name)
    except ManifestError as error:
        raise _in_file(path, error.args) from None
    fleets, faults = [], list[str]()
    for number, each in enumerate(documents, 1):
        try:
            fleets.append(_fleet(each))
        except ManifestError as error:
            which = f"fleet {_name(each) or number}: " if len(documents) > 1 else ""
            faults += (f"{which}{fault}" for fault in error.args)
    if faults := faults or list(_clashes(fleets)):
        raise _in_file(path, faults)
    return fleets


def load_recent(path: str | Path, name: str | None = None) -> Recent:
    """The `status.recent` of the named or first fleet in a file from `kubectl get`."""
    try:
        status = fleets_among(_documents(Path(path)), name)[0].get("status")
        return Recent.model_validate(status.get("recent") if isinstance(status, dict) else None)
    except ManifestError as error:
        raise _in_file(path, error.args) from None
    except ValidationError:
        how = "save a fleet whose advisor is on with `kubectl get pf NAME -o yaml`"
        raise _in_file(path, [f"holds no valid status.recent: {how}"]) from None


def _in_file(path: str | Path, faults: Sequence[str]) -> ManifestError:
    source = "standard input" if str(path) == "-" else path
    lines = (one_line(f"{source}: {each}", 500) for each in faults[:_MAX_FAULTS])
    return ManifestError("\n".join(lines))


def fleet_from(name: str, spec: dict[str, Any]) -> ProvingFleet:
    """A fleet with this spec, which is checked as a manifest's is."""
    return _fleet({"apiVersion": API_VERSION, "metadata": {"name": name}, "spec": spec})


class Loader(yaml.SafeLoader):
    """Reads scalars as kubectl does: `5e-3` is a number, and a date or `1:30` is text."""

    def scan_to_next_token(self) -> None:
        """A tab is a space too, except as the indentation of a block."""
        while True:
            super().scan_to_next_token()
            if self.peek() != "\t" or (self.allow_simple_key and not self.flow_level):
                return
            self.forward()

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    line = key.start_mark.line + 1
                    raise ManifestError(f"line {line}: {key.value} is given twice: keep one")
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def resolve(self, kind: type[yaml.Node], value: Any, implicit: Any) -> str:
        tag: str = super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]
        if kind is yaml.ScalarNode and implicit[0]:
            if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+", value):
                return "tag:yaml.org,2002:float"
            if ":" in value or tag.endswith((":timestamp", ":value")):
                return "tag:yaml.org,2002:str"
        return tag


def _documents(path: Path) -> list[Any]:
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise ManifestError("is larger than 1 MiB: give a file with the fleet alone")
        # The size is checked first, since YAML aliases let a small file expand into a huge one.
        _weigh(list(yaml.compose_all(data, Loader)))
        return list(yaml.load_all(data, Loader))
    except OSError as error:
        raise ManifestError(f"cannot be read: {error.strerror}") from None
    except yaml.reader.ReaderError:
        raise ManifestError("is not text in UTF-8: save it as that") from None
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        advice = "indent with spaces, and quote text that holds punctuation"
        raise ManifestError(f"{line}not valid YAML ({error.problem}): {advice}") from None
    except (RecursionError, ValueError, KeyError, AttributeError):
        raise ManifestError("is not a manifest: a value is malformed or nested too deep") from None


def _weigh(pending: list[Any]) -> None:
    count = 0
    while pending:
        node = pending.pop()
        if isinstance(node, tuple | yaml.CollectionNode):
            children = node if isinstance(node, tuple) else node.value
            pending.extend(children)
            count += len(children)
        else:
            count += len(node.value) // 100
        if count > _MAX_VALUES:
            raise ManifestError("holds too many values: give a file with the fleet alone")


def fleets_among(documents: list[Any], name: str | None) -> list[dict[str, Any]]:
    objects = [each for each in documents if isinstance(each, dict)]
    for each in tuple(objects):
        if isinstance(each.get("items"), list):
            objects += [item for item in each["items"] if isinstance(item, dict)]
    fleets = [each for each in objects if each.get("kind") == ProvingFleet.kind]
    if not fleets:
        raise ManifestError("holds no document with `kind: ProvingFleet`")
    if chosen := [each for each in fleets if name in (None, _name(each))]:
        return chosen
    names = ", ".join(str(_name(each)) for each in fleets)
    raise ManifestError(f"holds no ProvingFleet {name}: choose one of {names}")


def _name(document: dict[str, Any]) -> object:
    metadata = document.get("metadata")
    return metadata.get("name") if isinstance(metadata, dict) else None


def _clashes(fleets: list[ProvingFleet]) -> Iterator[str]:
    if len(spaces := sorted({it for each in fleets if (it := each.metadata.namespace)})) > 1:
        yield f"holds fleets of the namespaces {', '.join(spaces)}: give those of one"
        return
    for name, count in Counter(each.name for each in fleets).items():
        if count > 1:
            yield f"holds {count} ProvingFleets named {name}: keep one"


def _fleet(document: dict[str, Any]) -> ProvingFleet:
    if document.get("apiVersion") != API_VERSION:
        raise ManifestError(f"apiVersion: write {API_VERSION}")
    body = {
        key: value
        for key, value in as_stored(document).items()
        if key not in ("apiVersion", "kind", "status")
    }
    if isinstance(metadata := body.get("metadata"), dict):
        # Other metadata is dropped: the server added it, in a file from `kubectl get -o yaml`.
        kept = ("name", "namespace", "labels", "annotations")
        body["metadata"] = {key: metadata[key] for key in kept if key in metadata}
    try:
        fleet = ProvingFleet.model_validate_json(
            json.dumps(body, default=str), strict=True, extra="forbid", by_name=False
        )
    except ValidationError as error:
        # A default that follows from a bad field is no fault of its own.
        errors = [each for each in error.errors() if each["type"] != "default_factory_not_called"]
        raise ManifestError(*map(_explain, errors[:_MAX_FAULTS])) from None
    faults = list(_broken_rules(fleet, ""))
    if not re.fullmatch(NAME_PATTERN, fleet.name):
        faults.append("metadata.name: use lower-case letters, digits, '-' and '.'")
    if faults:
        raise ManifestError(*faults)
    return fleet


def as_stored(value: Any) -> Any:
    """The server drops a field with no value, and takes 500.0 for 500."""
    if isinstance(value, dict):
        return {str(key): as_stored(each) for key, each in value.items() if each is not None}
    if isinstance(value, list):
        return [as_stored(each) for each in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _broken_rules(value: object, path: str) -> Iterator[str]:
    if isinstance(value, list):
        for index, each in enumerate(value):
            yield from _broken_rules(each, f"{path}[{index}]")
    elif isinstance(value, Model):
        for rule, holds in zip(value.rules, TWINS.get(type(value), ()), strict=False):
            if not holds(value):
                where = (path + (rule.field_path or "")).lstrip(".")
                yield f"{where}: {rule.message}" if where else rule.message
        for name, field in type(value).model_fields.items():
            yield from _broken_rules(getattr(value, name), f"{path}.{field.alias}")


def _explain(error: ErrorDetails) -> str:
    location = error["loc"]
    where = "".join(f"[{each}]" if isinstance(each, int) else f".{each}" for each in location)
    advice = error["msg"].removeprefix("Value error, ").replace("Input should", "must")
    match error["type"]:
        case "extra_forbidden":
            known = _fields_at(location[:-1])
            close = difflib.get_close_matches(str(location[-1]), known, 1)
            advice = "unknown field: " + (
                f"did you mean {close[0]}?" if close else f"the fields here are {', '.join(known)}"
            )
        case "missing":
            advice = "is required: add it"
        case "string_type":
            advice = "must be text: put it in quotes"
        case "int_type":
            advice = "must be a whole number, such as 500, with no quotes, unit or separator"
        case "float_type":
            advice = "must be a number, such as 12 or 0.5, with no quotes, $ or comma"
        case "bool_type":
            advice = "must be true or false, with no quotes"
    return f"{where.lstrip('.')}: {advice}"


def _fields_at(location: Sequence[int | str]) -> list[str]:
    node = schema(ProvingFleet)
    for step in location:
        node = node["items"] if isinstance(step, int) else node["properties"][step]
    return list(node["properties"])
