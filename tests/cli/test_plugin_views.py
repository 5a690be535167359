"""`status`, `offers` and `plan`, on objects in the real API server."""

from datetime import UTC, datetime

from provingfleet.api.base import Metadata
from provingfleet.api.fleet import DemandStatus, ProvingFleet
from provingfleet.api.instance import InstanceSpec, VastInstance
from provingfleet.api.machine import MachineSpec, VastMachine
from tests.support.cli import HOSTILE, INERT, fleet, manifest, quote, ready, store


async def settled(cluster, offers=3, **status):
    """Two Ready machines at $1.10/h."""
    made = fleet(90)
    usual = {
        "observed_generation": 1,
        "desired_proofs_per_hour": 90,
        "ready_proofs_per_hour": 90,
        "projected_proofs_per_hour": 90,
        "dollars_per_hour": 1.1,
        "offers": [quote(n, 0.55) for n in range(1, offers + 1)],
    }
    await store(cluster, ready(made, 1, 0.5))
    await store(cluster, ready(made, 2, 0.6))
    return await store(cluster, made.but(status=made.status.but(**usual | status)))


async def test_status_shows_capacity_demand_spend_runway_and_instances(cluster, proving):
    demand = DemandStatus(state="Active", queued=59, running=4, oldest_wait_seconds=720)
    made = await settled(cluster, credit=30, demand=demand)
    stray = ready(made, 7, 0.4).but(metadata=Metadata(name="vast-7"), spec=InstanceSpec(vast_id=7))
    await store(cluster, stray)
    out = (await proving("status")).out
    assert "90 ready, 90 projected, target 90 proofs/h" in out
    assert "Active: 59 queued, 4 running; the oldest has waited 12m" in out
    assert "$1.10/h of $10.00/h" in out
    assert "about $30.00: 20.0 hours at the account's $1.50/h" in out
    assert "Blocked   by nothing" in out
    assert out.index("mainnet-2") < out.index("Untracked") < out.index("vast-7")
    data = (await proving("status", "-o", "json")).json
    assert data["account"] == {"credit": 30, "dollarsPerHour": 1.5, "runwayHours": 20}
    assert [each["name"] for each in data["fleets"][0]["instances"]] == ["mainnet-1", "mainnet-2"]
    assert data["fleets"][0]["demand"]["oldestWaitSeconds"] == 720


async def test_status_names_dropped_sectors_and_the_way_to_resume_them(cluster, proving):
    named = ["f01000/7", "f01000/9"]
    await settled(cluster, demand=DemandStatus(state="Idle", dropped=8, dropped_sectors=named))
    [line] = [each for each in (await proving("status")).out.splitlines() if "Dropped" in each]
    assert "8 sectors" in line and "f01000/7, f01000/9 and 6 more" in line
    assert "Resume All" in line
    demand = (await proving("status", "-o", "json")).json["fleets"][0]["demand"]
    assert (demand["dropped"], demand["droppedSectors"]) == (8, named)


async def test_status_says_once_what_blocks_the_fleet(cluster, proving):
    made = await settled(cluster)
    status, now = made.status, datetime.now(UTC)
    for name in ("Ready", "AtCapacity"):
        status = status.with_condition(name, False, "SpendLimit", "Raise that cap.", now)
    await cluster.write_status(made, status)
    assert (await proving("status")).out.count("Blocked   SpendLimit: Raise that cap.") == 1


async def test_status_of_a_fleet_that_no_operator_has_seen_says_so(cluster, proving):
    await cluster.create(fleet())
    out = (await proving("status")).out
    assert "NotObserved" in out
    assert "Credit    unknown" in out


async def test_a_hosts_text_is_printed_inertly(cluster, proving):
    made = await settled(cluster, offers=0)
    machine = quote(3).but(gpu_name=f"{HOSTILE}\nforged")
    await cluster.write_status(made, made.status.but(offers=[machine]))
    await store(cluster, ready(made, 3, machine=machine.but(offer_id=4)))
    for command in ("status", "offers"):
        assert f"1x {INERT} forged" in (await proving(command)).out
        assert "\x1b" not in (await proving(command, "-o", "json")).out


