"""A host's benchmark is its own word, and so are the rows that its worker writes in Curio."""

import pytest

from provingfleet.api.grant import Quote
from provingfleet.api.instance import InstanceStatus
from provingfleet.policy.instance.capacity import rate, trusted_rate
from provingfleet.sandbox.world import Nature, usual
from tests.support.economy import COARSE, ever_rented, held, priced, rates, record
from tests.support.fleets import CURIO
from tests.support.rig import refusal, scenario

USUAL = Quote(
    machine_id=1,
    gpu_name="RTX 4090",
    num_gpus=1,
    ram_gib=256,
    disk_gb=250,
    dollars_per_hour=0.5,
    stopped_dollars_per_hour=0.1,
    proofs_per_hour=40,
    dollars_per_proof=0.01,
)


@pytest.mark.parametrize(
    ("benchmark", "measured", "counted", "learnt"),
    [
        (None, None, 40, None),
        (30, None, 30, 30),
        (70, None, 40, 45),
        (500, None, 40, None),
        (500, 20, 20, 20),
        (70, 70, 70, 70),
        (30, 500, 30, 30),
    ],
)
def test_only_a_plausible_measurement_raises_the_estimate(benchmark, measured, counted, learnt):
    status = InstanceStatus(
        machine=USUAL, benchmark_proofs_per_hour=benchmark, measured_proofs_per_hour=measured
    )
    assert (rate(status), trusted_rate(status)) == (counted, learnt)


@pytest.mark.parametrize("claim", [100, 500])
@pytest.mark.parametrize(
    ("spec", "work"), [({}, 0), ({"demand": CURIO}, 0), ({"demand": CURIO}, 900)]
)
@scenario(options=COARSE)
async def test_a_false_benchmark_removes_nothing_and_holds_back_nothing(scene, spec, work, claim):
    def nature(rental):
        return Nature(usual(rental, proofs_per_hour=claim if rental.offer.id == 1 else 45).host, 45)

    scene.world.nature = nature
    scene.curio.post(work)
    await scene.apply(135, limits={"launches": {"count": 1, "per": "1h"}}, **spec)
    await scene.run("7h")
    assert held(scene) == ever_rented(scene) == [1, 2, 3]
    liar, honest, _ = scene.instances
    assert liar.status.benchmark_proofs_per_hour == claim
    await scene.diagnose(honest)
    removal = scene.edit(honest, state="Destroyed", reason="Surplus")
    assert (await refusal(removal)).startswith("409 StillNeeded")
    known = record(scene, 1)
    assert not (known and known.status.measurement) or known.status.measurement.proofs_per_hour < 50


@scenario(priced(0.5, 0.51), nature=rates({1: 95}), options=COARSE)
async def test_an_honest_benchmark_pays_off_once_curio_has_measured_it(scene):
    await scene.working(85, demand=CURIO)
    await scene.run("3h")
    assert held(scene) == [1, 2]
    assert scene.fleet.status.ready_proofs_per_hour == 140
    scene.curio.post(600)
    await scene.until(lambda: held(scene) == [1], "3h")
