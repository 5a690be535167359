"""What is kept of a bid's interruptions: on its instance, and on its machine."""

from provingfleet.api.base import Model, Time


class Interruptions(Model):
    """How often a bid has lost its GPU."""

    count: int
    """How many times."""
    since: Time
    """When the last one was first seen."""
    ended_at: Time | None = None
    """When it ran again. Absent: it has not."""
    paused_hours: float = 0
    """The length of those that have ended."""
    min_bid: float | None = None
    """What vast.ai now asks, if that is more than its bid."""


class BidRun(Model):
    """How one bid fared on the machine."""

    vast_id: int
    """The rental."""
    at: Time
    """When this was last brought up to date."""
    hours: float
    """How long it held the GPU. 0 if the bid lost at once."""
    interruptions: int = 0
    """How many times it lost the GPU."""
    paused_hours: float = 0
    """How long it was waited for."""
    given_up: bool = False
    """It ended during an interruption."""
    stopped: bool = False
    """We had stopped it at that time."""
    stopped_hours: float = 0
    """How long we had kept it stopped by then."""
