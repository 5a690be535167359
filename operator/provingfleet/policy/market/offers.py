"""Which offers a fleet may rent, and in what order."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from provingfleet.api.fleet_spec import FleetSpec, OfferFilters
from provingfleet.api.grant import Quote
from provingfleet.api.units import nominal_gigabytes, to_bytes
from provingfleet.api.vast import Offer, OfferQuery
from provingfleet.policy.cost import costs, hope
from provingfleet.policy.market import hardware
from provingfleet.policy.market.filter_names import gpu_key, listed_name
from provingfleet.policy.market.guesses import RAM_CLASSES, RAM_TOLERANCE
from provingfleet.policy.market.rates import MachineStats

FRESH_FOR = timedelta(minutes=10)
"""How old a search may be when something is rented from it."""

_VRAM_TOLERANCE = 0.93
_SHORTEST_CONTRACT = timedelta(hours=12)
_NOTHING_MEASURED = MachineStats((), datetime.min.replace(tzinfo=UTC))


@dataclass(frozen=True, slots=True)
class Rejection:
    filter: str
    """The field of the fleet that it fails, or else one word for the cause."""
    detail: str


NOT_LISTED = Rejection("notListed", "it is not on the market")
NO_BIDS = Rejection("capacityTypes", "it is a bid, and the fleet does not list Interruptible")


@dataclass(frozen=True, slots=True)
class Ranking:
    """One search, judged for one fleet."""

    searched_at: datetime
    quotes: tuple[Quote, ...]
    """Best $/proof first."""
    rejected: Mapping[str, int]
    gpu_names: frozenset[str] = frozenset()
    """The GPUs of all offers that the search found, rejected ones too."""
    hopes: hope.Hopes = field(default_factory=dict)

    def is_fresh(self, now: datetime) -> bool:
        return is_fresh(self.searched_at, now)


def is_fresh(seen_at: datetime, now: datetime) -> bool:
    """Whether an offer that was listed at that time may still be rented."""
    return abs(now - seen_at) <= FRESH_FOR


def queries(spec: FleetSpec) -> list[OfferQuery]:
    """One search for each class of RAM, since the cheapest rows are seldom the best $/proof."""
    filters = spec.offers
    least = OfferQuery(
        disk_gb=costs.disk_gb(spec),
        min_ram_mb=_min_ram_mb(spec),
        min_gpu_ram_mb=_min_vram_mb(filters),
        min_cores=filters.min_cores,
        min_cuda=hardware.image_cuda(spec),
        min_compute_cap=hardware.least_compute_cap(hardware.image_cuda(spec)),
        cpu_arch=hardware.CPU_ARCH,
        gpu_arch=hardware.GPU_ARCH,
        min_download_mbps=filters.min_download_mbps,
        min_reliability=filters.min_reliability,
        max_dollars_per_hour=filters.max_dollars_per_hour,
        gpu_names=tuple(dict.fromkeys(map(listed_name, filters.gpu_names))),
        countries=tuple(code.upper() for code in filters.countries),
        exclude_countries=tuple(code.upper() for code in filters.exclude_countries),
        verified=filters.verified,
        max_download_dollars_per_gb=filters.max_download_dollars_per_gb,
    )
    sizes = sorted(size * 1024 * RAM_TOLERANCE for size in RAM_CLASSES)
    firm = [least, *(replace(least, min_ram_mb=mb) for mb in sizes if mb > least.min_ram_mb)]
    # A fleet that only bids still needs offers on demand, for an emergency.
    return firm + [replace(each, interruptible=True) for each in firm if filters.allows_bids]


def loose_query(spec: FleetSpec) -> OfferQuery:
    """A search with no filters, since vast.ai's filters have been seen to drop good rows."""
    return OfferQuery(disk_gb=costs.disk_gb(spec), limit=256)


def appraise(
    offer: Offer, spec: FleetSpec, stats: MachineStats, now: datetime, *, short: bool = False
) -> Quote | Rejection:
    """The offer's quote, or the first filter that it fails.

    A quote may be above `maxDollarsPerProof` if the machine is due for a trial. `short` says that
    the fleet lacks capacity, which brings trials forward.
    """
    if rejection := _rejection(offer, spec, stats, now):
        return rejection
    stay, disk = costs.expected_stay(spec), costs.disk_gb(spec)
    if offer.ends_at:
        stay = min(stay, offer.ends_at - now)
    quote = costs.quote(offer, disk, stats, stay, spec.worker)
    if _too_dear(quote, spec) and (
        not stats.due_for_trial(quote.machine_id, quote.ram_gib, now, short=short)
        or _too_dear(costs.quote(offer, disk, _NOTHING_MEASURED, stay, spec.worker), spec)
    ):
        return Rejection("maxDollarsPerProof", f"about ${quote.dollars_per_proof:.4f} a proof")
    return quote


def is_usable(offer: Offer, spec: FleetSpec, stats: MachineStats, now: datetime) -> bool:
    """Whether the planner would rent it, and not merely as a trial."""
    if offer.machine_id in stats.failed:
        return False
    quote = appraise(offer, spec, stats, now)
    return isinstance(quote, Quote) and not _too_dear(quote, spec)


