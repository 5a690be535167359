"""A script that creates objects without end is refused, and delays nothing that matters."""

import asyncio
from collections import Counter

import pytest

from provingfleet.api.base import CREATED_BY_LABEL, Metadata
from provingfleet.api.diagnosis import Diagnosis, DiagnosisSpec
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.proposal import Proposal, ProposalSpec
from provingfleet.controllers.framework.queue import Queue
from provingfleet.controllers.framework.throttle import CALLS_AT_ONCE
from provingfleet.policy import limits
from provingfleet.policy.fleet import retention
from provingfleet.sandbox.virtual_time import run_virtual
from provingfleet.sandbox.workers import Fault
from tests.support.fleets import make_instance
from tests.support.rig import scenario


async def flood(scene, instances, prefix="flood", labels=()):
    """One Diagnosis for each of these names, all at once."""

    def asked(number, instance):
        metadata = Metadata(name=f"{prefix}-{number}", labels=dict(labels))
        return Diagnosis(metadata=metadata, spec=DiagnosisSpec(instance=instance))

    await asyncio.gather(*(scene.cluster.create(asked(*each)) for each in enumerate(instances)))


def causes(scene):
    return Counter(each.status.cause for each in scene.stored.all(Diagnosis))


def unanswered(scene):
    return [each for each in scene.stored.all(Diagnosis) if not each.status.verdict]


def watch_looks(scene, seconds=0):
    """Each look over SSH takes this long. Returns the list of their start times."""
    workers, began = scene.replicas[0].manager.clients.workers, []
    collect = workers.collect

    async def slow(target):
        began.append(scene.now())
        await asyncio.sleep(seconds)
        return await collect(target)

    workers.collect = slow
    return began


async def propose(scene, count, prefix="p", fleet="mainnet"):
    spec = ProposalSpec(fleet=fleet, action="Launch", why="x")
    made = (Proposal(metadata=Metadata(name=f"{prefix}{n}"), spec=spec) for n in range(count))
    await asyncio.gather(*map(scene.cluster.create, made))
    await scene.run("30s")


def outcomes(scene):
    return Counter((each.status.outcome, each.status.rule) for each in scene.stored.all(Proposal))


def stalled_by(scene, name):
    found = scene.stored.get(ProvingFleet, name).status.condition("Stalled")
    return found and found.reason


@scenario()
async def test_one_look_answers_the_diagnoses_that_wait_and_the_rest_are_refused(scene):
    (only,) = await scene.working(45)
    looks, events = watch_looks(scene, 1), len(scene.cluster.events)
    await flood(scene, [only.name] * 300)
    await scene.until(lambda: not unanswered(scene), "10s", step=1)
    verdicts = Counter(each.status.verdict for each in scene.stored.all(Diagnosis))
    assert verdicts == {"Healthy": 20, "Inconclusive": 280}
    assert len(looks) == 1
    refused = scene.stored.get(Diagnosis, "flood-299").status
    assert refused.summary.startswith("429 TooManyDiagnoses: at most 20 Diagnoses of one instance")
    assert scene.instance(only.name).status.diagnosis.verdict == "Healthy"
    assert len(scene.cluster.events) - events <= 1


@scenario()
async def test_a_diagnosis_is_not_answered_by_a_look_that_began_before_it(scene):
    (only,) = await scene.working(45)
    watch_looks(scene, 10)
    await flood(scene, [only.name])
    await scene.run("5s")
    asked = scene.now()
    assert (await scene.diagnose(only)).observed_at >= asked


@scenario()
async def test_deleting_the_first_diagnosis_strands_none_behind_it(scene):
    (only,) = await scene.working(45)
    watch_looks(scene, 10)
    await flood(scene, [only.name] * 3)
    await scene.run("1s")
    await scene.cluster.delete(scene.stored.get(Diagnosis, "flood-0"))
    await scene.until(lambda: not unanswered(scene), "30s")


@scenario()
async def test_diagnoses_of_many_instances_meet_the_limit_on_all(scene, monkeypatch):
    monkeypatch.setattr(limits, "DIAGNOSES", 50)
    await scene.run("1s")
    await flood(scene, [f"nobody-{number}" for number in range(80)])
    await scene.run("5s")
    assert causes(scene) == {"NoRental": 50, "TooManyDiagnoses": 30}


@scenario()
async def test_the_planner_gets_its_diagnosis_while_those_of_others_hang(scene):
    fleet = await scene.working(90)
    hung = []

    async def hang(name):
        hung.append(name)
        await asyncio.Future()

    scene.replicas[0].manager.queues.diagnoses.start(hang)
    await flood(scene, [fleet[0].name] * 25 + [f"other-{number}" for number in range(30)])
    scene.vast.go_offline(fleet[0].vast_id)
    await scene.until(lambda: scene.instance(fleet[0].name).status.diagnosis, "5m")
    own = scene.stored.get(Diagnosis, scene.instance(fleet[0].name).status.diagnosis.name)
    assert own.metadata.labels[CREATED_BY_LABEL] == "planner"
    assert len(hung) == 16


