"""Why a fleet cannot grow now. A Blocker becomes the reason and message of its conditions."""

from dataclasses import dataclass
from enum import StrEnum


class BlockerReason(StrEnum):
    """A Blocker may also carry the rule of a refusal, or the reason of a `CurioError`."""

    # The planner waits.
    SEARCHING = "Searching"
    LAUNCHING = "Launching"
    READING_NOTES = "ReadingNotes"
    REPAIRING = "Repairing"
    CUT_OFF = "CutOff"
    WARM = "Warm"
    LAUNCHES_WASTED = "LaunchesWasted"
    UNPROFITABLE = "Unprofitable"
    UNFINISHED = "Unfinished"
    # The spec.
    SUSPENDED = "Suspended"
    MAINTENANCE_WINDOW = "MaintenanceWindow"
    NO_OFFERS = "NoOffers"
    DISK_TOO_SMALL = "DiskTooSmall"
    TOO_MANY_FLEETS = "TooManyFleets"
    FLEET_NOT_FOUND = "FleetNotFound"
    WORKER_CONFIG_MISSING = "WorkerConfigMissing"
    WORKER_CONFIG_UNREAD = "WorkerConfigUnread"
    # The installation.
    HALF_UPGRADED = "HalfUpgraded"
    # vast.ai.
    NOT_LISTED_YET = "NotListedYet"
    OTHER_ACCOUNT = "OtherAccount"
    OUT_OF_CREDIT = "OutOfCredit"
    KEY_REJECTED = "KeyRejected"
    SEARCH_QUOTA = "SearchQuota"
    VAST_THROTTLED = "VastThrottled"
    VAST_REFUSED = "VastRefused"
    VAST_UNAVAILABLE = "VastUnavailable"
    # Curio's database.
    NOT_READ_YET = "NotReadYet"
    SECRET_MISSING = "SecretMissing"
    SECRET_UNREAD = "SecretUnread"
    SLOW = "Slow"
    # The gateway.
    NO_GATEWAY = "NoGateway"
    GATEWAY_UNREAD = "GatewayUnread"
    # The webhook.
    NO_WEBHOOK = "NoWebhook"
    NOT_PROVEN_YET = "NotProvenYet"
    CERTIFICATE_NOT_KEPT = "CertificateNotKept"
    WEBHOOK_NOT_CALLED = "WebhookNotCalled"


@dataclass(frozen=True, slots=True)
class Blocker:
    reason: str
    message: str
    stalls: bool = False
    """Waiting will not end it, so the fleet is reported as Stalled."""


SEARCHING = Blocker(BlockerReason.SEARCHING, "Searching vast.ai for offers.")
SUSPENDED = Blocker(BlockerReason.SUSPENDED, "spec.suspend is true, so the fleet is only observed.")
NO_GATEWAY = Blocker(
    BlockerReason.NO_GATEWAY,
    "spec.worker.mode Cuzk needs the gateway. Set the chart's gateway.enabled, or give the operator"
    " PROVINGFLEET_GATEWAY_URL and the right to make the gateway's SSH key.",
    stalls=True,
)
HALF_UPGRADED = Blocker(
    BlockerReason.HALF_UPGRADED,
    "The CRDs or the operator's rights are those of an earlier release, so nothing is launched or"
    " resumed. Run `kubectl apply --server-side -f crds/`, and apply the chart's RBAC.",
    stalls=True,
)


def no_such_fleet(name: str) -> Blocker:
    message = f"There is no ProvingFleet {name}. Create it."
    return Blocker(BlockerReason.FLEET_NOT_FOUND, message, stalls=True)
