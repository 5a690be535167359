"""Faults of a fleet's spec that the API server accepts, and that no rental could work with."""

from provingfleet.api.fleet_spec import FleetSpec
from provingfleet.api.units import to_bytes
from provingfleet.policy.view import Obstacle

LEAST_DISK = "140Gi"
"""The 135 GiB of proof parameters, and room for logs."""


def disk_too_small(spec: FleetSpec) -> Obstacle | None:
    if to_bytes(spec.worker.disk) >= to_bytes(LEAST_DISK):
        return None
    return Obstacle(
        "DiskTooSmall",
        f"spec.worker.disk is {spec.worker.disk}, and the proof parameters alone take 135Gi. Set"
        f" it to {LEAST_DISK} or more, or leave it out.",
        stalls=True,
    )
