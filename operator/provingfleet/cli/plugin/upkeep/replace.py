"""`kubectl proving replace`."""

import secrets
from typing import Annotated

import typer

from provingfleet.api.base import FINALIZER, FLEET_LABEL, Metadata
from provingfleet.api.fleet_spec import CapacityType
from provingfleet.api.grant import Action
from provingfleet.api.instance import InstanceSpec, VastInstance
from provingfleet.api.units import roughly
from provingfleet.cli.output import CommandError, Yes, confirm
from provingfleet.cli.plugin.editing import Decision, await_gate, describe, member, report
from provingfleet.cli.plugin.session import TIMEOUT, InstanceName, Session, Timeout
from provingfleet.clients.cluster import RefusedError
from provingfleet.policy.admission.refusal import AdmissionRule
from provingfleet.policy.history.authors import sign
from provingfleet.policy.history.record import PLUGIN
from provingfleet.policy.instance.capacity import is_leaving

_NO_ROOM = (AdmissionRule.SPEND_LIMIT, AdmissionRule.INSTANCE_LIMIT)


async def command(
    session: Session,
    name: InstanceName,
    offer: Annotated[
        int | None,
        typer.Option(min=1, metavar="ID", help="The offer to rent. By default, the best."),
    ] = None,
    capacity_type: Annotated[
        CapacityType | None,
        typer.Option(case_sensitive=False, help="How to rent it. By default, as the fleet allows."),
    ] = None,
    yes: Yes = False,
    timeout: Timeout = TIMEOUT,
) -> None:
    """Rent a successor. Once that is Ready, the planner drains and destroys the old rental.

    The launch passes admission like any other, so the caps need room for both. The old machine may
    be rented again: `avoid` prevents that.
    """
    old, fleet = await member(session, name)
    for each in await session.all(VastInstance):
        if each.spec.replaces == old.name and not (each.finished or is_leaving(each)):
            raise CommandError(
                f"{old.name} already has the successor {each.name}, which is {each.status.phase}."
                f" See `kubectl proving status {each.name}`."
            )
    question = f"Rent a successor for {describe(old)}? Both bill until the new one is Ready."
    question += " The old one is then destroyed, and its disk with it."
    if (held := old.spec.hold_until) and held > session.now():
        question += f" Its hold keeps it for {roughly(held - session.now())} in any case."
    confirm(question, yes)
    # It has no created-by label, so that the operator treats it as a person's and not as its own.
    metadata = Metadata(
        name=f"{fleet}-{secrets.token_hex(3)}",
        labels={FLEET_LABEL: fleet},
        annotations=sign(1, PLUGIN, f"to replace {old.name}"),
        finalizers=[FINALIZER],
    )
    spec = InstanceSpec(fleet=fleet, offer_id=offer, capacity_type=capacity_type, replaces=old.name)
    new = VastInstance(metadata=metadata, spec=spec)
    try:
        new = await (await session.cluster()).create(new)
    except RefusedError as error:
        decision = Decision("Refused", error.message)
    else:
        decision = await await_gate(session, new, timeout)
    decision = Decision(decision.outcome, f"{decision.message} {_advice(decision, old)}".strip())
    undo = f"Withdraw it with `kubectl delete vi {new.name}`."
    report(session, new, Action.LAUNCH, decision, undo, {"replaces": old.name})


def _advice(decision: Decision, old: VastInstance) -> str:
    if decision.outcome == "Granted":
        return f"{old.name} goes when it is Ready."
    if f" {AdmissionRule.CAPACITY_MET}:" in decision.message:
        return f"The fleet does not need {old.name}: `kubectl proving destroy {old.name}`."
    if any(f" {each}:" in decision.message for each in _NO_ROOM):
        return f"With `kubectl proving avoid {old.name}`, the old one may go first to make room."
    return ""
