"""Runs OpenSSH's client against a rental, trusting only the host key that the operator pinned."""

import asyncio
import base64
import os
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Annotated

import typer

from provingfleet.api.instance import SshAddress, VastInstance
from provingfleet.api.worker import SSH_SECRET, SSH_SECRET_KEY
from provingfleet.cli.output import CommandError, Format, note
from provingfleet.cli.plugin.remote.relay import Sink, relay
from provingfleet.cli.plugin.session import Session
from provingfleet.clients.cluster import NotFoundError, RefusedError

Identity = Annotated[
    Path | None,
    typer.Option(
        "--identity",
        "-i",
        exists=True,
        dir_okay=False,
        resolve_path=True,
        help="A private key that the rental admits. By default the operator's, from its Secret.",
    ),
]

_CONNECT_SECONDS = 3
_LOGIN_SECONDS = 15
_SSH_FAILED = 255
_KEY, _KNOWN_HOSTS, _ALIAS = "key", "known_hosts", "rental"
# The user's own configuration is not read, since it may forward an agent or a port to the host.
_OPTIONS = (
    *("StrictHostKeyChecking=yes", f"HostKeyAlias={_ALIAS}", f"UserKnownHostsFile={_KNOWN_HOSTS}"),
    *(f"GlobalKnownHostsFile={os.devnull}", "UpdateHostKeys=no", "CheckHostIP=no"),
    *("PreferredAuthentications=publickey", "IdentitiesOnly=yes", "ForwardAgent=no"),
    *(f"ConnectTimeout={_LOGIN_SECONDS}", "ServerAliveInterval=15", "LogLevel=ERROR"),
)


async def reachable(session: Session, name: str) -> VastInstance:
    if session.output != Format.TEXT:
        raise typer.BadParameter("this prints only text. See `diagnose -o json`.", param_hint="-o")
    instance = await session.instance(name)
    status, name = instance.status, instance.name
    if instance.finished:
        raise CommandError(
            f"{name} is {status.phase}. Its Diagnoses hold the ends of its logs: see"
            " `kubectl get diag`."
        )
    if instance.spec.fleet is None:
        raise CommandError(f"{name} is in no fleet, so the operator keeps no host key for it.")
    if status.host_key is None:
        raise CommandError(
            f"the operator has not reached {name} yet, so no host key is pinned for it. `kubectl"
            f" proving diagnose {name} --full` shows vast.ai's log of its container."
        )
    if status.inactive_since and not status.ssh:
        raise CommandError(f"{name} is {status.phase}, and its container does not run.")
    if not status.ssh:
        raise CommandError(f"{name} has no status.ssh. Upgrade the operator and its CRDs.")
    return instance


async def run(
    session: Session,
    instance: VastInstance,
    identity: Path | None,
    words: Sequence[str],
    sinks: tuple[Sink, Sink] | None,
    flags: Sequence[str] = (),
) -> int:
    """Return ssh's status. `sinks` take its output and its errors. None gives it the terminal."""
    key = None if identity else await _operators_key(session, instance)
    address = await _open_address(instance)
    pipe = asyncio.subprocess.PIPE if sinks else None
    async with _folder(instance, key) as folder:
        try:
            process = await asyncio.create_subprocess_exec(
                *("ssh", "-F", os.devnull, *(f"-o{each}" for each in _OPTIONS), *flags),
                *("-i", identity or _KEY, "-l", "root", "-p", str(address.port)),
                *("--", address.host, *words),
                cwd=folder,
                env=os.environ | ({"TERM": "dumb"} if sinks else {}),
                stdout=pipe,
                stderr=pipe,
            )
        except FileNotFoundError:
            raise CommandError("there is no `ssh` on PATH. Install OpenSSH's client.") from None
        try:
            if sinks and process.stdout and process.stderr:
                await asyncio.gather(*map(relay, (process.stdout, process.stderr), sinks))
            code = await process.wait()
        finally:
            with suppress(ProcessLookupError):
                process.terminate()
            await process.communicate()
    if code == _SSH_FAILED:
        note(_after_a_failure(instance))
    return code


def _after_a_failure(instance: VastInstance) -> str:
    if instance.status.host_key_may_change:
        return (
            "Its container has just started, and may have a new host key. Try again when the"
            " operator has pinned that."
        )
    return (
        "Only the host key in status.hostKey is accepted. `kubectl proving diagnose"
        f" {instance.name}` shows whether the operator gets in."
    )


async def _operators_key(session: Session, instance: VastInstance) -> str:
    cluster = await session.cluster()
    home = (await session.operator()).home or cluster.namespace
    try:
        secret = await cluster.request("GET", f"/api/v1/namespaces/{home}/secrets/{SSH_SECRET}")
        return base64.b64decode(secret["data"][SSH_SECRET_KEY]).decode(errors="replace")
    except (NotFoundError, RefusedError, KeyError) as error:
        why = "you may not read" if isinstance(error, RefusedError) else "there is no key in"
        raise CommandError(
            f"{why} the operator's Secret {home}/{SSH_SECRET}. Pass -i with a key that the rental"
            f" admits. `kubectl proving diagnose {instance.name} --full` needs no key, and shows"
            " the ends of the logs."
        ) from None


async def _open_address(instance: VastInstance) -> SshAddress:
    """It is chosen before ssh runs, so that a command is never sent twice."""
    for each in instance.status.ssh or ():
        with suppress(OSError, ValueError, OverflowError):
            async with asyncio.timeout(_CONNECT_SECONDS):
                _, writer = await asyncio.open_connection(each.host, each.port)
            writer.close()
            return each
    tried = " or ".join(f"{each.host}:{each.port}" for each in instance.status.ssh or ())
    raise CommandError(
        f"{instance.name} does not answer this computer at {tried}. `kubectl proving diagnose"
        f" {instance.name} --full` has the operator look."
    )


@asynccontextmanager
async def _folder(instance: VastInstance, key: str | None) -> AsyncIterator[str]:
    """A private folder with the pin. The key stays in it only for as long as a login may take."""
    with tempfile.TemporaryDirectory(prefix="kubectl-proving-") as folder:
        Path(folder, _KNOWN_HOSTS).write_text(f"{_ALIAS} {instance.status.host_key}\n")
        file = Path(folder, _KEY)
        file.touch(0o600)
        file.write_text(key or "")
        removal = asyncio.get_running_loop().call_later(2 * _LOGIN_SECONDS, file.unlink, True)
        try:
            yield folder
        finally:
            removal.cancel()
