"""kopf feeding the store, from the real API server."""

import asyncio
from contextlib import suppress
from urllib.parse import urlsplit

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.clients.kubernetes import connect
from provingfleet.controllers.framework.store import Store
from provingfleet.runtime.watches import take_event
from provingfleet.sandbox.processes import LOOPBACK
from tests.support.fleets import make_fleet
from tests.support.kopf_host import watching
from tests.support.waiting import eventually


def event(name, version, spec, what="MODIFIED"):
    metadata = {"name": name, "uid": name, "resourceVersion": str(version)}
    return {"type": what, "object": {"metadata": metadata, "spec": spec}}


def test_an_unreadable_object_stops_no_other_and_can_be_deleted(caplog):
    store, unreadable = Store(None), {"holdUntil": "soon"}
    take_event(store, VastInstance, event("bad", 1, {"fleet": "mainnet"}))
    take_event(store, VastInstance, event("bad", 2, unreadable))
    take_event(store, VastInstance, event("good", 3, {"fleet": "mainnet"}))
    assert "VastInstance bad: spec.holdUntil" in caplog.text
    take_event(store, VastInstance, event("bad", 4, unreadable, "DELETED"))
    assert [each.name for each in store.of(VastInstance, "mainnet")] == ["good"]


def test_a_version_that_the_store_has_is_not_parsed(caplog):
    store = Store(None)
    take_event(store, VastInstance, event("one", 1, {"fleet": "mainnet"}))
    take_event(store, VastInstance, event("one", 1, {"holdUntil": "soon"}))
    assert not caplog.text


class Relay:
    """Passes bytes to the API server. A connection that is stalled stays open and silent."""

    def __init__(self, port):
        self.port, self.flowing = port, set()

    async def serve(self, reader, writer):
        self.flowing.add(writer)
        far_reader, far_writer = await asyncio.open_connection(LOOPBACK, self.port)

        async def copy(source, sink):
            with suppress(OSError):
                while data := await source.read(65536):
                    if writer in self.flowing:
                        sink.write(data)
            if writer in self.flowing:
                sink.close()

        try:
            with suppress(asyncio.CancelledError):
                await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))
        finally:
            writer.close()
            far_writer.close()


async def test_a_stalled_watch_heals_and_kopf_writes_nothing(control_plane, cluster, tmp_path):
    relay = Relay(urlsplit(control_plane.url).port)
    server = await asyncio.start_server(relay.serve, LOOPBACK, 0)
    url = f"https://{LOOPBACK}:{server.sockets[0].getsockname()[1]}"
    kubeconfig = tmp_path / "kubeconfig"
    kubeconfig.write_text(control_plane.kubeconfig.read_text().replace(control_plane.url, url))
    async with connect(cluster.namespace, kubeconfig) as relayed:
        store = Store(relayed)
        async with watching(relayed, store, 1) as watches:
            first = await cluster.create(make_fleet(name="first"))
            await eventually(lambda: store.get(ProvingFleet, "first"))
            second = await cluster.create(make_fleet(name="second"))
            await eventually(lambda: store.get(ProvingFleet, "second"))
            relay.flowing.clear()
            await cluster.delete(second)
            await eventually(lambda: not store.get(ProvingFleet, "second"), timeout=120)
            assert await cluster.list(ProvingFleet) == [first]
            assert watches.healthy()
            server.close()


async def test_a_restart_makes_kopf_list_again(cluster):
    await cluster.create(make_fleet(name="first"))
    store = Store(cluster)
    async with watching(cluster, store, 600) as watches:
        await eventually(lambda: store.get(ProvingFleet, "first") and len(watches._streams) == 5)
        store._objects.clear()  # Only a listing shows an unchanged object again.
        watches.restart()
        await eventually(lambda: store.get(ProvingFleet, "first"))
