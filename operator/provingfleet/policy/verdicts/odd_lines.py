"""Picks the log lines that are worth a reader's time although no rule has concluded from them.

It only selects. What such a line means is for a person or the advisor to say.
"""

import re
from collections.abc import Iterable, Mapping

from provingfleet.api.evidence import LOGS
from provingfleet.policy.verdicts.conclusion import Line
from provingfleet.policy.verdicts.signatures import HARMLESS

MOST = 5
SOURCES = ("gpu-health", *LOGS)
_LONGEST = 2000
_DAEMONS = ("cuzk", "curio")
_ROUTINE_LEVEL = re.compile(r"\b(?:INFO|DEBUG|TRACE)\b")
_TROUBLE = re.compile(r"\b(?:warn|warning|error|fatal|panic|critical)\b", re.IGNORECASE)
_HARDWARE = re.compile(
    r"\b(?:thermal|temperature|overheat|throttl|slowdown|retire|remap|uncorrect|corrupt|fall(?:en|s)"
    r" off|power (?:cap|limit|brake)|machine check|i/o error|segfault|hardware|(?:xid|nvrm|ecc|edac"
    r"|mce|pcie|aer|fan)\b)",
    re.IGNORECASE,
)


def odd_lines(sections: Mapping[str, str], quoted: Iterable[Line]) -> list[Line]:
    """The newest line of each shape, with those about hardware first."""
    told = {shape(text) for _, text in quoted}
    found: dict[str, Line] = {}
    for source in SOURCES:
        for line in reversed(sections.get(source, "").split("\n")):
            if _is_odd(source, line[:_LONGEST]) and (key := shape(line)) not in told:
                found.setdefault(key, (source, line))
    return sorted(found.values(), key=lambda each: _rank(each[1]))[:MOST]


def shape(line: str) -> str:
    """The line without its times, counts and ids, so that repeats and machines can be compared."""
    words = line[:_LONGEST].split()
    return " ".join("#" if any(map(str.isdigit, word)) else word for word in words)[:200]


def is_about_hardware(line: str) -> bool:
    return _HARDWARE.search(line[:_LONGEST]) is not None


def _is_odd(source: str, line: str) -> bool:
    if not line.strip() or HARMLESS.search(line):
        return False
    if is_about_hardware(line):
        return True
    if _ROUTINE_LEVEL.search(line[:80]):
        return False
    # The daemons give each routine line a level. The scripts and their tools do not.
    return source in _DAEMONS or _TROUBLE.search(line) is not None


def _rank(line: str) -> tuple[bool, bool]:
    return not is_about_hardware(line), _TROUBLE.search(line[:_LONGEST]) is None
