"""Durations, sizes and percentages, spelt as in Kubernetes or as people write them."""

import re
from datetime import timedelta
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, PlainSerializer, WithJsonSchema

MAX_LENGTH = 32
_DAYS = r"[0-9]{1,4}(\.[0-9]{1,3})?d"
_PART = r"([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h))"
DURATION_PATTERN = rf"^(0|({_DAYS}|{_PART}){_PART}{{0,3}})$"
QUANTITY_PATTERN = r"^[0-9]{1,7}(\.[0-9]{1,6})? ?[MGTmgt][Ii]?[Bb]?$"
PERCENT_PATTERN = r"^(100|[0-9]{1,2})%$"

_DURATION_ADVICE = "write a duration such as 90s, 15m or 1h30m; days come first, as in 1d12h"
_QUANTITY_ADVICE = "write a size with its unit, such as 250Gi, 256GB or 12.5G"
_PERCENT_ADVICE = "write a whole percentage from 0% to 100%"
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_POWERS = {"M": 2, "G": 3, "T": 4}


def parse_duration(text: object) -> timedelta:
    """Read `90s`, `1h30m` or `1.5d`."""
    if isinstance(text, timedelta):
        return text
    if not isinstance(text, str) or not _matches(DURATION_PATTERN, text):
        raise ValueError(_DURATION_ADVICE)
    parts = re.findall(r"([0-9.]+)(ms|s|m|h|d)", text)
    return timedelta(seconds=sum(float(number) * _SECONDS[unit] for number, unit in parts))


def format_duration(span: timedelta) -> str:
    """Write a duration as `parse_duration` reads it, to the millisecond."""
    rest = max(0, round(span.total_seconds() * 1000))
    text = ""
    for unit, size in (("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)):
        count, rest = divmod(rest, size)
        if count:
            text += f"{count}{unit}"
    return text or "0s"


def cel_duration(field: str) -> str:
    """A CEL expression for the value of a `Duration` field. CEL's `duration()` knows no days."""
    days, rest = f"{field}.split('d')[0]", f"{field}.split('d')[1]"
    # The API server can put no bound on the cost of `string(n) + 'ms'`, and so would refuse it.
    without_days = f"'%dms%s'.format([int(double({days}) * 86400000.0 + 0.5), {rest}])"
    return f"duration({field}.contains('d') ? {without_days} : {field})"


def roughly(span: timedelta) -> str:
    """A duration for a message: whole seconds, or whole minutes from ten minutes up."""
    seconds = span.total_seconds()
    step = 60 if seconds >= 600 else 1
    return format_duration(timedelta(seconds=round(seconds / step) * step))


def to_bytes(quantity: str) -> float:
    """The size of a valid `Quantity`."""
    number, power, base = _split(quantity)
    return float(number * base**power)


def nominal_gigabytes(quantity: str) -> float:
    """The size as hardware is sold, where a `24G` card and a `24Gi` card are one card."""
    number, power, base = _split(quantity)
    return float(number * base ** (power - 3))


def fraction(percent: str) -> float:
    """`20%` as 0.2."""
    return int(percent.removesuffix("%")) / 100


def _as_in_kubernetes(quantity: str) -> str:
    """Normalise `250 GB` to `250G`, so that a change of spelling replaces no machine."""
    return quantity.upper().replace(" ", "").removesuffix("B").replace("I", "i")


def _split(quantity: str) -> tuple[float, int, int]:
    quantity = _as_in_kubernetes(quantity)
    decimal = quantity.removesuffix("i")
    return float(decimal[:-1]), _POWERS[decimal[-1]], 1000 if decimal == quantity else 1024


def _matches(pattern: str, text: str) -> bool:
    return len(text) <= MAX_LENGTH and re.fullmatch(pattern, text) is not None


def _spelt(pattern: str, advice: str) -> AfterValidator:
    def check(text: str) -> str:
        if not _matches(pattern, text):
            raise ValueError(advice)
        return text

    return AfterValidator(check)


def _schema(pattern: str, advice: str) -> WithJsonSchema:
    # A CEL rule in place of `pattern`, so that the refusal says how to spell the value.
    rule = {"rule": f"self.matches(r'{pattern}')", "message": advice}
    return WithJsonSchema(
        {"type": "string", "maxLength": MAX_LENGTH, "x-kubernetes-validations": [rule]}
    )


Duration = Annotated[
    timedelta,
    BeforeValidator(parse_duration),
    PlainSerializer(format_duration, return_type=str, when_used="json"),
    _schema(DURATION_PATTERN, _DURATION_ADVICE),
]
Quantity = Annotated[
    str,
    _spelt(QUANTITY_PATTERN, _QUANTITY_ADVICE),
    AfterValidator(_as_in_kubernetes),
    _schema(QUANTITY_PATTERN, _QUANTITY_ADVICE),
]
Percent = Annotated[
    str, _spelt(PERCENT_PATTERN, _PERCENT_ADVICE), _schema(PERCENT_PATTERN, _PERCENT_ADVICE)
]
