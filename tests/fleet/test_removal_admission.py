import pytest

from provingfleet.api.diagnosis import Diagnosis
from provingfleet.sandbox.workers import Fault
from provingfleet.sandbox.world import usual
from tests.support.fleets import make_instance
from tests.support.rig import refusal, scenario

UNHEALTHY = {"state": "Destroyed", "reason": "Unhealthy"}


def seventh_runs_out_of_memory(rental):
    if rental.offer.id == 7:
        return usual(rental, fault=Fault.OUT_OF_MEMORY, fetch_seconds=600)
    return usual(rental)


@scenario(nature=seventh_runs_out_of_memory)
async def test_killed_the_young_six_are_kept_and_the_seventh_is_replaced(scene):
    await scene.apply(315)
    await scene.run("24m")
    *young, seventh = scene.instances
    await scene.run("1m")
    assert len(young) == 6
    for each in young:
        assert (await refusal(scene.edit(each, **UNHEALTHY))).startswith("428 DiagnosisRequired: ")
        assert (await scene.diagnose(each)).verdict == "Starting"
        for state in ("Stopped", "Destroyed"):
            attempt = scene.edit(each, state=state, reason="Unhealthy")
            assert (await refusal(attempt)).startswith("409 NotUnhealthy: ")
        assert (await refusal(scene.cluster.delete(each))).startswith("409 StillNeeded: ")
    await scene.until(lambda: len(scene.calls("create")) == 8 and scene.calls("destroy"), "5m")
    assert [each.vast_id for each in scene.calls("destroy", "stop")] == [seventh.vast_id]
    assert scene.instance(seventh.name).status.failure.cause == "OutOfMemory"


@pytest.mark.parametrize("state", ["Stopped", "Destroyed"])
@pytest.mark.parametrize(
    ("reason", "rule"),
    [
        ("Unhealthy", "409 NotUnhealthy"),
        ("Surplus", "409 StillNeeded"),
        ("Replaced", "409 StillNeeded"),
        ("OverLimit", "409 WithinLimits"),
        ("Inactive", "409 NotInactive"),
    ],
)
@scenario()
async def test_a_false_reason_is_refused_at_both_gates_and_can_be_reverted(
    scene, state, reason, rule
):
    (only,) = await scene.working(45)
    await scene.diagnose(only)
    message = await refusal(scene.edit(only, state=state, reason=reason))
    assert message.startswith(f"{rule}: ")

    scene.webhook = False
    await scene.edit(only, state=state, reason=reason)
    await scene.run("2m")
    assert scene.instance(only.name).status.condition("Admitted").message == message
    await scene.run("30m")
    assert scene.at_capacity()
    await scene.edit(only, state="Running", reason=None)
    await scene.until(lambda: not scene.instance(only.name).status.condition("Admitted"), "1m")
    assert not scene.calls("stop", "destroy")


@scenario()
async def test_a_stale_diagnosis_or_one_of_another_rental_grounds_nothing(scene):
    first, second = await scene.working(90, scaling={"scaleDownAfter": "24h"})
    await scene.diagnose(second)
    assert (await refusal(scene.edit(first, **UNHEALTHY))).startswith("428 ")
    await scene.run("10m1s")
    assert (await refusal(scene.edit(second, **UNHEALTHY))).startswith("428 ")


@scenario()
async def test_a_diagnosis_from_before_a_restart_grounds_nothing(scene):
    (only,) = await scene.working(45)
    await scene.edit(scene.fleet, suspend=True)
    scene.workers.inject(only.vast_id, Fault.CUZK_CRASH)
    assert (await scene.diagnose(only)).verdict == "Failed"
    scene.vast.go_offline(only.vast_id, 60)
    await scene.run("4m")
    assert (await refusal(scene.edit(only, **UNHEALTHY))).startswith("428 ")


