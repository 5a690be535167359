"""Finds why a worker is broken, and whether the machine or the cluster is at fault."""

from dataclasses import replace

from provingfleet.api.diagnosis import Remedy
from provingfleet.api.evidence import LOGS, Evidence
from provingfleet.policy.verdicts.host import Host
from provingfleet.policy.verdicts.ruling import Cause, Ruling, cluster_fault, failed
from provingfleet.policy.verdicts.signatures import CLUSTER, ROOTS, SYMPTOMS, recognise, tail

_SHARED = {Cause.CLUSTER_UNREACHABLE, Cause.WRONG_TASKS, *(each.cause for each in CLUSTER)}


def closed_ports(host: Host) -> Ruling | None:
    if closed := host.ports("closed"):
        return failed(
            Cause.CLUSTER_UNREACHABLE, Remedy.RESTART, "It cannot reach your cluster.", *closed
        )
    return None


def explain(broken: Ruling, host: Host, said: tuple[str, str], *, needs_cluster: bool) -> Ruling:
    """Sharpens a failure that is already certain. Newer evidence goes first: logs hold old errors.

    `said` is the newest error, with its source.
    """
    newest = {said[0]: tail(said[1])}
    logs = host.errors(*LOGS, "gpu")
    found = (
        recognise(newest, ROOTS)
        or (closed_ports(host) if needs_cluster else None)
        or recognise(logs, ROOTS)
        or recognise(host.errors("memory"), ROOTS)
        or _full_disk(host)
        or recognise(newest, SYMPTOMS)
        or recognise(logs, SYMPTOMS)
    )
    return replace(found, quotes=(*broken.quotes, *found.quotes)) if found else broken


def _full_disk(host: Host) -> Ruling | None:
    full = host.full_disk()
    return failed(Cause.DISK_FULL, Remedy.REPLACE, "Its disk is full.", *full) if full else None


def apportion(ruling: Ruling, evidence: Evidence) -> Ruling:
    """A fault that any machine could share is this one's only while others do well."""
    if ruling.cause == Cause.BAD_INPUT:
        return cluster_fault(Cause.BAD_INPUT, ruling.summary, *ruling.quotes)
    if ruling.cause is None or ruling.cause not in _SHARED:
        return ruling
    if evidence.peers_reach_cluster:
        return replace(ruling, summary=f"{ruling.summary} Other workers do well.")
    return cluster_fault(ruling.cause, f"{ruling.summary} No other does better.", *ruling.quotes)
