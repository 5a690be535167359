"""Whether what was seen bears out an assumption."""

from collections.abc import Mapping
from dataclasses import fields

from provingfleet.api.fleet_spec import WorkerMode
from provingfleet.api.vast import Charge, Rental
from provingfleet.api.worker import WorkerPhase, WorkerReport
from provingfleet.clients.vast.rows import RENTAL_COLUMNS, Row, number
from provingfleet.policy.verdicts.thresholds import SLOW_SHARE
from provingfleet.trial.budget import Choice
from provingfleet.trial.gateway_key import Rights
from provingfleet.trial.results import Finding, failed, judged, not_checked, passed

PROGRAMS = {
    WorkerMode.CURIO: ("curio", "cuzk", "cuzk-bench", "nvidia-smi"),
    WorkerMode.CUZK: ("cuzk", "cuzk-bench", "aria2c", "nvidia-smi"),
}

_AFTER_THE_DOWNLOAD = (WorkerPhase.BENCHMARKING, WorkerPhase.STARTING, WorkerPhase.RUNNING)
_LEAST_SHARE = 0.9
_PRICE_TOLERANCE = 1.01
_ROUNDING_DOLLARS = 0.002


def will_not_boot(rental: Rental) -> bool:
    refused = "OCI runtime create failed" in rental.status_message and not rental.running
    return refused or rental.stopped


def as_offered(choice: Choice, rental: Rental) -> Finding:
    offer, price = choice.offer, rental.dollars_per_hour(rental.disk_gb)
    offered_price = choice.prices.hourly

    def near(got: float, offered: float) -> bool:
        return offered * _LEAST_SHARE <= got <= offered / _LEAST_SHARE

    pairs = (
        ("GPU", rental.gpu_name, offer.gpu_name, rental.gpu_name == offer.gpu_name),
        ("GPUs", rental.num_gpus, offer.num_gpus, rental.num_gpus == offer.num_gpus),
        ("MB of RAM", round(rental.ram_mb), round(offer.ram_mb), near(rental.ram_mb, offer.ram_mb)),
        ("cores", rental.cores, offer.cores, near(rental.cores, offer.cores)),
        ("GB of disk", rental.disk_gb, choice.disk_gb, rental.disk_gb >= choice.disk_gb - 1),
        (
            "$/h",
            round(price, 3),
            round(offered_price, 3),
            0 < price <= offered_price * _PRICE_TOLERANCE,
        ),
    )
    if wrong := [f"{name}: {got}, not {wanted}" for name, got, wanted, ok in pairs if not ok]:
        return failed("; ".join(wrong))
    return passed("the GPU, RAM, cores, disk and price are those of the offer")


def listing(listed: Rental | None, shown: Rental, listed_row: Row, shown_row: Row) -> Finding:
    """`listed` is what the operator would act on. The rows are as vast.ai sent them."""
    if listed is None:
        return failed("the listing does not have the rental")
    null = [
        name
        for name in RENTAL_COLUMNS
        if listed_row.get(name) is None and shown_row.get(name) is not None
    ]
    columns = f"columns that are null in the listing alone: {', '.join(null) or 'none'}"
    differing = [
        each.name
        for each in fields(Rental)
        if each.name != "status_message" and getattr(listed, each.name) != getattr(shown, each.name)
    ]
    if differing:
        return failed(f"the listing and show differ in {', '.join(differing)}; {columns}")
    return passed(f"the listing and show agree; {columns}")


def programs(facts: Mapping[str, str], mode: WorkerMode = WorkerMode.CURIO) -> Finding:
    """A program's fact is its exit status, and then the first line that it printed."""
    if mode not in facts.get("modes", WorkerMode.CURIO).split():
        return failed(f"the image is too old for mode {mode}: rebuild it from this release")
    names = PROGRAMS[mode]
    broken = [
        f"{name} exited with {facts[name]}" if name in facts else f"{name} was not reported"
        for name in names
        if facts.get(name, "").partition(" ")[0] != "0"
    ]
    return failed("; ".join(broken)) if broken else passed(f"{', '.join(names)} all run")


def restricted_key(rights: Rights) -> Finding:
    if rights.more:
        return failed(f"the gateway's key may also {', '.join(rights.more)}")
    if not rights.opens_cuzk:
        return failed("the gateway's key logs in, but sshd forbids the forward to cuzk's port")
    return passed(
        "the gateway's key may open cuzk's port; a command and other forwards are refused"
    )


def memory(facts: Mapping[str, str], share_mb: float) -> Finding:
    host, limit = (number(facts.get(name)) for name in ("host-memory-mib", "memory-limit-mib"))
    if not host or limit is None or not share_mb:
        return not_checked("the container or vast.ai gives no figure")
    return _share(limit / 1024, host / 1024, share_mb / 1024, "GiB")


def cores(facts: Mapping[str, str], share: float) -> Finding:
    host, quota = (number(facts.get(name)) for name in ("host-cores", "core-quota"))
    if not host or quota is None or not share:
        return not_checked("the container or vast.ai gives no figure")
    return _share(quota, host, share, "cores")


def _share(limit: float, host: float, share: float, unit: str) -> Finding:
    """More than the share does no harm, since the worker keeps to the share."""
    seen = f"a limit of {limit:.0f} {unit}" if limit else "no limit"
    detail = f"{share:.0f} {unit} rented; the container has {seen}, and sees {host:.0f}"
    return judged(min(limit or host, host) >= share * _LEAST_SHARE, detail)


def host_key(before: set[str], after: str) -> Finding:
    if len(before) > 1:
        return failed("the rental showed several host keys before it was stopped")
    if after in before:
        return passed("it is the same at each login, and after the resume")
    return passed("it changed across the resume, which is when the operator takes a new one")


def has_downloaded(report: WorkerReport) -> bool:
    """A short benchmark can begin and end between two probes."""
    ended = report.proofs_per_hour or report.error.startswith("the benchmark failed")
    return bool(ended) or report.phase in _AFTER_THE_DOWNLOAD


def download(gb: float, seconds: float, offered_mbps: float) -> Finding:
    mbps = gb * 8000 / max(seconds, 1)
    return passed(
        f"{gb:.0f} GB in {seconds / 60:.0f} min, or {mbps:.0f} Mbit/s;"
        f" the offer says {offered_mbps:.0f}"
    )


def rate(measured: float, estimate: float) -> Finding:
    detail = f"{measured:.0f} proofs/h; the estimate was {estimate:.0f}"
    return judged(measured >= estimate * SLOW_SHARE, detail)


def charges(charge: Charge | None, least: float, most: float) -> Finding:
    if charge is None:
        return failed("vast.ai's charges do not have the rental")
    return judged(
        least * _LEAST_SHARE - _ROUNDING_DOLLARS <= charge.total <= most + _ROUNDING_DOLLARS,
        f"${charge.total:.3f} (GPU ${charge.gpu:.3f}, disk ${charge.disk:.3f},"
        f" traffic ${charge.traffic:.3f}); expected ${least:.3f} to ${most:.3f}",
    )
