"""Verdicts on a worker that reports any phase but Running.

A start takes hours, so a worker fails when it stops making progress, and by age only at a distant
limit.
"""

from dataclasses import replace
from datetime import timedelta

from provingfleet.api.diagnosis import FaultDomain, Remedy, Verdict
from provingfleet.api.evidence import Evidence
from provingfleet.api.fleet_spec import WorkerMode
from provingfleet.api.worker import UNKNOWN_MODE_STATUS, WorkerPhase, WorkerReport
from provingfleet.policy.verdicts import thresholds
from provingfleet.policy.verdicts.attribution import apportion, apportion_crash, explain
from provingfleet.policy.verdicts.conclusion import Cause, Conclusion, failed, minutes, starting
from provingfleet.policy.verdicts.host import Host, report_line
from provingfleet.policy.verdicts.rules.access import held_back, stopped_curio
from provingfleet.policy.verdicts.signatures import CLUSTER, recognise

_DOING = {
    WorkerPhase.WAITING: "waiting for its configuration",
    WorkerPhase.CONNECTING: "connecting to your cluster",
    WorkerPhase.FETCHING: "fetching parameters",
    WorkerPhase.BENCHMARKING: "benchmarking",
    WorkerPhase.STARTING: "starting and warming cuzk",
}
_PROCESS_OF = {WorkerPhase.FETCHING: "curio", WorkerPhase.BENCHMARKING: "cuzk"}
_LAST_LINES = 10
_CURIO_EXITED = "curio exited"
"""The worker's script writes these words."""
_OF_CURIO = {Cause.CURIO_EXITED, Cause.CLUSTER_UNREACHABLE, *(each.cause for each in CLUSTER)}


def not_running(evidence: Evidence, report: WorkerReport, host: Host) -> Conclusion:
    unchanged_for, line = timedelta(seconds=report.seconds_since_progress), report_line(report)
    stalled = unchanged_for > thresholds.stall_after(report.phase)
    if evidence.mode == WorkerMode.CUZK and lacks_the_mode(report):
        summary = "worker.image is too old for mode Cuzk: rebuild it from this release."
        return failed(Cause.BAD_IMAGE, Remedy.REPLACE, summary, line)
    if report.phase == WorkerPhase.WAITING:
        # A worker keeps its configuration, so one that was Ready cannot be waiting for it.
        unconfigured = stalled and not (evidence.was_ready or report.config_digest)
        conclusion = _unconfigured(report) if unconfigured else None
    elif report.phase == WorkerPhase.CONNECTING:
        cut_off = stalled or stopped_curio(report)
        conclusion = held_back(report) or (
            _cluster_unreachable(evidence, report, host) if cut_off else None
        )
    else:
        conclusion = _broken(evidence, report, host, stalled=stalled)
    if report.phase in (WorkerPhase.CONNECTING, WorkerPhase.STARTING):
        conclusion = conclusion or _curio_keeps_exiting(evidence, report, host)
    if conclusion:
        return conclusion
    if report.phase != WorkerPhase.WAITING and (conclusion := overdue(evidence, report, host)):
        return conclusion
    if conclusion := _only_claims_to_start(evidence, report, host):
        return conclusion
    return starting(
        f"It is {_DOING[report.phase]}, and last moved {minutes(unchanged_for)} ago.", line
    )


def lacks_the_mode(report: WorkerReport) -> bool:
    """Whether it answers a configuration for mode Cuzk as a script does that has no such mode."""
    refusal = f"preStart exited with status {UNKNOWN_MODE_STATUS}"
    return report.phase == WorkerPhase.CONNECTING and report.error == refusal


def overdue(evidence: Evidence, report: WorkerReport, host: Host) -> Conclusion | None:
    """Fail a start that has passed its limit.

    The step's own process is timed where possible, so that a wait for the cluster does not count.
    """
    if report.phase in _PROCESS_OF:
        span = host.age_of(_PROCESS_OF[report.phase])
    elif evidence.peers_reach_cluster or report.phase == WorkerPhase.RUNNING:
        # cuzk outlives Curio's restarts, so its age says nothing of a worker that has been Ready.
        span = None if evidence.was_ready else host.age_of("cuzk")
    else:
        return None
    if span is None and evidence.was_ready:
        return None
    span = min(timedelta.max if span is None else span, thresholds.since_start(evidence))
    if span <= thresholds.startup_limit(evidence):
        return None
    summary = f"It has been starting for {minutes(span)}."
    return failed(Cause.STALLED, Remedy.REPLACE, summary, report_line(report))


