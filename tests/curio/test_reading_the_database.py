"""Rows written as Curio writes them, read with the least grants."""

import time

import pytest

from provingfleet.api.curio import Stage
from provingfleet.api.worker import curio_address
from provingfleet.policy.demand.state import classify
from provingfleet.sandbox.postgres import Postgres
from tests.support.curio import source

OURS = curio_address(7)


def machine(admin, address=OURS, *, tasks="PoRep,UpdateProve", silent=0, started=86400):
    [row] = admin.execute(
        "INSERT INTO harmony_machines (host_and_port, last_contact, unschedulable)"
        " VALUES (%s, now() - %s * interval '1s', NULL) RETURNING id",
        [address, silent],
    ).fetchone()
    admin.execute(
        "INSERT INTO harmony_machine_details (machine_id, tasks, startup_time)"
        " VALUES (%s, %s, now() - %s * interval '1s')",
        [row, tasks, started],
    )
    return row


def task(admin, name="PoRep", *, owner=None, age=0, count=1):
    return admin.execute(
        "INSERT INTO harmony_task (name, owner_id, posted_time)"
        " SELECT %s, %s, now() - %s * interval '1s' FROM generate_series(1, %s::int) RETURNING id",
        [name, owner, age, count],
    ).fetchone()[0]


def attempt(admin, ago, *, took=60, err="", name="PoRep", result=None):
    admin.execute(
        "INSERT INTO harmony_task_history (task_id, name, posted, work_start, work_end, result,"
        " err, completed_by_host_and_port) VALUES (1, %s, now(), now() - %s * interval '1s',"
        " now() - %s * interval '1s', %s, %s, %s)",
        [name, ago + took, ago, not err if result is None else result, err, OURS],
    )


def insert(admin, table, **values):
    columns, places = ", ".join(values), ", ".join(["%s"] * len(values))
    admin.execute(f"INSERT INTO {table} ({columns}) VALUES ({places})", list(values.values()))


async def test_dead_workers_with_59_tasks_are_not_idle(admin, curio):
    task(admin, count=49, age=600)
    task(admin, owner=machine(admin, silent=240), count=10, age=1200)
    task(admin, "SDR", owner=machine(admin, "192.0.2.1:1", tasks="SDR,PoRepLike,WdPost"), age=9000)
    demand = classify(await curio.snapshot(), source())
    assert (demand.state, demand.queued, demand.running) == ("WorkersDead", 59, 0)
    assert demand.live_provers == 0
    assert 1200 <= demand.oldest_wait_seconds < 1260


async def test_an_empty_database_is_idle(curio):
    assert classify(await curio.snapshot(), source()).state == "Idle"


async def test_a_machine_with_no_details_is_read(admin, curio):
    insert(admin, "harmony_machines", host_and_port=OURS, unschedulable=None)
    [only] = (await curio.snapshot()).provers
    assert (only.name, only.tasks, only.live, only.cordoned) == (None, (), True, False)


@pytest.mark.parametrize("zone", ["UTC", "Pacific/Kiritimati", "America/Los_Angeles"])
async def test_the_time_zone_changes_nothing(admin, postgres, connect_curio, zone):
    task(admin, owner=machine(admin, silent=100))
    task(admin, owner=machine(admin, "192.0.2.1:1", silent=300), age=500)
    attempt(admin, 60)
    attempt(admin, 3000)
    seen = await connect_curio(f"{postgres.dsn}&options=-c%20timezone%3D{zone}").snapshot()
    work = seen.of("PoRep")
    assert (work.running, work.queued, work.done_per_hour) == (1, 1, 2)
    assert 500 <= work.oldest_wait_seconds < 560
    assert seen.queue_id == (await connect_curio().snapshot()).queue_id


async def test_the_rate_ignores_overlap_and_idle_time(admin, curio):
    machine(admin)
    for burst in (100, 4000):
        for place in range(8):
            attempt(admin, burst + place * 90, took=900)
    attempt(admin, 2000, took=200)
    attempt(admin, 130, took=900, name="SendMessage")
    assert (await curio.snapshot()).provers[0].busy_proofs_per_hour == 40


async def test_a_few_proofs_give_no_rate(admin, curio):
    machine(admin)
    for place in range(5):
        attempt(admin, place * 90, took=900)
    assert (await curio.snapshot()).provers[0].busy_proofs_per_hour is None


async def test_failures_count_since_the_last_start_and_preemption_is_none(admin, curio):
    machine(admin, started=300)
    attempt(admin, 400, err="error: before the restart")
    attempt(admin, 200, err="error: older")
    attempt(admin, 100, err="error: \x1b[31mcuzk\nis down" + "!" * 5000)
    attempt(admin, 50, err="preempted")
    attempt(admin, 20, err="non-failing error: noted", result=True)
    [only] = (await curio.snapshot()).provers
    assert (only.recent_failures, only.recent_successes) == (2, 1)
    assert only.last_error.startswith("error: cuzk is down")
    assert len(only.last_error) <= 300


