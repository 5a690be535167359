"""A fleet as it is now."""

from collections import Counter

from provingfleet.advisor.briefing import Row, row
from provingfleet.advisor.lookups.sources import Reading, rounded, when
from provingfleet.api.instance import VastInstance

_PAGE = 20


def status(reading: Reading, page: int) -> Row:
    fleet = reading.fleet
    now = fleet.status
    live = [each for each in reading.every_instance if not each.finished]
    own = [each for each in live if each.spec.fleet == fleet.name]
    own.sort(key=lambda each: (-(each.status.dollars_per_proof or 0), each.name))
    untracked = [each.status.dollars_per_hour for each in live if not each.spec.fleet]
    return row(
        fleet=fleet.name,
        halted=fleet.halt,
        suspended=fleet.spec.suspend or None,
        proofs_per_hour=row(
            target=fleet.spec.target_proofs_per_hour,
            desired=now.desired_proofs_per_hour,
            ready=now.ready_proofs_per_hour,
            projected=now.projected_proofs_per_hour,
        ),
        why_desired=reading.data(now.desired_reason),
        dollars_per_hour=now.dollars_per_hour,
        dollars_per_proof_at_full_load=now.dollars_per_proof,
        credit=now.credit,
        demand=now.demand and now.demand.to_json(),
        conditions=[
            row(
                type=each.type,
                status=each.status,
                reason=each.reason,
                since=when(each.last_transition_time),
                message=reading.data(each.message),
            )
            for each in now.conditions
        ],
        alerts=[reading.data(each) for each in now.alerts],
        offers_rejected_by=now.rejected_offers,
        rental_count=len(own),
        by_phase=dict(Counter(each.status.phase for each in own)),
        rentals=[_rental(reading, each) for each in own[(page - 1) * _PAGE : page * _PAGE]],
        next_page=page + 1 if len(own) > page * _PAGE else None,
        rentals_in_no_fleet=untracked
        and row(count=len(untracked), dollars_per_hour=round(sum(untracked), 3)),
    )


def _rental(reading: Reading, instance: VastInstance) -> Row:
    now, machine = instance.status, instance.status.machine
    return row(
        name=instance.name,
        vast_id=instance.vast_id,
        machine_id=machine and machine.machine_id,
        gpu=reading.data(now.gpu, 40),
        phase=now.phase,
        is_a_bid=bool(machine and machine.bid) or None,
        progress=reading.data(now.progress, 16),
        rented=when(now.rented_at),
        proofs_per_hour=round(now.proofs_per_hour, 1),
        expected_proofs_per_hour=machine and round(machine.proofs_per_hour, 1),
        dollars_per_hour=round(now.dollars_per_hour, 3),
        dollars_per_proof=rounded(now.dollars_per_proof, 5),
        verdict=now.verdict,
        cause=now.diagnosis and now.verdict and now.diagnosis.cause,
        remark=reading.data(now.suspicion or now.drift or now.message, 200),
    )
