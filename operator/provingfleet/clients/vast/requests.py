"""The bodies and queries that vast.ai is sent."""

import json
from datetime import datetime
from functools import lru_cache
from urllib.parse import urlencode

from provingfleet.api.vast import LEAST_BID, MOST_BID, OfferQuery, RentalRequest
from provingfleet.clients.vast.errors import RejectedError
from provingfleet.clients.vast.rows import RENTAL_COLUMNS, Row

PAGE_SIZE = 25
"""The most that vast.ai lists at once."""


def search_body(query: OfferQuery) -> Row:
    filters: dict[str, Row] = {
        "rentable": {"eq": True},
        "rented": {"eq": False},
        "external": {"eq": False},
        "disk_space": {"gte": query.disk_gb},
    }
    optional = (
        # A filter on `id` matches nothing.
        ("ask_contract_id", "eq", query.offer_id),
        ("cpu_ram", "gte", query.min_ram_mb),
        ("gpu_ram", "gte", query.min_gpu_ram_mb),
        ("cpu_cores_effective", "gte", query.min_cores),
        ("cuda_max_good", "gte", query.min_cuda),
        # The CUDA filter has dropped good offers when it came without this one.
        ("compute_cap", "gte", query.min_compute_cap or (query.min_cuda and 600)),
        ("cpu_arch", "eq", query.cpu_arch),
        ("gpu_arch", "eq", query.gpu_arch),
        ("inet_down", "gte", query.min_download_mbps),
        ("reliability", "gte", query.min_reliability),
        ("dph_total", "lte", query.max_dollars_per_hour),
        ("dph_total", "gte", query.min_dollars_per_hour),
        ("machine_id", "notin", query.exclude_machines),
        ("gpu_name", "in", query.gpu_names),
        ("geolocation", "in", query.countries),
        ("geolocation", "notin", query.exclude_countries),
        ("verified", "eq", query.verified),
    )
    for column, operator, value in optional:
        if value:
            filters.setdefault(column, {})[operator] = value
    if query.max_download_dollars_per_gb is not None:  # A price of 0 is a filter too.
        filters["inet_down_cost"] = {"lte": query.max_download_dollars_per_gb}
    return filters | {
        "type": "bid" if query.interruptible else "on-demand",
        "order": [["dph_total", "asc"]],
        "limit": query.limit,
        "allocated_storage": query.disk_gb,
    }


def create_body(request: RentalRequest) -> Row:
    return {
        "client_id": "me",
        "image": request.image,
        "image_login": request.image_login,
        "disk": request.disk_gb,
        "label": request.label,
        "onstart": request.onstart,
        # The official CLI's spelling. The proxy serves a host that has no direct port.
        "runtype": "ssh_direc ssh_proxy",
        "user": "root",
        # Otherwise a GPU that was just taken gives a stopped rental, which bills for its disk.
        "cancel_unavail": True,
    } | ({} if request.bid is None else bid_body(request.bid))


def bid_body(dollars_per_hour: float) -> Row:
    """Never a null price, which asks vast.ai to bid whatever wins."""
    if not LEAST_BID <= dollars_per_hour <= MOST_BID:
        raise RejectedError(f"a bid must be from ${LEAST_BID} to ${MOST_BID} an hour")
    return {"client_id": "me", "price": dollars_per_hour}


@lru_cache(maxsize=256)
def listing_path(label: str | None, token: str | None, named_columns: bool = True) -> str:
    # In order of id, a rental that is made during the walk cannot push another off a page.
    return _page(
        "/api/v1/instances/",
        token,
        select_filters={} if label is None else {"label": {"eq": label}},
        select_cols=RENTAL_COLUMNS if named_columns else ["*"],
        order_by=[{"col": "id", "dir": "asc"}],
        limit=PAGE_SIZE,
    )


def charges_path(start: datetime, end: datetime, token: str | None) -> str:
    days = {"gte": int(start.timestamp()), "lte": int(end.timestamp())}
    filters = {"day": days, "type": {"in": ["instance"]}}
    return _page("/api/v0/charges/", token, select_filters=filters, limit=500)


def _page(path: str, token: str | None, **values: object) -> str:
    query = {name: json.dumps(value, separators=(",", ":")) for name, value in values.items()}
    return f"{path}?{urlencode(query | ({'after_token': token} if token else {}))}"
