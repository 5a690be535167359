"""`kubectl proving status INSTANCE`: all that is known of one rental, with no new look at it."""

from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any

import typer

from provingfleet.api.conditions import ConditionType
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.api.machine import VastMachine
from provingfleet.api.text import one_line
from provingfleet.api.units import roughly
from provingfleet.cli.output import CommandError, dollars
from provingfleet.cli.plugin.names import bare, says_kind
from provingfleet.cli.plugin.session import Session, names_of

Subject = Annotated[
    str | None,
    typer.Argument(
        metavar="[FLEET | INSTANCE]",
        help="A ProvingFleet, a VastInstance or a vast.ai id. By default, every fleet.",
        autocompletion=names_of(ProvingFleet, VastInstance),
        show_default=False,
    ),
]
Row = tuple[str, str]

_LONGEST_ROW = 500


async def subject(session: Session, name: str | None) -> VastInstance | str | None:
    """The instance that is meant, or else the fleet's name. A fleet wins a name that both have."""
    if not name:
        return None
    if says_kind(VastInstance, name):
        return await session.instance(bare(VastInstance, name))
    cluster, plain = await session.cluster(), bare(ProvingFleet, name)
    if plain != name or await cluster.get(ProvingFleet, name):
        return plain
    try:
        return await session.instance(name)
    except CommandError:
        raise CommandError(
            f"there is no ProvingFleet {name} in namespace {cluster.namespace}, and no such"
            " VastInstance. See `kubectl get pf,vi`, or `kubectl proving history` for what is gone."
        ) from None


async def describe(session: Session, instance: VastInstance) -> tuple[dict[str, Any], list[str]]:
    quote, now = instance.status.machine, session.now()
    machines = [
        each
        for each in await session.all(VastMachine)
        if quote and each.spec.machine_id == quote.machine_id
    ]
    successors = [
        each
        for each in await session.all(VastInstance)
        if each.spec.replaces == instance.name and not each.finished
    ]
    rows = [*_rental(instance, now), *_health(instance, now), *_future(instance, successors, now)]
    rows += (row for each in machines for row in _machine(each, now))
    data = {
        "instance": instance.to_json(),
        "successors": [each.name for each in successors],
        "machines": [each.to_json() for each in machines],
    }
    return data, [f"{title:<10}{one_line(text, _LONGEST_ROW)}" for title, text in rows]


def _rental(instance: VastInstance, now: datetime) -> Iterator[Row]:
    status, fleet = instance.status, instance.spec.fleet
    home = f"in fleet {fleet}" if fleet else f"in no fleet ({instance.ownership})"
    yield "Instance", f"{instance.name}, {home}"
    phase = f"{status.phase} {status.progress}" if status.progress else status.phase
    yield "Phase", _joined(": ", phase, status.message)
    if instance.vast_id:
        began = f"rented {_when(status.rented_at, now)}" if status.rented_at else None
        ends = f"its contract ends {_when(status.ends_at, now)}" if status.ends_at else None
        if status.finished_at:
            ends = f"ended {_when(status.finished_at, now)}"
        yield "Rental", _joined(", ", f"vast.ai id {instance.vast_id}", began, ends)
    if quote := status.machine:
        size = f"{quote.ram_gib}Gi of RAM, {quote.disk_gb:g} GB of disk"
        gpu = f"{quote.num_gpus}x {quote.gpu_name}"
        yield "Machine", _joined(", ", f"id {quote.machine_id}", gpu, size, quote.country)
    if quote and quote.bid:
        count = status.interruptions.count if status.interruptions else 0
        expected = f"it counts for {quote.availability:.0%} of its rate"
        yield "Bid", f"{dollars(quote.bid, 4)}/h; interruptions so far: {count}; {expected}"
    if status.image:
        yield "Image", status.image
    if fleet and quote and not instance.finished:
        rates = {
            "measured": status.measured_proofs_per_hour,
            "benchmarked": status.benchmark_proofs_per_hour,
            "estimated": quote.proofs_per_hour,
        }
        known = ", ".join(f"{how} {rate:g}" for how, rate in rates.items() if rate)
        yield "Capacity", f"counts as {status.proofs_per_hour:g} proofs/h ({known})"
    if status.proofs:
        yield "Proofs", f"{status.proofs.total:,} completed"
    if status.dollars_per_hour:
        each = dollars(status.dollars_per_proof, 4)
        full = each and f"{each} a proof at full load"
        yield "Cost", _joined("; ", f"{dollars(status.dollars_per_hour, 3)}/h", full)


def _health(instance: VastInstance, now: datetime) -> Iterator[Row]:
    status = instance.status
    if seen := status.diagnosis:
        verdict = f"{seen.verdict} ({seen.cause})" if seen.cause else str(seen.verdict)
        since = "" if status.diagnosis_since_start else ", before its last start"
        said = f"found {verdict} {_when(seen.finished_at, now)}{since}"
        yield "Diagnosis", _joined(": ", said, seen.summary)
    if failure := status.failure:
        where = ", in your cluster" if failure.cluster_side else ""
        yield "Fault", f"{failure.cause}{where}, first found {_when(failure.since, now)}"
    if status.repair:
        yield "Repair", f"{status.repair.step}, {_when(status.repair.at, now)}"
    if instance.finished:
        return
    if status.suspicion:
        yield "Suspect", status.suspicion
    if status.unreachable_since:
        yield "SSH", f"stopped answering {_when(status.unreachable_since, now)}"
    if status.cordoned_at:
        yield "Cordoned", f"{_when(status.cordoned_at, now)}, so it gets no new work"


def _future(instance: VastInstance, successors: list[VastInstance], now: datetime) -> Iterator[Row]:
    status, spec = instance.status, instance.spec
    if grant := status.grant:
        what = f"{grant.action} as {grant.reason}" if grant.reason else grant.action
        by = f" by {grant.by}" if grant.by else ""
        yield "Last edit", _joined(": ", f"{what}{by}, {_when(grant.at, now)}", grant.why)
    if instance.finished:
        return
    if held := status.condition(ConditionType.ADMITTED):
        yield "Held", held.message
    if spec.hold_until and spec.hold_until > now:
        yield "Hold", f"ends {_when(spec.hold_until, now)}"
    if status.drift:
        yield "Drifted", status.drift
    if spec.replaces:
        yield "Replaces", spec.replaces
    for each in successors:
        yield "Successor", f"{each.name}, which is {each.status.phase}"


def _machine(machine: VastMachine, now: datetime) -> Iterator[Row]:
    if machine.spec.avoid:
        yield "Avoided", f"by VastMachine {machine.name}"
    for each in machine.status.failures:
        yield "Failed", f"{each.cause} on rental {each.vast_id}, {_when(each.at, now)}"
    yield from (("Note", each) for each in machine.spec.notes)


def _when(time: datetime, now: datetime) -> str:
    return f"in {roughly(time - now)}" if time > now else f"{roughly(now - time)} ago"


def _joined(by: str, *parts: str | None) -> str:
    return by.join(filter(None, parts))
