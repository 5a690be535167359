import itertools

import pytest

from provingfleet.api.base import Metadata
from provingfleet.api.machine import VastMachine
from provingfleet.api.proposal import Proposal, ProposalSpec
from provingfleet.sandbox.workers import Fault
from tests.support.rig import minutes, scenario

APPLY, SUGGEST = {"mode": "Apply"}, {"mode": "Suggest"}
ROOM = {"headroom": "100%"}
_numbers = itertools.count()


async def submit(scene, action, target=None, **spec):
    if target:
        bound = scene.instance(target.name).metadata
        spec["target"] = {"name": bound.name, "uid": bound.uid, "generation": bound.generation}
    wanted = ProposalSpec.model_validate({"fleet": "mainnet", "action": action, "why": "x", **spec})
    name = f"p{next(_numbers)}"
    return await scene.cluster.create(Proposal(metadata=Metadata(name=name), spec=wanted))


async def decided(scene, proposal):
    def latest():
        return scene.stored.get(Proposal, proposal.name)

    def done():
        status, generation = latest().status, latest().metadata.generation
        return status.observed_generation == generation and status.outcome != "Applying"

    await scene.until(done, "2m", step=0.5)
    return latest()


async def propose(scene, *args, **spec):
    return await decided(scene, await submit(scene, *args, **spec))


async def approve(scene, proposal):
    return await decided(scene, await scene.edit(proposal, approved=True))


@scenario()
async def test_suggest_is_a_dry_run_until_someone_approves(scene):
    await scene.working(45, advisor=SUGGEST, limits=ROOM)
    proposal = await propose(scene, "Launch", offerId=9)
    assert (proposal.status.outcome, proposal.status.target) == ("Suggested", "offer 9")
    await scene.run("10m")
    assert len(scene.vast.rentals) == 1
    assert (await approve(scene, proposal)).status.outcome == "Applied"
    await scene.until(lambda: len(scene.vast.rentals) == 2, "1m")


@pytest.mark.parametrize("advisor", [APPLY, SUGGEST])
@scenario()
async def test_admissions_answer_is_the_outcome(scene, advisor):
    (only,) = await scene.working(45, advisor=advisor)
    status = (await propose(scene, "Destroy", only, reason="Unhealthy")).status
    assert (status.outcome, status.code, status.rule) == ("Refused", 428, "DiagnosisRequired")
    assert scene.instance(only.name).spec == only.spec


@scenario()
async def test_a_disabled_advisor_and_another_fleets_machine_are_out_of_reach(scene):
    (only,) = await scene.working(45, limits=ROOM)
    await scene.apply(0, "other", advisor=APPLY)
    assert (await propose(scene, "Launch")).status.rule == "AdvisorDisabled"
    assert (await propose(scene, "Replace", only, fleet="other")).status.rule == "OtherFleet"


@scenario()
async def test_a_proposal_expires_and_is_bound_to_its_targets_generation(scene):
    (only,) = await scene.working(45, advisor=SUGGEST)
    late = await propose(scene, "Replace", only, expiresAfter="5m")
    stale = await propose(scene, "Replace", only)
    await scene.run("6m")
    assert scene.stored.get(Proposal, late.name).status.outcome == "Expired"
    await scene.edit(only, holdUntil="2030-01-01T00:00:00Z")
    assert (await approve(scene, stale)).status.outcome == "Stale"
    assert len(scene.vast.all_rentals) == 1


@scenario()
async def test_an_untracked_rental_needs_approval_even_in_apply(scene):
    foreign = scene.vast.add_foreign_rental()
    await scene.working(45, advisor=APPLY)
    mirror = scene.showing(foreign)
    await scene.diagnose(mirror)
    proposal = await propose(scene, "Destroy", mirror, reason="Unhealthy")
    assert proposal.status.outcome == "Suggested"
    await scene.run("30m")  # Its Diagnosis is stale by now.
    assert foreign in scene.vast.rentals
    assert (await approve(scene, proposal)).status.outcome == "Applied"
    await scene.until(lambda: foreign not in scene.vast.rentals, "2m")


@pytest.mark.parametrize("writes", [1, 2, 3, 4])
@scenario()
async def test_an_edit_is_applied_once_across_a_crash(scene, writes):
    await scene.apply(90, advisor=APPLY, limits=ROOM)
    await scene.run("5m")
    proposal = await submit(scene, "Launch")
    await scene.crash_after_writes(writes)
    assert (await decided(scene, proposal)).status.outcome == "Applied"
    await scene.run("15m")
    assert len(scene.vast.all_rentals) == 3


@scenario()
async def test_the_planner_respects_a_hold_until_it_ends(scene):
    await scene.working(45, advisor=APPLY, limits=ROOM, scaling={"scaleDownAfter": "1m"})
    (only,) = scene.instances
    await scene.edit(only, holdUntil="2030-01-01T00:00:00Z")
    proposal = await propose(scene, "Launch", hold="3h")
    await scene.until(lambda: scene.calls("stop", "destroy"), "4h")
    assert scene.calls("stop", "destroy")[0].at - proposal.status.decided_at >= minutes(180)


@scenario()
async def test_a_note_is_kept_and_avoiding_a_working_machine_needs_a_person(scene):
    (only,) = await scene.working(45, advisor=APPLY)
    machine = only.status.machine.machine_id
    assert (await propose(scene, "Note", machineId=5, text="n")).status.rule == "UnknownMachine"
    assert (await propose(scene, "Note", machineId=machine, text="n")).status.outcome == "Applied"
    avoid = await propose(scene, "Avoid", machineId=machine)
    assert avoid.status.outcome == "Suggested"
    await approve(scene, avoid)
    await scene.until(lambda: only.vast_id not in scene.vast.rentals)
    assert scene.at_capacity()
    assert scene.stored.get(VastMachine, f"machine-{machine}").spec.notes == ["x", "n"]


@scenario()
async def test_a_machine_that_failed_may_be_avoided_unasked(scene):
    (only,) = await scene.working(45, advisor=APPLY)
    scene.workers.inject(only.vast_id, Fault.OUT_OF_MEMORY)
    await scene.until(lambda: only.vast_id not in scene.vast.rentals)
    avoid = await propose(scene, "Avoid", machineId=only.status.machine.machine_id)
    assert avoid.status.outcome == "Applied"


@scenario()
async def test_the_advisors_alerts_go_out_once_and_are_limited(scene):
    await scene.apply(0, advisor=SUGGEST)
    texts = ["same", "same", *map(str, range(6))]
    rules = [(await propose(scene, "Alert", text=text)).status.rule for text in texts]
    assert rules == [None, "AlreadySent", *[None] * 5, "TooManyAlerts"]
    await scene.run("2m")
    assert sum(line.startswith("[Advisor]") for line in scene.alerts.sent) == 6
