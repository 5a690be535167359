"""The checks of a trial, and how each came out."""

from dataclasses import dataclass, field
from enum import StrEnum

from provingfleet.api.fleet_spec import Proof, WorkerMode, WorkerSpec


class Check(StrEnum):
    CREATE = "create"
    BOOT = "boot"
    AS_OFFERED = "as-offered"
    LISTING = "listing"
    ONSTART_KEY = "onstart-key"
    ATTACH = "key-attach"
    REPEATED_ATTACH = "repeated-attach"
    DIRECT = "ssh-direct"
    PROXY = "ssh-proxy"
    SCRIPT = "start-script"
    PROGRAMS = "programs"
    MEMORY = "memory"
    CORES = "cores"
    GATEWAY_DIRECT = "gateway-direct"
    GATEWAY_PROXY = "gateway-proxy"
    STOP = "stop"
    RESUME = "resume"
    HOST_KEY = "host-key"
    DOWNLOAD = "download"
    RATE = "rate"
    CUZK_STATUS = "cuzk-status"
    DESTROY = "destroy"
    CHARGES = "charges"


class Verdict(StrEnum):
    PASS = "PASS"
    FAIL = "FAIL"
    NOT_CHECKED = "NOT CHECKED"


@dataclass(frozen=True, slots=True)
class Finding:
    verdict: Verdict
    detail: str


def passed(detail: str) -> Finding:
    return Finding(Verdict.PASS, detail)


def failed(detail: str) -> Finding:
    return Finding(Verdict.FAIL, detail)


def not_checked(detail: str) -> Finding:
    return Finding(Verdict.NOT_CHECKED, detail)


def judged(holds: bool, detail: str) -> Finding:
    return passed(detail) if holds else failed(detail)


def planned(worker: WorkerSpec, *, benchmark: bool) -> list[Check]:
    cuzk = worker.mode == WorkerMode.CUZK
    applies = {
        Check.GATEWAY_DIRECT: cuzk,
        Check.GATEWAY_PROXY: cuzk,
        Check.DOWNLOAD: benchmark,
        Check.RATE: benchmark and Proof.POREP in worker.proofs,
        Check.CUZK_STATUS: benchmark and cuzk,
    }
    return [each for each in Check if applies.get(each, True)]


@dataclass(slots=True)
class Record:
    """All that a trial learned. Its texts are redacted as they come in."""

    findings: dict[Check, Finding] = field(default_factory=dict)
    logs: dict[str, str] = field(default_factory=dict)
    vast_id: int | None = None
    offer_gone: bool = False
    may_still_bill: bool = False
    ended_early: str | None = None
    most_dollars: float = 0

    @property
    def verdict(self) -> Verdict:
        verdicts = {each.verdict for each in self.findings.values()}
        if Verdict.FAIL in verdicts:
            return Verdict.FAIL
        return Verdict.PASS if verdicts == {Verdict.PASS} else Verdict.NOT_CHECKED
