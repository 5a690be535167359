"""Executes the tools of a policy review during one run."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from provingfleet.advisor.actions import ActionError, faults
from provingfleet.advisor.briefing import Row, row
from provingfleet.advisor.situation import Situation
from provingfleet.advisor.tuning import actions, shown
from provingfleet.advisor.tuning.simulations import SimulationError, Simulations
from provingfleet.api.fleet_spec import FleetSpec
from provingfleet.api.proposal import MAX_TUNING_LIFE, MAX_WHY, ProposalAction, ProposalSpec
from provingfleet.api.recent import Recent
from provingfleet.api.text import one_line
from provingfleet.api.tuning import FieldChange, Simulated, Tuning
from provingfleet.policy.admission.refusal import Refusal
from provingfleet.policy.tuning import changes
from provingfleet.policy.tuning.judge import NO_CHANGE, judge
from provingfleet.policy.tuning.saving import saving
from provingfleet.policy.tuning.study import design

SIMULATIONS_A_RUN = 3

_NUMBER = r"\d[\d,.]*(?<![,.])[km]?"
_FIGURE = re.compile(
    rf"(?:[$€£]|\bUSD)\s?{_NUMBER}\b"
    rf"|(?<![\w.]){_NUMBER}\s?(?:[%$€£]|(?:percent|per cent|dollars?|cents?|USD)\b)",
    re.IGNORECASE,
)


def without_figures(why: str) -> str:
    """A sum or a percentage in the model's words would be read as a result."""
    return one_line(_FIGURE.sub("[figure removed]", why), MAX_WHY)


class Tuner:
    def __init__(self, simulations: Simulations, situation: Situation, recent: Recent) -> None:
        self.deadline: asyncio.Timeout | None = None
        """The run's own, which stands still during a simulation."""
        self._simulations = simulations
        self._situation = situation
        self._recent = recent
        self._left = SIMULATIONS_A_RUN
        self._results: dict[str, Simulated] = {}

    async def look(self, action: actions.LookAtPolicy | actions.OnChange) -> Row:
        if isinstance(action, actions.LookAtPolicy):
            return shown.policy(self._situation, self._recent)
        tuning = await self._tuning(action)
        saved = saving(tuning.simulated)
        judged = judge(tuning, self._situation.fleet)
        return row(
            on=saved and saved.method,
            before=saved and shown.figures(saved.before),
            after=saved and shown.figures(saved.after),
            result=saved and saved.headline,
            would_be_refused=str(judged) if isinstance(judged, Refusal) else None,
            would_be_flagged=None if isinstance(judged, Refusal) else judged.flags,
            simulations_left=min(self._left, self._simulations.left_today),
        )

    async def proposal(self, action: actions.Tune, model: str) -> ProposalSpec:
        fleet = self._situation.fleet
        tuning = (await self._tuning(action)).but(proves_less=action.proves_less)
        if isinstance(refusal := judge(tuning, fleet), Refusal):
            raise ActionError(str(refusal))
        return ProposalSpec(
            fleet=fleet.name,
            action=ProposalAction.TUNE,
            why=without_figures(action.why),
            tuning=tuning,
            expires_after=MAX_TUNING_LIFE,
            model=model,
        )

    def _checked(self, action: actions.OnChange) -> tuple[list[FieldChange], FleetSpec]:
        fleet = self._situation.fleet
        try:
            asked = [
                FieldChange(
                    field=each.field.removeprefix("spec."), value=changes.written(each.value)
                )
                for each in action.changes
            ]
        except ValidationError as error:
            raise ActionError(f"Bad arguments, so nothing was done. {faults(error)}") from None
        after = changes.changed(fleet, asked)
        if isinstance(after, Refusal):
            raise ActionError(str(after))
        needed = [
            FieldChange(field=field, value=changes.written(value))
            for field, value in sorted(changes.new_values(after, asked).items())
            if changes.value_in(fleet.spec, field) != changes.value_in(after, field)
        ]
        if not needed:
            raise ActionError(str(NO_CHANGE))
        return needed, after

    async def _tuning(self, action: actions.OnChange) -> Tuning:
        needed, after = self._checked(action)
        if (key := after.model_dump_json()) not in self._results:
            self._results[key] = await self._simulate(after)
        bound = self._situation.fleet.metadata
        return Tuning(
            fleet_uid=bound.uid or "",
            fleet_generation=bound.generation or 1,
            changes=needed,
            simulated=self._results[key],
        )

    async def _simulate(self, after: FleetSpec) -> Simulated:
        settings = self._simulations.settings
        study = design(
            self._situation.fleet, after, settings.simulation_span, settings.simulation_seeds
        )
        if isinstance(study, str):
            raise ActionError(study)
        if not self._left:
            raise ActionError(f"A run has {SIMULATIONS_A_RUN} simulations. Go by those.")
        self._left -= 1
        try:
            with self._off_the_clock():
                return await self._simulations.run(study)
        except SimulationError as error:
            raise ActionError(f"The simulation gave no figures. {error}") from None

    @contextmanager
    def _off_the_clock(self) -> Iterator[None]:
        deadline, now = self.deadline, asyncio.get_running_loop().time
        when = deadline.when() if deadline else None
        if deadline is None or when is None:
            yield
            return
        left = when - now()
        deadline.reschedule(None)
        try:
            yield
        finally:
            deadline.reschedule(now() + left)
