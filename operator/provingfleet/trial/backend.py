"""The checks of mode Cuzk: the gateway's way to cuzk, by each of a rental's routes."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial

from provingfleet.api.worker import SshTarget
from provingfleet.clients.ssh import generate_key, public_key
from provingfleet.trial import judging
from provingfleet.trial.gateway_key import GatewayKey
from provingfleet.trial.guest import Guest, authorize
from provingfleet.trial.results import Finding, not_checked, passed
from provingfleet.trial.vast import TrialVast, direct_endpoints, proxy_endpoints
from provingfleet.trial.waiting import GaveUpError, persist

_ANSWER = timedelta(minutes=3)
DIRECT, PROXY = "the direct port", "vast.ai's proxy"


class Backend:
    def __init__(
        self, vast: TrialVast, guest: Guest, vast_id: int, key_for: Callable[[str], GatewayKey]
    ) -> None:
        private = generate_key()
        self.public_key = public_key(private)
        self._key = key_for(private)
        self._vast = vast
        self._guest = guest
        self._id = vast_id
        self._working: list[str] = []

    async def restricted_key(self, route: str) -> Finding:
        routes = await self._routes()
        if route not in routes:
            return not_checked("vast.ai gives this rental no such address")
        any_route = SshTarget(sum((each.endpoints for each in routes.values()), ()), None)
        await persist(lambda: authorize(self._guest, any_route, self.public_key), _ANSWER)
        rights = await persist(lambda: self._key.rights(routes[route]), _ANSWER)
        if rights.opens_cuzk:
            self._working.append(route)
        return judging.restricted_key(rights)

    async def status(self) -> Finding:
        routes = {name: to for name, to in (await self._routes()).items() if name in self._working}
        if not routes:
            return not_checked("the gateway's key opens cuzk's port by no route")
        for name, target in routes.items():
            try:
                await persist(partial(self._key.status, target), _ANSWER)
            except GaveUpError as error:
                raise GaveUpError(f"by {name}: {error}") from None
        return passed(f"cuzk answers the gateway's gRPC call by {' and by '.join(routes)}")

    async def _routes(self) -> dict[str, SshTarget]:
        row = await persist(lambda: self._vast.shown_row(self._id), _ANSWER)
        found = {DIRECT: direct_endpoints(row), PROXY: proxy_endpoints(row)}
        pin = self._guest.host_keys[-1]
        return {name: SshTarget(ends, pin) for name, ends in found.items() if ends}
