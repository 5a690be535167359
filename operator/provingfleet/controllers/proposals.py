"""Carries out the advisor's Proposals.

Each one is turned into an edit of a spec, and put to admission as a dry run. If the fleet's mode or
a person's approval allows it, the edit is then written, exactly once even across a restart.
A change to a fleet's own spec is only checked and watched: a person makes it.
"""

import hashlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from provingfleet.api.base import GROUP, Resource
from provingfleet.api.conditions import ConditionType
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.grant import Action
from provingfleet.api.instance import InstanceSpec, VastInstance
from provingfleet.api.machine import VastMachine
from provingfleet.api.proposal import MAX_HOLD, Outcome, Proposal, ProposalAction, ProposalStatus
from provingfleet.api.text import one_line
from provingfleet.api.tuning import Tuning
from provingfleet.clients.clock import Clock
from provingfleet.clients.cluster import RefusedError
from provingfleet.controllers.account.machines import MachineHistory
from provingfleet.controllers.alerts import Alerts
from provingfleet.controllers.fleet.gate import Gate
from provingfleet.controllers.framework.events import Recorder
from provingfleet.controllers.framework.store import UNTRACKED, Store
from provingfleet.controllers.instance.editing import Editor
from provingfleet.policy import limits
from provingfleet.policy.admission import Refusal, proposals
from provingfleet.policy.admission.refusal import AdmissionRule
from provingfleet.policy.fleet.blockers import Blocker, no_such_fleet
from provingfleet.policy.history.record import ADVISOR
from provingfleet.policy.instance.edits import pending_edit
from provingfleet.policy.instance.specs import capacity_type, edited, new_instance, spec_patch
from provingfleet.policy.market import machine_notes
from provingfleet.policy.tuning.outcome import answer

# This annotation is written with the edit, so that after a restart we can tell that it was made.
_MARK = f"{GROUP}/proposal"
_NOTES = 20
_SOON = timedelta(seconds=1)
_NO_CHANGE = Refusal(409, AdmissionRule.NO_CHANGE, "it is as proposed already. Leave it.")


@dataclass(frozen=True)
class _Write:
    """An edit that admission would allow."""

    what: str
    make: Callable[[], Awaitable[object]]
    instance: str | None = None
    needs_approval: str | None = None


