"""The production client, with a look at the rows behind its answers."""

from provingfleet.api.vast import Endpoint
from provingfleet.clients.vast import VastClient, parse_rental, requests
from provingfleet.clients.vast.replies import Reply
from provingfleet.clients.vast.rows import Row


class TrialVast(VastClient):
    """A whole row can hold secrets, so none may be printed or stored."""

    async def listed_row(self, vast_id: int, label: str) -> Row:
        def read(reply: Reply) -> Row:
            rows = (each for each in reply.require("instances", list) if isinstance(each, dict))
            return next((each for each in rows if each.get("id") == vast_id), {})

        return await self._wire.call("list", "GET", requests.listing_path(label, None), read)

    async def shown_row(self, vast_id: int) -> Row:
        def read(reply: Reply) -> Row:
            return dict(reply.require("instances", dict))

        return await self._wire.call("show", "GET", f"/api/v0/instances/{vast_id}/?owner=me", read)


def direct_endpoints(row: Row) -> tuple[Endpoint, ...]:
    rental = parse_rental(row | {"ssh_host": None})
    return rental.ssh if rental else ()


def proxy_endpoints(row: Row) -> tuple[Endpoint, ...]:
    rental = parse_rental(row | {"ports": None})
    return rental.ssh if rental else ()
