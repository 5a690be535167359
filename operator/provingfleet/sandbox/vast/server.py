"""The simulator on a loopback port, with its books and faults under /sandbox/."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict

from aiohttp import web
from pydantic import validate_call

from provingfleet.runtime.http import serve_app
from provingfleet.sandbox.processes import LOOPBACK
from provingfleet.sandbox.vast.books import Bill
from provingfleet.sandbox.vast.messages import LOST, Request, Response, refusal, reply
from provingfleet.sandbox.vast.simulator import SimulatedVast


@asynccontextmanager
async def serve(simulator: SimulatedVast, port: int = 0) -> AsyncIterator[str]:
    """Gives the value for VAST_URL."""

    async def handle(incoming: web.Request) -> web.StreamResponse:
        key, content = incoming.headers.get("Authorization"), await incoming.read()
        request = Request(incoming.method, url, incoming.raw_path, key, content)
        if incoming.path.startswith("/sandbox/"):
            response = _control(simulator, incoming.path.removeprefix("/sandbox/"), request)
        else:
            response = await simulator.handle(request)
        if response is LOST:
            if incoming.transport:
                incoming.transport.abort()
            return web.Response()
        return web.Response(status=response.status, body=response.content, headers=response.headers)

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", handle)
    async with serve_app(app, LOOPBACK, port) as bound:
        url = f"http://{LOOPBACK}:{bound}"
        yield url


def _control(simulator: SimulatedVast, name: str, request: Request) -> Response:
    if (request.method, name) == ("GET", "books"):
        return reply(_books(simulator))
    controls = simulator.controls()
    if request.method != "POST" or name not in controls:
        usage = f"GET /sandbox/books, or POST to /sandbox/ and one of: {', '.join(controls)}"
        return refusal(404, "no_such_control", usage)
    try:
        return reply({"success": True, "result": validate_call(controls[name])(**request.json())})
    except ValueError as error:
        return refusal(400, "invalid_args", str(error))
    except KeyError as error:
        return refusal(404, "no_such_instance", f"vast_id: there is no rental {error}")


def _books(simulator: SimulatedVast) -> dict[str, object]:
    return {
        "credit": simulator.books.credit,
        "dollars_per_hour": simulator.dollars_per_hour(),
        "committed_dollars_per_hour": simulator.committed_dollars_per_hour(),
        "spent": _bill(simulator.books.bill()),
        "calls": simulator.calls,
        "rentals": [
            {
                "id": each.id,
                "label": each.label,
                "offer_id": each.offer.id,
                "machine_id": each.offer.machine_id,
                "status": "destroyed" if each.destroyed_at else each.actual_status,
                "foreign": each.foreign,
                "dollars_per_hour": sum(each.rates),
                "spent": _bill(simulator.books.bill(each.id)),
            }
            for each in simulator.all_rentals.values()
        ],
        "journal": [asdict(each) | {"at": each.at.isoformat()} for each in simulator.journal],
    }


def _bill(bill: Bill) -> dict[str, float]:
    return asdict(bill) | {"total": bill.total}
