"""Rows of any shape parse to something safe, or to nothing."""

import json
import math
from dataclasses import astuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

from provingfleet.api.vast import Endpoint
from provingfleet.clients.vast import UnclearError, VastError, parse_offer, parse_rental
from provingfleet.clients.vast.replies import Reply
from provingfleet.clients.vast.rows import RENTAL_COLUMNS, parse_charges
from provingfleet.sandbox.vast import make_offer
from provingfleet.sandbox.vast.rows import offer_row

OFFER = offer_row(make_offer(), 8)
NASTY = (10**400, -1, 1e18, "1e999", "nan", "12", "²", "\x1b[2J\ud800", "y" * 5_000, "", [[]], {})
VALUES = st.sampled_from(NASTY) | st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=20),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["22/tcp", "HostPort", "type", "amount"]), inner)
    ),
    max_leaves=4,
)


def damage(names):
    return st.dictionaries(st.sampled_from(sorted(names)), VALUES, max_size=6)


def assert_safe(listed):
    for value in astuple(listed):
        if isinstance(value, str):
            assert len(value) <= 1024
            assert not any(ord(each) < 32 for each in value)
            value.encode()
        elif isinstance(value, float):
            assert 0 <= value <= 1e11
    assert len(listed.gpu_name) <= 64
    assert math.isfinite(listed.dollars_per_hour(250))


@given(damage(OFFER))
def test_a_damaged_offer_is_skipped_or_safe_and_never_free(changes):
    if offer := parse_offer(OFFER | changes):
        assert_safe(offer)
        assert min(offer.id, offer.machine_id, offer.num_gpus, offer.gpu_dollars_per_hour) > 0


@given(damage(set(RENTAL_COLUMNS) - {"id"}))
def test_a_damaged_rental_is_still_a_rental(changes):
    rental = parse_rental(OFFER | {"public_ipaddr": "192.0.2.1", "ssh_host": "a.example"} | changes)
    assert rental.id == 1
    assert_safe(rental)
    assert len(rental.status_message) <= 500
    assert all(0 < each.port < 65_536 for each in rental.ssh)


@given(VALUES, damage(["amount", "items", "metadata"]))
def test_any_value_in_place_of_a_row_is_skipped(value, changes):
    assert parse_offer(value) is parse_rental(value) is None
    [charge] = parse_charges([value, {"source": "instance-5"} | changes])
    assert math.isfinite(charge.total + charge.gpu + charge.disk + charge.traffic)


@given(st.integers(100, 599), damage(["success", "error", "msg", "detail", "retry_after"]))
def test_a_reply_that_names_a_rental_is_never_a_plain_refusal(status, body):
    try:
        content = json.dumps(body | {"new_contract": 5}).encode()
        assert Reply(status, content, None, ()).new_rental() == 5
    except UnclearError as error:
        assert error.vast_id == 5
    with pytest.raises(VastError):
        Reply(status, json.dumps(body).encode(), None, ()).new_rental()


@pytest.mark.parametrize("content", [b"[" * 100_000, b"\xff\xfe\xfd", b"9" * 5_000, b""])
def test_a_body_that_cannot_be_read_is_unclear(content):
    with pytest.raises(UnclearError):
        Reply(200, content, None, ()).new_rental()


@pytest.mark.parametrize("price", ["dph_base", "storage_cost", "inet_down_cost"])
def test_an_offer_with_an_unknown_price_is_skipped(price):
    assert parse_offer(OFFER | {price: None}) is None


@pytest.mark.parametrize(
    ("place", "country"),
    [("Washington, US", "US"), (", de ", "DE"), ("SE", "SE"), ("Texas", None), (None, None)],
)
def test_the_country_is_the_end_of_the_place(place, country):
    assert parse_offer(OFFER | {"geolocation": place}).country == country


def test_a_rental_without_a_gpu_price_takes_it_from_the_total_less_the_disk():
    rental = parse_rental({"id": 1, "dph_total": 0.6, "storage_cost": 0.2, "disk_space": 360})
    assert rental.gpu_dollars_per_hour == pytest.approx(0.5)


def test_ssh_addresses():
    row = {"id": 1, "ssh_host": "ssh4.example.com", "ssh_port": 2200, "image_runtype": "jupyter"}
    row |= {"public_ipaddr": "192.0.2.1\n", "ports": {"22/tcp": [{"HostPort": "20000"}]}}
    proxy = Endpoint("ssh4.example.com", 2201)
    assert parse_rental(row).ssh == (Endpoint("192.0.2.1", 20000), proxy)
    assert parse_rental(row | {"public_ipaddr": "-oProxyCommand=x"}).ssh == (proxy,)


def test_a_login_in_a_status_message_is_hidden():
    rental = parse_rental({"id": 1, "status_msg": "pull https://me:hunter22@r.example failed\n"})
    assert rental.status_message == "pull https://me:[redacted]@r.example failed"
