"""Executes the model's tool calls during one run.

It changes nothing itself. It creates a Diagnosis or a Proposal, waits for the operator to handle
that, and returns the result to the model.
"""

import asyncio
import random
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from provingfleet.advisor import actions, explaining, findings
from provingfleet.advisor.actions import Action, ActionError
from provingfleet.advisor.briefing import (
    MAX_OFFERS,
    Row,
    data,
    instance_row,
    machine_rows,
    offer_row,
    page,
    row,
)
from provingfleet.advisor.log_review import UnusableReadingError, review_logs
from provingfleet.advisor.lookups import LOOKUPS, Lookup, Sources, look_up
from provingfleet.advisor.marking import own
from provingfleet.advisor.meter import Meter
from provingfleet.advisor.situation import Situation, is_advised
from provingfleet.advisor.tuning import actions as tuning
from provingfleet.advisor.tuning.tuner import Tuner
from provingfleet.api.base import CREATED_BY_LABEL, FLEET_LABEL, Metadata
from provingfleet.api.diagnosis import Diagnosis, DiagnosisSpec
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.api.proposal import (
    MAX_LIFE,
    Outcome,
    Proposal,
    ProposalAction,
    ProposalSpec,
    Reading,
    Target,
)
from provingfleet.clients.clock import Clock
from provingfleet.clients.cluster import Cluster, R, RefusedError

_PROPOSAL_TIMEOUT = timedelta(seconds=30)
_DIAGNOSIS_TIMEOUT = timedelta(seconds=90)
# A review runs beside the fleet's other runs, so it changes no machine.
_IN_A_REVIEW: tuple[type[Action], ...] = (*tuning.TOOLS, *LOOKUPS, actions.Alert)
_UNDECIDED = (None, Outcome.APPLYING)
_IGNORED_IN_REPEATS = {"why", "reading", "model", "approved"}


class OperatorTimeoutError(Exception):
    """The operator is not answering, so more requests would only pile up."""


class AdviceDisabledError(Exception):
    """The fleet no longer wants advice."""


