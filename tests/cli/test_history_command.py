"""`kubectl proving history`, and the history's pages, on a real API server."""

from datetime import UTC, datetime, timedelta

import pytest

from provingfleet.api.history import HistoryPage, Record
from provingfleet.clients.cluster import ClusterError
from provingfleet.controllers.history.pages import Pages
from tests.support.cli import HOSTILE, INERT, fleet


async def add(cluster, days_ago, count=1):
    at = datetime.now(UTC) - timedelta(days=days_ago)
    fields = {"at": at, "kind": "Halt", "fleet": "gone", "by": HOSTILE, "why": HOSTILE}
    records = [Record(key=f"{days_ago}-{n}", **fields) for n in range(count)]
    while records:
        records = records[(await Pages(cluster).add(at.date(), records))[1] :]
    return at.date()


async def test_it_reads_the_days_that_are_asked_for(cluster, proving):
    old, recent = await add(cluster, 30), await add(cluster, 2, 150)
    await add(cluster, 2, 150)
    assert await cluster.names(HistoryPage) == [f"{old}-0", f"{recent}-0", f"{recent}-1"]
    assert len((await proving("history", "--since", "3d", "-o", "json")).json["records"]) == 150
    [_, row] = (await proving("history", "gone", "--since", old, "--until", old)).out.splitlines()
    assert row.count(INERT) == 2
    assert "There is no record since" in (await proving("history", "--since", "12h")).out
    assert "such as 7d" in (await proving("history", "--since", "monday", code=2)).err
    await Pages(cluster).delete_before(recent)
    assert len(await cluster.names(HistoryPage)) == 2


async def test_without_the_crd_each_command_says_what_to_apply(cluster, proving, monkeypatch):
    monkeypatch.setattr(HistoryPage, "plural", "neverinstalled")
    await cluster.create(fleet())
    with pytest.raises(ClusterError, match="are the CRDs installed"):
        await add(cluster, 0)
    assert "kubectl apply --server-side -f crds/" in (await proving("history", code=1)).err
    assert "History   the history cannot be read" in (await proving("status")).out