def _only_claims_to_start(
    evidence: Evidence, report: WorkerReport, host: Host
) -> Conclusion | None:
    """Fail a start by the operator's clock, since a host can fake its progress and process ages."""
    if not thresholds.start_overdue(evidence):
        return None
    summary = (
        f"It says that it is starting, and has not been Ready for {minutes(evidence.starting_for)}."
    )
    conclusion = failed(Cause.START_OVERDUE, Remedy.REPLACE, summary, report_line(report))
    return apportion(conclusion, evidence, host)


def _unconfigured(report: WorkerReport) -> Conclusion:
    summary = "It has not been sent its configuration: check the fleet's Secrets and conditions."
    quotes = (report_line(report),)
    return Conclusion(
        Verdict.INCONCLUSIVE,
        Cause.NOT_CONFIGURED,
        summary,
        quotes,
        cluster_side=True,
        domain=FaultDomain.CLUSTER,
    )


def _cluster_unreachable(evidence: Evidence, report: WorkerReport, host: Host) -> Conclusion:
    lines = report_line(report), *host.ports("closed")
    summary = "It cannot reach your cluster."
    conclusion = failed(Cause.CLUSTER_UNREACHABLE, Remedy.RESTART, summary, *lines)
    return apportion(conclusion, evidence, host)


def _curio_keeps_exiting(evidence: Evidence, report: WorkerReport, host: Host) -> Conclusion | None:
    """Fail a worker whose Curio keeps exiting because of a service whose port is open.

    Each new try looks like progress, so the check for a stall would never catch it.
    """
    lines = host.errors("curio")["curio"].strip().split("\n")
    exits = [line for line in lines if line.startswith("ERROR: ")]
    if len(exits) < thresholds.CRASH_LOOP or exits[-1] not in lines[-_LAST_LINES:]:
        return None
    found = recognise({"curio": exits[-1]}, CLUSTER)
    if found is None:
        return None
    return apportion(replace(found, quotes=(report_line(report), *found.quotes)), evidence, host)


def _broken(
    evidence: Evidence, report: WorkerReport, host: Host, *, stalled: bool
) -> Conclusion | None:
    gave_up = report.phase == WorkerPhase.FAILED
    if gave_up:
        cause, summary = Cause.WORKER_FAILED, "The start script gave up."
    elif stalled:
        unchanged_for = minutes(timedelta(seconds=report.seconds_since_progress))
        cause, summary = (
            Cause.STALLED,
            f"It has not moved for {unchanged_for} of {_DOING[report.phase]}.",
        )
    elif report.crashes and report.phase != WorkerPhase.FETCHING:
        programs = "cuzk" if evidence.mode == WorkerMode.CUZK else "cuzk or Curio"
        cause, summary = Cause.CRASH_LOOP, f"{programs} keeps crashing."
    else:
        return None
    broken = failed(cause, Remedy.RESTART, summary, report_line(report))
    needs_cluster = report.phase == WorkerPhase.STARTING
    conclusion = explain(broken, host, ("report", report.error), needs_cluster=needs_cluster)
    if conclusion.cause == Cause.BAD_INPUT:
        # Bad input from a task fails its proof but ends no process, so it cannot explain this
        # failure. The exception is the benchmark, whose input comes with the image.
        summary = "cuzk cannot prove the benchmark input in worker.image."
        sample = failed(Cause.BAD_IMAGE, Remedy.REPLACE, summary, *conclusion.quotes)
        conclusion = sample if report.error.startswith("the benchmark failed") else broken
    if cause == Cause.CRASH_LOOP and report.crashes < thresholds.CRASH_LOOP:
        # One crash is enough if it never worked, is down now, and no retry could go better.
        down = not evidence.was_ready and host.lacks("cuzk", "cuzk-daemon")
        return conclusion if down and conclusion.remedy == Remedy.REPLACE else None
    # Only Curio uses the cluster, so any other failure is the machine's own or comes with the work.
    in_curio = _CURIO_EXITED in report.error or conclusion.cause in _OF_CURIO
    return (apportion if in_curio else apportion_crash)(conclusion, evidence, host)
