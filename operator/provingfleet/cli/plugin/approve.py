"""`kubectl proving approve`."""

from pathlib import Path
from typing import Annotated

import typer

from provingfleet.api.proposal import Outcome, Proposal
from provingfleet.api.text import one_line
from provingfleet.api.tuning import Flag
from provingfleet.api.units import format_duration
from provingfleet.cli.output import NO_OPERATOR, CommandError
from provingfleet.cli.plugin import approve_tuning
from provingfleet.cli.plugin.session import TIMEOUT, ProposalName, Session, Timeout


async def command(
    session: Session,
    name: ProposalName,
    timeout: Timeout = TIMEOUT,
    patch: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="For a Tune: edit this manifest, and write nothing to the cluster."
        ),
    ] = None,
    accept: Annotated[
        list[Flag] | None,
        typer.Option(
            metavar="FLAG",
            case_sensitive=False,
            help="For a Tune: accept a flagged risk, such as RaisedCap. Repeat it for each.",
        ),
    ] = None,
) -> None:
    """Approve one of the advisor's Proposals, and wait for its outcome.

    It needs the RBAC verb `approve`, and the edit must still pass admission. A Tune changes the
    fleet's spec, which is written with your own rights.
    """
    proposal = await session.get(Proposal, name)
    # Some refusals ask for a person's approval, so a refused Proposal may be approved too.
    if not (proposal.open or proposal.status.outcome == Outcome.REFUSED):
        raise CommandError(f"{_outcome(proposal)} It can no longer be approved.")
    spec = proposal.spec
    if spec.tuning and patch:
        await approve_tuning.to_file(session, proposal, spec.tuning, accept or (), patch)
        return
    if spec.tuning:
        approved = await approve_tuning.to_cluster(session, proposal, spec.tuning, accept or ())
    elif patch or accept:
        raise CommandError(f"{name} is a {spec.action}. --patch and --accept are for a Tune.")
    else:
        about = proposal.status.target or (spec.target.name if spec.target else spec.fleet)
        session.show([f"{spec.action} {about}. The advisor's reason: {one_line(spec.why, 1000)}"])
        approved = await session.patch(proposal, {"spec": {"approved": True}})

    async def closed() -> Proposal | None:
        latest = await session.get(Proposal, name)
        up_to_date = latest.status.observed_generation == approved.metadata.generation
        old_refusal = latest.status.outcome == Outcome.REFUSED and not up_to_date
        return None if latest.open or old_refusal else latest

    decided = await session.wait(closed, timeout)
    if decided is None:
        waited = format_duration(timeout)
        raise CommandError(f"{name} is approved, but has no outcome after {waited}. {NO_OPERATOR}")
    session.emit(decided.to_json(), [_outcome(decided)])
    if decided.status.outcome != Outcome.APPLIED:
        raise typer.Exit(1)


def _outcome(proposal: Proposal) -> str:
    status = proposal.status
    return one_line(f"Proposal {proposal.name} is {status.outcome}. {status.message or ''}", 2000)
