"""What every command of the plugin shares: kubectl's flags, the connection, and look-ups."""

import asyncio
import functools
import inspect
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from contextlib import AsyncExitStack
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from provingfleet.api.base import Resource
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.api.machine import VastMachine
from provingfleet.api.proposal import Proposal
from provingfleet.cli.access import Kubeconfig, KubeContext, Namespace, open_cluster
from provingfleet.cli.liveness import Liveness, read_liveness
from provingfleet.cli.output import CommandError, Format, Output, duration, emit, note, run, say
from provingfleet.cli.plugin.names import bare
from provingfleet.clients.clock import SystemClock
from provingfleet.clients.cluster import ClusterError, ConflictError, R
from provingfleet.policy.history.authors import signed
from provingfleet.policy.history.record import PLUGIN
from provingfleet.policy.market.rates import MachineStats

if TYPE_CHECKING:
    from provingfleet.clients.kubernetes.client import KubernetesCluster

T = TypeVar("T")

_POLL_SECONDS = 0.25
_COMPLETION_SECONDS = 3
_WRITE_ATTEMPTS = 8
_CLOCKS_AGREE = timedelta(seconds=10)


class Session:
    """One run of one command."""

    def __init__(self, ctx: typer.Context) -> None:
        before = ctx.parent.params if ctx.parent else {}
        self._flags = [
            ctx.params.get(name) or before.get(name)
            for name in ("namespace", "kubeconfig", "context")
        ]
        self.output = ctx.params.get("output") or Format.TEXT
        self._clock_error: timedelta | None = None
        self.stack = AsyncExitStack()
        self.warns = False
        """Whether connecting warns of an operator that is not alive."""
        self._cluster: KubernetesCluster | None = None

    def now(self) -> datetime:
        """This computer's time, corrected by the API server's once the operator is looked for."""
        return SystemClock().now() - (self._clock_error or timedelta(0))

    def prefer_namespace(self, namespace: str | None) -> None:
        """Use a manifest's own namespace, as `kubectl apply` does."""
        if namespace and self._flags[0] not in (None, namespace):
            raise CommandError(f"the manifest is for namespace {namespace}. Leave out -n.")
        self._flags[0] = namespace or self._flags[0]

    async def cluster(self) -> "KubernetesCluster":
        if self._cluster is None:
            self._cluster = await self.stack.enter_async_context(open_cluster(*self._flags))
            if self.warns and not (operator := await self.operator()).alive:
                note(f"warning: Operator {operator}")
        return self._cluster

    async def operator(self) -> Liveness:
        cluster = await self.cluster()
        found = await read_liveness(cluster)
        if self._clock_error is None:
            error = SystemClock().now() - cluster.answered_at
            self._clock_error = error if abs(error) > _CLOCKS_AGREE else timedelta(0)
        return found

    def emit(self, data: object, lines: Iterable[str]) -> None:
        emit(self.output, data, lines)

    def show(self, lines: Iterable[str]) -> None:
        """Print context before the result. With JSON output it goes to standard error."""
        (say if self.output == Format.TEXT else note)(*lines)

    async def all(self, kind: type[R]) -> list[R]:
        return sorted(await (await self.cluster()).list(kind), key=lambda each: each.name)

    async def get(self, kind: type[R], name: str) -> R:
        cluster = await self.cluster()
        found = await cluster.get(kind, name)
        if found is None:
            raise CommandError(
                f"there is no {kind.kind} {name} in namespace {cluster.namespace}."
                f" See `kubectl get {kind.plural}`."
            )
        return found

    async def fleets(self, name: str | None) -> list[ProvingFleet]:
        """The named fleet, or all of them. Finding none is an error."""
        found = [await self.get(ProvingFleet, name)] if name else await self.all(ProvingFleet)
        if not found:
            namespace = (await self.cluster()).namespace
            raise CommandError(
                f"there is no ProvingFleet in namespace {namespace}. Apply one, or pass -n."
            )
        return found

    async def fleet(self, name: str | None, otherwise: str = "") -> ProvingFleet:
        first, *others = await self.fleets(name)
        if others:
            names = ", ".join(each.name for each in (first, *others))
            raise CommandError(f"there are several fleets. Name one of: {names}.{otherwise}")
        return first

    async def instance(self, name: str) -> VastInstance:
        """Find an instance by its name, or by the id that vast.ai's console shows."""
        if name.isdecimal():
            for each in await self.all(VastInstance):
                if str(each.vast_id) == name and not each.finished:
                    return each
        return await self.get(VastInstance, name)

    async def stats(self) -> MachineStats:
        return MachineStats(await self.all(VastMachine), self.now())

    async def patch(self, known: R, patch: dict[str, Any]) -> R:
        """Patch, and retry if only the status changed. Someone else's edit is not overwritten."""
        cluster, latest = await self.cluster(), known
        for _ in range(_WRITE_ATTEMPTS):
            try:
                return await cluster.patch(latest, signed(latest, patch, PLUGIN))
            except ConflictError:
                latest = await self.get(type(known), known.name)
            was, now = known.metadata, latest.metadata
            if (was.uid, was.generation) != (now.uid, now.generation):
                break
        raise CommandError(
            f"{known.kind} {known.name} was changed meanwhile, so nothing was written. Look at it,"
            " and run the command again."
        )

    async def wait(self, check: Callable[[], Awaitable[T | None]], timeout: timedelta) -> T | None:
        """Poll until `check` returns something, and return that, or None when the time is up."""
        deadline = self.now() + timeout
        while (found := await check()) is None and self.now() < deadline:
            await asyncio.sleep(_POLL_SECONDS)
        return found


