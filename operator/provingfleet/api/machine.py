"""VastMachine: what we know of one physical machine."""

from typing import Annotated

from pydantic import Field

from provingfleet.api.base import AGE, Column, Model, Resource, Rule, Time
from provingfleet.api.bids import BidRun


class MachineSpec(Model):
    """What people, Git and the advisor say about the machine."""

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
    cores: float | None = None
    """Its share of vCPUs, if that was stated."""
    cpu_name: str | None = Field(default=None, max_length=64)
    """The CPU model, if that was stated."""
    proofs_per_hour: float
    """Its rate while busy, or else its benchmark."""
    at: Time
    """When it was measured."""


class MachineFailure(Model):
    """A rental that vanished or was removed for a fault, and the ban on its machine."""

    vast_id: int
    """The rental."""
    cause: str
    """The Diagnosis's cause, or Vanished if the rental ended unasked."""
    at: Time
    """When it was found."""
    until: Time
    """The planner does not rent the machine until then."""
    fleet: str | None = None
    """The fleet that rented it."""
    worker_revision: str | None = None
    """A hash of the `worker` that it ran."""
    in_doubt: bool | None = None
    """The fault may lie elsewhere, so the ban is short, and a change of `worker` lifts it."""
    confirmed: bool | None = None
    """It failed again while other machines did well, so nothing shortens the ban."""


class MachineStatus(Model):
    """What the operator has seen of it. Entries expire."""

    measurement: Measurement | None = None
    """Its newest rate."""
    failures: list[MachineFailure] = []
    """Its recent failures."""
    bids: list[BidRun] | None = None
    """How its latest bids fared. An interruption is no failure."""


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
