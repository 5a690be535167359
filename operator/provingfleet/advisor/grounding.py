"""Checks the quotes and figures in a model's text against what the model was shown.

It finds what was invented or worked out. It cannot tell whether a true figure is said of the
right thing, and it does not read numbers that are spelt as words.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from provingfleet.api.text import clean

MARK = "[unverified]"

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?"
    r"|Sep(?:t|tember)?|Oct(?:ober)?|(?:Nov|Dec)(?:ember)?)\b"
)
_DAY = r"\d\d?(?:st|nd|rd|th)?\b"
_FIGURE = re.compile(
    r"(?P<date>\d{4}-\d\d-\d\d)(?:T(?=\d))?"
    r"|(?P<time>\d\d?:\d\d(?::\d\d)?)(?:\.\d+)?(?:Z|\+00:00)?"
    rf"|(?P<day>\b{_MONTH} {_DAY}|\b{_DAY} {_MONTH})"
    r"|(?P<name>(?<![\w-])(?!USD\d)[^\W\d][\w-]{0,252}?\d(?:[\w-]{0,252}\w)?)"
    r"|(?P<before>(?:US)?\$ ?|\bUSD ?)?"
    r"(?P<number>\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?|(?<![\w.])\.\d+)"
    r"(?P<after> ?%| percent\b| dollars?\b| USD\b| ?\$(?!\d)| cents?\b|[A-Za-z]{1,5}\b)?"
)
# A quote that is not closed runs to the end of its line.
_QUOTE = re.compile(
    r'(?<!\w)"[^"]*"?|\u201c[^\u201d]*\u201d?|`+[^`]*`*'
    r"|(?<!\w)['\u2018](?=\S).*?(?:['\u2019](?!\w)|$)"
)
_QUOTE_MARKS = "\"'`\u2018\u2019\u201c\u201d"
_LIST_NUMBER = re.compile(r"[\s#*]*\d{1,2}[.)](?=\s)")
_COMMAND = re.compile(r"(?:\$ )?(?:kubectl|provingfleet|helm|vastai) ")
_FIELD = re.compile(r"\.?[a-z]\w*(?:\.\w+)+")
_MONEY_KEY = re.compile(r"dollars|cost|credit|price", re.IGNORECASE)
_FENCE = "```"
_ROUNDING = 0.05
"""A figure may be rounded, by this share at most."""
_WORDS_AHEAD = 2
"""What follows a word can still change how it is read, as in `5 dollars`."""

_Unit = Literal["dollars", "percent", "plain"]


@dataclass(frozen=True, slots=True)
class Claim:
    """A quote or a figure in a model's text."""

    kind: Literal["quote", "figure"]
    text: str


class Facts:
    """What a model was shown: texts, or values of JSON.

    A number counts as money if it is written with `$`, or if a key above it names dollars, a cost,
    a price or the credit. Never add what the model itself wrote, such as an error that repeats it.
    """

    def __init__(self, *shown: object) -> None:
        self._texts: set[str] = set()
        self._keys: set[str] = set()
        self._words: set[str] = set()
        self._numbers: dict[_Unit, set[float]] = {
            "dollars": set(),
            "percent": set(),
            "plain": set(),
        }
        for each in shown:
            self.add(each)

    def add(self, shown: object, *, money: bool = False) -> None:
        if isinstance(shown, Mapping):
            for key, value in shown.items():
                self._keys.add(_bare(str(key)))
                self.add(str(key))
                self.add(value, money=money or bool(_MONEY_KEY.search(str(key))))
        elif isinstance(shown, list | tuple):
            for each in shown:
                self.add(each, money=money)
        elif isinstance(shown, int | float) and not isinstance(shown, bool):
            self._add_number(abs(shown), "dollars" if money else "plain")
        elif isinstance(shown, str):
            self._add_text(shown)

    def holds_quote(self, quote: str) -> bool:
        """Case, spacing and closing punctuation may differ, and `...` may stand for a gap."""
        words = _plain(quote).strip(f"{_QUOTE_MARKS} .,;:!?")
        if _FIELD.fullmatch(words):
            parts = {_bare(each) for each in words.split(".")} - {"spec", "status"}
            if parts <= self._keys:
                return True
        pieces = [each.strip() for each in re.split(r"\.\.\.|\u2026", words)]
        return any(_in_order(pieces, each) for each in self._texts)

    def holds_figure(self, figure: re.Match[str]) -> bool:
        if not figure["number"]:
            return _word(figure) in self._words
        value, step, unit = _number(figure)
        slack = min(step / 2, value * _ROUNDING) + 1e-9
        return any(abs(each - value) <= slack for each in self._numbers[unit])

    def _add_text(self, text: str) -> None:
        self._texts.add(_plain(text))
        for figure in _FIGURE.finditer(text):
            if figure["number"]:
                value, _, unit = _number(figure)
                self._add_number(value, unit)
                continue
            self._words.add(word := _word(figure))
            if figure["time"]:
                self._words.add(word[:5])
            elif figure["date"]:
                self._words.add(word[5:])
                self._numbers["plain"].add(int(word[:4]))
            elif figure["name"]:  # Such as the id in `vast-123`, or the model in `RTX4090`.
                parts = re.findall(r"(?<!\d)\d{3,18}$", word)
                self._numbers["plain"].update(map(int, parts))

    def _add_number(self, value: float, unit: _Unit) -> None:
        self._numbers[unit].add(value)
        self._numbers["plain"].add(value)
        if unit == "plain" and 0 < value < 1:
            self._numbers["percent"].add(value * 100)


