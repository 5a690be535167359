"""The admission webhook: the TLS server in front of kopf's handler, and that handler's work.

kopf's own server closes its listener to load a certificate, and a write that arrives in that gap
is not reviewed. This one changes its certificate while it listens.
"""

import asyncio
import logging
import ssl
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

import kopf
from aiohttp import web
from prometheus_client import CollectorRegistry, Histogram
from pydantic import ValidationError

from provingfleet.api.base import GROUP, VERSION, Model, Resource
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.api.kinds import KINDS
from provingfleet.clients.cluster import ClusterError
from provingfleet.clients.vast import VastError
from provingfleet.controllers.fleet.review import AdmissionResponse
from provingfleet.policy.admission import Refusal
from provingfleet.policy.admission.refusal import AdmissionRule
from provingfleet.policy.history.authors import next_generation
from provingfleet.runtime.http import serve_app

log = logging.getLogger(__name__)

Review = Callable[[VastInstance | None, VastInstance | None], Awaitable[AdmissionResponse]]
Witness = Callable[[Resource | None, Resource | None, str, Refusal | None], Awaitable[None]]

CANARY_NAME = "provingfleet-admission-canary"
CANARY = Refusal(
    403, AdmissionRule.CANARY, "the operator tests its webhook with this name. Choose another."
)
SCALE = "scale"
MAX_BYTES = 2 * 1024 * 1024
MAX_REVIEWS = 256
_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 4)
_RESOURCE = {"group": GROUP, "version": VERSION, "resource": VastInstance.plural}
_RESOURCES = [_RESOURCE | {"resource": each.plural} for each in KINDS]
_NOT_REVIEWED = AdmissionResponse(
    warning="The operator could not judge this edit now. It will before it acts: see the"
    " condition Admitted."
)


class _Request(Model):
    uid: str
    namespace: str = ""
    sub_resource: str | None = None
    operation: str = ""
    resource: dict[str, str] = _RESOURCE
    user_info: dict[str, Any] = {}
    dry_run: bool = False
    object: dict[str, Any] | None = None
    old_object: dict[str, Any] | None = None


class _AdmissionReview(Model):
    request: _Request


class Webhook:
    """kopf's `settings.admission.server`.

    An edit that cannot be reviewed in time is allowed with a warning. That is safe, because the
    controllers apply the same rules again before they act.
    """

    def __init__(self, namespace: str, registry: CollectorRegistry, seconds: float = 4) -> None:
        self.certified = False
        self.attached = asyncio.Event()
        """Set once kopf takes requests."""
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

    async def __call__(self, fn: kopf.WebhookFn) -> AsyncIterator[kopf.WebhookClientConfig]:
        self._call_handlers = fn
        self.attached.set()
        yield {}  # The chart holds the webhook's address, so kopf has none to publish.
        await asyncio.Future()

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
        for path in ("/admit", "/admit/history"):
            app.router.add_post(path, self._admit)
        async with serve_app(app, address, port, self._tls):
            yield

    async def _admit(self, http: web.Request) -> web.Response:
        if self._places.locked():
            raise web.HTTPServiceUnavailable(text=f"more than {MAX_REVIEWS} reviews at once")
        async with self._places:
            with self._latency.time():
                deadline = asyncio.get_running_loop().time() + self._seconds
                request = await _read(http, deadline)
                return web.json_response(await self._respond(request, deadline))

    async def _respond(self, request: _Request, deadline: float) -> Mapping[str, Any]:
        if request.namespace != self._namespace or request.sub_resource not in (None, SCALE):
            return _allow(request.uid)
        if request.resource not in _RESOURCES:
            return _allow(request.uid)
        review: Any = {"request": request.model_dump(by_alias=True)}
        try:
            async with asyncio.timeout_at(deadline):
                return await self._call_handlers(review)
        except TimeoutError:
            log.warning("An edit was allowed without a review, which took too long.")
            return _allow(request.uid, warnings=[_NOT_REVIEWED.warning])


async def review_edit(
    review: Review, old_body: Mapping[str, Any] | None, new_body: Mapping[str, Any] | None
) -> AdmissionResponse:
    """Never raises: kopf would deny the edit, and show the error's text to the user."""
    try:
        old = _instance(old_body)
    except ValidationError:
        return _NOT_REVIEWED  # It must stay possible to mend or delete such an object.
    try:
        new = _instance(new_body)
    except ValidationError as error:
        fault = error.errors()[0]
        field = ".".join(map(str, fault["loc"]))
        return AdmissionResponse(
            Refusal(422, AdmissionRule.INVALID, f"{field}: {fault['msg']}. Correct that field.")
        )
    if new and not old and new.name == CANARY_NAME:
        return AdmissionResponse(CANARY)
    try:
        return await review(old, new)
    except Exception as error:
        expected = isinstance(error, TimeoutError | ClusterError | VastError)
        log.warning("An edit was allowed without a review: %r", error, exc_info=not expected)
        return _NOT_REVIEWED


async def witness_write(
    memo: Any, kind: type[Resource], call: Mapping[str, Any], refusal: Refusal | None = None
) -> None:
    """Tell the history who writes. `call` is what kopf passes a handler. It never raises."""
    user = call["userinfo"].get("username")
    if call["dryrun"] or not isinstance(user, str):
        return
    try:
        bodies = call["old"], call["new"]
        old, new = (None if each is None else kind.model_validate(dict(each)) for each in bodies)
        witness: Witness = memo.process.witness
        await witness(old, new, user, refusal)
    except Exception as error:
        unexpected = not isinstance(error, ValidationError)
        log.warning("The user of a write was not recorded: %s", type(error), exc_info=unexpected)


async def witness_scale(memo: Any, call: Mapping[str, Any]) -> None:
    """The same for `kubectl scale`, which shows the webhook a Scale in place of the fleet."""
    before, after = (call[each].get("spec", {}).get("replicas", 0) for each in ("old", "new"))
    fleet = None
    if before != after:
        with suppress(ClusterError):  # The cache may be a generation behind.
            fleet = await memo.process.store.refresh(ProvingFleet, call["name"])
    if fleet:
        scaled = fleet.but(metadata=fleet.metadata.but(generation=next_generation(fleet)))
        bodies = {"old": fleet.to_json(), "new": scaled.to_json()}
        await witness_write(memo, ProvingFleet, {**call, **bodies})


async def _read(http: web.Request, deadline: float) -> _Request:
    try:
        async with asyncio.timeout_at(deadline):
            return _AdmissionReview.model_validate_json(await http.read()).request
    except TimeoutError:
        raise web.HTTPRequestTimeout from None
    except ValidationError:
        raise web.HTTPBadRequest(text="send an AdmissionReview with a request") from None


def _instance(body: Mapping[str, Any] | None) -> VastInstance | None:
    return None if body is None else VastInstance.model_validate(dict(body))


def _allow(uid: str, **more: Any) -> dict[str, Any]:
    response = {"uid": uid, "allowed": True, **more}
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
