"""What the model is shown: JSON of bounded size, in which others' text is marked as data."""

import json
from collections import Counter
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

from provingfleet.advisor import concerns
from provingfleet.advisor.situation import Situation
from provingfleet.api.conditions import ConditionType
from provingfleet.api.fleet_spec import LaunchWindow
from provingfleet.api.grant import Priority, Quote, State
from provingfleet.api.instance import Phase, VastInstance
from provingfleet.api.machine import VastMachine
from provingfleet.api.proposal import Proposal
from provingfleet.api.text import one_line, redact
from provingfleet.api.units import format_duration, roughly
from provingfleet.policy.admission.grants import next_slot
from provingfleet.policy.fleet.instance_set import InstanceSet
from provingfleet.policy.fleet.view import FleetView

Row = dict[str, Any]

PAGE = 15
MAX_OFFERS = 10
_FEW = 5
_SOME = 8
_ALARMS = (
    ConditionType.EMERGENCY,
    ConditionType.STALLED,
    ConditionType.FAILING_ALIKE,
    ConditionType.DRIFTED,
)
_ASSURANCES = (
    ConditionType.READY,
    ConditionType.AT_CAPACITY,
    ConditionType.SYNCED,
    ConditionType.DEMAND_KNOWN,
)


def data(text: str | None, limit: int = 160) -> Row | None:
    """Text that a host, a person or a model wrote, or that may quote one."""
    return {"data": one_line(redact(text), limit)} if text else None


def row(**fields: Any) -> Row:
    return {name: value for name, value in fields.items() if value not in (None, [], {})}


def render(value: Row) -> str:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    # A server would read a host's `<|im_end|>` as the end of the message.
    return text.replace("<", "\\u003c")


def briefing(situation: Situation) -> Row:
    fleet, now = situation.fleet, situation.now
    spec, status = fleet.spec, fleet.status
    found = concerns.of_situation(situation)
    shown = _troubled_first(situation.instances)[:PAGE]
    offers = status.offers[:_FEW]
    quotes = [*(each.status.machine for each in shown if each.status.machine), *offers]
    return row(
        fleet=fleet.name,
        mode=spec.advisor.mode,
        halted=fleet.halt,
        concerns=[f"{each.kind}: {one_line(each.detail, 160)}" for each in found[:_SOME]],
        more_concerns=len(found[_SOME:]) or None,
        proofs_per_hour=row(
            target=spec.target_proofs_per_hour,
            desired=status.desired_proofs_per_hour,
            ready=status.ready_proofs_per_hour,
            projected=status.projected_proofs_per_hour,
        ),
        demand=status.demand.model_dump(by_alias=False, exclude_none=True)
        if status.demand
        else "not configured",
        conditions=[
            row(type=each.type, status=each.status, reason=each.reason, message=data(each.message))
            for each in status.conditions
            if each.type in (_ALARMS if each.status == "True" else _ASSURANCES)
        ],
        limits=_limits(situation),
        instances=page(situation.instances, now),
        untracked=page(situation.untracked, now, size=_FEW) if situation.untracked else None,
        offers=[offer_row(each) for each in offers],
        offers_rejected_by=dict(Counter(status.rejected_offers).most_common(_FEW)),
        machines=machine_rows(situation, {each.machine_id for each in quotes}),
        your_proposals=[_proposal_row(each, now) for each in situation.proposals[:_SOME]],
    )


def page(
    instances: Sequence[VastInstance], now: datetime, number: int = 1, size: int = PAGE
) -> Row:
    shown = _troubled_first(instances)[(number - 1) * size : number * size]
    return row(
        count=len(instances),
        by_phase=Counter(each.status.phase for each in instances),
        not_shown=len(instances) - len(shown) or None,
        rows=[instance_row(each, now) for each in shown],
    )


