"""Verdicts from what vast.ai reports of a rental: its state, its hardware and its contract.

They need no answer from the worker, so `diagnose` tries them first.
"""

import re

from provingfleet.api.diagnosis import Remedy
from provingfleet.api.evidence import Evidence
from provingfleet.api.grant import Quote
from provingfleet.api.vast import Rental, RentalState
from provingfleet.policy.verdicts import thresholds
from provingfleet.policy.verdicts.conclusion import (
    Cause,
    Conclusion,
    Line,
    cluster_fault,
    failed,
    inconclusive,
    minutes,
    starting,
)
from provingfleet.policy.verdicts.signatures import in_container_log

# These match only errors that a retry does not mend. The status message also carries timeouts and
# package names, which must not condemn a machine.
_BAD_IMAGE = re.compile(
    r"pull access denied|manifest unknown|manifest for \S{1,300} not found"
    r"|invalid reference format|unauthorized: ",
    re.IGNORECASE,
)
_BOOT_ERROR = re.compile(
    r"OCI runtime create failed|GPU error|unable to start instance|no space left on device",
    re.IGNORECASE,
)
_DISK_TOLERANCE = 0.9


def boot_error(rental: Rental) -> bool:
    """Whether vast.ai says that the container cannot start. Once it runs, the message is stale."""
    message = rental.status_message
    return not rental.running and bool(_BAD_IMAGE.search(message) or _BOOT_ERROR.search(message))


def wrong_hardware(rental: Rental, ordered: Quote) -> bool:
    """Whether the rental has another GPU model, fewer GPUs or less disk than was ordered.

    A field that vast.ai left out is no mismatch. RAM is not compared, since a rental's share of it
    is only derived from the whole machine's.
    """
    delivered, wanted = _model(rental.gpu_name), _model(ordered.gpu_name)
    return (
        bool(delivered and wanted and delivered != wanted)
        or 0 < rental.num_gpus < ordered.num_gpus
        or 0 < rental.disk_gb < ordered.disk_gb * _DISK_TOLERANCE
    )


def _model(name: str) -> str:
    return name.lower().replace("_", "").replace(" ", "")


def state_line(rental: Rental) -> Line:
    states = f"actual {rental.actual_status}, intended {rental.intended_status}"
    return "vast", f"{states}, next {rental.next_state}: {rental.status_message}"


def hardware_line(machine: Rental | Quote) -> Line:
    source = "vast" if isinstance(machine, Rental) else "order"
    return source, f"{machine.num_gpus} x {machine.gpu_name}, {machine.disk_gb:g} GB of disk"


def by_contract(evidence: Evidence) -> Conclusion | None:
    """The verdict, if the rental's ownership, state or hardware settles it without the worker."""
    rental, ordered = evidence.rental, evidence.ordered
    state = state_line(rental)
    if not evidence.ours and (rental.running or rental.stopped or rental.offline):
        return inconclusive(Cause.UNTRACKED, "It is untracked, so nothing logs in to it.", state)
    if not rental.running and (conclusion := _not_running(evidence, state)):
        return conclusion
    if evidence.ours and ordered and wrong_hardware(rental, ordered):
        lines = hardware_line(rental), hardware_line(ordered)
        return failed(Cause.WRONG_HARDWARE, Remedy.REPLACE, "It is not what was ordered.", *lines)
    return None


def _not_running(evidence: Evidence, state: Line) -> Conclusion | None:
    rental = evidence.rental
    if rental.ends_at and rental.ends_at <= evidence.now:
        return failed(Cause.CONTRACT_ENDED, Remedy.REPLACE, "Its contract has ended.", state)
    if evidence.interrupted:
        summary = "Its bid has lost the GPU, which is no fault of the machine."
        return inconclusive(Cause.INTERRUPTED, summary, state)
    if evidence.out_of_credit and rental.stopped and not evidence.stopped_on_purpose:
        return cluster_fault(Cause.OUT_OF_CREDIT, "The vast.ai account is out of credit.", state)
    if evidence.resume_failed:
        summary = "vast.ai did not start it again in time: its GPU may be taken."
        return failed(Cause.RESUME_FAILED, Remedy.REPLACE, summary, state)
    if evidence.stopped_on_purpose and evidence.ours:
        return inconclusive(Cause.STOPPED, "It was stopped on purpose.", state)
    if not rental.stopped:
        return None
    if evidence.stopped_itself:
        summary = "It stopped itself, by disruption.stopWithoutOperatorAfter."
        return inconclusive(Cause.STOPPED_ITSELF, summary, state)
    if evidence.ever_ran:
        return inconclusive(Cause.STOPPED, "vast.ai stopped it, and it may start again.", state)
    summary = "vast.ai stopped it before it ever ran."
    return _cannot_boot(rental) or failed(Cause.NEVER_STARTED, Remedy.REPLACE, summary, state)


def _cannot_boot(rental: Rental) -> Conclusion | None:
    if not boot_error(rental):
        return None
    if _BAD_IMAGE.search(rental.status_message):
        cause, summary = Cause.BAD_IMAGE, "The host cannot pull worker.image."
    else:
        cause, summary = Cause.BOOT_ERROR, "vast.ai cannot start the container."
    return failed(cause, Remedy.REPLACE, summary, state_line(rental))


def not_up(evidence: Evidence) -> Conclusion:
    """The verdict on a rental that should run, but is neither running nor offline at vast.ai."""
    rental, state = evidence.rental, state_line(evidence.rental)
    if conclusion := _cannot_boot(rental):
        return conclusion
    # The old status lingers after a start or a reboot, so time before that is not a stall.
    unchanged_for = min(evidence.vast_unchanged_for, thresholds.since_start(evidence))
    remedy = Remedy.REBOOT if evidence.ever_ran else Remedy.REPLACE
    exited = rental.state == RentalState.EXITED
    # The age counts from the order, or a container in a restart loop would always look new.
    age = evidence.now - (rental.created_at or evidence.started_at)
    overdue = age > thresholds.LOADING_LIMIT and not evidence.was_ready
    if exited and (unchanged_for > thresholds.EXITED_WAIT or overdue):
        summary = "Its container ended, and does not stay up."
        ended = failed(
            Cause.CONTAINER_EXITED, Remedy.REPLACE if overdue else remedy, summary, state
        )
        return in_container_log(evidence, at_least=ended.remedy) or ended
    if unchanged_for > thresholds.LOADING_STALL:
        summary = f"vast.ai has shown no progress for {minutes(unchanged_for)}."
        return failed(Cause.STUCK_LOADING, remedy, summary, state)
    if overdue and not evidence.ever_ran:
        return failed(Cause.STUCK_LOADING, remedy, f"It has loaded for {minutes(age)}.", state)
    return starting("vast.ai is starting the container.", state)
