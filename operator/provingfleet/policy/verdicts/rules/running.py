"""Verdicts on a worker that reports the phase Running.

Its processes and what Curio or the gateway shows of it decide whether it has failed. Its logs only
name the cause, since they also hold errors that are over.
"""

from dataclasses import replace
from datetime import timedelta

from provingfleet.api.curio import Prover
from provingfleet.api.diagnosis import Remedy, Verdict
from provingfleet.api.evidence import Evidence
from provingfleet.api.fleet_spec import WorkerMode
from provingfleet.api.worker import WorkerReport
from provingfleet.policy.verdicts import thresholds
from provingfleet.policy.verdicts.attribution import (
    apportion,
    apportion_crash,
    closed_ports,
    explain,
)
from provingfleet.policy.verdicts.conclusion import (
    Cause,
    Conclusion,
    cluster_fault,
    degraded,
    failed,
    minutes,
    starting,
)
from provingfleet.policy.verdicts.host import Host, report_line
from provingfleet.policy.verdicts.prover import prover_line, proving
from provingfleet.policy.verdicts.rules.access import held_back, storage_just_returned
from provingfleet.policy.verdicts.rules.startup import overdue
from provingfleet.policy.verdicts.signatures import (
    CLUSTER,
    CUZK_CALLS,
    PINNED,
    ROOTS,
    SYMPTOMS,
    recognise,
)

_HEALTHY = {
    (WorkerMode.CURIO, True): "It is live in Curio.",
    (WorkerMode.CURIO, False): "cuzk and Curio are running.",
    (WorkerMode.CUZK, True): "It is live at the gateway.",
    (WorkerMode.CUZK, False): "cuzk is running.",
}


def running(evidence: Evidence, report: WorkerReport, host: Host) -> Conclusion:
    if conclusion := _cuzk_down(report, host):
        return apportion_crash(conclusion, evidence, host)
    if conclusion := _gpu_lost(evidence, host):
        return conclusion
    conclusion = _curio_down(evidence, report, host) or (
        _by_database(evidence, report, host) if evidence.curio_known else _by_host(host)
    )
    if conclusion:
        return _outage_to_blame(conclusion, report, host) or apportion(conclusion, evidence, host)
    if conclusion := _yet_to_prove(evidence):
        return conclusion
    lines = report_line(report), prover_line(evidence)
    summary = _HEALTHY[evidence.mode, evidence.curio_known]
    return _impaired(evidence, host) or Conclusion(Verdict.HEALTHY, None, summary, lines)


def _outage_to_blame(conclusion: Conclusion, report: WorkerReport, host: Host) -> Conclusion | None:
    """Blame the cluster for a failure that an outage of storage or the database explains.

    Tasks fail in the minutes before the worker stops Curio, and stay in Curio's history afterwards.
    """
    if conclusion.verdict != Verdict.FAILED:
        return None
    if held := held_back(report):
        return held
    if conclusion.cause == Cause.INPUT_UNREACHABLE and storage_just_returned(host):
        summary = "Its tasks failed while storage did not answer."
        return cluster_fault(Cause.INPUT_UNREACHABLE, summary, *conclusion.quotes)
    return None


def _cuzk_down(report: WorkerReport, host: Host) -> Conclusion | None:
    if not (host.cuzk_silent() and host.lacks("cuzk", "cuzk-daemon")):
        return None
    status = "cuzk-status", host.text("cuzk-status")
    conclusion = failed(Cause.CUZK_DOWN, Remedy.RESTART, "cuzk is not running.", status)
    return explain(conclusion, host, ("report", report.error), needs_cluster=False)


def _gpu_lost(evidence: Evidence, host: Host) -> Conclusion | None:
    """Fail a worker whose nvidia-smi shows no GPU, in any words, and whose tasks do not finish."""
    prover = evidence.prover
    stuck = prover and prover.running and not prover.recent_successes
    if not stuck or "gpu" not in host.unreadable():
        return None
    lines = ("gpu", host.text("gpu")), prover_line(evidence)
    lost = failed(Cause.GPU_FAULT, Remedy.REBOOT, "Its GPU does not answer.", *lines)
    return recognise(host.errors("gpu"), ROOTS) or lost


