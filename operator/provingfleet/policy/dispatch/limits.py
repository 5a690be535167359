"""The dispatcher's sizes and waits."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class DispatchLimits:
    max_calls: int = 1000
    """Calls that are held or running. One more is refused."""
    slots: int = 3
    """The jobs that a backend has at once. A fast one gets more."""
    status_seconds: float = 30
    """How long a backend may be silent before it is asked for its status."""
    answer_seconds: float = 20
    """How long it gets to give its status."""
    redial_seconds: float = 1
    """The first wait after a broken connection. It doubles up to `status_seconds`."""
    lost_seconds: float = 60
    """How long a backend may be out of reach before its calls are moved."""
    upload_seconds: float = 300
    """How long a request may take to reach a backend."""
    grace_seconds: float = 120
    """What a job gets on top of a multiple of the time that its backend's rate predicts."""
    retry_seconds: float = 60
    """The first pause of a request that keeps failing, and of a backend that does."""
    confirm_seconds: float = 600
    """A proof counts as accepted by Curio when its request has stayed away this long."""
    fastest_seconds: float = 10
    """No rental makes a real proof in less. 0 turns off this check and the pacing of rentals."""
    time_scale: float = 1
    """How many times faster than life the backends prove, as the demo's do. Rates stay those of
    life, in the roster and in reports. The waits above are not scaled."""

    def __post_init__(self) -> None:
        if not 1 <= self.time_scale <= 3600:
            raise ValueError("time_scale must be from 1 to 3600")

    @property
    def hour(self) -> float:
        """The seconds in which a backend makes its proofs per hour."""
        return 3600 / self.time_scale


def doubled(first: float, times: int, most: float) -> float:
    return min(first * 2.0 ** min(times, 30), most)