@scenario()
async def test_copies_of_the_operators_own_diagnosis_are_limited_too(scene):
    broken, _ = await scene.working(90)
    scene.workers.inject(broken.vast_id, Fault.OUT_OF_MEMORY)
    await flood(scene, [broken.name] * 100, labels={CREATED_BY_LABEL: "planner"})
    await scene.run("10s")
    assert causes(scene)["TooManyDiagnoses"] == 100 - 20 - 1
    await scene.until(lambda: broken.vast_id not in scene.vast.rentals, "3h", step=60)


@scenario()
async def test_refusing_and_pruning_are_paced_and_push_no_verdict_out(scene):
    (only,) = await scene.working(45)
    await scene.diagnose(only)
    (verdict,) = scene.stored.all(Diagnosis)
    watch_looks(scene, 3600)
    each_second = Counter()
    scene.cluster.subscribe(lambda *_: each_second.update([scene.now().replace(microsecond=0)]))
    await flood(scene, [only.name] * 620)
    each_second.clear()
    await scene.run("11m")
    assert max(each_second.values()) <= 101
    assert causes(scene)["TooManyDiagnoses"] == retention.TURNED_AWAY
    assert scene.stored.get(Diagnosis, verdict.name)


@scenario()
async def test_proposals_past_the_limit_are_refused_and_open_ones_outlast_a_lower_one(
    scene, monkeypatch
):
    await scene.working(45, advisor={"mode": "Suggest"}, limits={"headroom": "100%"})
    await propose(scene, 130)
    assert outcomes(scene) == {("Suggested", None): 100, ("Refused", "TooManyProposals"): 30}
    assert "100 Proposals of one fleet" in scene.stored.get(Proposal, "p129").status.message
    monkeypatch.setattr(limits, "PROPOSALS", 10)
    await scene.restart()
    await propose(scene, 1, "late", fleet="other")
    assert outcomes(scene) == {("Suggested", None): 100, ("Refused", "TooManyProposals"): 31}


@scenario()
async def test_a_fleet_past_the_limit_rents_nothing_until_there_is_room(scene, monkeypatch):
    monkeypatch.setattr(limits, "FLEETS", 1)
    await scene.working(45)
    for name in ("second", "a-third"):
        await scene.apply(45, name, advisor={"mode": "Apply"})
        await scene.run("1s")
    await scene.cluster.create(make_instance("by-hand", "a-third"))
    await propose(scene, 1, fleet="a-third")
    await scene.restart()
    await scene.run("20m")
    assert stalled_by(scene, "second") == stalled_by(scene, "a-third") == "TooManyFleets"
    assert outcomes(scene) == {("Refused", "TooManyFleets"): 1}
    assert len(scene.vast.all_rentals) == 1
    await scene.cluster.delete(scene.fleet)
    await scene.until(lambda: len(scene.vast.all_rentals) == 2, "10m")
    assert (stalled_by(scene, "second"), stalled_by(scene, "a-third")) == (None, "TooManyFleets")
    await scene.cluster.delete(scene.stored.get(ProvingFleet, "a-third"))
    assert scene.stored.get(ProvingFleet, "a-third") is None


@pytest.mark.parametrize("restored", [False, True])
@scenario()
async def test_a_fleet_with_rentals_is_served_and_torn_down_past_the_limit(
    scene, monkeypatch, restored
):
    if restored:
        monkeypatch.setattr(limits, "FLEETS", 0)
        scene.vast.add_foreign_rental("provingfleet/proving/mainnet/mainnet-old")
        await scene.apply(45)
    else:
        await scene.working(45)
        monkeypatch.setattr(limits, "FLEETS", 0)
    await scene.restart()
    await scene.run("2m")
    assert stalled_by(scene, "mainnet") is None and scene.fleet.status.instances >= 1
    await scene.cluster.delete(scene.fleet)
    await scene.until(lambda: not scene.vast.rentals and scene.fleet is None, "1h")


@scenario()
async def test_the_controllers_leave_connections_for_the_lease(scene):
    await scene.run("1s")
    write, calls = scene.cluster.write_status, Counter()

    async def slow(obj, status):
        calls["now"] += 1
        calls["most"] = max(calls["most"], calls["now"])
        await asyncio.sleep(1)
        calls["now"] -= 1
        return await write(obj, status)

    scene.cluster.write_status = slow
    for _ in range(150):
        scene.vast.add_foreign_rental()
    await scene.run("1m")
    assert calls["most"] == CALLS_AT_ONCE


def test_a_queue_runs_no_more_keys_than_it_has_places_and_loses_none():
    async def main():
        queue, began = Queue("test", at_once=3), []

        async def reconcile(key):
            began.append(asyncio.get_running_loop().time())
            await asyncio.sleep(60)

        queue.start(reconcile)
        for key in "abcdefg":
            queue.enqueue(key)
        await asyncio.sleep(150)
        assert began == [0, 0, 0, 60, 60, 60, 120]
        assert queue.longest_run() == 30, "waiting for a place is no sign of a hang"

    run_virtual(main())