def _curio_down(evidence: Evidence, report: WorkerReport, host: Host) -> Conclusion | None:
    if evidence.mode == WorkerMode.CUZK or not host.lacks("curio") or proving(evidence):
        return None
    listed = "processes", host.text("processes")
    conclusion = failed(Cause.CURIO_EXITED, Remedy.RESTART, "Curio is not running.", listed)
    return explain(conclusion, host, ("report", report.error), needs_cluster=True)


def _yet_to_prove(evidence: Evidence) -> Conclusion | None:
    """Keep a cluster fault open until some machine finishes a proof.

    A cordon stops the failures, and that alone would look like recovery.
    """
    prover = evidence.prover
    if evidence.peers_reach_cluster or not (evidence.waits_on_cluster and prover):
        return None
    if (prover.failed_tasks or 0) < thresholds.FAILED_TASKS:
        return None
    summary = "It has finished no proof since its tasks failed. No other does better."
    return cluster_fault(Cause.TASKS_FAILING, summary, prover_line(evidence))


def _by_database(evidence: Evidence, report: WorkerReport, host: Host) -> Conclusion | None:
    prover = evidence.prover
    if prover is None or not prover.live:
        absent = _not_at_gateway if evidence.mode == WorkerMode.CUZK else _not_live
        return absent(evidence, report, host)
    if not prover.takes(evidence.wanted_tasks):
        # Curio writes its task types a moment after its row.
        if (
            not prover.tasks
            and _registering(evidence, host)
            and not thresholds.start_overdue(evidence)
        ):
            return starting("Curio is registering.", prover_line(evidence))
        summary = "It does not take the wanted tasks: check worker.layers."
        return failed(Cause.WRONG_TASKS, Remedy.RESTART, summary, prover_line(evidence))
    if evidence.holding_for > thresholds.HOLDING_LIMIT:
        summary = f"It holds tasks, and has ended none for {minutes(evidence.holding_for)}."
        return failed(Cause.CUZK_STUCK, Remedy.RESTART, summary, prover_line(evidence))
    return _failing(evidence, prover, host) if thresholds.failing_tasks(prover) else None


def _registering(evidence: Evidence, host: Host) -> bool:
    age = host.age_of("curio")
    return (thresholds.since_start(evidence) if age is None else age) < thresholds.REGISTRATION_WAIT


def _not_at_gateway(evidence: Evidence, report: WorkerReport, host: Host) -> Conclusion:
    lines = prover_line(evidence), ("cluster", host.text("cluster"))
    running_for = timedelta(seconds=report.seconds_since_progress)
    if running_for < thresholds.REGISTRATION_WAIT and not thresholds.start_overdue(evidence):
        return starting("The gateway is connecting to it.", *lines)
    summary = "cuzk is up, but the gateway does not reach it."
    return failed(Cause.NOT_REGISTERED, Remedy.RESTART, summary, *lines)


def _not_live(evidence: Evidence, report: WorkerReport, host: Host) -> Conclusion:
    line = prover_line(evidence)
    summary = "Its processes are up, but Curio's database does not show it live."
    unregistered = failed(Cause.NOT_REGISTERED, Remedy.RESTART, summary, line)
    if _registering(evidence, host):
        if report.crashes >= thresholds.CRASH_LOOP:
            return explain(unregistered, host, ("report", report.error), needs_cluster=True)
        if thresholds.start_overdue(evidence):
            return unregistered
        return overdue(evidence, report, host) or starting("Curio is registering.", line)
    # Curio never writes a deleted row again. Once the ports are open it needs a restart, and the
    # old errors in its log must not put the blame on the cluster.
    stranded = evidence.prover is None and host.ports("open")
    found = closed_ports(host) or (None if stranded else recognise(host.errors("curio"), CLUSTER))
    return replace(found, quotes=(line, *found.quotes)) if found else unregistered


