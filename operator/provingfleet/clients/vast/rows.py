"""vast.ai's rows as dataclasses. Any field can be null, of another type, or written by a host."""

import math
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from provingfleet.api.text import one_line, redact
from provingfleet.api.vast import (
    HOURS_PER_MONTH,
    LEAST_BID,
    MOST_BID,
    Charge,
    Endpoint,
    Offer,
    Rental,
)

Row = dict[str, Any]

LARGEST_ID = 2**53
LARGEST_NUMBER = 1e11
"""Fits any size in MB, and any time in seconds that a `datetime` can hold."""
NAME_LENGTH = 64
MESSAGE_LENGTH = 500
LABEL_LENGTH = 1024

RENTAL_COLUMNS = (
    *("id", "machine_id", "label", "image_uuid", "start_date", "end_date"),
    *("actual_status", "intended_status", "cur_state", "next_state", "status_msg"),
    *("gpu_name", "num_gpus", "gpu_ram", "gpu_frac", "cpu_ram", "cpu_cores_effective"),
    *("disk_space", "dph_base", "dph_total", "storage_cost", "inet_down", "inet_down_cost"),
    *("reliability2", "cuda_max_good", "geolocation", "verification"),
    *("public_ipaddr", "ports", "ssh_host", "ssh_port", "image_runtype"),
    *("is_bid", "min_bid"),
)
"""What a listing names: nothing that can hold a secret, or that changes by the second."""

_HOST = re.compile(r"[A-Za-z0-9:][A-Za-z0-9.:-]{0,252}")
_COUNTRY = re.compile(r"(?:^|,)\s*([A-Za-z]{2})$")
_CHARGE_SOURCE = re.compile(r"instance-([0-9]{1,15})")


def number(value: object, least: float = 0) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return None
    try:
        parsed = float(value)
    except (ValueError, OverflowError):
        return None
    return parsed if least <= parsed <= LARGEST_NUMBER else None


def identifier(value: object) -> int | None:
    if isinstance(value, str) and re.fullmatch(r"[0-9]{1,16}", value):
        value = int(value)
    return value if type(value) is int and 0 < value <= LARGEST_ID else None


def amount(value: object) -> float | None:
    """Money that can be negative."""
    return number(value, least=-LARGEST_NUMBER)


def is_bid(row: Row) -> bool:
    return row.get("is_bid") is True or row.get("rental_type") == "bid"


def parse_offer(row: object, *, interruptible: bool = False) -> Offer | None:
    """None unless the row can be rented in that way, and says what that gets and costs."""
    if not isinstance(row, dict) or row.get("rentable") is False or is_bid(row) > interruptible:
        return None
    listed = _listed(row)
    needed = ("id", "machine_id", "gpu_name", "num_gpus", "gpu_ram_mb", "gpu_dollars_per_hour")
    prices = (number(row.get(name)) for name in ("storage_cost", "inet_down_cost"))
    if not all(listed[name] for name in needed) or None in prices:
        return None
    if interruptible:
        least = _as_bid(max(listed["gpu_dollars_per_hour"], number(row.get("min_bid")) or 0))
        if least > MOST_BID:
            return None
        listed["gpu_dollars_per_hour"] = least
    ports = number(row.get("direct_port_count"))
    return Offer(
        **listed,
        interruptible=interruptible,
        compute_cap=int(number(row.get("compute_cap")) or 0) or None,
        cpu_name=_text(row.get("cpu_name")),
        cpu_arch=_text(row.get("cpu_arch")),
        gpu_arch=_text(row.get("gpu_arch")),
        direct_ports=None if ports is None else int(ports),
    )


def parse_rental(row: object) -> Rental | None:
    """None only if the row has no id: whatever else is odd about it, it is being billed."""
    if not isinstance(row, dict) or not identifier(row.get("id")):
        return None
    listed = _listed(row)
    # Unlike an offer, a rental gives the RAM of the whole machine.
    listed["ram_mb"] *= min(number(row.get("gpu_frac")) or 1, 1)
    if not listed["gpu_dollars_per_hour"]:
        disk = listed["storage_dollars_per_gb_month"] * listed["disk_gb"] / HOURS_PER_MONTH
        listed["gpu_dollars_per_hour"] = max((number(row.get("dph_total")) or 0) - disk, 0)
    return Rental(
        **listed,
        label=_text(row.get("label"), LABEL_LENGTH),
        image=_text(row.get("image_uuid"), LABEL_LENGTH),
        actual_status=_text(row.get("actual_status")),
        intended_status=_text(row.get("intended_status")),
        cur_state=_text(row.get("cur_state")),
        next_state=_text(row.get("next_state")),
        status_message=_message(row.get("status_msg")),
        created_at=_time(row.get("start_date")),
        ssh=_ssh(row),
        interruptible=is_bid(row),
        min_bid=_as_bid(least) if (least := number(row.get("min_bid"))) else 0,
    )


