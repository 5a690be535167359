"""The real script runs Curio only while its login works and every storage URL answers."""

from datetime import timedelta

import pytest

from provingfleet.api.worker import WorkerPhase
from tests.support.waiting import eventually
from tests.support.worker_cluster import STORAGE_SECRET, StorageNode
from tests.support.workers import PASSWORD, diagnose


@pytest.fixture
async def node(worker):
    async with StorageNode("a") as made:
        worker.sql.attach("a", made.url)
        yield made


async def waits_for(worker, words):
    """Its finding, which must spare the machine however old it is and however well others do."""
    report = await worker.reaches(WorkerPhase.CONNECTING, lambda report: words in report.error)
    evidence = await worker.collect()
    finding = diagnose(evidence, age=timedelta(days=2), curio_known=True, peers_reach_cluster=True)
    assert (finding.cluster_side, finding.remedy, report.crashes) == (True, None, 0)
    assert worker.pid("curio") is None
    shown = repr(evidence) + (worker.root / "proc/1/fd/1").read_text()
    assert PASSWORD not in shown and STORAGE_SECRET not in shown
    return finding


async def test_nothing_is_downloaded_until_every_url_answers_for_its_own_path(worker, node):
    async with StorageNode("b") as other:
        worker.sql.attach("b", other.url, node.url)
        worker.sql.attach("detached")
        other.mute = True
        node.paths.add("b")
        await worker.launch()
        finding = await waits_for(worker, f"storage does not answer at {other.url} (no reply)")
        assert finding.cause == "StorageUnreachable" and other.url in finding.summary
        assert other.url in finding.quotes[0].text

        node.paths.remove("b")
        other.mute = False
        await waits_for(worker, f"at {node.url} (the node there does not have this path)")
        assert worker.recorded("fetches") == []
        node.paths.add("b")
        await worker.reaches(WorkerPhase.RUNNING)


async def test_a_blip_stops_nothing_and_a_path_added_out_of_reach_stops_curio(worker, node):
    await worker.launch()
    await worker.reaches(WorkerPhase.RUNNING)
    curio, cuzk = worker.pid("curio"), worker.pid("cuzk")
    node.mute = True
    await worker.reaches(WorkerPhase.RUNNING, lambda report: node.url in report.error)
    node.mute = False
    await worker.reaches(WorkerPhase.RUNNING, lambda report: not report.error)
    assert worker.pid("curio") == curio

    later = StorageNode("b")
    worker.sql.attach("b", later.url)
    await waits_for(worker, f"curio is stopped: storage does not answer at {later.url}")
    async with later:
        await worker.reaches(WorkerPhase.RUNNING)
    assert worker.pid("curio") and worker.pid("cuzk") == cuzk


async def test_storage_that_is_lost_during_the_download_keeps_curio_from_starting(worker, node):
    worker.switch_on("hold-fetch")
    await worker.launch()
    await worker.reaches(WorkerPhase.FETCHING)
    node.mute = True
    worker.switch_off("hold-fetch")
    await waits_for(worker, node.url)
    assert worker.recorded("curio-runs") == []


async def test_a_list_that_cannot_be_read_is_not_an_empty_one(worker):
    await worker.launch()
    await worker.reaches(WorkerPhase.RUNNING)
    worker.sql.execute(f"REVOKE SELECT ON curio.storage_path FROM {worker.sql.name}")
    assert (await waits_for(worker, "may not read storage_path")).cause == "DatabaseRefused"


async def test_a_later_layer_may_hold_the_storage_secret(worker, node):
    worker.sql.execute("UPDATE curio.harmony_config SET title = 'keys'")
    base = "[Apis]\nStorageRPCSecret = 'b2xk'"
    worker.sql.execute("INSERT INTO curio.harmony_config (title, config) VALUES ('base', %s)", base)
    await worker.launch()
    await waits_for(worker, "it refuses StorageRPCSecret")
    await worker.configure(layers=("keys", "snark"))
    await eventually(lambda: worker.recorded("fetches"))


async def test_a_curio_that_holds_a_replaced_storage_secret_is_started_again(worker, node):
    await worker.launch()
    await worker.reaches(WorkerPhase.RUNNING)
    node.secret = "bmV3"
    base = f"[Apis]\nStorageRPCSecret = '{node.secret}'"
    worker.sql.execute("UPDATE curio.harmony_config SET config = %s", base)
    await eventually(lambda: len(worker.recorded("curio-runs")) == 2)
    await worker.reaches(WorkerPhase.RUNNING, lambda report: not (report.error or report.crashes))


async def test_the_login_and_its_rights_are_tried_before_the_download(worker):
    name = worker.sql.name
    worker.sql.execute(f"REVOKE CREATE ON DATABASE {name} FROM {name}")
    worker.sql.execute(f"REVOKE CREATE ON SCHEMA curio FROM {name}")
    await worker.launch(env={"CURIO_DB_PASSWORD": f"{PASSWORD}-mistyped"})
    assert (await waits_for(worker, "refuses the login")).cause == "DatabaseRefused"
    await worker.configure(env={"CURIO_DB_PASSWORD": PASSWORD})
    await waits_for(worker, "lacks CREATE on the database and CREATE on the schema curio")
    assert worker.recorded("fetches") == []
    worker.sql.execute(f"GRANT CREATE ON DATABASE {name} TO {name}")
    worker.sql.execute(f"GRANT CREATE ON SCHEMA curio TO {name}")
    await eventually(lambda: worker.recorded("fetches"))


async def test_the_role_in_the_manual_can_do_what_curio_does(worker):
    worker.sql.execute("CREATE TABLE curio.base (id serial, entry text)")
    for statement in (
        "CREATE SCHEMA IF NOT EXISTS curio",
        "CREATE TABLE IF NOT EXISTS curio.base (id serial, entry text)",
        "INSERT INTO curio.base (entry) VALUES ('in a table of a later release')",
        "INSERT INTO curio.harmony_config (title, config) VALUES ('new', '')",
        "UPDATE curio.harmony_config SET config = ''",
        "DELETE FROM curio.base",
    ):
        worker.sql.execute(statement, user=worker.sql.name, password=PASSWORD)
