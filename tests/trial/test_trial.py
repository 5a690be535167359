"""Whole trials in virtual time, judged by the simulator's books."""

import asyncio
from dataclasses import replace
from functools import partial

import pytest
from pydantic_core import to_json

from provingfleet.api.instance import VastInstance
from provingfleet.clients.ssh import public_key
from provingfleet.clients.vast import OfferGoneError
from provingfleet.controllers.options import Options
from provingfleet.policy.instance.labels import TrialLabel
from provingfleet.sandbox.rig import Rig
from provingfleet.sandbox.vast import FixedMarket, Timing, make_offer
from provingfleet.sandbox.virtual_time import EPOCH, VirtualClock
from provingfleet.sandbox.workers import Fault
from provingfleet.sandbox.world import World, usual
from provingfleet.trial import judging
from provingfleet.trial.budget import NoOfferError, choose
from provingfleet.trial.custody import RESCUE
from provingfleet.trial.gateway_key import Rights
from provingfleet.trial.report import report
from provingfleet.trial.results import Check, Verdict
from provingfleet.trial.run import run_trial
from provingfleet.trial.state import Plan
from provingfleet.trial.vast import TrialVast
from tests.support.cli import HOSTILE, fleet
from tests.support.vast import virtual
from tests.support.verdicts import rental

OFFER = make_offer(1)
PASS, FAIL, NOT_CHECKED = Verdict
OF_CUZK = {Check.GATEWAY_DIRECT, Check.GATEWAY_PROXY, Check.CUZK_STATUS}


class SimulatedKey:
    def __init__(self, workers, private):
        self.workers, self.public = workers, public_key(private)

    async def rights(self, target):
        self.workers.network.log_in(target, self.public, gateway=True)
        return Rights(opens_cuzk=True)

    async def status(self, target):
        return await self.workers.tunnel(target, self.public).status()


class Trial:
    def __init__(self, world=None, *, host=(), spec=None, **plan):
        self.world = world or World(
            VirtualClock(), FixedMarket([OFFER]), nature=partial(usual, **dict(host))
        )
        self.vast, self.lines, self.interrupted = self.world.vast, [], asyncio.Event()
        spec = spec or fleet().spec
        choice = choose(self.vast.on_offer(), spec, 99, EPOCH, benchmark=True)[0]
        usual_plan = {"label": str(TrialLabel("mainnet", "0a1b")), "max_dollars": 5}
        self.plan = Plan(spec=spec, choice=choice, **usual_plan | plan)
        self.on = {}
        """What happens once a line with this word in it is printed."""

    def show(self, line):
        self.lines.append(line)
        for word in [each for each in self.on if each in line]:
            self.on.pop(word)()

    @property
    def id(self):
        return max(self.vast.all_rentals)

    async def run(self):
        vast, world = self.vast, self.world
        client = TrialVast(vast.URL, lambda: vast.api_key, world.clock, transport=vast.transport())
        self.record = await run_trial(
            self.plan,
            client,
            lambda key: world.workers.shell(public_key(key)),
            world.clock,
            self.show,
            self.interrupted,
            partial(SimulatedKey, world.workers),
        )
        assert self.record.may_still_bill or not any(
            each.label == self.plan.label for each in vast.rentals.values()
        )
        return self.record

    def having(self, verdict):
        return {name for name, each in self.record.findings.items() if each.verdict == verdict}


def later(seconds, then):
    asyncio.get_running_loop().call_later(seconds, then)


@pytest.mark.parametrize("benchmark", [False, True])
@virtual
async def test_a_sound_machine_passes_with_no_cluster(benchmark):
    trial = Trial(benchmark=benchmark)
    trial.world.cluster_reachable = False
    record = await trial.run()
    assert trial.having(PASS) == set(trial.plan.checks), trial.lines
    assert record.verdict == PASS
    assert [each.action for each in trial.vast.journal] == ["create", "stop", "start", "destroy"]
    bill = trial.vast.books.bill()
    assert bool(bill.traffic) == benchmark
    assert bill.total <= record.most_dollars <= trial.plan.choice.needs


