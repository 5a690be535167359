"""`make soak`: seeds of a day, seeds of a week, and then each guard switched off in turn."""

import argparse
import logging
import sys
import time
import traceback
from concurrent.futures import ProcessPoolExecutor, as_completed
from functools import partial

from tests.soak.bids import bid_setting
from tests.soak.cuzk.setting import CuzkSetting, cuzk_setting
from tests.soak.guards import GUARDS, switched_off
from tests.soak.seeds import day, week
from tests.soak.storm import storm

_SEEDS_A_GUARD = 200
_short_storm = partial(storm, shared_faults=False)


def _short_cuzk_storm(seed):
    return _short_storm(seed, cuzk=CuzkSetting(seed))


def breaches_of(run, seed):
    try:
        return run(seed)
    except Exception:
        return [traceback.format_exc()]


def first_catch(guard):
    """The first storm in which the guard's invariant is found breached."""
    mark = f"invariant {GUARDS[guard][0]} "
    run = _short_cuzk_storm if GUARDS[guard][0] == 13 else _short_storm
    with switched_off(guard):
        for seed in range(_SEEDS_A_GUARD):
            if any(each.startswith(mark) for each in breaches_of(run, seed)):
                return seed
    return None


def _hush():
    """The log is still made, so that the auditor can search it, and only errors are shown."""
    handler = logging.StreamHandler()
    handler.setLevel(logging.ERROR)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)


def _arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1000, help="how many seeds of a day")
    parser.add_argument(
        "--weeks", type=int, help="how many of a week; a tenth of --seeds if absent"
    )
    parser.add_argument("--first", type=int, default=0, help="the first seed of both")
    parser.add_argument("--jobs", type=int, help="how many processes; one a core if absent")
    parser.add_argument("--mode", choices=("Curio", "Cuzk"), help="only the seeds of this mode")
    parser.add_argument("--bids", action="store_true", help="only the seeds with bids")
    parser.add_argument("--no-guards", action="store_true")
    parser.add_argument("--story", type=int, metavar="SEED", help="print what happened on one day")
    parser.add_argument("--week-story", type=int, metavar="SEED", help="the same for one week")
    return parser.parse_args()


def _seeds(options, count):
    seeds = range(options.first, options.first + count)
    seeds = [each for each in seeds if bid_setting(each) or not options.bids]
    return [s for s in seeds if options.mode in (None, "Cuzk" if cuzk_setting(s) else "Curio")]


def _failures(pool, run, seeds):
    failed, began = 0, time.monotonic()
    jobs = {pool.submit(breaches_of, run, seed): seed for seed in seeds}
    for job in as_completed(jobs):
        if breaches := job.result():
            failed += 1
            print(f"{run.__name__} {jobs[job]}: {breaches[0]}", flush=True)
    took = time.monotonic() - began
    print(f"{len(seeds)} {run.__name__} seeds, {failed} failed, in {took:.0f} s", flush=True)
    return failed


def main():
    options = _arguments()
    _hush()
    for run, seed in ((day, options.story), (week, options.week_story)):
        if seed is not None:
            print(*(breaches := run(seed, print)), sep="\n")
            return bool(breaches)
    weeks = options.seeds // 10 if options.weeks is None else options.weeks
    with ProcessPoolExecutor(options.jobs, initializer=_hush) as pool:
        failed = sum(
            _failures(pool, run, _seeds(options, count))
            for run, count in ((day, options.seeds), (week, weeks))
        )
        guards = [] if options.no_guards else list(GUARDS)
        for guard, seed in zip(guards, pool.map(first_catch, guards), strict=True):
            failed += seed is None
            found = "NOT CAUGHT" if seed is None else f"caught in storm {seed}"
            print(f"without '{guard}': invariant {GUARDS[guard][0]} {found}", flush=True)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
