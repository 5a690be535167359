"""The production client wired to a simulated vast.ai."""

from collections.abc import Callable, Coroutine, Iterable
from functools import wraps
from typing import Any

import httpx

from provingfleet.api.vast import Endpoint, Offer, RentalRequest
from provingfleet.clients.vast import NO_PACING, VastClient
from provingfleet.sandbox.vast import FixedMarket, SimulatedVast, make_offer
from provingfleet.sandbox.vast.rental import EmptyHosts, SimulatedRental
from provingfleet.sandbox.virtual_time import VirtualClock, run_virtual

KEY = "0123456789abcdef-vast-key"


class AddressedHosts(EmptyHosts):
    """Each container has a direct address and a proxy, which nothing connects to."""

    def started(self, rental: SimulatedRental) -> tuple[Endpoint, ...]:
        return Endpoint("192.0.2.1", 20_000), Endpoint("ssh.invalid", 30_000)


def virtual(test: Callable[..., Coroutine[Any, Any, None]]) -> Callable[..., None]:
    """Run an async test in virtual time."""

    @wraps(test)
    def run(*args: Any, **kwargs: Any) -> None:
        run_virtual(test(*args, **kwargs))

    return run


def simulated(offers: Iterable[Offer] | None = None, **options: Any) -> SimulatedVast:
    """In virtual time. By default, offers 1 to 5 are on the market."""
    market = FixedMarket(map(make_offer, range(1, 6)) if offers is None else offers)
    options.setdefault("hosts", AddressedHosts())
    return SimulatedVast(VirtualClock(), market, api_key=KEY, **options)


def client_of(sim: SimulatedVast, **options: Any) -> VastClient:
    options = {"transport": sim.transport(), "pacing": NO_PACING} | options
    return VastClient(sim.URL, lambda: KEY, VirtualClock(), **options)


def scripted(answer: Callable[[httpx.Request], Any]) -> VastClient:
    """A client of a server that says what the simulator never would."""
    return client_of(simulated(), transport=httpx.MockTransport(answer))


async def rent(client: VastClient, offer_id: int = 1, **fields: Any) -> int:
    async def nothing() -> None:
        pass

    before_send = fields.pop("before_send", nothing)
    usual = {"label": f"ours-{offer_id}", "image": "example/worker:1", "disk_gb": 360}
    request = RentalRequest(offer_id=offer_id, **(usual | {"onstart": "true"} | fields))
    return await client.create(request, before_send)
