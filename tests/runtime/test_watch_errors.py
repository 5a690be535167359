"""An error that the API server sends inside a watch must not end the operator."""

from datetime import timedelta

import kopf
from kopf._cogs.clients import watching

from provingfleet.runtime.watches import Watches
from provingfleet.sandbox.virtual_time import run_virtual


def test_kopf_watches_again_after_an_error_in_the_stream(monkeypatch):
    changed = {"type": "MODIFIED", "object": {"metadata": {"resourceVersion": "7"}}}
    replies = iter([{"type": "ERROR", "object": {"code": 504}}, changed])

    async def stream(**_):
        yield next(replies)

    async def main():
        settings = kopf.OperatorSettings()
        Watches(None, None, timedelta(seconds=1)).configure(settings)
        settings.watching.initial_streaming = True  # It then needs no listing first.
        events = watching.infinite_watch(settings=settings, resource=None, namespace=None)
        assert await anext(events) == changed
        await events.aclose()

    monkeypatch.setattr(watching, "watch_objs", stream)
    monkeypatch.setattr(watching, "continuous_watch", watching.continuous_watch)
    run_virtual(main())
