"""kill -9 at each step of a launch and of a removal. vast.ai's held reply times the blow."""

import pytest

from provingfleet.api.diagnosis import Diagnosis
from provingfleet.api.instance import VastInstance
from provingfleet.sandbox.postgres import Postgres
from provingfleet.sandbox.workers import Fault
from tests.support.fleets import CURIO, make_fleet
from tests.support.system import RATE, until

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.timeout(900)]

RENT = "PUT", "/asks/"
DESTROY = "DELETE", "/instances/"
DEMAND = {"curio": CURIO["curio"] | {"claimInterval": "1s"}}


@pytest.fixture(scope="module")
def postgres(tmp_path_factory):
    with Postgres(tmp_path_factory.mktemp("curio")) as running:
        yield running


def destroys(site):
    ours = {each.id for each in site.rented}
    return [e.vast_id for e in site.vast.journal if e.action == "destroy" and e.vast_id in ours]


@pytest.mark.parametrize(
    ("call", "rented_by_then"),
    [
        pytest.param(("POST", "/bundles/"), 0, id="while it searches"),
        pytest.param(("GET", "label"), 0, id="granted and not sent"),
        pytest.param(RENT, 1, id="between the rent and the status write"),
        pytest.param(("POST", "/ssh/"), 1, id="while it attaches its key"),
    ],
)
async def test_a_launch_rents_once(site, call, rented_by_then):
    with site.trap(*call, acts="before") as called:
        await (site.launch_by_hand if "label" in call else site.apply)(make_fleet(RATE))
        await called()
        site.kill_operators()
    assert len(site.rented) == rented_by_then
    if call == RENT:
        (unaware,) = await site.instances()
        assert unaware.status.sent_at and unaware.vast_id is None

    site.start_operator()
    (instance,) = await site.holds(1)
    (rental,) = site.rented
    assert rental.label.endswith(f"/mainnet/{instance.name}")
    assert len((await site.fleet()).status.grants) == 1


async def test_a_rent_that_lands_after_the_restart_was_not_sent_again(site):
    with site.trap(*RENT, acts="after") as called:
        await site.apply(make_fleet(RATE))
        await called()
        site.kill_operators()
        site.start_operator()
        await site.leader()
        await site.listings()
        (waiting,) = await site.instances()
        assert not site.rented
    (instance,) = await site.holds(1)
    assert (instance.name, len(site.rented)) == (waiting.name, 1)


async def test_a_removal_killed_at_each_step_drains_and_destroys_once(site):
    (instance,) = await site.hold(1, demand=DEMAND)
    curio, vast_id = site.world.curio, instance.vast_id

    async def phase():
        return (await site.cluster.get(VastInstance, instance.name)).status.phase

    async def cordoned():
        return (await site.cluster.get(VastInstance, instance.name)).status.cordoned_at

    # Killed while it drains a proof that takes an hour.
    curio.worker_up(vast_id, proofs_per_hour=1)
    curio.post(1)
    await until(lambda: curio.running(vast_id), "the proof to be claimed")
    await site.scale(0)
    await until(cordoned, "the cordon")
    site.kill_operators()
    site.start_operator()
    await site.leader()
    await site.listings(6)
    assert (await phase(), curio.running(vast_id), destroys(site)) == ("Draining", 1, [])

    # Killed with the destroy on its way, which never arrives.
    with site.trap(*DESTROY, acts="never") as called:
        curio.delete_row(vast_id)  # Curio takes the task back.
        await called()
        site.kill_operators()
    assert vast_id in site.vast.rentals

    # Killed between the destroy and its reply.
    with site.trap(*DESTROY, acts="before") as called:
        site.start_operator()
        await called()
        site.kill_operators()
    unaware = await site.cluster.get(VastInstance, instance.name)
    assert (unaware.status.phase, site.vast.rentals) == ("Destroying", {})
    assert unaware.metadata.finalizers

    # Killed while it asks whether the rental is really gone.
    with site.trap("GET", f"/instances/{vast_id}/", acts="before") as called:
        site.start_operator()
        await called()
        site.kill_operators()

    site.start_operator()
    await site.holds(0)
    assert (await phase(), destroys(site), len(site.rented)) == ("Destroyed", [vast_id], 1)


async def test_a_removal_killed_in_its_diagnosis_waits_for_the_verdict(site):
    (instance,) = await site.hold(1)
    # With no SSH, a Diagnosis asks vast.ai for the logs.
    site.world.workers.inject(instance.vast_id, Fault.NO_SSH)
    with site.trap("PUT", "/request_logs/", acts="before") as called:
        await site.scale(0)
        await called()
        site.kill_operators()
    asked = {each.name for each in await site.cluster.list(Diagnosis) if not each.status.verdict}
    assert asked and not destroys(site)

    site.world.workers.heal(instance.vast_id)
    site.start_operator()
    await site.holds(0)
    grant = (await site.cluster.get(VastInstance, instance.name)).status.grant
    assert (await site.cluster.get(Diagnosis, grant.diagnosis)).status.verdict
    assert destroys(site) == [instance.vast_id]
