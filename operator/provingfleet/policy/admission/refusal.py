"""A refusal by admission: its HTTP code, the rule that refused, and what to do next."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum


class AdmissionRule(StrEnum):
    # Launches and resumes.
    RATE_LIMITED = "RateLimited"
    NO_EMERGENCY = "NoEmergency"
    SPEND_LIMIT = "SpendLimit"
    INSTANCE_LIMIT = "InstanceLimit"
    CAPACITY_MET = "CapacityMet"
    OFFER_REJECTED = "OfferRejected"
    FLEET_DELETED = "FleetDeleted"
    HALTED = "Halted"
    # Removals and restarts.
    DIAGNOSIS_REQUIRED = "DiagnosisRequired"
    NOT_UNHEALTHY = "NotUnhealthy"
    STILL_NEEDED = "StillNeeded"
    WITHIN_LIMITS = "WithinLimits"
    NOT_INACTIVE = "NotInactive"
    DISRUPTION_BUDGET = "DisruptionBudget"
    # Any edit.
    STALE_VIEW = "StaleView"
    FINAL = "Final"
    INVALID = "Invalid"
    CANARY = "Canary"
    # Proposals.
    ADVISOR_DISABLED = "AdvisorDisabled"
    OTHER_FLEET = "OtherFleet"
    UNTRACKED = "Untracked"
    UNKNOWN_MACHINE = "UnknownMachine"
    UNKNOWN_ALERT = "UnknownAlert"
    ALREADY_SENT = "AlreadySent"
    TOO_MANY_ALERTS = "TooManyAlerts"
    NO_CHANGE = "NoChange"
    DENIED = "Denied"
    NOT_TUNABLE = "NotTunable"
    WITHIN_NOISE = "WithinNoise"
    PROVES_LESS = "ProvesLess"


@dataclass(frozen=True, slots=True)
class Refusal:
    code: int
    rule: str
    detail: str
    """Why, ending with what to do next."""

    def __str__(self) -> str:
        # kubectl hides the code of a denial, so the message carries it.
        return f"{self.code} {self.rule}: {self.detail}"


STALE_VIEW = Refusal(
    503,
    AdmissionRule.STALE_VIEW,
    "the last complete listing from vast.ai is too old to judge by. See the fleet's Synced"
    " condition, and try again when it is True.",
)


def moment(time: datetime) -> str:
    """Format the time at which to retry, rounded up so that a retry then is not early."""
    return (time + timedelta(microseconds=999_999)).strftime("%Y-%m-%dT%H:%M:%SZ")
