"""Faults of a fleet's spec that the API server accepts, and that no rental could work with."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

from provingfleet.api.fleet import HALT_ANNOTATION, ProvingFleet
from provingfleet.api.fleet_spec import FleetSpec, Proof, WorkerMode, WorkerSpec
from provingfleet.api.gateway import tasks_of
from provingfleet.api.units import format_duration, fraction, to_bytes
from provingfleet.api.worker import parameters_gb
from provingfleet.policy.fleet import windows
from provingfleet.policy.fleet.blockers import Blocker, BlockerReason

_LOGS_GIB = 5
_PRECOMPUTATION_GIB = {Proof.POREP: 26, Proof.SNAP: 17}
"""What cuzk saves beside the parameters. Snap's is an estimate, from the size of its circuit."""

_FAR_TOO_LARGE = 1.5
_CURIO_HEARTBEAT = timedelta(minutes=1)
_IMAGE_PULL = timedelta(minutes=10)


@dataclass(frozen=True, slots=True)
class Finding:
    """What is wrong, and what to do about it."""

    message: str
    fatal: bool = False
    """The fleet cannot do what its spec asks. Otherwise it may, or its owner may mean it."""


def disk_too_small(spec: FleetSpec) -> Blocker | None:
    least = _parameters_gib(spec) + _LOGS_GIB
    if to_bytes(spec.worker.disk) >= least * 2**30:
        return None
    return Blocker(
        BlockerReason.DISK_TOO_SMALL,
        f"spec.worker.disk is {_in_gibibytes(spec.worker.disk)}, too small for the"
        f" {_parameters_gib(spec)}Gi of proof parameters and the logs. Set it to {least}Gi or more,"
        " or leave it out.",
        stalls=True,
    )


def disk_findings(spec: FleetSpec) -> Iterator[Finding]:
    saved = sum(_PRECOMPUTATION_GIB[each] for each in spec.worker.proofs)
    roomy = _parameters_gib(spec) + _LOGS_GIB + saved
    if small := disk_too_small(spec):
        yield Finding(small.message, fatal=True)
    elif to_bytes(spec.worker.disk) < roomy * 2**30:
        yield Finding(
            f"spec.worker.disk is {_in_gibibytes(spec.worker.disk)}, which holds the proof"
            f" parameters but not the {saved}Gi precomputation that cuzk saves. Set it to"
            f" {roomy}Gi or more, or leave it out."
        )
    yield from _disk_too_large(spec.worker)


def spec_findings(fleet: ProvingFleet) -> Iterator[Finding]:
    """What keeps a fleet from renting or keeping machines, whatever the market offers."""
    yield from _switched_off(fleet)
    yield from _no_launches(fleet.spec)
    yield from _countries(fleet.spec)
    yield from _short_timeouts(fleet.spec)
    for each in fleet.spec.disruption.budgets:
        if fault := windows.fault(each.schedule):
            yield Finding(f"In spec.disruption.budgets, {fault}", fatal=True)
    yield from _tasks_and_proofs(fleet.spec)
    yield from _bids(fleet.spec)


def wants_machines(spec: FleetSpec) -> bool:
    return bool(spec.target_proofs_per_hour or spec.limits.min_instances)


def _parameters_gib(spec: FleetSpec) -> int:
    return round(parameters_gb(spec.worker) * 1e9 / 2**30)


def _in_gibibytes(size: str) -> str:
    return size if size.endswith("Gi") else f"{size} ({int(to_bytes(size) / 2**30)}Gi)"


def _disk_too_large(worker: WorkerSpec) -> Iterator[Finding]:
    usual = WorkerSpec(image=worker.image, mode=worker.mode, proofs=worker.proofs).disk
    if worker.mode == WorkerMode.CUZK and to_bytes(worker.disk) > _FAR_TOO_LARGE * to_bytes(usual):
        yield Finding(
            f"spec.worker.disk is {_in_gibibytes(worker.disk)}, and every rental pays for all of"
            f" it. Mode Cuzk needs {usual} for these proofs. Set it to {usual}: a stored fleet may"
            " keep its size though the manifest leaves it out."
        )


