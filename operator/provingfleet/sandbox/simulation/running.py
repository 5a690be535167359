"""Runs many trials, in this process or in several, and reports their progress."""

import logging
import multiprocessing
import os
import signal
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import ProcessPoolExecutor, wait
from dataclasses import asdict, replace
from multiprocessing.sharedctypes import Synchronized
from threading import Thread
from typing import Any, NamedTuple

from provingfleet.api.simulation import Run
from provingfleet.sandbox.simulation.baseline import run_baseline
from provingfleet.sandbox.simulation.bound import run_bound
from provingfleet.sandbox.simulation.controllers import run_operator
from provingfleet.sandbox.simulation.outcome import Outcome, by_gpu
from provingfleet.sandbox.simulation.trial import Trial
from provingfleet.sandbox.virtual_time import run_virtual

CONTESTANTS: dict[str, Callable[[Trial], Coroutine[Any, Any, Outcome]]] = {
    "operator": run_operator,
    "baseline": run_baseline,
    "bound": run_bound,
}
_REFRESH_SECONDS = 0.2

_steps: "Synchronized[int]"
"""In a child process: the steps that all children have made."""


class Task(NamedTuple):
    contestant: str
    trial: Trial
    in_full: bool = False
    """Whether to keep the outcome, which holds a wait for each proof."""


def run_all(
    tasks: Sequence[Task], jobs: int, advance: Callable[[int], None]
) -> list[tuple[Run, Outcome | None]]:
    """`advance` is told how many more steps are done."""
    if jobs == 1:
        return [_run(each, lambda: advance(1)) for each in tasks]
    context = multiprocessing.get_context("spawn")
    steps, shown = context.Value("q", 0), 0
    with ProcessPoolExecutor(min(jobs, len(tasks)), context, _start_child, (steps,)) as pool:
        futures = [pool.submit(_run, each, _count_step) for each in tasks]
        going = True
        while going:
            going = bool(wait(futures, _REFRESH_SECONDS).not_done)
            before, shown = shown, steps.value
            advance(shown - before)
    return [each.result() for each in futures]


def _start_child(steps: "Synchronized[int]") -> None:
    """A child ends at once on Ctrl-C, and with its parent."""
    global _steps
    _steps = steps
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    Thread(target=_follow_parent, daemon=True).start()


def _follow_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _count_step() -> None:
    with _steps.get_lock():
        _steps.value += 1


def _run(task: Task, on_step: Callable[[], None]) -> tuple[Run, Outcome | None]:
    logging.getLogger("provingfleet").setLevel(logging.ERROR)  # Simulated faults are no news.
    outcome = run_virtual(CONTESTANTS[task.contestant](replace(task.trial, on_step=on_step)))
    return _summary(outcome, task.trial.seed), outcome if task.in_full else None


def _summary(outcome: Outcome, seed: int) -> Run:
    def rounded(value: float | None, places: int) -> float | None:
        return None if value is None else round(value, places)

    return Run(
        seed=seed,
        dollars_per_proof=rounded(outcome.dollars_per_proof, 6),
        proofs=outcome.proofs,
        dollars=round(outcome.cost.total, 2),
        cost={name: round(amount, 2) for name, amount in asdict(outcome.cost).items()},
        launches=outcome.launches,
        time_at_target=round(outcome.time_at_target, 4),
        median_wait_minutes=rounded(outcome.wait_minutes(0.5), 1),
        p95_wait_minutes=rounded(outcome.wait_minutes(0.95), 1),
        gpus=by_gpu(outcome.rentals),
        stalled=outcome.stalled,
    )
