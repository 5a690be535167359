"""Living under a GitOps sync, and each way to leave, with Kubernetes' own garbage collector."""

import asyncio
import json

import pytest

from provingfleet.api.proposal import Proposal
from provingfleet.sandbox.chart import CHART, RELEASE
from provingfleet.sandbox.control_plane import ControlPlane
from tests.support.fleets import make_fleet
from tests.support.system import RATE, Site, until

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.timeout(900)]

TRACKING = {
    "labels": {
        "app.kubernetes.io/instance": "fleets",
        "kustomize.toolkit.fluxcd.io/name": "fleets",
    },
    "annotations": {
        "argocd.argoproj.io/tracking-id": "fleets:provingfleet.io/ProvingFleet:mainnet"
    },
}


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("plane"), controllers=True) as running:
        yield running


async def test_a_sync_every_second_undoes_neither_scaling_nor_a_proposal(site):
    def in_git(machines):
        return make_fleet(machines * RATE, metadata=TRACKING, advisor={"mode": "Apply"})

    fleet, syncs = in_git(1), []

    async def sync():
        while True:
            forced = ("--server-side", "--force-conflicts", "--field-manager=flux")
            syncs.append(await site.apply(fleet, flags=forced))
            await asyncio.sleep(1)

    async def synced(count):
        goal = len(syncs) + count
        await until(lambda: syncing.done() or len(syncs) >= goal, "syncs")

    syncing = asyncio.create_task(sync())
    try:
        await synced(1)
        await site.holds(1)
        fleet = in_git(3)
        old = (await site.holds(3))[0]
        target = {"name": old.name, "uid": old.metadata.uid, "generation": old.metadata.generation}
        spec = {"fleet": "mainnet", "action": "Replace", "target": target, "why": "It is slow."}
        await site.cluster.create(
            Proposal.model_validate({"metadata": {"name": "swap"}, "spec": spec})
        )
        await until(lambda: old.vast_id not in site.vast.rentals, "the swap")
        await site.holds(3)
        calls = len(site.vast.journal)
        await synced(3)
        assert not syncing.done(), syncing.result()
    finally:
        syncing.cancel()
    assert (await site.cluster.get(Proposal, "swap")).status.outcome == "Applied"
    assert (len(site.vast.journal), len(site.rented)) == (calls, 4)
    assert (await site.fleet()).metadata.generation == 2
    for child in await site.everything():
        marks = child.metadata.labels | child.metadata.annotations
        tracked = marks.keys() & {*TRACKING["labels"], *TRACKING["annotations"]}
        assert child.kind == "ProvingFleet" or not tracked


async def test_kubectl_waits_for_ready_at_once_and_for_at_capacity_until_it_proves(site):
    def wait(condition, seconds=120):
        asked = f"--for=condition={condition}", f"--timeout={seconds}s"
        return site.kubectl("wait", "provingfleet/mainnet", *asked, check=False)

    with site.trap("POST", "/ssh/", acts="before"):  # No worker starts before it has the key.
        await site.apply(make_fleet(RATE))
        assert (await wait("Ready")).returncode == 0
        assert (await wait("AtCapacity", 0)).returncode == 1
        assert not site.world.proving
    assert (await wait("AtCapacity")).returncode == 0
    assert len(site.world.proving) == 1


@pytest.mark.parametrize("cascade", ["foreground", "background"])
async def test_retain_keeps_the_rentals_and_the_same_fleet_takes_them_back(site, cascade):
    held = {each.vast_id for each in await site.hold(2, deletionPolicy="Retain")}
    await site.kubectl("delete", "provingfleet", "mainnet", f"--cascade={cascade}")
    await site.listings()
    kept = await site.instances()
    assert {each.vast_id for each in kept} == site.world.proving == held
    assert [(each.spec.fleet, each.deleting) for each in kept] == [(None, False)] * 2

    await site.hold(2)
    assert len(site.rented) == 2


async def test_with_no_operator_a_person_can_suspend_delete_and_find_what_bills(site):
    instances = await site.hold(2)
    site.kill_operators()
    await site.kubectl("patch", "pf", "mainnet", "--type=merge", "-p", '{"spec":{"suspend":true}}')
    await site.kubectl("delete", "pf,vi", "--all", "--wait=false")
    cleared = json.dumps({"metadata": {"finalizers": None}})
    for name in ("pf/mainnet", *(f"vi/{each.name}" for each in instances)):
        await site.kubectl("patch", name, "--type=merge", "-p", cleared)
    assert (await site.fleet(), await site.instances()) == (None, [])

    rentals = "rentals", "--installation", site.namespace
    listed = await site.provingfleet(*rentals)
    assert all(str(each.vast_id) in listed for each in instances)
    await site.provingfleet(*rentals, "--destroy", "--yes")
    assert site.vast.dollars_per_hour() == 0


async def test_deleting_the_watched_namespace_destroys_the_rentals(installation, plane):
    installation.kill_operators()
    async with Site(plane, "doomed") as site:
        site.start_operator()
        await site.hold(2)
        await site.kubectl("delete", "namespace", "doomed", "--wait=false")
        await site.nothing_left()
        await site.kubectl("wait", "--for=delete", "namespace/doomed", "--timeout=150s")
        assert len(site.rented) == 2
        site.check()


async def test_uninstalling_in_the_documented_order_ends_at_no_cost(installation, plane):
    """Last in this file, since it takes the CRDs away."""
    site, home = installation, installation.release.operator_namespace
    site.kill_operators()
    site.start_operator()
    await site.hold(2)

    await site.kubectl("delete", "provingfleets", "--all")
    assert site.vast.dollars_per_hour() == 0
    listed = await site.provingfleet("rentals", "--installation", site.namespace, "-o", "json")
    assert json.loads(listed)["rentals"] == []
    await asyncio.to_thread(plane.helm, "uninstall", RELEASE, "-n", home)
    site.kill_operators()
    await site.kubectl("delete", "namespace", site.namespace, home)
    await site.kubectl("delete", "-f", CHART.parents[1] / "crds")

    kinds = "crd,clusterroles,validatingwebhookconfigurations,validatingadmissionpolicies"
    left = (await site.kubectl("get", kinds, "-o", "name")).stdout.split()
    assert not [name for name in left if "provingfleet" in name and "doomed" not in name]
    assert not site.vast.rentals