def instance_row(instance: VastInstance, now: datetime) -> Row:
    spec, status, seen = instance.spec, instance.status, instance.status.diagnosis
    held = spec.hold_until and spec.hold_until > now
    return row(
        name=instance.name,
        phase=status.phase,
        progress=data(status.progress, 16),
        wanted=spec.state if spec.state != State.RUNNING else None,
        age=_span(status.rented_at, now),
        inactive_for=_span(status.inactive_since, now),
        machine_id=status.machine and status.machine.machine_id,
        gpu=data(status.gpu, 32),
        proofs_per_hour=status.proofs_per_hour,
        dollars_per_hour=round(status.dollars_per_hour, 3),
        verdict=seen and f"{seen.verdict}, {_span(seen.observed_at, now)} ago",
        cause=seen and seen.cause,
        cluster_side=(seen and seen.cluster_side) or None,
        remedy=seen and seen.remedy,
        tried=status.repair and status.repair.step,
        replaces=spec.replaces,
        held_for=_span(now, spec.hold_until) if held else None,
        label=None if spec.fleet else data(status.label, 64),
        remark=data(status.suspicion or status.drift or status.message, 120),
    )


def offer_row(offer: Quote) -> Row:
    return row(
        offer_id=offer.offer_id,
        machine_id=offer.machine_id,
        gpu=data(f"{offer.num_gpus}x {offer.gpu_name}", 32),
        ram_gib=offer.ram_gib,
        proofs_per_hour=round(offer.proofs_per_hour),
        dollars_per_hour=round(offer.dollars_per_hour, 3),
        dollars_per_proof=round(offer.dollars_per_proof, 4),
    )


def machine_rows(situation: Situation, machine_ids: Collection[int]) -> list[Row]:
    """The machines that have a history or notes, with the requested ones first."""
    noted = [
        each
        for each in situation.machines
        if each.spec.notes or each.spec.avoid or each.status.failures
    ]
    noted.sort(key=lambda each: each.spec.machine_id not in machine_ids)
    return [_machine_row(each) for each in noted[:_SOME]]


def _machine_row(machine: VastMachine) -> Row:
    return row(
        machine_id=machine.spec.machine_id,
        avoided=machine.spec.avoid or None,
        failures=[each.cause for each in machine.status.failures[:3]],
        notes=data(" | ".join(machine.spec.notes), 300),
    )


def _limits(situation: Situation) -> Row:
    fleet, now = situation.fleet, situation.now
    limits, view = (
        fleet.spec.limits,
        FleetView(fleet=fleet, instances=InstanceSet(), now=now, fresh=True),
    )

    def window(limit: LaunchWindow, priority: Priority) -> str:
        slot = next_slot(view, priority)
        when = f"in {_span(now, slot)}" if slot else "now" if limit.count else "never"
        return f"{limit.count} per {format_duration(limit.per)}; next slot {when}"

    return row(
        dollars_per_hour=fleet.status.dollars_per_hour,
        max_dollars_per_hour=limits.max_dollars_per_hour,
        max_dollars_per_day=limits.max_dollars_per_day,
        credit=fleet.status.credit,
        min_instances=limits.min_instances,
        max_instances=limits.max_instances,
        normal_launches=window(limits.launches, Priority.NORMAL),
        emergency_launches=window(limits.emergency_launches, Priority.EMERGENCY),
    )


def _proposal_row(proposal: Proposal, now: datetime) -> Row:
    spec, status = proposal.spec, proposal.status
    return row(
        ago=_span(proposal.metadata.creation_timestamp, now),
        action=spec.action,
        target=spec.target.name if spec.target else spec.machine_id,
        why=data(spec.why, 100),
        outcome=status.outcome or "Pending",
        rule=status.rule,
        answer=data(status.message),
    )


def _troubled_first(instances: Sequence[VastInstance]) -> list[VastInstance]:
    def rank(each: VastInstance) -> tuple[bool, bool, bool, float, str]:
        status = each.status
        return (
            not concerns.of_instance(each),
            not (status.suspicion or status.inactive_since or status.drift),
            status.phase == Phase.READY,
            -(status.dollars_per_proof or 0),
            each.name,
        )

    return sorted(instances, key=rank)


def _span(start: datetime | None, end: datetime | None) -> str | None:
    return roughly(end - start) if start and end else None