@dataclass(kw_only=True)
class ProposalController:
    clock: Clock
    store: Store
    events: Recorder
    machines: MachineHistory
    gate: Gate
    editor: Editor
    alerts: Alerts

    def __post_init__(self) -> None:
        self._diagnosed: set[str] = set()

    async def reconcile(self, name: str) -> timedelta | None:
        proposal = self.store.get(Proposal, name)
        if proposal is None:
            self._diagnosed.discard(name)
            return None
        spec, status = proposal.spec, proposal.status
        judged = status.observed_generation == proposal.metadata.generation
        if not proposal.open and (judged or status.outcome != Outcome.REFUSED):
            return None
        if status.outcome == Outcome.APPLYING and await self._was_made(proposal):
            await self._close(proposal, Outcome.APPLIED, status.message or "")
            return None
        if proposal.expired(self.clock.now()):
            await self._close(proposal, Outcome.EXPIRED, "It was not applied in time.")
            return None
        if spec.tuning:
            return await self._watch(proposal, spec.tuning)
        if judged and status.outcome == Outcome.SUGGESTED:
            return self._time_left(proposal)
        target = await self.store.refresh(VastInstance, spec.target.name) if spec.target else None
        async with self.gate.locks[(target.spec.fleet or UNTRACKED) if target else spec.fleet]:
            return await self._decide(proposal)

    def _time_left(self, proposal: Proposal) -> timedelta:
        now = self.clock.now()
        return (proposal.metadata.creation_timestamp or now) + proposal.spec.expires_after - now

    async def _watch(self, proposal: Proposal, tuning: Tuning) -> timedelta | None:
        # The cache may be behind the spec that the advisor read.
        fleet = await self.store.refresh(ProvingFleet, proposal.spec.fleet)
        said = answer(proposal, tuning, fleet) if fleet else no_such_fleet(proposal.spec.fleet)
        if isinstance(said, Refusal | Blocker):
            await self._refuse(proposal, said)
            return None
        status = self._status(proposal, said.outcome, said.message).but(flags=said.flags or None)
        if status.but(decided_at=proposal.status.decided_at) != proposal.status:
            await self._store(proposal, status)
        return self._time_left(proposal) if said.outcome == Outcome.SUGGESTED else None

    async def _decide(self, proposal: Proposal) -> timedelta | None:
        spec = proposal.spec
        fleet = self.store.get(ProvingFleet, spec.fleet)
        target = self.store.get(VastInstance, spec.target.name) if spec.target else None
        if fleet is None:
            await self._refuse(proposal, no_such_fleet(spec.fleet))
            return None
        if fleet.name in self.store.unserved:
            await self._refuse(proposal, limits.TOO_MANY_FLEETS)
            return None
        if proposals.is_stale(proposal, target):
            await self._close(proposal, Outcome.STALE, "Its target has changed since.")
            return None
        write = proposals.out_of_bounds(proposal, fleet, target) or await self._dry_run(
            proposal, fleet, target
        )
        if not isinstance(write, _Write):
            if target and await self._looks_again(proposal, target, write):
                return _SOON
            await self._refuse(proposal, write)
            return None
        if write.needs_approval:
            message = (
                f"{write.what} Admission would allow it, but {write.needs_approval}: run"
                f" `kubectl proving approve {proposal.name}`."
            )
            await self._close(proposal, Outcome.SUGGESTED, message)
            return None
        applying = self._status(proposal, Outcome.APPLYING, write.what).but(instance=write.instance)
        proposal = await self.store.set_status(proposal, applying)
        try:
            await write.make()
        except RefusedError as error:
            await self._refuse(proposal, Refusal(error.code, AdmissionRule.DENIED, error.message))
            return None
        await self._close(proposal, Outcome.APPLIED, write.what)
        return None

    async def _dry_run(
        self, proposal: Proposal, fleet: ProvingFleet, target: VastInstance | None
    ) -> _Write | Refusal | Blocker:
        spec = proposal.spec
        if spec.action in proposals.MESSAGES:
            others = self.store.of(Proposal, fleet.name)
            tell = partial(self.alerts.from_advisor, fleet, proposal)
            refusal = proposals.alert_refused(proposal, fleet, others, self.clock.now())
            return refusal or _Write("Sent.", tell)
        if spec.action in (ProposalAction.NOTE, ProposalAction.AVOID):
            return self._on_machine(proposal, fleet)
        if target is None or spec.action in (ProposalAction.LAUNCH, ProposalAction.REPLACE):
            return await self._launch(proposal, fleet, target)
        return await self._change(proposal, fleet, target)

    async def _launch(
        self, proposal: Proposal, fleet: ProvingFleet, target: VastInstance | None
    ) -> _Write | Refusal | Blocker:
        spec = proposal.spec
        suffix = hashlib.sha256(str(proposal.metadata.uid).encode()).hexdigest()[:8]
        # The shortlist may have an offer in both types, and has the better one first.
        shown = next((each for each in fleet.status.offers if each.offer_id == spec.offer_id), None)
        urgent = fleet.status.holds(ConditionType.EMERGENCY)
        wanted = InstanceSpec(
            fleet=fleet.name,
            offer_id=spec.offer_id,
            capacity_type=capacity_type(fleet, shown) if shown and not urgent else None,
            priority=spec.priority,
            replaces=target.name if target and spec.action == ProposalAction.REPLACE else None,
            hold_until=self.clock.now() + min(spec.hold, MAX_HOLD) if spec.hold else None,
        )
        new = new_instance(f"{fleet.name}-{suffix}", wanted, "advisor")
        new = new.but(metadata=new.metadata.but(annotations=_mark(proposal)))
        view = await self.gate.run(fleet.name)
        if wanted.replaces in view.successors:
            return _NO_CHANGE
        return await self.gate.review(view, None, new) or _Write(
            f"Launch {new.name}.",
            partial(self.editor.create, new, ADVISOR, spec.why),
            new.name,
            proposals.needs_approval(proposal, fleet, target, at_fault=False),
        )

    async def _change(
        self, proposal: Proposal, fleet: ProvingFleet, target: VastInstance
    ) -> _Write | Refusal | Blocker:
        spec, now = proposal.spec, self.clock.now()
        view = await (
            self.gate.run(target.spec.fleet) if target.spec.fleet else self.gate.run_untracked()
        )
        target = self.store.get(VastInstance, target.name) or target
        restart = spec.action == ProposalAction.RESTART
        action = Action.REBOOT if restart and spec.reboot else Action(spec.action.value)
        hold = now + min(spec.hold, MAX_HOLD) if spec.hold else None
        wanted = edited(target.spec, action, spec.reason, now, hold)
        generation = (target.metadata.generation or 0) + 1
        new = target.but(spec=wanted, metadata=target.metadata.but(generation=generation))
        edit = pending_edit(new)
        if edit is None or edit.action != action:
            return _NO_CHANGE
        approved = new.but(spec=wanted.but(approved_by=proposal.name))
        why = proposals.needs_approval(proposal, fleet, target, at_fault=False)
        # The gate lets an edit pass that the spec holds already, so this one is shown to it as new.
        if refusal := await self.gate.review(view, None, approved if spec.approved else new):
            if spec.approved or await self.gate.review(view, None, approved):
                return refusal
            why = "its Diagnosis is Inconclusive"
        patch = spec_patch(target.spec, approved.spec if spec.approved else wanted)
        patch["metadata"] = {"annotations": _mark(proposal)}
        make = partial(self.editor.patch, target, patch, ADVISOR, spec.why)
        return _Write(f"{action} {target.name}.", make, target.name, why)

    def _on_machine(self, proposal: Proposal, fleet: ProvingFleet) -> _Write | Refusal:
        spec, machine_id = proposal.spec, proposal.spec.machine_id or 0
        placed = [(i.status.machine, i) for i in self.store.all(VastInstance) if i.status.machine]
        known = {
            *(each.spec.machine_id for each in self.store.all(VastMachine)),
            *(offer.machine_id for offer in fleet.status.offers),
            *(machine.machine_id for machine, _ in placed),
        }
        if refusal := proposals.unknown_machine(machine_id, known):
            return refusal
        record = self.machines.own_record(machine_id)
        notes, note = record.spec.notes, one_line(spec.text or spec.why, 500)
        wanted = record.spec.but(
            avoid=record.spec.avoid or spec.action == ProposalAction.AVOID,
            notes=notes if note in notes else [note, *notes][:_NOTES],
        )
        if wanted == record.spec:
            return _NO_CHANGE
        on_it = [each for machine, each in placed if machine.machine_id == machine_id]
        blamed = machine_id in self.machines.stats.failed or machine_id in self.machines.notes
        at_fault = proposals.found_at_fault(on_it, blamed)
        marks = _mark(proposal) | machine_notes.signed(record, wanted.notes)

        async def make() -> Resource:
            if record.metadata.uid:
                patch = {"spec": wanted.to_json(), "metadata": {"annotations": marks}}
                return await self.store.patch(record, patch)
            metadata = record.metadata.but(annotations=marks)
            return await self.store.create(record.but(metadata=metadata, spec=wanted))

        why = proposals.needs_approval(proposal, fleet, None, at_fault)
        return _Write(f"{spec.action} on VastMachine {record.name}.", make, None, why)

    async def _was_made(self, proposal: Proposal) -> bool:
        store, spec = self.store, proposal.spec
        if spec.action in proposals.MESSAGES:
            fleet = await store.refresh(ProvingFleet, spec.fleet)
            return fleet is not None and fleet.status.last_advisor_alert == proposal.metadata.uid
        written: Resource | None
        if proposal.status.instance:
            written = await store.refresh(VastInstance, proposal.status.instance)
        else:
            written = await store.refresh(
                VastMachine, self.machines.own_record(spec.machine_id or 0).name
            )
        return bool(written and written.metadata.annotations.get(_MARK) == proposal.metadata.uid)

    async def _looks_again(
        self, proposal: Proposal, target: VastInstance, why: Refusal | Blocker
    ) -> bool:
        """Whether an approved Proposal waits for a new Diagnosis.

        An approval seldom comes within diagnosisMaxAge, so the Proposal gets one more look.
        """
        if not (proposal.spec.approved and isinstance(why, Refusal) and why.code == 428):
            return False
        if proposal.name not in self._diagnosed:
            await self.editor.request_diagnosis(target, f"Proposal {proposal.name} was approved")
            self._diagnosed.add(proposal.name)
        return self.editor.awaits_diagnosis(target)

    def _status(self, proposal: Proposal, outcome: Outcome, message: str) -> ProposalStatus:
        spec = proposal.spec
        subject = f"machine {spec.machine_id}" if spec.machine_id else spec.fleet
        if spec.offer_id:
            subject = f"offer {spec.offer_id}"
        return ProposalStatus(
            outcome=outcome,
            message=message,
            instance=proposal.status.instance if outcome == Outcome.APPLIED else None,
            target=spec.target.name if spec.target else subject,
            decided_at=self.clock.now(),
            observed_generation=proposal.metadata.generation,
        )

    async def _refuse(self, proposal: Proposal, why: Refusal | Blocker) -> None:
        if isinstance(why, Blocker):
            why = Refusal(409, why.reason, why.message)
        await self._close(proposal, Outcome.REFUSED, str(why), why)

    async def _close(
        self, proposal: Proposal, outcome: Outcome, message: str, refusal: Refusal | None = None
    ) -> None:
        status = self._status(proposal, outcome, message)
        if refusal:
            status = status.but(code=refusal.code, rule=refusal.rule)
        await self._store(proposal, status)

    async def _store(self, proposal: Proposal, status: ProposalStatus) -> None:
        await self.store.set_status(proposal, status)
        self.events.count("proposals", status.outcome or "")
        await self.events.record(proposal, status.outcome or "", status.message or "")


def _mark(proposal: Proposal) -> dict[str, str]:
    return {_MARK: proposal.metadata.uid or ""}
