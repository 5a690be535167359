"""The rules that turn a Diagnosis's evidence into a verdict.

The Diagnosis controller calls `diagnose`. The health checks share a few of its predicates.
"""

from provingfleet.policy.verdicts.conclusion import Cause
from provingfleet.policy.verdicts.diagnosis import diagnose
from provingfleet.policy.verdicts.rules.access import held_back
from provingfleet.policy.verdicts.rules.rental import boot_error, wrong_hardware
from provingfleet.policy.verdicts.rules.startup import lacks_the_mode
from provingfleet.policy.verdicts.thresholds import LOADING_STALL, failing_tasks, stall_after

__all__ = [
    "LOADING_STALL",
    "Cause",
    "boot_error",
    "diagnose",
    "failing_tasks",
    "held_back",
    "judge",
    "lacks_the_mode",
    "stall_after",
    "wrong_hardware",
]

judge = diagnose
"""`judge` is the released name of `diagnose`."""
