"""Raises each alert once, and says when it is over.

An object's status holds both the alerts that are raised and the messages that the webhook has yet
to take, so a restart neither repeats an alert nor loses one.
"""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from provingfleet.api.alerts import (
    ADVISOR,
    DIGEST,
    EXPLANATION,
    RECOVERED,
    TEST,
    SentAlert,
    Severity,
    alert_line,
)
from provingfleet.api.base import Model
from provingfleet.api.fleet import (
    TEST_ALERT_ANNOTATION,
    AlertTest,
    AlertTestOutcome,
    FleetStatus,
    ProvingFleet,
)
from provingfleet.api.instance import VastInstance
from provingfleet.api.proposal import MAX_TEXT, Proposal
from provingfleet.api.text import one_line
from provingfleet.clients.alerts import AlertError, AlertSink
from provingfleet.clients.clock import Clock
from provingfleet.clients.cluster import ClusterError, NotFoundError
from provingfleet.clients.history import read_history
from provingfleet.controllers.account.credit import Credit
from provingfleet.controllers.account.machines import MachineHistory
from provingfleet.controllers.account.rentals import NOT_LISTED_YET, RentalCache
from provingfleet.controllers.budget.charges import ChargeChecker
from provingfleet.controllers.framework.events import Recorder
from provingfleet.controllers.framework.queues import Queues
from provingfleet.controllers.framework.store import Store
from provingfleet.controllers.history.proofs import POLLS_A_COUNT
from provingfleet.controllers.options import Options
from provingfleet.policy.budget import alerts as money
from provingfleet.policy.fleet import alerts, digest, explanation, sent_alerts

log = logging.getLogger(__name__)

_Alerting = ProvingFleet | VastInstance
_LINES_A_MESSAGE = 20
_UNDELIVERED = 20
"""For each object. The oldest are dropped first."""


