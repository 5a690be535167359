"""The API server restarts, etcd goes back in time, and etcd is lost. The rentals run on."""

import asyncio

import pytest

from provingfleet.sandbox.control_plane import ControlPlane
from provingfleet.sandbox.stack import Pod
from tests.support.fleets import make_fleet, make_instance
from tests.support.system import RATE, SHORT_LEASE, Site, until

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.timeout(900)]


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("plane")) as running:
        yield running


def identities(instances):
    return {each.name: each.vast_id for each in instances}


def undisturbed(site):
    return all(each.boots == 1 and each.id in site.world.proving for each in site.rented)


async def test_the_api_server_dies_between_the_rent_and_the_status_write(site):
    await site.hold(1)
    (operator,) = site.operators
    with site.trap("PUT", "/asks/", acts="before") as called:
        await site.scale(2)
        await called()
        site.plane.stop_api_server()
    await asyncio.to_thread(site.plane.start_api_server)
    await site.holds(2)
    await site.scale(3)
    instances = await site.holds(3)
    assert len(site.rented) == 3 and undisturbed(site)
    assert await site.refusal(instances[0].name)
    assert await operator.get("/healthz")


async def test_an_older_snapshot_adopts_what_was_rented_since(site):
    await site.hold(1)
    # The snapshot has a launch that is granted and not sent, and a target that wants one more.
    with site.trap("GET", "label", acts="never") as called:
        await site.launch_by_hand(make_fleet(3 * RATE, limits={"maxInstances": 2}))
        await called()
        site.kill_operators()
    await site.apply(make_fleet(3 * RATE))
    snapshot = await asyncio.to_thread(site.plane.snapshot)
    site.start_operator(**SHORT_LEASE)
    before = identities(await site.holds(3))

    await asyncio.to_thread(site.plane.restore, snapshot)
    assert identities(await site.holds(3)) == before
    await site.listings()
    assert len(site.rented) == 3 and undisturbed(site)


async def test_a_new_cluster_adopts_every_rental_of_a_lost_one(site):
    before = identities(await site.hold(3))
    site.kill_operators()
    await asyncio.to_thread(site.plane.wipe)
    await site.install()
    await site.apply(make_fleet(3 * RATE))
    site.start_operator()
    assert identities(await site.holds(3)) == before
    await site.scale(4)
    await site.holds(4)
    assert len(site.rented) == 4 and undisturbed(site)


async def test_with_only_the_crds_it_reaches_capacity_and_the_second_gate_holds(
    installation, tmp_path
):
    """The variables that the manual names, and no chart in this namespace."""
    site = installation
    site.kill_operators()
    bare = Site(site.plane, "bare")
    bare.install = lambda: asyncio.to_thread(site.plane.create_namespace, "bare")
    async with bare:
        variables = {
            "KUBECONFIG": str(site.plane.kubeconfig),
            "VAST_URL": bare.vast_url,
            "VAST_API_KEY": bare.vast.api_key,
            "PROVINGFLEET_NAMESPACE": "bare",
            "PROVINGFLEET_POLL_INTERVAL": "1s",
            "PROVINGFLEET_INSTALLATION": "laptop",
        }
        bare.pods.append(Pod("run", tmp_path / "operator.log", variables))
        (instance,) = await bare.hold(1)
        assert bare.rented[0].label == f"provingfleet/laptop/mainnet/{instance.name}"
        await bare.condition("AdmissionActive", "False", "NoWebhook")
        await bare.apply(make_instance("extra"))
        assert (await bare.held("extra")).startswith("409 CapacityMet: ")
        await bare.kubectl("delete", "provingfleet", "mainnet", "--wait=false")
        await until(lambda: not bare.vast.rentals, "the destroy")
        assert len(bare.rented) == 1
        bare.check()
