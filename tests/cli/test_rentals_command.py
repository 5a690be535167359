"""`provingfleet rentals`, with no cluster."""

import pytest

from provingfleet.sandbox.vast import make_offer

ACME = ("rentals", "--installation", "acme")


@pytest.fixture
async def ours(vast):
    """Three of ours, among others' that look much like them."""
    for label in (None, "provingfleet/acme-2/main/x", "provingfleet/acme", "acme"):
        vast.add_foreign_rental(label)
    return [
        vast.add_foreign_rental("provingfleet/acme/main/main-a"),
        vast.add_foreign_rental("provingfleet/acme/main/main-b", running=False),
        vast.add_foreign_rental("provingfleet/acme/snap/snap-a"),
    ]


async def test_only_this_installations_rentals_are_listed(provingfleet, vast, ours):
    listed = (await provingfleet(*ACME, "-o", "json")).json["rentals"]
    assert [each["vastId"] for each in listed] == ours
    for each in listed:
        billed = sum(vast.rentals[each["vastId"]].rates)
        assert each["dollarsPerHour"] == pytest.approx(billed, abs=1e-4)
    assert "snap-a" in (await provingfleet(*ACME)).out
    assert not vast.journal


async def test_a_paused_bid_does_not_pass_for_a_stopped_rental(provingfleet, vast, ours):
    assert "by itself" not in (await provingfleet(*ACME)).out
    offer = make_offer(50, gpu_dollars_per_hour=0.25, interruptible=True)
    bid = vast.add_foreign_rental("provingfleet/acme/main/main-c", running=False, offer=offer)
    assert f"may start by itself: {bid}, for $0.25/h more" in (await provingfleet(*ACME)).out


async def test_the_installation_is_never_guessed(provingfleet, vast, ours, monkeypatch):
    assert "acme, acme-2" in (await provingfleet("rentals", "--destroy", "--yes", code=1)).err
    assert not vast.journal
    monkeypatch.setenv("PROVINGFLEET_NAMESPACE", "acme")
    assert "main-a" in (await provingfleet("rentals")).out
    monkeypatch.setenv("PROVINGFLEET_INSTALLATION", "other")
    assert "No rental bears that label" in (await provingfleet("rentals")).out


@pytest.mark.parametrize("answer", ["n\n", "\n", ""])
async def test_nothing_is_destroyed_without_a_yes(provingfleet, vast, ours, answer):
    ran = await provingfleet(*ACME, "--destroy", answer=answer, code=1)
    assert "nothing was changed" in ran.err
    assert not vast.journal


async def test_destroy_takes_ours_and_no_other(provingfleet, vast, ours):
    others = vast.rentals.keys() - ours
    await provingfleet(*ACME, "--destroy", "--fleet", "snap", answer="y\n")
    assert vast.rentals.keys() == others | set(ours[:2])
    ran = await provingfleet(*ACME, "--destroy", "--yes", "-o", "json")
    assert ran.json["destroyed"] == ours[:2]
    assert vast.rentals.keys() == others


async def test_a_destroy_that_fails_is_tried_again(provingfleet, vast, ours):
    vast.fail("destroy", "success_false")
    await provingfleet(*ACME, "--destroy", "--yes")
    assert not vast.rentals.keys() & ours


async def test_success_is_not_claimed_while_the_listing_shows_them(provingfleet, vast, ours):
    vast.lag_listing(600)
    ran = await provingfleet(*ACME, "--destroy", "--yes", "--timeout", "0s", code=1)
    assert f"may still bill: {', '.join(map(str, ours))}" in ran.err


async def test_a_bad_or_missing_key_is_explained(provingfleet, vast, monkeypatch):
    monkeypatch.setenv("VAST_API_KEY", "wrong-key")
    err = (await provingfleet(*ACME, code=1)).err
    assert "refused the key" in err
    assert "wrong-key" not in err
    monkeypatch.setenv("VAST_URL", "no address")
    assert "correct VAST_URL" in (await provingfleet(*ACME, code=1)).err
    monkeypatch.delenv("VAST_API_KEY")
    assert "Set VAST_API_KEY" in (await provingfleet(*ACME, code=1)).err
