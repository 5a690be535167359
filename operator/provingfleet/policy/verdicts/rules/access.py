"""Verdicts on a worker that reaches the database, but is refused by it or cannot reach storage.

Its path to the cluster works, so the cluster is blamed even if other workers seem well: they may
not have noticed yet, or have an image that does not check. Only a worker that was rented later, and
gets through, shows that the fault is this machine's.
"""

import re
from dataclasses import replace

from provingfleet.api.worker import WorkerReport
from provingfleet.policy.verdicts import thresholds
from provingfleet.policy.verdicts.conclusion import Cause, Conclusion, cluster_fault
from provingfleet.policy.verdicts.host import Host, report_line

HELD_BACK = (Cause.STORAGE_UNREACHABLE, Cause.DATABASE_REFUSED)

# The worker's script writes these words.
_STOPPED = "curio is stopped: "
_STORAGE = "storage does not answer at "
_REFUSED = "the database refuses "
_URL = re.compile(r"https?://[A-Za-z0-9.:\[\]_-]{1,100}(?:/remote)?(?![^ /])")


def stopped_curio(report: WorkerReport) -> bool:
    """Whether the worker stopped Curio, which it does only after minutes of failed checks."""
    return report.error.startswith(_STOPPED)


def held_back(report: WorkerReport) -> Conclusion | None:
    error, line = report.error.removeprefix(_STOPPED), report_line(report)
    if error.startswith(_REFUSED):
        summary = "Curio's database refuses it: check the workers' login and their role's rights."
        return cluster_fault(Cause.DATABASE_REFUSED, summary, line)
    if not error.startswith(_STORAGE):
        return None
    url = _URL.match(error.removeprefix(_STORAGE))
    summary = "It may not run Curio until it reaches every storage URL."
    conclusion = cluster_fault(Cause.STORAGE_UNREACHABLE, summary, line)
    return replace(conclusion, url=url[0] if url else "")


def storage_just_returned(host: Host) -> bool:
    """Whether the failures in Curio's history may date from an outage of storage that is over."""
    age = host.age_of("curio")
    return age is not None and age < thresholds.TASK_MEMORY and _STORAGE in host.text("entrypoint")
