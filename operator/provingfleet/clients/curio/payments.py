"""The proof market's payments. Each row holds its wallet's total so far, as text in attoFIL."""

from datetime import datetime

from provingfleet.api.curio import MARKET
from provingfleet.api.revenue import Payments
from provingfleet.clients.curio.hosts import Connection
from provingfleet.clients.curio.protocol import CurioError
from provingfleet.clients.curio.session import Session

TIMEOUT_SECONDS = 60
_GRANT_MISSING = (
    "The role may not read the market's payments. Run the two optional grants for them, which"
    " are in grants.sql."
)
_AMOUNT = "~ '^[0-9]{1,40}$'"
# The table is never pruned and only its key is indexed, so every scan goes by wallet and nonce.
_WALLETS = """
WITH RECURSIVE wallets AS (
    SELECT min(provider_id) AS id FROM proofshare_provider_payments
    UNION ALL
    SELECT (SELECT min(provider_id) FROM proofshare_provider_payments WHERE provider_id > id)
    FROM wallets WHERE id IS NOT NULL
)"""
_ROWS = f"""
SELECT payment_nonce AS nonce, created_at, payment_cumulative_amount::numeric AS total
FROM proofshare_provider_payments
WHERE provider_id = wallets.id AND payment_cumulative_amount {_AMOUNT}
"""
# A first row with a late nonce is of a wallet that was paid elsewhere before: its part is unknown.
_PAID = """
total - coalesce(lag(total) OVER (PARTITION BY id ORDER BY nonce), CASE WHEN nonce <= 1 THEN 0 END)
"""
_PERIOD = f"""{_WALLETS}
SELECT coalesce(sum(greatest(paid, 0)), 0)::text, count(*) FROM (
    SELECT created_at, {_PAID} AS paid
    FROM wallets, LATERAL (
        {_ROWS} AND payment_nonce >= coalesce((
            SELECT payment_nonce FROM proofshare_provider_payments
            WHERE provider_id = wallets.id AND created_at < %(start)s
              AND payment_cumulative_amount {_AMOUNT}
            ORDER BY payment_nonce DESC LIMIT 1
        ), 0)
    ) since
) payments
WHERE created_at >= %(start)s AND created_at < %(end)s AND paid IS NOT NULL
"""
# The market also sends challenges, which take a proof and pay nothing.
_LATEST = f"""{_WALLETS}, latest AS (
    SELECT * FROM (
        SELECT created_at, {_PAID} AS paid
        FROM wallets, LATERAL ({_ROWS} ORDER BY payment_nonce DESC LIMIT %(sample)s + 1) newest
    ) payments
    WHERE paid IS NOT NULL ORDER BY created_at DESC LIMIT %(sample)s
)
SELECT coalesce(sum(greatest(paid, 0)), 0)::text, count(*),
       coalesce(max(created_at) > now() - interval '7 days', false),
       (SELECT count(*) FROM harmony_task_history
        WHERE work_end > (SELECT greatest(min(created_at), now() - interval '7 days') FROM latest)
          AND result AND name = %(task)s),
       (SELECT coalesce(max(pprice::numeric), 0)::text FROM proofshare_meta WHERE pprice {_AMOUNT})
FROM latest
"""
SAMPLE = 100
"""How many of the latest payments give the price of a proof."""
# This many proofs without a payment show that the market does not pay.
_UNPAID = 20


def per_proof(total: int, paid: int, made: int, ask: int, *, recent: bool) -> int:
    """`total` is for the latest `paid` payments, during which `made` proofs were made."""
    earned = total // max(paid, made, 1)
    return earned if recent or made >= _UNPAID else max(earned, ask)


async def read_payments(session: Session, start: datetime, end: datetime) -> Payments:
    async def read(connection: Connection) -> Payments:
        values = {"start": start, "end": end, "sample": SAMPLE, "task": MARKET}
        [(atto_fil, proofs)] = await (await connection.execute(_PERIOD, values)).fetchall()
        [latest] = await (await connection.execute(_LATEST, values)).fetchall()
        total, paid, recent, made, ask = latest
        each = per_proof(int(total), paid, made, int(ask), recent=recent)
        return Payments(atto_fil=int(atto_fil), proofs=proofs, per_proof=each)

    try:
        return await session.run(read)
    except CurioError as error:
        if error.reason == "GrantsMissing":
            raise CurioError(error.reason, _GRANT_MISSING) from None
        raise
