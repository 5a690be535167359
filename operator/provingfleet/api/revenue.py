"""The proof market's payments, and what a fleet makes of them. Amounts of FIL are never floats."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from fractions import Fraction
from typing import Annotated

from pydantic import Field

from provingfleet.api.base import KeyReference, Model, Rule, Time

_ATTO = 10**18
DECIMAL_PATTERN = r"^[0-9]{1,7}(\.[0-9]{1,18})?$"
AttoFil = Annotated[str, Field(pattern=r"^[0-9]{1,60}$")]


@dataclass(frozen=True, slots=True, kw_only=True)
class Payments:
    """What the market paid a Curio cluster, in attoFIL."""

    atto_fil: int
    """In the period that was asked for."""
    proofs: int
    """The paid proofs of that period."""
    per_proof: int
    """What a market proof has earned of late, unpaid ones included; or else the minimum ask."""


def fil(atto_fil: int) -> str:
    """With every digit."""
    whole, part = divmod(atto_fil, _ATTO)
    return f"{whole}.{part:018}".rstrip("0").rstrip(".")


def in_dollars(atto_fil: int | str, dollars_per_fil: str) -> Fraction:
    return Fraction(int(atto_fil), _ATTO) * Fraction(dollars_per_fil)


class PriceSource(Model):
    """Where the price of FIL is kept."""

    config_map_key_ref: KeyReference
    """A key of a ConfigMap, which holds a plain number such as `2.35`."""


class RevenueSpec(Model):
    """The price at which the proof market's payments are turned into dollars."""

    rules = (
        Rule(
            "has(self.dollarsPerFil) != has(self.dollarsPerFilFrom)",
            "set dollarsPerFil or dollarsPerFilFrom",
        ),
    )

    dollars_per_fil: float | None = Field(default=None, ge=0, le=1_000_000)
    """The price of one FIL."""
    dollars_per_fil_from: PriceSource | None = None
    """The same from a ConfigMap, which a job of yours can keep up to date."""

    @property
    def price(self) -> str | None:
        """`dollarsPerFil`, in the digits that it was written with."""
        given = self.dollars_per_fil
        return None if given is None else f"{Decimal(repr(given)):f}"


class RevenueStatus(Model):
    """What the proof market pays the fleet's Curio cluster. A failed read keeps the figures."""

    dollars_per_fil: str | None = None
    """The price that is in use."""
    month: date | None = None
    """The first day of the UTC month that `attoFil` and `proofs` are of."""
    atto_fil: AttoFil | None = None
    """The month's payments so far."""
    proofs: int | None = None
    """How many proofs they were for."""
    atto_fil_per_proof: AttoFil | None = None
    """What a market proof has earned of late, unpaid ones included; or else the minimum ask."""
    trouble: str | None = None
    """Why the price or the payments cannot be read."""


class MarginStatus(Model):
    """How `scaling.minMargin` bounds the capacity for market work."""

    sectors_proofs_per_hour: int
    """What your own sectors and `minProofsPerHour` need. No margin is asked of this much."""
    held_back: str | None = None
    """Why market work gets less capacity than it would without a margin."""
    next_trial_at: Time | None = None
    """When the market may get another machine, after one that had too little work."""
    trials: int = 0
    """Such machines in a row. Each doubles the wait, from a day up to a week."""
    generation: int | None = None
    """The generation of the spec that they ran under. A change of the spec ends the wait."""
