"""Durations, sizes and percentages. What the API server stores, the operator must read."""

import math
import re
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from provingfleet.api import units
from provingfleet.api.crds import RULES, schema
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import WorkerSpec
from provingfleet.api.units import Duration, Percent, Quantity, format_duration, parse_duration

SPEC = schema(ProvingFleet)["properties"]["spec"]["properties"]
LONGEST_WRITTEN = timedelta(hours=10**6, milliseconds=-1)


class Spelling:
    """One type, as the generated CRD has it and as the models have it."""

    def __init__(self, kind, section, field):
        node = SPEC[section]["properties"][field]
        [rule] = node[RULES]
        self.pattern = re.fullmatch(r"self\.matches\(r'(.+)'\)", rule["rule"])[1]
        self.longest = node["maxLength"]
        self.advice = rule["message"]
        self.read = TypeAdapter(kind).validate_python
        self.stored = st.from_regex(self.pattern, fullmatch=True).filter(self.stores)

    def stores(self, text):
        return len(text) <= self.longest and re.fullmatch(self.pattern, text) is not None


DURATION = Spelling(Duration, "scaling", "scaleDownAfter")
QUANTITY = Spelling(Quantity, "worker", "disk")
PERCENT = Spelling(Percent, "disruption", "budget")
each_spelling = pytest.mark.parametrize(
    "spelling", [DURATION, QUANTITY, PERCENT], ids=["duration", "quantity", "percent"]
)


@given(DURATION.stored)
@example("0")
@example("9999.999d" + "999999h" * 3)
@example("0.000001ms")
@example("999999h" * 4)
def test_any_stored_duration_can_be_counted_from_today(text):
    span, now = DURATION.read(text), datetime(2027, 1, 1, tzinfo=UTC)
    assert now - span <= now <= now + span


@given(st.lists(st.integers(0, 99_999), min_size=4, max_size=4))
def test_a_duration_is_the_sum_of_its_parts(parts):
    h, m, s, ms = parts
    wanted = timedelta(hours=h, minutes=m, seconds=s, milliseconds=ms)
    assert parse_duration(f"{h}h{m}m{s}s{ms}ms") == wanted


@given(st.timedeltas(timedelta(0), LONGEST_WRITTEN))
@example(LONGEST_WRITTEN)
def test_a_written_duration_is_stored_and_read_back(span):
    text = format_duration(span)
    assert DURATION.stores(text)
    assert abs(parse_duration(text) - span) < timedelta(milliseconds=1)
    assert format_duration(parse_duration(text)) == text


@given(QUANTITY.stored)
@example("9999999.999999Ti")
@example("0M")
def test_any_stored_quantity_has_the_size_that_kubernetes_gives_it(text):
    number, unit = re.fullmatch(r"([0-9.]+)(\w+)", QUANTITY.read(text)).groups()
    factor = {"M": 1e6, "G": 1e9, "T": 1e12, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40}[unit]
    gigabyte = 2**30 if unit.endswith("i") else 1e9
    assert math.isclose(units.to_bytes(text), float(number) * factor)
    assert math.isclose(units.nominal_gigabytes(text), float(number) * factor / gigabyte)


@pytest.mark.parametrize(
    ("spellings", "revision"),
    [
        (["250Gi", "250GiB", "250 GiB", "250gi", "250GIB"], "d067b5539c"),
        (["250G", "250GB", "250 GB", "250gb", "250Gb", "250g"], "c511582e2e"),
        (["1.5T", "1.5TB", "1.5 tb"], "6366fe745d"),
    ],
)
def test_respelling_a_disk_keeps_the_revision_that_machines_hold(spellings, revision):
    workers = [WorkerSpec(image="example/worker:1", disk=each) for each in spellings]
    assert {(each.disk, each.revision) for each in workers} == {(spellings[0], revision)}


@given(PERCENT.stored)
@example("100%")
@example("07%")
def test_any_stored_percentage_is_a_share(text):
    share = units.fraction(PERCENT.read(text))
    assert 0 <= share <= 1
    assert round(share * 100) == int(text[:-1])


@each_spelling
@given(data=st.data())
def test_a_slip_is_read_only_if_the_server_would_store_it(spelling, data):
    good = data.draw(spelling.stored)
    at = data.draw(st.integers(0, len(good)))
    slip = data.draw(st.text("\n -+.e09_dhmsKGiB%\N{ARABIC-INDIC DIGIT ONE}\0", max_size=2))
    text = good[:at] + slip + good[at + data.draw(st.integers(0, 1)) :]
    if spelling.stores(text):
        spelling.read(text)
    else:
        with pytest.raises(ValidationError, match=re.escape(spelling.advice)):
            spelling.read(text)


@each_spelling
@given(value=st.none() | st.booleans() | st.integers() | st.floats() | st.lists(st.none()))
@example(value="1s\n")
@example(value="1G\n")
@example(value="1%\n")
@example(value="999999.999999s" * 3)
@example(value="1" * 10**6 + "s")
def test_what_is_no_short_text_with_a_unit_is_refused(spelling, value):
    with pytest.raises(ValidationError):
        spelling.read(value)
