"""What the Ledger holds, and what a fleet takes from it.

A living fleet's status is the record of its spending, and its account is a copy. Once the fleet is
deleted the account is the record, and a later fleet of the same name begins with it. Under caps on
the installation, a launch or a resume is reserved in the account before it is granted, by
compare-and-swap, so that two fleets or two operators cannot both take the last of the room.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from provingfleet.api.fleet import DaySpend, ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.api.ledger import FleetAccount, InstallationLimits
from provingfleet.api.month import MonthSpend, PastLaunch, Rates
from provingfleet.policy.budget import month as months
from provingfleet.policy.cost.spend import rates_of, spent_today
from provingfleet.policy.fleet.instance_set import InstanceSet
from provingfleet.policy.fleet.view import Installation, shedding_rank

Accounts = Mapping[str, FleetAccount]

RESERVED_FOR = timedelta(minutes=5)
"""A reservation whose grant has not appeared by then was never granted."""
FOLDED = "(others)"
"""The account that takes in those of deleted fleets when there are too many."""

_MOST_CLOSED = 200
_MOST_LAUNCHES = 10_000
# A deleted fleet's launch limit is not known, so its launches are kept this long.
_LAUNCHES_KEPT = timedelta(days=31)


@dataclass(frozen=True, slots=True)
class Holdings:
    """What exists now."""

    fleets: Mapping[str, ProvingFleet]
    left_behind: Mapping[str, list[VastInstance]]
    """By a fleet's name, the rentals that still bill while it is being deleted or is gone."""


def is_open(fleet: ProvingFleet | None) -> bool:
    """Whether the fleet's own status is the record of its spending."""
    return fleet is not None and not fleet.deleting and fleet.status.today is not None


def brought_up_to_date(stored: Accounts, now_held: Holdings, now: datetime) -> Accounts:
    accounts, closed = {}, {}
    for name in sorted({*stored, *now_held.fleets, *now_held.left_behind}):
        account, fleet = stored.get(name), now_held.fleets.get(name)
        if fleet and (is_open(fleet) or _is_behind(account, fleet)):
            account = account if _is_ahead(account, fleet, now) else account_of(fleet) or account
        if not is_open(fleet):
            account = _closed(account, now_held.left_behind.get(name, []), now)
        if account and _matters(account, now):
            accounts[name] = account
            if fleet is None and name not in now_held.left_behind and name != FOLDED:
                closed[name] = account
    for name in sorted(closed, key=lambda name: closed[name].month.at)[:-_MOST_CLOSED]:
        month = months.at_present(accounts[FOLDED].month if FOLDED in accounts else None, now)
        dollars = month.dollars + months.spent(accounts.pop(name).month, now)
        accounts[FOLDED] = FleetAccount(month=month.but(dollars=round(dollars, 4)))
    return _with_bounded_launches(accounts)


def account_of(fleet: ProvingFleet) -> FleetAccount | None:
    status, month = fleet.status, months.of_status(fleet.status)
    if month is None:
        return None
    own = [
        PastLaunch(at=each.at, priority=each.priority) for each in status.grants if each.priority
    ]
    return FleetAccount(
        uid=fleet.metadata.uid or "",
        sequence=status.sequence,
        today=status.today,
        month=month,
        launches=[*status.earlier_launches, *own],
    )


def with_reservation(accounts: Accounts, granted: ProvingFleet, now: datetime) -> Accounts:
    """`granted` is the fleet with a grant that is about to be stored."""
    new, old = account_of(granted), accounts.get(granted.name)
    if new is None:
        return accounts
    # Of two operators that reserve for one fleet, either may be the one whose grant is stored.
    rival = old and old.uid == new.uid and old.sequence >= new.sequence
    if old and rival and old.month.per_hour.rent > new.month.per_hour.rent:
        new = old
    return {**accounts, granted.name: new.but(reserved_at=now)}


def inheriting(fleet: ProvingFleet, accounts: Accounts) -> ProvingFleet:
    """A fleet with no record of its own begins with the account of its name."""
    account = accounts.get(fleet.name)
    if account is None or fleet.status.today is not None:
        return fleet
    status = fleet.status.but(
        today=account.today, month=account.month, earlier_launches=account.launches
    )
    return fleet.but(status=status)


def installation(
    name: str,
    limits: InstallationLimits,
    accounts: Accounts,
    fleets: Mapping[str, ProvingFleet],
    now: datetime,
) -> Installation:
    """The installation as the fleet `name` sees it."""
    others = {key: each.month for key, each in accounts.items() if key != name}
    ranks = (
        shedding_rank(key, month.per_hour)
        for key, month in others.items()
        if (fleet := fleets.get(key)) and is_open(fleet) and not fleet.spec.suspend
    )
    return Installation(
        limits=limits,
        others_spent=sum(months.spent(each, now) for each in others.values()),
        others=months.summed(each.per_hour for each in others.values()),
        largest_other=max(ranks, default=None),
    )


def _is_behind(account: FleetAccount | None, fleet: ProvingFleet) -> bool:
    return (
        account is None
        or account.uid != fleet.metadata.uid
        or account.sequence < fleet.status.sequence
    )


def _is_ahead(account: FleetAccount | None, fleet: ProvingFleet, now: datetime) -> bool:
    """It counts a grant that is about to be stored, or that this copy of the fleet has missed."""
    if account is None or account.uid != fleet.metadata.uid:
        return False
    lapsed = now - (account.reserved_at or account.month.at) > RESERVED_FOR
    return account.sequence > fleet.status.sequence and not lapsed


def _closed(
    account: FleetAccount | None, rentals: Iterable[VastInstance], now: datetime
) -> FleetAccount | None:
    """The account of a fleet that is deleted, which goes on counting what it left behind."""
    rates = rates_of(InstanceSet(rentals))
    if account is None:
        account = FleetAccount(month=months.at_present(None, now))
    month = account.month
    if month.per_hour == rates:
        today = account.today
    else:
        month = months.accrue(month, now, rates)
        dollars, rate = round(spent_today(account.today, now), 4), rates.rent + rates.traffic
        today = DaySpend(day=now.date(), dollars=dollars, at=now, dollars_per_hour=round(rate, 4))
    launches = [each for each in account.launches if now - each.at < _LAUNCHES_KEPT]
    return account.but(today=today, month=month, launches=launches, reserved_at=None)


def _matters(account: FleetAccount, now: datetime) -> bool:
    month: MonthSpend = account.month
    return bool(account.launches or month.per_hour != Rates() or months.spent(month, now))


def _with_bounded_launches(accounts: dict[str, FleetAccount]) -> Accounts:
    times = sorted(each.at for account in accounts.values() for each in account.launches)
    if len(times) <= _MOST_LAUNCHES:
        return accounts
    oldest = times[-_MOST_LAUNCHES]
    return {
        name: account.but(launches=[each for each in account.launches if each.at >= oldest])
        for name, account in accounts.items()
    }
