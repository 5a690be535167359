"""Which of Curio's nodes send their proofs to a cuzk address, by their layers."""

import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from provingfleet.api.callers import Caller
from provingfleet.api.curio import POST_TASKS, SNARK_TASKS
from provingfleet.api.units import parse_duration
from provingfleet.clients.curio.hosts import Connection
from provingfleet.clients.curio.layers import SNARK_SWITCHES, layer_values

_NODES = """
SELECT coalesce(nullif(d.machine_name, ''), m.host_and_port), coalesce(d.layers, ''),
       coalesce(d.tasks, ''), m.last_contact > now() - %s, least(m.cpu, m.ram / 1073741824)
FROM harmony_machines m JOIN harmony_machine_details d ON d.machine_id = m.id
ORDER BY 1
"""
_SWITCHES = {**SNARK_SWITCHES, "WdPost": "EnableWindowPost", "WinPost": "EnableWinningPost"}


async def read_callers(connection: Connection, heartbeat: timedelta) -> list[Caller]:
    """Each node that has a `Cuzk.Address`, then each layer with one that no node goes by."""
    layers: dict[str, Mapping[str, object]] = {}
    stored = await connection.execute("SELECT title, config FROM harmony_config ORDER BY title")
    for title, text in await stored.fetchall():
        with suppress(tomllib.TOMLDecodeError):  # No node starts with such a layer.
            layers[title] = {name.lower(): value for name, value in layer_values(text)}
    found = []
    nodes = await connection.execute(_NODES, [heartbeat])
    for name, titles, registered, live, room in await nodes.fetchall():
        if caller := _stacked(layers, map(str.strip, titles.split(","))):
            tasks = caller.tasks | {*registered.split(",")} & {*SNARK_TASKS, *POST_TASKS}
            found.append(replace(caller, node=name, live=live, room=room, tasks=tasks))
    in_use = {each.layer for each in found}
    unused = (_stacked(layers, [title]) for title in layers if "cuzk.address" in layers[title])
    return found + [each for each in unused if each and each.layer not in in_use]


def _stacked(layers: Mapping[str, Mapping[str, object]], titles: Iterable[str]) -> Caller | None:
    values: dict[str, object] = {}
    source = ""
    for title in ("base", *titles):
        values |= layers.get(title, {})
        source = title if "cuzk.address" in layers.get(title, {}) else source
    address, pending = values.get("cuzk.address"), values.get("cuzk.maxpending")
    if not (address and isinstance(address, str)):
        return None
    tasks = {task for task, key in _SWITCHES.items() if values.get(f"subsystems.{key.lower()}")}
    caller = Caller(layer=source, address=address, tasks=frozenset(tasks))
    if isinstance(pending, int):
        caller = replace(caller, max_pending=max(pending, 0))
    if "cuzk.provetimeout" in values:
        caller = replace(caller, prove_timeout=_duration(values["cuzk.provetimeout"]))
    return caller


def _duration(value: object) -> timedelta | None:
    """As Go reads it: a bare number counts nanoseconds, and there is no unit for days."""
    with suppress(ValueError):
        if isinstance(value, int):
            return timedelta(microseconds=max(value, 0) / 1000)
        if isinstance(value, str) and "d" not in value:
            return parse_duration(value)
    return None
