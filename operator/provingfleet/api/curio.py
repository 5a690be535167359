"""One snapshot of Curio's database. Durations are ages by the database's own clock."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

POREP, SNAP, MARKET = "PoRep", "UpdateProve", "PSProve"
SNARK_TASKS = (POREP, SNAP, MARKET)
POST_TASKS = ("WdPost", "WinPost")

RECENT_SECONDS = 15 * 60
"""The window of a prover's recent successes and failures."""
FLOW_SECONDS = 30 * 60
"""The window of a task type's throughput."""
RATE_SECONDS = 2 * 3600
"""The window of a prover's busy rate, and of the tasks that have failed."""
RATE_SAMPLES = 12
"""How many back-to-back proofs a busy rate needs."""
COHORT_SECONDS = 600
"""Sectors are counted together when their times fall in one such span."""
NAMED_SECTORS = 5
"""How many sectors are named, of those whose task fails or was dropped."""
REJECTION = "failed to validate|failed to verify proof|proof check failed"
"""Matches Curio's error for a proof that does not verify."""
REPEATED_FAILURES = {POREP: 3, SNAP: 2}
"""How many failures of a task on one machine are a pattern. Curio drops a Snap at the third."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Prover:
    """A row of `harmony_machines`, with its recent SNARK history."""

    address: str
    name: str | None
    tasks: tuple[str, ...]
    """The task types that it registered."""
    live: bool
    cordoned: bool
    running: int
    """The SNARK tasks that it owns."""
    recent_successes: int = 0
    recent_failures: int = 0
    """Failed attempts of late, since its last start; a preempted one is no fault."""
    last_error: str = ""
    busy_proofs_per_hour: float | None = None
    """Its rate while it had work; None until there is enough history to tell."""
    failed_tasks: int | None = None
    """How many distinct tasks failed on it within `RATE_SECONDS`, since both its last start and
    its last success. A preempted attempt is no failure. None means that they were not counted."""
    own_failed_tasks: int | None = None
    """How many of those point at this machine and not at the work: they failed on no other
    machine within `RATE_SECONDS`, or they have since succeeded."""
    wrong_proofs: int = 0
    """Of a backend of the gateway: how many of those were proofs that Curio asked for again."""
    suspended: bool = False
    """The gateway keeps work from it, for its failures."""

    def takes(self, wanted: Sequence[str] | None) -> bool:
        """Whether it registered all the wanted task types, or any SNARK type if none is named."""
        if wanted:
            return all(task in self.tasks for task in wanted)
        return any(task in self.tasks for task in SNARK_TASKS)


def busy_rate(proofs: int, seconds: float) -> float | None:
    """Proofs per hour, from proofs that each were in hand when the one before was finished."""
    return round(proofs * 3600 / seconds, 1) if proofs >= RATE_SAMPLES and seconds > 0 else None


class Sector(NamedTuple):
    miner: int
    number: int

    def __str__(self) -> str:
        return f"f0{self.miner}/{self.number}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Work:
    """The work of one task type."""

    queued: int = 0
    """Tasks with no owner, or stranded on a machine that is not live."""
    running: int = 0
    oldest_wait_seconds: float = 0
    unposted: int = 0
    """Proofs that are due and have no task yet: only a live prover posts one."""
    done_per_hour: float = 0
    """What the whole cluster has finished of late."""
    dropped: int = 0
    """Sectors whose task Curio gave up. They wait for a person, so they are no demand."""
    dropped_sectors: tuple[Sector, ...] = ()
    """The lowest few of them."""
    failing: int = 0
    """Sectors whose task Curio still retries, and whose fault seems to travel with the task.

    Within `RATE_SECONDS`, the task has failed on two machines, or `REPEATED_FAILURES` times. And
    there is contrast, of either kind:
    - Since its first failure, a machine has finished a task of this type and then failed this one.
    - No other task has failed since the last success before its first failure.
    """
    failing_sectors: tuple[Sector, ...] = ()
    """The lowest few of them."""


class Stage(StrEnum):
    SDR = "Sdr"
    TREES = "Trees"
    PRECOMMIT = "Precommit"
    SEED = "Seed"
    ENCODE = "Encode"
    """Leads to an UpdateProve; the others lead to a PoRep."""


class Cohort(NamedTuple):
    """Sectors in one stage of a pipeline, whose proofs are not yet due."""

    stage: Stage
    sectors: int
    seconds: float = 0
    """In SDR, their age. Waiting for the seed, the time left. Otherwise not known."""


def cohorts(counts: Mapping[tuple[Stage, int | None], int], now: float) -> tuple[Cohort, ...]:
    """Build cohorts from counts of sectors by stage and time span.

    A span is of Unix time: that of the sector's creation in SDR, or else that of its seed.
    """
    found = []
    for (stage, span), sectors in counts.items():
        if sectors:
            ahead = 0 if span is None else (span + 0.5) * COHORT_SECONDS - now
            found.append(Cohort(stage, sectors, max(0, -ahead if stage is Stage.SDR else ahead)))
    return tuple(sorted(found))


@dataclass(frozen=True, slots=True, kw_only=True)
class CurioSnapshot:
    queue_id: str
    """Equal for all readers of one cluster, whatever their DSN."""
    provers: tuple[Prover, ...] = ()
    """Every machine, whether or not it runs SNARK tasks."""
    work: Mapping[str, Work] = field(default_factory=dict)
    """By task type."""
    pipeline: tuple[Cohort, ...] = ()
    market_enabled: bool = False
    """Whether the cluster sells proofs on the market."""
    rejected_proofs: tuple[float, ...] | None = None
    """The ages in seconds of the attempts, within `RATE_SECONDS`, whose proof did not verify."""
    forecasts: bool = True
    """False if only the gateway was read. It sees no task until a Curio node has claimed it."""

    def of(self, task: str) -> Work:
        return self.work.get(task, _NO_WORK)


_NO_WORK = Work()

# Mainnet's chain. On a younger network every seed reads as due, which errs on the early side.
GENESIS = 1598306400
EPOCH_SECONDS = 30
SEED_CONFIDENCE_EPOCHS = 3