@dataclass(kw_only=True)
class Alerts:
    options: Options
    clock: Clock
    store: Store
    queues: Queues
    events: Recorder
    rentals: RentalCache
    credit: Credit
    machines: MachineHistory
    charges: ChargeChecker
    sink: AlertSink | None

    def __post_init__(self) -> None:
        self._absent_since: dict[str | None, dict[str, datetime]] = {}

    async def from_advisor(self, fleet: ProvingFleet, proposal: Proposal) -> None:
        spec, now = proposal.spec, self.clock.now()
        name, text = ADVISOR, one_line(spec.text or "", MAX_TEXT)
        severity, follows = spec.severity or Severity.WARNING, []
        if spec.explanation:
            instances = self.store.of(VastInstance, fleet.name)
            name, follows = EXPLANATION, spec.explanation.alerts
            text = explanation.message(spec, fleet, instances, self.machines.stats, now)
            severity = explanation.severity(fleet, follows) or severity
        alert = SentAlert(name=name, severity=severity, text=text, at=now)
        await self._raise(fleet, [alert], follows, last_advisor_alert=proposal.metadata.uid)

    async def reconcile(self, _: str) -> timedelta:
        trouble, account = self.rentals.trouble, self.credit.account
        if trouble == NOT_LISTED_YET:
            return self.options.poll
        instances = self.store.all(VastInstance)
        fleets = sorted(self.store.all(ProvingFleet), key=lambda each: each.name)
        for fleet in fleets:
            holding, sent = alerts.of_fleet(fleet, trouble), fleet.status.alerts
            holding |= money.of_fleet(fleet, self.clock.now())
            if fleet is fleets[0]:
                gaps = self.charges.last.gaps if self.charges.last else None
                holding |= money.of_installation(self.charges.books.outlook(), gaps, sent)
                rate = sum(each.status.dollars_per_hour for each in instances)
                credit = account.credit if account else None
                holding |= alerts.of_account(
                    trouble, credit, rate, sent, self.options.credit_runway
                )
                if account is None and "LowCredit" in sent:
                    holding["LowCredit"] = ""  # Unknown credit is no recovery.
            await self._update(fleet, holding)
            await self._test(fleet)
        for instance in instances:
            if instance.spec.fleet is None or instance.status.alerts:
                await self._update(instance, alerts.of_untracked(instance, self.clock.now()))
        if self.sink:
            await self._deliver(self.sink)
        await self._digests()
        return self.options.poll * 2

    async def _digests(self) -> None:
        store, hour, now = self.store, self.options.digest_hour, self.clock.now()
        if hour is None:
            return
        # The day's last proofs must have been counted.
        at = max(timedelta(hours=hour), self.options.poll * (POLLS_A_COUNT + 2))
        due = [(e, day) for e in store.all(ProvingFleet) if (day := digest.day_due(e, at, now))]
        if not due:
            return
        records = None
        try:
            records = await read_history(store.cluster, due[0][1], due[0][1])
        except ClusterError as error:
            log.warning("the digest lacks proofs and changes: %s", error)
        for fleet, day in due:
            own = store.of(VastInstance, fleet.name), store.of(Proposal, fleet.name)
            text = digest.digest(fleet, day, records, *own)
            await self._raise(fleet, [self._alert(DIGEST, text)], digest_day=day)

    async def _test(self, fleet: ProvingFleet) -> None:
        asked = one_line(fleet.metadata.annotations.get(TEST_ALERT_ANNOTATION, ""), 32)
        last = fleet.status.alert_test
        if asked and asked != (last and last.id):
            outcome = AlertTestOutcome.QUEUED if self.sink else AlertTestOutcome.NO_WEBHOOK
            test = AlertTest(id=asked, outcome=outcome)
            await self._raise(fleet, [self._alert(TEST, _test_text(asked))], alert_test=test)

    async def _update(self, obj: _Alerting, holding: dict[str, str]) -> None:
        sent, now = obj.status.alerts, self.clock.now()
        # A retry lifts a trouble for a moment, which is no recovery.
        was = self._absent_since.pop(obj.metadata.uid, {})
        if absent := {name: was.get(name, now) for name in sent if name not in holding}:
            self._absent_since[obj.metadata.uid] = absent
        holding = holding | {n: "" for n, at in absent.items() if now - at < self.options.poll * 4}
        if holding.keys() == set(sent):
            return
        new = [self._alert(name, text) for name, text in holding.items() if name not in sent]
        over = [self._alert(RECOVERED, f"{name} is over.") for name in sent if name not in holding]
        await self._raise(obj, new + over, alerts=sorted(holding))

    def _alert(self, name: str, text: str) -> SentAlert:
        severity = sent_alerts.severity_of(name)
        return SentAlert(name=name, severity=severity, text=text, at=self.clock.now())

    async def _raise(
        self, obj: _Alerting, new: list[SentAlert], explains: Sequence[str] = (), **changes: Any
    ) -> None:
        """The messages are stored in the same write as the fact that they were raised."""
        where, now = f"{self.store.cluster.namespace}/{obj.name}", self.clock.now()
        lines = [alert_line(e.name, where, e.severity, e.text) for e in new if self.sink]

        def raised(latest: _Alerting) -> Model:
            waiting = [*latest.status.undelivered_alerts, *lines][-_UNDELIVERED:]
            status = latest.status.but(undelivered_alerts=waiting, **changes)
            if not isinstance(status, FleetStatus):
                return status
            sent = sent_alerts.explained(status.sent_alerts or [], explains)
            return status.but(
                sent_alerts=sent_alerts.recorded(sent, new, status.alerts, now) or None
            )

        await self.store.amend(obj, raised)
        for each in new:
            warning = each.severity != Severity.INFO
            await self.events.record(obj, each.name, each.text, warning=warning)
        if lines:
            self.queues.alerts.enqueue()

    async def _deliver(self, sink: AlertSink) -> None:
        """At least once: a crash after the webhook has taken a message sends it again."""
        objects: list[_Alerting] = [*self.store.all(ProvingFleet), *self.store.all(VastInstance)]
        waiting = [(obj, line) for obj in objects for line in obj.status.undelivered_alerts]
        for start in range(0, len(waiting), _LINES_A_MESSAGE):
            batch = waiting[start : start + _LINES_A_MESSAGE]
            try:
                await sink.send("\n".join(line for _, line in batch))
            except AlertError as error:
                log.warning("%s; it will be tried again", error)
                for obj, line in waiting[start:]:
                    if _is_test(obj, line):
                        with suppress(NotFoundError):
                            await self.store.amend(obj, partial(_tested, line=line, error=error))
                return
            for obj, line in batch:
                with suppress(NotFoundError):
                    await self.store.amend(obj, partial(_delivered, line=line))


def _delivered(obj: _Alerting, line: str) -> Model:
    waiting = list(obj.status.undelivered_alerts)
    if line in waiting:
        waiting.remove(line)
    return _tested(obj, line).but(undelivered_alerts=waiting)


def _test_text(asked: str) -> str:
    return f"This is test alert {asked}, which someone asked for. It needs no action."


def _is_test(obj: _Alerting, line: str) -> bool:
    test = obj.status.alert_test if isinstance(obj, ProvingFleet) else None
    return test is not None and line.endswith(_test_text(test.id))


def _tested(obj: _Alerting, line: str, error: AlertError | None = None) -> Model:
    """The status with the outcome of this delivery, if the line is its test alert."""
    if not (isinstance(obj, ProvingFleet) and obj.status.alert_test and _is_test(obj, line)):
        return obj.status
    outcome = AlertTestOutcome.FAILED if error else AlertTestOutcome.DELIVERED
    test = obj.status.alert_test.but(outcome=outcome, error=str(error) if error else None)
    return obj.status.but(alert_test=test)