# A short warm-up keeps the first Diagnosis fresh.
@scenario(nature=lambda rental: usual(rental, benchmark_seconds=60))
async def test_the_newest_diagnosis_counts_even_when_it_is_deleted(scene):
    (only,) = await scene.working(45)
    await scene.edit(scene.fleet, suspend=True)
    scene.workers.inject(only.vast_id, Fault.OUT_OF_MEMORY)
    assert (await scene.diagnose(only)).verdict == "Failed"
    scene.workers.heal(only.vast_id)
    await scene.run("3m")
    assert (await scene.diagnose(only)).verdict == "Healthy"
    for each in scene.stored.all(Diagnosis):
        if each.status.verdict == "Healthy":
            await scene.cluster.delete(each)
    assert (await refusal(scene.edit(only, **UNHEALTHY))).startswith("409 NotUnhealthy: ")


@scenario()
async def test_only_ready_machines_cover_for_a_ready_one(scene):
    (old,) = await scene.working(45)
    await scene.cluster.create(make_instance("successor", replaces=old.name))
    await scene.run("10m")
    await scene.diagnose(old)
    attempt = scene.edit(old, state="Destroyed", reason="Replaced")
    assert (await refusal(attempt)).startswith("409 StillNeeded: ")
    await scene.until(lambda: old.vast_id not in scene.vast.rentals)
    assert scene.instance("successor").status.phase == "Ready"


@scenario()
async def test_a_delete_that_slipped_past_keeps_serving_until_its_successor_is_ready(scene):
    (old,) = await scene.working(45)
    scene.webhook = False
    await scene.cluster.delete(old)

    def gone():
        assert scene.world.proofs_per_hour() >= 45
        return scene.instance(old.name) is None

    await scene.until(gone)
    assert old.vast_id not in scene.vast.rentals


@scenario()
async def test_override_skips_the_removal_rules_and_a_granted_destroy_is_final(scene):
    (only,) = await scene.working(45)
    scene.vast.fail("destroy", "server_error", 3)
    await scene.edit(only, state="Destroyed", reason="Override")
    await scene.run("1s")
    assert (await refusal(scene.edit(only, state="Running"))).startswith("409 Final: ")
    await scene.until(lambda: only.vast_id not in scene.vast.rentals, "2m")


@scenario()
async def test_removals_share_one_budget(scene):
    rentals = await scene.working(450)
    await scene.run("3h")  # Several that fail young would open the circuit breaker.
    scene.vast.fail("destroy", "server_error", None)
    for each in rentals[:4]:
        scene.workers.inject(each.vast_id, Fault.OUT_OF_MEMORY)
    await scene.run("15m")
    staying = [e for e in scene.instances[:4] if e.status.granted_state == "Running"]
    assert len(staying) == 1  # 20% of 14 rentals rounds up to 3.
    await scene.diagnose(staying[0])
    attempt = scene.edit(staying[0], **UNHEALTHY)
    assert (await refusal(attempt)).startswith("429 DisruptionBudget: ")
    scene.vast.heal()
    await scene.until(lambda: len(scene.calls("destroy")) == 4, "15m")


@scenario()
async def test_unhealthy_and_drifted_machines_share_that_budget(scene):
    rentals = await scene.working(450, disruption={"budget": "10%"})
    scene.vast.fail("destroy", "server_error", None)
    scene.workers.inject(rentals[0].vast_id, Fault.OUT_OF_MEMORY)
    await scene.edit(scene.fleet, worker={"image": "example/curio-cuzk:2"})
    await scene.run("4h")
    scene.workers.inject(rentals[1].vast_id, Fault.OUT_OF_MEMORY)
    await scene.run("1h")
    going = [e.spec.reason for e in scene.instances if e.status.granted_state == "Destroyed"]
    assert sorted(going) == ["Replaced", "Unhealthy"]  # 10% of 13 rentals rounds up to 2.
    scene.vast.heal()
    await scene.until(lambda: all(e.vast_id not in scene.vast.rentals for e in rentals), "24h")
