"""The simulated Curio's state as the rows of its tables."""

from datetime import UTC, datetime
from typing import Any

from provingfleet.api import curio
from provingfleet.api.curio import Stage
from provingfleet.sandbox.curio.cluster import SEALER, SimulatedCurio
from provingfleet.sandbox.curio.state import Task

Rows = dict[str, dict[Any, tuple[Any, ...]]]
"""By table, and by the value of the table's first column: the other columns."""

GATEWAY_LAYER = "gateway"
"""The layer of a node that calls for its proofs."""

# In an order that foreign keys allow.
COLUMNS = {
    "harmony_machines": ("id", "host_and_port", "last_contact", "unschedulable"),
    "harmony_machine_details": ("machine_id", "machine_name", "tasks", "layers", "startup_time"),
    "harmony_task": ("id", "name", "posted_time", "owner_id", "retries"),
    "sectors_sdr_pipeline": (
        "sector_number",
        "create_time",
        "task_id_sdr",
        "after_sdr",
        "after_tree_r",
        "precommit_ready_at",
        "after_precommit_msg_success",
        "seed_epoch",
        "task_id_porep",
    ),
    "sectors_snap_pipeline": ("sector_number", "after_encode", "task_id_prove"),
    "proofshare_queue": ("service_id", "compute_task_id"),
    "proofshare_meta": ("singleton", "enabled"),
}


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def rows_of(cluster: SimulatedCurio, now: float) -> Rows:
    rows: Rows = {table: {} for table in COLUMNS}
    scheduler = cluster.scheduler
    rows["proofshare_meta"][True] = (cluster.market_enabled,)
    owners: dict[Task, int | None] = dict.fromkeys(scheduler.waiting())
    for each in scheduler.registered:
        contact, cordoned = now if each.up else each.last_contact, each.cordoned_at is not None
        rows["harmony_machines"][each.row] = each.address, moment(contact), cordoned
        layers = GATEWAY_LAYER if each.remote else None
        details = each.name, ",".join(each.tasks), layers, moment(each.started)
        rows["harmony_machine_details"][each.row] = details
        owners |= dict.fromkeys(each.owned, each.row)
    for task, owner in owners.items():
        rows["harmony_task"][task.id] = task.name, moment(task.posted), owner, task.retries
        _add_source(rows, task, task.id)
    for tasks in scheduler.unposted.values():
        for task in tasks:
            _add_source(rows, task, None)
    for name, sectors in scheduler.dropped.items():
        for sector in sectors:
            _add_source(rows, Task(sector, name, curio.GENESIS, sector), sector)
    _add_pipeline(rows, cluster)
    return rows


def _add_source(rows: Rows, task: Task, task_id: int | None) -> None:
    """The sector or the request that a proof is for."""
    if task.name == curio.POREP:
        sector = moment(task.due), None, True, True, None, True, _seed_epoch(task.due), task_id
        rows["sectors_sdr_pipeline"][task.sector] = sector
    elif task.name == curio.SNAP:
        rows["sectors_snap_pipeline"][task.sector] = True, task_id
    else:
        rows["proofshare_queue"][task.sector] = (task_id,)


def _add_pipeline(rows: Rows, cluster: SimulatedCurio) -> None:
    sealer = cluster.scheduler.machines[SEALER].row
    for lot in cluster.pipeline.lots:
        stage, created = lot.place and lot.place[0], moment(lot.created)
        for sector in lot.ids:
            if stage is Stage.ENCODE:
                rows["sectors_snap_pipeline"][sector] = False, None
                continue
            if stage is Stage.SDR:
                rows["harmony_task"][sector] = "SDR", created, sealer, 0
            rows["sectors_sdr_pipeline"][sector] = (
                created,
                sector if stage is Stage.SDR else None,
                stage is not Stage.SDR,
                lot.ready_at is not None,
                lot.ready_at and moment(lot.ready_at),
                stage is Stage.SEED,
                lot.due and _seed_epoch(lot.due),
                None,
            )


def _seed_epoch(due: float) -> int:
    return int(due - curio.GENESIS) // curio.EPOCH_SECONDS - curio.SEED_CONFIDENCE_EPOCHS
