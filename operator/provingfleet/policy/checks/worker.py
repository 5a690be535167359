"""Whether a worker could reach its cluster, as far as its spec shows. Nothing is dialled.

No finding quotes a key or a variable's value, since either may come from a Secret.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization

from provingfleet.api.fleet_spec import FleetSpec, Tunnel, WorkerSpec
from provingfleet.api.no_proxy import goes_direct
from provingfleet.policy.checks.spec import Finding

_TAKEN_PORTS = {22: "sshd", 9820: "cuzk", 9821: "cuzk's status page"}
_PRIVATE_NETWORKS = [
    ip_network(each)
    for each in (
        *("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "169.254.0.0/16"),
        *("fc00::/7", "fe80::/10"),
    )
]
_PRIVATE_DOMAINS = (".internal", ".local", ".localdomain", ".lan", ".home.arpa", ".svc")
SECRET_NAME = re.compile(r"PASSWORD|TOKEN|SECRET|API_INFO|KEY$", re.IGNORECASE)
_MOST_URLS = 5


def tunnel_findings(worker: WorkerSpec, key: str | None) -> Iterator[Finding]:
    """`key` is None if it could not be read."""
    if not (tunnel := worker.tunnel):
        return
    yield from _local_ports(tunnel)
    try:
        serialization.load_ssh_public_key(tunnel.host_key.strip().encode())
    except (ValueError, UnsupportedAlgorithm):
        yield Finding(
            "spec.worker.tunnel.hostKey is not a whole public key. Copy the line in"
            " /etc/ssh/ssh_host_ed25519_key.pub on the jump host.",
            fatal=True,
        )
    if key is not None and (fault := _key_fault(key)):
        yield Finding(
            f"The key in spec.worker.tunnel.keySecretRef {fault}. Make one with"
            " `ssh-keygen -t ed25519 -N ''`, and store the file that does not end in .pub.",
            fatal=True,
        )
    if not worker.pre_start and not _is_public(tunnel.host):
        yield Finding(
            f"spec.worker.tunnel.host is {tunnel.host}, which a rental cannot reach over the"
            " internet. Give the jump host's public address."
        )


def route_findings(worker: WorkerSpec, env: Mapping[str, str]) -> Iterator[Finding]:
    """The databases that the worker waits for, with its own defaults. It ignores `preStart`."""
    yield from _socks_port(worker, env)
    sql = env.get("CURIO_DB_HOST") or env.get("CURIO_HARMONYDB_HOSTS") or "127.0.0.1"
    sql_port = env.get("CURIO_DB_PORT") or env.get("CURIO_HARMONYDB_PORT") or "5433"
    cql = env.get("CURIO_DB_HOST_CQL") or sql
    services = {
        "SQL (CURIO_DB_HOST, and CURIO_DB_PORT or 5433)": (sql, sql_port),
        "CQL (CURIO_DB_HOST_CQL or the SQL host, and CURIO_DB_CASSANDRA_PORT or 9042)": (
            cql,
            env.get("CURIO_DB_CASSANDRA_PORT") or "9042",
        ),
    }
    closed = [
        name
        for name, (hosts, port) in services.items()
        if not any(_reaches(worker, host, port.strip()) for host in hosts.replace(",", " ").split())
    ]
    if len(closed) == len(services) and not worker.tunnel:
        yield Finding(
            "A worker has no visible way to reach Curio's database: there is no spec.worker.tunnel,"
            " no preStart, and no public CURIO_DB_HOST. It would bill while it waits. Add a tunnel."
        )
    elif closed:
        yield Finding(
            f"A worker has no visible way to reach {' or '.join(closed)}. Use 127.0.0.1 and a"
            " localPort of spec.worker.tunnel.forwards."
        )


def storage_findings(
    worker: WorkerSpec, urls: Sequence[str], env: Mapping[str, str]
) -> Iterator[Finding]:
    """The storage URLs that no proxy, forward or public address serves. It ignores `preStart`."""
    closed = sorted({shown for url in urls if (shown := _closed_url(worker, url, env))})
    if closed:
        more = f" and {len(closed) - _MOST_URLS} more" if len(closed) > _MOST_URLS else ""
        yield Finding(
            f"A worker has no visible way to reach {', '.join(closed[:_MOST_URLS])}{more}, and it"
            " runs Curio only while it reaches every storage URL. With a tunnel, set"
            " PROVINGFLEET_SOCKS_PORT in spec.worker.env, and keep storage out of NO_PROXY."
            " Otherwise open a VPN in preStart."
        )


def exposure_findings(spec: FleetSpec) -> Iterator[Finding]:
    worker = spec.worker
    holds_secrets = (
        worker.tunnel
        or worker.image_pull_secret
        or any(each.secret_ref for each in worker.env_from)
        or any(each.value_from or SECRET_NAME.search(each.name) for each in worker.env)
    )
    if holds_secrets and not spec.offers.verified:
        yield Finding(
            "A machine's owner can read the worker's secrets, and this fleet rents from owners"
            " whom vast.ai has not verified. Set spec.offers.verified to true."
        )


def _local_ports(tunnel: Tunnel) -> Iterator[Finding]:
    # OpenSSH drops a forward that repeats another whole, and exits if it cannot listen for one.
    ports = [each.local_port for each in set(tunnel.forwards)]
    for port in sorted(set(ports)):
        if port in _TAKEN_PORTS or ports.count(port) > 1:
            yield Finding(
                f"In spec.worker.tunnel.forwards, localPort {port} is also used by"
                f" {_TAKEN_PORTS.get(port, 'another forward')}. Give each a port of its own.",
                fatal=True,
            )


def _socks_port(worker: WorkerSpec, env: Mapping[str, str]) -> Iterator[Finding]:
    if not (worker.tunnel and (port := env.get("PROVINGFLEET_SOCKS_PORT"))):
        return
    taken = {*_TAKEN_PORTS, *(each.local_port for each in worker.tunnel.forwards)}
    if not (re.fullmatch("[0-9]{1,5}", port) and 0 < int(port) < 2**16) or int(port) in taken:
        yield Finding(
            "PROVINGFLEET_SOCKS_PORT must be a port that nothing else on the rental uses, such as"
            " 1080, with no newline after it. Otherwise a worker cannot reach your storage.",
            fatal=True,
        )


def _key_fault(key: str) -> str | None:
    # The worker removes carriage returns too.
    data = key.replace("\r", "").encode()
    in_openssh_form = data.startswith(b"-----BEGIN OPENSSH")
    try:
        if in_openssh_form:
            serialization.load_ssh_private_key(data, None)
        else:
            serialization.load_pem_private_key(data, None)
    except (TypeError, ValueError, UnsupportedAlgorithm) as error:
        # Which of these a passphrase raises depends on the library's version.
        if isinstance(error, TypeError) or "password" in str(error):
            return "has a passphrase, which a worker cannot type"
        return "is not a private key that OpenSSH reads"
    return None


def _closed_url(worker: WorkerSpec, url: str, env: Mapping[str, str]) -> str | None:
    """The URL without its login or path, unless a worker visibly reaches it."""
    try:
        parts = urlsplit(url.strip())
        port = parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        return "a malformed URL"
    host = parts.hostname or ""
    if _proxied(worker, parts.scheme, host, port, env) or _reaches(worker, host, str(port)):
        return None
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}" if parts.netloc else url


def _proxied(worker: WorkerSpec, scheme: str, host: str, port: int, env: Mapping[str, str]) -> bool:
    socks = scheme == "http" and worker.tunnel and env.get("PROVINGFLEET_SOCKS_PORT")
    proxy = socks or env.get(f"{scheme.upper()}_PROXY") or env.get(f"{scheme}_proxy")
    no_proxy = env.get("NO_PROXY") or env.get("no_proxy", "")
    return bool(proxy) and not goes_direct(host, port, no_proxy)


def _reaches(worker: WorkerSpec, host: str, port: str) -> bool:
    if host.lower() in ("127.0.0.1", "localhost"):
        forwards = worker.tunnel.forwards if worker.tunnel else []
        return any(str(each.local_port) == port for each in forwards)
    return _is_public(host)


def _is_public(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        name = host.lower().rstrip(".")
        return "." in name and not name.endswith(_PRIVATE_DOMAINS)
    private = any(address in each for each in _PRIVATE_NETWORKS)
    return not (private or address.is_loopback or address.is_unspecified)
