"""Writes the reason into the status of each object that the intake has refused.

It makes one write at a time, with a pause between writes and no Event, so that answering a flood
does not become a flood itself.
"""

import asyncio
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice

from provingfleet.api.base import Model, Resource
from provingfleet.api.conditions import ConditionType
from provingfleet.api.diagnosis import DiagnosisStatus, Verdict
from provingfleet.api.fleet import FleetStatus, ProvingFleet
from provingfleet.api.proposal import Outcome, Proposal, ProposalStatus
from provingfleet.clients.clock import Clock
from provingfleet.controllers.framework.events import Recorder
from provingfleet.controllers.framework.intake import Intake
from provingfleet.controllers.framework.store import Store
from provingfleet.policy.admission import Refusal
from provingfleet.policy.fleet.blockers import Blocker

_BATCH = 50
_PAUSE_SECONDS = 0.01


@dataclass(kw_only=True)
class Refusals:
    clock: Clock
    store: Store
    events: Recorder
    intake: Intake

    async def reconcile(self, _: str) -> timedelta | None:
        refused = self.intake.refused
        for key in list(islice(refused, _BATCH)):
            why = refused.pop(key, None)
            obj = self.store.get(*key)
            if obj is None or why is None:
                continue
            refused[key] = why  # If its write fails, it waits behind the others.
            if await self.store.set_status(obj, _status(obj, why, self.clock.now())) is not obj:
                self.events.count("refusals", why.rule if isinstance(why, Refusal) else why.reason)
                await asyncio.sleep(_PAUSE_SECONDS)
            refused.pop(key, None)
        return timedelta(0) if refused else None


def _status(obj: Resource, why: Refusal | Blocker, now: datetime) -> Model:
    if isinstance(why, Blocker):
        assert isinstance(obj, ProvingFleet)
        return _stalled(obj, why, now)
    if isinstance(obj, Proposal):
        return ProposalStatus(
            outcome=Outcome.REFUSED,
            code=why.code,
            rule=why.rule,
            message=str(why),
            decided_at=now,
            observed_generation=obj.metadata.generation,
        )
    return DiagnosisStatus(
        verdict=Verdict.INCONCLUSIVE, cause=why.rule, summary=str(why), finished_at=now
    )


def _stalled(fleet: ProvingFleet, why: Blocker, now: datetime) -> FleetStatus:
    status, generation = fleet.status, fleet.metadata.generation
    for name in (ConditionType.READY, ConditionType.AT_CAPACITY, ConditionType.STALLED):
        holds = name == ConditionType.STALLED
        status = status.with_condition(name, holds, why.reason, why.message, now, generation)
    return status.but(observed_generation=generation or 0)
