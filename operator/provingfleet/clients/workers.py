"""Talks to the worker script on a rental: it probes, collects evidence, configures and restarts.

The prober, the Diagnoses and the repairs call it. Each call is one command over `clients.ssh`.
"""

import shlex
from dataclasses import dataclass
from datetime import timedelta
from typing import Protocol

from provingfleet.api.evidence import HostEvidence, SshFault
from provingfleet.api.worker import SshTarget, WorkerConfig, WorkerReport
from provingfleet.clients.ssh import Limits, Shell, SshError
from provingfleet.clients.worker_wire import (
    MAX_SECTION_CHARS,
    PROGRAM,
    REPORT,
    config_digest,
    encode_config,
    parse_report,
    parse_sections,
)

__all__ = ["ONSTART", "Contact", "WorkerClient", "Workers", "config_digest", "onstart"]

ONSTART = f"touch ~/.no_auto_tmux; {PROGRAM} start"
"""What vast.ai runs at each start of the container. It shows this text to anyone with the key."""

_PROBE = Limits(seconds=10, output_bytes=16 * 1024)
_COLLECT = Limits(seconds=15, output_bytes=512 * 1024)
_CHANGE = Limits(seconds=30, output_bytes=16 * 1024)


def onstart(public_key: str, stop_after: timedelta | None = None) -> str:
    """Add our key, then run `ONSTART`. A key sent through vast.ai's API may never arrive.

    `stop_after` sets the dead-man switch of a rental that the operator never gets to visit.
    """
    key, file = shlex.quote(public_key), "~/.ssh/authorized_keys"
    return (
        f"mkdir -p ~/.ssh; grep -qsF {key} {file} || printf '\\n%s\\n' {key} >>{file};"
        f" chmod go= ~/.ssh {file}; {ONSTART}{_argument(stop_after or None)}"
    )


def _argument(stop_after: timedelta | None) -> str:
    """A script with no dead-man switch ignores it."""
    return "" if stop_after is None else f" {stop_after // timedelta(seconds=1)}"


@dataclass(frozen=True, slots=True)
class Contact:
    host_key: str
    report: WorkerReport | None
    """None if the start script has not run since the container started."""


class Workers(Protocol):
    """Each method raises `SshError`."""

    async def probe(self, target: SshTarget, stop_after: timedelta | None = None) -> Contact:
        """`stop_after` sets the dead-man switch, or turns it off if it is 0."""

    async def collect(self, target: SshTarget) -> tuple[str, HostEvidence]:
        """The host key and the evidence. A host that hangs or floods gives truncated evidence."""

    async def configure(self, target: SshTarget, config: WorkerConfig) -> None:
        """Hand over the configuration.

        A worker that waits, connects or has failed tries it at once. No other worker is restarted.
        """

    async def restart(self, target: SshTarget) -> None:
        """Starts the worker afresh, keeping its parameters and benchmark."""


class WorkerClient:
    def __init__(self, shell: Shell) -> None:
        self._shell = shell

    async def probe(self, target: SshTarget, stop_after: timedelta | None = None) -> Contact:
        command = f"{PROGRAM} report{_argument(stop_after)}"
        outcome = await self._shell.run(target, command, b"", _PROBE)
        report = parse_report(parse_sections(outcome.stdout).get(REPORT, ""))
        if report is None and outcome.status is None:
            raise SshError(SshFault.NO_ANSWER, "the report did not finish")
        return Contact(outcome.host_key, report)

    async def collect(self, target: SshTarget) -> tuple[str, HostEvidence]:
        outcome = await self._shell.run(target, f"{PROGRAM} collect", b"", _COLLECT)
        sections = parse_sections(outcome.stdout)
        report = parse_report(sections.pop(REPORT, ""))
        if outcome.stderr:
            # If the image lacks the worker script, the shell's complaint is the only evidence.
            complaint = outcome.stderr[:MAX_SECTION_CHARS].decode(errors="replace")
            sections.setdefault("entrypoint", complaint)
        truncated = outcome.status is None or MAX_SECTION_CHARS in map(len, sections.values())
        return outcome.host_key, HostEvidence(report=report, sections=sections, truncated=truncated)

    async def configure(self, target: SshTarget, config: WorkerConfig) -> None:
        await self._change(target, "configure", encode_config(config))

    async def restart(self, target: SshTarget) -> None:
        await self._change(target, "restart", b"")

    async def _change(self, target: SshTarget, verb: str, stdin: bytes) -> None:
        outcome = await self._shell.run(target, f"{PROGRAM} {verb}", stdin, _CHANGE)
        if outcome.status != 0:
            end = "did not finish" if outcome.status is None else f"exited with {outcome.status}"
            raise SshError(SshFault.NO_ANSWER, f"`{PROGRAM} {verb}` {end}")
