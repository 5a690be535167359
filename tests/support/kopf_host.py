"""The operator's real handlers under kopf, around one part instead of a whole process."""

import asyncio
from contextlib import asynccontextmanager
from datetime import timedelta
from functools import partial
from types import SimpleNamespace

import kopf
from kopf._cogs.structs import references
from kopf._core.engines import admission, indexing
from kopf._core.reactor import inventory
from prometheus_client import CollectorRegistry

from provingfleet.api.base import GROUP, VERSION
from provingfleet.runtime import handlers
from provingfleet.runtime.watches import Watches
from provingfleet.runtime.webhook import Webhook


@asynccontextmanager
async def watching(cluster, store, seconds):
    """Nothing is loaded, so that only kopf's watches can fill the store."""
    watches = Watches(cluster, None, timedelta(seconds=seconds))
    registry, settings = kopf.OperatorRegistry(), kopf.OperatorSettings()
    registry._watching = kopf.get_default_registry()._watching
    kopf.on.login(registry=registry)(handlers.login)
    watches.configure(settings)
    memo = kopf.Memo(process=SimpleNamespace(watches=watches, store=store))
    stop = asyncio.Event()
    hosted = {"registry": registry, "settings": settings, "memo": memo, "stop_flag": stop}
    task = asyncio.create_task(kopf.operator(namespaces=[cluster.namespace], **hosted))
    try:
        yield watches
    finally:
        stop.set()
        await task


async def _unheard(*_):
    pass


def webhook_with(review, namespace, **limits):
    """A `Webhook` that passes requests through kopf to the handler, which calls `review`."""
    insights = references.Insights()
    insights.webhook_resources.add(references.Resource(GROUP, VERSION, "vastinstances"))
    webhook = Webhook(namespace, CollectorRegistry(), **limits)
    webhook._call_handlers = partial(
        admission.serve_admission_request,
        settings=kopf.OperatorSettings(),
        registry=kopf.get_default_registry(),
        insights=insights,
        memories=inventory.ResourceMemories(),
        memobase=kopf.Memo(process=SimpleNamespace(review=review, witness=_unheard)),
        indices=indexing.OperatorIndexers().indices,
    )
    return webhook
