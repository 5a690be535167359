"""What a spec would do to a fleet: the planner and admission, run forward on a copy.

The world that they meet is a kind one. Each launch becomes Ready at its estimated rate, each
repair works, each Diagnosis repeats the last, and demand and the market stand still. A bid counts
for what it is expected to deliver, and a paused one that is worth waiting for stays.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import count

from provingfleet.api.base import Metadata
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.grant import Action, Quote, Reason
from provingfleet.api.instance import Phase, VastInstance
from provingfleet.api.vast import HOURS_PER_MONTH, Offer
from provingfleet.policy.admission import gate, grants
from provingfleet.policy.admission.refusal import AdmissionRule
from provingfleet.policy.cost import costs
from provingfleet.policy.demand.desired import DesiredCapacity, desire
from provingfleet.policy.fleet import windows
from provingfleet.policy.fleet.blockers import Blocker, BlockerReason
from provingfleet.policy.fleet.canaries import extra_canaries
from provingfleet.policy.fleet.circuit_breaker import trial_ends_at
from provingfleet.policy.fleet.instance_set import InstanceSet
from provingfleet.policy.fleet.status import assess
from provingfleet.policy.fleet.view import FleetView, Installation, total
from provingfleet.policy.instance.capacity import is_leaving
from provingfleet.policy.instance.drift import drift
from provingfleet.policy.instance.edits import Edit
from provingfleet.policy.market.offers import Ranking
from provingfleet.policy.market.rates import MachineStats
from provingfleet.policy.planner import Change, Launch, plan
from provingfleet.policy.planner.predicted import Prediction

_MOST_PASSES = 2000
_POLL = timedelta(seconds=30)
_HORIZON = timedelta(days=31)
_OVERDUE = timedelta(minutes=1)
_UNFINISHED = Blocker(
    BlockerReason.UNFINISHED, "The change takes too many steps to follow to its end."
)
_VERBS = {
    Action.LAUNCH: "rents",
    Action.RESUME: "resumes",
    Action.DESTROY: "drains",
    Action.STOP: "stops",
    Action.RESTART: "restarts",
    Action.REBOOT: "reboots",
    Action.RECONFIGURE: "reconfigures",
    Action.REBID: "raises the bid of",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Move:
    after: timedelta
    action: Action
    instance: str
    reason: Reason | None
    machine: Quote | None
    more_dollars_per_hour: float
    """What it adds to the fleet's cost. A stopped rental costs its disk alone."""
    why: str


@dataclass(frozen=True, slots=True)
class Standing:
    instances: int
    proofs_per_hour: float
    dollars_per_hour: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Preview:
    moves: tuple[Move, ...]
    before: Standing
    after: Standing
    stopped: int
    """How many of the rentals at the end are stopped. Their expiry is not followed."""
    desired: int
    settles_after: timedelta
    blocker: Blocker | None
    """What the planner still waits for at the end."""

    @property
    def more_dollars_per_hour(self) -> float:
        return round(self.after.dollars_per_hour - self.before.dollars_per_hour, 4)

    @property
    def download_dollars(self) -> float:
        launched = [each.machine for each in self.moves if each.action == Action.LAUNCH]
        return sum(costs.download_dollars(each) for each in launched if each)

    @property
    def summary(self) -> str:
        """Such as `rents 3, drains 2, +$1.10/h`."""
        counts = Counter(each.action for each in self.moves)
        done = [f"{verb} {counts[action]}" for action, verb in _VERBS.items() if counts[action]]
        more = round(self.more_dollars_per_hour, 2)
        money = f"{'-' if more < 0 else '+'}${abs(more):.2f}/h"
        return ", ".join([*(done or ["rents and drains nothing"]), money])


def applied(live: ProvingFleet | None, manifest: ProvingFleet) -> ProvingFleet:
    """The fleet after `kubectl apply`, which leaves its status and a halt in place."""
    if live is None:
        return ProvingFleet(metadata=manifest.metadata, spec=manifest.spec)
    annotations = live.metadata.annotations | manifest.metadata.annotations
    metadata = live.metadata.but(annotations=annotations)
    if manifest.spec != live.spec:  # A new generation ends the pauses that the old spec has earned.
        metadata = metadata.but(generation=(metadata.generation or 0) + 1)
    return live.but(spec=manifest.spec, metadata=metadata)


