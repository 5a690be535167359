"""What the model is shown: JSON of bounded size, in which others' text is marked as data."""

import json
from collections import Counter
from collections.abc import Collection, Sequence
from datetime import datetime

from provingfleet.advisor import concerns
from provingfleet.advisor.concerns import Concern, Kind
from provingfleet.advisor.findings import finding_rows, rates
from provingfleet.advisor.marking import Row as Row
from provingfleet.advisor.marking import data as data
from provingfleet.advisor.marking import own
from provingfleet.advisor.marking import row as row
from provingfleet.advisor.situation import Situation
from provingfleet.api.alerts import SentAlert
from provingfleet.api.conditions import ConditionType
from provingfleet.api.diagnosis import Diagnosis, Verdict
from provingfleet.api.fleet_spec import LaunchWindow
from provingfleet.api.grant import Priority, Quote, State
from provingfleet.api.instance import Phase, VastInstance
from provingfleet.api.machine import VastMachine
from provingfleet.api.proposal import Proposal
from provingfleet.api.text import one_line, redact
from provingfleet.api.units import format_duration, roughly
from provingfleet.policy.admission.grants import next_slot
from provingfleet.policy.fleet.explanation import LOOK_BACK
from provingfleet.policy.fleet.instance_set import InstanceSet
from provingfleet.policy.fleet.view import FleetView
from provingfleet.policy.planner import account

PAGE = 15
MAX_OFFERS = 10
_FEW = 5
_SOME = 8
_NEW_NOTES, _OLD_NOTES = 1500, 200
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


def render(value: Row) -> str:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    # A server would read a host's `<|im_end|>` as the end of the message.
    return text.replace("<", "\\u003c")


def briefing(situation: Situation, found: Sequence[Concern] | None = None) -> Row:
    """`found` are the concerns that the run is about. By default, the most urgent ones."""
    fleet, now = situation.fleet, situation.now
    spec, status = fleet.spec, fleet.status
    if found is None:
        found = concerns.for_one_run(concerns.of_situation(situation))
    named = {each.subject for each in found}
    shown = _troubled_first(situation.instances, now, named)[:PAGE]
    offers = status.offers[:_FEW]
    quotes = [*(each.status.machine for each in shown if each.status.machine), *offers]
    unread = [int(each.subject) for each in found if each.kind == Kind.NOTE]
    return row(
        fleet=fleet.name,
        mode=spec.advisor.mode,
        halted=fleet.halt,
        concerns=list(map(str, found)),
        spec=_spec(situation),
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
            row(type=e.type, status=e.status, reason=e.reason, message=own(e.message, e.reason))
            for e in status.conditions
            if e.type in (_ALARMS if e.status == "True" else _ASSURANCES)
        ],
        alerts_sent=[_alert_row(each, now) for each in (status.sent_alerts or [])[::-1]],
        planner=_planner(situation),
        limits=_limits(situation),
        instances=page(situation.instances, now, first=named),
        ended=[_ended_row(each, now) for each in situation.ended[:_FEW]],
        untracked=page(situation.untracked, now, size=_FEW, first=named)
        if situation.untracked
        else None,
        findings=finding_rows(situation, diagnoses_shown(situation, found)),
        offers=[offer_row(each) for each in offers],
        offers_rejected_by=dict(Counter(status.rejected_offers).most_common(_FEW)),
        machines=machine_rows(situation, {each.machine_id for each in quotes}, unread),
        your_proposals=[_proposal_row(each, now) for each in situation.proposals[:_SOME]],
    )


def diagnoses_shown(situation: Situation, found: Sequence[Concern]) -> list[Diagnosis]:
    """Those that the concerns name, and then the newest of the others that found a fault."""
    looks, now = situation.diagnoses, situation.now
    named = {each.subject: looks[each.subject] for each in found if each.subject in looks}
    faults = [
        look
        for name, look in looks.items()
        if name not in named and look.status.verdict not in (Verdict.HEALTHY, Verdict.STARTING)
    ]
    faults.sort(key=lambda each: each.status.finished_at or now, reverse=True)
    # One of each cause comes first, so that many machines with one fault hide no other.
    kinds = {each.status.cause: each for each in reversed(faults)}
    faults.sort(key=lambda each: kinds[each.status.cause] is not each)
    return [*named.values(), *faults][: max(len(named), _FEW)]


def _spec(situation: Situation) -> Row:
    """Never `worker.env`, in which people write secrets."""
    spec = situation.fleet.spec
    filters = {
        name: value[:PAGE] if isinstance(value, list) else value
        for name, value in spec.offers.to_json().items()
    }
    return row(
        worker_mode=spec.worker.mode,
        image=one_line(redact(spec.worker.image), 200),
        disk=spec.worker.to_json().get("disk"),
        scaling=spec.scaling.mode,
        offers=row(**filters),
    )


