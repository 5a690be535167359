"""A rental as it really is, and what runs on it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Protocol

from provingfleet.api.vast import Endpoint, Offer


@dataclass(eq=False, slots=True, kw_only=True)
class SimulatedRental:
    id: int
    offer: Offer
    """As it was when rented: the price stays, whatever the market does. A bid is its price."""
    label: str | None
    image: str
    disk_gb: float
    created_at: datetime
    onstart: str | None = None
    env: dict[str, str] = field(default_factory=dict)
    image_login: str | None = field(default=None, repr=False)
    foreign: bool = False
    """Added by `add_foreign_rental`, not through the API."""
    runtype: str = "ssh_direc ssh_proxy"
    ssh_keys: list[str] = field(default_factory=list)
    """The keys that work."""
    attached_keys: list[str] = field(default_factory=list)
    """Those that vast.ai has on record, whether or not they work."""
    delivered_keys: list[str] = field(default_factory=list)
    """Those of them that reached the host, and so outlast a rewrite of `authorized_keys`."""
    ssh: tuple[Endpoint, ...] = ()
    actual_status: str | None = None
    intended_status: str = "running"
    cur_state: str = "running"
    next_state: str = "running"
    status_msg: str | None = None
    up: bool = False
    """Whether the container runs."""
    boots: int = 0
    self_stops: int = 0
    """How often its own key has stopped it."""
    offline: bool = False
    gpu_taken: bool = False
    min_bid: float = 0
    outbid: bool = False
    """Someone else has its GPU. Unless it is stopped meanwhile, it starts again by itself."""
    interruptions: int = 0
    unpaused_at: datetime | None = None
    back_from_pause: bool = False
    """Its next boot follows an interruption."""
    destroyed_at: datetime | None = None

    @property
    def container_key(self) -> str:
        """Its `CONTAINER_API_KEY`."""
        return f"instance-secret-{self.id}"

    @property
    def disk_dollars_per_hour(self) -> float:
        return self.offer.disk_dollars_per_hour(self.disk_gb)

    @property
    def rates(self) -> tuple[float, float]:
        """What is billed now for GPU and for disk, in USD an hour."""
        if self.destroyed_at or self.offline:
            return 0, 0
        billed = self.actual_status in ("running", "rebooting")
        return self.offer.gpu_dollars_per_hour * billed, self.disk_dollars_per_hour

    @property
    def committed_dollars_per_hour(self) -> float:
        """What it costs once all that was asked for has happened."""
        wanted = self.next_state == "running"
        return self.offer.gpu_dollars_per_hour * wanted + self.disk_dollars_per_hour


class Hosts(Protocol):
    """What runs inside the containers."""

    def started(self, rental: SimulatedRental) -> tuple[Endpoint, ...]:
        """The container came up: first boot, resume or reboot. Gives SSH, direct then proxy."""

    def stopped(self, rental: SimulatedRental) -> None:
        """A container that was up went down, for whatever reason. Its disk stays."""

    def destroyed(self, rental: SimulatedRental) -> None: ...

    def key_attached(self, rental: SimulatedRental, public_key: str) -> None:
        """The key works from here on. It can come before the first boot, and more than once."""

    def logs(self, rental: SimulatedRental) -> str: ...


class EmptyHosts:
    """Containers in which nothing runs, and so nothing answers SSH."""

    def started(self, rental: SimulatedRental) -> tuple[Endpoint, ...]:
        return ()

    def stopped(self, rental: SimulatedRental) -> None:
        pass

    def destroyed(self, rental: SimulatedRental) -> None:
        pass

    def key_attached(self, rental: SimulatedRental, public_key: str) -> None:
        pass

    def logs(self, rental: SimulatedRental) -> str:
        return f"container C.{rental.id} has started {rental.boots} times\n"


@dataclass(frozen=True, slots=True, kw_only=True)
class Timing:
    """In seconds."""

    loading: float | Callable[[Offer], float] = 180
    """From the create to the first boot."""
    starting: float = 45
    """A resume, a reboot, or the return of a host."""
    stopping: float = 45
    resuming: float = 900
    """From the end of an interruption until the worker proves again, `starting` included."""
    log_upload: float = 45
    reply: float = 0
    """From acting on a call to answering it."""

    def loading_of(self, offer: Offer) -> float:
        return self.loading(offer) if callable(self.loading) else self.loading