class ToolExecutor:
    def __init__(
        self,
        cluster: Cluster,
        meter: Meter,
        clock: Clock,
        chance: random.Random,
        situation: Situation,
        tuner: Tuner | None = None,
    ) -> None:
        self._tuner = tuner
        self.proposals: list[Proposal] = []
        self.diagnosed: dict[str, VastInstance] = {}
        self.fact_check = explaining.FactCheck()
        self.looks: list[Diagnosis] = []
        self.unusable_readings: list[str] = []
        """What was wrong with each."""
        self._cluster = cluster
        self._meter = meter
        self._clock = clock
        self._chance = chance
        self._sources = Sources(cluster=cluster, clock=clock, only=situation.fleet.name)
        self._situation = situation
        # A Proposal names the version that the model saw, so the operator can refuse a stale one.
        self._known = {each.name: each for each in (*situation.instances, *situation.untracked)}
        self._readings: dict[str, Reading | None] = {}
        self._may_launch = True

    @property
    def offered(self) -> list[type[Action]]:
        every = _IN_A_REVIEW if self._tuner else (*actions.ACTIONS, *LOOKUPS)
        return [each for each in every if self._may_launch or each not in actions.LAUNCHING]

    async def check_enabled(self) -> None:
        fleet = await self._cluster.get(ProvingFleet, self._situation.fleet.name)
        if fleet is None or not is_advised(fleet):
            raise AdviceDisabledError("the fleet was disabled, suspended or deleted")

    async def execute(self, action: Action) -> Row:
        if self._tuner and not isinstance(action, _IN_A_REVIEW):
            raise ActionError("A policy review does not have that tool.")
        if self._tuner and isinstance(action, tuning.Tune):
            return await self._submit(await self._tuner.proposal(action, self._meter.model))
        if self._tuner and isinstance(action, tuning.LookAtPolicy | tuning.OnChange):
            return await self._tuner.look(action)
        if isinstance(action, actions.Propose):
            return await self._propose(action)
        if isinstance(action, actions.Explain):
            return await self._submit(self._explanation(action))
        if isinstance(action, actions.CompareMachines):
            return findings.comparison(self._situation)
        if isinstance(action, actions.Diagnose):
            return await self._diagnose(self._instance(action.instance))
        if isinstance(action, Lookup):
            return await look_up(action, self._sources)
        if isinstance(action, actions.LookAtInstances):
            return self._instances(action)
        offers = self._situation.fleet.status.offers[:MAX_OFFERS]
        return row(
            count=len(offers),
            offers=[offer_row(each) for each in offers],
            machines=machine_rows(self._situation, {each.machine_id for each in offers}),
        )

    def _instances(self, look: actions.LookAtInstances) -> Row:
        if look.name is not None:
            instance = self._instance(look.name)
            machine = instance.status.machine
            notes = machine_rows(self._situation, [machine.machine_id] if machine else [])
            return row(instance=instance_row(instance, self._clock.now()), machines=notes)
        listed = [each for each in self._known.values() if look.untracked != bool(each.spec.fleet)]
        return page(listed, self._clock.now(), look.page)

    async def _diagnose(self, instance: VastInstance) -> Row:
        if instance.name in self.diagnosed:
            raise ActionError("It was diagnosed in this run already. Go by that result.")
        spec = DiagnosisSpec(instance=instance.name, trigger="The advisor asked.")
        asked = Diagnosis(metadata=self._metadata(instance.name), spec=spec)
        diagnosis = await self._wait_for(
            await self._create(asked), lambda each: bool(each.status.verdict), _DIAGNOSIS_TIMEOUT
        )
        shown = await self._refresh(instance.name)
        self.diagnosed[instance.name] = self._known.get(instance.name, instance)
        self.looks.append(diagnosis)
        looks = {**self._situation.diagnoses, instance.name: diagnosis}
        self._situation = replace(self._situation, diagnoses=looks)
        return findings.finding(self._situation, diagnosis) | row(
            second_reading=await self._second_reading(diagnosis, shown or {}), instance=shown
        )

    async def _second_reading(self, diagnosis: Diagnosis, instance: Row) -> Row | None:
        try:
            reading = await review_logs(self._meter, diagnosis, instance)
        except UnusableReadingError as error:
            self.unusable_readings.append(f"Diagnosis {diagnosis.name}: {error}")
            return {"unusable": "The verdict stands without it."}
        self._readings[diagnosis.spec.instance] = reading
        if reading is None:
            return None
        return row(
            verdict=reading.verdict,
            summary=data(reading.summary, 300),
            quotes=[data(each.text, 300) for each in reading.quotes],
            invented_quotes=reading.dropped_quotes or None,
        )

    def _explanation(self, said: actions.Explain) -> ProposalSpec:
        explanation = self.fact_check.explanation(said, self._situation)
        cause = self.fact_check.marked(said.cause)
        return ProposalSpec(
            fleet=self._situation.fleet.name,
            action=ProposalAction.EXPLAIN,
            why=cause,
            text=cause,
            severity=None if said.alerts else said.severity,
            explanation=explanation,
            model=self._meter.model,
        )

    async def _propose(self, action: actions.Propose) -> Row:
        launching = isinstance(action, actions.LAUNCHING)
        if launching and not self._may_launch:
            raise ActionError("A 429 has ended launching for this run.")
        return await self._submit(self._spec(action), launching)

    async def _submit(self, spec: ProposalSpec, launching: bool = False) -> Row:
        self._refuse_repeat(spec)
        made = await self._create(Proposal(metadata=self._metadata(spec.fleet), spec=spec))
        self.proposals.append(made)
        self.proposals[-1] = made = await self._wait_for(
            made, lambda each: each.status.outcome not in _UNDECIDED, _PROPOSAL_TIMEOUT
        )
        status = made.status
        if launching and status.code == 429:
            self._may_launch = False
        changed = status.instance or (spec.target and spec.target.name)
        return row(
            outcome=status.outcome,
            code=status.code,
            rule=status.rule,
            answer=own(status.message, status.rule),
            note="Launching is over for this run." if launching and not self._may_launch else None,
            instance=await self._refresh(changed) if changed else None,
        )

    def _spec(self, action: actions.Propose) -> ProposalSpec:
        fields = action.model_dump(exclude={"instance"})
        if isinstance(action, actions.Alert):
            self.fact_check.send_back(self._situation, action.text)
        for name in fields.keys() & {"why", "text"}:
            fields[name] = self.fact_check.marked(fields[name])
        if minutes := fields.pop("hold_minutes", 0):
            fields["hold"] = timedelta(minutes=minutes)
        if isinstance(action, actions.OnMachine) and action.machine_id not in self._machine_ids():
            raise ActionError("No instance, offer or note has that machine_id.")
        if isinstance(action, actions.AvoidMachine) and action.machine_id in self._situation.notes:
            fields["expires_after"] = MAX_LIFE  # The planner passes the machine over meanwhile.
        if isinstance(action, actions.OnInstance):
            seen = self._instance(action.instance).metadata
            target = Target(name=seen.name, uid=seen.uid or "", generation=seen.generation or 1)
            fields |= {"target": target, "reading": self._readings.get(seen.name)}
        fleet = self._situation.fleet.name
        return ProposalSpec(fleet=fleet, action=action.action, model=self._meter.model, **fields)

    def _refuse_repeat(self, spec: ProposalSpec) -> None:
        wanted, now = spec.model_dump(exclude=_IGNORED_IN_REPEATS), self._clock.now()
        for each in (*self.proposals, *self._situation.proposals):
            waiting = each.open and not each.expired(now)
            if waiting and each.spec.model_dump(exclude=_IGNORED_IN_REPEATS) == wanted:
                raise ActionError(f"Proposal {each.name} asks the same, and is still open.")

    def _machine_ids(self) -> set[int]:
        quotes = [each.status.machine for each in self._known.values()]
        quotes += self._situation.fleet.status.offers
        noted = {each.spec.machine_id for each in self._situation.machines}
        return noted | {each.machine_id for each in quotes if each}

    def _instance(self, name: str) -> VastInstance:
        if name not in self._known:
            raise ActionError("There is no such instance. Use a name from look_at_instances.")
        return self._known[name]

    async def _refresh(self, name: str) -> Row | None:
        instance = await self._cluster.get(VastInstance, name)
        if instance is None or instance.spec.fleet not in (None, self._situation.fleet.name):
            self._known.pop(name, None)
            return None
        self._known[name] = instance
        return instance_row(instance, self._clock.now())

    def _metadata(self, stem: str) -> Metadata:
        return Metadata(
            name=f"{stem}-{self._chance.getrandbits(32):08x}",
            labels={CREATED_BY_LABEL: "advisor", FLEET_LABEL: self._situation.fleet.name},
            annotations=self._meter.budget.annotations(),
        )

    async def _create(self, obj: R) -> R:
        try:
            return await self._cluster.create(obj)
        except RefusedError as error:
            if error.code in (401, 403):
                raise  # The advisor's rights are at fault, which the model cannot mend.
            raise ActionError(f"The API server refused it: {error.message[:400]}") from None

    async def _wait_for(self, obj: R, done: Callable[[R], bool], timeout: timedelta) -> R:
        pause = 0.02
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout.total_seconds()):
                while not done(obj):
                    await asyncio.sleep(pause)
                    pause = min(pause * 2, 1)
                    latest = await self._cluster.get(type(obj), obj.name)
                    if latest is None:
                        raise ActionError(f"{obj.kind} {obj.name} was deleted unanswered.")
                    obj = latest
                return obj
        raise OperatorTimeoutError(
            f"the operator has not answered {obj.kind} {obj.name}: is it running?"
        )
