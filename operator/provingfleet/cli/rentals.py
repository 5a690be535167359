"""`provingfleet rentals`, which finds our rentals by their labels at vast.ai, with no cluster."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from provingfleet.api.units import format_duration
from provingfleet.api.vast import Rental
from provingfleet.cli.access import Installation, open_vast
from provingfleet.cli.output import (
    CommandError,
    Format,
    Output,
    Yes,
    confirm,
    dollars,
    duration,
    emit,
    note,
    run,
    table,
)
from provingfleet.policy.instance.labels import Label, TrialLabel, parse_label, parse_trial_label

if TYPE_CHECKING:
    from provingfleet.clients.vast import Vast

_COLUMNS = ("VAST-ID", "FLEET", "INSTANCE", "STATUS", "GPU", "$/H")
_POLL_SECONDS = 1
_TIMEOUT = timedelta(minutes=2)

_Ours = list[tuple[Rental, Label | TrialLabel]]


def command(
    installation: Installation = None,
    fleet: Annotated[str | None, typer.Option(help="Only the rentals of this fleet.")] = None,
    destroy: Annotated[
        bool, typer.Option("--destroy", help="Destroy them, with no Diagnosis and no drain.")
    ] = False,
    yes: Yes = False,
    timeout: Annotated[
        timedelta,
        typer.Option(
            parser=duration,
            metavar="DURATION",
            help="How long vast.ai may take to show them gone.",
            show_default="2m",
        ),
    ] = _TIMEOUT,
    output: Output = Format.TEXT,
    trials: Annotated[
        bool, typer.Option("--trials", help="The rentals of `provingfleet trial`, and no others.")
    ] = False,
) -> None:
    """List or destroy this installation's rentals, or a trial's. It needs no cluster."""

    async def main() -> None:
        async with open_vast("the scopes instance_read and instance_write") as vast:
            account = _labelled(await vast.list_rentals())
            names = {label.installation for _, label in account if isinstance(label, Label)}
            known = ", ".join(sorted(names)) or "none"
            of_trials = _chosen(account, None, fleet)
            if installation is None and not (trials or of_trials):
                raise CommandError(
                    "pass --installation, or set PROVINGFLEET_INSTALLATION: it is the fleets'"
                    f" namespace, unless you set another. Installations with rentals: {known}."
                    " No trial has left a rental."
                )
            owner = None if trials else installation
            if owner and of_trials:
                note(*_listing(of_trials), "Those are trials'. --trials --destroy ends them.", "")
            elif not owner and names:
                note(f"Only trials are shown. Installations with rentals: {known}.")
            ours = _chosen(account, owner, fleet)
            data = {"installation": owner, "rentals": [_data(*each) for each in ours]}
            if not ours:
                none = f"No rental bears that label. Installations with rentals: {known}."
                emit(output, data, [none if owner else "No trial has left a rental."])
            elif not destroy:
                emit(output, data, _listing(ours))
            else:
                note(*_listing(ours))
                if owner:
                    note("An operator that still runs will rent others in their place.")
                confirm(f"Destroy these {len(ours)} rentals and their disks?", yes)
                await _destroy(vast, [each.id for each, _ in ours], timeout)
                new = _chosen(_labelled(await vast.list_rentals()), owner, fleet)
                if new and owner:
                    raise CommandError(
                        f"those are gone, but {len(new)} more have been rented. Stop the operator"
                        " or halt the fleet, and run this again."
                    )
                gone = f"Destroyed {len(ours)}. vast.ai lists none of them any more."
                emit(output, {**data, "destroyed": [each.id for each, _ in ours]}, [gone])

    run(main())


def _labelled(rentals: Sequence[Rental]) -> _Ours:
    labels = (parse_label(each.label) or parse_trial_label(each.label) for each in rentals)
    return [(each, label) for each, label in zip(rentals, labels, strict=True) if label]


def _chosen(account: _Ours, installation: str | None, fleet: str | None) -> _Ours:
    """The rentals that the options select. With no installation, those of trials."""
    return [
        (each, label)
        for each, label in account
        if (label.installation if isinstance(label, Label) else None) == installation
        and fleet in (None, label.fleet)
    ]


async def _destroy(vast: "Vast", vast_ids: list[int], timeout: timedelta) -> None:
    """Destroy each rental, even if another fails, and wait for a listing to show them gone."""
    from provingfleet.clients.vast import AuthError, VastError

    loop = asyncio.get_running_loop()
    left, deadline, trouble = vast_ids, None, ""
    while True:
        for vast_id in left:
            try:
                await vast.destroy(vast_id)
            except AuthError:
                raise
            except VastError as error:
                trouble = f" Its last error: {error}."
        deadline = deadline or loop.time() + timeout.total_seconds()
        with suppress(VastError):
            listed = {each.id for each in await vast.list_rentals()}
            left = [each for each in vast_ids if each in listed]
        if not left:
            return
        if loop.time() >= deadline:
            raise CommandError(
                f"after {format_duration(timeout)}, vast.ai has not shown these gone, so they may"
                f" still bill: {', '.join(map(str, left))}.{trouble} Run this again."
            )
        await asyncio.sleep(_POLL_SECONDS)


def _price(rental: Rental) -> float:
    price = rental.disk_dollars_per_hour if rental.stopped else rental.dollars_per_hour
    return round(price(rental.disk_gb), 4)


def _data(rental: Rental, label: Label | TrialLabel) -> dict[str, object]:
    return {
        "vastId": rental.id,
        "fleet": label.fleet,
        "instance": label.instance if isinstance(label, Label) else f"trial-{label.run}",
        "status": rental.actual_status,
        "gpu": f"{rental.num_gpus}x {rental.gpu_name}",
        "dollarsPerHour": _price(rental),
    }


def _listing(ours: _Ours) -> list[str]:
    rows = [
        (*list(_data(each, label).values())[:-1], dollars(_price(each), 3)) for each, label in ours
    ]
    hourly = dollars(sum(_price(each) for each, _ in ours))
    lines = [*table(_COLUMNS, rows), f"Together they cost {hourly}/h."]
    if paused := [each for each, _ in ours if each.interruptible and each.stopped]:
        more = dollars(sum(each.gpu_dollars_per_hour for each in paused))
        ids = ", ".join(str(each.id) for each in paused)
        lines.append(f"A bid that stands still may start by itself: {ids}, for {more}/h more.")
    return lines
