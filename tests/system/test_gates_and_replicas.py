"""Races, failover and lost credentials, with the chart's webhook configuration and RBAC."""

import asyncio
import base64
import json
import os
import signal
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from provingfleet.api.instance import VastInstance
from provingfleet.clients.cluster import RefusedError
from provingfleet.runtime import certificates
from provingfleet.runtime.objects import secret_slot, settle_secret
from provingfleet.runtime.webhook_keeper import SECRET
from provingfleet.sandbox.processes import LOOPBACK
from tests.support.fleets import make_fleet, make_instance
from tests.support.system import RATE, SHORT_LEASE, until

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.timeout(900)]


async def patch_webhook(site, **client_config):
    name = site.release.operator_environment["PROVINGFLEET_WEBHOOK_CONFIGURATION"]
    patch = {"webhooks": [{"name": "admission.provingfleet.io", "clientConfig": client_config}]}
    await site.kubectl("patch", "validatingwebhookconfiguration", name, "-p", json.dumps(patch))


async def route_webhook(site, pod):
    """As the Service would."""
    port = pod.environment["PROVINGFLEET_WEBHOOK_PORT"]
    await patch_webhook(site, url=f"https://{LOOPBACK}:{port}/admit")


async def test_twenty_launches_at_once_under_a_limit_of_three_rent_three(site):
    limits = {"launches": {"count": 3, "per": "15m"}, "maxDollarsPerHour": 100}
    # Suspended, so that the planner leaves the window to them and all twenty race for it.
    await site.apply(make_fleet(100 * RATE, limits=limits, suspend=True))
    await site.condition("AdmissionActive")
    launches = [site.cluster.create(make_instance(f"rush-{n}")) for n in range(20)]
    resumed = site.apply(make_fleet(100 * RATE, limits=limits))
    *answers, _ = await asyncio.gather(*launches, resumed, return_exceptions=True)

    stored = [each for each in answers if isinstance(each, VastInstance)]
    for refused in (each for each in answers if each not in stored):
        assert isinstance(refused, RefusedError)
        assert refused.message.startswith("429 RateLimited: ")
    await until(lambda: len(site.rented) >= 3, "three rentals")
    await site.listings()
    winners = {each.label.rpartition("/")[2] for each in site.rented}
    for name in {each.name for each in stored} - winners:
        assert (await site.held(name)).startswith("429 RateLimited: ")
    assert len(site.rented) == len({each.offer.id for each in site.rented}) == 3

    late = await site.apply(make_instance("late"), check=False)
    assert "429 RateLimited: " in late.stderr


async def test_a_rotated_key_is_taken_up_with_no_restart_and_no_loss(site):
    await site.hold(1)
    (operator,) = site.operators
    site.vast.rotate_key("a-new-vast-key")
    try:
        await site.condition("Synced", "False", "KeyRejected")
        await site.scale(2)
        await site.listings()
        assert (await site.fleet()).status.ready_instances == len(site.rented) == 1
    finally:
        # The kubelet's part, once the Secret is updated.
        Path(operator.environment["VAST_API_KEY_FILE"]).write_text("a-new-vast-key\n")
    await site.holds(2)
    assert (site.operators, len(site.rented)) == ([operator], 2)
    assert "vast-key" not in str(await site.everything())


async def test_edits_made_under_an_expired_certificate_are_held_and_it_is_renewed(site):
    (instance,) = await site.hold(1)
    site.kill_operators()
    expired = certificates.renewed({}, [LOOPBACK], datetime.now(UTC) - timedelta(days=100))
    secret = secret_slot(site.cluster, site.release.operator_namespace, SECRET)
    await settle_secret(secret, lambda _: expired)
    await patch_webhook(site, caBundle=base64.b64encode(expired[certificates.BUNDLE]).decode())

    # With the webhook down, both are stored.
    destroy = {"spec": {"state": "Destroyed", "reason": "Unhealthy"}}
    await site.kubectl("patch", "vi", instance.name, "--type=merge", "-p", json.dumps(destroy))
    await site.apply(make_instance("extra"))

    site.start_operator()
    assert (await site.held("extra")).startswith("409 CapacityMet: ")
    assert (await site.held(instance.name)).startswith(("428 Diagnosis", "409 NotUnhealthy"))
    await site.listings()
    assert [each.id for each in site.rented] == list(site.vast.rentals) == [instance.vast_id]

    async def refused_at_once():
        done = await site.kubectl(
            *("create", "--dry-run=server", "-f", "-"),
            stdin=json.dumps(make_instance("another").to_json()),
            check=False,
        )
        return "409 CapacityMet: " in done.stderr

    await until(refused_at_once, "the webhook to be trusted again")
    assert certificates.expiry(await settle_secret(secret, lambda kept: kept)) > datetime.now(UTC)

    undo = {"spec": {"state": "Running", "reason": None}}
    await site.kubectl("patch", "vi", instance.name, "--type=merge", "-p", json.dumps(undo))
    await site.kubectl("delete", "vi", "extra")
    assert [each.vast_id for each in await site.holds(1)] == [instance.vast_id]


async def test_both_replicas_answer_and_a_leader_that_wakes_late_rents_nothing(site):
    site.kill_operators()
    first, second = site.start_operator(**SHORT_LEASE), site.start_operator(**SHORT_LEASE)
    try:
        await asyncio.gather(first.ready(), second.ready())
        (instance,) = await site.hold(1)
        for pod in (second, first):
            await route_webhook(site, pod)

            async def answered(pod=pod):
                assert (await site.refusal(instance.name)).startswith(("428 ", "409 "))
                return "provingfleet_refusals_total{" in await pod.get("/metrics")

            await until(answered, "this replica's refusal")

        # It freezes just before it rents, and wakes to hear that no rental has the label.
        with site.trap("GET", "label", acts="before") as called:
            await site.launch_by_hand(make_fleet(2 * RATE))
            await called()
            sleeper = await site.leader()
            os.kill(sleeper.pid, signal.SIGSTOP)
        await route_webhook(site, first if sleeper is second else second)
        await site.holds(2)
        os.kill(sleeper.pid, signal.SIGCONT)

        async def stands_by():
            return "provingfleet_leader 0.0" in await sleeper.get("/metrics")

        await until(stands_by, "the old leader to stand by")
        (await site.leader()).kill()
        await route_webhook(site, sleeper)
        await site.scale(3)
        await site.holds(3)
        assert len(site.rented) == 3
    finally:
        await route_webhook(site, first)
        site.kill_operators()


async def test_two_leaders_at_once_rent_only_what_is_wanted(site):
    site.plane.create_namespace(rival_home := f"{site.namespace}-rival")
    rival = site.start_operator(
        KUBECONFIG=str(site.plane.kubeconfig),
        PROVINGFLEET_OPERATOR_NAMESPACE=rival_home,  # A Lease of its own.
        PROVINGFLEET_WEBHOOK_CONFIGURATION="",
    )
    try:

        async def both_lead():
            pages = [await each.get("/metrics") for each in site.operators]
            return ["provingfleet_leader 1.0" in page for page in pages] == [True, True]

        await until(both_lead, "two leaders")
        await site.hold(6)
        await site.listings(6)
        assert len(site.rented) == 6
    finally:
        rival.kill()
