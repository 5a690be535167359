"""Neither a reply of many empty rows nor a wrong clock holds the client up."""

from datetime import timedelta
from types import SimpleNamespace

import httpx
import pytest

from provingfleet.clients.clock import SystemClock
from provingfleet.clients.vast import VastClient
from provingfleet.clients.vast.errors import UnavailableError
from provingfleet.clients.vast.pacing import DAILY_ROWS, RowBudget
from provingfleet.sandbox.virtual_time import EPOCH


async def test_a_reply_of_too_many_rows_is_refused_before_it_is_parsed():
    body = b'{"instances": [' + b"{}," * 2_000_000 + b"{}]}"
    transport = httpx.MockTransport(lambda _: httpx.Response(200, content=body))
    vast = VastClient("http://127.0.0.1:9", lambda: "key", SystemClock(), transport=transport)
    with pytest.raises(UnavailableError, match="over 50,000 rows"):
        await vast.list_rentals()


def test_a_quota_that_ran_out_while_the_clock_was_days_ahead_is_forgotten():
    clock = SimpleNamespace(now=lambda: EPOCH + timedelta(days=30))
    budget = RowBudget(clock)
    budget.take(100, for_launch=True)
    budget.exhausted(0)
    clock.now = lambda: EPOCH
    assert budget.left == DAILY_ROWS
