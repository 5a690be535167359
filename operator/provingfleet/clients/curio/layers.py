"""Whether Curio's configuration layers are fit for a rented worker."""

import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from provingfleet.api.curio import MARKET, POREP, SNAP

CUZK_ADDRESS = "127.0.0.1:9820"
"""Where the worker script starts cuzk."""

SNARK_SWITCHES = {POREP: "EnablePoRepProof", SNAP: "EnableUpdateProve", MARKET: "EnableProofShare"}
# These need only the database and the chain.
_HARMLESS = (
    "EnableSendPrecommitMsg",
    "EnableSendCommitMsg",
    "EnableUpdateSubmit",
    "EnableBalanceManager",
)
_FIT = {f"subsystems.{switch.lower()}" for switch in (*SNARK_SWITCHES.values(), *_HARMLESS)}

_DEADLINE = "puts {} on rentals, where a lost machine misses a deadline"
_STORAGE = "puts {} on rentals, which have no storage for sectors or pieces"
_SERVICE = "puts {} on rentals, which clients cannot reach"
_UNFIT = {
    "subsystems.enablewindowpost": _DEADLINE.format("WdPost"),
    "subsystems.enablewinningpost": _DEADLINE.format("WinPost"),
    "subsystems.enablepdp": _DEADLINE.format("PDP"),
    "subsystems.enablesealsdr": _STORAGE.format("SDR"),
    "subsystems.enablesealsdrtrees": _STORAGE.format("TreeD and TreeRC"),
    "subsystems.enablebatchseal": _STORAGE.format("batch sealing"),
    "subsystems.enableupdateencode": _STORAGE.format("UpdateEncode"),
    "subsystems.enablemovestorage": _STORAGE.format("MoveStorage and unsealing"),
    "subsystems.enablescrubunsealed": _STORAGE.format("checks of unsealed data"),
    "subsystems.enableparkpiece": _STORAGE.format("ParkPiece"),
    "subsystems.enablecommp": _STORAGE.format("CommP"),
    "subsystems.enabledealmarket": _SERVICE.format("the deal market"),
    "http.enable": _SERVICE.format("the market's HTTP server"),
    "subsystems.enablewebgui": "puts Curio's web UI, which has no login, on rentals",
    "subsystems.enablewalletexporter": "puts the wallet exporter, meant for one node, on rentals",
    "subsystems.enableremoteproofs": (
        "makes rentals buy proofs, and they then register UpdateProve but never claim it"
    ),
}
# Curio gains switches with each release, so one that is not listed here does not pass.
_UNKNOWN = "sets a switch that is misspelt, or is not known to suit a rental"
_SWITCH = re.compile(r"subsystems\.enable[a-z0-9]{1,40}|http\.enable")
_ADDRESS = "cuzk.address"


class _Setting(NamedTuple):
    layer: str
    name: str
    """As the layer spells it."""
    value: object


def layer_problems(
    stored: Mapping[str, str], layers: Sequence[str], tasks: Sequence[str]
) -> list[str]:
    """`stored` is TOML by title. No value is quoted, since it holds the cluster's tokens."""
    problems = []
    merged: dict[str, _Setting] = {}
    for layer in ("base", *layers):
        if layer not in stored:
            problems.append(
                f"Curio has no layer {layer!r}, and would skip it silently. Create it with"
                " `curio config set`, or correct spec.worker.layers."
            )
            continue
        try:
            settings = list(_settings(layer, stored[layer]))
        except tomllib.TOMLDecodeError:
            problems.append(f"Layer {layer!r} is not valid TOML. Mend it with `curio config edit`.")
            continue
        problems += _misread(settings)
        merged |= dict(settings)
    on = {key: each for key, each in merged.items() if key != _ADDRESS and each.value}
    problems += [
        f"Layer {each.layer!r} {_UNFIT.get(key, _UNKNOWN)}."
        f" Set {each.name} = false in the last of spec.worker.layers."
        for key, each in on.items()
        if key not in _FIT
    ]
    problems += [*_missing_tasks(on, tasks), *_wrong_cuzk(merged.get(_ADDRESS))]
    return list(dict.fromkeys(problems))


def layer_values(text: str) -> Iterator[tuple[str, object]]:
    """Each `Section.Key` of a layer, with its value. Raises `TOMLDecodeError`."""
    # Curio reads each old [Addresses] header as an entry of a list, so it may come twice.
    text = re.sub(r"(?im)^\[addresses\]$", "[[addresses]]", text)
    for section, table in tomllib.loads(text).items():
        for name, value in table.items() if isinstance(table, dict) else ():
            yield f"{section}.{name}", value


def _settings(layer: str, text: str) -> Iterator[tuple[str, _Setting]]:
    """The switches and cuzk's address, by their names in lower case, since Curio ignores case."""
    for name, value in layer_values(text):
        key = name.lower()
        if key == _ADDRESS or _SWITCH.fullmatch(key):
            yield key, _Setting(layer, name, value)


def _misread(settings: Sequence[tuple[str, _Setting]]) -> Iterator[str]:
    """What a later layer cannot mend, or what Curio may read in either of two ways."""
    last = dict(settings)
    for key, (layer, name, value) in settings:
        kind, wanted = (
            (str, "a quoted string") if key == _ADDRESS else (bool, "a bare true or false")
        )
        if not isinstance(value, kind):
            yield f"Curio cannot start with layer {layer!r}. Make its {name} {wanted}."
        elif value != last[key].value:
            yield f"Layer {layer!r} sets both {name} and {last[key].name}. Remove one of them."


def _missing_tasks(on: Mapping[str, _Setting], tasks: Sequence[str]) -> list[str]:
    off = {
        task: key for task, key in SNARK_SWITCHES.items() if f"subsystems.{key.lower()}" not in on
    }
    if len(off) == len(SNARK_SWITCHES):
        return [
            "The layers enable no SNARK task. In one of spec.worker.layers, set one of"
            f" {', '.join(off.values())} under [Subsystems]."
        ]
    return [
        f"spec.demand.curio.tasks has {task}, which the layers do not enable, so no worker"
        f" would be Ready. Set Subsystems.{off[task]} = true in one of spec.worker.layers."
        for task in tasks
        if task in off
    ]


def _wrong_cuzk(address: _Setting | None) -> list[str]:
    if address is None:
        fault = "No layer sets Cuzk.Address"
    elif address.value in (CUZK_ADDRESS, CUZK_ADDRESS.replace("127.0.0.1", "localhost")):
        return []
    else:
        fault = f"Layer {address.layer!r} sets another Cuzk.Address"
    return [
        f"{fault}, so Curio would not use the worker's cuzk."
        f' Set Address = "{CUZK_ADDRESS}" under [Cuzk] in the last of spec.worker.layers.'
    ]