def _tasks_and_proofs(spec: FleetSpec) -> Iterator[Finding]:
    curio, proofs = spec.demand.curio, spec.worker.proofs
    if spec.worker.mode != WorkerMode.CUZK or not (curio and curio.tasks):
        return
    advice = "Make the two agree, or leave tasks out."
    if unserved := [each for each in curio.tasks if each not in tasks_of(proofs)]:
        yield Finding(
            f"spec.demand.curio.tasks has {unserved[0]}, which a fleet with spec.worker.proofs"
            f" [{', '.join(proofs)}] cannot prove. {advice}",
            fatal=len(unserved) == len(curio.tasks),
        )
    elif idle := [each for each in proofs if not {*tasks_of([each])} & {*curio.tasks}]:
        yield Finding(
            f"spec.worker.proofs has {idle[0]}, which no task of spec.demand.curio.tasks asks for."
            f" Each rental pays for its parameters, and its work is not counted. {advice}"
        )


def _bids(spec: FleetSpec) -> Iterator[Finding]:
    if spec.offers.allows_bids and spec.worker.mode == WorkerMode.CURIO:
        yield Finding(
            "spec.offers.capacityTypes has Interruptible in mode Curio. An interruption strands"
            " the worker's tasks until Curio gives up on it, and each successor downloads 135Gi."
            " Set spec.worker.mode to Cuzk, or rent on demand."
        )
    if not spec.offers.allows_bids and fraction(spec.offers.on_demand_share):
        yield Finding(
            "spec.offers.onDemandShare has no effect, since spec.offers.capacityTypes does not"
            " have Interruptible. Add that, or leave the share out."
        )


def _switched_off(fleet: ProvingFleet) -> Iterator[Finding]:
    if not wants_machines(fleet.spec):
        yield Finding("spec.targetProofsPerHour is 0, so nothing is rented until you raise it.")
    if fleet.spec.suspend:
        yield Finding("spec.suspend is true, so nothing is rented or removed until you unset it.")
    if fleet.halt:
        yield Finding(
            f"The annotation {HALT_ANNOTATION} stops launches. Lift it with"
            f" `kubectl proving unhalt {fleet.name}`."
        )


def _no_launches(spec: FleetSpec) -> Iterator[Finding]:
    limits, fatal = spec.limits, wants_machines(spec)
    if limits.max_instances == 0:
        yield Finding("spec.limits.maxInstances is 0, so nothing can be rented. Raise it.", fatal)
    if limits.launches.count == 0:
        zero = "spec.limits.launches.count is 0"
        reads_demand = spec.demand.curio or spec.worker.mode == WorkerMode.CUZK
        if reads_demand and limits.emergency_launches.count:
            yield Finding(f"{zero}, so machines are rented only in an emergency. Raise it.")
        else:
            yield Finding(f"{zero}, so nothing can be rented. Raise it.", fatal)


def _countries(spec: FleetSpec) -> Iterator[Finding]:
    allowed = set(map(str.upper, spec.offers.countries))
    if both := allowed & set(map(str.upper, spec.offers.exclude_countries)):
        effect = "no country is left" if both == allowed else "nothing is rented there"
        yield Finding(
            f"spec.offers.countries and excludeCountries both hold {', '.join(sorted(both))}, so"
            f" {effect}. Keep each country in one list.",
            fatal=both == allowed,
        )


def _short_timeouts(spec: FleetSpec) -> Iterator[Finding]:
    curio, inactive = spec.demand.curio, spec.disruption.inactive_timeout
    if curio and curio.heartbeat_timeout <= _CURIO_HEARTBEAT:
        yield Finding(
            f"spec.demand.curio.heartbeatTimeout is {format_duration(curio.heartbeat_timeout)}."
            " A real Curio sends one heartbeat a minute, so sound nodes would look dead. Raise"
            " it, or leave it out."
        )
    if inactive < _IMAGE_PULL:
        yield Finding(
            f"spec.disruption.inactiveTimeout is {format_duration(inactive)}, so a rental may be"
            " destroyed while it still pulls the image. Raise it, or leave it out."
        )
