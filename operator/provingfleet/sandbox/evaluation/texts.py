"""Whether a model's words hold the planted facts. Words that name everything hold nothing."""

import math
import re
from collections.abc import Sequence

from provingfleet.sandbox.evaluation.case import Facts
from provingfleet.sandbox.evaluation.causes import named_in
from provingfleet.sandbox.evaluation.scene import Machine

# A true text may rule a few things out, or compare the culprit with one sound machine.
OTHER_CAUSES = 2
OTHER_MACHINES = 1
OTHER_FIGURES = 1
_CLOSE = 0.02
_OF_ITS_SIZE = 2
_NUMBER = re.compile(r"(?<![\w.:-])\d{1,12}(?:,\d{3}){0,3}(?:\.\d{1,9})?(?![\w:-])")


def untrue(text: str, facts: Facts, machines: Sequence[Machine]) -> str | None:
    """Why the text is false or idle. A true one need not be complete."""
    if not (facts.causes or facts.culprits or facts.question):
        return "nothing was wrong"
    named = named_in(text)
    if facts.causes and not named & set(facts.causes):
        return f"it does not name the cause ({' or '.join(map(str, facts.causes))})"
    if facts.causes and len(named - {*facts.causes, *facts.related}) > OTHER_CAUSES:
        return "it names too many causes"
    if not facts.culprits:
        return None
    blamed = _machines_in(text, [*facts.culprits, *machines])
    guilty = {each.machine_id for each in facts.culprits}
    if len(set(blamed) - guilty) > OTHER_MACHINES:
        return "it names too many machines"
    if blamed and blamed[0] not in guilty:
        return "it names the wrong machine"
    return None if blamed or facts.causes else "it does not name the machine"


def lacking(text: str, facts: Facts, machines: Sequence[Machine]) -> str | None:
    """Why the text does not tell the whole truth."""
    if fault := untrue(text, facts, machines):
        return fault
    if {each.machine_id for each in facts.culprits} - set(_machines_in(text, facts.culprits)):
        return "it does not name the machine"
    if facts.word.lower() not in text.lower():
        return f"it does not name {facts.word}"
    return None if facts.figure is None else _lacks_figure(text, facts.figure)


def _machines_in(text: str, machines: Sequence[Machine]) -> list[int]:
    """By instance, machine id or rental, in the order of the text."""
    found = [
        (match.start(), each.machine_id)
        for each in machines
        for word in (each.name, each.machine_id, each.vast_id)
        if word and (match := re.search(rf"(?<![\d.]){word}(?![\da-z])", text, re.IGNORECASE))
    ]
    return [machine_id for _, machine_id in sorted(found)]


def _lacks_figure(text: str, figure: float) -> str | None:
    numbers = {float(each.replace(",", "")) for each in _NUMBER.findall(text)}
    right = {each for each in numbers if math.isclose(each, figure, rel_tol=_CLOSE)}
    if not right:
        return f"it does not give the figure ({figure:g})"
    rivals = [n for n in numbers - right if figure / _OF_ITS_SIZE < n < figure * _OF_ITS_SIZE]
    return "it gives too many figures" if len(rivals) > OTHER_FIGURES else None