class Marker:
    """Puts `MARK` after each claim that the facts do not hold, in text that arrives in pieces.

    What it gives back is clean, and is the same however the text was cut.
    """

    def __init__(self, facts: Facts) -> None:
        self.unfounded: list[Claim] = []
        self._facts = facts
        self._pending = ""
        self._line_begun = False
        self._fenced = False

    def feed(self, piece: str) -> str:
        """What can be shown now. It holds back the last words, and a quote that is still open."""
        *lines, rest = (self._pending + piece).split("\n")
        shown = "".join(self._end_line(each) + "\n" for each in lines)
        cut = 0 if self._whole_line(clean(rest)) else self._safe_cut(rest)
        self._pending = rest[cut:]
        if cut:
            shown += self._mark(clean(rest[:cut]))
            self._line_begun = True
        return shown

    def finish(self) -> str:
        """What was held back. The marker can then take another text."""
        shown = self._end_line(self._pending)
        self._pending, self._fenced = "", False
        return shown

    def _end_line(self, line: str) -> str:
        line = clean(line)
        if not self._whole_line(line):
            line = self._mark(line)
        elif line.lstrip().startswith(_FENCE) and not re.search(r"[\s\d]", line.strip()):
            self._fenced = not self._fenced
        elif not self._quoted(quote := line.strip().lstrip("> ")):
            line = self._mark(line) if _is_command(quote) else line + self._note("quote", quote)
        self._line_begun = False
        return line

    def _whole_line(self, line: str) -> bool:
        """Whether Markdown sets all of it off as a quote."""
        return not self._line_begun and (self._fenced or line.lstrip().startswith((">", _FENCE)))

    def _safe_cut(self, text: str) -> int:
        if clean(text) != text:  # An escape is dropped whole, when its line has ended.
            return 0
        starts = [each.start() for each in re.finditer(r"(?<!\S)\S", text)]
        spans = [each.span() for pattern in (_QUOTE, _FIGURE) for each in pattern.finditer(text)]
        free = (
            at for at in reversed(starts[:-_WORDS_AHEAD]) if not any(a < at < b for a, b in spans)
        )
        cut = next(free, 0)
        return cut if text[:cut].strip() else 0

    def _mark(self, text: str) -> str:
        numbered = None if self._line_begun else _LIST_NUMBER.match(text)
        shown, at = "", 0
        for claim, held in self._claims(text, numbered.end() if numbered else 0):
            if not held:
                kind: Literal["quote", "figure"] = "quote" if claim.re is _QUOTE else "figure"
                shown += text[at : claim.end()] + self._note(kind, claim[0])
                at = claim.end()
        return shown + text[at:]

    def _claims(self, text: str, at: int) -> Iterator[tuple[re.Match[str], bool]]:
        """A command to run is no quote, but the names and figures in it are checked."""
        quotes = [each for each in _QUOTE.finditer(text, at) if not _is_command(each[0])]
        for quote in (*quotes, None):
            for figure in _FIGURE.finditer(text, at, quote.start() if quote else len(text)):
                yield figure, self._facts.holds_figure(figure)
            if quote:
                yield quote, self._quoted(quote[0])
                at = quote.end()

    def _quoted(self, quote: str) -> bool:
        """A figure alone in quotation marks is judged as a figure."""
        words = quote.strip(f"{_QUOTE_MARKS} ")
        if figure := _FIGURE.fullmatch(words):
            return self._facts.holds_figure(figure)
        return not words or self._facts.holds_quote(words)

    def _note(self, kind: Literal["quote", "figure"], text: str) -> str:
        self.unfounded.append(Claim(kind, text.strip()))
        return f" {MARK}"


def check(text: str, facts: Facts) -> tuple[str, list[Claim]]:
    """The text with `MARK` after each quote or figure that the facts do not hold, and those."""
    marker = Marker(facts)
    return marker.feed(text) + marker.finish(), marker.unfounded


def _is_command(quote: str) -> bool:
    return bool(_COMMAND.match(quote.lstrip(_QUOTE_MARKS)))


def _plain(text: str) -> str:
    return " ".join(text.replace("\u2019", "'").casefold().split())


def _bare(key: str) -> str:
    return key.replace("_", "").casefold()


def _in_order(pieces: list[str], text: str) -> bool:
    """No piece may begin or end within a word or a number of the text."""
    at = 0
    for piece in filter(None, pieces):
        whole = re.compile(rf"(?<!\w)(?<!\d\.){re.escape(piece)}(?!\w|(?<=\d)\.\d)")
        if piece not in text or not (found := whole.search(text, at)):
            return False
        at = found.end()
    return True


def _word(figure: re.Match[str]) -> str:
    """A date, a time or a name, in one spelling."""
    if time := figure["time"]:
        return time if time[2] == ":" else f"0{time}"
    if day := figure["day"]:
        month = next(n for n, name in enumerate(_MONTHS, 1) if name in day.casefold())
        return f"{month:02}-{int(''.join(filter(str.isdecimal, day))):02}"
    return (figure["date"] or figure["name"]).casefold()


def _number(figure: re.Match[str]) -> tuple[float, float, _Unit]:
    """Its value, the size of its last digit, and its unit."""
    digits, after = figure["number"].replace(",", ""), (figure["after"] or "").strip()
    scale = {"k": 1000, "cent": 0.01, "cents": 0.01}.get(after, 1)
    unit: _Unit = "percent" if after in ("%", "percent") else "plain"
    if figure["before"] or after.removesuffix("s") in ("$", "USD", "dollar", "cent"):
        unit = "dollars"
    return float(digits) * scale, 10.0 ** -len(digits.partition(".")[2]) * scale, unit