@pytest.mark.parametrize(
    ("host", "fails"),
    [
        ({"fault": Fault.DIRECT_PORT_DEAD}, {Check.DIRECT}),
        ({"fault": Fault.BROKEN_IMAGE}, {Check.SCRIPT, Check.PROGRAMS}),
        ({"fault": Fault.MISSING_SCRIPT}, {Check.SCRIPT, Check.PROGRAMS}),
        ({"fault": Fault.KEYS_DROPPED}, {Check.ONSTART_KEY}),
        ({"fault": Fault.NO_SSH}, {Check.ONSTART_KEY, Check.ATTACH, Check.DIRECT, Check.PROXY}),
        ({"fault": Fault.STALLED_FETCH}, {Check.DOWNLOAD}),
        ({"fault": Fault.DISK_FULL}, {Check.DOWNLOAD}),
        ({"fault": Fault.OUT_OF_MEMORY}, {Check.RATE}),
        ({"ram_gib": 100}, {Check.MEMORY}),
        ({"proofs_per_hour": 10}, {Check.RATE}),
    ],
)
@virtual
async def test_a_fault_fails_its_own_check(host, fails):
    trial = Trial(host=host, benchmark=True)
    assert (await trial.run()).verdict == FAIL
    assert trial.having(FAIL) == fails, trial.lines
    assert trial.record.findings.keys() == set(Check) - OF_CUZK


def in_mode_cuzk(*proofs):
    return fleet(worker={"image": "example/cuzk:1", "mode": "Cuzk", "proofs": proofs}).spec


@pytest.mark.parametrize(
    ("proofs", "gib", "skipped"),
    [(["PoRep"], 44, set()), (["Snap"], 33, {Check.RATE}), (["PoRep", "Snap"], 77, set())],
)
@virtual
async def test_mode_cuzk_pays_for_its_own_download_and_calls_cuzk(proofs, gib, skipped):
    trial = Trial(spec=in_mode_cuzk(*proofs), benchmark=True)
    record = await trial.run()
    assert (record.verdict, trial.having(PASS)) == (PASS, set(Check) - skipped), trial.lines
    assert "direct port and by vast.ai's proxy" in record.findings[Check.CUZK_STATUS].detail
    assert record.findings[Check.DOWNLOAD].detail.startswith(f"{gib * 2**30 / 1e9:.0f} GB")
    bill, choice = trial.vast.books.bill(), trial.plan.choice
    assert bill.traffic == pytest.approx(gib * 2**30 / 1e9 * OFFER.download_dollars_per_gb)
    assert bill.total <= record.most_dollars <= choice.needs < Trial().plan.choice.needs


@virtual
async def test_mode_cuzk_checks_the_key_with_no_download():
    trial = Trial(spec=in_mode_cuzk("PoRep"))
    assert (await trial.run()).verdict == PASS
    assert trial.having(PASS) & OF_CUZK == {Check.GATEWAY_DIRECT, Check.GATEWAY_PROXY}
    assert trial.vast.books.bill().traffic == 0


@pytest.mark.parametrize(
    ("fault", "proof", "fails"),
    [
        (Fault.DIRECT_PORT_DEAD, "PoRep", {Check.DIRECT, Check.GATEWAY_DIRECT}),
        (Fault.BROKEN_IMAGE, "PoRep", {Check.SCRIPT, Check.PROGRAMS}),
        (Fault.OUT_OF_MEMORY, "PoRep", {Check.RATE}),
        (Fault.CUZK_CRASH, "PoRep", {Check.CUZK_STATUS}),
        (Fault.CUZK_CRASH, "Snap", {Check.CUZK_STATUS}),
    ],
)
@virtual
async def test_a_fault_in_mode_cuzk_fails_its_own_check(fault, proof, fails):
    trial = Trial(spec=in_mode_cuzk(proof), host={"fault": fault}, benchmark=True)
    # A restart would end this fault, so it strikes once the trial has resumed the rental.
    if fault == Fault.CUZK_CRASH:
        trial.on["Downloading"] = lambda: trial.world.workers.inject(trial.id, fault)
    await trial.run()
    assert trial.having(FAIL) == fails, trial.lines
    assert trial.record.findings.keys() == set(trial.plan.checks)


@virtual
async def test_a_container_that_cannot_start_fails_at_once_with_the_reason():
    trial = Trial()
    trial.vast.never_boot(OFFER.machine_id, "Error: OCI runtime create failed: cuda>=12.8")
    assert "cuda>=12.8" in (await trial.run()).findings[Check.BOOT].detail
    assert trial.having(FAIL) == {Check.BOOT}
    assert asyncio.get_running_loop().time() < 600


