"""Which proxy leads to the API server, by the rules of Go's HTTP library, which kubectl uses."""

from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_address, ip_network

from yarl import URL

from provingfleet.clients.kubernetes.schema import LoginError, web_address


def proxy_for(server: URL, proxy_url: str | None, env: Mapping[str, str]) -> URL | None:
    def variable(name: str) -> str:
        return env.get(name) or env.get(name.lower(), "")

    field = "proxy-url"
    if not proxy_url:
        field = f"{server.scheme.upper()}_PROXY"
        proxy_url = variable(field)
        direct = ["localhost", "127.0.0.0/8", "::1", *variable("NO_PROXY").lower().split(",")]
        if not proxy_url or any(_covers(each.strip(), server) for each in direct):
            return None
    proxy = web_address(proxy_url if "://" in proxy_url else f"http://{proxy_url}")
    if proxy is None:
        raise LoginError(
            f"{field} must be an http:// or https:// address. SOCKS is not supported, so forward"
            " the API server's port, or go through `kubectl proxy`"
        )
    return proxy


def _covers(entry: str, server: URL) -> bool:
    host = server.raw_host or ""
    if entry == "*":
        return True
    with suppress(ValueError):
        return ip_address(host) in ip_network(entry, strict=False)
    name = entry.removesuffix(f":{server.port}").strip("[]")
    with suppress(ValueError):
        return str(ip_address(host)) == name
    if name.startswith((".", "*.")):
        return host.endswith(name.removeprefix("*"))
    return bool(name) and f".{host}".endswith(f".{name}")
