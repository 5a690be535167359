"""The estimate learns where its guesses are wrong, and a machine in doubt is tried once."""

from datetime import timedelta

import pytest

from provingfleet.api.instance import CuzkBackend, InstanceStatus
from provingfleet.clients.vast import parse_offer
from provingfleet.policy.cost import costs, hope
from provingfleet.policy.instance.capacity import rate
from provingfleet.policy.market.rates import MachineStats
from provingfleet.sandbox.market import GpuWorld, Truth
from provingfleet.sandbox.virtual_time import EPOCH
from tests.support.economy import ever_rented, held, lowest_capacity, measured, offer, priced, rates
from tests.support.fleets import CURIO
from tests.support.rig import scenario

DAY = timedelta(days=1)
GPUS = ("RTX 4090", "RTX 4080", "RTX 3090", "L40S")


def knowing(*seen, **hardware):
    return MachineStats([measured(n, each, **hardware) for n, each in enumerate(seen, 1)], EPOCH)


def quoted(stats, dollars=0.5, **fields):
    return costs.quote(offer(99, dollars, **fields), 250, stats, DAY)


@pytest.mark.parametrize(
    ("fields", "guess"),
    [
        ({"cores": 0}, 45),
        ({"cores": 96, "cpu_name": "AMD EPYC 9654 96-Core Processor"}, 45),
        ({"cores": 24}, 35),
        ({"cores": 0.5}, 15),
        ({"cpu_name": "AMD EPYC 7B13 64-Core Processor"}, 35),
        ({"cpu_name": "AMD EPYC 7402P 24-Core Processor"}, 25),
        ({"cpu_name": "Xeon® E5-2680 v4"}, 25),
    ],
)
def test_few_cores_or_an_old_cpu_cap_the_guess(fields, guess):
    assert quoted(knowing(), **fields).proofs_per_hour == guess


def test_an_offer_names_its_cpu_as_one_short_line():
    row = {"id": 1, "machine_id": 1, "gpu_name": "L4", "num_gpus": 1, "gpu_ram": 1, "dph_base": 1}
    row |= {"storage_cost": 0, "inet_down_cost": 0, "cpu_name": "EPYC\n" + "x" * 500}
    name = quoted(knowing(), cpu_name=parse_offer(row).cpu_name).cpu_name
    assert (name[:6], len(name)) == ("EPYC x", 64)


def test_measurements_overrule_the_guess_for_cores():
    assert quoted(knowing(*[45] * 8, cores=16), cores=16).proofs_per_hour > 42


def test_a_machine_that_was_measured_with_no_cores_stated_keeps_its_rate():
    assert knowing(50).estimate(1, "RTX 4090", 256, 16, "EPYC 7402") == pytest.approx(50)


@pytest.mark.parametrize("world", GpuWorld)
def test_the_estimate_finds_each_gpus_true_rate_in_every_world(world):
    truth = Truth(100, world)
    listed = [offer(n, 0.5, gpu_name=GPUS[n % 4], ram_mb=262_144) for n in range(1, 121)]
    seen = [measured(each.machine_id, truth.rate(each), each.gpu_name) for each in listed]
    stats = MachineStats(seen, EPOCH)
    found = [stats.estimate(0, gpu, 256) for gpu in GPUS]
    expected = {"assumed": [45, 35, 25, 15], "shuffled": [35, 25, 15, 45], "flat": [30] * 4}
    assert found == pytest.approx(expected[world], rel=0.15)


def test_where_fast_gpus_are_slow_and_slow_ones_fast_the_rest_of_the_table_is_doubted():
    seen = [measured(n, 30, gpu) for n, gpu in enumerate(["RTX 4090", "L40S"] * 6, 1)]
    assert MachineStats(seen, EPOCH).estimate(99, "L40S", 512) > 20


def test_the_gateway_is_believed_about_a_gpu_that_the_table_calls_slow():
    slow = quoted(knowing(), gpu_name="L40S")
    status = InstanceStatus(machine=slow, measured_proofs_per_hour=60)
    witnessed = status.but(cuzk=CuzkBackend(proofs=["PoRep"]))
    assert (rate(status), rate(witnessed)) == (15, 60)
    assert rate(witnessed.but(measured_proofs_per_hour=500)) == 15


def test_hope_needs_machines_that_differ_and_grows_with_the_stay():
    def hoped(stats, stay=DAY):
        return min(hope.of_offers([quoted(stats)], stats, stay).values(), default=1)

    differing = knowing(30, 60, 35, 55)
    assert hoped(knowing()) == hoped(knowing(45, 45, 45, 45, 25)) == 1
    assert 0.6 < hoped(differing) < hoped(differing, DAY / 3) < 1
    assert differing.doubt(quoted(differing, machine_id=1)) == 0


@pytest.mark.parametrize(
    ("usual", "true_rate", "tried", "kept"),
    [
        ((30, 60, 35, 55), 55, [5], [2, 3, 4, 5]),
        ((30, 60, 35, 55), 22, [5], [1, 2, 3, 4]),
        ((45, 45, 45, 45), 60, [], [1, 2, 3, 4]),
    ],
)
@scenario(priced(*[0.5] * 4), options={"poll": timedelta(minutes=10)})
async def test_an_offer_that_may_well_save_is_tried_once(scene, usual, true_rate, tried, kept):
    scene.world.nature = rates(dict(enumerate((*usual, true_rate), 1)))
    scene.curio.post(4000)
    await scene.apply(175, demand=CURIO)
    await scene.run("4h")
    scene.world.market.listed.append(offer(5, 0.6))
    end = scene.now() + timedelta(hours=10)
    assert await lowest_capacity(scene, lambda: scene.now() > end) >= 175
    assert (sorted(ever_rented(scene))[4:], held(scene)) == (tried, kept)
