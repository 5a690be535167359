"""`kubectl proving diagnose`."""

import secrets
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Annotated

import typer

from provingfleet.api.base import CREATED_BY_LABEL, FLEET_LABEL, Metadata
from provingfleet.api.diagnosis import Diagnosis, DiagnosisSpec, Excerpt
from provingfleet.api.instance import VastInstance
from provingfleet.api.text import one_line
from provingfleet.api.units import format_duration
from provingfleet.cli.output import NO_OPERATOR, CommandError
from provingfleet.cli.plugin.session import TIMEOUT, InstanceName, Session, Timeout

_LAST_LINES = 12


async def command(
    session: Session,
    name: InstanceName,
    full: Annotated[bool, typer.Option("--full", help="Print every line of the evidence.")] = False,
    timeout: Timeout = TIMEOUT,
) -> None:
    """Look at one rental, and print the verdict and evidence."""
    found = await diagnose(session, await session.instance(name), "diagnose", timeout)
    evidence = _excerpts("Evidence", found.status.evidence, None if full else _LAST_LINES)
    session.emit(found.to_json(), [*verdict_lines(found), *evidence])


async def diagnose(
    session: Session, instance: VastInstance, verb: str, timeout: timedelta
) -> Diagnosis:
    """Ask the operator for a new Diagnosis, and wait for its verdict."""
    cluster = await session.cluster()
    labels = {CREATED_BY_LABEL: "plugin"}
    if instance.spec.fleet:
        labels[FLEET_LABEL] = instance.spec.fleet
    name = f"{instance.name[:56].rstrip('-.')}-{secrets.token_hex(3)}"
    spec = DiagnosisSpec(instance=instance.name, trigger=f"kubectl proving {verb}")
    await cluster.create(Diagnosis(metadata=Metadata(name=name, labels=labels), spec=spec))

    async def finished() -> Diagnosis | None:
        latest = await session.get(Diagnosis, name)
        return latest if latest.status.verdict else None

    found = await session.wait(finished, timeout)
    if found is None:
        waited = format_duration(timeout)
        raise CommandError(f"Diagnosis {name} has no verdict after {waited}. {NO_OPERATOR}")
    return found


def verdict_lines(diagnosis: Diagnosis) -> Iterator[str]:
    status = diagnosis.status
    cause = f" ({status.cause})" if status.cause else ""
    yield f"{diagnosis.spec.instance} is {status.verdict}{cause}, by Diagnosis {diagnosis.name}."
    if status.summary:
        yield one_line(status.summary, 1000)
    if status.cluster_side:
        yield "The cause is in your cluster, so another machine would fail too."
    elif status.remedy:
        yield f"Remedy: {status.remedy}."
    yield from _excerpts("It rests on", status.quotes, None)


def _excerpts(title: str, excerpts: Sequence[Excerpt], last: int | None) -> Iterator[str]:
    """Quote excerpts with a bar before each line, so that a host's text cannot pass for ours."""
    if excerpts:
        yield f"\n{title}:"
    for each in excerpts:
        lines = each.text.splitlines()
        shown = lines[-last:] if last else lines
        cut = f" (last {last} of {len(lines)} lines; --full shows all)" if shown != lines else ""
        yield f"  {one_line(each.source, 64)}{cut}"
        yield from (f"    | {line}" for line in shown)
