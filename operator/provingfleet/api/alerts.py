"""An alert's severity, the line that carries it, and a fleet's record of those that were sent."""

import re
from enum import StrEnum

from provingfleet.api.base import Model, Time

ADVISOR, EXPLANATION, DIGEST = "Advisor", "Explanation", "Digest"
RECOVERED, TEST = "Recovered", "Test"


class Severity(StrEnum):
    """From the lowest to the highest."""

    INFO = "Info"
    WARNING = "Warning"
    CRITICAL = "Critical"


_LINE = re.compile(rf"^\[\w+\] \S+: ({'|'.join(Severity)}): ")
_PLAIN = (RECOVERED, TEST)


class SentAlert(Model):
    """An alert that was raised for a fleet."""

    name: str
    """Such as Emergency. Advisor and Explanation are the advisor's."""
    severity: Severity
    """Info, Warning or Critical."""
    text: str
    """What it said."""
    at: Time
    """When it was raised."""
    over_at: Time | None = None
    """When it recovered."""
    explained: bool | None = None
    """The advisor has followed it with an explanation."""

    @property
    def by_advisor(self) -> bool:
        return self.name in (ADVISOR, EXPLANATION)


def alert_line(name: str, where: str, severity: Severity, text: str) -> str:
    """A recovery and a test are always Info, and their lines do not say so."""
    return f"[{name}] {where}: " + (text if name in _PLAIN else f"{severity}: {text}")


def highest_severity(lines: str) -> Severity:
    return max(map(_severity, lines.split("\n")), key=list(Severity).index)


def _severity(line: str) -> Severity:
    """A line that an earlier release stored has none, and counts as a Warning."""
    if found := _LINE.match(line):
        return Severity(found[1])
    plain = line.startswith(tuple(f"[{name}]" for name in _PLAIN))
    return Severity.INFO if plain else Severity.WARNING
