"""The market's payments, from a real PostgreSQL with the shipped grants."""

from contextlib import aclosing
from datetime import UTC, datetime, timedelta

import psycopg
import pytest

from provingfleet.api.revenue import Payments, fil, in_dollars
from provingfleet.clients.curio import CurioError, PostgresCurio
from provingfleet.clients.curio.checks import GRANTS
from tests.support.budget import pay
from tests.support.curio import source

NOW = datetime.now(UTC)
HOUR = timedelta(hours=1)
ODD = 10**16 + 1
"""No float holds it."""


@pytest.fixture
def admin(postgres):
    with psycopg.connect(postgres.admin_dsn, autocommit=True) as connection:
        connection.execute("SET search_path = curio")
        connection.execute("DELETE FROM harmony_task_history")
        yield connection.execute
        connection.execute("DELETE FROM proofshare_provider_payments")
        connection.execute("DELETE FROM harmony_task_history")
        connection.execute("UPDATE proofshare_meta SET pprice = '0'")
        connection.execute(GRANTS)


@pytest.fixture
async def curio(postgres, admin):
    async with aclosing(PostgresCurio(postgres.dsn, source(), timeout=60)) as client:
        yield client


def made(admin, count):
    admin(
        "INSERT INTO harmony_task_history (task_id, name, posted, work_start, work_end, result,"
        " completed_by_host_and_port) SELECT n, 'PSProve', now(), now(), now(), true, 'a'"
        " FROM generate_series(1, %s) n",
        [count],
    )


async def test_a_period_is_the_sum_of_the_steps_of_each_wallet_to_the_attofil(admin, curio):
    before = 10**27
    for nonce, hours_ago in ((7, 50), (8, 30), (9, 5), (10, 4), (11, 1)):
        pay(admin, nonce, before + nonce * ODD, NOW - hours_ago * HOUR)
    pay(admin, 1, 3, NOW - 3 * HOUR, wallet=2)
    pay(admin, 40, 10**24, NOW - 3 * HOUR, wallet=3)  # Its earlier payments are not here.
    paid = await curio.payments(NOW - 24 * HOUR, NOW - 2 * HOUR)
    assert paid == Payments(atto_fil=2 * ODD + 3, proofs=3, per_proof=(4 * ODD + 3) // 5)
    assert fil(paid.atto_fil) == "0.020000000000000005"
    assert in_dollars(paid.atto_fil, "2.5") * 10**19 == (2 * ODD + 3) * 25


async def test_amounts_that_are_no_number_or_fall_are_passed_over(admin, curio):
    for nonce, amount in enumerate(("10", "NaN", "1e9", "30", "-5", "9" * 200, "20", "25"), 1):
        pay(admin, nonce, amount, NOW - HOUR)
    assert (await curio.payments(NOW - 2 * HOUR, NOW)).atto_fil == 10 + 20 + 5


async def test_a_proof_earns_the_latest_price_less_the_unpaid_challenges(admin, curio):
    total = 0
    for nonce in range(1, 151):
        total += 900 if nonce <= 50 else 100
        pay(admin, nonce, total, NOW - HOUR + timedelta(seconds=nonce))
    assert (await curio.payments(NOW, NOW)).per_proof == 100
    made(admin, 125)
    assert (await curio.payments(NOW, NOW)).per_proof == 80


async def test_with_no_payment_the_ask_stands_in_until_proofs_go_unpaid(admin, curio):
    admin("UPDATE proofshare_meta SET pprice = %s", [str(ODD)])
    assert await curio.payments(NOW - HOUR, NOW) == Payments(atto_fil=0, proofs=0, per_proof=ODD)
    made(admin, 20)
    assert (await curio.payments(NOW - HOUR, NOW)).per_proof == 0


@pytest.mark.parametrize("grant", GRANTS.splitlines()[-2:])
async def test_without_an_optional_grant_only_the_payments_are_unknown(admin, curio, grant):
    admin(grant.replace("GRANT", "REVOKE").replace(" TO ", " FROM "))
    with pytest.raises(CurioError, match="optional grants"):
        await curio.payments(NOW - HOUR, NOW)
    assert await curio.missing_grants() == []
    assert (await curio.snapshot()).queue_id
