"""Picks the rules that apply to the evidence, and turns their conclusion into a status.

The status is redacted and cut to a bounded size here, so no rule has to do either.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace

from provingfleet.api.diagnosis import DiagnosisStatus, Excerpt, Remedy
from provingfleet.api.evidence import LOGS, Evidence
from provingfleet.api.text import one_line, redact
from provingfleet.api.worker import WorkerPhase
from provingfleet.policy.verdicts.attribution import domain_of
from provingfleet.policy.verdicts.conclusion import Conclusion, Line
from provingfleet.policy.verdicts.host import Host, report_line
from provingfleet.policy.verdicts.odd_lines import SOURCES, odd_lines
from provingfleet.policy.verdicts.prover import prover_line
from provingfleet.policy.verdicts.rules.access import HELD_BACK
from provingfleet.policy.verdicts.rules.rental import by_contract, hardware_line, not_up, state_line
from provingfleet.policy.verdicts.rules.running import running
from provingfleet.policy.verdicts.rules.silence import contact_line, without_report
from provingfleet.policy.verdicts.rules.startup import not_running
from provingfleet.policy.verdicts.signatures import MAX_TEXT_CHARS, tail

# These sizes are bytes of JSON. With every source full, a status stays under 27,000.
_LOG_BYTES = 1900
_CHECK_BYTES = 800
_QUOTE_BYTES = 400
_QUOTES = 6


def diagnose(evidence: Evidence, secrets: Iterable[str] = ()) -> DiagnosisStatus:
    """Give the verdict on the evidence.

    The rules read the text before it is redacted. A secret may be a word such as `curio`, and
    redacting that first would hide the lines that they look for.
    """
    secrets = tuple(secrets)
    host = Host.of(evidence.host) if evidence.host else Host({}, complete=False)
    conclusion = _rule(evidence, host)
    # Redacted whole, since one line of a private key does not look like a secret.
    logs = {name: redact(host.text(name), secrets) for name in SOURCES}
    odd = odd_lines(logs, conclusion.quotes)
    return DiagnosisStatus(
        verdict=conclusion.verdict,
        cause=conclusion.cause and conclusion.cause.value,
        domain=domain_of(conclusion, evidence),
        cluster_side=conclusion.cluster_side,
        remedy=conclusion.remedy,
        summary=_summary(conclusion, secrets),
        quotes=[_quote(line, secrets) for line in list(dict.fromkeys(conclusion.quotes))[:_QUOTES]],
        odd_lines=[_quote(line, secrets) for line in odd] or None,
        evidence=[
            _excerpt(line, secrets) for line in _evidence_lines(evidence, host) if line[1].strip()
        ],
    )


def _rule(evidence: Evidence, host: Host) -> Conclusion:
    if conclusion := by_contract(evidence):
        return conclusion
    report = evidence.host.report if evidence.host else None
    if report is None:
        up = evidence.rental.running or evidence.rental.offline
        return without_report(evidence) if up else not_up(evidence)
    rules = running if report.phase == WorkerPhase.RUNNING else not_running
    conclusion = rules(evidence, report, host)
    if evidence.newer_peer_works and conclusion.cause in HELD_BACK:
        summary = f"{conclusion.summary} A newer worker gets through."
        return replace(
            conclusion, summary=summary, remedy=Remedy.RESTART, cluster_side=False, domain=None
        )
    return conclusion


def _summary(conclusion: Conclusion, secrets: tuple[str, ...]) -> str:
    if not conclusion.url:
        return conclusion.summary
    return f"{conclusion.summary} It cannot reach {redact(conclusion.url, secrets)}."


def _evidence_lines(evidence: Evidence, host: Host) -> Iterator[Line]:
    yield "vast", f"{state_line(evidence.rental)[1]}\n{hardware_line(evidence.rental)[1]}"
    yield "vast-logs", tail(evidence.vast_logs)
    yield contact_line(evidence)
    source, row = prover_line(evidence)
    yield source, f"{row}\n{evidence.prover.last_error if evidence.prover else ''}"
    if evidence.host and evidence.host.report:
        yield report_line(evidence.host.report)
    yield from host.sections.items()


def _quote(line: Line, secrets: tuple[str, ...]) -> Excerpt:
    """Cut a long line in the middle, since its time is at the start and its error at the end."""
    source, text = line
    text = one_line(redact(text[:MAX_TEXT_CHARS], secrets), MAX_TEXT_CHARS)
    if _size(text) > _QUOTE_BYTES:
        text = f"{_start(text, _QUOTE_BYTES // 3)} … {_end(text, _QUOTE_BYTES * 2 // 3 - 8)}"
    return Excerpt(source=source, text=text)


def _excerpt(line: Line, secrets: tuple[str, ...]) -> Excerpt:
    source, text = line
    text = redact(text[:MAX_TEXT_CHARS], secrets).strip()
    is_log = source in LOGS or source == "vast-logs"
    return Excerpt(
        source=source, text=_end(text, _LOG_BYTES) if is_log else _start(text, _CHECK_BYTES)
    )


def _size(text: str) -> int:
    return len(json.dumps(text))


def _start(text: str, size: int) -> str:
    text = text[:size]
    while (actual := _size(text)) > size:
        text = text[: len(text) * size // actual]
    return text


def _end(text: str, size: int) -> str:
    return _start(text[-size:][::-1], size)[::-1]
