"""The text that passes between the operator and the worker's script.

A reply is a series of sections: a line `## NAME`, then the section's lines, each behind a `|`, so
that no log line can open a section. Other lines, such as a login's greeting, are passed over.

A configuration is lines of `KEY BASE64`. The last is `digest`, which shows that it came whole.
"""

import hashlib
import json
from base64 import b64encode

from provingfleet.api.evidence import SECTIONS
from provingfleet.api.fleet_spec import WorkerMode
from provingfleet.api.worker import (
    UNKNOWN_MODE_STATUS,
    WorkerConfig,
    WorkerPhase,
    WorkerReport,
    curio_address,
    curio_name,
)

LOG_DIRECTORY = "/var/log/provingfleet"
PROGRAM = "provingfleet-worker"
REPORT = "report"

MAX_REPORT_CHARS = 4096
MAX_SECTION_CHARS = 64 * 1024
MAX_ERROR_CHARS = 500
PLAUSIBLE_PROOFS_PER_HOUR = (1, 500)
"""The best published rate is 95. A host that claimed the fleet's target would displace the rest."""

_MAX_SECONDS = 10 * 365 * 86400
_MAX_CRASHES = 10**6
# A script that does not know mode Cuzk runs this first, and so never gets as far as Curio.
_REFUSE_THE_MODE = f"echo 'this worker script has no mode Cuzk'; exit {UNKNOWN_MODE_STATUS}"


def encode_config(config: WorkerConfig) -> bytes:
    body = _body(config)
    return body + _line("digest", _digest(body))


def config_digest(config: WorkerConfig) -> str:
    """What the report of a worker that holds this configuration says."""
    return _digest(_body(config))


def _digest(body: bytes) -> str:
    return hashlib.sha256(body).hexdigest()[:16]


def _line(key: str, value: str) -> bytes:
    return b"%s %s\n" % (key.encode(), b64encode(value.encode()))


def _body(config: WorkerConfig) -> bytes:
    cuzk = config.mode == WorkerMode.CUZK
    entries = [
        ("name", curio_name(config.vast_id)),
        ("address", curio_address(config.vast_id)),
        ("layers", ",".join(config.layers)),
        ("pre-start", _REFUSE_THE_MODE if cuzk else config.pre_start or ""),
        # No process can be given a variable with a NUL in it.
        *(("env", f"{k}={v}") for k, v in sorted(config.env.items()) if "\0" not in v),
    ]
    # A script passes over the keys that it does not know, and does without these.
    optional = {"ram-mb": config.ram_mb, "cores": config.cores, "tasks": ",".join(config.tasks)}
    entries += [(key, str(value)) for key, value in optional.items() if value]
    if cuzk:
        entries += [
            ("mode", config.mode),
            ("proofs", ",".join(config.proofs)),
            ("gateway-key", config.gateway_key),
            ("cuzk-pre-start", config.pre_start or ""),
        ]
    if tunnel := config.tunnel:
        entries += [
            ("tunnel-host", tunnel.host),
            ("tunnel-port", str(tunnel.port)),
            ("tunnel-user", tunnel.user),
            ("tunnel-host-key", tunnel.host_key),
            ("tunnel-key", config.tunnel_key or ""),
            *(("forward", f"{f.local_port} {f.host} {f.port}") for f in tunnel.forwards),
        ]
    return b"".join(_line(key, value) for key, value in entries)


def parse_sections(reply: bytes) -> dict[str, str]:
    """The known sections, each cut to its last `MAX_SECTION_CHARS`."""
    sections: dict[str, list[str]] = {}
    lines: list[str] = []
    for line in reply.decode(errors="replace").split("\n"):
        if line.startswith("|"):
            lines.append(line[1:])
        elif line.startswith("## "):
            lines = []
            if line[3:] == REPORT or line[3:] in SECTIONS:
                sections.setdefault(line[3:], lines)
    return {name: "\n".join(lines)[-MAX_SECTION_CHARS:] for name, lines in sections.items()}


def parse_report(text: str) -> WorkerReport | None:
    """None unless it names a phase. Any other field that makes no sense is left at its default."""
    if len(text) > MAX_REPORT_CHARS:
        return None
    try:
        fields = json.loads(text)
        phase = WorkerPhase(fields["phase"])
    except (ValueError, TypeError, KeyError, RecursionError):
        return None
    return WorkerReport(
        phase=phase,
        progress=_number(fields.get("progress"), 0, 1),
        seconds_since_progress=_number(fields.get("secondsSinceProgress"), 0, _MAX_SECONDS) or 0,
        proofs_per_hour=_number(fields.get("proofsPerHour"), *PLAUSIBLE_PROOFS_PER_HOUR),
        crashes=int(_number(fields.get("crashes"), 0, _MAX_CRASHES) or 0),
        error=_text(fields.get("error"), MAX_ERROR_CHARS),
        config_digest=_text(fields.get("configDigest"), 64),
    )


def _number(value: object, low: float, high: float) -> float | None:
    if isinstance(value, int | float) and not isinstance(value, bool) and low <= value <= high:
        return float(value)
    return None


def _text(value: object, length: int) -> str:
    # JSON can spell a lone surrogate, which could never be written out again.
    return value[:length].encode(errors="replace").decode() if isinstance(value, str) else ""