def _failing(evidence: Evidence, prover: Prover, host: Host) -> Conclusion:
    line = prover_line(evidence)
    if prover.wrong_proofs >= thresholds.FAILED_TASKS:
        summary = f"Curio asked again for {prover.wrong_proofs} of its proofs."
        return failed(Cause.WRONG_PROOF, Remedy.REPLACE, summary, line)
    restarted = evidence.was_ready and thresholds.since_start(evidence) < thresholds.TASK_MEMORY
    if restarted and not recognise(host.errors("cuzk", "curio"), (*ROOTS, *SYMPTOMS)):
        return degraded(Cause.TASKS_FAILING, "Its tasks failed, but none since it started.", line)
    conclusion = failed(Cause.TASKS_FAILING, Remedy.RESTART, "Its tasks fail.", line)
    return explain(conclusion, host, (line[0], prover.last_error), needs_cluster=True)


def _by_host(host: Host) -> Conclusion | None:
    """Check a worker by what its host shows at this moment, when Curio's database is unread."""
    # A closed port may be one storage node of many, so Curio must have logged an error too.
    if (conclusion := closed_ports(host)) and recognise(host.errors("curio"), CLUSTER):
        return conclusion
    source, completed, failures = host.cuzk_proofs()
    # The worker's own proofs, for the warm-up and the benchmark, are among those completed.
    proved = max((completed or 0) - host.own_proofs(), 0)
    if completed is not None and thresholds.failing(proved, failures or 0):
        line = source, f"{failures} proofs failed, {completed} completed"
        conclusion = failed(Cause.TASKS_FAILING, Remedy.RESTART, "cuzk fails its proofs.", line)
        return explain(conclusion, host, line, needs_cluster=False)
    return recognise(host.errors("curio"), CUZK_CALLS) if host.cuzk_silent() else None


def _impaired(evidence: Evidence, host: Host) -> Conclusion | None:
    found = recognise(host.errors("gpu"), ROOTS) or recognise(host.errors("cuzk"), [PINNED])
    if found and found.cause:
        return degraded(found.cause, f"{found.summary} It still takes work.", *found.quotes)
    if not evidence.curio_known and (closed := host.ports("closed")):
        return degraded(Cause.CLUSTER_UNREACHABLE, "A service that it uses is closed.", *closed)
    if host.cuzk_silent():
        status = "cuzk-status", host.text("cuzk-status")
        return degraded(Cause.CUZK_STUCK, "cuzk does not give its status.", status)
    # A reply that was cut off is no fault while Curio shows finished proofs.
    proves = evidence.prover and evidence.prover.recent_successes
    if unreadable := [name for name in host.unreadable() if name in host.sections or not proves]:
        cause = Cause.GPU_FAULT if "gpu" in unreadable else Cause.CHECK_FAILED
        summary = f"These checks gave no usable answer: {', '.join(unreadable)}."
        return degraded(cause, summary, *((name, host.text(name)) for name in unreadable))
    budget, limit = host.cuzk_number("memory", "total_bytes"), host.memory_limit()
    if budget and limit and budget > limit:
        line = "memory", f"cuzk's budget is {budget} bytes, and the limit {limit}"
        return degraded(Cause.MEMORY_BUDGET, "cuzk may use more memory than it has.", line)
    rate = evidence.prover.busy_proofs_per_hour if evidence.prover else None
    expected = evidence.expected_proofs_per_hour
    if rate is not None and expected and rate < expected * thresholds.SLOW_SHARE:
        summary = f"It gives {rate:.0f} proofs/h while busy, where {expected:.0f} were expected."
        return degraded(Cause.SLOW, summary, prover_line(evidence))
    return None
