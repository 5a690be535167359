"""What a reader of the simulated Curio's database would see, with no database."""

from provingfleet.api import curio
from provingfleet.api.curio import CurioSnapshot, Prover, Sector, Work
from provingfleet.api.text import one_line
from provingfleet.sandbox.curio.pipeline import Pipeline
from provingfleet.sandbox.curio.scheduler import CUZK_DOWN, Scheduler
from provingfleet.sandbox.curio.state import MINER


def snapshot_of(
    scheduler: Scheduler,
    pipeline: Pipeline,
    now: float,
    heartbeat_seconds: float,
    queue_id: str,
    market_enabled: bool,
) -> CurioSnapshot:
    provers, running, stuck = [], [], list(scheduler.delayed)
    for machine in sorted(scheduler.registered, key=lambda each: each.address):
        live = machine.up or now - machine.last_contact < heartbeat_seconds
        if live:
            running += [task.name for task in machine.owned]
        else:
            stuck += machine.owned
        failures = machine.failures.read(now)[0]
        failed_tasks, own_failed_tasks = scheduler.failure_log.failed_tasks(machine.key, now)
        provers.append(
            Prover(
                address=machine.address,
                name=machine.name,
                tasks=machine.tasks,
                live=live,
                cordoned=machine.cordoned_at is not None,
                running=len(machine.owned),
                recent_successes=machine.successes.read(now)[0],
                recent_failures=failures,
                last_error=one_line(machine.last_error or CUZK_DOWN, 300) if failures else "",
                busy_proofs_per_hour=curio.busy_rate(*machine.gaps.read(now)),
                failed_tasks=failed_tasks,
                own_failed_tasks=own_failed_tasks,
            )
        )

    def work(name: str) -> Work:
        heap, posted = scheduler.queued[name], [task.posted for task in stuck if task.name == name]
        dropped = scheduler.dropped.get(name, [])
        failing = scheduler.failure_log.failing_sectors(name, now)
        return Work(
            queued=len(heap) + len(posted),
            running=running.count(name),
            oldest_wait_seconds=now - min([heap[0][0] if heap else now, *posted]),
            unposted=len(scheduler.unposted[name]),
            done_per_hour=scheduler.flow[name].read(now)[0] * 3600 / curio.FLOW_SECONDS,
            dropped=len(dropped),
            dropped_sectors=tuple(Sector(MINER, each) for each in dropped[: curio.NAMED_SECTORS]),
            failing=len(failing),
            failing_sectors=tuple(Sector(MINER, each) for each in failing[: curio.NAMED_SECTORS]),
        )

    return CurioSnapshot(
        queue_id=queue_id,
        provers=tuple(provers),
        work={name: work(name) for name in curio.SNARK_TASKS},
        pipeline=curio.cohorts(pipeline.counts, now),
        market_enabled=market_enabled,
        rejected_proofs=scheduler.failure_log.rejected_proofs(now),
    )
