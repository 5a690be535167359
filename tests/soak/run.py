"""`make soak`: many seeds, and then each guard switched off in turn."""

import argparse
import logging
import sys
import time
import traceback
from concurrent.futures import ProcessPoolExecutor

from tests.soak.day import soak
from tests.soak.guards import GUARDS, switched_off

_SEEDS_A_GUARD = 200


def breaches_of(seed):
    try:
        return soak(seed)
    except Exception:
        return [traceback.format_exc()]


def first_catch(guard):
    """The first seed on which the guard's invariant is found breached."""
    mark = f"invariant {GUARDS[guard][0]} "
    with switched_off(guard):
        for seed in range(_SEEDS_A_GUARD):
            if any(each.startswith(mark) for each in breaches_of(seed)):
                return seed
    return None


def _hush():
    """The log is still made, so that the auditor can search it, and only errors are shown."""
    handler = logging.StreamHandler()
    handler.setLevel(logging.ERROR)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--no-guards", action="store_true")
    parser.add_argument("--story", type=int, metavar="SEED", help="print what happened on one seed")
    options = parser.parse_args()
    _hush()
    if options.story is not None:
        print(*(breaches := soak(options.story, print)), sep="\n")
        return bool(breaches)
    failed, began = 0, time.monotonic()
    seeds = range(options.first, options.first + options.seeds)
    with ProcessPoolExecutor(options.jobs, initializer=_hush) as pool:
        for seed, breaches in zip(seeds, pool.map(breaches_of, seeds), strict=True):
            failed += bool(breaches)
            if breaches:
                print(f"seed {seed}: {breaches[0]}", flush=True)
        print(
            f"{len(seeds)} seeds, {failed} failed, in {time.monotonic() - began:.0f} s", flush=True
        )
        guards = [] if options.no_guards else list(GUARDS)
        for guard, seed in zip(guards, pool.map(first_catch, guards), strict=True):
            failed += seed is None
            found = "NOT CAUGHT" if seed is None else f"caught on seed {seed}"
            print(f"without '{guard}': invariant {GUARDS[guard][0]} {found}", flush=True)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