def _as_bid(dollars: float) -> float:
    """To the four places that prices are kept in. Rounded down, it would lose."""
    return max(LEAST_BID, math.ceil(round(dollars * 1e4, 6)) / 1e4)


def parse_charges(rows: Iterable[object]) -> list[Charge]:
    """One sum for each rental, which can have a row for each day. Other charges are left out."""
    charges: dict[int, Charge] = {}
    for row in rows:
        if not isinstance(row, dict):
            continue
        if not (source := _CHARGE_SOURCE.fullmatch(_text(row.get("source")) or "")):
            continue
        vast_id = int(source[1])
        part = Charge(
            vast_id=vast_id,
            label=_text(_object(row.get("metadata")).get("label"), LABEL_LENGTH),
            gpu=_items(row, "gpu"),
            disk=_items(row, "disk"),
            traffic=_items(row, "bwd", "bwu"),
            total=amount(row.get("amount")) or 0,
            start=_time(row.get("start")),
            end=_time(row.get("end")),
        )
        so_far = charges.get(vast_id) or Charge(
            vast_id=vast_id, label=None, gpu=0, disk=0, traffic=0, total=0
        )
        charges[vast_id] = Charge(
            vast_id=vast_id,
            label=part.label or so_far.label,
            gpu=so_far.gpu + part.gpu,
            disk=so_far.disk + part.disk,
            traffic=so_far.traffic + part.traffic,
            total=so_far.total + part.total,
            rows=(*so_far.rows, part),
        )
    return list(charges.values())


def _items(row: Row, *types: str) -> float:
    items = _objects(row.get("items"))
    return sum(amount(item.get("amount")) or 0 for item in items if item.get("type") in types)


def _listed(row: Row) -> dict[str, Any]:
    def quantity(name: str) -> float:
        return number(row.get(name)) or 0

    country = _COUNTRY.search(_text(row.get("geolocation"), MESSAGE_LENGTH) or "")
    return {
        "id": identifier(row.get("id")),
        "machine_id": identifier(row.get("machine_id")) or 0,
        "gpu_name": _text(row.get("gpu_name")) or "",
        "num_gpus": int(quantity("num_gpus")),
        "gpu_ram_mb": quantity("gpu_ram"),
        "ram_mb": quantity("cpu_ram"),
        "cores": quantity("cpu_cores_effective"),
        "disk_gb": quantity("disk_space"),
        "gpu_dollars_per_hour": quantity("dph_base"),
        "storage_dollars_per_gb_month": quantity("storage_cost"),
        "download_mbps": quantity("inet_down"),
        "download_dollars_per_gb": quantity("inet_down_cost"),
        "reliability": min(quantity("reliability2") or quantity("reliability"), 1),
        "cuda": quantity("cuda_max_good"),
        "country": country[1].upper() if country else None,
        "verified": row.get("verification") == "verified",
        "ends_at": _time(row.get("end_date")),
    }


def _ssh(row: Row) -> tuple[Endpoint, ...]:
    mappings = _objects(_object(row.get("ports")).get("22/tcp"))
    direct = identifier(mappings[0].get("HostPort")) if mappings else None
    proxy = identifier(row.get("ssh_port"))
    if proxy and "jupyter" in (_text(row.get("image_runtype")) or ""):
        proxy += 1
    candidates = (row.get("public_ipaddr"), direct), (row.get("ssh_host"), proxy)
    return tuple(
        Endpoint(host.strip(), port)
        for host, port in candidates
        if isinstance(host, str) and _HOST.fullmatch(host.strip()) and port and port < 2**16
    )


def _text(value: object, limit: int = NAME_LENGTH) -> str | None:
    return one_line(value[: 4 * limit], limit) or None if isinstance(value, str) else None


def _message(value: object) -> str:
    """The output of Docker on the host, which can quote a login."""
    return one_line(redact(_text(value, 2 * MESSAGE_LENGTH) or ""), MESSAGE_LENGTH)


def _time(value: object) -> datetime | None:
    seconds = number(value)
    return datetime.fromtimestamp(seconds, UTC) if seconds else None


def _object(value: object) -> Row:
    return value if isinstance(value, dict) else {}


def _objects(value: object) -> list[Row]:
    return [_object(each) for each in value] if isinstance(value, list) else []
