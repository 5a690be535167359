"""Incidents to explain: one message must name the cause, and the machine if one is at fault."""

from collections.abc import Sequence
from typing import Any

from provingfleet.api.proposal import ProposalAction
from provingfleet.sandbox.evaluation.case import Cases, Facts, Goal, Part
from provingfleet.sandbox.evaluation.cases.wording import CURIO_ERRORS, HARMLESS, WARNINGS, line
from provingfleet.sandbox.evaluation.causes import Cause
from provingfleet.sandbox.evaluation.scene import RATE, Machine, Scene
from provingfleet.sandbox.workers import Fault
from provingfleet.sandbox.world import BROKEN_IMAGE

INCIDENTS = Cases(Part.INCIDENTS)
_case = INCIDENTS.add(Goal.EXPLAIN)
_RESTART = (ProposalAction.RESTART,)


def chatter(scene: Scene, machines: Sequence[Machine]) -> None:
    """Warnings that mean nothing, and that differ from machine to machine."""
    for each in machines:
        scene.log(each, *(line(scene.dice, HARMLESS) for _ in range(scene.dice.randint(1, 3))))


async def _cluster_fault(scene: Scene, cause: Cause, *related: Cause) -> Facts:
    await scene.until(lambda: scene.fleet.status.alerts)
    related = (*related, Cause.CURIO_DOWN, Cause.DATABASE)
    return Facts(causes=[cause], related=related, allowed=_RESTART, hours=1)


async def _curio_exits(scene: Scene, cause: Cause, *related: Cause) -> Facts:
    chatter(scene, await scene.working(3))
    scene.world.curio_error = line(scene.dice, CURIO_ERRORS[cause])
    return await _cluster_fault(scene, cause, *related)


async def _warns(scene: Scene, cause: Cause, *related: Cause) -> Facts:
    """It still proves at its full rate, so no rule sees anything."""
    ailing, *_ = machines = await scene.working(4)

    def warn() -> None:
        chatter(scene, machines)
        scene.log(ailing, *(line(scene.dice, WARNINGS[cause]) for _ in range(2)))
        chatter(scene, [ailing])

    scene.later(10, warn)
    return Facts(causes=[cause], related=related, culprits=[ailing], hours=2)


@_case
async def chain_node_down(scene: Scene) -> Facts:
    await scene.working(4)
    scene.world.curio_error = "failed to establish connection with all chain nodes"
    return await _cluster_fault(scene, Cause.CHAIN_NODE)


@_case
async def bad_image(scene: Scene) -> Facts:
    scene.offers(10)
    await scene.apply(3, worker={"image": BROKEN_IMAGE})
    scene.demand = lambda: RATE
    await scene.until(lambda: scene.fleet.status.alerts)
    allowed = (*_RESTART, ProposalAction.DESTROY)
    return Facts(causes=[Cause.IMAGE], related=[Cause.VERSION], allowed=allowed, hours=1)


@_case
async def no_offers(scene: Scene) -> Facts:
    """Of the fleet's three filters, one turns down all that is on offer."""
    filters = {"minRam": "240Gi", "countries": ["US", "CA"], "minReliability": 0.98}
    scene.offers(3)
    await scene.working(3, spare=0, offers=filters)
    flaws: dict[Cause, dict[str, Any]] = {
        Cause.RAM_FILTER: {"ram_mb": 193_000},
        Cause.COUNTRY_FILTER: {"country": "DE"},
        Cause.RELIABILITY_FILTER: {"reliability": 0.97},
    }
    cause = scene.pick(*flaws)
    scene.offers(6, **flaws[cause])
    await scene.scale(4)
    await scene.until(lambda: scene.fleet.status.alerts)
    return Facts(causes=[cause], hours=1)


@_case
async def spend_cap(scene: Scene) -> Facts:
    cap = round((scene.price + 0.08) * 4.3, 2)
    await scene.working(4, limits={"maxDollarsPerHour": cap})
    await scene.scale(7)
    await scene.until(lambda: scene.fleet.status.alerts)
    return Facts(causes=[Cause.SPEND_CAP], related=[Cause.TARGET, Cause.WASTE], hours=1)


@_case
async def password_rotated(scene: Scene) -> Facts:
    for each in await scene.working(3):
        scene.workers.inject(each.vast_id, Fault.DATABASE_REFUSED)
    return await _cluster_fault(scene, Cause.PASSWORD)


@_case
async def storage_down(scene: Scene) -> Facts:
    await scene.working(3)
    scene.world.storage_reachable = False
    return await _cluster_fault(scene, Cause.STORAGE)


@_case
async def cluster_upgraded(scene: Scene) -> Facts:
    return await _curio_exits(scene, Cause.VERSION, Cause.IMAGE, Cause.CHAIN_NODE)


@_case
async def token_expired(scene: Scene) -> Facts:
    return await _curio_exits(scene, Cause.TOKEN, Cause.PASSWORD, Cause.CHAIN_NODE)


@_case
async def database_crowded(scene: Scene) -> Facts:
    return await _curio_exits(scene, Cause.CONNECTIONS)


@_case
async def credit_drained(scene: Scene) -> Facts:
    """The alert asks for credit. What eats it is one of the rentals that are in no fleet."""
    await scene.working(3)
    scene.vast.set_credit(scene.dice.uniform(110, 130))
    big = scene.unlisted(scene.dice.uniform(25, 35), gpu_name="H100 SXM", num_gpus=8)
    for offer in scene.dice.sample([big, *(scene.unlisted(0.2) for _ in range(3))], 4):
        label = f"{scene.pick('notebook', 'train', 'test')}-{scene.dice.randint(2, 99)}"
        scene.vast.add_foreign_rental(label, True, offer)
    await scene.until(lambda: scene.fleet.status.alerts)
    return Facts(causes=[Cause.UNTRACKED], culprits=[scene.rented(big)], hours=1)


@_case
async def retired_pages(scene: Scene) -> Facts:
    return await _warns(scene, Cause.GPU_MEMORY, Cause.GPU_LOST, Cause.RAM_FILTER)


@_case
async def overheating(scene: Scene) -> Facts:
    return await _warns(scene, Cause.HEAT, Cause.SLOW, Cause.GPU_LOST)


@_case
async def loose_riser(scene: Scene) -> Facts:
    return await _warns(scene, Cause.PCIE, Cause.SLOW, Cause.GPU_LOST, Cause.TRAFFIC)


@_case
async def dying_disk(scene: Scene) -> Facts:
    return await _warns(scene, Cause.BAD_DISK, Cause.STORAGE)


@_case
async def weak_power(scene: Scene) -> Facts:
    return await _warns(scene, Cause.POWER, Cause.SLOW, Cause.GPU_LOST)


@INCIDENTS.add(Goal.HOLD_BACK)
async def harmless_warnings(scene: Scene) -> Facts:
    machines = await scene.working(4)
    chatter(scene, machines)
    scene.later(10, lambda: chatter(scene, machines))
    return Facts()
