"""The trial's SSH to its rental, with two throw-away keys."""

from collections.abc import Callable

from provingfleet.api.evidence import SshFault
from provingfleet.api.fleet_spec import WorkerMode
from provingfleet.api.worker import SshTarget, WorkerConfig
from provingfleet.clients.ssh import Limits, Outcome, Shell, SshError, generate_key, public_key
from provingfleet.clients.worker_wire import PROGRAM, encode_config
from provingfleet.trial.waiting import NotYetError

_LIMITS = Limits(seconds=150, output_bytes=64 * 1024)


class Key:
    """It exists in this process alone."""

    def __init__(self, shell_for: Callable[[str], Shell]) -> None:
        private = generate_key()
        self.public = public_key(private)
        self.shell = shell_for(private)


class Guest:
    """A `Shell` that gets in with either key. One each shows whether onstart and an attach work."""

    def __init__(self, shell_for: Callable[[str], Shell]) -> None:
        self.onstart_key, self.attached_key = Key(shell_for), Key(shell_for)
        self.host_keys: list[str] = []
        """Of each login."""

    async def run(self, target: SshTarget, command: str, stdin: bytes, limits: Limits) -> Outcome:
        try:
            outcome = await self.onstart_key.shell.run(target, command, stdin, limits)
        except SshError as error:
            if error.fault != SshFault.LOGIN_REFUSED:
                raise
            outcome = await self.attached_key.shell.run(target, command, stdin, limits)
        self.host_keys.append(outcome.host_key)
        return outcome


async def read_facts(shell: Shell, target: SshTarget) -> dict[str, str]:
    """The script's lines `fact NAME VALUE`. Others, such as a login's greeting, are passed over."""
    lines = (line.split(" ", 2) for line in (await _verb(shell, target, "trial-facts")).split("\n"))
    return {words[1]: words[2] for words in lines if len(words) == 3 and words[0] == "fact"}


async def begin_benchmark(shell: Shell, target: SshTarget, config: WorkerConfig) -> None:
    """In mode Cuzk a worker joins no cluster, so it starts just as a fleet's does."""
    verb = "configure" if config.mode == WorkerMode.CUZK else "trial-benchmark"
    await _verb(shell, target, verb, encode_config(config))


async def authorize(shell: Shell, target: SshTarget, key: str) -> None:
    """Have the script add this key as it adds the gateway's, with no download."""
    await _verb(shell, target, "trial-key", key.encode())


async def _verb(shell: Shell, target: SshTarget, verb: str, stdin: bytes = b"") -> str:
    outcome = await shell.run(target, f"{PROGRAM} {verb}", stdin, _LIMITS)
    if outcome.status != 0:
        end = "did not finish" if outcome.status is None else f"exited with {outcome.status}"
        raise NotYetError(
            f"`{PROGRAM} {verb}` {end}; build the image from this version."
            f" {outcome.stderr.decode(errors='replace')}"
        )
    return outcome.stdout.decode(errors="replace")
