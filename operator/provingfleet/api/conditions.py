"""The types of the conditions on fleets and instances."""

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
