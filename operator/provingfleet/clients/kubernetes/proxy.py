"""Which proxy leads to the API server, by the rules of Go's HTTP library, which kubectl uses."""

from collections.abc import Mapping

from yarl import URL

from provingfleet.api.no_proxy import goes_direct
from provingfleet.clients.kubernetes.schema import LoginError, web_address


def proxy_for(server: URL, proxy_url: str | None, env: Mapping[str, str]) -> URL | None:
    def variable(name: str) -> str:
        return env.get(name) or env.get(name.lower(), "")

    field = "proxy-url"
    if not proxy_url:
        field = f"{server.scheme.upper()}_PROXY"
        proxy_url = variable(field)
        if not proxy_url or goes_direct(server.raw_host or "", server.port, variable("NO_PROXY")):
            return None
    proxy = web_address(proxy_url if "://" in proxy_url else f"http://{proxy_url}")
    if proxy is None:
        raise LoginError(
            f"{field} must be an http:// or https:// address. SOCKS is not supported, so forward"
            " the API server's port, or go through `kubectl proxy`"
        )
    return proxy
