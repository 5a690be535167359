"""A fault elsewhere bans no machine for long, and a fault of its own does."""

import asyncio
from datetime import timedelta
from random import Random

import pytest

from provingfleet.api.fleet import FailingAlike, FleetStatus
from provingfleet.api.grant import Action, Grant, Reason, State
from provingfleet.api.instance import Failure, InstanceStatus, Phase
from provingfleet.api.machine import MachineStatus, VastMachine
from provingfleet.policy.cost import costs
from provingfleet.policy.market.machine_history import learn, reconsider
from provingfleet.policy.market.rates import MachineStats
from provingfleet.sandbox.virtual_time import EPOCH
from provingfleet.sandbox.workers import Fault
from provingfleet.sandbox.world import usual
from tests.support.economy import COARSE, ever_rented, offer
from tests.support.fleets import CURIO, make_fleet, make_instance, plain_market
from tests.support.rig import scenario

HOUR, WEEK = timedelta(hours=1), timedelta(days=7)
FLEET, MENDED = make_fleet(), make_fleet(worker={"image": "example/curio-cuzk:2"})
REVISION = FLEET.spec.worker.revision
MACHINE = costs.quote(offer(1, 0.5), 250, MachineStats([], EPOCH), WEEK)


def alike(since):
    return FleetStatus(
        failing_alike=FailingAlike(cause="OutOfMemory", since=since, worker_revision=REVISION)
    )


def rental(vast_id, at, **status):
    return make_instance(f"mainnet-{vast_id}").but(
        status=InstanceStatus(
            vast_id=vast_id,
            machine=MACHINE,
            worker_revision=REVISION,
            rented_at=at,
            started_at=at,
            **status,
        )
    )


def after_failure(at, known=None, fleet=None, peers=(), *, cluster_side=False):
    grant = Grant(
        sequence=1,
        instance="x",
        uid="x",
        generation=1,
        action=Action.DESTROY,
        at=at,
        reason=Reason.UNHEALTHY,
    )
    failed = rental(
        2 if known else 1,
        at - HOUR,
        failure=Failure(cause="OutOfMemory", since=at, cluster_side=cluster_side),
        grant=grant,
        granted_state=State.DESTROYED,
    )
    return learn(known or MachineStatus(), failed, fleet or FleetStatus(), at, peers)


def until(known):
    return known.failures[0].until


@pytest.mark.parametrize(("noticed", "ends"), [(2 * HOUR, 8 * HOUR), (48 * HOUR, WEEK)])
def test_a_ban_from_just_before_machines_failed_alike_is_shortened(noticed, ends):
    fleet = FLEET.but(status=alike(EPOCH + noticed))
    assert until(reconsider(after_failure(EPOCH), fleet, (), EPOCH + noticed)) == EPOCH + ends


def test_a_new_worker_lifts_the_bans_in_doubt_and_no_others():
    now = EPOCH + HOUR
    doubted = after_failure(EPOCH, fleet=alike(EPOCH))
    assert until(reconsider(doubted, FLEET, (), now)) == EPOCH + 6 * HOUR
    assert until(reconsider(doubted, MENDED, (), now)) == now
    assert until(reconsider(after_failure(EPOCH), MENDED, (), now)) == EPOCH + WEEK
    stranger = make_fleet(name="other", worker={"image": "example/other:1"})
    assert reconsider(doubted, stranger, (), now) == doubted


def test_a_second_failure_is_the_machines_own_only_if_another_did_well_meanwhile():
    first, later = after_failure(EPOCH, fleet=alike(EPOCH)), EPOCH + 9 * HOUR
    peer = rental(9, EPOCH, phase=Phase.READY, ready_at=EPOCH + HOUR, proofs_per_hour=45)
    assert until(after_failure(later, first, alike(later))) == later + 6 * HOUR
    second = after_failure(later, first, alike(later), [peer])
    assert until(reconsider(second, MENDED.but(status=alike(later)), (), later)) == later + WEEK


def test_in_a_fleet_of_one_the_machine_that_stood_in_is_the_contrast():
    first, later = after_failure(EPOCH, fleet=alike(EPOCH)), EPOCH + 9 * HOUR
    gone = rental(9, EPOCH, phase=Phase.DESTROYED, ready_at=EPOCH + HOUR, finished_at=later - HOUR)
    assert until(after_failure(later, first, alike(later), [gone])) == later + WEEK


def test_a_fault_of_the_cluster_only_sends_the_next_launch_elsewhere():
    assert until(after_failure(EPOCH, cluster_side=True)) == EPOCH + 6 * HOUR


@scenario(lambda: plain_market(12), options=COARSE)
async def test_a_mended_image_gets_back_the_machines_that_the_leaky_one_failed_on(scene):
    chance, loop = Random(1), asyncio.get_running_loop()

    def leak(vast_id):
        if vast_id in scene.vast.rentals and scene.vast.rentals[vast_id].image.endswith(":1"):
            scene.workers.inject(vast_id, Fault.OUT_OF_MEMORY)

    def banned():
        return MachineStats(scene.stored.all(VastMachine), scene.now()).failed

    scene.world.on_proving = lambda id_, up: (
        up and loop.call_later(chance.uniform(1200, 5400), leak, id_)
    )
    await scene.apply(180, demand=CURIO)
    await scene.until(lambda: len(banned()) >= 4, "12h", step=60)
    await scene.edit(scene.fleet, worker={"image": "example/curio-cuzk:2"})
    await scene.until(lambda: not banned(), "1m")
    await scene.until(scene.at_capacity)


@scenario(lambda: plain_market(3), options={"poll": timedelta(minutes=5)})
async def test_a_host_that_keeps_taking_its_rental_away_is_not_rented_in_a_loop(scene):
    def nature(rental):
        if rental.offer.id == 1:
            asyncio.get_running_loop().call_later(1800, scene.vast.vanish, rental.id)
        return usual(rental)

    scene.world.nature = nature
    await scene.apply(90)
    await scene.run("12h")
    assert ever_rented(scene) == [1, 2, 3]
    assert scene.world.proofs_per_hour() == 90


def test_the_ban_grows_each_time_that_a_rental_vanishes():
    known, at, lengths = MachineStatus(), EPOCH, []
    grant = Grant(sequence=1, instance="x", uid="x", generation=1, action=Action.LAUNCH, at=at)
    for vast_id in range(1, 5):
        gone = rental(vast_id, at - HOUR, grant=grant, phase=Phase.DESTROYED, finished_at=at)
        known = learn(known, gone, FleetStatus(), at)
        lengths.append((until(known) - at) / HOUR)
        at = until(known) + HOUR
    assert lengths == [0.5, 2, 8, 32]


@scenario(lambda: plain_market(2), options={"poll": timedelta(minutes=5)})
async def test_a_fault_elsewhere_that_bans_a_whole_small_market_locks_no_fleet_out(scene):
    scene.world.nature = lambda rental: usual(rental, fault=Fault.STALLED_FETCH)
    await scene.apply(45)
    await scene.until(lambda: scene.reason("Stalled") == "NoOffers", "8h", step=300)
    scene.world.nature = usual
    await scene.until(scene.at_capacity, "10h", step=300)
    assert ever_rented(scene) == [1, 2, 1]


@scenario(lambda: plain_market(2), options={"poll": timedelta(minutes=10)})
async def test_the_last_host_is_not_tried_again_once_its_ban_is_confirmed(scene):
    scene.world.nature = lambda rental: usual(
        rental, fault=Fault.DISK_FULL if rental.offer.id == 2 else None
    )
    await scene.apply(90)
    await scene.run("24h")
    assert ever_rented(scene) == [1, 2, 2]
