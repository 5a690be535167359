"""Gathering a Diagnosis's evidence, and storing its verdict."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

from provingfleet.api.diagnosis import Diagnosis, DiagnosisStatus, Excerpt, Finding, Verdict
from provingfleet.api.evidence import Evidence, SshFault
from provingfleet.api.grant import Action, State
from provingfleet.api.instance import Failure, InstanceStatus, LastDiagnosis, VastInstance
from provingfleet.clients.cluster import NotFoundError
from provingfleet.clients.ssh import SshError
from provingfleet.clients.vast import VastError
from provingfleet.controllers.account.launch_backoff import out_of_credit
from provingfleet.controllers.context import Context
from provingfleet.controllers.fleet.views import fleet_of, listing_is_recent, observation_of
from provingfleet.controllers.fleet.worker_config import WorkerConfigs
from provingfleet.controllers.instance.prober import note_answer, note_fault
from provingfleet.policy.fleet.fault_domain import peers_reach_cluster
from provingfleet.policy.instance.capacity import with_totals
from provingfleet.policy.instance.host_keys import ssh_target
from provingfleet.policy.instance.observation import Observation
from provingfleet.policy.verdicts import diagnose

_PATIENCE = timedelta(seconds=30)
_WITHHELD = Excerpt(
    source="operator",
    text="The worker's own text is left out: the Secrets to redact from it could not be read.",
)
_TICK = timedelta(milliseconds=10)


class Diagnoses:
    def __init__(self, ctx: Context, configs: WorkerConfigs) -> None:
        self._ctx = ctx
        self._configs = configs

    async def reconcile(self, name: str) -> timedelta | None:
        ctx = self._ctx
        diagnosis = ctx.store.get(Diagnosis, name)
        if diagnosis is None or diagnosis.status.verdict:
            return None
        began = ctx.now()
        instance = ctx.store.get(VastInstance, diagnosis.spec.instance)
        instance = instance or await ctx.store.refresh(VastInstance, diagnosis.spec.instance)
        if instance is None or instance.finished or instance.vast_id is None:
            await self._give_up(diagnosis, "NoRental", "That instance has no rental.")
            return None
        observation = observation_of(ctx, instance)
        if observation is None or not listing_is_recent(ctx) or instance.status.rented_at is None:
            if began - (diagnosis.metadata.creation_timestamp or began) < _PATIENCE:
                return timedelta(seconds=1)
            await self._give_up(diagnosis, "StaleView", "No recent listing shows it.")
            return None
        if instance.status.started_at and began <= instance.status.started_at:
            return _TICK  # It would not count as a look since the last start.
        if fleet := fleet_of(ctx, instance):
            await self._configs.of(fleet)  # Learns the secrets to redact.
        status = diagnose(await self._gather(instance, observation), self._configs.secrets).but(
            vast_id=observation.rental.id, observed_at=began, finished_at=ctx.now()
        )
        if fleet and not self._configs.knows_secrets_of(fleet):
            status = _without_worker_text(status)
        # The instance first: whoever sees the verdict may act on it at once.
        with suppress(NotFoundError):
            await ctx.store.amend(instance, lambda latest: _with_finding(latest, name, status))
        await ctx.store.amend(diagnosis, lambda _: status)
        ctx.memory.counts["verdicts", str(status.verdict)] += 1
        last = instance.status.diagnosis
        if last is None or (last.verdict, last.cause) != (status.verdict, status.cause):
            message = f"{status.verdict}: {status.summary} See Diagnosis {name}."
            await ctx.record_event(instance, "Diagnosed", message, warning=status.condemns)
        return None

    async def _give_up(self, diagnosis: Diagnosis, cause: str, summary: str) -> None:
        """It looked at no rental, so it grounds nothing."""
        now = self._ctx.now()
        status = DiagnosisStatus(
            verdict=Verdict.INCONCLUSIVE, cause=cause, summary=summary, finished_at=now
        )
        await self._ctx.store.set_status(diagnosis, status)

    async def _gather(self, instance: VastInstance, observation: Observation) -> Evidence:
        ctx, status, rental = self._ctx, instance.status, observation.rental
        peers = ctx.store.of(VastInstance, instance.spec.fleet) if instance.spec.fleet else []
        reading = ctx.memory.readings.get(instance.spec.fleet or "")
        provers = reading.provers if reading else {}
        evidence = Evidence(
            now=observation.now,
            rental=rental,
            ours=observation.tracked,
            ordered=status.machine,
            started_at=status.started_at or observation.now,
            ever_ran=status.ever_ran or rental.running,
            was_ready=status.ready_at is not None,
            stopped_on_purpose=status.granted_state != State.RUNNING,
            resume_failed=status.resume_failed_at is not None,
            out_of_credit=out_of_credit(ctx),
            vast_unchanged_for=observation.now
            - max(observation.unchanged_since, _resumed_at(status, observation)),
            peers_reach_cluster=peers_reach_cluster(instance, peers, observation, provers),
            curio_known=observation.curio_read_at is not None,
            prover=observation.prover,
            wanted_tasks=tuple(observation.source.tasks) if observation.source else (),
            expected_proofs_per_hour=status.machine.proofs_per_hour if status.machine else None,
        )
        if not observation.tracked or rental.stopped:
            return evidence  # Even a request for logs is a call about a rental that is not ours.
        if evidence.ever_ran:
            evidence = await self._over_ssh(instance, evidence)
        if evidence.host is None and not rental.offline:
            with suppress(VastError):
                evidence = replace(evidence, vast_logs=await ctx.vast.logs(rental.id))
        return evidence

    async def _over_ssh(self, instance: VastInstance, evidence: Evidence) -> Evidence:
        ctx, status = self._ctx, instance.status
        target = ssh_target(status, evidence.rental)
        try:
            host_key, host = await ctx.clients.workers.collect(target)
        except SshError as error:
            return replace(self._silent(instance, evidence, error.fault), ssh_fault=error.fault)
        if host.report or not host.truncated:
            note_answer(ctx, instance, evidence.now, host_key, host.report)
        else:
            evidence = self._silent(instance, evidence, SshFault.NO_ANSWER)
        return replace(evidence, host=host)

    def _silent(self, instance: VastInstance, evidence: Evidence, fault: SshFault) -> Evidence:
        ctx = self._ctx
        since = instance.status.unreachable_since or evidence.now
        answered = ctx.memory.ssh_answered_at
        return replace(
            evidence,
            ssh_failures=note_fault(ctx, instance, evidence.now, fault).failures,
            unreachable_for=ctx.now() - since,
            peers_answer=answered is not None and answered > since,
        )


def _without_worker_text(status: DiagnosisStatus) -> DiagnosisStatus:
    """Text that may hold a secret which we do not know, and so could not redact, is not stored."""
    quotes, evidence = (
        [each for each in excerpts if each.source in ("vast", "order", "ssh")]
        for excerpts in (status.quotes, status.evidence)
    )
    return status.but(quotes=quotes, evidence=[*evidence, _WITHHELD])


def _resumed_at(status: InstanceStatus, observation: Observation) -> datetime:
    """vast.ai shows a resumed rental as exited until it is up, and that time is no fault."""
    grant = status.grant
    return grant.at if grant and grant.action == Action.RESUME else observation.unchanged_since


def _with_finding(instance: VastInstance, name: str, found: DiagnosisStatus) -> InstanceStatus:
    status, observed_at = instance.status, found.observed_at
    if observed_at is None or found.vast_id is None or found.vast_id != instance.vast_id:
        return status
    if status.diagnosis and status.diagnosis.observed_at > observed_at:
        return status
    finding = {field: getattr(found, field) for field in Finding.model_fields}
    times = {"observed_at": observed_at, "finished_at": found.finished_at}
    last = LastDiagnosis(name=name, vast_id=found.vast_id, **(finding | times))
    status = status.but(diagnosis=last)
    if status.granted_state == State.DESTROYED:
        return status  # It keeps the failure that it goes for.
    return with_totals(status.but(failure=_failure(status.failure, found, observed_at)))


def _failure(old: Failure | None, found: DiagnosisStatus, at: datetime) -> Failure | None:
    if not (found.condemns or found.cluster_side):
        return None
    cause = found.cause or str(found.verdict)
    since = old.since if old and old.cause == cause else at
    return Failure(cause=cause, since=since, cluster_side=found.cluster_side)
