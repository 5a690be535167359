"""Parses the output of the checks that a Diagnosis runs on a host, for the rules to query.

The host is not trusted, so any section may be missing, cut short or made up.
"""

import json
import re
from dataclasses import dataclass
from datetime import timedelta

from provingfleet.api.evidence import SECTIONS, HostEvidence
from provingfleet.api.worker import WorkerReport
from provingfleet.policy.verdicts.conclusion import Line
from provingfleet.policy.verdicts.signatures import tail, unresolved

_PROCESS = re.compile(r"^ *\d{1,10} +(\d{1,10}) +\d{1,15} +(\S{1,32}) *$", re.MULTILINE | re.ASCII)
_LIMIT = re.compile(r"^limit (\d{1,20})$", re.MULTILINE | re.ASCII)
_TOTAL = re.compile(r"^cuzk_proofs_(completed|failed)_total (\d{1,18})$", re.MULTILINE | re.ASCII)
_OWN_PROOFS = re.compile(r"^own_proofs (\d{1,18})$", re.MULTILINE | re.ASCII)
_NO_SPACE = re.compile(r" 0 +100% ")
# What each check prints when it works. Anything else is a failure, in whatever words.
_USABLE = {
    "gpu": re.compile(r"\A(?:[^,\n]{1,128}(?:, (?:\d{1,9} (?:%|MiB)|\[[\w/ ]{1,16}\])){3}\n?)+\Z"),
    "processes": _PROCESS,
    "memory": _LIMIT,
    "disk": re.compile(r" \d{1,3}% "),
}


@dataclass(frozen=True, slots=True)
class Host:
    sections: dict[str, str]
    complete: bool

    @classmethod
    def of(cls, host: HostEvidence) -> "Host":
        names = [name for name in SECTIONS if name in host.sections]
        return cls({name: tail(host.sections[name]) for name in names}, not host.truncated)

    def text(self, name: str) -> str:
        return self.sections.get(name, "")

    def unreadable(self) -> list[str]:
        """The checks that gave something other than their usual output, or were cut off."""
        return [
            name
            for name, usable in _USABLE.items()
            if (name in self.sections or not self.complete)
            and not usable.search(self.text(name).strip("\n"))
        ]

    def errors(self, *names: str) -> dict[str, str]:
        return {name: unresolved(self.text(name)) for name in names}

    def _processes(self) -> dict[str, int]:
        return {name: int(age) for age, name in _PROCESS.findall(self.text("processes"))}

    def age_of(self, program: str) -> timedelta | None:
        age = self._processes().get(program)
        return None if age is None else timedelta(seconds=age)

    def lacks(self, *programs: str) -> bool:
        """True only if a whole list of processes came, with none of these in it."""
        listed = self._processes()
        return self.complete and bool(listed) and listed.keys().isdisjoint(programs)

    def ports(self, state: str) -> list[Line]:
        lines = self.text("cluster").split("\n")
        return [("cluster", line) for line in lines if line.endswith(f" {state}")]

    def full_disk(self) -> list[Line]:
        return [("disk", line) for line in self.text("disk").split("\n") if _NO_SPACE.search(line)]

    def memory_limit(self) -> int | None:
        found = _LIMIT.search(self.text("memory"))
        return int(found[1]) if found else None

    def cuzk_silent(self) -> bool:
        status = self.text("cuzk-status").strip()
        return "cuzk-status" in self.sections and self.complete and "{" not in status

    def cuzk_proofs(self) -> tuple[str, int | None, int | None]:
        """The source, and cuzk's completed and failed proofs. Only its metrics count GPU faults."""
        totals = dict(_TOTAL.findall(self.text("cuzk-metrics")))
        if totals.keys() == {"completed", "failed"}:
            return "cuzk-metrics", int(totals["completed"]), int(totals["failed"])
        completed = self.cuzk_number("counters", "total_completed")
        return "cuzk-status", completed, self.cuzk_number("counters", "total_failed")

    def own_proofs(self) -> int:
        """How many of the completed proofs were not Curio's."""
        found = _OWN_PROOFS.search(self.text("cuzk-metrics"))
        return int(found[1]) if found else 0

    def cuzk_number(self, group: str, key: str) -> int | None:
        try:
            value = json.loads(self.text("cuzk-status"))[group][key]
        except (ValueError, TypeError, KeyError, RecursionError):
            return None
        return value if isinstance(value, int) and 0 <= value < 2**63 else None


def report_line(report: WorkerReport) -> Line:
    progress = "" if report.progress is None else f" {report.progress:.0%}"
    still = f"last progress {report.seconds_since_progress:.0f} s ago"
    error = f": {report.error}" if report.error else ""
    return "report", f"{report.phase}{progress}, {still}, {report.crashes} crashes{error}"
