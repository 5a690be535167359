"""Gathering a Diagnosis's evidence, and storing its verdict."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import islice

from provingfleet.api.diagnosis import Diagnosis, DiagnosisStatus, Excerpt, FaultDomain, Verdict
from provingfleet.api.evidence import Evidence, SshFault
from provingfleet.api.grant import Action, State
from provingfleet.api.instance import InstanceStatus, Phase, VastInstance
from provingfleet.clients.clock import Clock
from provingfleet.clients.cluster import NotFoundError
from provingfleet.clients.ssh import SshError
from provingfleet.clients.vast import Vast, VastError
from provingfleet.clients.workers import Workers
from provingfleet.controllers.account.credit import Credit
from provingfleet.controllers.account.rentals import RentalCache
from provingfleet.controllers.fleet.demand import DemandReader
from provingfleet.controllers.fleet.redactions import Redactions
from provingfleet.controllers.fleet.worker_config import WorkerConfigs
from provingfleet.controllers.framework.events import Recorder
from provingfleet.controllers.framework.intake import Intake
from provingfleet.controllers.framework.store import Store
from provingfleet.controllers.instance.observer import Observer
from provingfleet.controllers.instance.probes import ProbeCache
from provingfleet.policy.fleet.circuit_breaker import WAITING_DOMAINS
from provingfleet.policy.fleet.fault_domain import contrast
from provingfleet.policy.instance.host_keys import ssh_target
from provingfleet.policy.instance.lifecycle import diagnosed, starting_for
from provingfleet.policy.instance.observation import Observation
from provingfleet.policy.planner.repair import repair_tried
from provingfleet.policy.verdicts import diagnose
from provingfleet.policy.verdicts.thresholds import SSH_FAILURES

_PATIENCE = timedelta(seconds=30)
_WITHHELD = Excerpt(
    source="operator",
    text="The worker's own text is left out: the secrets to redact from it are not known.",
)
_PEERS_TO_ASK = 3
_TICK = timedelta(milliseconds=10)


@dataclass(kw_only=True)
class DiagnosisController:
    clock: Clock
    store: Store
    events: Recorder
    intake: Intake
    vast: Vast
    workers: Workers
    rentals: RentalCache
    credit: Credit
    demand: DemandReader
    configs: WorkerConfigs
    redactions: Redactions
    probes: ProbeCache
    observer: Observer

    async def reconcile(self, name: str) -> timedelta | None:
        """Look at the rental once, for this Diagnosis and for those that wait behind it."""
        diagnosis = self.store.get(Diagnosis, name)
        if diagnosis is None or diagnosis.status.verdict:
            return None
        began = self.clock.now()
        # This one is answered last, since its verdict starts a look for the next that waits.
        served = [*self.intake.waiting_with(diagnosis), diagnosis]
        instance = self.store.get(VastInstance, diagnosis.spec.instance)
        instance = instance or await self.store.refresh(VastInstance, diagnosis.spec.instance)
        if instance is None or instance.finished or instance.vast_id is None:
            await self._give_up(served, "NoRental", "That instance has no rental.")
            return None
        observation = self.observer.of(instance)
        if observation is None or not self.rentals.is_recent() or instance.status.rented_at is None:
            if abs(began - (diagnosis.metadata.creation_timestamp or began)) < _PATIENCE:
                return timedelta(seconds=1)
            await self._give_up(served, "StaleView", "No recent listing shows it.")
            return None
        if not instance.status.after_last_start(began):
            return _TICK  # It would not count as a look since the last start.
        if fleet := self.store.fleet_of(instance):
            await self.configs.of(fleet)  # Learns the secrets to redact.
        redactable = await self.redactions.cover(instance)
        status = diagnose(await self._gather(instance, observation), self.redactions.values).but(
            vast_id=observation.rental.id, observed_at=began, finished_at=self.clock.now()
        )
        if fleet and not redactable:
            status = _without_worker_text(status)
        # The instance first: whoever sees the verdict may act on it at once.
        with suppress(NotFoundError):
            await self.store.amend(instance, lambda latest: diagnosed(latest, name, status))
        await self._answer(served, status)
        self.events.count("verdicts", str(status.verdict))
        last = instance.status.diagnosis
        if last is None or (last.verdict, last.cause) != (status.verdict, status.cause):
            message = f"{status.verdict}: {status.summary} See Diagnosis {name}."
            await self.events.record(instance, "Diagnosed", message, warning=status.condemns)
        return None

    async def _give_up(self, served: list[Diagnosis], cause: str, summary: str) -> None:
        """No rental was looked at, so this verdict is the ground for nothing."""
        now = self.clock.now()
        status = DiagnosisStatus(
            verdict=Verdict.INCONCLUSIVE, cause=cause, summary=summary, finished_at=now
        )
        await self._answer(served, status)

    async def _answer(self, served: list[Diagnosis], status: DiagnosisStatus) -> None:
        for each in served:
            with suppress(NotFoundError):
                await self.store.amend(each, lambda _: status)

    async def _gather(self, instance: VastInstance, observation: Observation) -> Evidence:
        status, rental = instance.status, observation.rental
        if rental.stopped and status.granted_state == State.RUNNING and not self.credit.exhausted():
            await self.credit.read()  # It may have run out since the last poll, and stopped this.
        peers = self.store.of(VastInstance, instance.spec.fleet) if instance.spec.fleet else []
        fleet = self.store.fleet_of(instance)
        reading = self.demand.of_rental(fleet, instance) if fleet else None
        others = contrast(instance, peers, observation, reading.provers if reading else {})
        breaker = fleet.status.circuit_breaker if fleet else None
        evidence = Evidence(
            now=observation.now,
            rental=rental,
            ours=observation.tracked,
            ordered=status.machine,
            mode=status.mode,
            started_at=status.started_at or observation.now,
            ever_ran=status.ever_ran or rental.running,
            was_ready=status.ready_at is not None,
            stopped_on_purpose=status.granted_state != State.RUNNING,
            interrupted=status.phase == Phase.INTERRUPTED,
            stopped_itself=status.stopped_itself is not None,
            resume_failed=status.resume_failed_at is not None,
            out_of_credit=self.credit.exhausted(),
            vast_unchanged_for=observation.now
            - max(observation.progress.since, _resumed_at(status, observation)),
            peers_reach_cluster=others.most_do_well,
            newer_peer_works=others.newer_one_works,
            image_suspected=bool(
                breaker and breaker.shared and breaker.domain == FaultDomain.IMAGE
            ),
            waits_on_cluster=bool(breaker and breaker.domain in WAITING_DOMAINS),
            repair_tried=repair_tried(status, observation.now),
            benchmarked=status.benchmark_proofs_per_hour is not None,
            holding_for=observation.holding_for,
            starting_for=starting_for(status, observation.now),
            curio_known=observation.curio_read_at is not None,
            prover=observation.prover,
            wanted_tasks=tuple(observation.source.tasks) if observation.source else (),
            expected_proofs_per_hour=status.machine.proofs_per_hour if status.machine else None,
        )
        if not observation.tracked or rental.stopped or evidence.interrupted:
            return evidence  # Even a request for logs is a call about a rental that is not ours.
        if evidence.ever_ran:
            evidence = await self._over_ssh(instance, evidence)
        if evidence.host is None and not rental.offline:
            with suppress(VastError):
                evidence = replace(evidence, vast_logs=await self.vast.logs(rental.id))
        return evidence

    async def _over_ssh(self, instance: VastInstance, evidence: Evidence) -> Evidence:
        evidence = await self._collect(instance, evidence)
        lasting = evidence.ssh_failures >= SSH_FAILURES and not evidence.rental.offline
        if lasting and await self._another_answers(instance):
            # Once more, since our own network may have come back in between.
            evidence = await self._collect(instance, replace(evidence, peers_answer=True))
        return evidence

    async def _collect(self, instance: VastInstance, evidence: Evidence) -> Evidence:
        host, fault = None, None
        try:
            host_key, host = await self.workers.collect(
                ssh_target(instance.status, evidence.rental)
            )
        except SshError as error:
            fault = error.fault
        else:
            if host.report or not host.truncated:
                self.probes.answered(instance, evidence.now, host_key, host.report)
                return replace(evidence, host=host, ssh_fault=None, ssh_failures=0)
        probe = self.probes.failed(instance, evidence.now, fault or SshFault.NO_ANSWER)
        return replace(
            evidence,
            host=host,
            ssh_fault=fault,
            ssh_failures=probe.failures,
            unreachable_for=self.clock.now() - (instance.status.unreachable_since or evidence.now),
        )

    async def _another_answers(self, instance: VastInstance) -> bool:
        """Whether our own SSH works at this moment. An earlier answer would not show that."""
        answered = (
            each
            for each in self.store.all(VastInstance)
            if each.spec.fleet and each.name != instance.name and not each.finished
            if each.status.host_key and not each.status.unreachable_since
        )
        seen = ((each, self.observer.of(each)) for each in answered)
        running = ((each, it.rental) for each, it in seen if it and it.rental.running)
        for peer, rental in islice(running, _PEERS_TO_ASK):
            with suppress(SshError):
                await self.workers.probe(ssh_target(peer.status, rental))
                return True
        return False


def _without_worker_text(status: DiagnosisStatus) -> DiagnosisStatus:
    """Text that may hold a secret which we do not know, and so could not redact, is not stored."""
    quotes, evidence = (
        [each for each in excerpts if each.source in ("vast", "order", "ssh")]
        for excerpts in (status.quotes, status.evidence)
    )
    return status.but(quotes=quotes, odd_lines=None, evidence=[*evidence, _WITHHELD])


def _resumed_at(status: InstanceStatus, observation: Observation) -> datetime:
    """vast.ai shows a resumed rental as exited until it is up, and that time is no fault."""
    grant = status.grant
    return grant.at if grant and grant.action == Action.RESUME else observation.progress.since
