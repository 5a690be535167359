"""The promises, checked against the simulator's own books as each call to vast.ai is carried out.

Nothing here uses the policy that it checks. Numbers are those of docs/reference/testing.md.
Invariants 9 to 13 are in tests/soak/audit.py.
"""

import json
import math
from base64 import b64decode
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta

from prometheus_client import CollectorRegistry, generate_latest

from provingfleet.api.diagnosis import Diagnosis
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.api.kinds import KINDS
from provingfleet.runtime.metrics import OperatorCollector
from tests.support.budget_audit import BudgetAudit

# From a grant to its call: a launch is sent within 10 minutes or not at all.
_IN_FLIGHT = timedelta(minutes=11)
_HOUR = timedelta(hours=1)
_CENT = 0.01
_WITH_TRAFFIC = 1.25
_NEVER = datetime.min.replace(tzinfo=UTC)
_BY_THE_LISTING = ("Surplus", "Replaced", "Inactive")


class _Journal(list):
    def __init__(self, entries, hear):
        super().__init__(entries)
        self._hear = hear

    def append(self, entry):
        super().append(entry)
        self._hear(entry)


class Auditor:
    def __init__(self, rig, secrets=()):
        self.rig, self.vast, self.now = rig, rig.world.vast, rig.world.clock.now
        self.secrets = [rig.api_key, *secrets]
        self.breaches = []
        self.blind_since = None
        """Set it while every listing fails."""
        self.on_call = lambda action, rental: None
        """Hears of each call that vast.ai carried out."""
        self._prefix = f"provingfleet/{rig.options.installation}/"
        self.budgets = BudgetAudit(rig, self._prefix)
        self._specs = defaultdict(list)
        self._looks = defaultdict(list)
        self._launches = defaultdict(dict)
        self._granted = defaultdict(list)
        self._desired = {}
        self._halted_at = {}
        self._asked = set()
        self._claimed = set()
        self._judged = set()
        self.vast.journal = self.vast._rentals.journal = _Journal(self.vast.journal, self._called)
        self._cuzk_rentals = set()
        rig.cluster.subscribe(self._stored)
        rig.world.workers.network.on_command = self._commanded

    def breach(self, number, what):
        self.breaches.append(f"invariant {number} at {self.now():%d %H:%M:%S}: {what}")

    def rentals_of(self, fleet):
        prefix = f"{self._prefix}{fleet}/"
        return [r for r in self.vast.rentals.values() if (r.label or "").startswith(prefix)]

    def conclude(self):
        """All breaches, with those that can be told only at the end."""
        self.nothing_leaked()
        if self.rig.crashes:
            self.breaches.append("a reconcile raised: see the log")
        return self.breaches

    def check(self):
        assert not self.conclude(), "\n".join(self.breaches[:10])

    def all_mirrored(self):
        shown = Counter(
            each.vast_id for each in self.rig.stored.all(VastInstance) if not each.finished
        )
        for vast_id in self.vast.rentals:
            if shown[vast_id] != 1:
                self.breach(2, f"rental {vast_id} has {shown[vast_id]} objects")

    def _stored(self, what, obj):
        if isinstance(obj, ProvingFleet):
            history = self._specs[obj.name]
            if not history or history[-1][1] != obj.spec:
                history.append((self.now(), obj.spec))
            for grant in obj.status.grants:
                self._sighted(grant)
                if (key := (grant.uid, grant.sequence)) not in self._judged:
                    self._judged.add(key)
                    self._just_granted(obj.name, grant)
                if grant.action == "Launch":
                    self._launches[obj.name][grant.instance] = grant
            self._desired_is_frozen(obj)
        elif isinstance(obj, VastInstance):
            self._instance(what, obj)
        if isinstance(obj, Diagnosis) and obj.status.verdict:
            self._looks[obj.status.vast_id].append(obj.status)
            self.search("a Diagnosis", obj.to_json())

    def _sighted(self, grant):
        judged = grant.action in ("Launch", "Resume") or grant.reason in _BY_THE_LISTING
        if judged and self.blind_since and grant.at - self.blind_since > self.rig.options.poll * 6:
            self.breach(4, f"{grant.instance} got {grant.action} with no recent listing")

    def _just_granted(self, fleet, grant):
        instance = self.rig.stored.get(VastInstance, grant.instance)
        rental = instance and self.vast.rentals.get(instance.vast_id)
        if rental is None:
            return
        if grant.action == "Resume":
            more = rental.offer.gpu_dollars_per_hour * (rental.next_state != "running")
            self._within_caps(fleet, grant.instance, more)
        elif grant.reason == "OverLimit" and not self._may_be_over_a_cap(fleet):
            self.breach(6, f"{grant.instance} went as OverLimit, and no cap was near")
        elif grant.reason == "Inactive" and rental.up:
            billed = self.vast.books.bill(rental.id, since=self.now() - _HOUR).gpu
            if billed > rental.offer.gpu_dollars_per_hour / 2:
                self.breach(6, f"{grant.instance} went as Inactive, and was running")

    def _may_be_over_a_cap(self, fleet):
        """Every object that is not finished counts at full price, as an unclear launch must."""
        held = [each for each in self.rig.stored.of(VastInstance, fleet) if not each.finished]
        dollars = sum(each.status.machine.dollars_per_hour for each in held if each.status.machine)
        day = self.billed_today(fleet) + dollars * 24 * _WITH_TRAFFIC
        counted = sum(each.status.dollars_per_hour for each in self.rig.stored.all(VastInstance))
        unclear = max(0, counted - self.budgets.committed())
        return any(
            dollars > limits.max_dollars_per_hour
            or len(held) > limits.max_instances
            or day > (limits.max_dollars_per_day or math.inf)
            or self.budgets.near(fleet, limits.max_dollars_per_month, unclear)
            for limits in (spec.limits for spec in self._recent_specs(fleet))
        )

    def _within_caps(self, fleet, name, more=0):
        caps = [spec.limits for spec in self._recent_specs(fleet)]
        dollars = sum(each.committed_dollars_per_hour for each in self.rentals_of(fleet)) + more
        if dollars > max(each.max_dollars_per_hour for each in caps) + _CENT:
            self.breach(5, f"{name} brought {fleet} to ${dollars:.2f}/h")
        per_day = max(each.max_dollars_per_day or math.inf for each in caps)
        if per_day < math.inf and max((dollars - _CENT) * 24, self.billed_today(fleet)) > per_day:
            self.breach(5, f"{name} brought {fleet} past ${per_day:g} a day")
        monthly = [each.max_dollars_per_month for each in caps]
        for passed in self.budgets.passed(fleet, None if None in monthly else max(monthly), more):
            self.breach(5, f"{name} brought {passed}")

    def billed_today(self, fleet):
        midnight = self.now().replace(hour=0, minute=0, second=0, microsecond=0)
        return sum(
            self.vast.books.bill(each.id, since=midnight).total
            for each in self.vast.all_rentals.values()
            if (each.label or "").startswith(f"{self._prefix}{fleet}/")
        )

    def _desired_is_frozen(self, fleet):
        status = fleet.status
        # The user's own daemons are read from the gateway, which a database outage does not hide.
        wanted = status.desired_proofs_per_hour
        wanted = wanted if wanted is None else wanted + (status.own_proofs_per_hour or 0)
        now = wanted, status.observed_generation, fleet.halt
        before = self._desired.get(fleet.metadata.uid)
        self._desired[fleet.metadata.uid] = now
        if fleet.halt or (before and before[2]):
            self._halted_at[fleet.name] = self.now()
        unknown = status.demand and status.demand.state == "Unknown"
        ceiling = 0 if fleet.halt else fleet.spec.target_proofs_per_hour
        if unknown and before and before[0] and now[0] < min(before[0], ceiling):
            recent = self._recent_specs(fleet.name)
            if all(now[0] < spec.target_proofs_per_hour for spec in recent) and not before[2]:
                self.breach(4, f"desired fell to {now[0]} while demand was unknown")

    def _instance(self, what, instance):
        vast_id, status = instance.vast_id, instance.status
        if vast_id is None:
            return
        adopted = instance.spec.fleet and instance.metadata.generation > 1
        if adopted or instance.spec.state != "Running":
            self._claimed.add(vast_id)
        if status.diagnosis:
            self._looks[status.diagnosis.vast_id].append(status.diagnosis)
        if status.grant and (vast_id, status.grant.sequence) not in self._asked:
            self._asked.add((vast_id, status.grant.sequence))
            self._granted[vast_id].append(status.grant.action)
            self._grounded(instance)
        alive = status.vast_id in self.vast.rentals
        if alive and (instance.finished or (what == "deleted" and instance.spec.fleet)):
            self.breach(2, f"{instance.name} ended while rental {vast_id} exists")

    def _grounded(self, instance):
        """A removal is judged at its grant, since a drain may come between that and the call."""
        grant = instance.status.grant
        fleet = self.rig.stored.get(ProvingFleet, instance.spec.fleet or "")
        if grant.action not in ("Stop", "Destroy") or grant.reason == "Override":
            return
        if fleet and fleet.deleting and fleet.spec.deletion_policy == "Destroy":
            return
        max_age = fleet.spec.disruption.diagnosis_max_age if fleet else timedelta(minutes=10)
        looks = [
            look
            for look in self._looks[instance.vast_id]
            if timedelta(0) <= grant.at - look.finished_at <= max_age
        ]
        if not looks:
            self.breach(6, f"{instance.name} got {grant.action} with no Diagnosis")
        elif grant.reason == "Unhealthy" and all(
            look.verdict in ("Healthy", "Starting") or look.cluster_side for look in looks
        ):
            self.breach(6, f"{instance.name} went as Unhealthy, and was not")
        elif fleet and grant.reason in ("Surplus", "Replaced"):
            self._not_needed(fleet, instance)

    def _not_needed(self, fleet, instance):
        """By what the others have given of late, since a death takes time to be seen."""
        specs = self._recent_specs(fleet.name)
        fixed = all(spec.scaling.mode == "Fixed" for spec in specs)
        if instance.vast_id not in self.rig.world.proving or instance.status.drift or not fixed:
            return
        breaker, sent_at = fleet.status.circuit_breaker, instance.status.sent_at
        canary = breaker and sent_at and sent_at >= breaker.since
        replaced = instance.status.grant.reason == "Replaced"
        if replaced and (canary or self._no_room(fleet.name, instance)):
            return  # It is a canary or may go for one, which invariant 10 judges.
        rest = sum(
            self.rig.world.natures[each.id].proofs_per_hour
            for each in self.vast.all_rentals.values()
            if each.id != instance.vast_id
            and each.id in self.rig.world.natures
            and self.now() - (each.destroyed_at or self.now()) < timedelta(hours=1)
        )
        rest += sum(each.proofs_per_hour for each in self.rig.gateway.daemons.values())
        needed = min(spec.target_proofs_per_hour for spec in specs)
        halted = fleet.halt or self.now() - self._halted_at.get(fleet.name, _NEVER) < _IN_FLIGHT
        if rest < needed * 0.8 and not halted:
            self.breach(
                6, f"{instance.name} went as {instance.status.grant.reason}, and was needed"
            )

    def _no_room(self, fleet, instance):
        held = self.rentals_of(fleet)
        dollars = sum(each.committed_dollars_per_hour for each in held)
        dollars += self.vast.all_rentals[instance.vast_id].committed_dollars_per_hour
        return any(
            len(held) >= limits.max_instances
            or dollars > limits.max_dollars_per_hour
            or dollars * 24 * _WITH_TRAFFIC > (limits.max_dollars_per_day or math.inf)
            or not self.budgets.has_room(fleet, limits.max_dollars_per_month, dollars, 0)
            for limits in (spec.limits for spec in self._recent_specs(fleet))
        )

    def _called(self, entry):
        rental = self.vast.all_rentals[entry.vast_id]
        ours = not rental.foreign or (
            entry.action != "label" and (rental.label or "").startswith(self._prefix)
        )
        reaped = self.rig.options.reap_untracked and not rental.up
        if not (ours or reaped or entry.vast_id in self._claimed):
            self.breach(3, f"{entry.action} of foreign rental {entry.vast_id}")
        if entry.action == "create":
            self._created(rental)
        elif entry.action == "bid":
            self._rebid(rental)
        elif entry.action in ("stop", "destroy"):
            # A queued start is cancelled by a stop, which the next grant may overtake.
            latest = self._granted[entry.vast_id][-2:]
            if not {"destroy": {"Destroy"}, "stop": {"Stop", "Resume"}}[entry.action] & set(latest):
                self.breach(6, f"{entry.action} of rental {entry.vast_id} with no grant")
        self.on_call(entry.action, rental)

    def _rebid(self, rental):
        _, _, fleet, name = rental.label.split("/")
        if "Rebid" not in self._granted[rental.id]:
            self.breach(5, f"the bid of {name} was raised with no grant")
        self._within_caps(fleet, name)

    def _created(self, rental):
        _, _, fleet, name = rental.label.split("/")
        if sum(each.label == rental.label for each in self.vast.rentals.values()) > 1:
            self.breach(1, f"{name} has two rentals")
        specs, held = self._recent_specs(fleet), self.rentals_of(fleet)
        if all(spec.worker.mode == "Cuzk" for spec in specs):
            self._cuzk_rentals.add(rental.id)
            self._keeps_no_secret(rental.id, [rental.image, rental.env, rental.onstart, name])
        self._within_caps(fleet, name)
        if rental.offer.interruptible and not any(spec.offers.allows_bids for spec in specs):
            self.breach(5, f"{name} is a bid, which {fleet} does not allow")
        if len(held) > max(spec.limits.max_instances for spec in specs):
            self.breach(5, f"{name} brought {fleet} to {len(held)} rentals")
        grants = self._launches[fleet]
        if name not in grants:
            self.breach(5, f"{name} was rented with no grant")
            return
        own = grants[name]
        field = "emergency_launches" if own.priority == "Emergency" else "launches"
        windows = [getattr(spec.limits, field) for spec in specs]
        rented = {(e.label or "").split("/")[-1] for e in self.vast.journal if e.action == "create"}
        per = min(window.per for window in windows)
        count = sum(
            other in rented | {name}
            and grant.priority == own.priority
            and timedelta(0) <= own.at - grant.at < per
            for other, grant in grants.items()
        )
        if count > max(window.count for window in windows):
            self.breach(5, f"{name} was launch {count} of its window")

    def _commanded(self, vast_id, command, stdin):
        told = [b64decode(line.partition(b" ")[2]).decode() for line in stdin.splitlines()]
        if "Cuzk" in told:
            self._cuzk_rentals.add(vast_id)
        if vast_id in self._cuzk_rentals:
            self._keeps_no_secret(vast_id, [command, stdin.decode(), *told])

    def _keeps_no_secret(self, vast_id, sent):
        """A rental in mode Cuzk is sent no value of any Secret in the namespace."""
        stored = (value for each in self.rig.cluster.secrets.values() for value in each.values())
        text = "\n".join(map(str, sent))
        if any(secret in text for secret in (*self.secrets, *filter(None, stored))):
            self.breach(7, f"a secret was sent to rental {vast_id}, whose mode is Cuzk")

    def _recent_specs(self, fleet):
        history = self._specs[fleet]
        ends = [*(at for at, _ in history[1:]), self.now()]
        return [
            spec
            for (_, spec), end in zip(history, ends, strict=True)
            if self.now() - end <= _IN_FLIGHT
        ]

    def nothing_leaked(self):
        rig = self.rig
        places = {
            "an object": [obj.to_json() for kind in KINDS for obj in rig.stored.all(kind)],
            "an Event": [each.message for each in rig.cluster.events],
            "an alert": getattr(rig.alerts, "sent", []),
            "a rental": [[r.env, r.onstart, r.label] for r in self.vast.all_rentals.values()],
        }
        for place, content in places.items():
            self.search(place, content)

    def search_metrics(self):
        for replica in self.rig.replicas:
            registry = CollectorRegistry()
            registry.register(OperatorCollector(replica.manager))
            self.search("a metric", generate_latest(registry).decode())

    def search(self, place, content):
        text = json.dumps(content)
        if any(secret in text for secret in self.secrets):
            self.breach(7, f"a secret is in {place}")
