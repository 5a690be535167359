"""The time and memory of the largest simulations that the advisor may run.

python -m tests.benchmarks.study_cost [SEEDS]
"""

import asyncio
import resource
import sys
from datetime import timedelta

from provingfleet.advisor.tuning.child import ChildSimulator
from provingfleet.api.recent import MAX_HOURS, Recent
from provingfleet.policy.market.rates import MachineStats
from provingfleet.policy.tuning import recent
from provingfleet.policy.tuning.study import design
from provingfleet.sandbox.vast import demo_market
from provingfleet.sandbox.virtual_time import EPOCH
from tests.support.fleets import CURIO, make_fleet


def main(seeds):
    listed, spent = demo_market(600).listed, 0
    for target in (145, 1040):
        limits = {"maxDollarsPerHour": 100, "maxInstances": 40}
        fleet = make_fleet(target, limits=limits, worker={"mode": "Cuzk"}, demand=CURIO)
        offers = recent.sample(fleet.spec, listed[:40], listed, MachineStats((), EPOCH), EPOCH)
        record = Recent(at=EPOCH, demand=[target] * MAX_HOURS, offers=offers)
        fleet = fleet.but(status=fleet.status.but(recent=record))
        after = fleet.spec.but(offers=fleet.spec.offers.but(min_ram="256Gi"))
        study = design(fleet, after, timedelta(days=7), seeds)
        asyncio.run(ChildSimulator(3600).run(study))
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        seconds, spent = used.ru_utime + used.ru_stime - spent, used.ru_utime + used.ru_stime
        print(
            f"{target} proofs/h for {study.span.days} days, {seeds} seeds: {seconds:.0f} CPU-s,"
            f" at most {used.ru_maxrss // 1024} MiB so far"
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1)
