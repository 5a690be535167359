"""The ways in which a call to vast.ai has been seen to fail, and when to fail in them."""

from dataclasses import dataclass, replace
from random import Random

from provingfleet.sandbox.vast.messages import LOST, Response, refusal, reply, text

ENDPOINTS = (
    *("search", "create", "list", "show", "change", "reboot", "destroy"),
    *("logs", "attach", "account", "charges", "bid"),
)
"""`change` is start, stop and label."""
ANY = "*"
LATER_PAGE = "later_page"
"""Stands for `list`, when it asks for any page but the first."""


@dataclass(frozen=True, slots=True)
class Shape:
    response: Response | None
    """None if the endpoint itself answers, wrongly."""
    acts: bool = False
    """The call is carried out all the same."""
    only: tuple[str, ...] = ENDPOINTS


_TOO_FAST = "API requests too frequent"
_BAD_GATEWAY = text(502, "<html><h1>502 Bad Gateway</h1></html>", "text/html")
_CREATE, _SEARCH = ("create",), ("search",)

NO_KEY = refusal(403, "auth_error", "This action requires login.")
BAD_KEY = refusal(404, "auth_error", "Invalid user key")
TWO_FACTOR = reply({"msg": "This requires Two Factor Authentication."}, 401)
NO_CREDIT = refusal(400, "insufficient_credit", "Your account lacks credit; see the billing page.")
NO_BILLING = refusal(400, "missing_billing", "Add credit to start this instance.")
DEPRECATED = refusal(
    410, "deprecated_endpoint", "/api/v0/instances/ is deprecated. Use /api/v1/instances/ instead."
)


def too_fast(gap: float) -> Response:
    return reply({"detail": f"{_TOO_FAST} endpoint threshold={gap}"}, 429)


def no_such_offer(offer_id: int, status: int = 400) -> Response:
    message = f"error 404/3603: no_such_ask Instance type by id {offer_id} is not available."
    return refusal(status, "invalid_args", message, ask_id=offer_id)


def quota_exhausted(seconds: int, limit: int = 20_000) -> Response:
    body = {"error": "search_quota_exceeded", "msg": "Daily search row quota exhausted"}
    response = reply(body | {"retry_after": seconds, "limit": limit, "remaining": 0}, 429)
    return _retry_after(response, seconds)


def _retry_after(response: Response, seconds: int) -> Response:
    return replace(response, headers=(*response.headers, ("Retry-After", str(seconds))))


SHAPES: dict[str, Shape] = {
    "bad_key_404": Shape(BAD_KEY),
    "bad_key_401": Shape(replace(BAD_KEY, status=401)),
    "login_required": Shape(NO_KEY),
    "two_factor": Shape(TWO_FACTOR),
    "throttled_text": Shape(text(429, _TOO_FAST)),
    "throttled_detail": Shape(too_fast(4.5)),
    "throttled_envelope": Shape(refusal(429, "rate_limit_exceeded", _TOO_FAST)),
    "throttled_body": Shape(
        reply({"error": "HTTPTooManyRequests", "msg": _TOO_FAST, "retry_after": 7}, 429)
    ),
    "throttled_header": Shape(_retry_after(text(429, _TOO_FAST), 40)),
    "server_error": Shape(refusal(500, "server_error", "Something went wrong.")),
    "bad_gateway": Shape(_BAD_GATEWAY),
    "bad_gateway_after_acting": Shape(_BAD_GATEWAY, acts=True),
    "not_json": Shape(text(200, "<html>Down for maintenance</html>", "text/html")),
    "bare_404": Shape(text(404, "Not Found")),
    "empty_object": Shape(reply({})),
    "success_false": Shape(reply({"success": False})),
    "success_false_after_acting": Shape(reply({"success": False}), acts=True),
    "lost_request": Shape(LOST),
    "lost_reply": Shape(LOST, acts=True),
    "deprecated": Shape(DEPRECATED, only=("list",)),
    "quota": Shape(quota_exhausted(1_800), only=_SEARCH),
    "no_offers": Shape(reply({"offers": []}), only=_SEARCH),
    "filters_ignored": Shape(None, only=_SEARCH),
    "odd_rows": Shape(None, only=_SEARCH),
    "offer_gone_400": Shape(no_such_offer(0), only=_CREATE),
    "offer_gone_404": Shape(no_such_offer(0, 404), only=_CREATE),
    "offer_gone_410": Shape(
        refusal(410, "no_such_ask", "error 410/3907: no_such_ask It is no longer available."),
        only=_CREATE,
    ),
    "no_credit": Shape(NO_CREDIT, only=_CREATE),
    "spend_cap": Shape(refusal(400, "spend_rate_limit", "Spending too fast."), only=_CREATE),
    "invalid_args": Shape(refusal(400, "invalid_args", "Invalid args"), only=_CREATE),
    "success_without_id": Shape(reply({"success": True}), acts=True, only=_CREATE),
    "created_stopped": Shape(None, acts=True, only=_CREATE),
    "no_billing": Shape(NO_BILLING, only=("change",)),
}


def shapes_for(endpoint: str) -> list[str]:
    return [name for name, shape in SHAPES.items() if endpoint in shape.only]


@dataclass(slots=True)
class _Order:
    endpoint: str
    shape: str
    times: int | None


class Faults:
    def __init__(self, chance: Random) -> None:
        self._chance = chance
        self._orders: list[_Order] = []
        self.rate = 0.0

    def order(self, endpoint: str, shape: str, times: int | None) -> None:
        if endpoint not in (*ENDPOINTS, ANY, LATER_PAGE):
            raise ValueError(f"endpoint must be one of {', '.join((*ENDPOINTS, ANY, LATER_PAGE))}")
        possible = SHAPES if endpoint == ANY else shapes_for(endpoint.replace(LATER_PAGE, "list"))
        if shape not in possible:
            raise ValueError(f"shape must be one of {', '.join(possible)}")
        if times is not None and times < 1:
            raise ValueError("times must be 1 or more, or null for no end")
        self._orders.append(_Order(endpoint, shape, times))

    def clear(self) -> None:
        self._orders.clear()
        self.rate = 0

    def draw(self, endpoint: str, later_page: bool) -> str | None:
        """The shape in which this call fails, if it does."""
        names = (endpoint, ANY, LATER_PAGE) if later_page else (endpoint, ANY)
        for order in self._orders:
            if order.endpoint in names and endpoint in SHAPES[order.shape].only:
                if order.times == 1:
                    self._orders.remove(order)
                elif order.times:
                    order.times -= 1
                return order.shape
        if self.rate and self._chance.random() < self.rate:
            return self._chance.choice(shapes_for(endpoint))
        return None
