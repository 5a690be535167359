"""What the history tells, of whom, and that a crash neither loses nor repeats a record."""

import asyncio
import csv
import io
import json
import logging
from contextlib import suppress
from datetime import timedelta

import pytest

from provingfleet.api.base import Metadata
from provingfleet.api.fleet import HALT_ANNOTATION
from provingfleet.api.history import RECORDS_A_PAGE, HistoryPage, RecordKind
from provingfleet.api.proposal import Proposal, ProposalSpec
from provingfleet.cli.output import CommandError
from provingfleet.cli.period import Since
from provingfleet.cli.plugin import history
from provingfleet.clients.cluster import ClusterError
from provingfleet.policy.history.authors import next_generation, sign
from provingfleet.runtime.logs import _JsonFormatter
from provingfleet.sandbox.virtual_time import run_virtual
from tests.support.cli import HOSTILE, INERT
from tests.support.fleets import make_instance
from tests.support.history import by_user, records, report
from tests.support.rig import Scene, refusal, scenario

OVERRIDE = {"state": "Destroyed", "reason": "Override"}
SLOW = {"poll": timedelta(minutes=2)}


def halt(value):
    return {"annotations": {HALT_ANNOTATION: value}}


async def rented(scene, target=45, **spec):
    await scene.apply(target, **spec)
    await scene.until(lambda: scene.instances and scene.instances[0].status.rented_at)
    return scene.instances[0]


@scenario()
async def test_a_launch_has_its_author_rental_rank_and_runner_up(scene):
    one = await rented(scene)
    [launch] = await records(scene, "Launch")
    assert (launch.by, launch.claimed, launch.vast_id) == ("planner", None, one.vast_id)
    assert "45" in launch.why
    choice = launch.choice
    assert (choice.offer_id, choice.rank, choice.runner_up.offer_id) == (1, 1, 2)
    text = await report(scene, history, "text")
    assert "rank 1 of" in text
    assert "runner-up offer 2, 1x RTX 4090" in text


@scenario()
async def test_a_launch_of_a_dearer_offer_says_so(scene):
    await rented(scene, limits={"headroom": "100%"})
    extra = make_instance("extra", offerId=5)
    await by_user(scene, "user-a", extra, scene.cluster.create(extra))
    await scene.until(lambda: scene.instance("extra").vast_id)
    await scene.run("1s")
    launch = (await records(scene, "Launch"))[-1]
    assert (launch.by, launch.choice.rank, launch.choice.runner_up.offer_id) == ("user-a", 4, 2)


@scenario()
async def test_refusals_overrides_halts_and_deletions_name_their_users(scene):
    one = await rented(scene)
    for _ in range(3):
        await refusal(by_user(scene, "user-a", one, scene.cluster.delete(one)))
    await by_user(scene, "user-b", scene.fleet, scene.edit(scene.fleet, halt("launches")))
    await by_user(scene, "user-c", one, scene.edit(one, **OVERRIDE))
    await scene.until(lambda: not scene.vast.rentals)
    await scene.run("2m")
    await scene.edit(scene.fleet, halt(None), targetProofsPerHour=0)  # No webhook hears of it.
    await scene.run("1m")
    await by_user(scene, "user-d", scene.fleet, scene.cluster.delete(scene.fleet))
    await scene.until(lambda: scene.fleet is None)
    await scene.restart()
    await scene.run("1m")
    told = [
        (each["kind"], each.get("by"), each.get("reason"))
        for each in (await report(scene, history))["records"]
        if each["kind"] != "Stalled"
    ]
    assert sorted(told, key=str) == sorted(
        [
            ("CreateFleet", None, None),
            ("Launch", "planner", None),
            ("Refusal", "user-a", "DiagnosisRequired"),
            ("Halt", "user-b", "launches"),
            ("Destroy", "user-c", "Override"),
            ("End", "user-c", "Override"),
            ("Unhalt", None, None),
            ("EditFleet", None, None),
            ("DeleteFleet", "user-d", None),
        ],
        key=str,
    )
    assert (await records(scene, "EditFleet"))[0].why == "targetProofsPerHour: 45 to 0"
    [override] = (await report(scene, history, kind=["override"]))["records"]
    assert override["vastId"] == one.vast_id
    assert not (await report(scene, history, fleet="other"))["records"]
    with pytest.raises(CommandError, match="--kind lunch is not one of: Launch"):
        await report(scene, history, kind=["Lunch"])


@scenario()
async def test_a_user_who_is_stored_after_the_edit_is_named_all_the_same(scene):
    one = await rented(scene)
    written = await scene.edit(one, **OVERRIDE)
    await scene.run("1s")
    assert [each.by for each in await records(scene, "Destroy")] == [None]
    await scene.replicas[0].manager.witness(one, written, "user-a", None)
    assert [each.by for each in await records(scene, "Destroy")] == ["user-a"]


@pytest.mark.parametrize("user", [None, "user-a"])
@pytest.mark.parametrize("why", [HOSTILE, "=HYPERLINK(1)"])
def test_an_annotation_is_only_a_claim_and_its_text_stays_text(user, why, caplog):
    async def main():
        async with Scene() as scene:
            one = await rented(scene)
            forged = {"write": str(next_generation(one)), "by": "planner", "why": why}
            [name] = sign(1, "planner")
            edit = scene.edit(one, {"annotations": {name: json.dumps(forged)}}, **OVERRIDE)
            await (by_user(scene, user, one, edit) if user else edit)
            await scene.run("1s")
            [found] = await records(scene, "Destroy")
            assert (found.by, found.claimed) == ((user, None) if user else ("planner", True))
            shown = [
                await report(scene, history, each, kind=["Destroy"]) for each in ("text", "csv")
            ]
            return found, *shown

    found, text, table = run_virtual(main())
    assert ("planner?" in text and "is not proof" in text) == (user is None)
    [row] = csv.DictReader(io.StringIO(table))
    assert row["why"] == (INERT if why == HOSTILE else f"'{why}")
    [logged] = [each for each in caplog.records if found.key in each.getMessage()]
    assert json.loads(_JsonFormatter().format(logged))["history"] == found.to_json()
    assert (text + logged.getMessage()).replace("\n", "").isprintable()


