"""Builders for tests of Curio's demand."""

import random
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from provingfleet.api.curio import SNARK_TASKS, CurioSnapshot, Prover
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import CurioSource
from provingfleet.api.worker import curio_address, curio_name
from provingfleet.policy.demand.desired import DesiredCapacity, desire
from provingfleet.sandbox.curio import Shape, SimulatedCurio

NOW = datetime(2027, 1, 4, tzinfo=UTC)


class ManualClock:
    def __init__(self, time: datetime = NOW) -> None:
        self.time = time

    def now(self) -> datetime:
        return self.time

    def move(self, **span: float) -> None:
        self.time += timedelta(**span)


def source(**fields) -> CurioSource:
    return CurioSource(dsn_secret_ref={"name": "curio", "key": "dsn"}, **fields)


def prover(vast_id: int = 1, **fields) -> Prover:
    usual = {"tasks": SNARK_TASKS, "live": True, "cordoned": False, "running": 0}
    return Prover(address=curio_address(vast_id), name=curio_name(vast_id), **usual | fields)


def snapshot(*provers: Prover, pipeline=(), market_enabled=False, **work) -> CurioSnapshot:
    return CurioSnapshot(
        queue_id="test",
        provers=provers,
        work=work,
        pipeline=tuple(pipeline),
        market_enabled=market_enabled,
    )


def fleet(target: int = 500, *, tasks=(), mode: str = "FollowDemand", **scaling) -> ProvingFleet:
    return ProvingFleet(
        metadata={"name": "mainnet"},
        spec={
            "target_proofs_per_hour": target,
            "limits": {"max_dollars_per_hour": 12},
            "worker": {"image": "example/curio-cuzk:1"},
            "scaling": {"mode": mode, **scaling},
            "demand": {"curio": source(tasks=list(tasks))},
        },
    )


def decide(subject, seen, now=NOW, *, ready=0, own=(), covered=0, others=()) -> DesiredCapacity:
    return desire(
        subject,
        seen,
        ready_proofs_per_hour=ready,
        own_addresses={curio_address(each) for each in own},
        covered_by_other_fleets=covered,
        other_fleets_addresses={curio_address(each) for each in others},
        now=now,
    )


def remember(subject: ProvingFleet, wish: DesiredCapacity) -> ProvingFleet:
    status = subject.status.but(
        desired_proofs_per_hour=wish.proofs_per_hour,
        desired_reason=wish.reason,
        desired_needed_at=wish.needed_at,
    )
    return subject.but(status=status)


@dataclass
class Outcome:
    machine_hours: float = 0
    launches: int = 0
    changes: int = 0
    proofs: int = 0
    lost: int = 0
    p95_wait_minutes: float = 0


def run_policy(subject, shape: Shape | None, *, days, seed=0, snap=False, market=0) -> Outcome:
    """The demand policy alone, with machines of 40 proofs/h that never fail.

    They take 1 to 2 h to start, one is launched each 5 minutes, and each is drained.
    """
    clock, chance, outcome = ManualClock(), random.Random(seed), Outcome()
    curio = SimulatedCurio(clock, random.Random(seed))
    curio.follow(shape, snap=snap)
    curio.market(market)
    starting, ready, draining = {}, [], []
    for minute in range(days * 24 * 60):
        clock.move(minutes=1)
        for each in [each for each, at in starting.items() if at <= minute]:
            del starting[each]
            ready.append(each)
            curio.worker_up(each, 40)
        for each in [each for each in draining if not curio.running(each)]:
            draining.remove(each)
            curio.worker_down(each)
            curio.delete_row(each)
        seen = curio.snapshot(subject.spec.demand.curio)
        wish = decide(subject, seen, clock.now(), ready=40 * len(ready), own=ready + draining)
        if (after := remember(subject, wish)).status != subject.status:
            subject, outcome.changes = after, outcome.changes + 1
        missing = wish.proofs_per_hour - 40 * (len(ready) + len(starting))
        if missing > 0 and minute % 5 == 0:
            outcome.launches += 1
            starting[outcome.launches] = minute + chance.uniform(60, 120)
        elif missing <= -40 and starting:
            starting.popitem()
        elif missing <= -40:
            draining.append(ready.pop())
            curio.cordon(draining[-1])
        outcome.machine_hours += (len(starting) + len(ready) + len(draining)) / 60
    waits = sorted(curio.queue_waits())
    outcome.p95_wait_minutes = waits[len(waits) * 95 // 100] / 60
    outcome.proofs, outcome.lost = curio.books.done.total(), curio.books.lost.total()
    return outcome
