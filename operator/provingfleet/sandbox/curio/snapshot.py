"""What a reader of the simulated Curio's database would see, with no database."""

from provingfleet.api import curio
from provingfleet.api.curio import CurioSnapshot, Prover, Sector, Work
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
                last_error=CUZK_DOWN if failures else "",
                busy_proofs_per_hour=curio.busy_rate(*machine.gaps.read(now)),
            )
        )

    def work(name: str) -> Work:
        heap, posted = scheduler.queued[name], [task.posted for task in stuck if task.name == name]
        dropped = scheduler.dropped.get(name, [])
        return Work(
            queued=len(heap) + len(posted),
            running=running.count(name),
            oldest_wait_seconds=now - min([heap[0][0] if heap else now, *posted]),
            unposted=len(scheduler.unposted[name]),
            done_per_hour=scheduler.flow[name].read(now)[0] * 3600 / curio.FLOW_SECONDS,
            dropped=len(dropped),
            dropped_sectors=tuple(Sector(MINER, each) for each in dropped[: curio.NAMED_SECTORS]),
        )

    return CurioSnapshot(
        queue_id=queue_id,
        provers=tuple(provers),
        work={name: work(name) for name in curio.SNARK_TASKS},
        pipeline=curio.cohorts(pipeline.counts, now),
        market_enabled=market_enabled,
    )
