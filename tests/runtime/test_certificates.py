"""What is kept and what is issued anew, as the clock moves."""

from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.x509.verification import PolicyBuilder, Store

from provingfleet.runtime.certificates import (
    AUTHORITY_KEY,
    BUNDLE,
    CERTIFICATE,
    KEY,
    expiry,
    renewed,
)

NOW = datetime(2027, 1, 4, tzinfo=UTC)
HOST = "provingfleet.system.svc"
DAY = timedelta(days=1)


def verify(data, now, *, bundle=None, host=HOST):
    store = Store(x509.load_pem_x509_certificates(bundle or data[BUNDLE]))
    verifier = PolicyBuilder().store(store).time(now).build_server_verifier(x509.DNSName(host))
    assert verifier.verify(x509.load_pem_x509_certificate(data[CERTIFICATE]), [])


@pytest.fixture
def issued():
    return renewed({}, [HOST], NOW)


def test_a_sound_certificate_is_kept_even_by_a_replica_whose_clock_is_behind(issued):
    verify(issued, NOW)
    assert renewed(issued, [HOST], NOW + 59 * DAY) == issued
    assert renewed(issued, [HOST], NOW - timedelta(minutes=10)) == issued


def test_renewal_comes_a_month_early_under_the_same_authority(issued):
    later = renewed(issued, [HOST], NOW + 61 * DAY)
    assert expiry(later) == NOW + 151 * DAY
    assert later[BUNDLE] == issued[BUNDLE]


def test_for_twenty_years_each_leaf_is_trusted_by_the_bundle_from_before_it(issued):
    data, authorities = issued, set()
    for days in range(0, 7300, 20):
        now, before = NOW + days * DAY, data
        data = renewed(before, [HOST], now)
        verify(data, now, bundle=before[BUNDLE])
        verify(before, now, bundle=data[BUNDLE])
        authorities.add(data[AUTHORITY_KEY])
    assert len(authorities) == 3


@pytest.mark.parametrize("days", [100, 4000, -30], ids=["leaf", "authority", "not-yet-valid"])
def test_an_expired_one_is_replaced(issued, days):
    now = NOW + days * DAY
    verify(renewed(issued, [HOST], now), now)


@pytest.mark.parametrize("name", [BUNDLE, AUTHORITY_KEY, CERTIFICATE, KEY])
@pytest.mark.parametrize("damage", ["empty", "cut", "another's"])
def test_a_corrupt_one_is_replaced_once(issued, name, damage):
    broken = {"empty": b"", "cut": issued[name][:120], "another's": renewed({}, [HOST], NOW)[name]}
    mended = renewed(issued | {name: broken[damage]}, [HOST], NOW)
    verify(mended, NOW)
    assert mended != issued | {name: broken[damage]}
    assert renewed(mended, [HOST], NOW) == mended


def test_a_new_host_name_gets_a_new_leaf(issued):
    verify(renewed(issued, ["other.svc"], NOW), NOW, host="other.svc")
