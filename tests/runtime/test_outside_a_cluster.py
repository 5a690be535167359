"""The real process with only the CRDs and four variables."""

import asyncio

from provingfleet.api.fleet import ProvingFleet
from provingfleet.cli.liveness import read_liveness
from provingfleet.clients.kubernetes import connect
from provingfleet.sandbox.control_plane import ControlPlane
from provingfleet.sandbox.processes import free_port
from tests.support.fleets import make_fleet
from tests.support.waiting import eventually

FLEET = "/apis/provingfleet.io/v1alpha1/namespaces/{}/provingfleets/mainnet"


async def scale(cluster, target):
    patch = {"spec": {"targetProofsPerHour": target}}
    await cluster.request("PATCH", FLEET.format(cluster.namespace), body=patch)


async def test_a_killed_process_is_succeeded_without_waiting_for_its_lease(
    control_plane, cluster, spawn, vast, monitor
):
    env = {
        "PROVINGFLEET_HEARTBEAT_URL": monitor.url,
        "KUBECONFIG": str(control_plane.kubeconfig),
        "PROVINGFLEET_NAMESPACE": cluster.namespace,
        "PROVINGFLEET_LEASE_DURATION": "1h",
    }
    first = spawn(env)
    await first.says("Leading")
    await cluster.create(make_fleet(90))

    async def admission():
        status = (await cluster.get(ProvingFleet, "mainnet")).status
        return len(vast.rentals) == 2 and status.condition("AdmissionActive")

    assert (await eventually(admission)).reason == "NoWebhook"

    async def working():
        return (found := await read_liveness(cluster)).state == "Working" and found

    assert (await eventually(working)).installation == cluster.namespace
    await eventually(lambda: monitor.pings)
    assert "secret-token" not in first.output
    first.kill()
    second = spawn(env)
    await second.says("Leading")
    await scale(cluster, 135)
    await eventually(lambda: len(vast.rentals) == 3)
    assert await second.terminate() == 0
    assert "Traceback" not in second.output
    assert len(vast.all_rentals) == 3
    leases = f"/apis/coordination.k8s.io/v1/namespaces/{cluster.namespace}/leases"
    assert not (await cluster.request("GET", f"{leases}/provingfleet"))["spec"]["holderIdentity"]


async def it_waits_for_the_ledger(operator, cluster):
    async def told():
        stalled = (await cluster.get(ProvingFleet, "mainnet")).status.condition("Stalled")
        assert stalled and stalled.reason == "HalfUpgraded"
        return "apply --server-side -f crds/" in (await read_liveness(cluster)).message

    await eventually(told, timeout=120)
    assert "apply --server-side -f crds/" in operator.output
    assert not await operator.get("/readyz")


async def test_it_asks_for_the_crds_and_outlives_etcd_restored_and_lost(spawn, vast, tmp_path):
    plane = ControlPlane(tmp_path, crds=False)
    await asyncio.to_thread(plane.start)
    try:
        env = {"KUBECONFIG": str(plane.kubeconfig), "PROVINGFLEET_LEASE_DURATION": "4s"}
        early = spawn(env)
        await eventually(lambda: early.returncode == 1, timeout=120)
        assert "kubectl apply -f crds/" in early.output
        assert "Traceback" not in early.output

        await asyncio.to_thread(plane.apply_crds)
        await asyncio.to_thread(plane.kubectl, "delete", "crd", "ledgers.provingfleet.io")
        operator = spawn(env | {"PROVINGFLEET_HTTP_PORT": str(free_port())})
        async with connect(kubeconfig=plane.kubeconfig) as cluster:
            await cluster.create(make_fleet(45))
            await it_waits_for_the_ledger(operator, cluster)
            assert not vast.rentals
            await asyncio.to_thread(plane.apply_crds)
            await operator.ready()
            await eventually(lambda: len(vast.rentals) == 1, timeout=120)
            snapshot = await asyncio.to_thread(plane.snapshot)
            await scale(cluster, 90)
            await eventually(lambda: len(vast.rentals) == 2)

            await asyncio.to_thread(plane.restore, snapshot)
            await scale(cluster, 135)
            await eventually(lambda: len(vast.rentals) == 3)
            await scale(cluster, 180)  # Only a watch that works again brings this in time.
            await eventually(lambda: len(vast.rentals) == 4)

            key = await cluster.read_secret("provingfleet-ssh")
            await asyncio.to_thread(plane.wipe)
            await asyncio.to_thread(plane.apply_crds)
            await cluster.create(make_fleet(225))
            await eventually(lambda: len(vast.rentals) == 5)
            await scale(cluster, 270)
            await eventually(lambda: len(vast.rentals) == 6)
            assert await eventually(lambda: cluster.read_secret("provingfleet-ssh")) == key
        assert len(vast.all_rentals) == 6
        assert await operator.get("/healthz")
    finally:
        plane.stop()
