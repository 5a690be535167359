"""vast.ai's errors, as conditions that quote them and say what to do."""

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
from provingfleet.policy.fleet.blockers import Blocker, BlockerReason

# The first kind that fits: the condition's reason, what happened, what to do, and whether it lasts.
_EXPLANATIONS: tuple[tuple[type[VastError], str, str, str, bool], ...] = (
    (
        OutOfCreditError,
        BlockerReason.OUT_OF_CREDIT,
        "The vast.ai account is out of credit",
        "Add credit on vast.ai's billing page; launches then go on by themselves.",
        True,
    ),
    (
        TwoFactorError,
        BlockerReason.KEY_REJECTED,
        "vast.ai wants two-factor login for the API key",
        "Log in to its console with the second factor, make a new key there, and put it in the"
        " operator's Secret (VAST_API_KEY). The session key of the vastai CLI expires.",
        True,
    ),
    (
        AuthError,
        BlockerReason.KEY_REJECTED,
        "vast.ai rejects the API key",
        "Put a valid key, with the scopes misc, user_read, instance_read and instance_write, in"
        " the operator's Secret (VAST_API_KEY).",
        True,
    ),
    (
        QuotaError,
        BlockerReason.SEARCH_QUOTA,
        "The quota of offer searches is used up for now",
        "Wait.",
        False,
    ),
    (
        RateLimitedError,
        BlockerReason.VAST_THROTTLED,
        "vast.ai asks for fewer calls",
        "They are being retried.",
        False,
    ),
    (
        SpendCapError,
        BlockerReason.VAST_REFUSED,
        "vast.ai caps what this account may spend, as it does for new ones",
        "Lower the target, or ask vast.ai's support to raise the cap. Launches are retried.",
        True,
    ),
    (
        RejectedError,
        BlockerReason.VAST_REFUSED,
        "vast.ai refused the launch",
        "Check spec.worker.",
        True,
    ),
    (
        VastError,
        BlockerReason.VAST_UNAVAILABLE,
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
