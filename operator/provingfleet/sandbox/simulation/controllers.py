"""The production controllers as a contestant."""

from provingfleet.api.base import KeyReference, Metadata
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import AdvisorSpec, CurioSource, DemandSource, WorkerSpec
from provingfleet.controllers.options import Options
from provingfleet.sandbox.rig import Rig
from provingfleet.sandbox.simulation.arena import Arena
from provingfleet.sandbox.simulation.outcome import Outcome
from provingfleet.sandbox.simulation.trial import Trial

_DSN = KeyReference(name="curio", key="dsn")


async def run_operator(trial: Trial) -> Outcome:
    arena = Arena(trial)
    options = Options(installation="simulation", poll=trial.poll)
    async with Rig(arena.world, options, seed=trial.seed) as rig:
        rig.gateway.layer = trial.layer
        rig.cluster.secrets[_DSN.name] = {_DSN.key: "postgresql://simulated.invalid/curio"}
        fleet = await rig.cluster.create(_self_contained(trial.fleet))
        async for _ in trial.steps():
            fleet = rig.stored.get(ProvingFleet, fleet.name) or fleet
            arena.sample(fleet.status.desired_proofs_per_hour or 0)
        if rig.crashes:
            raise RuntimeError(f"{rig.crashes} reconciles crashed; the log above has the causes")
        stalled = fleet.status.condition("Stalled") if fleet.status.holds("Stalled") else None
        return arena.outcome(stalled.message if stalled else None)


def _self_contained(fleet: ProvingFleet) -> ProvingFleet:
    """Without its Secrets, image and brakes, none of which exists here or changes a cost."""
    spec, worker, source = fleet.spec, fleet.spec.worker, fleet.spec.demand.curio
    if source:
        source = CurioSource(dsn_secret_ref=_DSN, heartbeat_timeout=source.heartbeat_timeout)
    return ProvingFleet(
        metadata=Metadata(name=fleet.name),
        spec=spec.but(
            suspend=False,
            advisor=AdvisorSpec(),
            worker=WorkerSpec(
                image="simulated", mode=worker.mode, proofs=worker.proofs, disk=worker.disk
            ),
            demand=DemandSource(curio=source),
        ),
    )
