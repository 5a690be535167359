"""The admission webhook.

It is plain aiohttp because kopf's server closes its listener to load a certificate, and a write
that arrives in that gap is not judged.
"""

import asyncio
import logging
import ssl
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

from aiohttp import web
from prometheus_client import CollectorRegistry, Histogram
from pydantic import ValidationError

from provingfleet.api.base import Model
from provingfleet.api.instance import VastInstance
from provingfleet.clients.cluster import ClusterError
from provingfleet.clients.vast import VastError
from provingfleet.controllers.fleet.review import AdmissionResponse
from provingfleet.policy.admission import Refusal
from provingfleet.policy.admission.refusal import AdmissionRule
from provingfleet.runtime.http import serve_app

log = logging.getLogger(__name__)

Review = Callable[[VastInstance | None, VastInstance | None], Awaitable[AdmissionResponse]]

CANARY_NAME = "provingfleet-admission-canary"
CANARY = Refusal(
    403, AdmissionRule.CANARY, "the operator tests its webhook with this name. Choose another."
)
MAX_BYTES = 2 * 1024 * 1024
MAX_REVIEWS = 256
_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 4)
_UNJUDGED = AdmissionResponse(
    warning="The operator could not judge this edit now. It will before it acts: see the"
    " condition Admitted."
)


class _Request(Model):
    uid: str
    namespace: str = ""
    sub_resource: str = ""
    object: dict[str, Any] | None = None
    old_object: dict[str, Any] | None = None


class _AdmissionReview(Model):
    request: _Request


class Webhook:
    """What cannot be judged in time is let through with a warning, for the second gate to judge."""

    def __init__(
        self, review: Review, namespace: str, registry: CollectorRegistry, seconds: float = 4
    ) -> None:
        self.certified = False
        self._review = review
        self._namespace = namespace
        self._seconds = seconds
        self._places = asyncio.Semaphore(MAX_REVIEWS)
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._latency = Histogram(
            "provingfleet_admission_seconds",
            "Time that the webhook took to answer.",
            buckets=_BUCKETS,
            registry=registry,
        )

    def present(self, certificate: bytes, key: bytes) -> None:
        """Use this certificate from the next handshake on. Open connections are kept."""
        with tempfile.NamedTemporaryFile() as file:  # OpenSSL takes a key from a file alone.
            file.write(certificate + key)
            file.flush()
            self._tls.load_cert_chain(file.name)
        self.certified = True

    @asynccontextmanager
    async def serve(self, address: str, port: int) -> AsyncIterator[None]:
        app = web.Application(client_max_size=MAX_BYTES)
        app.router.add_post("/admit", self._admit)
        async with serve_app(app, address, port, self._tls):
            yield

    async def _admit(self, http: web.Request) -> web.Response:
        if self._places.locked():
            raise web.HTTPServiceUnavailable(text=f"more than {MAX_REVIEWS} reviews at once")
        async with self._places:
            with self._latency.time():
                deadline = asyncio.get_running_loop().time() + self._seconds
                request = await _read(http, deadline)
                try:
                    async with asyncio.timeout_at(deadline):
                        answer = await self._judge(request)
                except (TimeoutError, ClusterError, VastError) as error:
                    log.warning("An edit was let through unjudged: %r", error)
                    answer = _UNJUDGED
                return web.json_response(_reply(request.uid, answer))

    async def _judge(self, request: _Request) -> AdmissionResponse:
        if request.namespace != self._namespace or request.sub_resource:
            return AdmissionResponse()
        try:
            old = _instance(request.old_object)
        except ValidationError:
            return _UNJUDGED  # It must stay possible to mend or delete such an object.
        try:
            new = _instance(request.object)
        except ValidationError as error:
            fault = error.errors()[0]
            field = ".".join(map(str, fault["loc"]))
            return AdmissionResponse(
                Refusal(422, AdmissionRule.INVALID, f"{field}: {fault['msg']}. Correct that field.")
            )
        if new and not old and new.name == CANARY_NAME:
            return AdmissionResponse(CANARY)
        return await self._review(old, new)


async def _read(http: web.Request, deadline: float) -> _Request:
    try:
        async with asyncio.timeout_at(deadline):
            return _AdmissionReview.model_validate_json(await http.read()).request
    except TimeoutError:
        raise web.HTTPRequestTimeout from None
    except ValidationError:
        raise web.HTTPBadRequest(text="send an AdmissionReview with a request") from None


def _instance(body: dict[str, Any] | None) -> VastInstance | None:
    return None if body is None else VastInstance.model_validate(body)


def _reply(uid: str, answer: AdmissionResponse) -> dict[str, Any]:
    response: dict[str, Any] = {"uid": uid, "allowed": answer.refusal is None}
    if answer.refusal:
        response["status"] = {"code": answer.refusal.code, "message": str(answer.refusal)}
    if answer.warning:
        response["warnings"] = [answer.warning]
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
