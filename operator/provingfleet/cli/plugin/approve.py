"""`kubectl proving approve`."""

import typer

from provingfleet.api.proposal import Outcome, Proposal
from provingfleet.api.text import one_line
from provingfleet.api.units import format_duration
from provingfleet.cli.output import NO_OPERATOR, CommandError
from provingfleet.cli.plugin.session import TIMEOUT, ProposalName, Session, Timeout


async def command(session: Session, name: ProposalName, timeout: Timeout = TIMEOUT) -> None:
    """Approve one of the advisor's Proposals, and wait for its outcome.

    It needs the RBAC verb `approve`, and the edit must still pass admission.
    """
    proposal = await session.get(Proposal, name)
    # Some refusals ask for a person's approval, so a refused Proposal may be approved too.
    if not (proposal.open or proposal.status.outcome == Outcome.REFUSED):
        raise CommandError(f"{_outcome(proposal)} It can no longer be approved.")
    spec = proposal.spec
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