def with_session(command: Callable[..., Coroutine[Any, Any, None]]) -> Callable[..., None]:
    """Turn `async def command(session, ...)` into a command that takes the shared flags too."""

    def shared(
        *,
        ctx: typer.Context,
        output: Output = Format.TEXT,
        namespace: Namespace = None,
        context: KubeContext = None,
        kubeconfig: Kubeconfig = None,
    ) -> None: ...

    _, *own = inspect.signature(command).parameters.values()
    names = [each.name for each in own]
    added = [p for p in inspect.signature(shared).parameters.values() if p.name not in names]

    async def in_session(ctx: typer.Context, values: dict[str, Any]) -> None:
        session = Session(ctx)
        session.warns = True
        async with session.stack:
            await command(session, **{name: values[name] for name in names})

    @functools.wraps(command, assigned=("__name__", "__doc__"))
    def call(ctx: typer.Context, **values: Any) -> None:
        run(in_session(ctx, values))

    call.__dict__["__signature__"] = inspect.Signature([*own, *added])
    call.__annotations__ = {each.name: each.annotation for each in (*own, *added)}
    return call


def names_of(*kinds: type[Resource]) -> Callable[[typer.Context], list[str]]:
    async def fetch(session: Session) -> list[str]:
        async with asyncio.timeout(_COMPLETION_SECONDS), session.stack:
            return [each.name for kind in kinds for each in await session.all(kind)]

    def names(ctx: typer.Context) -> list[str]:
        try:
            return asyncio.run(fetch(Session(ctx)))
        except (ClusterError, TimeoutError):
            return []  # A message would land in the middle of the line that is being typed.

    return names


def _plain(kind: type[Resource]) -> Callable[[str | None], str | None]:
    return lambda text: text and bare(kind, text)


FleetName = Annotated[
    str | None,
    typer.Argument(
        metavar="[FLEET]",
        help="The ProvingFleet, if there are several.",
        autocompletion=names_of(ProvingFleet),
        callback=_plain(ProvingFleet),
        show_default=False,
    ),
]
InstanceName = Annotated[
    str,
    typer.Argument(
        metavar="NAME",
        help="The VastInstance, or its vast.ai id.",
        autocompletion=names_of(VastInstance),
        callback=_plain(VastInstance),
    ),
]
OptionalInstanceName = Annotated[
    str | None,
    typer.Argument(
        metavar="[NAME]",
        help="The VastInstance, or its vast.ai id.",
        autocompletion=names_of(VastInstance),
        callback=_plain(VastInstance),
        show_default=False,
    ),
]
ProposalName = Annotated[
    str,
    typer.Argument(
        metavar="NAME",
        help="The Proposal.",
        autocompletion=names_of(Proposal),
        callback=_plain(Proposal),
    ),
]
Timeout = Annotated[
    timedelta,
    typer.Option(
        parser=duration,
        metavar="DURATION",
        help="How long to wait for the operator.",
        show_default="2m",
    ),
]
TIMEOUT = timedelta(minutes=2)
