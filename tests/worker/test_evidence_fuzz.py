"""No reply of a host can crash the parser or the rules, or pass their size limits."""

import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from provingfleet.api.evidence import HostEvidence
from provingfleet.api.worker import WorkerPhase
from provingfleet.clients.worker_wire import (
    MAX_ERROR_CHARS,
    MAX_REPORT_CHARS,
    MAX_SECTION_CHARS,
    REPORT,
    SECTIONS,
    parse_report,
    parse_sections,
)
from tests.support.workers import diagnose

names = st.sampled_from((REPORT, *SECTIONS))
any_text = st.text(st.characters(exclude_categories=()), max_size=40)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | any_text,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(any_text, inner, max_size=2),
    max_leaves=3,
)
FIELDS = ("progress", "secondsSinceProgress", "proofsPerHour", "crashes", "error", "configDigest")
reports = st.fixed_dictionaries(
    {"phase": st.sampled_from(WorkerPhase) | values}, optional=dict.fromkeys(FIELDS, values)
).map(json.dumps)
lines = (
    st.binary(max_size=40)
    | names.map(lambda name: f"## {name}".encode())
    | st.binary(max_size=40).map(b"|".__add__)
    | values.map(lambda value: f"|{json.dumps(value)}".encode())
    | reports.map(lambda report: f"## {REPORT}\n|{report}\n## curio".encode())
)


@given(st.lists(lines, max_size=12).map(b"\n".join))
@example(b"## cuzk\n" + b"|\xff\x1b[\n" * 100_000)
def test_any_reply_gives_bounded_sections_and_a_finding_that_can_be_stored(reply):
    sections = parse_sections(reply)
    assert set(sections) <= {REPORT, *SECTIONS}
    assert all(len(text) <= MAX_SECTION_CHARS for text in sections.values())
    report = parse_report(sections.pop(REPORT, ""))
    finding = diagnose(HostEvidence(report=report, sections=sections))
    assert finding.verdict and len(finding.model_dump_json().encode()) < 32_000


@given(reports | any_text)
@example('{"phase": "Running", "crashes": 1e999, "progress": NaN, "error": "\\ud800"}')
@example('{"phase": "Running", "proofsPerHour": 1' + "0" * 400 + "}")
@example("[" * 4000)
def test_any_report_is_refused_or_within_range(text):
    if report := parse_report(text):
        assert report.progress is None or 0 <= report.progress <= 1
        assert report.proofs_per_hour is None or 1 <= report.proofs_per_hour <= 500
        assert 0 <= report.seconds_since_progress < 10**9 and 0 <= report.crashes <= 10**6
        assert len(report.error.encode().decode()) <= MAX_ERROR_CHARS


@given(st.dictionaries(names, st.lists(st.text(max_size=20) | names.map("## {}".format))))
def test_no_log_line_can_open_a_section(logs):
    texts = {name: "\n".join(log) for name, log in logs.items()}
    reply = "Welcome to vast.ai.\n" + "".join(
        f"## {name}\n|" + text.replace("\n", "\n|") + "\n" for name, text in texts.items()
    )
    assert parse_sections(reply.encode()) == texts


@pytest.mark.parametrize(("extra", "read"), [(0, True), (1, False)])
def test_a_report_past_its_size_is_refused(extra, read):
    text = '{"phase": "Running"}'.ljust(MAX_REPORT_CHARS + extra)
    assert (parse_report(text) is not None) == read
