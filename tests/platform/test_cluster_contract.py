"""One contract, held by the real API server and by the cluster in memory."""

import asyncio
import base64
import contextlib

import pytest

from provingfleet.api.base import FINALIZER
from provingfleet.api.diagnosis import Diagnosis
from provingfleet.api.instance import Phase, VastInstance
from provingfleet.clients.clock import SystemClock
from provingfleet.clients.cluster import ConflictError, NotFoundError, RefusedError
from provingfleet.sandbox.memory_cluster import MemoryCluster
from tests.support.platform import resource


@pytest.fixture(params=["real", "memory"])
def store(request, cluster):
    return cluster if request.param == "real" else MemoryCluster(SystemClock(), cluster.namespace)


def instance(name="a", **metadata):
    made = resource(VastInstance, name, fleet="mainnet")
    return made.but(metadata=made.metadata.but(**metadata))


async def test_create_fills_metadata_and_drops_the_status(store):
    wanted = instance(labels={"a": "b"}, annotations={"c": "d"}, finalizers=[FINALIZER])
    made = await store.create(wanted.but(status=wanted.status.but(phase=Phase.READY)))
    seen = made.metadata
    assert (seen.namespace, seen.generation) == (store.namespace, 1)
    assert seen.uid and seen.resource_version and seen.creation_timestamp.microsecond == 0
    assert (seen.labels, seen.annotations, seen.finalizers) == ({"a": "b"}, {"c": "d"}, [FINALIZER])
    assert (made.spec, made.status) == (wanted.spec, wanted.status)
    assert await store.get(VastInstance, "a") == made


async def test_a_list_is_sorted_and_of_one_kind(store):
    made = [await store.create(instance(name)) for name in ("b", "a")]
    await store.create(resource(Diagnosis, "a", instance="a"))
    assert list(await store.list(VastInstance)) == made[::-1]
    assert await store.get(VastInstance, "c") is None


async def test_a_name_is_taken_once(store):
    await store.create(instance())
    for dry_run in (False, True):
        with pytest.raises(ConflictError):
            await store.create(instance(), dry_run=dry_run)


async def test_a_dry_run_stores_nothing(store):
    assert (await store.create(instance(), dry_run=True)).name == "a"
    made = await store.create(instance())
    tried = await store.patch(made, {"spec": {"reason": "Surplus"}}, dry_run=True)
    assert (tried.spec.reason, tried.metadata.generation) == ("Surplus", 2)
    assert await store.get(VastInstance, "a") == made


async def test_only_the_spec_moves_the_generation(store):
    made = await store.create(instance(labels={"kept": "1", "gone": "1"}))
    labelled = await store.patch(made, {"metadata": {"labels": {"gone": None, "new": "1"}}})
    reported = await store.write_status(labelled, made.status.but(gpu="H100"))
    edited = await store.patch(reported, {"spec": {"reason": "Surplus"}})
    steps = (made, labelled, reported, edited)
    assert [each.metadata.generation for each in steps] == [1, 1, 1, 2]
    versions = [int(each.metadata.resource_version) for each in steps]
    assert versions == sorted(set(versions))
    assert (edited.metadata.labels, edited.status.gpu) == ({"kept": "1", "new": "1"}, "H100")


async def test_null_removes_a_field_or_brings_its_default_back(store):
    made = await store.create(instance())
    stopped = await store.patch(made, {"spec": {"state": "Stopped", "reason": "Surplus"}})
    assert (await store.patch(stopped, {"spec": {"state": None, "reason": None}})).spec == made.spec


async def test_a_status_is_replaced_whole_and_apart_from_the_spec(store):
    made = await store.create(instance())
    first = await store.write_status(made, made.status.but(gpu="H100"))
    tampered = first.but(spec=first.spec.but(fleet="other"))
    second = await store.write_status(tampered, made.status.but(message="hello"))
    assert (second.status.gpu, second.status.message, second.spec) == (None, "hello", made.spec)
    assert await store.patch(second, {"status": {"message": "ignored"}}) == second


async def test_a_write_that_changes_nothing_keeps_the_version(store):
    made = await store.create(instance())
    made = await store.write_status(made, made.status.but(gpu="H100"))
    assert await store.write_status(made, made.status) == made
    assert await store.patch(made, {"spec": {"fleet": "mainnet"}}) == made