def as_offer(quote: Quote) -> Offer:
    """A shortlisted offer, to rank under another spec. What a quote omits passes any filter."""
    disk_price = quote.stopped_dollars_per_hour
    return Offer(
        id=quote.offer_id or 0,
        machine_id=quote.machine_id,
        gpu_name=quote.gpu_name,
        num_gpus=quote.num_gpus,
        ram_mb=quote.ram_gib * 1024,
        gpu_dollars_per_hour=quote.bid or quote.dollars_per_hour - disk_price,
        storage_dollars_per_gb_month=disk_price * HOURS_PER_MONTH / (quote.disk_gb or math.inf),
        download_mbps=quote.download_mbps,
        download_dollars_per_gb=quote.download_dollars_per_gb,
        country=quote.country,
        gpu_ram_mb=math.inf,
        cores=quote.cores or math.inf,
        cpu_name=quote.cpu_name,
        disk_gb=math.inf,
        cuda=math.inf,
        reliability=1,
        verified=quote.verified is not False,
        interruptible=quote.bid is not None,
    )


def preview(
    fleet: ProvingFleet,
    instances: Sequence[VastInstance],
    ranking: Ranking,
    stats: MachineStats,
    now: datetime,
    installation: Installation | None = None,
    passes: int = _MOST_PASSES,
) -> Preview:
    """`fleet` has the spec to try and the status of today."""
    copy = _Copy(fleet, instances, ranking, stats, now, installation)
    before = _standing(copy.view)
    blocker: Blocker | None = _UNFINISHED
    for _ in range(passes):
        if not (copy.act() or copy.finish_removals() or copy.wait()):
            blocker = copy.blocker
            break
    return Preview(
        moves=tuple(copy.moves),
        before=before,
        after=_standing(copy.view),
        stopped=sum(each.status.phase == Phase.STOPPED for each in copy.view.rentals),
        desired=copy.view.desired,
        settles_after=copy.now - now,
        blocker=blocker,
    )


def _standing(view: FleetView) -> Standing:
    proofs, dollars = round(total(view.counted), 1), round(view.dollars_per_hour, 4)
    return Standing(len(view.rentals), proofs, dollars)


def _costs_after(action: Action, instance: VastInstance) -> float:
    machine = instance.status.machine
    if machine is None or action == Action.DESTROY:
        return 0
    return machine.stopped_dollars_per_hour if action == Action.STOP else machine.dollars_per_hour


def _desire(fleet: ProvingFleet, now: datetime) -> DesiredCapacity:
    """With no sight of Curio, FollowDemand holds today's capacity within the new bounds."""
    return desire(
        fleet,
        None,
        ready_proofs_per_hour=0,
        own_addresses=(),
        covered_by_other_fleets=0,
        other_fleets_addresses=(),
        now=now,
    )


