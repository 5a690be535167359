"""vast.ai's routes, keys and rate limits."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta
from functools import lru_cache

from provingfleet.api.vast import LEAST_BID, MOST_BID
from provingfleet.sandbox.vast import faults, queries, rows
from provingfleet.sandbox.vast.auction import Auction
from provingfleet.sandbox.vast.messages import Request, Response, refusal, reply, text
from provingfleet.sandbox.vast.rental import SimulatedRental
from provingfleet.sandbox.vast.rentals import Rentals

THRESHOLDS = {
    "create": 4.5,
    "destroy": 3,
    "show": 2,
    "list": 1,
    "change": 1,
    "reboot": 1,
    "charges": 1,
}

_ROUTES = {
    ("GET", "/api/v1/instances/"): "list",
    ("POST", "/api/v0/bundles/"): "search",
    ("PUT", "/api/v0/asks/{}/"): "create",
    ("GET", "/api/v0/instances/{}/"): "show",
    ("PUT", "/api/v0/instances/{}/"): "change",
    ("DELETE", "/api/v0/instances/{}/"): "destroy",
    ("PUT", "/api/v0/instances/reboot/{}/"): "reboot",
    ("PUT", "/api/v0/instances/bid_price/{}/"): "bid",
    ("PUT", "/api/v0/instances/request_logs/{}/"): "logs",
    ("POST", "/api/v0/instances/{}/ssh/"): "attach",
    ("GET", "/api/v0/users/current/"): "account",
    ("GET", "/api/v0/charges/"): "charges",
}
_ID = re.compile(r"(?<=/)[0-9]{1,18}(?=/)")
_CONTAINER_KEY = re.compile(r"Bearer instance-secret-([0-9]{1,18})")
_DONE = reply({"success": True})
_ATTACHED_BEFORE = reply({"success": False, "msg": "SSH key already associated with instance."})
_QUEUED = refusal(
    200,
    "resources_unavailable",
    "Required resources are currently unavailable, state change queued.",
)
_TOO_LONG = (
    "error 400/3471: Invalid args: len(image) > 1024, or len(args) > 16384, or len(label) > 256"
)


class Api:
    def __init__(
        self,
        rentals: Rentals,
        auction: Auction,
        search: queries.Search,
        ordered_faults: faults.Faults,
        *,
        api_key: str,
        account_id: int,
        thresholds: dict[str, float],
    ) -> None:
        self._rentals, self._search, self._faults = rentals, search, ordered_faults
        self._auction = auction
        self.listing = queries.Listing(rentals)
        self.two_factor = False
        self.api_key, self._account_id, self._thresholds = api_key, account_id, thresholds
        self.calls: Counter[str] = Counter()
        self.throttled: Counter[str] = Counter()
        self._last_call: dict[str, datetime] = {}
        self._uploads: dict[str, tuple[datetime, str]] = {}
        self._on_rental: dict[str, Callable[[SimulatedRental, Request], Response]] = {
            "show": self._show,
            "change": self._change,
            "destroy": self._destroy,
            "reboot": self._reboot,
            "bid": self._bid,
            "logs": self._logs,
            "attach": self._attach,
        }

    def handle(self, request: Request) -> Response:
        path = request.target.partition("?")[0]
        endpoint, number = _route(request.method, path)
        if endpoint is None:
            return self._other(request, path)
        if own := self._holder(request.authorization):
            return self._for_container(own, endpoint, number, request)
        self.calls[endpoint] += 1
        if request.authorization != f"Bearer {self.api_key}":
            if request.authorization is None:
                return faults.NO_KEY
            return replace(faults.BAD_KEY, status=401) if endpoint == "show" else faults.BAD_KEY
        # Reports name the listing, the user and destroy. The rest get the harsher reading.
        if self.two_factor and endpoint != "search":
            return faults.TWO_FACTOR
        if gap := self._thresholds.get(endpoint):
            now, last = self._rentals.clock.now(), self._last_call.get(endpoint)
            if last and (now - last).total_seconds() < gap:
                self.throttled[endpoint] += 1
                return faults.too_fast(gap)
            self._last_call[endpoint] = now
        fault = self._faults.draw(endpoint, endpoint == "list" and "after_token=" in request.target)
        shape = faults.SHAPES[fault] if fault else None
        if shape and shape.response and not shape.acts:
            return shape.response
        try:
            response = self._carry_out(endpoint, number, request, fault)
        except (ValueError, KeyError, TypeError) as error:
            code = "invalid_request" if endpoint in ("list", "search") else "invalid_args"
            response = refusal(400, code, str(error))
        return (shape and shape.response) or response

    def _holder(self, authorization: str | None) -> SimulatedRental | None:
        """The rental whose container's key this is."""
        found = _CONTAINER_KEY.fullmatch(authorization or "")
        return self._rentals.live.get(int(found[1])) if found else None

    def _for_container(
        self, own: SimulatedRental, endpoint: str, number: int, request: Request
    ) -> Response:
        """It may show, stop, start and destroy itself, and by one report list the whole account.

        These calls are not the account's, so neither `calls` nor the journal has them.
        """
        if endpoint == "list":
            return self.listing.answer(request)
        if number != own.id or endpoint not in ("show", "change", "destroy"):
            return replace(faults.BAD_KEY, status=401)
        fault = self._faults.draw(endpoint, False)
        shape = faults.SHAPES[fault] if fault else None
        if shape and shape.response and not shape.acts:
            return shape.response
        try:
            response = self._on_itself(own, endpoint, request)
        except ValueError as error:
            response = refusal(400, "invalid_args", str(error))
        return (shape and shape.response) or response

    def _on_itself(self, own: SimulatedRental, endpoint: str, request: Request) -> Response:
        if endpoint == "show":
            return self._show(own, request)
        if endpoint == "destroy":
            self._rentals.destroy(own)
        elif (state := request.json().get("state")) == "stopped":
            own.self_stops += own.next_state != "stopped"
            self._rentals.stop(own)
        elif state == "running":
            return _DONE if self._rentals.start(own) else _QUEUED
        else:
            raise ValueError("state must be running or stopped")
        return _DONE

    def _carry_out(
        self, endpoint: str, number: int, request: Request, fault: str | None
    ) -> Response:
        match endpoint:
            case "list":
                return self.listing.answer(request)
            case "search":
                return self._search.answer(request, fault)
            case "charges":
                return queries.charges(self._rentals, request)
            case "account":
                return self._account()
            case "create":
                return self._create(number, request, stopped=fault == "created_stopped")
        if rental := self._rentals.live.get(number):
            return self._on_rental[endpoint](rental, request)
        if endpoint == "show":
            return reply({"instances": None})
        code = "invalid_id" if endpoint == "logs" else "no_such_instance"
        return refusal(404, code, f"Instance {number} not found.")

    def _other(self, request: Request, path: str) -> Response:
        if _route(request.method, f"{path}/")[0]:
            location = request.origin + request.target.replace(path, f"{path}/", 1)
            return Response(308, headers=(("Location", location),))
        if path == "/api/v0/instances/" and request.method == "GET":
            return faults.DEPRECATED
        if path == "/api/v0/gpu_names/unique/":
            return reply({"gpu_names": sorted({each.gpu_name for each in self._search.on_offer()})})
        if path == "/api/v0/instances/filters/":
            return reply({"filters": []})
        if upload := self._uploads.get(path):
            ready_at, log = upload
            return text(200, log) if self._rentals.clock.now() >= ready_at else text(403, "Denied")
        return text(404, "Not Found")

    def _account(self) -> Response:
        credit = self._rentals.books.credit
        money = {"credit": max(credit, 0), "balance": min(credit, 0)}
        return reply({"id": self._account_id, "email": "owner@example.com"} | money)

    def _create(self, offer_id: int, request: Request, *, stopped: bool) -> Response:
        body = request.json()
        image, label, onstart = body["image"], body.get("label"), body.get("onstart")
        if len(image) > 1024 or len(onstart or "") > 16_384 or len(label or "") > 256:
            raise ValueError(_TOO_LONG)
        bid = None if body.get("price") is None else _price(body["price"])
        if self._rentals.books.credit <= 0:
            return faults.NO_CREDIT
        listed = self._search.unrented(bid is not None)
        offer = next((each for each in listed if each.id == offer_id), None)
        if offer is None:
            return faults.no_such_offer(offer_id)
        lost = bid is not None and not self._auction.wins(offer, bid)
        if lost and body.get("cancel_unavail") and not self._auction.losers_stay:
            return faults.no_such_offer(offer_id)
        rental = self._rentals.create(
            replace(offer, gpu_dollars_per_hour=bid) if bid else offer,
            min_bid=offer.gpu_dollars_per_hour if bid else 0,
            running=not stopped and body.get("target_state") != "stopped",
            label=label,
            image=image,
            # More than the offer has is cut down without a word.
            disk_gb=min(max(float(body.get("disk") or 8), 8), offer.disk_gb),
            onstart=onstart,
            runtype=str(body.get("runtype") or "ssh"),
            env=dict(body.get("env") or {}),
            image_login=body.get("image_login"),
        )
        self._rentals.record("create", rental)
        if lost:
            self._rentals.pause(rental)
        elif bid:
            self._auction.won(rental)
        made = {"new_contract": rental.id, "instance_api_key": rental.container_key}
        return reply({"success": not (stopped or lost)} | made)

    def _bid(self, rental: SimulatedRental, request: Request) -> Response:
        if not rental.offer.interruptible:
            raise ValueError("The instance is not interruptible.")
        # With no price, vast.ai picks one that wins.
        price = request.json().get("price")
        self._auction.rebid(rental, rental.min_bid if price is None else _price(price))
        self._rentals.record("bid", rental)
        return _DONE

    def _show(self, rental: SimulatedRental, request: Request) -> Response:
        now = self._rentals.clock.now().timestamp()
        return reply({"instances": rows.with_duration(rows.rental_row(rental), now)})

    def _change(self, rental: SimulatedRental, request: Request) -> Response:
        body, rentals = request.json(), self._rentals
        if "label" in body:
            if len(body["label"]) > 1024:
                return refusal(400, "label_too_long", "A label has at most 1024 characters.")
            rental.label = body["label"]
            rentals.changed(rental)
            rentals.record("label", rental)
            return _DONE
        if body["state"] == "stopped":
            rentals.record("stop", rental)
            rentals.stop(rental)
            return _DONE
        if body["state"] != "running":
            raise ValueError("state must be running or stopped")
        if rentals.books.credit <= 0:
            return faults.NO_BILLING
        if rental.offer.ends_at and rental.offer.ends_at <= rentals.clock.now():
            raise ValueError("The contract has ended.")
        rentals.record("start", rental)
        return _DONE if rentals.start(rental) else _QUEUED

    def _destroy(self, rental: SimulatedRental, request: Request) -> Response:
        self._rentals.record("destroy", rental)
        self._rentals.destroy(rental)
        return _DONE

    def _reboot(self, rental: SimulatedRental, request: Request) -> Response:
        self._rentals.record("reboot", rental)
        self._rentals.reboot(rental)
        return _DONE

    def _attach(self, rental: SimulatedRental, request: Request) -> Response:
        key = str(request.json()["ssh_key"])
        return _DONE if self._rentals.keys.attach(rental, key) else _ATTACHED_BEFORE

    def _logs(self, rental: SimulatedRental, request: Request) -> Response:
        rentals, path = self._rentals, f"/instance_logs/C.{rental.id}.log"
        self._uploads.pop(path, None)
        if not rental.offline:
            tail = int(request.json().get("tail", 1000))
            log = "".join(rentals.hosts.logs(rental).splitlines(keepends=True)[-tail:])
            ready_at = rentals.clock.now() + timedelta(seconds=rentals.timing.log_upload)
            self._uploads[path] = ready_at, log
        return reply({"success": True, "result_url": request.origin + path})


def _price(given: str | float) -> float:
    if not LEAST_BID <= float(given) <= MOST_BID:
        raise ValueError(f"price must be from {LEAST_BID} to {MOST_BID}")
    return float(given)


@lru_cache(maxsize=64)
def _route(method: str, path: str) -> tuple[str | None, int]:
    number = _ID.search(path)
    return _ROUTES.get((method, _ID.sub("{}", path))), int(number[0]) if number else 0
