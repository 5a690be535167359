"""VastMachine: what we know of one physical machine."""

from typing import Annotated

from pydantic import Field

from provingfleet.api.base import AGE, Column, Model, Resource, Rule, Time


class MachineSpec(Model):
    """What people, Git and the advisor say of it."""

    rules = (Rule("self.machineId == oldSelf.machineId", "machineId is immutable", ".machineId"),)

    machine_id: int = Field(ge=1)
    """vast.ai's `machine_id`."""
    avoid: bool = False
    """Never rent it, and replace what runs on it."""
    notes: list[Annotated[str, Field(max_length=500)]] = Field(default=[], max_length=20)
    """Remarks for people and the advisor."""


class Measurement(Model):
    """The rate of one slice of the machine."""

    gpu_name: str
    """The GPU model."""
    num_gpus: int
    """How many GPUs the slice had."""
    ram_gib: int
    """Its share of RAM."""
    proofs_per_hour: float
    """Its rate while busy, or else its benchmark."""
    at: Time
    """When it was measured."""


class MachineFailure(Model):
    """A rental that was removed from it as unhealthy."""

    vast_id: int
    """The rental."""
    cause: str
    """The Diagnosis's cause."""
    at: Time
    """When it was found."""
    until: Time
    """The planner passes the machine over until then."""


class MachineStatus(Model):
    """What the operator has seen of it. Entries expire."""

    measurement: Measurement | None = None
    """Its newest rate."""
    failures: list[MachineFailure] = []
    """Its recent failures."""


class VastMachine(Resource):
    """Notes, measurements and failures of one vast.ai machine."""

    kind = "VastMachine"
    plural = "vastmachines"
    columns = (
        Column("Machine", ".spec.machineId", "integer"),
        Column("Avoid", ".spec.avoid", "boolean"),
        Column("GPU", ".status.measurement.gpuName"),
        Column("Proofs/h", ".status.measurement.proofsPerHour", "number"),
        Column("Failure", ".status.failures[0].cause"),
        AGE,
        Column("Note", ".spec.notes[0]"),
    )

    spec: MachineSpec
    status: MachineStatus = MachineStatus()
