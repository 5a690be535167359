"""What a call to vast.ai can end in. Every message is one short line and holds no secret."""


class VastError(Exception):
    outcome = "error"
    """The word that metrics count it under."""


class AuthError(VastError):
    """The key is missing, wrong or revoked, or lacks a scope."""

    outcome = "auth"


class TwoFactorError(AuthError):
    """The account has two-factor login, and this key has not passed it."""


class OutOfCreditError(VastError):
    outcome = "out_of_credit"


class OfferGoneError(VastError):
    outcome = "offer_gone"


class RateLimitedError(VastError):
    outcome = "rate_limited"

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        """Seconds until the call is worth making again."""


class QuotaError(RateLimitedError):
    """No search rows are left today for this kind of search. Other calls still work."""

    outcome = "quota"


class NoSuchRentalError(VastError):
    outcome = "no_such_rental"


class RejectedError(VastError):
    """vast.ai understood a change and refused it."""

    outcome = "rejected"


class SpendCapError(RejectedError):
    """vast.ai caps what a new account may spend, whichever offer is asked for."""


class UnavailableError(VastError):
    """No usable answer. A change other than a create may have been made, and can be sent again."""

    outcome = "unavailable"


class UnclearError(VastError):
    """A create may have made a rental. Look for its label; never send it again."""

    outcome = "unclear"

    def __init__(self, message: str, vast_id: int | None = None) -> None:
        super().__init__(message)
        self.vast_id = vast_id
