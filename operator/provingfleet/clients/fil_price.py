"""The price of FIL that a fleet's spec gives or points to."""

import re

from provingfleet.api.revenue import DECIMAL_PATTERN, RevenueSpec
from provingfleet.clients.cluster import Cluster

_WHERE = "spec.revenue.dollarsPerFilFrom"


class PriceError(Exception):
    """The text says what to change."""


async def read_price(cluster: Cluster, spec: RevenueSpec) -> str:
    """Dollars for one FIL, as decimal digits."""
    if spec.dollars_per_fil_from is None:
        return spec.price or "0"
    reference = spec.dollars_per_fil_from.config_map_key_ref
    name, data = reference.name, await cluster.read_config_map(reference.name)
    if data is None:
        raise PriceError(f"{_WHERE}: there is no ConfigMap {name}. Create it.")
    if reference.key not in data:
        raise PriceError(f"{_WHERE}: ConfigMap {name} has no key {reference.key}. Add it.")
    price = data[reference.key].strip()
    if not re.fullmatch(DECIMAL_PATTERN, price):
        raise PriceError(f"{_WHERE}: write the price in ConfigMap {name} as a number such as 2.35.")
    return price
