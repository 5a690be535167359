"""vast.ai's refusals, as conditions that say what to do, and as pauses in launching."""

from datetime import timedelta

from provingfleet.api.fleet import ProvingFleet
from provingfleet.clients.vast import (
    AuthError,
    OutOfCreditError,
    QuotaError,
    RateLimitedError,
    RejectedError,
    SpendCapError,
    TwoFactorError,
    VastError,
)
from provingfleet.controllers.context import Context
from provingfleet.controllers.memory import Setback
from provingfleet.policy.fleet.view import Blocker

OUT_OF_CREDIT = "OutOfCredit"
KEY_REJECTED = "KeyRejected"
_LONGEST_PAUSE = timedelta(minutes=15)


# The first kind that fits: the condition's reason, what happened, what to do, and whether it lasts.
_EXPLANATIONS: tuple[tuple[type[VastError], str, str, str, bool], ...] = (
    (
        OutOfCreditError,
        OUT_OF_CREDIT,
        "The vast.ai account is out of credit",
        "Add credit on vast.ai's billing page; launches then go on by themselves.",
        True,
    ),
    (
        TwoFactorError,
        KEY_REJECTED,
        "vast.ai wants two-factor login for the API key",
        "Log in to its console with the second factor, make a new key there, and put it in the"
        " operator's Secret (VAST_API_KEY). The session key of the vastai CLI expires.",
        True,
    ),
    (
        AuthError,
        KEY_REJECTED,
        "vast.ai rejects the API key",
        "Put a valid key, with the scopes misc, user_read, instance_read and instance_write, in"
        " the operator's Secret (VAST_API_KEY).",
        True,
    ),
    (QuotaError, "SearchQuota", "The quota of offer searches is used up for now", "Wait.", False),
    (
        RateLimitedError,
        "VastThrottled",
        "vast.ai asks for fewer calls",
        "They are being retried.",
        False,
    ),
    (
        SpendCapError,
        "VastRefused",
        "vast.ai caps what this account may spend, as it does for new ones",
        "Lower the target, or ask vast.ai's support to raise the cap. Launches are retried.",
        True,
    ),
    (RejectedError, "VastRefused", "vast.ai refused the launch", "Check spec.worker.", True),
    (
        VastError,
        "VastUnavailable",
        "vast.ai's API gives no usable answer",
        "It is being retried.",
        False,
    ),
)


def explain(error: VastError) -> Blocker:
    """What happened, in our words and in vast.ai's, and what to do."""
    _, reason, what, advice, stalls = next(
        each for each in _EXPLANATIONS if isinstance(error, each[0])
    )
    return Blocker(reason, f"{what} ({error}). {advice}", stalls)


def set_back(ctx: Context, fleet: str, error: VastError) -> None:
    """Pause the fleet's launches and resumes, for longer each time that it happens in a row."""
    last = ctx.memory.setbacks.get(fleet)
    pause = min(_LONGEST_PAUSE, last.pause * 2 if last else ctx.poll)
    if isinstance(error, RateLimitedError):
        pause = min(_LONGEST_PAUSE, max(pause, timedelta(seconds=error.retry_after)))
    ctx.memory.setbacks[fleet] = Setback(explain(error), ctx.now() + pause, pause)
    ctx.queues.fleets.enqueue(fleet)


def out_of_credit(ctx: Context) -> bool:
    account = ctx.memory.account
    refused = any(each.blocker.reason == OUT_OF_CREDIT for each in ctx.memory.setbacks.values())
    return refused or (account is not None and account.credit <= 0)


def lift_credit_setbacks(ctx: Context) -> None:
    for fleet in ctx.store.all(ProvingFleet):
        launch_blocker = ctx.memory.setbacks.get(fleet.name)
        if launch_blocker and launch_blocker.blocker.reason == OUT_OF_CREDIT:
            del ctx.memory.setbacks[fleet.name]
            ctx.queues.fleets.enqueue(fleet.name)
