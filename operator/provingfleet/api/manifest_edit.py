"""Writes new values into the file of a ProvingFleet, and keeps its comments and layout."""

import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.manifest import Loader, ManifestError, as_stored, fleets_among
from provingfleet.api.yaml_edit import Splicer, child, entry

_BY_HAND = "It is as it was. Make the change by hand"


class _AsWritten(Loader):
    """An alias is a word in its own place, and not the node that it stands for."""

    def compose_node(self, parent: Node | None, index: Node | int | None) -> Node:
        if not self.check_event(yaml.AliasEvent):
            return super().compose_node(parent, index)
        alias = self.get_event()  # type: ignore[no-untyped-call]
        return ScalarNode("alias", f"*{alias.anchor}", alias.start_mark, alias.end_mark)


def write_values(path: Path, fleet: str, values: Mapping[str, Any]) -> None:
    """`values` are by field, such as `offers.minRam`, and None removes one.

    `load_fleet` must have read the file. It is replaced in one step, or not at all.
    """
    try:
        data = path.read_bytes()
        encoding = yaml.reader.Reader(data).encoding or "utf-8"
        text = edited(data.decode(encoding), fleet, values)
        _replace(path.resolve(), text.encode(encoding))
    except OSError as error:
        raise ManifestError(f"{path} cannot be written: {error.strerror}. {_BY_HAND}.") from None
    except ManifestError as error:
        raise ManifestError(f"{path}: {error}. {_BY_HAND}.") from None


def edited(text: str, fleet: str, values: Mapping[str, Any]) -> str:
    for field, value in values.items():
        section, name = field.split(".")
        wanted = _meaning(text, fleet, (section, name, value))
        try:
            text = _with(text, fleet, section, name, value)
            right = _meaning(text, fleet) == wanted
        except (yaml.YAMLError, ManifestError):
            right = False
        if not right:
            raise ManifestError(
                f"spec.{field} cannot be changed alone, as when it would be added after a `|` text"
                " that ends the file with no line break, or a YAML anchor shares it"
            )
    return text


def _meaning(text: str, fleet: str, change: tuple[str, str, Any] | None = None) -> list[Any]:
    """What the API server would be sent, with the change made in that one place."""
    documents = [as_stored(each) for each in yaml.load_all(text, Loader)]
    spec = fleets_among(documents, fleet)[0]["spec"]
    if change:
        section, name, value = change
        spec[section] = as_stored(spec.get(section, {}) | {name: value})
    for empty in [key for key, each in spec.items() if each == {}]:
        del spec[empty]
    return documents


def _with(text: str, fleet: str, section: str, name: str, value: Any) -> str:
    root = _fleet_node(text, fleet)
    spec, splicer = child(root, "spec"), Splicer(text, root)
    if not isinstance(spec, MappingNode):
        raise ManifestError
    step = spec.start_mark.column - root.start_mark.column
    outer = entry(spec, section)
    if outer is None:
        return text if value is None else splicer.add(spec, section, {name: value}, step)
    key, mapping = outer
    if not isinstance(mapping, MappingNode):  # It has no value.
        return _with(splicer.remove(spec, key, mapping), fleet, section, name, value)
    found = entry(mapping, name)
    if found is None:
        return text if value is None else splicer.add(mapping, name, value, step)
    if value is not None:
        return splicer.replace(*found, value)
    if len(mapping.value) == 1:
        return splicer.remove(spec, key, mapping)
    return splicer.remove(mapping, *found)


def _fleet_node(text: str, fleet: str) -> MappingNode:
    objects: list[Node] = list(yaml.compose_all(text, _AsWritten))
    for each in tuple(objects):
        if isinstance(items := child(each, "items"), SequenceNode):
            objects += items.value
    for each in objects:
        kind, name = child(each, "kind"), child(child(each, "metadata"), "name")
        named = kind and name and (kind.value, name.value) == (ProvingFleet.kind, fleet)
        if named and isinstance(each, MappingNode):
            return each
    raise ManifestError


def _replace(path: Path, data: bytes) -> None:
    path.open("r+b").close()  # A rename would pass over a read-only file's mode.
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".provingfleet-") as folder:
        draft = Path(folder) / path.name
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        shutil.copymode(path, draft)
        draft.replace(path)
