"""What proves who we are: from the kubeconfig, from files, or from a program that it names."""

import asyncio
import base64
import json
import math
import os
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from subprocess import DEVNULL, PIPE
from typing import Any

from pydantic import Field

from provingfleet.clients.kubernetes.kubeconfig import Target, from_files
from provingfleet.clients.kubernetes.schema import (
    Entry,
    Exec,
    LoginError,
    Server,
    User,
    read,
    validated,
)

_REREAD_SECONDS = 60
# A program may wait for a person to log in with a browser.
_PROGRAM_SECONDS = 300
_EXEC_EXTENSION = "client.authentication.k8s.io/exec"


@dataclass(frozen=True, repr=False)
class Credentials:
    """`certificate` holds the chain and its key as PEM. `expires` is in Unix time."""

    authorization: str | None = None
    certificate: bytes | None = None
    expires: float = math.inf


async def obtain(target: Target) -> Credentials:
    user = target.user
    if target.server.server.startswith("http:"):
        # kubectl sends none in the clear either. Such a server is usually `kubectl proxy`.
        return Credentials()
    authorization, certificate = _authorization(user), _certificate(user)
    if user.auth_provider and not authorization:
        token = await _oidc_token(target)
        return Credentials(_bearer(token, "auth-provider"), certificate, _expiry(token))
    if authorization or certificate:
        return Credentials(authorization, certificate, time.time() + _REREAD_SECONDS)
    if user.exec:
        return await _from_plugin(user.exec, target.server)
    raise LoginError(
        "the context's user has no token, tokenFile, client certificate, username or exec"
    )


def authority(server: Server) -> bytes | None:
    if server.certificate_authority:
        return read(server.certificate_authority, "certificate-authority")
    return server.certificate_authority_data


def _authorization(user: User) -> str | None:
    if user.token_file:
        try:
            return _bearer(read(user.token_file, "tokenFile").decode(errors="replace"), "tokenFile")
        except LoginError:
            if not user.token:
                raise
    if user.token:
        return _bearer(user.token, "token")
    if user.username:
        return f"Basic {base64.b64encode(f'{user.username}:{user.password}'.encode()).decode()}"
    return None


def _bearer(token: str, field: str) -> str:
    token = token.strip()
    if not (token and token.isascii() and token.isprintable()):
        raise LoginError(f"{field}: a token must be one line of ASCII text")
    return f"Bearer {token}"


def _certificate(user: User) -> bytes | None:
    chain, key = user.client_certificate_data, user.client_key_data
    if user.client_certificate:
        chain = read(user.client_certificate, "client-certificate")
    if chain and user.client_key:
        key = read(user.client_key, "client-key")
    return b"\n".join([chain, key]) if chain and key else None


class _Issued(Entry):
    token: str | None = None
    certificate: str = Field("", alias="clientCertificateData")
    key: str = Field("", alias="clientKeyData")
    expires: datetime | None = Field(None, alias="expirationTimestamp")


class _ExecCredential(Entry):
    api_version: str = Field(alias="apiVersion")
    status: _Issued


async def _from_plugin(plugin: Exec, server: Server) -> Credentials:
    what = f"exec: {plugin.command}"
    interactive = plugin.interactive_mode != "Never" and bool(sys.stdin and sys.stdin.isatty())
    if plugin.interactive_mode == "Always" and not interactive:
        raise LoginError(f"{what} has interactiveMode Always, and there is no terminal")
    spec: dict[str, Any] = {"interactive": interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _cluster_info(server)
    asked = {"kind": "ExecCredential", "apiVersion": plugin.api_version, "spec": spec}
    env = {each.name: each.value for each in plugin.env}
    env["KUBERNETES_EXEC_INFO"] = json.dumps(asked, default=str)
    output = await _run([plugin.command, *plugin.args], env, what, plugin.install_hint, interactive)
    try:
        answer = validated(_ExecCredential, json.loads(output), f"{what} printed a bad answer")
    except ValueError:
        raise LoginError(f"{what} printed no ExecCredential") from None
    issued = answer.status
    if answer.api_version != plugin.api_version:
        raise LoginError(f"{what} did not answer in apiVersion {plugin.api_version}")
    if bool(issued.certificate) != bool(issued.key) or not (issued.token or issued.key):
        raise LoginError(f"{what} must print a token, or a certificate with its key")
    return Credentials(
        _bearer(issued.token, what) if issued.token else None,
        f"{issued.certificate}\n{issued.key}".encode() if issued.key else None,
        issued.expires.timestamp() if issued.expires else math.inf,
    )


def _cluster_info(server: Server) -> dict[str, Any]:
    info = {
        "server": server.server,
        "tls-server-name": server.tls_server_name,
        "insecure-skip-tls-verify": server.insecure_skip_tls_verify,
        "certificate-authority-data": base64.b64encode(authority(server) or b"").decode(),
        "proxy-url": server.proxy_url,
        "disable-compression": server.disable_compression,
    }
    config = {each.name: each.extension for each in server.extensions}.get(_EXEC_EXTENSION)
    return {key: value for key, value in info.items() if value} | {"config": config}


async def _oidc_token(target: Target) -> str:
    """kubectl renews it, since a refresh token that we spent would be lost to kubectl."""

    def stored(user: User) -> str | None:
        token = user.auth_provider.config.get("id-token", "") if user.auth_provider else ""
        return token if _expiry(token) > time.time() else None

    if token := stored(target.user):
        return token
    what = "auth-provider: the id-token has expired, and kubectl, which renews it,"
    env = {"KUBECONFIG": os.pathsep.join(map(str, target.files))}
    await _run(["kubectl", "get", "--raw=/version", f"--context={target.context}"], env, what)
    renewed = from_files(target.files, target.context)
    if renewed.server == target.server and (token := stored(renewed.user)):
        return token
    raise LoginError(f"{what} stored no new one")


def _expiry(token: str) -> float:
    """Ten seconds before a JSON Web Token ends, which is when kubectl renews it."""
    try:
        return float(json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["exp"]) - 10
    except (LookupError, TypeError, ValueError):
        return 0


async def _run(
    command: Sequence[str],
    env: Mapping[str, str],
    what: str,
    hint: str = "",
    interactive: bool = False,
) -> bytes:
    """Its standard error stays ours, because a program prints its prompts there."""
    try:
        process = await asyncio.create_subprocess_exec(
            *command, env={**os.environ, **env}, stdin=None if interactive else DEVNULL, stdout=PIPE
        )
    except (OSError, ValueError) as error:
        why = error.strerror if isinstance(error, OSError) else error
        raise LoginError(f"{what} cannot be run: {why}. {hint}".rstrip(". \n")) from None
    try:
        output, _ = await asyncio.wait_for(process.communicate(), _PROGRAM_SECONDS)
    except TimeoutError:
        raise LoginError(f"{what} did not finish in {_PROGRAM_SECONDS} s") from None
    finally:
        with suppress(ProcessLookupError):
            process.kill()
    if process.returncode:
        raise LoginError(f"{what} failed with exit code {process.returncode}")
    return output
