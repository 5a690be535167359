"""Reading the history, and running the plugin's reports, in virtual time."""

import contextlib
import io
import json
from datetime import date
from types import SimpleNamespace
from unittest.mock import patch

from provingfleet.api.history import HistoryPage
from provingfleet.cli.plugin import bill
from provingfleet.cli.plugin.session import Session
from provingfleet.clients.cluster import RefusedError
from provingfleet.clients.history import read_history
from provingfleet.clients.vast import VastClient


async def records(scene, *kinds):
    """The pages hold no key twice, which a reader would hide."""
    pages = await scene.cluster.list(HistoryPage)
    keys = [each.key for page in pages for each in page.spec.records]
    assert len(keys) == len(set(keys))
    found = await read_history(scene.cluster, date.min)
    return [each for each in found if not kinds or each.kind in kinds]


def session_of(scene, output="text"):
    session = Session(SimpleNamespace(parent=None, params={"output": output}))
    session.now, session._cluster = scene.now, scene.cluster
    return session


async def report(scene, command, output="json", **options):
    """What a command of the plugin prints."""

    @contextlib.asynccontextmanager
    async def open_vast(_):
        vast = scene.vast
        client = VastClient(
            vast.URL, lambda: vast.api_key, scene.world.clock, transport=vast.transport()
        )
        yield client
        await client.aclose()

    if "output" in command.command.__annotations__:
        options["output"] = output
    with (
        patch.object(bill, "open_vast", open_vast),
        contextlib.redirect_stdout(io.StringIO()) as out,
    ):
        await command.command(session_of(scene, output), **options)
    return json.loads(out.getvalue()) if output == "json" else out.getvalue()


async def by_user(scene, user, obj, write):
    """Await a write of `obj`, which the webhook hears of as this user's."""
    usual = scene.cluster.admission

    async def admit(old, new):
        if (type(new or old), (new or old).name) != (type(obj), obj.name):
            await usual(old, new)
            return
        manager = scene.replicas[-1].manager
        is_instance = obj.kind == "VastInstance"
        refusal = (await manager.review(old, new)).refusal if is_instance else None
        scene.cluster.admission = usual
        await manager.witness(old, new, user, refusal)
        if refusal:
            raise RefusedError(refusal.code, str(refusal))

    scene.cluster.admission = admit
    return await write
