"""How fast sectors enter sealing over time. Their proofs are due 5 to 10 hours later."""

from collections.abc import Callable

Shape = Callable[[float], float]
"""From hours since the start, which may be negative, to sectors per hour."""


def steady(peak: float) -> Shape:
    """Sealing that never pauses."""
    return lambda _: peak


def waves(peak: float) -> Shape:
    """One 8-hour shift of onboarding a day, from hour 1."""
    return lambda hour: peak if 1 <= hour % 24 < 9 else 0


def sparse(peak: float) -> Shape:
    """Three clients' data sets a week, each 2 hours at half the peak, from hours 3, 58 and 110."""
    return lambda hour: peak / 2 if any(0 <= hour % 168 - at < 2 for at in (3, 58, 110)) else 0


SHAPES: dict[str, Callable[[float], Shape]] = {"steady": steady, "waves": waves, "sparse": sparse}
