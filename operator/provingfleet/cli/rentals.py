"""`provingfleet rentals`: our rentals, as vast.ai alone knows them."""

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
from provingfleet.policy.labels import Label, parse_label

if TYPE_CHECKING:
    from provingfleet.clients.vast import Vast

_COLUMNS = ("VAST-ID", "FLEET", "INSTANCE", "STATUS", "GPU", "$/H")
_POLL_SECONDS = 1
_TIMEOUT = timedelta(minutes=2)

_Ours = list[tuple[Rental, Label]]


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
) -> None:
    """List or destroy this installation's rentals, with VAST_API_KEY and no cluster."""

    async def main() -> None:
        async with open_vast("the scopes instance_read and instance_write") as vast:
            account = _labelled(await vast.list_rentals())
            seen = ", ".join(sorted({label.installation for _, label in account})) or "none"
            if installation is None:
                raise CommandError(
                    "pass --installation, or set PROVINGFLEET_INSTALLATION: it is the fleets'"
                    f" namespace, unless you set another. Installations with rentals: {seen}."
                )
            ours = _chosen(account, installation, fleet)
            data = {"installation": installation, "rentals": [_data(*each) for each in ours]}
            if not ours:
                none = f"No rental bears that label. Installations with rentals: {seen}."
                emit(output, data, [none])
            elif not destroy:
                emit(output, data, _listing(ours))
            else:
                note(
                    *_listing(ours), "An operator that still runs will rent others in their place."
                )
                confirm(f"Destroy these {len(ours)} rentals and their disks?", yes)
                await _destroy(vast, [each.id for each, _ in ours], timeout)
                new = _chosen(_labelled(await vast.list_rentals()), installation, fleet)
                if new:
                    raise CommandError(
                        f"those are gone, but {len(new)} more have been rented. Stop the operator"
                        " or halt the fleet, and run this again."
                    )
                gone = f"Destroyed {len(ours)}. vast.ai lists none of them any more."
                emit(output, {**data, "destroyed": [each.id for each, _ in ours]}, [gone])

    run(main())


def _labelled(rentals: Sequence[Rental]) -> _Ours:
    return [(each, label) for each in rentals if (label := parse_label(each.label))]


def _chosen(account: _Ours, installation: str, fleet: str | None) -> _Ours:
    return [
        (each, label)
        for each, label in account
        if label.installation == installation and fleet in (None, label.fleet)
    ]


async def _destroy(vast: "Vast", vast_ids: list[int], timeout: timedelta) -> None:
    """One that fails does not hold up the rest. Only a listing shows that they are gone."""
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


def _data(rental: Rental, label: Label) -> dict[str, object]:
    return {
        "vastId": rental.id,
        "fleet": label.fleet,
        "instance": label.instance,
        "status": rental.actual_status,
        "gpu": f"{rental.num_gpus}x {rental.gpu_name}",
        "dollarsPerHour": _price(rental),
    }


def _listing(ours: _Ours) -> list[str]:
    rows = [
        (*list(_data(each, label).values())[:-1], dollars(_price(each), 3)) for each, label in ours
    ]
    hourly = dollars(sum(_price(each) for each, _ in ours))
    return [*table(_COLUMNS, rows), f"Together they cost {hourly}/h."]
