"""Watching the account's credit."""

import logging
from datetime import timedelta

from provingfleet.clients.vast import VastError
from provingfleet.controllers.account.launch_backoff import lift_credit_setbacks, out_of_credit
from provingfleet.controllers.context import Context

log = logging.getLogger(__name__)


async def reconcile_account(ctx: Context, _: str) -> timedelta:
    before = ctx.memory.account
    try:
        account = ctx.memory.account = await ctx.vast.account()
    except VastError as error:
        # The listing reports a bad key or an outage, and the fleet works without this call.
        log.debug("the account cannot be read: %s", error)
        return ctx.poll * 10
    if account.credit > 0 and (before is None or account.credit > before.credit):
        lift_credit_setbacks(ctx)
    return ctx.poll if out_of_credit(ctx) else ctx.poll * 10
