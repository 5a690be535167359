"""Each guard of an invariant, how to switch it off, and the check that must then fail."""

import math
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from unittest.mock import patch

from provingfleet.clients.vast import UnavailableError, UnclearError, VastClient, VastError
from provingfleet.controllers.account.mirror import Mirror
from provingfleet.controllers.budget.bookkeeper import Bookkeeper
from provingfleet.controllers.fleet.views import Views
from provingfleet.controllers.framework.store import Store
from provingfleet.controllers.instance import diagnosis
from provingfleet.gateway.link import Link
from provingfleet.gateway.scheduler import Scheduler
from provingfleet.policy import admission
from provingfleet.policy.admission import launches, removals
from provingfleet.policy.cost.spend import SpendRoom
from provingfleet.policy.demand import desired as demand
from provingfleet.policy.dispatch.attempts import Attempts
from provingfleet.policy.instance import labels
from provingfleet.policy.planner import repair, steps
from tests.soak.setting import DOLLARS_PER_HOUR

_create, _list = VastClient.create, VastClient.list_rentals
_desire, _judge, _room = demand.desire, diagnosis.diagnose, SpendRoom.__init__


def _allow(*_):
    return None


async def _resend(self, request, before_send):
    async def nothing():
        pass

    try:
        return await _create(self, request, before_send)
    except UnclearError:
        return await _create(self, replace(request, offer_id=request.offer_id + 20), nothing)


async def _unclear_is_nothing(self, request, before_send):
    try:
        return await _create(self, request, before_send)
    except UnclearError as error:
        raise UnavailableError(str(error)) from None


async def _error_is_empty(self, label=None):
    try:
        return await _list(self, label)
    except VastError:
        return []


async def _not_there(self, vast_id):
    return None


def _unknown_is_zero(fleet, snapshot, **rest):
    found = _desire(fleet, snapshot, **rest)
    fixed = fleet.spec.scaling.mode == "Fixed"
    return found if snapshot or fixed else replace(found, proofs_per_hour=0)


def _no_daily_cap(self, *args):
    _room(self, *args)
    self._limits = self._limits.but(max_dollars_per_day=None)


def _no_monthly_cap(self, *args):
    _room(self, *args)
    self._months = []


async def _always_write(self, obj, status):
    return await self._write(obj, self.cluster.write_status(obj, status))


def _under_curios_id(self, job_id, call, send=Link.send):
    send(self, call.request.id, call)


def _any_installation(text, installation):
    return labels.parse_label(text)


GUARDS = {
    "a create is never sent again": (1, [(VastClient, "create", _resend)]),
    "a failed lookup is not an absence": (
        2,
        [(VastClient, "list_rentals", _error_is_empty), (VastClient, "show", _not_there)],
    ),
    "a rental with no object is adopted": (
        2,
        [
            (VastClient, "create", _unclear_is_nothing),
            (
                Mirror,
                "_give_object",
                lambda *_: _not_there(0, 0),
            ),
        ],
    ),
    "a label names its installation": (
        3,
        [
            ("provingfleet.controllers.account.mirror", "own_label", _any_installation),
            ("provingfleet.controllers.account.rentals", "own_label", _any_installation),
            ("provingfleet.controllers.instance.controller", "own_label", _any_installation),
            ("provingfleet.controllers.instance.labels", "own_label", _any_installation),
        ],
    ),
    "StaleView": (4, [(Views, "taken_in", lambda *_: True)]),
    "unknown demand is not zero": (
        4,
        [("provingfleet.controllers.fleet.desired", "desire", _unknown_is_zero)],
    ),
    "RateLimited": (5, [(launches, "_rate_limited", _allow)]),
    "SpendLimit": (5, [(SpendRoom, "shortfalls", lambda *_: iter(()))]),
    "SpendLimit, by the day": (5, [(SpendRoom, "__init__", _no_daily_cap)]),
    "SpendLimit, by the month": (5, [(SpendRoom, "__init__", _no_monthly_cap)]),
    "SpendLimit, of the installation": (5, [(Bookkeeper, "installation", _allow)]),
    "InstanceLimit": (5, [(launches, "_instance_limit", _allow)]),
    "DiagnosisRequired": (
        6,
        [(admission, "diagnosis_required", _allow), (steps, "diagnosis_required", _allow)],
    ),
    "NotUnhealthy": (6, [(removals, "_not_unhealthy", _allow)]),
    "StillNeeded": (6, [(removals, "still_needed", _allow)]),
    "WithinLimits": (6, [(removals, "within_limits", _allow)]),
    "NotInactive": (6, [(removals, "_not_inactive", _allow)]),
    "redaction": (7, [(diagnosis, "diagnose", lambda evidence, _: _judge(evidence, ()))]),
    "status is written only on change": (8, [(Store, "set_status", _always_write)]),
    "repair": (9, [(repair, "repairs", lambda view: iter(()))]),
    "a failed job goes to another machine": (
        13,
        [(Attempts, "work_is_bad", lambda *_, **__: True)],
    ),
    "a stranded job goes to another machine": (13, [(Scheduler, "move", _allow)]),
    "an answer must be a proof": (13, [(Scheduler, "_fault", _allow)]),
    "each job has an id of its own": (13, [(Link, "send", _under_curios_id)]),
}


def _daily_cap_binds(setting):
    """None of the fleet's other caps keeps it within the daily one."""
    limits = setting.limits
    hourly = min(limits["maxDollarsPerHour"], limits["maxInstances"] * DOLLARS_PER_HOUR)
    return hourly * 24 > (limits["maxDollarsPerDay"] or math.inf)


def _has_monthly_cap(setting):
    return "maxDollarsPerMonth" in setting.limits or setting.installation.max_dollars_per_month


NEEDS = {
    "unknown demand is not zero": lambda setting: setting.scaling["mode"] == "FollowDemand",
    "SpendLimit, by the day": _daily_cap_binds,
    "SpendLimit, by the month": _has_monthly_cap,
    "SpendLimit, of the installation": lambda setting: setting.installation.any,
}
"""For the guards that few storms involve: what a storm must begin with to be worth running."""


@contextmanager
def switched_off(guard):
    with ExitStack() as stack:
        for owner, name, stand_in in GUARDS[guard][1]:
            by_name = isinstance(owner, str)
            stack.enter_context(
                patch(f"{owner}.{name}", stand_in)
                if by_name
                else patch.object(owner, name, stand_in)
            )
        yield
