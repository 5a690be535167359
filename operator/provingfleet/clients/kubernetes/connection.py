"""One way to the API server, from which our client and kopf both take their sessions."""

import asyncio
import os
import ssl
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self
from urllib.parse import quote

import aiohttp
from yarl import URL

from provingfleet.clients.cluster import NoKubeconfigError
from provingfleet.clients.kubernetes.credentials import Credentials, authority, obtain
from provingfleet.clients.kubernetes.kubeconfig import Target, choose, from_files
from provingfleet.clients.kubernetes.proxy import proxy_for
from provingfleet.clients.kubernetes.schema import LoginError, Server

AGENT = "provingfleet"


class Connection:
    """The address, proxy and TLS settings, with credentials that renew themselves."""

    def __init__(self, target: Target, credentials: Credentials) -> None:
        self.address = target.server.server
        self.namespace = target.namespace
        self._target = target
        self._proxy = proxy_for(URL(self.address), target.server.proxy_url, os.environ)
        self._current = credentials, _tls(target.server, credentials.certificate)

    @classmethod
    async def open(cls, kubeconfig: str | Path | None = None, context: str | None = None) -> Self:
        chosen = str(kubeconfig or os.environ.get("KUBECONFIG", ""))
        source = f"the kubeconfig {chosen or '~/.kube/config'}"
        try:
            target = choose(chosen, context)
            source = source if target.files else "the pod's ServiceAccount"
            return cls(target, await obtain(target))
        except LoginError as error:
            raise NoKubeconfigError(
                f"cannot use {source}: {error}. Set KUBECONFIG to a file that kubectl accepts."
            ) from None

    def session(self, *outer: aiohttp.ClientMiddlewareType) -> aiohttp.ClientSession:
        """The caller closes it. A call that gets a 401 is repeated once, with new credentials."""
        return aiohttp.ClientSession(
            headers={"User-Agent": AGENT},
            proxy=self._proxy,
            middlewares=[*outer, partial(self._authenticate, asyncio.Lock())],
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def _authenticate(
        self,
        renewing: asyncio.Lock,
        request: aiohttp.ClientRequest,
        send: aiohttp.ClientHandlerType,
    ) -> aiohttp.ClientResponse:
        async def attempt(
            refused: Credentials | None,
        ) -> tuple[Credentials, aiohttp.ClientResponse]:
            async with renewing:
                credentials, _ = self._current
                if credentials is refused or credentials.expires <= time.time():
                    await self._renew(refused=credentials is refused)
            # aiohttp has no setter for it, and a plugin may just have issued a new certificate.
            credentials, request._ssl = self._current
            request.headers.popall("Authorization", None)
            if credentials.authorization:
                request.headers["Authorization"] = credentials.authorization
            return credentials, await send(request)

        ours = URL(self.address)
        theirs = request.url
        if (theirs.scheme, theirs.host, theirs.port) != (ours.scheme, ours.host, ours.port):
            raise aiohttp.ClientConnectionError(f"it redirects to {theirs.origin()}")
        request.server_hostname = self._target.server.tls_server_name
        request.headers.update(_headers(self._target))
        try:
            used, reply = await attempt(None)
            if reply.status == 401:
                reply.release()
                _, reply = await attempt(used)
            return reply
        # kopf logs an error's repr, and aiohttp's hold the headers and the proxy's password.
        except aiohttp.ClientResponseError as error:
            who = "the proxy" if isinstance(error, aiohttp.ClientHttpProxyError) else "it"
            why = f"{who} answered {error.status} {error.message}"
        except (aiohttp.ClientConnectorError, LoginError) as error:
            why = str(error)
        raise aiohttp.ClientConnectionError(why)

    async def _renew(self, *, refused: bool) -> None:
        target, (old, tls) = self._target, self._current
        if target.files and (refused or target.user.auth_provider):
            # A person may have logged in again. No edit may lead us to another cluster.
            with suppress(LoginError):
                edited = from_files(target.files, target.context)
                if edited.server.server == self.address:
                    target = self._target = replace(target, user=edited.user)
        try:
            new = await obtain(target)
            if new.certificate != old.certificate:
                # aiohttp pools connections by context, so none with the old certificate is reused.
                tls = _tls(target.server, new.certificate)
        except LoginError:
            # A file that is being replaced is no reason to give up credentials that still work.
            if refused or target.user.exec or target.user.auth_provider:
                raise
            return
        self._current = new, tls


def _headers(target: Target) -> list[tuple[str, str]]:
    user = target.user
    headers = [
        ("Accept-Encoding", "identity" if target.server.disable_compression else "gzip"),
        ("Impersonate-User", user.as_user),
        ("Impersonate-Uid", user.as_uid),
        *(("Impersonate-Group", group) for group in user.as_groups),
        *(
            (f"Impersonate-Extra-{quote(key, safe='')}", value)
            for key, values in user.as_user_extra.items()
            for value in values
        ),
    ]
    return [(name, value) for name, value in headers if value is not None]


def _tls(server: Server, certificate: bytes | None) -> ssl.SSLContext:
    # From Python 3.13 on, the default context refuses a CA with no keyUsage, which kubectl takes.
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if server.insecure_skip_tls_verify:
        tls.check_hostname = False
        tls.verify_mode = ssl.CERT_NONE
    elif trusted := authority(server):
        try:
            tls.load_verify_locations(cadata=trusted.decode("ascii", errors="ignore"))
        except (ssl.SSLError, ValueError):
            raise LoginError("certificate-authority holds no PEM certificate") from None
    else:
        tls.load_default_certs()
    if certificate:
        try:
            # The ssl module reads a key only from a file.
            with tempfile.NamedTemporaryFile(buffering=0) as file:
                file.write(certificate)
                tls.load_cert_chain(file.name, password="")
        except ssl.SSLError:
            raise LoginError(
                "client-certificate and client-key must be a pair in PEM, with no passphrase"
            ) from None
        except OSError as error:
            raise LoginError(f"client-key needs a TMPDIR that can be written: {error}") from None
    return tls
