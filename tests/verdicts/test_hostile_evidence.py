"""Whatever a host sends, the Diagnosis is small, clean and free of secrets, and has a way out."""

import json
import unicodedata
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from provingfleet.api.diagnosis import DiagnosisStatus
from provingfleet.api.evidence import SECTIONS, Evidence, HostEvidence, SshFault
from provingfleet.api.worker import WorkerPhase, WorkerReport
from provingfleet.policy.verdicts import diagnose
from tests.support.verdicts import failing, host, mins, processes, prover, ready, rental, young

SECRET = "c0rrect-h0rse"
PIECES = (
    *(SECRET, "c0rrect\x1b[0m-h0rse", "\x1b]0;title\x07", "\u202e", "\ud800", "\0", "\n", "\r"),
    *("Killed", "Cannot keepalive", " closed", "oom_kill 1", "limit " + "9" * 5000, "[" * 5000),
    *('{"counters": {"total_failed": 1e999}}', '{"memory": []}', "1 99999999999999 1 curio"),
)
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=20), max_size=6).map("".join)
reports = st.builds(
    WorkerReport,
    phase=st.sampled_from(WorkerPhase),
    progress=st.none() | st.floats(0, 1),
    seconds_since_progress=st.floats(0, 3e8),
    crashes=st.integers(0, 10**6),
    error=texts,
)
hosts = st.builds(
    HostEvidence,
    report=st.none() | reports,
    sections=st.dictionaries(st.sampled_from(SECTIONS) | texts, texts, max_size=6),
    truncated=st.booleans(),
)
statuses = st.sampled_from(["running", "running", "loading", "exited", "offline", None]) | texts
evidences = st.builds(
    ready,
    age=st.floats(0, 10**5),
    rental=st.builds(rental, statuses, status_message=texts),
    host=st.none() | hosts,
    prover=st.none()
    | st.builds(prover, live=st.booleans(), recent_failures=st.integers(0, 30), last_error=texts),
    vast_logs=texts,
    was_ready=st.booleans(),
    curio_known=st.booleans(),
    peers_reach_cluster=st.booleans(),
)


def check(found: DiagnosisStatus) -> None:
    stored = json.dumps(found.model_dump(mode="json", by_alias=True))
    assert len(stored) < 27_000
    assert SECRET[:9] not in stored
    assert SECRET[-9:] not in stored
    excerpts = (*found.quotes, *found.evidence, *(found.odd_lines or []))
    shown = "".join(each.source + each.text for each in excerpts)
    odd = {c for c in shown if unicodedata.category(c) in ("Cc", "Cs") or c == "\u202e"}
    assert odd <= {"\n", "\t"}
    assert found.condemns == (found.remedy is not None)


@given(evidences)
def test_any_evidence_gives_a_safe_diagnosis(evidence: Evidence) -> None:
    check(diagnose(evidence, [SECRET]))


@pytest.mark.parametrize(
    "unit", ["😀", '"\\', "Killed 😀" * 60 + "\n", f"{SECRET} ", "\x1b]", "://a:", "eyJ-", " "]
)
def test_a_flood_in_every_source_stays_bounded(unit: str) -> None:
    flood = unit * (100_000 // len(unit))
    text = f"{flood}\n{flood[: len(unit) * (9000 // len(unit))]}"
    flooded = host(WorkerPhase.FAILED, error=text, **dict.fromkeys(SECTIONS, text))
    machine = rental(status_message=text)
    check(diagnose(failing(text, host=flooded, vast_logs=text, rental=machine), [SECRET]))


@given(hosts, st.booleans())
def test_a_waiting_worker_is_never_condemned(sent: HostEvidence, was_ready: bool) -> None:
    report = replace(sent.report or host().report, phase=WorkerPhase.WAITING)
    evidence = young(10**5, host=replace(sent, report=report), was_ready=was_ready)
    assert not diagnose(evidence, ()).condemns


@pytest.mark.parametrize("state", ["running", "loading", "created", "exited", "offline", "new"])
@pytest.mark.parametrize("was_ready", [True, False])
@pytest.mark.parametrize("peers", [True, False])
def test_a_day_without_a_report_or_a_proof_condemns_or_opens_the_breaker(
    state: str, was_ready: bool, peers: bool
) -> None:
    day = mins(1440)
    contacts = [
        {},
        {"host": HostEvidence(report=None)},
        {"host": HostEvidence(report=None, truncated=True)},
        *({"ssh_fault": each, "ssh_failures": 99, "unreachable_for": day} for each in SshFault),
    ]
    for contact in contacts:
        evidence = young(1440, rental=rental(state), vast_unchanged_for=day, **contact)
        evidence = replace(
            evidence, was_ready=was_ready, peers_answer=peers, peers_reach_cluster=peers
        )
        found = diagnose(evidence, ())
        assert found.condemns or (found.domain == "Operator" and not peers), contact


@pytest.mark.parametrize("phase", sorted(set(WorkerPhase) - {WorkerPhase.WAITING}))
@pytest.mark.parametrize("still", [0, 1440])
def test_a_day_in_any_phase_without_a_proof_condemns(phase: WorkerPhase, still: int) -> None:
    sent = host(phase, still=still, processes=processes("cuzk", "curio", age=86_000))
    assert diagnose(young(1440, host=sent), ()).condemns


def test_a_secret_that_is_a_plain_word_does_not_change_the_verdict() -> None:
    assert diagnose(ready(curio_known=False, prover=None), ["curio", "cuzk"]).verdict == "Healthy"


def test_a_long_quote_keeps_its_start_and_its_end() -> None:
    found = diagnose(failing(f"task 7: {'wrapped: ' * 300}self-check FAILED"), ())
    assert found.quotes[-1].text.startswith("task 7")
    assert found.quotes[-1].text.endswith("self-check FAILED")
