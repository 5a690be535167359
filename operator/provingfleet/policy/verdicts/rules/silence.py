"""Verdicts on a rental that is running or offline, and whose worker gave no report.

Silence may pass, or be the operator's own network, so it fails a machine only once it lasts.
"""

from dataclasses import replace

from provingfleet.api.diagnosis import FaultDomain, Remedy, Verdict
from provingfleet.api.evidence import Evidence, SshFault
from provingfleet.policy.demand.sources import WITNESSES
from provingfleet.policy.verdicts import thresholds
from provingfleet.policy.verdicts.conclusion import (
    Cause,
    Conclusion,
    Line,
    degraded,
    failed,
    inconclusive,
    minutes,
    starting,
)
from provingfleet.policy.verdicts.prover import prover_line, proving
from provingfleet.policy.verdicts.rules.rental import state_line
from provingfleet.policy.verdicts.signatures import in_container_log

_FAULTS = {
    SshFault.LOGIN_REFUSED: (Cause.LOGIN_REFUSED, Remedy.REBOOT, "It refuses our SSH key"),
    # The pinned key outlasts a reboot, so a reboot would not help.
    SshFault.HOST_KEY_CHANGED: (Cause.HOST_KEY_CHANGED, Remedy.REPLACE, "Its host key changed"),
}


def without_report(evidence: Evidence) -> Conclusion:
    cause, remedy, what = _symptom(evidence)
    lines = contact_line(evidence), state_line(evidence.rental), prover_line(evidence)
    if proving(evidence):
        return degraded(cause, f"{what}, but {WITNESSES[evidence.mode]} shows it at work.", *lines)
    if cause not in (Cause.OFFLINE, Cause.HOST_KEY_CHANGED) and thresholds.just_started(evidence):
        # Once a worker has been Ready, its log may hold errors from an earlier start.
        logged = None if evidence.was_ready else in_container_log(evidence, remedy)
        if logged and logged.remedy == Remedy.REPLACE:
            return logged
        return starting("The container is up, and the worker has yet to answer.", *lines)
    if cause == Cause.NO_WORKER:
        return failed(cause, remedy, f"{what}: check that worker.image has it.", *lines)
    if not _lasting(evidence):
        conclusion = inconclusive(
            cause, f"{what}. That may pass, or be a fault on our side.", *lines
        )
        alone = evidence.ssh_failures >= thresholds.SSH_FAILURES and not evidence.rental.offline
        return replace(conclusion, domain=FaultDomain.OPERATOR) if alone else conclusion
    if logged := in_container_log(evidence, remedy):
        return logged
    return Conclusion(Verdict.UNREACHABLE, cause, f"{what}.", lines, remedy)


def _symptom(evidence: Evidence) -> tuple[Cause, Remedy, str]:
    if evidence.host and evidence.host.truncated:
        return Cause.HOST_UNRESPONSIVE, Remedy.REBOOT, "It hangs or floods after the login"
    if evidence.host:
        return Cause.NO_WORKER, Remedy.REBOOT, "The start script does not run"
    if evidence.rental.offline:
        return Cause.OFFLINE, Remedy.REPLACE, "vast.ai has lost contact with the host"
    silent = Cause.NO_ANSWER, Remedy.REBOOT, "It does not answer SSH"
    return _FAULTS.get(evidence.ssh_fault or SshFault.NO_ANSWER, silent)


def _lasting(evidence: Evidence) -> bool:
    """Whether the silence has lasted, and is the machine's fault rather than the operator's."""
    if evidence.rental.offline:  # Many hosts drop off for a minute or so.
        return evidence.vast_unchanged_for >= thresholds.OFFLINE_WAIT
    if evidence.ssh_failures:
        # A changed host key or a hang after the login may be the work of our own network too.
        return evidence.ssh_failures >= thresholds.SSH_FAILURES and evidence.peers_answer
    # No SSH failures are being counted, so a wait for enough of them would never end.
    dropped_out = evidence.was_ready and evidence.curio_known and evidence.peers_reach_cluster
    overdue = thresholds.since_start(evidence) > thresholds.startup_limit(evidence)
    return dropped_out or overdue


def contact_line(evidence: Evidence) -> Line:
    if evidence.ssh_fault:
        span = minutes(evidence.unreachable_for)
        peers = "other rentals answer" if evidence.peers_answer else "no other rental answered"
        return "ssh", f"{evidence.ssh_fault}, {evidence.ssh_failures} in a row, {span}; {peers}"
    if evidence.host is None:
        return "ssh", "not tried"
    return "ssh", "the reply was cut off" if evidence.host.truncated else "answered"
