"""Metrics, read from the store when they are scraped."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from provingfleet.api.diagnosis import Verdict
from provingfleet.api.fleet import DemandState, ProvingFleet
from provingfleet.api.grant import Action
from provingfleet.api.instance import Phase, VastInstance
from provingfleet.controllers.framework.store import UNTRACKED
from provingfleet.controllers.manager import Manager
from provingfleet.policy.admission.refusal import AdmissionRule
from provingfleet.policy.cost.spend import spent_today
from provingfleet.runtime import budget_metrics

_Rows = Iterable[tuple[tuple[str, ...], float | None]]

_FLEET_GAUGES: dict[str, tuple[str, Callable[[ProvingFleet], float | None]]] = {
    "target_proofs_per_hour": ("The spec's target.", lambda f: f.spec.target_proofs_per_hour),
    "desired_proofs_per_hour": ("Desired capacity.", lambda f: f.status.desired_proofs_per_hour),
    "ready_proofs_per_hour": ("Ready capacity.", lambda f: f.status.ready_proofs_per_hour),
    "projected_proofs_per_hour": (
        "Ready and starting capacity.",
        lambda f: f.status.projected_proofs_per_hour,
    ),
    "dollars_per_hour": ("GPU and disk.", lambda f: f.status.dollars_per_hour),
    "max_dollars_per_hour": ("The hourly cap.", lambda f: f.spec.limits.max_dollars_per_hour),
    "max_dollars_per_day": ("The daily cap.", lambda f: f.spec.limits.max_dollars_per_day),
    "dollars_per_proof": ("Cost over projected capacity.", lambda f: f.status.dollars_per_proof),
    "suspended": ("1 if suspended or halted.", lambda f: f.spec.suspend or f.halt is not None),
}
_DEMAND_GAUGES = {
    "queued_tasks": ("Tasks that wait, stranded ones too.", "queued"),
    "running_tasks": ("Tasks on live machines.", "running"),
    "oldest_wait_seconds": ("How long the oldest task has waited.", "oldest_wait_seconds"),
    "live_provers": ("Provers with a fresh heartbeat.", "live_provers"),
    "dropped_sectors": ("Sectors whose proof task Curio gave up.", "dropped"),
}
# Known outcomes start at zero, so that `increase` sees the first of each.
_COUNTS: dict[str, tuple[str, str, Iterable[str]]] = {
    "refusals": (
        "Edits refused, at either gate.",
        "rule",
        (
            AdmissionRule.RATE_LIMITED,
            AdmissionRule.NO_EMERGENCY,
            AdmissionRule.SPEND_LIMIT,
            AdmissionRule.INSTANCE_LIMIT,
            AdmissionRule.CAPACITY_MET,
            AdmissionRule.OFFER_REJECTED,
            AdmissionRule.DIAGNOSIS_REQUIRED,
            AdmissionRule.NOT_UNHEALTHY,
            AdmissionRule.STILL_NEEDED,
            AdmissionRule.WITHIN_LIMITS,
            AdmissionRule.NOT_INACTIVE,
            AdmissionRule.DISRUPTION_BUDGET,
            AdmissionRule.STALE_VIEW,
        ),
    ),
    "grants": ("Edits granted.", "action", Action),
    "verdicts": ("Diagnoses finished.", "verdict", Verdict),
    "proofs": ("Proofs that our rentals completed.", "fleet", ()),
    "proposals": ("Proposals settled.", "outcome", ()),
}


class OperatorCollector(Collector):
    """Only the leader exports the state of fleets, so that a sum over replicas is right."""

    def __init__(self, manager: Manager) -> None:
        self._manager = manager

    def collect(self) -> Iterator[Metric]:
        manager, leading = self._manager, self._manager.leading
        yield _gauge("leader", "1 on the replica that acts.", (), [((), leading)])
        yield from _counters(manager)
        if leading:
            yield from _account(manager)
            yield from _fleets(manager)
            yield from (_gauge(*each) for each in budget_metrics.gauges(manager))


def _counters(manager: Manager) -> Iterator[Metric]:
    for name, (text, label, known) in _COUNTS.items():
        seen = manager.events.counts(name)
        yield _counter(name, text, label, dict.fromkeys(known, 0) | seen)
    crashes = {queue.name: queue.crashes for queue in manager.queues.all()}
    yield _counter("reconcile_crashes", "Unexpected errors.", "controller", crashes)


def _account(manager: Manager) -> Iterator[Metric]:
    account, listing = manager.controllers.credit.account, manager.controllers.rentals.listing
    untracked = [each for each in manager.store.of(VastInstance, UNTRACKED) if not each.finished]
    for name, text, value in (
        ("credit_dollars", "The account's credit.", account.credit if account else None),
        (
            "vast_search_rows_left",
            "What is left of the search quota.",
            manager.clients.vast.search_rows_left,
        ),
        (
            "vast_listing_age_seconds",
            "The age of the last complete listing.",
            (manager.clock.now() - listing.ended_at).total_seconds() if listing else None,
        ),
        ("untracked_instances", "Rentals of no fleet.", len(untracked)),
        ("orphaned_instances", "Ours, of a fleet that is gone.", _orphans(untracked)),
        (
            "untracked_dollars_per_hour",
            "What rentals of no fleet cost.",
            sum(each.status.dollars_per_hour for each in untracked),
        ),
    ):
        yield _gauge(name, text, (), [((), value)])


def _orphans(untracked: Iterable[VastInstance]) -> int:
    return sum(each.status.orphaned for each in untracked)


def _fleets(manager: Manager) -> Iterator[Metric]:
    fleets = manager.store.all(ProvingFleet)
    for name, (text, read) in _FLEET_GAUGES.items():
        yield _gauge(f"fleet_{name}", text, ("fleet",), (((f.name,), read(f)) for f in fleets))
    spent = (((f.name,), spent_today(f.status.today, manager.clock.now())) for f in fleets)
    yield _gauge("fleet_dollars_today", "What the UTC day has cost.", ("fleet",), spent)

    demands = {f.name: f.status.demand for f in fleets if f.status.demand}
    for name, (text, field) in _DEMAND_GAUGES.items():
        rows = (((fleet,), getattr(demand, field)) for fleet, demand in demands.items())
        yield _gauge(f"demand_{name}", text, ("fleet",), rows)
    states = (((f, s), s == demand.state) for f, demand in demands.items() for s in DemandState)
    yield _gauge("demand_state", "1 for the state that holds.", ("fleet", "state"), states)

    conditions = (
        ((f.name, each.type), each.status == "True") for f in fleets for each in f.status.conditions
    )
    yield _gauge("fleet_condition", "1 if it is True.", ("fleet", "condition"), conditions)
    counted = Counter(
        (each.spec.fleet, each.status.phase) for each in manager.store.all(VastInstance)
    )
    phases = (((f.name, phase), counted[f.name, phase]) for f in fleets for phase in Phase)
    stuck = manager.controllers.history.trouble is not None
    yield _gauge("history_failing", "1 while the history cannot be stored.", (), [((), stuck)])
    yield _gauge("fleet_instances", "Instances, by phase.", ("fleet", "phase"), phases)


def _gauge(name: str, text: str, labels: tuple[str, ...], rows: _Rows) -> Metric:
    """An unknown value is left out: it is not zero."""
    family = GaugeMetricFamily(f"provingfleet_{name}", text, labels=labels)
    for values, number in rows:
        if number is not None:
            family.add_metric(values, float(number))
    return family


def _counter(name: str, text: str, label: str, counts: Mapping[str, int]) -> Metric:
    family = CounterMetricFamily(f"provingfleet_{name}", text, labels=[label])
    for value, count in counts.items():
        family.add_metric([value], count)
    return family
