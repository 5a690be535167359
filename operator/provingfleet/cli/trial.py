"""`provingfleet trial`: the first contact with vast.ai, with no cluster."""

import asyncio
import math
import re
import secrets
import signal
import sys
from collections import Counter
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from pydantic_core import to_json

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import FleetSpec, WorkerSpec
from provingfleet.api.vast import Offer
from provingfleet.cli.access import (
    FleetInFile,
    ManifestArgument,
    ManifestOption,
    either_file,
    open_vast,
    read_manifest,
    search_market,
)
from provingfleet.cli.output import CommandError, Yes, confirm, dollars, note, say
from provingfleet.clients.clock import SystemClock
from provingfleet.policy.checks.spec import disk_too_small
from provingfleet.policy.instance.labels import TrialLabel
from provingfleet.trial.budget import NoOfferError, choose
from provingfleet.trial.results import Record, Verdict

if TYPE_CHECKING:
    from provingfleet.trial.state import Plan

_SCOPES = "the scopes misc, instance_read, instance_write and billing_read"
_OFFERS_TRIED = 3
_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_STATUS = {Verdict.PASS: 0, Verdict.FAIL: 1, Verdict.NOT_CHECKED: 3}
_MAY_STILL_BILL = 4


def command(
    path: ManifestArgument = None,
    *,
    file: ManifestOption = None,
    only: FleetInFile = None,
    max_dollars: Annotated[
        float, typer.Option(help="The most to spend, disk and traffic included.")
    ],
    benchmark: Annotated[
        bool, typer.Option("--benchmark", help="Also download the parameters and measure the rate.")
    ] = False,
    registry_login_file: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="Holds USER:TOKEN, for a private image."),
    ] = None,
    report: Annotated[
        Path | None,
        typer.Option(
            dir_okay=False, help="Where to write the report.", show_default="trial-ID.json"
        ),
    ] = None,
    yes: Yes = False,
) -> None:
    """Rent one machine, check each assumption on it, and destroy it. It needs no cluster."""
    try:
        fleet = read_manifest(either_file(path, file), only)
        status = _trial(fleet, max_dollars, benchmark, registry_login_file, report, yes)
    except (CommandError, NoOfferError) as error:
        note(f"error: {error}")
        status = 1
    raise typer.Exit(status)


def _trial(
    fleet: ProvingFleet,
    max_dollars: float,
    benchmark: bool,
    login_file: Path | None,
    report: Path | None,
    yes: bool,
) -> int:
    from provingfleet.clients.vast import VastSettings
    from provingfleet.trial.state import Plan

    if not 0 < max_dollars < math.inf:
        raise CommandError("--max-dollars must be a number of dollars above 0, such as 2.")
    spec = fleet.spec
    if small := disk_too_small(spec):
        raise CommandError(small.message)
    image_login, hidden = _registry_login(login_file, spec.worker)
    found = asyncio.run(_search(spec))
    choices = choose(found, spec, max_dollars, SystemClock().now(), benchmark=benchmark)
    for choice in choices[:_OFFERS_TRIED]:
        label = TrialLabel(fleet.name, secrets.token_hex(4))
        plan = Plan(
            spec=spec,
            choice=choice,
            label=str(label),
            max_dollars=max_dollars,
            benchmark=benchmark,
            image_login=image_login,
            secrets=(VastSettings().key(), *hidden),
        )
        path = report or Path(f"trial-{label.run}.json")
        _check_writable(path)
        say(*_proposal(plan))
        if not (yes or sys.stdin.isatty()):
            raise CommandError("there is no terminal to ask on, so nothing was rented. Pass --yes.")
        confirm("Rent it?", yes)
        if (status := asyncio.run(_run(plan, path))) is not None:
            return status
        say("Someone else rented that offer first.")
    raise CommandError("the offers were taken, so nothing was rented. Run this again.")


async def _search(spec: FleetSpec) -> list[Offer]:
    async with open_vast(_SCOPES) as vast:
        # A key may be allowed to rent but not to list or destroy, which would leak the rental.
        await vast.list_rentals(str(TrialLabel("none", "none")))
        return await search_market(vast, spec)


