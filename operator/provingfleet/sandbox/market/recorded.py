"""Reads a market from `vastai search offers --raw`, or from rows of it recorded over time."""

import gzip
import json
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from provingfleet.api.text import one_line
from provingfleet.api.vast import Offer, OfferKey
from provingfleet.clients.vast import parse_offer
from provingfleet.clients.vast.rows import is_bid
from provingfleet.clients.vast.sizes import holds_more
from provingfleet.sandbox.market.timeline import Timeline
from provingfleet.sandbox.market.truth import Truth
from provingfleet.sandbox.virtual_time import EPOCH

MAX_BYTES = 32 * 2**20
"""After decompression: about 10,000 whole offers."""
MAX_ROWS = 300_000
MAX_VALUES = 3_000_000
"""MAX_BYTES of usable offers stay within both of these."""

_FEWER = "Narrow the search, or record fewer days."
_TOO_MANY_ROWS = f"it holds over {MAX_ROWS:,} rows. {_FEWER}"
_VALUE = re.compile(r"\S")
_HOW = "Save one with: vastai search offers --raw > offers.json"
_NEEDED = (
    "id and machine_id as integers, gpu_name, num_gpus, gpu_ram, dph_base, storage_cost"
    " and inet_down_cost"
)


class OffersError(ValueError):
    """The message names the file and says what to do."""


def load_offers(path: Path | str, seed: int = 0, start: datetime = EPOCH) -> Timeline:
    """Rows with the same `scraped_at` make one snapshot, and the first is moved to `start`.

    `seed` must be that of the run's `Truth`, which supplies what the rows lack.
    """
    return read_offers(path, start)(seed)


def read_offers(path: Path | str, start: datetime = EPOCH) -> Callable[[int], Timeline]:
    """Gives the market for any seed from one reading, since a pipe allows no second."""
    with _naming(path):
        rows = _rows(_read(Path(path)))

    def market(seed: int) -> Timeline:
        with _naming(path):
            return _timeline(rows, Truth(seed), start)

    return market


@contextmanager
def _naming(path: Path | str) -> Iterator[None]:
    try:
        yield
    except OffersError as error:
        raise OffersError(f"{one_line(str(path), 200)}: {error}") from None


def standing(offers: Iterable[Offer], seed: int = 0) -> Timeline:
    """A market that never changes, from the offers of one search."""
    truth = Truth(seed)
    listed = tuple(truth.complete(replace(each, ends_at=None)) for each in offers)
    return Timeline(start=EPOCH, offsets=(timedelta(0),), snapshots=(listed,), period=timedelta(1))


def _read(path: Path) -> bytes:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise OffersError("it is named .gz, but is no whole gzip file. Copy it again.") from None
    except OSError as error:
        raise OffersError(f"cannot be read: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise OffersError(f"it holds over {MAX_BYTES // 2**20} MiB. {_FEWER}")
    # A row may hold one more object or list within it, or have a line and a list to itself.
    if holds_more(data, containers=2 * MAX_ROWS, values=MAX_VALUES):
        raise OffersError(f"it holds over {MAX_ROWS:,} rows or {MAX_VALUES:,} values. {_FEWER}")
    return data


def _rows(data: bytes) -> list[object]:
    try:
        documents = _documents(data)
    except OffersError:
        raise
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise OffersError(f"{place} is not JSON ({error.msg}). {_HOW}") from None
    except (ValueError, RecursionError):
        raise OffersError(f"it is not JSON in UTF-8. {_HOW}") from None
    rows: list[object] = []
    for document in documents:
        found = document.get("offers", document) if isinstance(document, dict) else document
        rows += found if isinstance(found, list) else [found]
    if len(rows) > MAX_ROWS:
        raise OffersError(_TOO_MANY_ROWS)
    return rows


def _documents(data: bytes) -> list[object]:
    """One JSON value, or several in a row, as in JSON Lines."""
    try:
        return [json.loads(data)]
    except json.JSONDecodeError as error:
        text = error.doc
    documents: list[object] = []
    decoder, at = json.JSONDecoder(), 0
    while value := _VALUE.search(text, at):
        if len(documents) == MAX_ROWS:
            raise OffersError(_TOO_MANY_ROWS)
        document, at = decoder.raw_decode(text, value.start())
        documents.append(document)
    return documents


def _timeline(rows: list[object], truth: Truth, start: datetime) -> Timeline:
    snapshots: dict[datetime | None, dict[OfferKey, Offer]] = {}
    skipped = 0
    for number, row in enumerate(rows, 1):
        if isinstance(row, dict) and (offer := parse_offer(row, interruptible=is_bid(row))):
            # In this world a rental outlives its listing, so no contract ends.
            offer = truth.complete(replace(offer, ends_at=None) if offer.ends_at else offer)
            snapshots.setdefault(_time(row.get("scraped_at"), number), {})[offer.key] = offer
        else:
            skipped += 1
    if not snapshots:
        raise OffersError(f"it holds no offer with {_NEEDED}. {_HOW}")
    if None in snapshots and len(snapshots) > 1:
        raise OffersError("only some rows have scraped_at. Give it on every row, or on none.")
    ordered = sorted((time or start, tuple(each.values())) for time, each in snapshots.items())
    offsets = tuple(time - ordered[0][0] for time, _ in ordered)
    # The last snapshot lasts as long as the others do on average.
    last = offsets[-1] / (len(offsets) - 1) if len(offsets) > 1 else timedelta(days=1)
    return Timeline(
        start=start,
        offsets=offsets,
        snapshots=tuple(offers for _, offers in ordered),
        period=offsets[-1] + last,
        skipped=skipped,
    )


def _time(value: object, row: int) -> datetime | None:
    if value is None:
        return None
    try:
        time = datetime.fromisoformat(str(value).strip())
    except ValueError:
        shown = one_line(str(value), 40)
        message = f"row {row}: scraped_at is '{shown}'. Write it like 2026-07-20T05:00:00Z."
        raise OffersError(message) from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)
