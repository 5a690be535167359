"""The month, the installation's caps and revenue, in `status`, `plan` and `bill`."""

from datetime import UTC, datetime

from provingfleet.api.base import Metadata
from provingfleet.api.ledger import LEDGER_NAME, Ledger
from provingfleet.api.month import Rates
from provingfleet.policy.budget import month as months
from tests.support.budget import pay
from tests.support.cli import fleet, manifest, quote, store
from tests.support.fleets import CURIO

SELLING = {"demand": CURIO, "revenue": {"dollarsPerFil": 2.35}}
ATTO = 40 * 10**18 + 1


def month(dollars, rent=0):
    return months.at_present(None, datetime.now(UTC)).but(
        dollars=dollars, per_hour=Rates(rent=rent)
    )


async def store_ledger(cluster, **limits):
    status = {"limits": limits, "fleets": {"gone": {"month": month(300, 1.5)}}}
    await store(cluster, Ledger(metadata=Metadata(name=LEDGER_NAME), status=status))


async def test_status_shows_the_month_the_margin_and_the_installation(cluster, proving):
    made = fleet(90, limits={"maxDollarsPerHour": 10, "maxDollarsPerMonth": 500}, **SELLING)
    revenue = {"dollarsPerFil": "2.35", "month": month(0).month, "attoFil": str(ATTO)}
    revenue |= {"proofs": 4000, "attoFilPerProof": str(10**16)}
    await store(cluster, made.but(status=made.status.but(month=month(47), revenue=revenue)))
    await store_ledger(cluster, maxDollarsPerHour=2, maxDollarsPerMonth=250)
    out = (await proving("status")).out
    assert "Month     $47.00 so far of $500.00; forecast $47.00\n" in out
    assert "40.000000000000000001 FIL this month for 4,000 proofs: $94.00 at $2.35 a FIL" in out
    assert "Margin    $47.00 profit (50% of revenue)" in out
    assert "Market    pays $0.0235 a proof." in out
    whole = out[out.index("All fleets") :]
    assert "$1.50/h of $2.00/h" in whole and "so the cap is spent" in whole
    data = (await proving("status", "-o", "json")).json
    assert data["fleets"][0]["revenue"]["attoFil"] == str(ATTO)
    assert data["installation"]["limits"]["maxDollarsPerMonth"] == 250


async def test_plan_meets_the_installations_cap(cluster, proving, tmp_path):
    made = fleet(0)
    offers = [quote(n, 0.4) for n in (1, 2, 3)]
    await store(cluster, made.but(status=made.status.but(observed_generation=1, offers=offers)))
    await store_ledger(cluster, maxDollarsPerHour=2)
    out = (await proving("plan", manifest(tmp_path, fleet(135)))).out
    assert "rents 1" in out and "the installation's maxDollarsPerHour ($2)" in out


async def test_the_bill_shows_revenue_and_does_without_the_grant(
    cluster, proving, vast, sql, dsn_secret
):
    await store(cluster, fleet(90, **SELLING))
    pay(sql, 1, ATTO, datetime.now(UTC))
    try:
        (earned,) = (await proving("bill", "-o", "json")).json["revenue"]
        assert (earned["attoFil"], earned["profitDollars"]) == (str(ATTO), 94)
        assert "$94.00 profit (100% of revenue)" in (await proving("bill")).out
    finally:
        sql("DELETE FROM proofshare_provider_payments")
    sql("REVOKE SELECT ON proofshare_provider_payments FROM provingfleet")
    assert "The revenue of fleet mainnet is not shown" in (await proving("bill")).out
