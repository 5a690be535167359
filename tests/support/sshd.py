"""A real OpenSSH server on loopback, which needs no privilege and no account on this machine."""

import contextlib
import os
import signal
import subprocess
import tempfile
from pathlib import Path

from provingfleet.api.vast import Endpoint
from provingfleet.clients.ssh import generate_key, public_key
from provingfleet.sandbox import tools
from provingfleet.sandbox.processes import LOOPBACK, Child, free_port, listening

# As root, sshd would need an account and a directory of the system's.
USER = (65534, 65534) if os.geteuid() == 0 else None
UID, GID = USER or (os.getuid(), os.getgid())


@contextlib.contextmanager
def scratch_directory():
    """One that `USER` can enter, unlike pytest's."""
    with tempfile.TemporaryDirectory(prefix="worker-") as name:
        os.chown(name, UID, GID)
        yield Path(name)


def write(path, text, mode=0o600):
    """A file of `USER`'s."""
    for parent in reversed(path.parents):
        if not parent.exists():
            parent.mkdir()
            os.chown(parent, UID, GID)
    path.write_text(text)
    path.chmod(mode)
    os.chown(path, UID, GID)


def accounts(directory, name):
    """Variables under which `USER` is called `name`, and has bash for a shell."""
    write(directory / "passwd", f"{name}:x:{UID}:{GID}::{directory}:/bin/bash\n")
    write(directory / "group", f"{name}:x:{GID}:\n")
    prefix = tools.ensure_tools("nss_wrapper.pl")["nss_wrapper.pl"].parents[1]
    return {
        "LD_PRELOAD": str(prefix / "lib/libnss_wrapper.so"),
        "NSS_WRAPPER_PASSWD": str(directory / "passwd"),
        "NSS_WRAPPER_GROUP": str(directory / "group"),
    }


class Sshd:
    def __init__(self, directory, authorized, *, user="root", env=None, hosts="", options=()):
        self.endpoint = Endpoint(LOOPBACK, free_port())
        self.log = directory / "sshd.log"
        self._directory = directory
        self._accounts = accounts(directory, user)
        if hosts:
            write(directory / "hosts", hosts)
            self._accounts["NSS_WRAPPER_HOSTS"] = str(directory / "hosts")
        self._child = None
        self._options = options
        write(directory / "authorized_keys", authorized + "\n")
        settings = [
            f"ListenAddress {LOOPBACK}:{self.endpoint.port}",
            f"HostKey {directory}/host_key",
            f"AuthorizedKeysFile {directory}/authorized_keys",
            "PidFile none",
            "StrictModes no",
            "PasswordAuthentication no",
            "KbdInteractiveAuthentication no",
            "MaxStartups 100",
        ]
        if env:
            settings.append("SetEnv " + " ".join(f'"{k}={v}"' for k, v in env.items()))
        write(directory / "sshd_config", "\n".join(settings) + "\n")
        self.change_key()

    def change_key(self):
        """It shows from the next `start`."""
        key = generate_key()
        write(self._directory / "host_key", key)
        self.host_key = public_key(key)

    def start(self):
        sshd = tools.ensure_tools("sshd")["sshd"]
        command = [sshd, "-D", "-e", "-f", self._directory / "sshd_config", *self._options]
        self._child = Child(command, self.log, env=self._accounts, user=USER)
        self._child.wait_until(lambda: listening(self.endpoint.port))

    def stop(self):
        """Cuts its connections too: each has left its process group."""
        listed = subprocess.run(["pgrep", "-P", str(self._child.pid)], capture_output=True)
        for session in listed.stdout.split():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(int(session), signal.SIGKILL)
        self._child.stop()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
