"""`make soak`: seeds of a day, seeds of a week, and then each guard switched off in turn."""

import argparse
import logging
import sys
import time
import traceback
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor, as_completed
from functools import partial

from tests.soak.bids import bid_setting
from tests.soak.cuzk.setting import CuzkSetting, cuzk_setting
from tests.soak.guards import GUARDS, NEEDS, switched_off
from tests.soak.seeds import day, week
from tests.soak.storm import StormSetting, storm

SEEDS_A_GUARD = 200
_OF_THE_GATEWAY = 13


def curio_storm(seed, until=None):
    return storm(seed, shared_faults=False, until=until)


def cuzk_storm(seed, until=None):
    return storm(seed, shared_faults=False, cuzk=CuzkSetting(seed), until=until)


def _storm_for(guard):
    return cuzk_storm if GUARDS[guard][0] == _OF_THE_GATEWAY else curio_storm


def breaches_of(run, seed):
    try:
        return run(seed)
    except Exception:
        return [traceback.format_exc()]


def first_catch(guard):
    """The seed of the first storm that breaches the guard's invariant, and the breach."""

    def shows(breach):
        return breach.startswith(f"invariant {GUARDS[guard][0]} ")

    run, involves = partial(_storm_for(guard), until=shows), NEEDS.get(guard, lambda _: True)
    with switched_off(guard):
        for seed in range(SEEDS_A_GUARD):
            breaches = breaches_of(run, seed) if involves(StormSetting(seed)) else []
            if breach := next(filter(shows, breaches), None):
                return seed, breach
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
    guards = parser.add_mutually_exclusive_group()
    guards.add_argument("--no-guards", action="store_true")
    guards.add_argument(
        "--guards",
        nargs="*",
        choices=GUARDS,
        metavar="GUARD",
        help="only switch off guards: those named, or else all",
    )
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


def _guard_failures(pool, guards):
    """A catch is the guard's only if the same storm breaches nothing with every guard on."""
    failed, caught_in = 0, defaultdict(set)
    for guard, catch in zip(guards, pool.map(first_catch, guards), strict=True):
        if catch:
            seed, breach = catch
            caught_in[_storm_for(guard)].add(seed)
            print(f"without '{guard}': caught in storm {seed}, {breach}", flush=True)
        else:
            failed += 1
            print(f"without '{guard}': invariant {GUARDS[guard][0]} NOT CAUGHT", flush=True)
    return failed + sum(_failures(pool, run, seeds) for run, seeds in caught_in.items())


def main():
    options = _arguments()
    _hush()
    for run, seed in ((day, options.story), (week, options.week_story)):
        if seed is not None:
            print(*(breaches := run(seed, print)), sep="\n")
            return bool(breaches)
    weeks = options.seeds // 10 if options.weeks is None else options.weeks
    with ProcessPoolExecutor(options.jobs, initializer=_hush) as pool:
        runs = ((day, options.seeds), (week, weeks)) if options.guards is None else ()
        failed = sum(_failures(pool, run, _seeds(options, count)) for run, count in runs)
        if not options.no_guards:
            failed += _guard_failures(pool, options.guards or list(GUARDS))
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