async def test_offers_are_the_shortlist_with_the_reasons_and_need_no_key(cluster, proving):
    made = await settled(cluster, offers=4, rejected_offers={"avoid": 1, "minRam": 12})
    await store(cluster, ready(made, 3, machine=quote(3)))
    lines = [" ".join(each.split()) for each in (await proving("offers")).out.splitlines()]
    assert [each.split()[0] for each in lines[:4]] == ["OFFER", "1", "2", "4"]
    assert lines[-2:] == ["12 spec.offers.minRam", "1 a VastMachine says to avoid the machine"]
    assert "VAST_API_KEY" in (await proving("offers", "--live", code=1)).err


async def test_live_offers_are_ranked_and_each_rejection_is_explained(cluster, proving, vast):
    await settled(cluster)
    avoided = MachineSpec(machine_id=100_001, avoid=True)
    await cluster.create(VastMachine(metadata=Metadata(name="bad"), spec=avoided))
    data = (await proving("offers", "--live", "--limit", 4, "-o", "json")).json
    assert [each["offerId"] for each in data["offers"]] == [2, 3, 4, 5]
    assert [(each["offerId"], each["filter"]) for each in data["rejections"]] == [(1, "avoid")]
    assert "offer 1: machine 100001 is avoided" in (await proving("offers", "--live")).out


async def test_live_offers_name_the_filter_that_nothing_passes(cluster, proving, vast):
    await cluster.create(fleet(offers={"minRam": "2Ti"}))
    out = (await proving("offers", "--live")).out
    assert "No offer fits." in out
    assert "13         spec.offers.minRam" in out


async def test_plan_says_what_would_happen_and_writes_nothing(cluster, proving, tmp_path):
    await settled(cluster)
    before = await cluster.list(ProvingFleet), await cluster.list(VastInstance)
    changed = manifest(tmp_path, fleet(135, worker={"image": "example/worker:2"}))
    out = (await proving("plan", changed)).out
    assert out.splitlines()[0] == "mainnet: rents 3, drains 2, +$0.55/h"
    data = (await proving("plan", changed, "-o", "json")).json
    assert (data["complete"], data["moreDollarsPerHour"], len(data["steps"])) == (True, 0.55, 5)
    assert (await cluster.list(ProvingFleet), await cluster.list(VastInstance)) == before


async def test_plan_says_when_the_shortlist_is_too_short(cluster, proving, tmp_path):
    await settled(cluster)
    out = (await proving("plan", manifest(tmp_path, fleet(450)))).out
    assert out.startswith("mainnet: rents 3, +$1.65/h, as far as can be told")
    assert "The shortlist of 3 offers is too short to tell" in out


async def test_plan_applies_changed_filters_to_the_shortlist(cluster, proving, tmp_path):
    await settled(cluster)
    changed = manifest(tmp_path, fleet(135, offers={"gpuNames": ["H100"]}))
    data = (await proving("plan", changed, "-o", "json")).json
    assert (data["steps"], data["complete"]) == ([], False)
    assert any("old filters" in each for each in data["notes"])


async def test_plan_searches_only_where_the_shortlist_will_not_do(cluster, proving, vast, tmp_path):
    await settled(cluster)

    async def planned(changed):
        data = (await proving("plan", manifest(tmp_path, changed), "-o", "json")).json
        return data["offersFrom"], data["complete"], data["after"]["proofsPerHour"]

    assert await planned(fleet(135)) == ("shortlist", True, 135)
    assert not vast.calls
    assert await planned(fleet(135, offers={"minCores": 8})) == ("search", True, 135)
    assert await planned(fleet(450)) == ("search", True, 450)
    assert await planned(fleet(45, name="other")) == ("search", True, 45)
    assert set(vast.calls) == {"search"}


async def test_plan_refuses_a_bad_manifest_or_another_namespace(proving, tmp_path):
    path = manifest(tmp_path, fleet(), namespace="elsewhere")
    assert "is for namespace elsewhere" in (await proving("plan", path, code=1)).err
    path.write_text(path.read_text().replace("targetProofsPerHour", "targetProofPerHour"))
    assert "targetProofsPerHour" in (await proving("plan", path, code=1)).err
    assert "nothing.yaml" in (await proving("plan", tmp_path / "nothing.yaml", code=1)).err
