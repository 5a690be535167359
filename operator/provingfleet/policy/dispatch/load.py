"""How much work a backend gets, and how long it may take over it."""

import math

from provingfleet.api.gateway import Backend
from provingfleet.policy.dispatch.limits import DispatchLimits
from provingfleet.policy.dispatch.record import Standing

_UNKNOWN_RATE, _ESTIMATE_MARGIN = 20, 1.5
# A backend has this much work in hand, if that is more than its usual slots.
_SECONDS_IN_HAND, _MOST_SLOTS = 120, 16
_FAR_SLOWER, _LONGEST_PATIENCE = 3, 40 * 60
WARMING_SECONDS = 15 * 60
"""What the first job of a daemon gets on top."""
# How many times its rate a rental may be given.
_PACE_DOUBTED, _PACE_UNPROVEN, _PACE_PROVEN = 1.25, 2, 3
# An estimate may be wrong, but not by this factor.
_NEVER_FASTER = 10


def is_own(backend: Backend) -> bool:
    return backend.ssh is None and backend.vast_id is None


def _rate(backend: Backend, standing: Standing) -> float:
    return standing.measured or max(backend.proofs_per_hour or _UNKNOWN_RATE, standing.at_least)


def slots(backend: Backend, standing: Standing, limits: DispatchLimits) -> int:
    in_hand = math.ceil(_rate(backend, standing) * _SECONDS_IN_HAND / 3600)
    return max(limits.slots, min(in_hand, _MOST_SLOTS))


def needs(backend: Backend, standing: Standing, ahead: int, limits: DispatchLimits) -> float:
    """The seconds that a job with so many `ahead` of it should have before its deadline."""
    return _ESTIMATE_MARGIN * (ahead + 1) * limits.hour / _rate(backend, standing)


def patience(
    backend: Backend, standing: Standing, ahead: int, left: float, limits: DispatchLimits
) -> float:
    """The seconds after which a job with so many `ahead` of it is tried elsewhere too.

    Of the time that is `left` to its call, half is kept for another machine if possible.
    """
    expected = (ahead + 1) * limits.hour / _rate(backend, standing)
    allowed = min(_FAR_SLOWER * expected + limits.grace_seconds, _LONGEST_PATIENCE)
    return min(allowed, max(left / 2, expected + limits.grace_seconds))


def spacing(backend: Backend, standing: Standing, limits: DispatchLimits) -> float:
    """The least mean time between a rental's jobs, so that fast rubbish attracts no queue."""
    if is_own(backend) or not (backend.proofs_per_hour and limits.fastest_seconds):
        return 0
    pace = (
        _PACE_DOUBTED if standing.doubted else _PACE_PROVEN if standing.proven else _PACE_UNPROVEN
    )
    return limits.hour / (pace * max(backend.proofs_per_hour, _rate(backend, standing)))


def impossibly_fast(backend: Backend, seconds: float, limits: DispatchLimits) -> bool:
    if is_own(backend) or not backend.proofs_per_hour:
        return False
    usual = limits.hour / backend.proofs_per_hour
    return seconds < min(limits.fastest_seconds, usual / _NEVER_FASTER)
