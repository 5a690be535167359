"""One line of the doctor's report."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.text import one_line
from provingfleet.policy.checks.spec import Finding

_LONGEST_DETAIL = 2000


class Result(StrEnum):
    OK = "ok"
    WARN = "warn"
    FAIL = "fail"
    SKIPPED = "skipped"


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    result: Result
    detail: str
    fleet: str | None = None

    def __str__(self) -> str:
        detail = f"{self.fleet}: {self.detail}" if self.fleet else self.detail
        return f"{self.result.upper():<9}{self.name:<22}{one_line(detail, _LONGEST_DETAIL)}"


def from_findings(
    name: str, fleet: ProvingFleet | None, findings: Iterable[Finding], fine: str | None = None
) -> list[Check]:
    """Make a report line of each finding or, with none, a passing line that says `fine`."""
    of = fleet.name if fleet else None
    found = [
        Check(name, Result.FAIL if each.fatal else Result.WARN, each.message, of)
        for each in findings
    ]
    return found or ([Check(name, Result.OK, fine, of)] if fine else [])


def skipped(name: str, fleet: ProvingFleet, why: str) -> list[Check]:
    return [Check(name, Result.SKIPPED, why, fleet.name)]
