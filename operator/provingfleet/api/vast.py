"""vast.ai's offers, rentals and account, reduced to the fields that are safe to keep.

Memory is in MB as vast.ai reports it, disk in GB, and money in USD.
"""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

HOURS_PER_MONTH = 720
LEAST_BID, MOST_BID = 0.001, 128
"""What vast.ai takes as a bid, in dollars an hour."""


class OfferKey(NamedTuple):
    """One slice has the same id on demand and as a bid."""

    id: int
    interruptible: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Listed:
    """What an offer and a rental both say. RAM and cores are the renter's share."""

    id: int
    machine_id: int
    gpu_name: str
    num_gpus: int
    gpu_ram_mb: float
    ram_mb: float
    cores: float
    disk_gb: float
    """For an offer, the most disk that may be rented; for a rental, the disk that it has."""
    gpu_dollars_per_hour: float
    storage_dollars_per_gb_month: float
    download_mbps: float = 0
    download_dollars_per_gb: float = 0
    reliability: float = 0
    cuda: float = 0
    country: str | None = None
    verified: bool = False
    ends_at: datetime | None = None
    interruptible: bool = False
    """It is a bid. The GPU price of such an offer is the least that may be bid."""

    def disk_dollars_per_hour(self, disk_gb: float) -> float:
        return self.storage_dollars_per_gb_month * disk_gb / HOURS_PER_MONTH

    def dollars_per_hour(self, disk_gb: float) -> float:
        """The running price. vast.ai's `dph_total` includes whatever disk the search assumed."""
        return self.gpu_dollars_per_hour + self.disk_dollars_per_hour(disk_gb)


@dataclass(frozen=True, slots=True, kw_only=True)
class Offer(Listed):
    """A slice of a machine that can be rented. What its row leaves out is None."""

    compute_cap: int | None = None
    """The GPU's compute capability times 100."""
    cpu_name: str | None = None
    cpu_arch: str | None = None
    gpu_arch: str | None = None
    direct_ports: int | None = None
    """With 0, SSH goes through vast.ai's proxy alone."""

    @property
    def key(self) -> OfferKey:
        return OfferKey(self.id, self.interruptible)


@dataclass(frozen=True, slots=True)
class Endpoint:
    host: str
    port: int


class RentalState(StrEnum):
    """What vast.ai's several status fields say together."""

    RUNNING = "Running"
    LOADING = "Loading"
    """On its way up or down, or in a status that this code does not know."""
    EXITED = "Exited"
    """Its container has ended, though the rental is not at rest."""
    OFFLINE = "Offline"
    """vast.ai has lost contact with the host."""
    STOPPED = "Stopped"
    """At rest, with no start queued."""
    STOPPED_OFFLINE = "StoppedOffline"
    """Both Stopped and Offline."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Rental(Listed):
    """An instance of the account. A number that vast.ai left out is 0."""

    label: str | None = None
    image: str | None = None
    actual_status: str | None = None
    intended_status: str | None = None
    cur_state: str | None = None
    next_state: str | None = None
    status_message: str = ""
    created_at: datetime | None = None
    ssh: tuple[Endpoint, ...] = ()
    """The direct mapping of port 22 if there is one, then the proxy."""
    min_bid: float = 0
    """The least that may now be bid for its GPUs."""

    @property
    def state(self) -> RentalState:
        if self.actual_status == "running":
            return RentalState.RUNNING
        offline = self.actual_status in ("offline", "unknown")
        # A frozen container keeps its GPU, and a queued start may take one at any time.
        at_rest = self.next_state != "running" and self.actual_status != "frozen"
        if self.intended_status == "stopped" and at_rest:
            return RentalState.STOPPED_OFFLINE if offline else RentalState.STOPPED
        if offline:
            return RentalState.OFFLINE
        return RentalState.EXITED if self.actual_status == "exited" else RentalState.LOADING

    @property
    def running(self) -> bool:
        return self.state == RentalState.RUNNING

    @property
    def stopped(self) -> bool:
        """At rest, with no start queued: only the disk is billed."""
        return self.state in (RentalState.STOPPED, RentalState.STOPPED_OFFLINE)

    @property
    def offline(self) -> bool:
        return self.state in (RentalState.OFFLINE, RentalState.STOPPED_OFFLINE)

    @property
    def looks_outbid(self) -> bool:
        """Reports differ: like any stop, or meant to run and shown as stopped."""
        queued = (self.actual_status, self.cur_state) == ("exited", "stopped")
        return self.state == RentalState.STOPPED or self.actual_status == "stopped" or queued

    @property
    def has_gpu(self) -> bool:
        """Whether it should run and has been given its GPU, whatever its container does."""
        return self.intended_status == "running" and self.cur_state == "running"


def reports_outage(vast_status: str | None) -> bool:
    """Whether a stored `actual_status` says that the host is down. "unknown" does not."""
    return vast_status == "offline"


@dataclass(frozen=True, slots=True, kw_only=True)
class OfferQuery:
    """A search for offers of one type, cheapest first. The server may get any filter wrong."""

    disk_gb: float
    limit: int = 64
    interruptible: bool = False
    offer_id: int | None = None
    min_ram_mb: float = 0
    min_gpu_ram_mb: float = 0
    min_cores: float = 0
    min_cuda: float = 0
    min_compute_cap: int = 0
    cpu_arch: str | None = None
    gpu_arch: str | None = None
    min_download_mbps: float = 0
    min_reliability: float = 0
    max_dollars_per_hour: float | None = None
    gpu_names: tuple[str, ...] = ()
    countries: tuple[str, ...] = ()
    exclude_countries: tuple[str, ...] = ()
    verified: bool = False
    max_download_dollars_per_gb: float | None = None
    min_dollars_per_hour: float = 0
    exclude_machines: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class RentalRequest:
    """A request to rent. It has no `env`, since vast.ai would return that in clear text."""

    offer_id: int
    label: str
    image: str
    disk_gb: float
    onstart: str
    image_login: str | None = field(default=None, repr=False)
    bid: float | None = None
    """Dollars an hour for all its GPUs. None rents on demand."""


@dataclass(frozen=True, slots=True)
class Account:
    id: int
    credit: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Charge:
    """What one rental cost over a period."""

    vast_id: int
    label: str | None
    gpu: float
    disk: float
    traffic: float
    total: float
    rows: tuple["Charge", ...] = field(default=(), compare=False)
    """The rows of vast.ai's that it is the sum of."""
    start: datetime | None = None
    """Of a row: the time that it covers begins here, and ends before `end`."""
    end: datetime | None = None
