"""One simulated vast.ai account: what tests read from it, and what they can do to it."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from random import Random
from typing import Any

import httpx

from provingfleet.api.vast import Offer
from provingfleet.clients.clock import Clock
from provingfleet.sandbox.vast.api import THRESHOLDS, Api
from provingfleet.sandbox.vast.auction import Auction, Schedule
from provingfleet.sandbox.vast.books import Books, Entry
from provingfleet.sandbox.vast.faults import LATER_PAGE, Faults
from provingfleet.sandbox.vast.market import Market, make_offer
from provingfleet.sandbox.vast.messages import LOST, Request, Response
from provingfleet.sandbox.vast.queries import Search
from provingfleet.sandbox.vast.rental import EmptyHosts, Hosts, SimulatedRental, Timing
from provingfleet.sandbox.vast.rentals import Rentals, later


class SimulatedVast:
    """Whatever changes a rental sets timers, and so needs a running loop. Times are in seconds."""

    URL = "http://vast.invalid"
    """For a client on `transport()`."""

    def __init__(
        self,
        clock: Clock,
        market: Market,
        *,
        api_key: str = "sandbox-vast-key",
        chance: Random | None = None,
        credit: float = 100_000,
        hosts: Hosts | None = None,
        timing: Timing | None = None,
        rate_limits: bool = False,
        daily_rows: int | None = None,
        gpu_taken_chance: float = 0,
        account_id: int = 4242,
        interruptions: Schedule | None = None,
    ) -> None:
        """`gpu_taken_chance` is that of a stopped rental finding its GPU rented to someone else."""
        chance = chance or Random(0)
        self.books = Books(clock, credit)
        self._rentals = Rentals(
            clock, self.books, hosts or EmptyHosts(), timing or Timing(), chance
        )
        self._rentals.gpu_taken_chance = gpu_taken_chance
        self.timing = self._rentals.timing
        self._auction = Auction(self._rentals, interruptions)
        self._search = Search(self._rentals, self._auction, market, daily_rows)
        self._faults = Faults(chance)
        self._api = Api(
            self._rentals,
            self._auction,
            self._search,
            self._faults,
            api_key=api_key,
            account_id=account_id,
            thresholds=THRESHOLDS if rate_limits else {},
        )
        self.rentals: dict[int, SimulatedRental] = self._rentals.live
        self.all_rentals: dict[int, SimulatedRental] = self._rentals.all
        """Destroyed ones too."""
        self.journal: list[Entry] = self._rentals.journal
        self.calls: Counter[str] = self._api.calls
        """Requests by endpoint, failed ones too."""
        self.throttled: Counter[str] = self._api.throttled
        """Those of them that broke a rate limit."""

    @property
    def api_key(self) -> str:
        return self._api.api_key

    async def handle(self, request: Request) -> Response:
        response = self._api.handle(request)
        # A caller can die between a change and its reply, even when replies take no time.
        if self._rentals.timing.reply or request.method != "GET":
            await asyncio.sleep(self._rentals.timing.reply)
        return response

    def stop_from_within(self, vast_id: int) -> Response:
        """The call that a worker's dead-man switch makes, with its container's key."""
        bearer = f"Bearer {self.all_rentals[vast_id].container_key}"
        path, body = f"/api/v0/instances/{vast_id}/", b'{"state":"stopped"}'
        return self._api.handle(Request("PUT", self.URL, path, bearer, body))

    def transport(self) -> httpx.AsyncBaseTransport:
        return _Transport(self)

    def on_offer(self, interruptible: bool = False) -> list[Offer]:
        return self._search.on_offer(interruptible)

    def cap_search(self, rows: int) -> None:
        """A search returns no more rows than this, whatever limit it asks for."""
        self._search.most_rows = rows

    def ignore_filters(self, *filters: tuple[str, str]) -> None:
        """Searches ignore these filters, each given as a column and an operator."""
        self._search.ignored = frozenset(filters)

    def search_rows(self) -> int:
        """The most rows that searches have asked for in one day."""
        return max(self._search.rows_by_day.values(), default=0)

    def dollars_per_hour(self) -> float:
        """What is being billed. A rental that is still loading pays for its disk alone."""
        return sum(sum(each.rates) for each in self.rentals.values())

    def committed_dollars_per_hour(self) -> float:
        """The same once every rental that is meant to run does."""
        return sum(each.committed_dollars_per_hour for each in self.rentals.values())

    def charge_download(self, vast_id: int, gb: float) -> None:
        price = self.all_rentals[vast_id].offer.download_dollars_per_gb
        self.books.charge_traffic(vast_id, gb * price)
        self._rentals.watch_credit()

    def set_credit(self, dollars: float) -> None:
        """At zero every rental stops. A top-up starts none of them again."""
        self.books.credit = dollars
        self._rentals.watch_credit()

    def fail(self, endpoint: str, shape: str, times: int | None = 1) -> None:
        """Answer calls to an endpoint, or to `*`, in one of `SHAPES`. None: until `heal`."""
        self._faults.order(endpoint, shape, times)

    def fail_later_pages(self, shape: str = "server_error", times: int | None = 1) -> None:
        self.fail(LATER_PAGE, shape, times)

    def fail_at_random(self, rate: float) -> None:
        """Fail this share of all calls, each in any shape that its endpoint has."""
        self._faults.rate = rate

    def lag_listing(self, seconds: float) -> None:
        """From now on, the listing shows creates and destroys this late."""
        self._rentals.listing_lag = seconds

    def heal(self) -> None:
        """End the faults of the API. Hosts, credit and the key stay as they are."""
        self._faults.clear()
        self.lag_listing(0)

    def rotate_key(self, api_key: str) -> None:
        self._api.api_key = api_key

    def require_two_factor(self, required: bool = True) -> None:
        """The key has not passed the account's two-factor login, so it can only search."""
        self._api.two_factor = required

    def add_account_key(self, public_key: str) -> None:
        """Later rentals have this SSH key from the start, so even a first attach is a repeat."""
        self._rentals.keys.on_account.append(public_key)

    def lose_attaches(self, lost: bool = True) -> None:
        """Attaches are accepted and put on record, and never reach the container."""
        self._rentals.keys.attaches_lost = lost

    def rewrite_keys(self, vast_id: int) -> None:
        """vast.ai rewrites `authorized_keys`, which drops a key that only `onstart` added."""
        self._rentals.keys.rewrite(self.rentals[vast_id])

    def null_columns(
        self, columns: Sequence[str] = ("ports", "public_ipaddr", "cur_state", "dph_base")
    ) -> None:
        """A listing that names these columns gets null for them. Whole rows still have them."""
        self._api.listing.set_unselectable(columns)

    def set_image_cuda(self, version: float) -> None:
        """The CUDA of every image. A container does not start on an older driver."""
        self._rentals.image_cuda = float(version)

    def go_offline(self, vast_id: int, seconds: float | None = None) -> None:
        rental = self.rentals[vast_id]
        self._rentals.set_offline(rental, True)
        if seconds is not None:
            later(seconds, self._rentals.set_offline, rental, False)

    def come_online(self, vast_id: int) -> None:
        self._rentals.set_offline(self.rentals[vast_id], False)

    def never_boot(self, machine_id: int, error: str | None = None) -> None:
        """Rentals of this machine stay `loading` or, given an error, stay `created` and show it."""
        self._rentals.broken_machines[machine_id] = error

    def take_gpu(self, vast_id: int) -> None:
        """Once the rental is stopped, a start stays queued until `free_gpu`."""
        self.rentals[vast_id].gpu_taken = True

    def free_gpu(self, vast_id: int) -> None:
        self._rentals.free_gpu(self.rentals[vast_id])

    def evict(self, vast_id: int) -> None:
        """vast.ai stops the rental unasked."""
        self._rentals.cut_off(self.rentals[vast_id])

    def interrupt(self, machine_id: int, seconds: float | None = None) -> None:
        """No bid holds or wins the machine for that long, or until `end_interruption`."""
        self._auction.take(machine_id, seconds)

    def outbid(self, machine_id: int, price: float, seconds: float | None = None) -> None:
        """Like `interrupt`, but a bid of `price` wins the machine back."""
        self._auction.take(machine_id, seconds, float(price))

    def end_interruption(self, machine_id: int) -> None:
        self._auction.release(machine_id)

    def keep_losing_bids(self, kept: bool = True) -> None:
        """A bid that loses leaves a stopped rental, even if its create asked for none."""
        self._auction.losers_stay = kept

    def lose_every_bid(self, lost: bool = True) -> None:
        """No new bid wins, as if the least bids that are listed were too low."""
        self._auction.none_wins = lost

    def vanish(self, vast_id: int) -> None:
        """The rental is destroyed by someone else, so the journal has no entry for it."""
        self._rentals.destroy(self.rentals[vast_id])

    def add_foreign_rental(
        self, label: str | None = None, running: bool = True, offer: Offer | None = None
    ) -> int:
        """A rental that was made by hand, and is up already or stopped. It can bear any label."""
        offer = offer or make_offer(900_000_000 + len(self.all_rentals))
        rental = self._rentals.create(
            offer, running=running, label=label, image="example/other:1", disk_gb=100, foreign=True
        )
        if running:
            self._rentals.boot(rental)
        return rental.id

    def controls(self) -> dict[str, Callable[..., Any]]:
        """What `POST /sandbox/<name>` may call."""
        methods: tuple[Callable[..., Any], ...] = (
            *(self.fail, self.fail_later_pages, self.fail_at_random, self.lag_listing, self.heal),
            *(self.set_credit, self.rotate_key, self.charge_download, self.add_foreign_rental),
            *(self.go_offline, self.come_online, self.never_boot, self.evict, self.vanish),
            *(self.take_gpu, self.free_gpu, self.require_two_factor, self.set_image_cuda),
            *(self.add_account_key, self.lose_attaches, self.rewrite_keys, self.null_columns),
            *(self.interrupt, self.outbid, self.end_interruption),
            *(self.keep_losing_bids, self.lose_every_bid),
        )
        return {each.__name__: each for each in methods}


class _Transport(httpx.AsyncBaseTransport):
    def __init__(self, simulator: SimulatedVast) -> None:
        self._simulator = simulator

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        url, key = request.url, request.headers.get("Authorization")
        origin, target = f"{url.scheme}://{url.netloc.decode()}", url.raw_path.decode()
        response = await self._simulator.handle(
            Request(request.method, origin, target, key, request.content)
        )
        if response is LOST:
            raise httpx.RemoteProtocolError("Server disconnected without sending a response.")
        stream = httpx.ByteStream(response.content)
        return httpx.Response(response.status, headers=response.headers, stream=stream)