async def test_of_racing_writes_exactly_one_wins(store):
    made = await store.create(instance())
    writes = [store.write_status(made, made.status.but(gpu=str(n))) for n in range(4)]
    writes += [store.patch(made, {"metadata": {"labels": {"n": str(n)}}}) for n in range(4)]
    results = await asyncio.gather(*writes, return_exceptions=True)
    assert sum(isinstance(each, ConflictError) for each in results) == 7
    assert await store.get(VastInstance, "a") in results


async def test_an_object_that_was_never_read_cannot_be_written(store):
    await store.create(instance())
    with pytest.raises(ConflictError):
        await store.patch(instance(), {"spec": {"reason": "Surplus"}})


async def test_an_invalid_patch_is_refused(store):
    made = await store.create(instance())
    with pytest.raises(RefusedError) as refusal:
        await store.patch(made, {"spec": {"state": "Paused"}})
    assert refusal.value.code == 422


async def test_a_deleted_object_is_gone_for_every_call(store):
    made = await store.create(instance())
    await store.delete(made)
    await store.delete(made)
    with pytest.raises(NotFoundError):
        await store.patch(made, {"spec": {"reason": "Surplus"}})
    with pytest.raises(NotFoundError):
        await store.write_status(made, made.status)


async def test_a_namesake_is_safe_from_calls_on_its_predecessor(store):
    old = await store.create(instance())
    await store.delete(old)
    new = await store.create(instance())
    await store.delete(old)
    with pytest.raises(ConflictError):
        await store.write_status(old, old.status.but(gpu="H100"))
    assert await store.get(VastInstance, "a") == new


async def test_a_finalizer_holds_a_deletion(store):
    made = await store.create(instance(finalizers=[FINALIZER]))
    await store.delete(made)
    held = await store.get(VastInstance, "a")
    assert held.deleting and held.metadata.generation == 2
    await store.delete(held)
    with pytest.raises(RefusedError):
        await store.patch(held, {"metadata": {"finalizers": [FINALIZER, "example.com/late"]}})
    held = await store.write_status(held, held.status.but(phase=Phase.DESTROYED))
    last = await store.patch(held, {"metadata": {"finalizers": []}})
    assert last.deleting and last.metadata.finalizers == []
    assert await store.get(VastInstance, "a") is None


async def test_changes_are_heard_in_order(store):
    async with contextlib.AsyncExitStack() as stack:
        if isinstance(store, MemoryCluster):
            heard = asyncio.Queue()
            store.subscribe(lambda *change: heard.put_nowait(change))
            hear = heard.get
        else:
            watch = await stack.enter_async_context(contextlib.aclosing(store.watch(VastInstance)))
            hear = watch.__anext__
        made = await store.create(instance())
        assert await hear() == ("changed", made)
        edited = await store.patch(made, {"spec": {"reason": "Surplus"}})
        await store.delete(edited)
        assert await hear() == ("changed", edited)
        change, gone = await hear()
        assert (change, gone.metadata.uid) == ("deleted", made.metadata.uid)


async def test_secrets_and_config_maps_are_read_as_text(store):
    data = {"key": "pässword\n"}
    if isinstance(store, MemoryCluster):
        store.secrets["a"] = store.config_maps["a"] = data
    else:
        encoded = {"key": base64.b64encode(data["key"].encode()).decode()}
        for plural, stored in (("secrets", encoded), ("configmaps", data)):
            body = {"metadata": {"name": "a"}, "data": stored}
            await store.request("POST", f"/api/v1/namespaces/{store.namespace}/{plural}", body=body)
    assert await store.read_secret("a") == await store.read_config_map("a") == data
    assert await store.read_secret("b") is await store.read_config_map("b") is None


async def test_an_event_names_its_object(store):
    await store.record_event(await store.create(instance()), "Refused", "why", warning=True)
    if isinstance(store, MemoryCluster):
        seen = [(e.name, e.reason, e.message, e.warning) for e in store.events]
    else:
        events = await store.request("GET", f"/api/v1/namespaces/{store.namespace}/events")
        seen = [
            (e["involvedObject"]["name"], e["reason"], e["message"], e["type"] == "Warning")
            for e in events["items"]
        ]
    assert seen == [("a", "Refused", "why", True)]
