"""The types and reasons of the conditions on fleets and instances."""

from enum import StrEnum


class ConditionType(StrEnum):
    # Of both kinds.
    READY = "Ready"
    DRIFTED = "Drifted"
    # Of a ProvingFleet.
    AT_CAPACITY = "AtCapacity"
    RECONCILING = "Reconciling"
    STALLED = "Stalled"
    SYNCED = "Synced"
    DEMAND_KNOWN = "DemandKnown"
    ADMISSION_ACTIVE = "AdmissionActive"
    EMERGENCY = "Emergency"
    FAILING_ALIKE = "FailingAlike"
    # Of a VastInstance.
    ADMITTED = "Admitted"
    LAUNCHED = "Launched"
    REGISTERED = "Registered"


class ConditionReason(StrEnum):
    """A condition may also carry a blocker's reason, a rule, a cause, a drift or a phase."""

    # Of a ProvingFleet.
    DELETING = "Deleting"
    CAPACITY_PROJECTED = "CapacityProjected"
    AT_CAPACITY = "AtCapacity"
    OVER_LIMIT = "OverLimit"
    CLUSTER_FAULT = "ClusterFault"
    STARTING = "Starting"
    LISTED = "Listed"
    READ = "Read"
    WEBHOOK_REFUSES = "WebhookRefuses"
    CANARY_FAILED = "CanaryFailed"
    ROLLING = "Rolling"
    RECONFIGURING = "Reconfiguring"
    NO_EMERGENCY = "NoEmergency"
    WORKERS_DEAD = "WorkersDead"
    # Of a VastInstance.
    RENTED = "Rented"
    NOT_RENTED = "NotRented"
    LIVE = "Live"
    NOT_LIVE = "NotLive"
    UP_TO_DATE = "UpToDate"