async def test_work_that_has_no_task_yet_is_seen(admin, curio):
    height = int(time.time() - 1598306400) // 30
    trees = {"after_sdr": True, "after_tree_r": True}
    landed = trees | {"after_precommit_msg_success": True}
    sectors = [
        {"task_id_sdr": task(admin, "SDR", owner=machine(admin, "192.0.2.1:1", tasks="SDR"))},
        {"after_sdr": True},
        trees,
        landed | {"seed_epoch": height + 100},
        landed | {"seed_epoch": height - 10},
        # None of these is work to come.
        {"task_id_sdr": task(admin, "SDR")},
        trees | {"precommit_ready_at": "2020-01-01Z"},
        landed | {"seed_epoch": height - 10, "failed": True},
        landed | {"seed_epoch": height - 10, "task_id_porep": 5},
        landed | {"seed_epoch": height - 10, "after_porep": True},
    ]
    for number, each in enumerate(sectors):
        insert(admin, "sectors_sdr_pipeline", sector_number=number, **each)
    encoded = {"after_encode": True}
    snaps = [
        {},
        encoded,
        {"data_assigned": False},
        encoded | {"task_id_prove": 1},
        {"failed": True},
    ]
    for number, each in enumerate(snaps):
        insert(admin, "sectors_snap_pipeline", sector_number=number, **each)
    for number, each in enumerate([{}, {"compute_task_id": 1}, {"compute_done": True}]):
        insert(admin, "proofshare_queue", service_id=number, **each)

    seen = await curio.snapshot()
    assert {each.stage: each.sectors for each in seen.pipeline} == dict.fromkeys(Stage, 1)
    [seed] = [each for each in seen.pipeline if each.stage == Stage.SEED]
    assert seed.seconds == pytest.approx(103 * 30, abs=360)
    assert [each.unposted for each in seen.work.values()] == [1, 1, 1]
    demand = classify(seen, source())
    assert (demand.state, demand.queued, demand.upcoming) == ("WorkersDead", 0, 7)


@pytest.mark.parametrize(
    ("name", "table", "column", "proved"),
    [
        ("PoRep", "sectors_sdr_pipeline", "task_id_porep", "after_porep"),
        ("UpdateProve", "sectors_snap_pipeline", "task_id_prove", "after_prove"),
    ],
)
async def test_only_a_sector_whose_task_was_given_up_is_dropped(
    admin, curio, name, table, column, proved
):
    given_up, uploaded = 900_001, 900_002
    attempt(admin, 90 * 86400, name=name, err="error: no")
    admin.execute("UPDATE harmony_task_history SET task_id = %s", [given_up])
    attempt(admin, 60, name="PSPutVanilla", err="error: no")
    attempt(admin, 30, name="PSPutVanilla")
    admin.execute("UPDATE harmony_task_history SET task_id = %s WHERE task_id = 1", [uploaded])
    others = [
        {},
        {column: task(admin, name)},
        {column: task(admin, "PSPutVanilla")},
        {column: uploaded},
        {column: given_up, proved: True},
        {column: given_up, "failed": True},
    ]
    for number, each in enumerate(others):
        insert(admin, table, sector_number=number, **each)
    before = classify(await curio.snapshot(), source())
    assert (before.dropped, before.dropped_sectors) == (0, None)

    for number in range(103, 96, -1):
        insert(admin, table, sp_id=2000, sector_number=number, **{column: given_up})
    seen = await curio.snapshot()
    after = classify(seen, source())
    assert after.dropped == 7
    assert after.dropped_sectors == [f"f02000/{number}" for number in range(97, 102)]
    assert (after.state, after.queued, after.upcoming) == (before.state, 1, before.upcoming)
    assert classify(seen, source(tasks=["PSProve"])).dropped == 0


async def test_a_preempted_task_has_not_failed(admin, curio):
    insert(admin, "sectors_sdr_pipeline", sector_number=7, task_id_porep=(number := task(admin)))
    machine(admin)
    for ago in (30, 20, 10):
        attempt(admin, ago, err="preempted")
    admin.execute("UPDATE harmony_task_history SET task_id = %s", [number])
    seen = await curio.snapshot()
    assert (seen.provers[0].failed_tasks, seen.of("PoRep").failing) == (0, 0)
    admin.execute("UPDATE harmony_task_history SET err = NULL")
    seen = await curio.snapshot()
    assert (seen.provers[0].failed_tasks, seen.of("PoRep").failing_sectors) == (1, ((1000, 7),))


async def test_changes_touch_only_our_own_row(admin, curio):
    task(admin, owner=machine(admin))
    task(admin, owner=machine(admin, curio_address(70)))

    async def cordons():
        return {each.address: each.cordoned for each in (await curio.snapshot()).provers}

    await curio.cordon(7)
    assert await cordons() == {OURS: True, curio_address(70): False}
    await curio.uncordon(7)
    assert await cordons() == {OURS: False, curio_address(70): False}
    await curio.release(7)
    await curio.release(7)
    await curio.cordon(7)
    assert await cordons() == {curio_address(70): False}
    work = (await curio.snapshot()).of("PoRep")
    assert (work.queued, work.running) == (1, 1)


async def test_the_queue_id_names_the_cluster_and_not_the_login(postgres, connect_curio, tmp_path):
    ours = (await connect_curio().snapshot()).queue_id
    assert (await connect_curio(postgres.admin_dsn).snapshot()).queue_id == ours
    with Postgres(tmp_path) as other:
        assert (await connect_curio(other.dsn).snapshot()).queue_id != ours


async def test_rejected_proofs_are_told_from_other_failures(admin, curio):
    attempt(admin, 60, err="computing porep: cuzk porep proof failed to validate")
    attempt(admin, 300, err="proof check failed: invalid point", name="PSProve")
    attempt(admin, 120, err="rpc error: code = Unavailable")
    attempt(admin, 3 * 3600, err="porep failed to validate")
    assert (await curio.snapshot()).rejected_proofs == pytest.approx((60, 300), abs=30)