class _Copy:
    """A fleet, its instances and its market. It calls the policy as the controllers do."""

    def __init__(
        self,
        fleet: ProvingFleet,
        instances: Sequence[VastInstance],
        ranking: Ranking,
        stats: MachineStats,
        now: datetime,
        installation: Installation | None,
    ) -> None:
        self._installation = installation
        self.now = self._began = now
        self.moves: list[Move] = []
        self.blocker: Blocker | None = None
        self._fleet = fleet
        self._stats = stats
        self._unused_ids = count(-1, -1)
        self._desire = _desire(fleet, now)
        self._instances = {each.name: each for each in grants.overlay(fleet, instances, now)}
        self._ready_at: dict[str, datetime] = {}
        held = self.view.rentals
        taken = {each.status.machine.offer_id for each in held if each.status.machine}
        self._quotes = [each for each in ranking.quotes if each.offer_id not in taken]
        self._rejected = ranking.rejected
        for each in held:
            if each.vast_id is None:
                each = self._rent(each)
            # Nothing new is seen of it, but its drift depends on the spec that is being tried.
            status = each.status.but(suspicion=None, drift=drift(each, fleet.spec, stats, now))
            self._store(each.but(status=status))
            if each.status.proofs_per_hour and each.status.phase != Phase.READY:
                self._expect(each)

    @property
    def view(self) -> FleetView:
        return FleetView(
            fleet=self._fleet,
            installation=self._installation,
            instances=InstanceSet(self._instances.values()),
            now=self.now,
            fresh=True,
        )

    @property
    def _predict(self) -> Prediction:
        return Prediction(self._fleet, self._stats, self.now)

    def act(self) -> bool:
        """One pass of the gate and the planner. False if neither has anything to do."""
        ranking = Ranking(self.now, tuple(self._quotes), self._rejected)
        view = self.view
        view = assess(view, view.instances, self._fleet.status.demand, self._desire, ranking)
        self._fleet = view.fleet
        if any(self._admit(view, each, ranking, "asked for before") for each in gate.waiting(view)):
            return True
        planned = plan(view, ranking, _POLL)
        self.blocker = planned.obstacle
        looked = [self._diagnose(each.instance) for each in planned.diagnoses]
        if any(looked):
            return True  # A removal that waited for one comes before this step.
        step = planned.step
        return step is not None and self._admit(view, self._edit(step), ranking, step.why)

    def finish_removals(self) -> bool:
        leaving = [each for each in self.view.rentals if is_leaving(each)]
        for each in leaving:
            self._store(self._predict.removed(each))
            self._ready_at.pop(each.name, None)
        return bool(leaving)

    def wait(self) -> bool:
        """Move on to the next moment at which something changes. False if there is none."""
        status = self._fleet.status
        times = [*self._ready_at.values(), status.scale_in_at]
        view, revision = self.view, self._fleet.spec.worker.revision
        times += map(trial_ends_at, extra_canaries(view))
        if any(each.status.drift or each.status.worker_revision != revision for each in view.ready):
            times += (trial_ends_at(each) for each in view.ready if each.status.reconfigured_at)
            times.append(windows.next_end(view) if self.now - self._began < _HORIZON else None)
        if self.blocker and self.blocker.reason == AdmissionRule.RATE_LIMITED:
            times.append(status.next_launch_at)
        coming = [time for time in times if time and time > self.now]
        if not coming:
            return False
        self.now = min(coming)
        for name in [name for name, time in self._ready_at.items() if time <= self.now]:
            del self._ready_at[name]
            self._store(self._predict.working(self._instances[name]))
        return True

    def _edit(self, step: Launch | Change) -> Edit:
        if isinstance(step, Change):
            return replace(step.edit, instance=step.edit.instance.but(spec=step.spec(self.now)))
        # A name that no object can have.
        name = f"new#{sum(each.action == Action.LAUNCH for each in self.moves) + 1}"
        metadata = Metadata(name=name, uid=name, creation_timestamp=self.now)
        return Edit(Action.LAUNCH, VastInstance(metadata=metadata, spec=step.spec(self._fleet)))

    def _admit(self, view: FleetView, asked: Edit, ranking: Ranking, why: str) -> bool:
        named = {each.key: each for each in ranking.quotes}
        edit = gate.decide(view, asked, ranking, named)
        if not isinstance(edit, Edit):
            return False
        _, instance, fleet = grants.issue(view, edit)
        more = _costs_after(edit.action, instance) - edit.instance.status.dollars_per_hour
        self._fleet, instance = fleet or view.fleet, self._store(instance)
        if edit.action == Action.LAUNCH:
            self._expect(self._rent(instance))
        elif edit.action == Action.RECONFIGURE:
            self._store(self._predict.reconfigured(instance))
        elif not is_leaving(instance):
            self._store(self._predict.working(instance))
        self.moves.append(
            Move(
                after=self.now - self._began,
                action=edit.action,
                instance=instance.name,
                reason=edit.reason,
                machine=instance.status.machine,
                more_dollars_per_hour=round(more, 4),
                why=why,
            )
        )
        return True

    def _rent(self, instance: VastInstance) -> VastInstance:
        if machine := instance.status.machine:
            self._quotes = [each for each in self._quotes if each.machine_id != machine.machine_id]
        return self._store(self._predict.rented(instance, next(self._unused_ids)))

    def _expect(self, instance: VastInstance) -> None:
        status = instance.status
        hours = costs.startup_hours(status.machine)
        due = (status.rented_at or self.now) + timedelta(hours=hours)
        self._ready_at[instance.name] = max(due, self.now + _OVERDUE)

    def _diagnose(self, instance: VastInstance) -> bool:
        """False if it has just been looked at, so that another look would change nothing."""
        after = self._predict.diagnosed_again(instance)
        changed = after.status.diagnosis != instance.status.diagnosis
        self._store(after)
        return changed

    def _store(self, instance: VastInstance) -> VastInstance:
        self._instances[instance.name] = instance
        return instance
