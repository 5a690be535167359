"""The Diagnoses that have been made."""

from collections.abc import Sequence

from provingfleet.advisor.briefing import Row, row
from provingfleet.advisor.lookups.sources import Reading, when
from provingfleet.api.base import FLEET_LABEL
from provingfleet.api.diagnosis import Diagnosis, Excerpt, Verdict

_MOST, _MOST_OF_ONE = 20, 3
_MOST_QUOTES, _MOST_SOURCES = 5, 24
_EVIDENCE_CHARS = 12_000


async def diagnoses(reading: Reading, instance: str | None) -> Row:
    fleets = {each.name: each.spec.fleet for each in reading.every_instance}
    found = [
        each
        for each in await reading.sources.cluster.list(Diagnosis)
        if each.status.verdict
        and reading.covers(fleets.get(each.spec.instance, each.metadata.labels.get(FLEET_LABEL)))
        and (not instance or instance in (each.spec.instance, str(each.status.vast_id)))
    ]
    found.sort(key=lambda each: each.status.finished_at or reading.now, reverse=True)
    if instance:
        shown = found[:_MOST_OF_ONE]
    else:
        found = list({each.spec.instance: each for each in reversed(found)}.values())[::-1]
        fine = Verdict.HEALTHY, Verdict.STARTING
        shown = sorted(found, key=lambda each: each.status.verdict in fine)[:_MOST]
    with_logs = instance and shown and reading.sources.logs
    return row(
        count=len(found),
        note=None if found else "None is kept. The history has older verdicts.",
        diagnoses=[_diagnosis(reading, each) for each in shown],
        evidence_of_the_newest=_tails(reading, shown[0].status.evidence) if with_logs else None,
    )


def _diagnosis(reading: Reading, diagnosis: Diagnosis) -> Row:
    status = diagnosis.status
    return row(
        instance=diagnosis.spec.instance,
        at=when(status.finished_at),
        verdict=status.verdict,
        cause=status.cause,
        fault_lies_in=status.domain,
        remedy=status.remedy,
        summary=reading.data(status.summary),
        quotes=[reading.data(each.text, 300) for each in status.quotes[:_MOST_QUOTES]],
        odd_lines=[reading.data(each.text, 300) for each in status.odd_lines or ()][:_MOST_QUOTES],
    )


def _tails(reading: Reading, evidence: Sequence[Excerpt]) -> list[Row]:
    """The end of each source. Short ones leave their share to the long ones."""
    sources = sorted(evidence[:_MOST_SOURCES], key=lambda each: len(each.text))
    left, tails = _EVIDENCE_CHARS, []
    for index, each in enumerate(sources):
        text = reading.hide(each.text)[-(left // (len(sources) - index)) :]
        left -= len(text)
        tails.append({"source": each.source[:64], "data": text})
    return tails