@virtual
async def test_the_listing_confirms_a_destroy_while_show_fails():
    trial = Trial()
    trial.on["Destroying"] = lambda: trial.vast.fail("show", "server_error", None)
    assert (await trial.run()).verdict == PASS


@virtual
async def test_what_could_not_be_checked_is_no_pass():
    trial = Trial()
    trial.on["programs"] = lambda: trial.vast.take_gpu(trial.id)
    trial.vast.fail("charges", "bad_key_401", None)
    assert (await trial.run()).verdict == NOT_CHECKED
    assert trial.having(NOT_CHECKED) == {Check.RESUME, Check.HOST_KEY, Check.CHARGES}


@virtual
async def test_null_columns_are_named():
    trial = Trial()
    trial.vast.null_columns()
    assert "ports" in (await trial.run()).findings[Check.LISTING].detail
    assert trial.record.verdict == PASS


@virtual
async def test_an_attach_that_never_arrives_fails_alone():
    trial = Trial()
    trial.vast.lose_attaches()
    await trial.run()
    assert (trial.having(FAIL), trial.having(NOT_CHECKED)) == ({Check.ATTACH}, set())


@virtual
async def test_a_machine_with_no_direct_port_is_taken_last_and_is_no_full_pass():
    offer = make_offer(2, direct_ports=0, gpu_dollars_per_hour=0.1)
    assert choose([offer, OFFER], fleet().spec, 5, EPOCH, benchmark=False)[0].offer == OFFER
    trial = Trial(World(VirtualClock(), FixedMarket([offer])))
    await trial.run()
    assert (trial.having(FAIL), trial.having(NOT_CHECKED)) == (set(), {Check.DIRECT})


@pytest.mark.parametrize("seed", range(20))
@virtual
async def test_nothing_is_left_when_half_of_all_calls_fail(seed):
    trial = Trial(World(VirtualClock(), FixedMarket([OFFER]), seed=seed))
    trial.vast.fail_at_random(0.5)
    assert not (await trial.run()).may_still_bill
    assert trial.vast.calls["create"] == 1


def test_null_columns_fail_if_the_operator_would_miss_them():
    shown, rows = rental(cur_state="running"), ({"cur_state": None}, {"cur_state": "running"})
    assert judging.listing(shown, shown, *rows).detail.endswith("alone: cur_state")
    assert judging.listing(replace(shown, cur_state=None), shown, *rows).verdict == FAIL


@pytest.mark.parametrize("seconds", [0, 1, 100, 200, 260, 1000, 3500])
@virtual
async def test_an_interrupt_at_any_time_destroys_the_rental_at_once(seconds):
    trial = Trial(benchmark=True)
    later(seconds, trial.interrupted.set)
    assert (await trial.run()).verdict == NOT_CHECKED
    assert asyncio.get_running_loop().time() < seconds + 10


@virtual
async def test_an_interrupt_during_the_create_loses_no_rental():
    trial = Trial(World(VirtualClock(), FixedMarket([OFFER]), timing=Timing(reply=10)))
    later(5, trial.interrupted.set)
    await trial.run()
    assert [each.action for each in trial.vast.journal] == ["create", "destroy"]


@pytest.mark.parametrize("error", [BrokenPipeError(), UnicodeEncodeError("ascii", "…", 0, 1, "")])
@virtual
async def test_a_terminal_that_takes_no_line_does_not_stop_the_destroy(error):
    def show(line):
        raise error

    trial = Trial()
    trial.show = show
    assert (await trial.run()).verdict == PASS


@pytest.mark.parametrize("limit", [0.3, 0.7, 1.0, 2.0])
@virtual
async def test_the_limit_holds_with_disk_and_traffic_and_a_slow_destroy(limit):
    trial = Trial(host={"benchmark_seconds": 86_400}, benchmark=True, max_dollars=limit)

    def outage():
        trial.vast.fail("*", "bad_gateway", None)
        later(480, trial.vast.heal)

    trial.on["Destroying"] = outage
    assert "--max-dollars" in (await trial.run()).ended_early
    assert trial.vast.books.bill().total < limit
    assert Check.RATE in trial.having(NOT_CHECKED)


