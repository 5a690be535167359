"""Sending each alert once, and a word when it is over. What was sent is kept in status."""

import logging
from datetime import datetime, timedelta

from provingfleet.api.base import Resource
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.clients.alerts import AlertError
from provingfleet.controllers.context import Context
from provingfleet.controllers.memory import NOT_LISTED_YET
from provingfleet.policy.fleet import alerts

log = logging.getLogger(__name__)

_LINES_A_MESSAGE = 20
_OUTBOX = 200


class Alerts:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._outbox: list[str] = []
        self._absent_since: dict[str | None, dict[str, datetime]] = {}

    async def tell(self, obj: Resource, name: str, message: str, *, over: bool = False) -> None:
        await self._ctx.record_event(obj, "Recovered" if over else name, message, warning=not over)
        if self._ctx.clients.alerts:
            where = f"{self._ctx.clients.cluster.namespace}/{obj.name}"
            self._outbox.append(f"[{'Recovered' if over else name}] {where}: {message}")
            del self._outbox[:-_OUTBOX]
            self._ctx.queues.alerts.enqueue()

    async def reconcile(self, _: str) -> timedelta:
        ctx = self._ctx
        trouble, account = ctx.memory.listing_trouble, ctx.memory.account
        if trouble is NOT_LISTED_YET:
            return ctx.poll
        instances = ctx.store.all(VastInstance)
        fleets = sorted(ctx.store.all(ProvingFleet), key=lambda each: each.name)
        for fleet in fleets:
            holding, sent = alerts.of_fleet(fleet, trouble), fleet.status.alerts
            if fleet is fleets[0]:
                rate = sum(each.status.dollars_per_hour for each in instances)
                credit = account.credit if account else None
                holding |= alerts.of_account(trouble, credit, rate, sent)
                if account is None and "LowCredit" in sent:
                    holding["LowCredit"] = ""  # Unknown credit is no recovery.
            await self._update(fleet, holding)
        for instance in instances:
            if instance.spec.fleet is None or instance.status.alerts:
                await self._update(instance, alerts.of_untracked(instance, ctx.now()))
        await self._deliver()
        return ctx.poll * 2

    async def _update(self, obj: ProvingFleet | VastInstance, holding: dict[str, str]) -> None:
        sent, now = obj.status.alerts, self._ctx.now()
        # A retry lifts a trouble for a moment, which is no recovery.
        was = self._absent_since.pop(obj.metadata.uid, {})
        if absent := {name: was.get(name, now) for name in sent if name not in holding}:
            self._absent_since[obj.metadata.uid] = absent
        holding = holding | {n: "" for n, at in absent.items() if now - at < self._ctx.poll * 4}
        if holding.keys() == set(sent):
            return
        await self._ctx.store.amend(obj, lambda latest: latest.status.but(alerts=sorted(holding)))
        for name, message in holding.items():
            if name not in sent:
                await self.tell(obj, name, message)
        for name in sent:
            if name not in holding:
                await self.tell(obj, name, f"{name} is over.", over=True)

    async def _deliver(self) -> None:
        sink = self._ctx.clients.alerts
        while sink and self._outbox:
            lines = self._outbox[:_LINES_A_MESSAGE]
            try:
                await sink.send("\n".join(lines))
            except AlertError as error:
                log.warning("%s; it will be tried again", error)
                return
            del self._outbox[: len(lines)]