def _registry_login(file: Path | None, worker: WorkerSpec) -> tuple[str | None, tuple[str, ...]]:
    """The login as vast.ai takes it, and its secret parts."""
    if file is None:
        if worker.image_pull_secret:
            raise CommandError(
                "spec.worker.imagePullSecret names a Secret, and a trial reads no cluster."
                " Pass --registry-login-file, with a file that holds USER:TOKEN."
            )
        return None, ()
    pair = file.read_text("utf-8-sig", errors="replace").strip()
    if not re.fullmatch(r"[^\s:]+:\S+", pair):
        raise CommandError("--registry-login-file must hold one line, USER:TOKEN, with no spaces.")
    user, _, token = pair.partition(":")
    first, slash, _ = worker.image.partition("/")
    registry = first if slash and re.search(r"[.:]", first) else "docker.io"
    return f"-u {user} -p {token} {registry}", (user, token)


def _check_writable(path: Path) -> None:
    try:
        existed = path.exists()
        path.open("a").close()
        if not existed:
            path.unlink()
    except OSError as error:
        raise CommandError(f"cannot write {path}: {error.strerror}. Pass --report.") from None


def _proposal(plan: "Plan") -> list[str]:
    choice, offer = plan.choice, plan.choice.offer
    return [
        f"Offer {offer.id}: {offer.num_gpus}x {offer.gpu_name}, {offer.ram_mb / 1024:.0f} GiB of"
        f" RAM, {offer.cores:g} cores, in {offer.country or 'an unstated country'}.",
        f"It costs {dollars(choice.prices.hourly, 3)}/h with {choice.disk_gb:g} GB of disk, and"
        f" {dollars(choice.prices.per_gb, 4)} for each GB that it downloads.",
        f"The trial should cost under {dollars(choice.needs)}, and ends before"
        f" {dollars(plan.max_dollars)}. If it is killed, run: provingfleet rentals --trials",
    ]


async def _run(plan: "Plan", path: Path) -> int | None:
    """Run the trial. Returns the exit status, or None if the offer had gone."""
    from provingfleet.clients.ssh import ParamikoShell
    from provingfleet.clients.vast import DOCUMENTED_GAPS, VastSettings
    from provingfleet.trial.run import run_trial
    from provingfleet.trial.vast import TrialVast

    settings, clock, interrupted = VastSettings(), SystemClock(), asyncio.Event()
    # A signal only sets the event, so that no number of them can cut the destroy short.
    for number in _ENDINGS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            asyncio.get_running_loop().add_signal_handler(number, interrupted.set)
    signal.signal(signal.SIGTSTP, signal.SIG_IGN)  # A suspended trial would bill past its limit.
    gaps = {name: gap * settings.pacing_scale for name, gap in DOCUMENTED_GAPS.items()}
    vast = TrialVast(settings.url, settings.key, clock, pacing=gaps)
    with ExitStack() as shells:

        def shell_for(key: str) -> ParamikoShell:
            return shells.enter_context(closing(ParamikoShell(key)))

        record = await run_trial(plan, vast, shell_for, clock, say, interrupted)
    await vast.aclose()
    if record.offer_gone:
        return 1 if interrupted.is_set() else None
    _conclude(plan, record, path)
    return _MAY_STILL_BILL if record.may_still_bill else _STATUS[record.verdict]


def _conclude(plan: "Plan", record: Record, path: Path) -> None:
    from provingfleet.trial.custody import RESCUE
    from provingfleet.trial.report import report

    try:
        path.write_bytes(to_json(report(plan, record), indent=2) + b"\n")
        written = f"The report is {path}. Read it before you attach it to a bug."
    except OSError as error:
        written = f"The report could not be written to {path}: {error.strerror}."
    count = Counter(each.verdict for each in record.findings.values())
    with suppress(OSError):
        say(
            "",
            f"{count[Verdict.PASS]} passed, {count[Verdict.FAIL]} failed and"
            f" {count[Verdict.NOT_CHECKED]} were not checked.",
            written,
        )
    if record.may_still_bill:
        with suppress(OSError):
            note(
                "",
                f"WARNING: THE RENTAL MAY STILL BE BILLING {dollars(plan.choice.prices.hourly)}/h.",
                f"Its label is {plan.label}. Destroy it in vast.ai's console, or run:",
                f"  {RESCUE}",
            )
