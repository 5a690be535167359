"""vast.ai's refusals, as conditions that say what to do, and as pauses in launching."""

from datetime import timedelta

from provingfleet.api.fleet import ProvingFleet
from provingfleet.clients.vast import (
    AuthError,
    OutOfCreditError,
    QuotaError,
    RateLimitedError,
    RejectedError,
    VastError,
)
from provingfleet.controllers.context import Context
from provingfleet.controllers.memory import Setback
from provingfleet.policy.view import Obstacle

OUT_OF_CREDIT = "OutOfCredit"
KEY_REJECTED = "KeyRejected"
_LONGEST_PAUSE = timedelta(minutes=15)


def explain(error: VastError) -> Obstacle:
    if isinstance(error, OutOfCreditError):
        advice = "Add credit on vast.ai's billing page; launches then go on by themselves."
        return Obstacle(OUT_OF_CREDIT, f"The vast.ai account is out of credit. {advice}", True)
    if isinstance(error, AuthError):
        advice = (
            "Put a valid key, with the scopes misc, user_read, instance_read and instance_write,"
            " in the operator's Secret (VAST_API_KEY)."
        )
        return Obstacle(KEY_REJECTED, f"vast.ai rejects the API key. {advice}", True)
    if isinstance(error, QuotaError):
        return Obstacle("SearchQuota", "The quota of offer searches is used up for now. Wait.")
    if isinstance(error, RateLimitedError):
        return Obstacle("VastThrottled", "vast.ai asks for fewer calls. They are being retried.")
    if isinstance(error, RejectedError):
        return Obstacle("VastRefused", f"vast.ai refused: {error}. Check spec.worker.", True)
    return Obstacle("VastUnavailable", "vast.ai's API gives no usable answer. It is being retried.")


def set_back(ctx: Context, fleet: str, error: VastError) -> None:
    """Pause the fleet's launches and resumes, for longer each time that it happens in a row."""
    last = ctx.memory.setbacks.get(fleet)
    pause = min(_LONGEST_PAUSE, last.pause * 2 if last else ctx.poll)
    if isinstance(error, RateLimitedError):
        pause = min(_LONGEST_PAUSE, max(pause, timedelta(seconds=error.retry_after)))
    ctx.memory.setbacks[fleet] = Setback(explain(error), ctx.now() + pause, pause)
    ctx.queues.fleets.wake(fleet)


def out_of_credit(ctx: Context) -> bool:
    account = ctx.memory.account
    refused = any(each.obstacle.reason == OUT_OF_CREDIT for each in ctx.memory.setbacks.values())
    return refused or (account is not None and account.credit <= 0)


def lift_credit_setbacks(ctx: Context) -> None:
    for fleet in ctx.store.all(ProvingFleet):
        setback = ctx.memory.setbacks.get(fleet.name)
        if setback and setback.obstacle.reason == OUT_OF_CREDIT:
            del ctx.memory.setbacks[fleet.name]
            ctx.queues.fleets.wake(fleet.name)
