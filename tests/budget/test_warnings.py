from dataclasses import replace
from datetime import timedelta

import pytest

from provingfleet.api.fleet import DaySpend, FleetStatus
from provingfleet.api.month import MonthSpend, Rates
from provingfleet.api.vast import Charge
from provingfleet.policy import stored_times
from provingfleet.policy.budget import charges, outlook
from provingfleet.policy.budget import month as months
from provingfleet.policy.checks.caps import Budget
from provingfleet.sandbox.virtual_time import EPOCH
from tests.support.budget import SLOW, alerts, billed_in, capped
from tests.support.cli import quote
from tests.support.fleets import make_fleet
from tests.support.rig import scenario

FIRST = months.start(EPOCH)
DAY = timedelta(days=1)


def month(dollars=0, rent=0, at=FIRST, **fields):
    rates = Rates(rent=rent, staying=rent)
    return MonthSpend(
        month=FIRST.date(), since=FIRST, at=at, dollars=dollars, per_hour=rates, **fields
    )


@scenario(options=capped(maxDollarsPerMonth=5000) | {"credit_runway": 4 * DAY}, credit=50)
async def test_alerts_come_while_the_fleet_still_works_and_end_with_a_raised_cap(scene):
    await scene.working(45, limits={"maxDollarsPerMonth": 100})
    assert sorted(alerts(scene)) == ["LowCredit", "MonthlyCapAhead"]
    (ahead,) = (each for each in scene.alerts.sent if "MonthlyCapAhead" in each)
    assert f"runs out on {EPOCH + 7 * DAY:%Y-%m-%d}" in ahead
    await scene.edit(scene.fleet, limits={"maxDollarsPerMonth": 1000})
    await scene.run("90m")
    assert scene.alerts.sent[-1].endswith("MonthlyCapAhead is over.")
    await scene.apply(450, "large")
    await scene.edit(scene.fleet, targetProofsPerHour=200)
    await scene.until(lambda: "InstallationCapAhead" in alerts(scene), "1h", step=60)


@scenario(options=SLOW)
async def test_charges_beyond_our_sum_raise_an_alert_and_count_toward_the_cap(scene):
    (only,) = await scene.working(45, limits={"maxDollarsPerMonth": 1000})
    await scene.run("2h")
    assert alerts(scene) == []
    scene.vast.books.charge_traffic(only.vast_id, 910)
    await scene.run("90m")
    assert sorted(alerts(scene)) == ["ChargesDiffer", "MonthlyCapAhead", "MonthlyCapNear"]
    spent = months.spent(scene.fleet.status.month, scene.now())
    assert spent == pytest.approx(billed_in(scene, scene.now()), abs=0.5)
    await scene.restart()
    await scene.run("2h")
    assert len(alerts(scene)) == 3


@scenario(options=SLOW)
async def test_the_charges_bring_back_a_month_that_was_lost_with_the_cluster(scene):
    await scene.working(90)
    await scene.run("3h")
    await scene.cluster.delete(scene.fleet)
    await scene.until(lambda: scene.fleet is None)
    await scene.stop()
    scene.cluster._objects.clear()
    scene.start()
    await scene.apply(0, "other")
    await scene.run("20m")
    spent = months.spent(
        scene.replicas[0].manager.controllers.books.accounts()["mainnet"].month, scene.now()
    )
    assert spent == pytest.approx(billed_in(scene, scene.now()), abs=0.01)


def test_a_row_that_begins_in_the_month_before_or_was_adopted_raises_nothing():
    def row(start, total):
        return Charge(vast_id=1, label=None, gpu=0, disk=0, traffic=0, total=total, start=start)

    rows = (row(FIRST - DAY, 500), row(FIRST + DAY, 10))
    label = "provingfleet/proving/mainnet/a"
    whole = Charge(vast_id=1, label=label, gpu=0, disk=0, traffic=0, total=510, rows=rows)
    now = FIRST + 2 * DAY
    assert charges.by_fleet([whole], "another", now) == {}
    charged = charges.by_fleet([whole], "proving", now)["mainnet"]
    assert charges.corrected(month(30), charged, now) == month(30)
    assert charges.gap(month(30), charged, now) == 0
    adopted = replace(whole, label="provingfleet/proving/mainnet/vast-1")
    assert charges.by_fleet([adopted], "proving", now) == {"mainnet": (0, 510)}


def test_far_lower_charges_are_a_gap_unless_traffic_explains_them():
    charged, now = charges.Charged(50, 50), FIRST + DAY
    assert charges.gap(month(100), charged, now) == -50
    assert charges.corrected(month(100), charged, now) == month(100)
    assert charges.gap(month(100, traffic_dollars=45), charged, now) == 0


def test_a_fleet_from_before_the_monthly_count_is_filled_in_with_no_alert():
    now = FIRST + 10 * DAY
    today = DaySpend(day=now.date(), dollars=0, at=now, dollars_per_hour=1)
    begun = months.of_status(FleetStatus(today=today, dollars_per_hour=1))
    filled = charges.corrected(begun, charges.Charged(240, 240), now)
    assert (filled.dollars, filled.since, filled.partial) == (240, FIRST, False)
    assert charges.gap(filled, charges.Charged(240, 240), now) == 0


@pytest.mark.parametrize(
    ("mode", "forecast"), [("Fixed", 240 + 21 * 24 * 5), ("FollowDemand", 744)]
)
def test_the_forecast_goes_by_the_present_rate_or_by_the_average(mode, forecast):
    now = FIRST + 10 * DAY
    fleet = make_fleet(scaling={"mode": mode}).but(status=FleetStatus(month=month(240, 5, now)))
    assert outlook.of_fleet(fleet, now).forecast == forecast


def test_time_that_a_wrong_clock_added_is_taken_back_from_the_month():
    status = FleetStatus(month=month(240, 1, FIRST + 10 * DAY))
    (mended,) = stored_times.pulled_back([status], FIRST + 2 * DAY)
    assert mended.month.dollars == pytest.approx(48)


@pytest.mark.parametrize(
    ("cap", "said"), [(5, "Raise limits.maxDollarsPerMonth."), (250, "lasts about 10 days")]
)
def test_doctor_says_what_a_monthly_cap_pays_for(cap, said):
    budget = Budget(make_fleet(90, limits={"maxDollarsPerMonth": cap}).spec, [quote(1)])
    assert said in next(iter([*budget.first_machine(), *budget.whole_fleet()])).message
