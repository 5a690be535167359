"""replace, restart, avoid and adopt, against the operator on the real API server."""

import pytest

from provingfleet.api.base import Metadata
from provingfleet.api.diagnosis import Remedy
from provingfleet.api.instance import InstanceSpec, Phase, VastInstance
from provingfleet.api.machine import MachineSpec, VastMachine
from provingfleet.cli.plugin import adopt
from tests.support.cli import fleet, quote, ready, store
from tests.support.waiting import eventually


async def test_a_replacement_keeps_the_old_rental_until_the_new_one_is_ready(
    operator, cluster, proving
):
    [old] = await operator.working(fleet(45))
    assert old.status.ssh
    await proving("replace", old.name, answer="n\n", code=1)
    assert len(await cluster.list(VastInstance)) == 1
    said = (await proving("replace", f"vi/{old.name}", "--offer", 5, "-y", "-o", "json")).json
    assert (said["outcome"], said["replaces"]) == ("Granted", old.name)
    await operator.reaches(old, Phase.DESTROYED)
    new, old = [await cluster.get(VastInstance, each) for each in (said["instance"], old.name)]
    assert list(operator.vast.rentals) == [new.vast_id]
    assert new.status.machine.offer_id == 5
    assert new.status.ready_at <= old.status.grant.at

    refused = await proving("restart", new.name, "-y", code=1)
    assert "It is Healthy. To restart it all the same, pass --override." in refused.out
    assert (await cluster.get(VastInstance, new.name)).spec.restart is None
    assert "granted" in (await proving("restart", new.name, "--override", "-y")).out
    await eventually(lambda: operator.seen.get(VastInstance, new.name).status.grant.done_at)
    restarted = await cluster.get(VastInstance, new.name)
    assert (restarted.status.repair.step, restarted.spec.reason) == (Remedy.RESTART, None)

    assert "Destroy" in (await proving("avoid", new.name, "-y")).out
    await operator.reaches(new, Phase.DESTROYED)


async def test_what_no_operator_answers_is_not_called_done(cluster, unattended):
    one = await store(cluster, ready(await cluster.create(fleet()), 1))
    soon = ("-y", "--timeout", "0s")
    restart = await unattended("restart", one.name, "--override", *soon, code=1)
    assert "The request was withdrawn." in restart.out
    assert "warning: Operator Down" in restart.err
    assert (await cluster.get(VastInstance, one.name)).spec == one.spec
    assert "kubectl delete vi" in (await unattended("replace", one.name, *soon, code=1)).out
    assert "already has the successor" in (await unattended("replace", 1, *soon, code=1)).err
    assert len(await cluster.list(VastInstance)) == 2


async def test_avoid_shows_the_plan_keeps_notes_and_is_undone(cluster, proving):
    made = await cluster.create(fleet(45))
    one = await store(cluster, ready(made, 1))
    machine = one.status.machine.machine_id
    offers = [quote(901, 0.1), quote(2)]  # The cheaper is on the same machine.
    await cluster.write_status(made, made.status.but(offers=offers))
    [outlook] = (await proving("avoid", one.name, "--dry-run", "-o", "json")).json["outlooks"]
    assert outlook["summary"] == "rents 1, drains 1, +$0.00/h"
    await proving("avoid", one.name, answer="n\n", code=1)
    assert "at most 20 notes" in (await proving("avoid", 1, "--note", "x" * 501, code=1)).err
    assert f"pass --machine {machine}" in (await proving("avoid", machine, code=1)).err
    assert await cluster.list(VastMachine) == []
    for note in ("loud", "slow"):
        await proving("avoid", one.name, "--note", note, "-y")
    [stored] = await cluster.list(VastMachine)
    assert stored.spec == MachineSpec(machine_id=machine, avoid=True, notes=["slow", "loud"])
    await cluster.create(VastMachine(metadata=Metadata(name="from-git"), spec=stored.spec))
    lifted = await proving("avoid", "--machine", machine, "--undo")
    assert "If Git holds VastMachine from-git" in lifted.out
    assert [each.spec.avoid for each in await cluster.list(VastMachine)] == [False, False]
    await proving("avoid", "--machine", 77)  # Nothing runs there, so nothing is asked.


async def foreign(cluster, target, image):
    made = await cluster.create(fleet(target))
    await cluster.write_status(made, made.status.but(offers=[quote(2)]))
    stray = ready(made, 1, worker_revision=None, image=image, ready_at=None, sent_at=None)
    return await store(cluster, stray.but(spec=InstanceSpec(vast_id=1)))


@pytest.mark.parametrize(
    ("target", "image", "actions", "fate"),
    [
        (45, "example/worker:1", [], "keeps mainnet-1"),
        (45, "other:1", ["Launch", "Destroy"], "will DESTROY mainnet-1"),
        (0, "example/worker:1", ["Destroy"], "will DESTROY mainnet-1"),
    ],
)
async def test_adopt_says_what_the_planner_will_do(cluster, proving, target, image, actions, fate):
    one = await foreign(cluster, target, image)
    steps = (await proving("adopt", 1, "--dry-run", "-o", "json")).json["outlook"]["steps"]
    assert [each["action"] for each in steps] == actions
    assert (await cluster.get(VastInstance, one.name)).spec.fleet is None
    # A script of the first release gives no --yes, and what it pipes in is not an answer.
    assert fate in (await proving("adopt", one.name, "pf/mainnet", answer="next-name\n")).out
    assert (await cluster.get(VastInstance, one.name)).spec.fleet == "mainnet"


async def test_adopt_asks_at_a_terminal(cluster, proving, monkeypatch):
    one = await foreign(cluster, 45, "other:1")
    monkeypatch.setattr(adopt, "at_a_terminal", lambda: True)
    await proving("adopt", one.name, answer="n\n", code=1)
    assert (await cluster.get(VastInstance, one.name)).spec.fleet is None
    await proving("adopt", one.name, answer="y\n")
    assert (await cluster.get(VastInstance, one.name)).spec.fleet == "mainnet"
