"""Writes and parses the vast.ai label that marks a rental as ours.

Rentals outlive releases of the operator, so a change of format would make it lose track of them.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

from provingfleet.api.base import NAME_PATTERN

_PREFIX = "provingfleet"
_TRIAL_PREFIX = "provingfleet-trial"
_NAME = re.compile(NAME_PATTERN)


@dataclass(frozen=True, slots=True)
class Label:
    """`provingfleet/INSTALLATION/FLEET/INSTANCE`: at most 191 of the 256 characters allowed."""

    installation: str
    fleet: str
    instance: str

    def __str__(self) -> str:
        return f"{_PREFIX}/{self.installation}/{self.fleet}/{self.instance}"


@lru_cache(maxsize=16_384)  # Each poll brings the same labels.
def parse_label(text: str | None) -> Label | None:
    """The label, if some installation could have written it."""
    prefix, *names = (text or "").split("/", 4)
    if prefix != _PREFIX or len(names) != 3:
        return None
    if not all(len(name) <= 63 and _NAME.fullmatch(name) for name in names):
        return None
    return Label(*names)


def own_label(text: str | None, installation: str) -> Label | None:
    label = parse_label(text)
    return label if label and label.installation == installation else None


@dataclass(frozen=True, slots=True)
class TrialLabel:
    """`provingfleet-trial/FLEET/RUN`. It names no installation, so no operator adopts it."""

    fleet: str
    run: str

    def __str__(self) -> str:
        return f"{_TRIAL_PREFIX}/{self.fleet}/{self.run}"


def parse_trial_label(text: str | None) -> TrialLabel | None:
    prefix, *names = (text or "").split("/", 3)
    if prefix != _TRIAL_PREFIX or len(names) != 2 or not all(map(_NAME.fullmatch, names)):
        return None
    return TrialLabel(*names)


def mirror_name(vast_id: int) -> str:
    return f"vast-{vast_id}"
