"""Reaching the cluster, vast.ai and Curio's database from a person's own machine.

Each client is imported when it is first needed, so that help and completion stay quick.
"""

import os
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import CurioSource, FleetSpec
from provingfleet.api.vast import Offer
from provingfleet.cli.output import CommandError
from provingfleet.clients.clock import SystemClock
from provingfleet.clients.cluster import Cluster
from provingfleet.policy.market import offers
from provingfleet.policy.market.paging import Search
from provingfleet.policy.market.rates import MachineStats

if TYPE_CHECKING:
    from provingfleet.clients.kubernetes.client import KubernetesCluster
    from provingfleet.clients.vast import Vast

Namespace = Annotated[
    str | None, typer.Option("--namespace", "-n", help="The fleets' namespace.", show_default=False)
]
KubeContext = Annotated[
    str | None, typer.Option("--context", help="The kubeconfig context.", show_default=False)
]
Kubeconfig = Annotated[
    str | None, typer.Option("--kubeconfig", help="The kubeconfig file.", show_default=False)
]
ManifestArgument = Annotated[
    Path | None,
    typer.Argument(metavar="FLEET.yaml", help="A ProvingFleet manifest.", show_default=False),
]
ManifestOption = Annotated[
    Path | None,
    typer.Option(
        "--file",
        "--filename",
        "-f",
        metavar="FLEET.yaml",
        help="A manifest, or - for standard input.",
        show_default=False,
    ),
]
FleetInFile = Annotated[
    str | None,
    typer.Option("--fleet", metavar="NAME", help="Only this fleet of a file that has several."),
]
DsnFile = Annotated[
    Path | None,
    typer.Option(
        exists=True,
        dir_okay=False,
        help="A file with the DSN of Curio's database, in place of the fleet's Secret.",
    ),
]
Installation = Annotated[
    str | None,
    typer.Option(
        envvar=["PROVINGFLEET_INSTALLATION", "PROVINGFLEET_NAMESPACE"],
        help="The installation's id in labels: the fleets' namespace, unless you set another.",
    ),
]

# A command cannot go on where it stopped, so it reads further than the operator does at once.
_EXTRA_PAGES = 30

TWO_FACTOR_ADVICE = (
    "The account has two-factor login. Log in to vast.ai's console with your second factor, make"
    " a key in that session, and set VAST_API_KEY or VAST_API_KEY_FILE to it. Do not use the"
    " session key of vast.ai's CLI, which expires."
)


def open_cluster(
    namespace: str | None, kubeconfig: str | None, context: str | None
) -> AbstractAsyncContextManager["KubernetesCluster"]:
    from provingfleet.clients.kubernetes import connect

    return connect(namespace=namespace, kubeconfig=kubeconfig, context=context)


def has_vast_key() -> bool:
    return bool(os.environ.get("VAST_API_KEY") or os.environ.get("VAST_API_KEY_FILE"))


@asynccontextmanager
async def open_vast(scopes: str) -> AsyncIterator["Vast"]:
    """`scopes` names what the command needs of the key."""
    from pydantic import ValidationError

    from provingfleet.clients.vast import AuthError, TwoFactorError, VastError, VastSettings

    advice = f"Set VAST_API_KEY or VAST_API_KEY_FILE to a vast.ai key with {scopes}."
    if not has_vast_key():
        raise CommandError(f"there is no vast.ai key. {advice}")
    try:
        client = VastSettings().client(SystemClock())
    except ValidationError as error:
        fault = error.errors()[0]
        variable = "_".join(map(str, ("VAST", *fault["loc"]))).upper()
        raise CommandError(f"correct {variable}: {fault['msg']}") from None
    try:
        yield client
    except TwoFactorError as error:
        raise CommandError(f"vast.ai refused the key ({error}). {TWO_FACTOR_ADVICE}") from None
    except AuthError as error:
        raise CommandError(f"vast.ai refused the key ({error}). {advice}") from None
    except VastError as error:
        raise CommandError(f"vast.ai: {error}") from None
    finally:
        await client.aclose()


async def search_market(
    vast: "Vast", spec: FleetSpec, stats: MachineStats | None = None
) -> list[Offer]:
    """Search as the operator does, past the offers that are unfit or that `stats` bars."""
    from provingfleet.clients.vast import RejectedError, UnavailableError

    now = SystemClock().now()
    known = stats or MachineStats((), now)
    search = Search(
        spec,
        lambda offer: offers.is_usable(offer, spec, known, now),
        barred=known.avoided | known.failed,
        extra_pages=_EXTRA_PAGES,
    )
    while query := search.query:
        try:
            search.take(await vast.search(query, for_launch=False))
        except (RejectedError, UnavailableError):
            if search.on_first_page:
                raise
            search.refused()
    return list(search.found.values())


def either_file(argument: Path | None, option: Path | None) -> Path:
    """The manifest of a command that takes it as an argument or with -f."""
    if (argument and option) or not (path := argument or option):
        raise typer.BadParameter("give one manifest, as FLEET.yaml or with -f")
    return path


def read_manifests(path: Path, name: str | None = None) -> list[ProvingFleet]:
    from provingfleet.api.manifest import ManifestError, load_fleets

    try:
        return load_fleets(path, name)
    except ManifestError as error:
        raise CommandError(str(error)) from None


def read_manifest(path: Path, name: str | None = None) -> ProvingFleet:
    from provingfleet.api.manifest import ManifestError, load_fleet

    try:
        return load_fleet(path, name)
    except ManifestError as error:
        raise CommandError(str(error)) from None


def read_dsn_file(file: Path) -> str:
    return file.read_text("utf-8-sig", errors="replace").strip()


async def read_dsn(source: CurioSource, cluster: Cluster | None) -> str:
    ref = source.dsn_secret_ref
    secret = await cluster.read_secret(ref.name) if cluster else None
    if secret is None or ref.key not in secret:
        raise CommandError(
            f"there is no key {ref.key} in a Secret {ref.name}. Create it, or pass --dsn-file."
        )
    return secret[ref.key].strip()
