"""The checks that need the rental, cheapest first. They may be cancelled at any point."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial

from provingfleet.api.vast import Endpoint, Rental
from provingfleet.api.worker import SshTarget, WorkerPhase, WorkerReport, parameters_gb
from provingfleet.clients.ssh import Shell, SshError
from provingfleet.clients.vast import VastError
from provingfleet.clients.workers import WorkerClient
from provingfleet.trial import judging
from provingfleet.trial.backend import DIRECT, PROXY, Backend
from provingfleet.trial.guest import Guest, begin_benchmark, read_facts
from provingfleet.trial.results import Check, Finding, Verdict, failed, not_checked, passed
from provingfleet.trial.state import State
from provingfleet.trial.vast import TrialVast, direct_endpoints, proxy_endpoints
from provingfleet.trial.waiting import GaveUpError, NotYetError, attempts, persist

_BOOT = timedelta(minutes=45)
_CHANGE = timedelta(minutes=10)
_ANSWER = timedelta(minutes=3)
_STALL = timedelta(minutes=30)
_BENCHMARK = timedelta(hours=24)
_OF_THE_BENCHMARK = (Check.DOWNLOAD, Check.RATE, Check.CUZK_STATUS)


class CannotGoOnError(Exception):
    """What the remaining checks need is not there."""


class Checks:
    def __init__(
        self, state: State, vast: TrialVast, guest: Guest, backend: Backend, vast_id: int
    ) -> None:
        self._state = state
        self._vast = vast
        self._guest = guest
        self._backend = backend
        self._worker = WorkerClient(guest)
        self._id = vast_id
        self._target = SshTarget((), None)

    async def run(self) -> None:
        state = self._state
        try:
            await self._all()
        except CannotGoOnError as error:
            state.record.ended_early = str(error)
        if state.record.verdict == Verdict.FAIL:
            await self._keep_logs()

    async def _all(self) -> None:
        state, check = self._state, self._check
        state.tell("Waiting for vast.ai to pull the image and start the container.")
        await self._require(Check.BOOT, self._boot, "the container did not start")
        rental = state.rental
        assert rental
        state.note(Check.AS_OFFERED, judging.as_offered(state.plan.choice, rental))
        await check(Check.LISTING, self._listing)
        await check(Check.ONSTART_KEY, self._onstart_key)
        await check(Check.ATTACH, self._attach)
        await check(Check.REPEATED_ATTACH, self._repeated_attach)
        await check(Check.DIRECT, partial(self._route, direct=True))
        await check(Check.PROXY, partial(self._route, direct=False))
        if not self._guest.host_keys:
            raise CannotGoOnError("SSH does not work")
        await check(Check.SCRIPT, self._script)
        await check(Check.PROGRAMS, self._programs)
        if Check.GATEWAY_DIRECT in state.plan.checks and state.holds(Check.PROGRAMS):
            await check(Check.GATEWAY_DIRECT, partial(self._backend.restricted_key, DIRECT))
            await check(Check.GATEWAY_PROXY, partial(self._backend.restricted_key, PROXY))
        await self._require(Check.STOP, self._stop, "the rental did not stop")
        before = set(self._guest.host_keys)
        await self._require(Check.RESUME, self._resume, "the rental did not resume")
        state.note(Check.HOST_KEY, judging.host_key(before, self._guest.host_keys[-1]))
        if state.plan.benchmark:
            if not (state.holds(Check.SCRIPT) and state.holds(Check.PROGRAMS)):
                raise CannotGoOnError("the worker does not run, so nothing was downloaded")
            await self._benchmark()
        if Check.CUZK_STATUS in state.plan.checks:
            await check(Check.CUZK_STATUS, self._backend.status)

    async def _check(self, check: Check, step: Callable[[], Awaitable[Finding]]) -> None:
        try:
            self._state.note(check, await step())
        except GaveUpError as error:
            self._state.note(check, failed(str(error)))

    async def _require(
        self, check: Check, step: Callable[[], Awaitable[Finding]], otherwise: str
    ) -> None:
        await self._check(check, step)
        if not self._state.holds(check):
            raise CannotGoOnError(otherwise)

    async def _show(self) -> Rental:
        rental = await self._vast.show(self._id)
        if rental is None:
            raise NotYetError("vast.ai does not show the rental")
        self._state.saw(rental)
        # Addresses may change at a start. No key is pinned, since the trial compares them itself.
        self._target = SshTarget(rental.ssh, None)
        return rental

    async def _becomes(self, so: Callable[[Rental], object], patience: timedelta) -> str:
        async def look() -> None:
            if not so(rental := await self._show()):
                raise NotYetError(f"its status is {rental.actual_status}: {rental.status_message}")

        began = self._state.clock.now()
        await persist(look, patience)
        return f"after {(self._state.clock.now() - began).total_seconds():.0f} s"

    async def _boot(self) -> Finding:
        def is_up(rental: Rental) -> object:
            if judging.will_not_boot(rental):
                raise GaveUpError(f"its status is {rental.actual_status}: {rental.status_message}")
            return rental.running and rental.ssh

        return passed(f"running {await self._becomes(is_up, _BOOT)}")

    async def _listing(self) -> Finding:
        label = self._state.plan.label

        async def compare() -> Finding:
            listed = {each.id: each for each in await self._vast.list_rentals(label)}
            finding = judging.listing(
                listed.get(self._id),
                await self._show(),
                await self._vast.listed_row(self._id, label),
                await self._vast.shown_row(self._id),
            )
            if finding.verdict != Verdict.PASS:
                raise NotYetError(finding.detail)  # The listing may lag.
            return finding

        return await persist(compare, _ANSWER)

    async def _log_in(self, shell: Shell, endpoints: tuple[Endpoint, ...] = ()) -> None:
        async def attempt() -> None:
            await WorkerClient(shell).probe(SshTarget(endpoints or (await self._show()).ssh, None))

        await persist(attempt, _ANSWER)

    async def _onstart_key(self) -> Finding:
        await self._log_in(self._guest.onstart_key.shell)
        return passed("a key that onstart added logs in")

    async def _send_key(self) -> None:
        key = self._guest.attached_key.public
        await persist(lambda: self._vast.attach_ssh_key(self._id, key), _ANSWER)

    async def _attach(self) -> Finding:
        await self._send_key()
        try:
            await self._log_in(self._guest.attached_key.shell)
        except GaveUpError as error:
            return failed(f"vast.ai took the key, but it does not log in: {error}")
        return passed("a key that was attached through the API logs in")

    async def _repeated_attach(self) -> Finding:
        await self._send_key()
        return passed("vast.ai's answer to the same key is understood")

    async def _route(self, *, direct: bool) -> Finding:
        row = await persist(lambda: self._vast.shown_row(self._id), _ANSWER)
        if not (endpoints := direct_endpoints(row) if direct else proxy_endpoints(row)):
            return not_checked("vast.ai gives this rental no such address")
        await self._log_in(self._guest, endpoints)
        return passed("it logs in and runs a command")

    async def _report(self) -> WorkerReport:
        report = (await self._worker.probe(self._target)).report
        if report is None:
            raise NotYetError("provingfleet-worker does not run; see the image and onstart")
        return report

    async def _script(self) -> Finding:
        report = await persist(self._report, _ANSWER)
        if report.phase == WorkerPhase.FAILED:
            return failed(report.error)
        return passed("onstart has started the worker")

    async def _programs(self) -> Finding:
        state, offer = self._state, self._state.plan.choice.offer
        facts = await persist(lambda: read_facts(self._guest, self._target), _ANSWER)
        state.note(Check.MEMORY, judging.memory(facts, offer.ram_mb))
        state.note(Check.CORES, judging.cores(facts, offer.cores))
        return judging.programs(facts, state.plan.spec.worker.mode)

    async def _stop(self) -> Finding:
        await persist(lambda: self._vast.stop(self._id), _ANSWER)
        return passed(f"stopped {await self._becomes(lambda it: it.stopped, _CHANGE)}")

    async def _resume(self) -> Finding:
        async def answers() -> None:
            await self._show()
            await (self._report() if script_ran else self._worker.probe(self._target))

        script_ran = self._state.holds(Check.SCRIPT)
        gpu_free = await persist(lambda: self._vast.start(self._id), _ANSWER)
        try:
            after = await self._becomes(lambda it: it.running and it.ssh, _CHANGE)
        except GaveUpError:
            if gpu_free:
                raise
            return not_checked("someone else rented the GPU while it was stopped")
        await persist(answers, _ANSWER)
        return passed(f"running {after}, and it answers SSH")

    async def _benchmark(self) -> None:
        state = self._state
        if not state.begin_download():
            raise CannotGoOnError("the rest of --max-dollars does not pay for the download")
        state.tell(
            "Downloading the proof parameters, then benchmarking. This takes an hour or two."
        )
        began, plan = state.clock.now(), state.plan
        config = plan.worker_config(self._id, self._backend.public_key)
        steps = [each for each in plan.checks if each in _OF_THE_BENCHMARK]
        noted = state.record.findings
        try:
            await persist(lambda: begin_benchmark(self._guest, self._target, config), _ANSWER)
            told = None
            async for _ in attempts(_BENCHMARK):
                report = await persist(self._report, _CHANGE)
                if judging.has_downloaded(report) and not state.holds(Check.DOWNLOAD):
                    seconds = (state.clock.now() - began).total_seconds()
                    gb, mbps = parameters_gb(plan.spec.worker), plan.choice.offer.download_mbps
                    state.note(Check.DOWNLOAD, judging.download(gb, seconds, mbps))
                if report.proofs_per_hour and Check.RATE in steps and Check.RATE not in noted:
                    estimate = plan.choice.proofs_per_hour
                    state.note(Check.RATE, judging.rate(report.proofs_per_hour, estimate))
                if steps[-1] in noted or report.phase == WorkerPhase.RUNNING:
                    return
                if report.phase == WorkerPhase.FAILED:
                    raise GaveUpError(report.error)
                still = timedelta(seconds=report.seconds_since_progress)
                if min(still, state.clock.now() - began) > _STALL:
                    raise GaveUpError(f"{report.phase} has not moved for 30 min")
                if report.progress and told != (step := (report.phase, int(report.progress * 4))):
                    told = step
                    state.tell(f"{report.phase}: {report.progress:.0%}")
            raise GaveUpError("it has not ended after a day")
        except GaveUpError as error:
            check = next(each for each in steps if each not in noted)
            state.note(check, failed(str(error)))
            raise CannotGoOnError(f"the check `{check}` failed") from None

    async def _keep_logs(self) -> None:
        self._state.tell("Reading the rental's logs for the report.")
        with suppress(SshError):
            for name, text in (await self._worker.collect(self._target))[1].sections.items():
                self._state.keep_log(name, text)
        with suppress(VastError):
            self._state.keep_log("container", await self._vast.logs(self._id))
