"""Decides whose fault a worker's failure is, and names its cause. The rules call it.

A worker that cannot work with the cluster is blamed only while other workers can. Log signatures
only name the cause, since the text of an error may come from anywhere.
"""

from dataclasses import replace

from provingfleet.api.diagnosis import FaultDomain, Remedy, Verdict
from provingfleet.api.evidence import LOGS, Evidence
from provingfleet.api.worker import WorkerPhase
from provingfleet.policy.verdicts import thresholds
from provingfleet.policy.verdicts.conclusion import Cause, Conclusion, cluster_fault, failed
from provingfleet.policy.verdicts.host import Host
from provingfleet.policy.verdicts.signatures import CLUSTER, ROOTS, SYMPTOMS, recognise, tail

_CUZK = {Cause.CUZK_STUCK, Cause.CUZK_DOWN, Cause.PINNED_MEMORY}
_OF_THE_CLUSTER = {Cause.CLUSTER_UNREACHABLE, Cause.WRONG_TASKS, *(each.cause for each in CLUSTER)}


def closed_ports(host: Host) -> Conclusion | None:
    if closed := host.ports("closed"):
        return failed(
            Cause.CLUSTER_UNREACHABLE, Remedy.RESTART, "It cannot reach your cluster.", *closed
        )
    return None


def explain(
    broken: Conclusion, host: Host, last_error: tuple[str, str], *, needs_cluster: bool
) -> Conclusion:
    """Find a more exact cause for a failure that is already certain.

    `last_error` is the newest error, with its source. It is tried first, as logs hold old errors.
    """
    newest = {last_error[0]: tail(last_error[1])}
    logs = host.errors(*LOGS, "gpu")
    found = (
        recognise(newest, ROOTS)
        or (closed_ports(host) if needs_cluster else None)
        or recognise(logs, ROOTS)
        or _measured_fault(host)
        or recognise(newest, SYMPTOMS)
        or recognise(logs, SYMPTOMS)
    )
    return replace(found, quotes=(*broken.quotes, *found.quotes)) if found else broken


def apportion(conclusion: Conclusion, evidence: Evidence, host: Host) -> Conclusion:
    """Blame the machine or the cluster for a failure that any machine could share."""
    cause = conclusion.cause
    if conclusion.verdict != Verdict.FAILED or cause is None:
        return conclusion
    if (own := _measured_fault(host)) and own.cause == cause:
        return conclusion
    prover = evidence.prover
    in_tasks = prover is not None and prover.live and thresholds.failing_tasks(prover)
    if cause == Cause.BAD_INPUT:
        return cluster_fault(cause, conclusion.summary, *conclusion.quotes, domain=FaultDomain.WORK)
    if prover and in_tasks and not thresholds.failing_here_alone(prover):
        domain = FaultDomain.WORK if evidence.peers_reach_cluster else FaultDomain.CLUSTER
        summary = f"{conclusion.summary} The same tasks fail on other machines."
        return cluster_fault(cause, summary, *conclusion.quotes, domain=domain)
    # An error's text may come from the task's input, so it must not destroy a machine at once.
    if conclusion.remedy == Remedy.REPLACE or not evidence.peers_reach_cluster:
        conclusion = replace(conclusion, remedy=Remedy.RESTART)
    if evidence.peers_reach_cluster:
        return replace(conclusion, summary=f"{conclusion.summary} Other workers do well.")
    if cause not in _OF_THE_CLUSTER and not (evidence.repair_tried or evidence.waits_on_cluster):
        return conclusion  # One restart costs minutes, and tells whether the fault lasts.
    waiting = cluster_fault(
        cause, f"{conclusion.summary} No other does better.", *conclusion.quotes
    )
    # A worker that has given up, or hangs, will not notice by itself when the fault is over.
    report = evidence.host.report if evidence.host else None
    gave_up = report is not None and report.phase == WorkerPhase.FAILED
    stuck = gave_up or cause in _CUZK or not (in_tasks or cause in _OF_THE_CLUSTER)
    return replace(waiting, remedy=Remedy.RESTART) if stuck else waiting


def apportion_crash(conclusion: Conclusion, evidence: Evidence, host: Host) -> Conclusion:
    """Once a worker has taken work, cuzk may die of a task that would kill it on any machine."""
    shareable = evidence.was_ready and conclusion.remedy != Remedy.REPLACE
    return apportion(conclusion, evidence, host) if shareable else conclusion


def domain_of(conclusion: Conclusion, evidence: Evidence) -> FaultDomain | None:
    if conclusion.domain or conclusion.verdict not in (Verdict.FAILED, Verdict.UNREACHABLE):
        return conclusion.domain
    image = evidence.image_suspected or conclusion.cause == Cause.BAD_IMAGE
    return FaultDomain.IMAGE if image else FaultDomain.MACHINE


def _measured_fault(host: Host) -> Conclusion | None:
    """A fault that the host's own counters show, and that therefore needs no comparison."""
    if found := recognise(host.errors("memory", "gpu"), ROOTS):
        return found
    full = host.full_disk()
    return failed(Cause.DISK_FULL, Remedy.REPLACE, "Its disk is full.", *full) if full else None
