"""What a fleet remembers of rentals that did not turn out as expected."""

from enum import StrEnum

from provingfleet.api.base import Model, Time


class Outcome(StrEnum):
    PRICE_DIFFERED = "PriceDiffered"
    NO_SAVING = "NoSaving"
    TOO_DEAR = "TooDear"
    OVER_CAP = "OverCap"
    NOT_NEEDED = "NotNeeded"
    LOST = "Lost"


class Lesson(Model):
    """One rental that did not turn out as expected."""

    vast_id: int
    """The rental."""
    machine_id: int
    """Its machine."""
    outcome: Outcome
    """PriceDiffered (it cost more than its offer said), NoSaving (it was to replace a machine,
    which stayed), TooDear, OverCap, NotNeeded, or Lost (it failed or was taken away)."""
    rented_at: Time
    """When the rental began."""
    at: Time
    """When the outcome was seen."""
    dollars_per_hour: float
    """What it cost."""
    offered_dollars_per_hour: float | None = None
    """What its offer said, if that was less."""
    wasted: bool = False
    """It ended within hours of its launch, though the spec and the demand still asked for it."""


class Lessons(Model):
    """What launches have taught the fleet. The next launch reads it."""

    rentals: list[Lesson] = []
    """Oldest first: at most 50, each for 30 days."""
    generation: int | None = None
    """The generation of the spec at `changedAt`."""
    changed_at: Time | None = None
    """When the spec last changed or the desired capacity fell. Earlier launches are not wasted."""
    wasted_launches: int = 0
    """How many more launches were wasted than worked, since the last machine that lasted."""
    alarming: bool = False
    """Launches have lately stopped adding capacity, which raises the alert LaunchesWasted."""