def test_a_limit_that_cannot_pay_is_refused_with_one_that_can():
    spec = fleet().spec
    with pytest.raises(NoOfferError, match="cannot pay") as refusal:
        choose([OFFER], spec, 0.5, EPOCH, benchmark=True)
    assert choose([OFFER], spec, float(str(refusal.value).split()[-3]), EPOCH, benchmark=True)
    with pytest.raises(NoOfferError, match="minRam 1"):
        choose([make_offer(2, ram_mb=1000)], spec, 5, EPOCH, benchmark=False)


@pytest.mark.parametrize("shape", ["lost_reply", "success_without_id", "lost_request"])
@pytest.mark.parametrize("interrupt", [False, True])
@virtual
async def test_an_unclear_create_is_sent_once_and_settled_by_label(shape, interrupt):
    trial = Trial()
    trial.vast.fail("create", shape)
    trial.vast.fail("list", "server_error", 5)
    trial.vast.lag_listing(120)
    if interrupt:
        later(1, trial.interrupted.set)
    assert not (await trial.run()).may_still_bill
    assert trial.vast.calls["create"] == 1
    assert (Check.CREATE in trial.having(FAIL)) == (shape == "lost_request")


@pytest.mark.parametrize("unclear", [False, True])
@virtual
async def test_a_destroy_that_cannot_be_confirmed_says_so(unclear):
    trial = Trial()
    if unclear:
        trial.vast.fail("create", "lost_reply")
    trial.vast.fail("list" if unclear else "destroy", "server_error", None)
    assert (await trial.run()).may_still_bill
    assert Check.DESTROY in trial.having(FAIL)
    assert RESCUE in "\n".join(trial.lines)


@virtual
async def test_a_fault_of_the_trial_itself_still_destroys(monkeypatch):
    monkeypatch.setattr(judging, "memory", None)
    trial = Trial()
    assert (await trial.run()).verdict != PASS
    assert Check.DESTROY in trial.having(PASS)


@virtual
async def test_a_fault_of_the_trial_during_the_destroy_does_not_end_it(monkeypatch):
    async def broken(self, vast_id):
        monkeypatch.undo()
        raise KeyError(vast_id)

    monkeypatch.setattr(TrialVast, "destroy", broken)
    assert not (await Trial().run()).may_still_bill


@pytest.mark.parametrize("destroy_fails", [False, True])
@virtual
async def test_no_other_offer_is_tried_after_a_refusal_that_made_a_rental(
    monkeypatch, destroy_fails
):
    async def create(*arguments, real=TrialVast.create):
        await real(*arguments)
        raise OfferGoneError("no_such_ask")

    monkeypatch.setattr(TrialVast, "create", create)
    trial = Trial()
    if destroy_fails:
        trial.vast.fail("destroy", "server_error", None)
    record = await trial.run()
    assert (record.offer_gone, record.may_still_bill) == (False, destroy_fails)
    assert Check.CREATE in trial.having(FAIL)


@virtual
async def test_no_secret_reaches_the_rental_or_the_report():
    worker = {
        "image": "example/worker:1",
        "env": [{"name": "FULLNODE_API_INFO", "value": "node-secret"}],
        "preStart": "echo node-secret",
    }
    trial = Trial(
        host={"proofs_per_hour": 10},
        spec=fleet(worker=worker).spec,
        benchmark=True,
        secrets=("registry-pass", "sandbox-vast-key"),
    )
    private = ["registry-pass", "sandbox-vast-key", "someone@example.com", "5e" * 32]
    line = f"marker {' '.join(private)} {HOSTILE}"

    def leak():
        trial.world.workers.inject(trial.id, Fault.LEAKED_SECRET)
        trial.world.workers._containers[trial.id].worker.extra_lines.append(line)

    trial.on["programs"] = leak
    text = to_json(report(trial.plan, await trial.run())).decode()
    assert "marker" in text
    for secret in (*private, "node-secret", "\\u001b", "\u202e"):
        assert secret not in text


@virtual
async def test_an_operator_on_the_same_account_leaves_the_trial_alone():
    world = World(VirtualClock(), FixedMarket([OFFER]))
    async with Rig(world, Options(installation="proving", reap_untracked=True)) as scene:
        await scene.cluster.create(fleet(target=0))
        trial = Trial(world, benchmark=True)
        assert (await trial.run()).verdict == PASS, trial.lines
        actions = [each.action for each in world.vast.journal]
        assert actions == ["create", "stop", "start", "destroy"]
        assert world.vast.calls["attach"] == 2  # The trial's own, and its repeat.
        assert not any(each.spec.fleet for each in await scene.cluster.list(VastInstance))
