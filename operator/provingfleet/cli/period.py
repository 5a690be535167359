"""`--since` and `--until`, for the commands that look back."""

from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Any

import typer

from provingfleet.api.units import parse_duration

_ADVICE = "write a UTC day such as 2027-01-31, or a time back from the end such as 7d or 12h"


class Since:
    """A day, or a length of time. typer takes no union."""

    def __init__(self, text: str) -> None:
        self.value: date | timedelta
        try:
            self.value = parse_duration(text)
        except ValueError:
            try:
                self.value = datetime.strptime(text, "%Y-%m-%d").replace(tzinfo=UTC).date()
            except ValueError:
                raise typer.BadParameter(_ADVICE) from None


def since_option(text: str) -> Any:
    return typer.Option(parser=Since, metavar="DAY|DURATION", help=text)


Until = Annotated[
    datetime | None,
    typer.Option(
        formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="The last UTC day; by default, today."
    ),
]
