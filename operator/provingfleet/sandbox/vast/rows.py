"""Offers and rentals as vast.ai writes them, and its filters over those rows."""

import operator
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from provingfleet.api.vast import Offer
from provingfleet.policy.market import hardware
from provingfleet.sandbox.vast.rental import SimulatedRental

Row = dict[str, Any]

_GPU_FRAC = 0.5
"""Every offer is half a machine, so that a client that mixes up share and whole is found out."""
_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "eq": operator.eq,
    "neq": operator.ne,
    "gt": operator.gt,
    "gte": operator.ge,
    "lt": operator.lt,
    "lte": operator.le,
    "in": lambda value, among: value in among,
    "notin": lambda value, among: value not in among,
}
# Columns that can be searched by, but are not sent as such.
_SEARCHED: dict[str, Callable[[Row], object]] = {
    "verified": lambda row: row["verification"] == "verified",
    "external": lambda row: False,
    "datacenter": lambda row: row["hosting_type"] == 1,
    "geolocation": lambda row: (row["geolocation"] or "")[-2:],
}


@lru_cache(maxsize=4096)
def offer_row(offer: Offer, disk_gb: float) -> Row:
    """Shared between callers: copy it before a change."""
    return _common(offer, disk_gb) | {
        "id": offer.id,
        "ask_contract_id": offer.id,
        "cpu_ram": offer.ram_mb,
        "disk_space": offer.disk_gb,
        "reliability": offer.reliability,
        "gpu_total_ram": offer.gpu_ram_mb * offer.num_gpus,
        "rentable": True,
        "rented": False,
    }


def rental_row(rental: SimulatedRental) -> Row:
    direct, proxy = (*rental.ssh, None, None)[:2]
    mapped = rental.offer.direct_ports != 0 and "ssh_direc" in rental.runtype
    mapping = [{"HostIp": "0.0.0.0", "HostPort": str(direct.port)}] if direct and mapped else None
    row = _common(rental.offer, rental.disk_gb) | {
        "id": rental.id,
        "cpu_ram": rental.offer.ram_mb / _GPU_FRAC,
        "disk_space": rental.disk_gb,
        "disk_usage": -1,
        "disk_util": -1,
        "gpu_util": None,
        "label": rental.label,
        "image_uuid": rental.image,
        "image_runtype": rental.runtype,
        "onstart": rental.onstart,
        "extra_env": list(rental.env.items()),
        "jupyter_token": f"jupyter-secret-{rental.id}",
        "start_date": rental.created_at.timestamp(),
        "actual_status": rental.actual_status,
        "intended_status": rental.intended_status,
        "cur_state": rental.cur_state,
        "next_state": rental.next_state,
        "status_msg": rental.status_msg,
        "public_ipaddr": f"{direct.host}\n" if direct else None,
        "ports": {"22/tcp": mapping} if mapping and rental.up else None,
        "ssh_host": proxy and proxy.host,
        "ssh_port": proxy and proxy.port,
        "min_bid": rental.min_bid or None,
    }
    return row | _outbid(rental) if rental.outbid and rental.next_state == "running" else row


def _outbid(rental: SimulatedRental) -> Row:
    """Two shapes have been reported, and a rental's id decides which it shows."""
    if rental.id % 2:
        return {"intended_status": "stopped", "next_state": "stopped"}
    return {} if rental.offline else {"actual_status": "stopped"}


def with_duration(row: Row, now: float) -> Row:
    return row | {"duration": row["end_date"] and row["end_date"] - now}


def select(rows: list[Row], filters: Row) -> list[Row]:
    for column, conditions in filters.items():
        read = _SEARCHED.get(column) or operator.methodcaller("get", column)
        for name, given in conditions.items():
            test, wanted = _OPERATORS[name], given if column == "label" else _coerced(given)
            rows = [row for row in rows if (value := read(row)) is not None and test(value, wanted)]
    return rows


def ordered(rows: list[Row], order: list[tuple[str, str]]) -> list[Row]:
    rows = sorted(rows, key=operator.itemgetter("id"))
    for column, direction in reversed(order):
        present = [row for row in rows if row.get(column) is not None]
        present.sort(key=operator.itemgetter(column), reverse=direction == "desc")
        rows = present + [row for row in rows if row.get(column) is None]
    return rows


def _coerced(value: object) -> object:
    """The official CLI sends numbers as strings."""
    if isinstance(value, list):
        return [_coerced(each) for each in value]
    try:
        return float(value) if isinstance(value, str) else value
    except ValueError:
        return value


def _common(offer: Offer, disk_gb: float) -> Row:
    return {
        "machine_id": offer.machine_id,
        "host_id": offer.machine_id // 4,
        "gpu_name": offer.gpu_name,
        "num_gpus": offer.num_gpus,
        "gpu_ram": offer.gpu_ram_mb,
        "gpu_frac": _GPU_FRAC,
        "compute_cap": hardware.compute_cap(offer) or 890,
        "cpu_name": offer.cpu_name,
        "cpu_arch": offer.cpu_arch or hardware.CPU_ARCH,
        "gpu_arch": offer.gpu_arch or hardware.GPU_ARCH,
        "cuda_max_good": offer.cuda,
        "cpu_cores": offer.cores / _GPU_FRAC or None,
        "cpu_cores_effective": offer.cores or None,
        "dph_base": offer.gpu_dollars_per_hour,
        "dph_total": offer.dollars_per_hour(disk_gb),
        "storage_cost": offer.storage_dollars_per_gb_month,
        "storage_total_cost": offer.disk_dollars_per_hour(disk_gb),
        "inet_down": offer.download_mbps,
        "inet_up": offer.download_mbps,
        "inet_down_cost": offer.download_dollars_per_gb,
        "inet_up_cost": offer.download_dollars_per_gb,
        "direct_port_count": 64 if offer.direct_ports is None else offer.direct_ports,
        "reliability2": offer.reliability,
        "geolocation": offer.country and f", {offer.country}",
        "verification": "verified" if offer.verified else "unverified",
        "hosting_type": 0,
        "external": None,
        "is_bid": offer.interruptible,
        "min_bid": offer.gpu_dollars_per_hour if offer.interruptible else None,
        "score": None,
        "end_date": offer.ends_at and offer.ends_at.timestamp(),
    }