def rank(
    offers: Iterable[Offer],
    spec: FleetSpec,
    stats: MachineStats,
    searched_at: datetime,
    *,
    short: bool = False,
) -> Ranking:
    quotes: list[Quote] = []
    last_resorts: list[Quote] = []
    rejected: Counter[str] = Counter()
    gpu_names: set[str] = set()
    for offer in offers:
        gpu_names.add(offer.gpu_name)
        result = appraise(offer, spec, stats, searched_at, short=short)
        if isinstance(result, Rejection):
            rejected[result.filter] += 1
        elif offer.machine_id in stats.failed:
            rejected["failedRecently"] += 1
            last_resorts += [result] if offer.machine_id in stats.last_resorts else []
        else:
            quotes.append(result)
    if short and not quotes:  # The fault may have been elsewhere, and no other machine can tell.
        quotes = last_resorts
        rejected -= Counter(failedRecently=len(quotes))
    # A trial is the last resort.
    if within := [each for each in quotes if not _too_dear(each, spec)]:
        rejected += Counter(maxDollarsPerProof=len(quotes) - len(within))
        quotes = within
    quotes.sort(key=lambda each: (each.dollars_per_proof, each.offer_id))
    hopes = hope.of_offers(quotes, stats, costs.expected_stay(spec))
    counts = dict(rejected.most_common())
    return Ranking(searched_at, tuple(quotes), counts, frozenset(gpu_names), hopes)


def _too_dear(quote: Quote, spec: FleetSpec) -> bool:
    most = spec.offers.max_dollars_per_proof
    return most is not None and quote.dollars_per_proof > most


def ram_raised_by_tasks(spec: FleetSpec) -> bool:
    """Whether the fleet's tasks need more RAM than its `minRam` asks for."""
    needed = hardware.RAM_GIB_FOR_BOTH_PROOFS * 2**30
    return hardware.needs_both_proofs(spec) and to_bytes(spec.offers.min_ram) < needed


def _min_ram_mb(spec: FleetSpec) -> float:
    if ram_raised_by_tasks(spec):
        return hardware.RAM_GIB_FOR_BOTH_PROOFS * 1024 * RAM_TOLERANCE
    return to_bytes(spec.offers.min_ram) / 2**20 * RAM_TOLERANCE


def _min_vram_mb(filters: OfferFilters) -> float:
    # Cards come in whole gigabytes. Rounding up keeps the tolerance from letting 12 pass for 12.5.
    return math.ceil(nominal_gigabytes(filters.min_vram)) * 1024 * _VRAM_TOLERANCE


def _cannot_run_image(offer: Offer, spec: FleetSpec) -> Rejection | None:
    """A field that the offer leaves out passes, except CUDA if the fleet sets `minCuda`."""
    cuda, capability = hardware.image_cuda(spec), hardware.compute_cap(offer)
    if offer.cpu_arch not in (None, hardware.CPU_ARCH):
        return Rejection("cpuArch", f"its CPU is {offer.cpu_arch}")
    if offer.gpu_arch not in (None, hardware.GPU_ARCH):
        return Rejection("gpuArch", f"its GPU is from {offer.gpu_arch}")
    if offer.cuda < cuda and (offer.cuda or spec.offers.min_cuda):
        return Rejection("minCuda", f"CUDA {offer.cuda:g}")
    if capability and capability < hardware.least_compute_cap(cuda):
        return Rejection("computeCapability", f"compute capability {capability / 100:.1f}")
    return None


def _rejection(
    offer: Offer, spec: FleetSpec, stats: MachineStats, now: datetime
) -> Rejection | None:
    wanted = spec.offers
    disk = costs.disk_gb(spec)
    price = offer.dollars_per_hour(disk)
    where = offer.country or "an unstated country"
    if offer.machine_id in stats.avoided:
        return Rejection("avoid", f"machine {offer.machine_id} is avoided by a VastMachine")
    if offer.interruptible and not wanted.allows_bids:
        return NO_BIDS
    if offer.ram_mb < _min_ram_mb(spec):
        return Rejection("minRam", f"{offer.ram_mb / 1024:.0f}Gi of RAM")
    if offer.gpu_ram_mb < _min_vram_mb(wanted):
        return Rejection("minVram", f"{offer.gpu_ram_mb / 1024:.0f}G of VRAM")
    if offer.disk_gb < disk:
        return Rejection("disk", f"room for {offer.disk_gb:.0f} of {disk} GB")
    if wanted.gpu_names and gpu_key(offer.gpu_name) not in map(gpu_key, wanted.gpu_names):
        return Rejection("gpuNames", f"it has {offer.gpu_name}")
    if wanted.max_dollars_per_hour is not None and price > wanted.max_dollars_per_hour:
        return Rejection("maxDollarsPerHour", f"${price:.2f}/h with its disk")
    if offer.cores < wanted.min_cores:
        return Rejection("minCores", f"{offer.cores:g} cores")
    if rejection := _cannot_run_image(offer, spec):
        return rejection
    if offer.download_mbps < wanted.min_download_mbps:
        return Rejection("minDownloadMbps", f"{offer.download_mbps:.0f} Mbit/s")
    dearest = wanted.max_download_dollars_per_gb
    if dearest is not None and offer.download_dollars_per_gb > dearest:
        return Rejection("maxDownloadDollarsPerGb", f"${offer.download_dollars_per_gb:.4f}/GB")
    if offer.reliability < wanted.min_reliability:
        return Rejection("minReliability", f"reliability {offer.reliability:.3f}")
    if wanted.countries and offer.country not in set(map(str.upper, wanted.countries)):
        return Rejection("countries", f"it is in {where}")
    if offer.country in set(map(str.upper, wanted.exclude_countries)):
        return Rejection("excludeCountries", f"it is in {where}")
    if wanted.verified and not offer.verified:
        return Rejection("verified", "it is not verified")
    if offer.ends_at and offer.ends_at - now < _SHORTEST_CONTRACT:
        return Rejection("contractEndsSoon", "its contract ends within 12 hours")
    return None
