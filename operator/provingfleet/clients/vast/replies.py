"""Turns a reply from vast.ai into a value or a typed error.

The body is read before the status, since a 200 can be a refusal and a 404 can mean a bad key.
"""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from provingfleet.api.text import one_line, redact
from provingfleet.clients.vast.errors import (
    AuthError,
    NoSuchRentalError,
    OfferGoneError,
    OutOfCreditError,
    QuotaError,
    RateLimitedError,
    RejectedError,
    SpendCapError,
    TwoFactorError,
    UnavailableError,
    UnclearError,
    VastError,
)
from provingfleet.clients.vast.rows import Row, identifier, number

ERROR_LENGTH = 300

_LONGEST_RETRY_AFTER = 86_400
_BY_CODE: dict[str, type[VastError]] = {
    "auth_error": AuthError,
    "insufficient_credit": OutOfCreditError,
    "missing_billing": OutOfCreditError,
    "no_such_ask": OfferGoneError,
    "no_such_instance": NoSuchRentalError,
}


@dataclass(frozen=True)
class Reply:
    status: int
    content: bytes = field(repr=False)
    retry_after: str | None
    secrets: tuple[str, ...] = field(repr=False)
    """What the request held that an error might echo."""

    @cached_property
    def body(self) -> Row:
        """Empty unless the reply is a JSON object."""
        try:
            body = json.loads(self.content)
        except (ValueError, RecursionError):
            return {}
        return body if isinstance(body, dict) else {}

    @property
    def code(self) -> str:
        return self._first_text("error")

    @property
    def ok(self) -> bool:
        return self.status == 200 and self.body.get("success", True) is True and not self.code

    def says(self, words: str) -> bool:
        """Whether its code or its message holds these lower-case words."""
        return words in f"{self.code} {self._message}".lower()

    def require(self, key: str, kind: type) -> Any:
        """Return one field of a successful reply, or raise the error that the reply stands for."""
        if not self.ok:
            raise self._known_refusal() or UnavailableError(self._summary())
        if not isinstance(self.body.get(key), kind):
            raise UnavailableError(f"vast.ai's reply has no usable `{key}`")
        return self.body[key]

    def confirm(self) -> None:
        """Raise unless a change was accepted."""
        if self.ok and self.body.get("success"):
            return
        declined = self.status == 200 and self.body.get("success") is False
        kind = RejectedError if declined and (self.code or self._message) else UnavailableError
        raise self._refusal() or kind(self._summary())

    def new_rental(self) -> int:
        """The id of the rental that a create made. Any failure but a sure refusal is unclear.

        That includes a 200 with an unknown reason, since `success: false` has made rentals.
        """
        named = self.body.get("new_contract")
        vast_id = identifier(named)
        if vast_id and self.ok:
            return vast_id
        if not named and (refusal := self._refusal()):
            raise refusal
        raise UnclearError(f"The create may have made a rental. {self._summary()}", vast_id)

    def _refusal(self) -> VastError | None:
        """The error, if vast.ai itself says that it did nothing."""
        if known := self._known_refusal():
            return known
        if 400 <= self.status < 500 and self.status != 408 and (self.code or self._message):
            return RejectedError(self._summary())
        return None

    def _known_refusal(self) -> VastError | None:
        if self.says("spend_rate_limit"):
            return SpendCapError(self._summary())
        if self.status >= 500 or self.ok:
            return None
        if self.says("two factor authentication"):
            return TwoFactorError(self._summary())
        if self.code == "search_quota_exceeded":
            return QuotaError(self._summary(), self._pause())
        if kind := _BY_CODE.get("no_such_ask" if "no_such_ask" in self._message else self.code):
            return kind(self._summary())
        throttled = self.code in ("rate_limit_exceeded", "HTTPTooManyRequests")
        if self.status == 429 or throttled or self.says("requests too frequent"):
            return RateLimitedError(self._summary(), self._pause())
        if self.status == 401 or (self.status == 403 and self.body and self.code != "invalid_args"):
            return AuthError(self._summary())
        if self.status == 308:
            return UnavailableError("vast.ai redirects the call. Check VAST_URL.")
        return None

    @property
    def _message(self) -> str:
        return self._first_text("msg", "message", "detail")

    def _first_text(self, *keys: str) -> str:
        return next((text for key in keys if isinstance(text := self.body.get(key), str)), "")

    def _pause(self) -> float:
        seconds = number(self.retry_after) or number(self.body.get("retry_after")) or 0
        return min(seconds, _LONGEST_RETRY_AFTER)

    def _summary(self) -> str:
        # Only the code and the message are quoted. Other keys, and a body that is cut short, can
        # hold the rental's own API key.
        reason = ": ".join(filter(None, (self.code, self._message))) or "no reason given"
        return one_line(redact(f"HTTP {self.status}: {reason}", self.secrets), ERROR_LENGTH)
