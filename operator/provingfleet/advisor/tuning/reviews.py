"""When a fleet's policy is due for a review: seldom, and only while the fleet is at rest."""

from datetime import datetime, timedelta
from pathlib import Path

from provingfleet.advisor.runs import log
from provingfleet.advisor.settings import AdvisorSettings
from provingfleet.advisor.situation import Situation
from provingfleet.api.conditions import ConditionType
from provingfleet.api.proposal import ProposalAction
from provingfleet.policy.tuning.study import design

CONCERN = (
    "PolicyReview: look for a cheaper spec. Use look_at_policy, then simulate, then tune if a"
    " change clearly saves. No change is a fine answer."
)
_TRIES_A_PERIOD = 4


class Reviews:
    """The time of a fleet's next review is kept in a file, if there is a state directory."""

    def __init__(self, settings: AdvisorSettings) -> None:
        self._settings = settings
        self._next: dict[str, datetime] = {}

    def due(self, situation: Situation) -> bool:
        fleet, now, settings = situation.fleet, situation.now, self._settings
        status = fleet.status
        at_rest = status.holds(ConditionType.AT_CAPACITY) or status.holds(ConditionType.STALLED)
        current = status.observed_generation == fleet.metadata.generation
        if fleet.halt or status.holds(ConditionType.EMERGENCY) or not (at_rest and current):
            return False
        for each in situation.proposals:
            made = each.metadata.creation_timestamp or now
            recent = each.open or now - made < settings.review_every
            if each.spec.action == ProposalAction.TUNE and recent:
                return False
        planned = self._next.get(fleet.name) or self._stored(fleet.name)
        if planned and timedelta(0) < planned - now <= settings.review_every:
            return False
        study = design(fleet, fleet.spec, settings.simulation_span, settings.simulation_seeds)
        return not isinstance(study, str)

    def note(self, fleet: str, now: datetime, *, finished: bool) -> None:
        """A review that a fault cut short is tried again sooner."""
        self._next[fleet] = now + self._settings.review_every / (1 if finished else _TRIES_A_PERIOD)
        if file := self._file(fleet):
            try:
                file.write_text(self._next[fleet].isoformat())
            except OSError as error:
                log.warning("Check PROVINGFLEET_ADVISOR_STATE_DIR: %s", error)

    def _stored(self, fleet: str) -> datetime | None:
        file = self._file(fleet)
        try:
            return datetime.fromisoformat(file.read_text()).astimezone() if file else None
        except (OSError, ValueError):
            return None

    def _file(self, fleet: str) -> Path | None:
        folder = self._settings.state_dir
        return folder and folder / f"advisor-review-{fleet}"
