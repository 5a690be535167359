"""`kubectl proving approve` of a change to the spec, on a real API server."""

import pytest

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.proposal import Proposal
from provingfleet.clients.cluster import RefusedError
from tests.support.cli import HOSTILE, INERT, fleet
from tests.support.tuning import NOISY, seeds, tune
from tests.support.waiting import eventually

CHANGES = {"limits.maxDollarsPerHour": 14, "offers.minRam": "256Gi"}
MANIFEST = """\
apiVersion: provingfleet.io/v1alpha1
kind: ProvingFleet
metadata: {name: mainnet}
spec:
  targetProofsPerHour: 0
  limits:
    maxDollarsPerHour: 10   # Agreed with finance.
  worker: {image: "example/worker:1"}
  advisor: {mode: Apply}
"""


async def test_it_writes_the_spec_once_each_flag_is_accepted(operator, cluster, proving):
    live = await cluster.create(fleet(0, advisor={"mode": "Apply"}))
    for name in ("first", "second"):
        await cluster.create(tune(name, live, CHANGES, why=HOSTILE, expires_after="7d"))

    def outcome(name):
        return (found := operator.seen.get(Proposal, name)) and found.status.outcome

    await cluster.create(tune("other", live, {"offers.minCores": 8}))
    await eventually(lambda: outcome("other") == outcome("first") == "Suggested")
    held = await proving("approve", "first", "--accept", "LooserTrust", code=1)
    assert "add --accept RaisedCap" in held.err
    assert "limits.maxDollarsPerHour: 10.0 -> 14.0" in held.out and INERT in held.out
    assert (await cluster.get(ProvingFleet, "mainnet")).spec == live.spec
    assert not (await cluster.get(Proposal, "first")).spec.approved

    out = (await proving("approve", "first", "--accept", "RaisedCap")).out
    assert "saves 20.0% a proof" in out and "Proposal first is Applied." in out
    spec = (await cluster.get(ProvingFleet, "mainnet")).spec
    limits, offers = live.spec.limits, live.spec.offers
    assert spec == live.spec.but(
        limits=limits.but(max_dollars_per_hour=14), offers=offers.but(min_ram="256Gi")
    )
    await eventually(lambda: (outcome("second"), outcome("other")) == ("Applied", "Stale"))


async def test_it_judges_for_itself_with_no_operator(cluster, proving, tmp_path):
    live, file = await cluster.create(fleet(0, advisor={"mode": "Apply"})), tmp_path / "fleet.yaml"
    await cluster.create(tune("noisy", live, CHANGES, seeds(NOISY)))
    await cluster.create(tune("sound", live, CHANGES))
    assert "422 WithinNoise" in (await proving("approve", "noisy", code=1)).err

    async def patching(text, *more, code=1):
        file.write_text(text)
        said = await proving("approve", "sound", "--patch", file, *more, code=code)
        assert code == 0 or file.read_text() == text
        return said.out + said.err

    accept = ("--accept", "RaisedCap")
    assert "add --accept RaisedCap" in await patching(MANIFEST)
    assert "is 11.0 in" in await patching(MANIFEST.replace("Hour: 10", "Hour: 11"), *accept)
    assert "no ProvingFleet mainnet" in await patching(MANIFEST.replace("mainnet", "x"), *accept)
    assert "Edited" in await patching(MANIFEST, *accept, code=0)
    edited = MANIFEST.replace("10   #", "14   #") + "  offers:\n    minRam: 256Gi\n"
    assert file.read_text() == edited
    assert "has the change already" in await patching(edited, *accept, code=0)
    assert await cluster.get(ProvingFleet, "mainnet") == live
    assert not (await cluster.get(Proposal, "sound")).spec.approved

    await cluster.delete(live)
    await cluster.create(fleet(0, advisor={"mode": "Apply"}))
    assert "has changed since it was simulated" in await patching(MANIFEST, *accept)


async def test_the_api_server_takes_only_listed_fields_and_no_later_edit(cluster):
    live = fleet()
    for field in ("worker.image", "advisor.mode", "demand.curio", "limits", "offers.minCuda"):
        with pytest.raises(RefusedError, match="Unsupported value"):
            await cluster.create(tune("barred", live, {field: "x"}))
    made = await cluster.create(tune("sound", live, CHANGES))
    with pytest.raises(RefusedError, match="tuning is immutable"):
        await cluster.patch(made, {"spec": {"tuning": {"fleetGeneration": 2}}})
    disguised = tune("launch", live, CHANGES)
    with pytest.raises(RefusedError, match="for no other action"):
        await cluster.create(disguised.but(spec=disguised.spec.but(action="Launch")))