def _alert_row(alert: SentAlert, now: datetime) -> Row:
    return row(
        name=alert.name,
        severity=alert.severity,
        ago=_span(alert.at, now),
        over=bool(alert.over_at) or None,
        explained=alert.explained,
        text=None if alert.by_advisor else own(alert.text, alert.name),
        your_text=data(alert.text, 200) if alert.by_advisor else None,
    )


def _planner(situation: Situation) -> Row:
    fleet, now = situation.fleet, situation.now
    instances = [*situation.instances, *situation.ended]
    grants = account.grants_since(fleet, instances, now - LOOK_BACK)
    return {
        "did_in_the_last_hour": account.done(grants),
        "will": account.coming(fleet, instances, situation.stats, now) or ["nothing"],
    }


def _ended_row(instance: VastInstance, now: datetime) -> Row:
    status = instance.status
    return row(
        name=instance.name,
        machine_id=status.machine and status.machine.machine_id,
        ago=_span(status.finished_at, now),
        reason=instance.spec.reason,
        cause=status.failure and status.failure.cause,
        remark=own(status.message),
    )


def page(
    instances: Sequence[VastInstance],
    now: datetime,
    number: int = 1,
    size: int = PAGE,
    first: Collection[str] = (),
) -> Row:
    shown = _troubled_first(instances, now, first)[(number - 1) * size : number * size]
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
        interruptible=status.is_bid or None,
        progress=data(status.progress, 16),
        wanted=spec.state if spec.state != State.RUNNING else None,
        age=_span(status.rented_at, now),
        inactive_for=_span(status.inactive_since, now),
        machine_id=status.machine and status.machine.machine_id,
        gpu=data(status.gpu, 32),
        proofs_per_hour=status.proofs_per_hour,
        rates=rates(instance),
        dollars_per_hour=round(status.dollars_per_hour, 3),
        dollars_per_proof=status.dollars_per_proof and round(status.dollars_per_proof, 4),
        verdict=seen and f"{seen.verdict}, {_span(seen.observed_at, now)} ago",
        cause=seen and seen.cause,
        cluster_side=(seen and seen.cluster_side) or None,
        remedy=seen and seen.remedy,
        tried=status.repair and status.repair.step,
        replaces=spec.replaces,
        held_for=_span(now, spec.hold_until) if held else None,
        label=None if spec.fleet else data(status.label, 64),
        remark=own(status.suspicion or status.drift or status.message),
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
        interruptible=offer.bid is not None or None,
    )


def machine_rows(
    situation: Situation, machine_ids: Collection[int], unread: Collection[int] = ()
) -> list[Row]:
    """The machines that have a history or notes: the `unread` first, then the requested ones."""
    objects: dict[int, list[VastMachine]] = {}
    for each in situation.machines:
        if each.spec.notes or each.spec.avoid or each.status.failures:
            objects.setdefault(each.spec.machine_id, []).append(each)
    ids = sorted(objects, key=lambda each: (each not in unread, each not in machine_ids))
    return [
        _machine_row(objects[each], situation.notes.get(each, []), each in unread)
        for each in ids[:_SOME]
    ]


def _machine_row(objects: Sequence[VastMachine], notes: Sequence[str], unread: bool) -> Row:
    """A machine may have an object from Git beside the operator's."""
    others = (note for each in objects for note in each.spec.notes if note not in notes)
    return row(
        machine_id=objects[0].spec.machine_id,
        avoided=any(each.spec.avoid for each in objects) or None,
        failures=[failure.cause for each in objects for failure in each.status.failures][:3],
        notes=data(" | ".join(notes), _NEW_NOTES if unread else _OLD_NOTES),
        your_notes=data(" | ".join(others), _OLD_NOTES),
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
        answer=own(status.message, status.rule),
    )


def _troubled_first(
    instances: Sequence[VastInstance], now: datetime, first: Collection[str]
) -> list[VastInstance]:
    def rank(each: VastInstance) -> tuple[bool, bool, bool, bool, float, str]:
        status = each.status
        return (
            each.name not in first,
            not (status.failure or concerns.of_instance(each, now)),
            not (status.suspicion or status.inactive_since or status.drift),
            status.phase == Phase.READY,
            -(status.dollars_per_proof or 0),
            each.name,
        )

    return sorted(instances, key=rank)


def _span(start: datetime | None, end: datetime | None) -> str | None:
    return roughly(end - start) if start and end else None
