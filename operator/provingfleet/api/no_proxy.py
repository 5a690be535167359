"""NO_PROXY by the rules of Go's HTTP library, which kubectl and Curio both use."""

from contextlib import suppress
from ipaddress import ip_address, ip_network


def goes_direct(host: str, port: int | None, no_proxy: str) -> bool:
    """Whether a request passes by any proxy. One for loopback always does."""
    entries = ["localhost", "127.0.0.0/8", "::1", *no_proxy.lower().split(",")]
    return any(_covers(each.strip(), host, port) for each in entries)


def _covers(entry: str, host: str, port: int | None) -> bool:
    if entry == "*":
        return True
    with suppress(ValueError):
        return ip_address(host) in ip_network(entry, strict=False)
    name = entry.removesuffix(f":{port}").strip("[]")
    with suppress(ValueError):
        return str(ip_address(host)) == name
    if name.startswith((".", "*.")):
        return host.endswith(name.removeprefix("*"))
    return bool(name) and f".{host}".endswith(f".{name}")
