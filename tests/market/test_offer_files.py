import gzip
import json
from datetime import timedelta
from pathlib import Path
from typing import Any

import pytest
from hypothesis import given
from hypothesis import strategies as st

from provingfleet.sandbox.market import OffersError, Truth, load_offers
from provingfleet.sandbox.market.recorded import MAX_BYTES, MAX_ROWS, MAX_VALUES
from provingfleet.sandbox.virtual_time import EPOCH

ROW = {
    "id": 1,
    "machine_id": 7,
    "gpu_name": "RTX 4090",
    "num_gpus": 2,
    "gpu_ram": 24564,
    "dph_base": 0.8,
    "storage_cost": 0.2,
    "inet_down_cost": 0.003,
    "geolocation": "Zürich, CH",
}
TWO = [ROW, ROW | {"id": 2}]


def saved(folder: Path, data: bytes | str, name: str = "offers.json") -> Path:
    path = folder / name
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path


def lines(rows: list[Any]) -> str:
    return "".join(json.dumps(row, ensure_ascii=False) + "\r\n\r\n" for row in rows)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text", [json.dumps(TWO, indent=1), json.dumps({"offers": TWO}), lines(TWO), lines([TWO, TWO])]
)
def test_each_way_of_saving_gives_the_same_offers(tmp_path: Path, text: str, encoding: str) -> None:
    offers = load_offers(saved(tmp_path, text.encode(encoding))).offers(EPOCH + timedelta(days=99))
    seen = [(each.id, each.gpu_dollars_per_hour, each.country) for each in offers]
    assert seen == [(1, 0.8, "CH"), (2, 0.8, "CH")]


def test_a_bid_row_is_another_offer_for_the_same_slice(tmp_path: Path) -> None:
    rows = [ROW | {"rental_type": "on-demand"}, ROW | {"rental_type": "bid", "dph_base": 0.3}]
    offers = load_offers(saved(tmp_path, lines(rows))).offers(EPOCH)
    seen = [(each.key, each.gpu_dollars_per_hour) for each in offers]
    assert seen == [((1, False), 0.8), ((1, True), 0.3)]


def test_snapshots_follow_their_times_and_then_repeat(tmp_path: Path) -> None:
    rows = [ROW | {"dph_base": day, "scraped_at": f"2026-07-0{day}T05:00Z"} for day in (3, 1, 2)]
    market = load_offers(saved(tmp_path, gzip.compress(lines(rows).encode()), "a.jsonl.gz"))
    times = [EPOCH + timedelta(hours=hours) for hours in (-1, 0, 23, 24, 71, 72, 96)]
    assert [market.offers(at)[0].gpu_dollars_per_hour for at in times] == [1, 1, 1, 2, 3, 1, 2]


def test_only_what_a_row_lacks_is_drawn(tmp_path: Path) -> None:
    whole = ROW | {"id": 2, "cpu_ram": 99_000, "disk_space": 80, "end_date": 1_700_000_000}
    market = load_offers(saved(tmp_path, lines([ROW, whole, {"id": 3}])), seed=5)
    drawn, recorded = market.offers(EPOCH)
    assert drawn.ram_mb / 2048 in (32, 64, 128, 256)
    assert drawn == Truth(5).complete(drawn)
    assert (recorded.ram_mb, recorded.disk_gb, recorded.ends_at) == (99_000, 80, None)
    assert market.skipped == 1


@pytest.mark.parametrize(
    ("data", "name", "message"),
    [
        ("ID  CUDA  N  Model", "a.txt", "line 1, column 1 is not JSON.*--raw"),
        (lines([ROW]) + '{"id": ', "a.jsonl", "line 3"),
        ("", "a.json", "no offer with"),
        (lines([ROW | {"rentable": False}]), "a.json", "no offer with"),
        (b"\x89PNG\xff\xff", "a.json", "not JSON in UTF-8"),
        ("[" * 10**5, "a.json", "not JSON"),
        (gzip.compress(b"[]" * 99)[:-9], "a.gz", "no whole gzip file"),
        (lines([ROW | {"scraped_at": "1/2/26"}]), "a.json", "row 1: scraped_at"),
        (lines([ROW, ROW | {"scraped_at": "2026-07-20"}]), "a.json", "only some rows"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_named_with_its_fault(
    tmp_path: Path, data: bytes | str, name: str, message: str
) -> None:
    with pytest.raises(OffersError, match=f"{name}: .*{message}"):
        load_offers(saved(tmp_path, data, name))


def test_a_missing_file_is_named(tmp_path: Path) -> None:
    with pytest.raises(OffersError, match=r"none\.json: cannot be read"):
        load_offers(tmp_path / "none.json")


def test_the_size_limit_counts_after_decompression(tmp_path: Path) -> None:
    with pytest.raises(OffersError, match="over 32 MiB"):
        load_offers(saved(tmp_path, gzip.compress(b" " * (MAX_BYTES + 1), 1), "a.gz"))


@pytest.mark.parametrize("name", ["a.json", "a.gz"])
@pytest.mark.parametrize(
    ("start", "row", "count", "end"),
    [
        (b"[", b"{},", 10_000_000, b"{}]"),
        (b'{"offers": [', b"{},", MAX_ROWS, b"{}]}"),
        (b"", b"1\n", 10_000_000, b""),
        (b'[{"id": [', b"1.5,", MAX_VALUES + 1, b"0]}]"),
    ],
    ids=["a list", "a reply", "lines", "one row"],
)
def test_too_many_rows_or_values_are_refused_before_any_is_used(
    tmp_path: Path, name: str, start: bytes, row: bytes, count: int, end: bytes
) -> None:
    data = start + row * count + end
    with pytest.raises(OffersError, match=r"over 300,000 rows.* Narrow the search"):
        load_offers(saved(tmp_path, gzip.compress(data, 1) if name == "a.gz" else data, name))


@given(
    changes=st.dictionaries(
        st.sampled_from([*ROW, "cpu_ram", "inet_down", "scraped_at", "offers"]),
        st.none() | st.floats() | st.integers() | st.text(max_size=9) | st.lists(st.none()),
        max_size=3,
    )
)
def test_any_row_is_usable_or_refused(
    tmp_path_factory: pytest.TempPathFactory, changes: dict[str, Any]
) -> None:
    try:
        market = load_offers(saved(tmp_path_factory.getbasetemp(), json.dumps([ROW | changes])))
    except OffersError:
        return
    [offer] = market.offers(EPOCH)
    assert Truth(0).rate(offer) > 0
    assert Truth(0).startup_time(offer) > timedelta(0)
