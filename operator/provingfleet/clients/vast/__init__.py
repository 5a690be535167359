"""vast.ai's REST API."""

from provingfleet.clients.vast.client import VastClient
from provingfleet.clients.vast.errors import (
    AuthError,
    NoSuchRentalError,
    OfferGoneError,
    OutOfCreditError,
    QuotaError,
    RateLimitedError,
    RejectedError,
    SpendCapError,
    TwoFactorError,
    UnavailableError,
    UnclearError,
    VastError,
)
from provingfleet.clients.vast.pacing import DOCUMENTED_GAPS, NO_PACING
from provingfleet.clients.vast.protocol import Vast
from provingfleet.clients.vast.rows import parse_offer, parse_rental
from provingfleet.clients.vast.settings import VastSettings

__all__ = [
    "DOCUMENTED_GAPS",
    "NO_PACING",
    "AuthError",
    "NoSuchRentalError",
    "OfferGoneError",
    "OutOfCreditError",
    "QuotaError",
    "RateLimitedError",
    "RejectedError",
    "SpendCapError",
    "TwoFactorError",
    "UnavailableError",
    "UnclearError",
    "Vast",
    "VastClient",
    "VastError",
    "VastSettings",
    "parse_offer",
    "parse_rental",
]
