"""Checks what the model wants to tell a person against what it was shown.

The first message of a run that holds an invented quote or figure is sent back to be mended. Later
ones go out with such a quote left out and such a figure marked, since silence helps nobody.
"""

from collections.abc import Iterator

from provingfleet.advisor import actions
from provingfleet.advisor.actions import ActionError
from provingfleet.advisor.grounding import Facts, check
from provingfleet.advisor.marking import Row
from provingfleet.advisor.situation import Situation
from provingfleet.api.proposal import MAX_TEXT, CheckedQuote, Explanation
from provingfleet.api.text import one_line, redact

_SHORTEST_QUOTE = 6
_MODELS_OWN = ("your_proposals", "your_notes", "your_text", "second_reading", "error")


class FactCheck:
    """Of one run."""

    def __init__(self) -> None:
        self._facts = Facts()
        self._sent_back = False

    def shown(self, told: Row) -> None:
        self._facts.add(_without_models_words(told))

    def marked(self, text: str) -> str:
        """It is cut before it is marked, so that no figure loses its mark."""
        limit = MAX_TEXT
        while len(result := check(one_line(text, limit), self._facts)[0]) > MAX_TEXT:
            limit -= max(1, (len(result) - MAX_TEXT) // 8)
        return result

    def send_back(self, situation: Situation, *texts: str, quotes: int = 0) -> None:
        """`quotes` is the number of an explanation's that were not found."""
        self._facts.add([text for _, text in _sources(situation)])
        claims = [claim.text for text in texts for claim in check(text, self._facts)[1]]
        faults = [one_line(each, 60) for each in claims[:5]]
        if quotes:
            faults.append(f"{quotes} of the lines in quotes")
        if faults and not self._sent_back:
            self._sent_back = True
            raise ActionError(
                f"Nothing was sent, since you were not shown: {'; '.join(faults)}. Copy quotes and"
                " figures exactly, or leave them out. What you still send is marked as unverified."
            )

    def explanation(self, said: actions.Explain, situation: Situation) -> Explanation:
        sent = {e.name for e in situation.fleet.status.sent_alerts or [] if not e.by_advisor}
        if not sent.issuperset(said.alerts):
            raise ActionError(f"Name only sent alerts: {', '.join(sorted(sent)) or 'none was'}.")
        known = {e.name for e in (*situation.instances, *situation.untracked, *situation.ended)}
        if said.instance is not None and said.instance not in known:
            raise ActionError("There is no such instance. Use a name that you were shown.")
        sources = list(_sources(situation, said.instance, said.cause))
        quotes = [found for each in said.quotes if (found := _find(each, sources))]
        dropped = len(said.quotes) - len(quotes)
        self.send_back(situation, said.cause, said.advice, quotes=dropped)
        return Explanation(
            alerts=sorted(set(said.alerts)),
            instance=said.instance,
            quotes=quotes,
            dropped_quotes=dropped,
            advice=self.marked(said.advice),
        )


def _without_models_words(told: object) -> object:
    if isinstance(told, dict):
        return {k: _without_models_words(v) for k, v in told.items() if k not in _MODELS_OWN}
    return list(map(_without_models_words, told)) if isinstance(told, list) else told


def _sources(
    situation: Situation, blamed: str | None = None, cause: str = ""
) -> Iterator[tuple[str, str]]:
    """Never the model's own words, which would let it quote an invention of an earlier run.

    Machines print the same lines, so those that the message names come first.
    """
    for name in sorted(situation.diagnoses, key=lambda each: (each != blamed, each not in cause)):
        status = situation.diagnoses[name].status
        for each in (*status.quotes, *(status.odd_lines or []), *status.evidence):
            yield f"{name} {each.source}", each.text
        yield f"{name} verdict", status.summary or ""
    fleet = situation.fleet.status
    yield from ((f"alert {e.name}", e.text) for e in fleet.sent_alerts or [] if not e.by_advisor)
    yield from ((f"condition {each.type}", each.message) for each in fleet.conditions)
    for instance in (*situation.instances, *situation.untracked, *situation.ended):
        yield f"{instance.name} status", instance.status.message or ""
    for machine_id, notes in situation.notes.items():
        yield from ((f"note on machine {machine_id}", redact(each)) for each in notes)


def _find(quote: str, sources: list[tuple[str, str]]) -> CheckedQuote | None:
    words = " ".join(quote.split()).removesuffix("…").strip()
    for source, text in sources if len(words) >= _SHORTEST_QUOTE else ():
        if words in " ".join(text.split()):
            return CheckedQuote(source=one_line(source, 64), text=words)
    return None