@scenario()
async def test_a_held_edit_a_verdict_and_an_approval_are_told(scene):
    one = await rented(scene, advisor={"mode": "Suggest"}, limits={"headroom": "100%"})
    await scene.diagnose(one)
    spec = ProposalSpec(fleet="mainnet", action="Launch", why="The queue grows.")
    proposal = await scene.cluster.create(Proposal(metadata=Metadata(name="p"), spec=spec))
    await scene.run("1m")
    await by_user(scene, "user-a", proposal, scene.edit(proposal, approved=True))
    await scene.until(lambda: len(scene.vast.rentals) == 2)
    scene.webhook = False
    await scene.cluster.create(make_instance("extra"))
    await scene.run("1m")
    found = await records(scene, "Verdict", "Proposal", "Approval", "Launch", "Refusal")
    assert [(each.kind, each.by, each.reason) for each in found[1:]] == [
        ("Verdict", "operator", "Starting"),
        ("Proposal", "advisor", "Suggested"),
        ("Approval", "user-a", None),
        ("Proposal", "advisor", "Applied"),
        ("Launch", "advisor", None),
        ("Refusal", None, "CapacityMet"),
    ]
    assert (found[1].fleet, found[1].vast_id) == ("mainnet", one.vast_id)
    assert found[5].why == "The queue grows."


def test_a_crash_at_any_write_of_a_fleets_life_loses_and_repeats_nothing():
    async def life(crash_at):
        async with Scene(options=SLOW) as scene:
            usual = scene.cluster.get

            async def slow_get(kind, name):
                """The controllers would be done with an object long before its records."""
                await asyncio.sleep(0.3 if kind is HistoryPage else 0)
                return await usual(kind, name)

            scene.cluster.get = slow_get
            crash = asyncio.create_task(scene.crash_after_writes(crash_at))
            await asyncio.sleep(0)
            await scene.run("1s")
            await rented(scene)
            with suppress(asyncio.CancelledError):  # The crash may strike at this write.
                await scene.cluster.delete(scene.fleet)
            await scene.until(lambda: scene.fleet is None, step=30)
            await scene.run("1m")
            crashed = crash.done()
            crash.cancel()
            found = await records(scene, "Launch", "Destroy", "End", "DeleteFleet")
            rentals = [each.vast_id for each in scene.calls("create")]
            assert sorted((each.kind, each.vast_id or 0) for each in found) == sorted(
                [
                    ("DeleteFleet", 0),
                    *((k, i) for k in ("Launch", "Destroy", "End") for i in rentals),
                ]
            ), crash_at
            return crashed

    writes = 2  # The first is the test's own.
    while run_virtual(life(writes)):
        writes += 1
    assert writes > 15


@scenario()
async def test_without_its_crd_the_fleet_works_and_the_records_wait(scene, caplog):
    usual = scene.cluster.get

    async def get(kind, name):
        if kind is HistoryPage:
            raise ClusterError("Kubernetes does not serve historypages: are the CRDs installed?")
        return await usual(kind, name)

    scene.cluster.get = get
    one = await rented(scene)
    await scene.run("5m")
    [warning] = [each.getMessage() for each in caplog.records if each.levelno >= logging.WARNING]
    assert "kubectl apply --server-side -f crds/" in warning
    assert caplog.text.count('"kind":"Launch"') == 1
    scene.cluster.get = usual
    await scene.run("1m")
    assert [each.vast_id for each in await records(scene, "Launch")] == [one.vast_id]


@scenario()
async def test_a_flood_fills_bounded_pages_and_pushes_no_launch_out(scene):
    await scene.apply(0)
    await scene.run("1s")
    writer = scene.replicas[0].manager.controllers.history
    for _ in range(1500):
        writer.note(RecordKind.REFUSAL, scene.fleet, "\U0001f4a5" * 5000, by="u" * 5000)
        await scene.run("1ms")
    await scene.edit(scene.fleet, targetProofsPerHour=45)
    await scene.until(lambda: scene.vast.rentals)
    await scene.run("1s")
    pages = await scene.cluster.list(HistoryPage)
    assert len(pages) == 11
    assert max(len(each.spec.records) for each in pages) == RECORDS_A_PAGE
    assert max(len(json.dumps(each.to_json())) for each in pages) < 600_000
    assert len(await records(scene, "Launch")) == 1
    assert "Refusal" in {each.reason for each in await records(scene, "Gap")}


@scenario(options={"history_retention": timedelta(days=2), "poll": timedelta(hours=1)})
async def test_pages_expire_and_a_restart_does_not_bring_them_back(scene):
    await scene.apply(0)
    await scene.run("2d12h")
    assert (await report(scene, history, since=Since("3d")))["records"]
    assert not (await report(scene, history, since=Since("1d")))["records"]
    await scene.run("1d")
    await scene.restart()
    await scene.run("1m")
    assert await scene.cluster.names(HistoryPage) == []
