"""The entry points of `kubectl-proving` and `kubectl_complete-proving`."""

import sys

import typer
from typer._completion_classes import BashComplete

from provingfleet.cli.access import Kubeconfig, KubeContext, Namespace
from provingfleet.cli.lazy import lazy_group
from provingfleet.cli.output import Version
from provingfleet.cli.plugin.session import with_session

_PROGRAM = "kubectl proving"
_COMMANDS = (
    *("status", "offers", "plan", "bill", "history", "ask", "curio-layer"),
    *("diagnose", "stop", "destroy", "resume", "approve", "adopt", "release"),
    *("upkeep.replace", "upkeep.restart", "upkeep.avoid", "remote.logs", "remote.ssh"),
    *("halt", "unhalt", "test-alert", "version"),
)
_FILE_FLAGS = ("--kubeconfig", "--dsn-file", "--file", "--filename", "-f", "--identity", "-i")
# kubectl reads the last line of a completion as one of Cobra's directives.
_FILES_TOO, _NO_FILES = ":0", ":4"


app = typer.Typer(
    cls=lazy_group("provingfleet.cli.plugin", _COMMANDS, with_session, rich_markup_mode=None),
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


@app.callback()
def _group(
    namespace: Namespace = None,
    context: KubeContext = None,
    kubeconfig: Kubeconfig = None,
    version: Version = False,
) -> None:
    """See and steer proving fleets. FLEET may be left out where there is only one."""


def main() -> None:
    app(prog_name=_PROGRAM)


def complete() -> None:
    """Print completions. kubectl passes the words so far, and the last is being typed."""
    *words, typed = sys.argv[1:] or [""]
    completer = BashComplete(typer.main.get_command(app), {}, _PROGRAM, "")
    found = [each.value for each in completer.get_completions(words, typed)]
    previous = words[-1] if words else ""
    wants_file = previous in _FILE_FLAGS or ("plan" in words and not found)
    typer.echo("\n".join([*found, _FILES_TOO if wants_file else _NO_FILES]))
