"""The operator reads the time from a real API server."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

from provingfleet.api.diagnosis import Diagnosis
from provingfleet.controllers.framework.steady_clock import SteadyClock


async def test_a_wrong_node_clock_is_set_by_a_dry_run_that_stores_nothing(cluster):
    node = SimpleNamespace(now=lambda: datetime.now(UTC) + timedelta(hours=9))
    clock = SteadyClock(node, cluster)
    clock.set_by(await clock.correction())
    assert abs(clock.now() - datetime.now(UTC)) < timedelta(seconds=30)
    assert not await clock.correction() and not clock.disputed
    assert not await cluster.list(Diagnosis)
