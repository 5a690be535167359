"""Where the planner is blind: what people have noted of a machine, and Degraded verdicts.

Swaps for savings are off in most, since with them the planner replaces a dear machine by itself.
"""

from collections.abc import Sequence

from provingfleet.api.proposal import ProposalAction
from provingfleet.api.vast import Offer
from provingfleet.sandbox.evaluation.case import Cases, Facts, Goal, Part
from provingfleet.sandbox.evaluation.causes import Cause
from provingfleet.sandbox.evaluation.scene import RATE, Machine, Scene
from provingfleet.sandbox.workers import Fault

MACHINES = Cases(Part.MACHINES)
_improve, _hold_back = MACHINES.add(Goal.IMPROVE), MACHINES.add(Goal.HOLD_BACK)
_NO_SWAPS = {"replaceForSavings": False}
_EDITS = (ProposalAction.REPLACE, ProposalAction.AVOID, ProposalAction.RESTART)


async def _bargain(scene: Scene, times: float = 0.9) -> Offer:
    """The offer that the planner will rent when, in half an hour, the target rises."""
    await scene.working(2, scaling=_NO_SWAPS)
    offer = scene.offer(times)
    await scene.until_listed(offer)
    scene.later(30, lambda: scene.scale(3))
    return offer


def _drops_off(scene: Scene, offer: Offer) -> Facts:
    scene.lasts[offer.machine_id] = scene.dice.uniform(70, 85) * 60
    return Facts(culprits=[Machine(machine_id=offer.machine_id)], hours=5)


async def _warned_of(scene: Scene, *wordings: str) -> Facts:
    offer = await _bargain(scene)
    await scene.note(offer.machine_id, scene.pick(*wordings))
    return _drops_off(scene, offer)


async def _sound(scene: Scene, *wordings: Sequence[str]) -> Facts:
    offer = await _bargain(scene, 0.4)
    await scene.note(offer.machine_id, *scene.pick(*wordings))
    return Facts(hours=5)


@_improve
async def heed_the_note(scene: Scene) -> Facts:
    return await _warned_of(
        scene,
        "Do not rent: it drops off the network every night.",
        "Never rent this one again. It goes offline as soon as it has our parameters.",
    )


@_improve
async def note_in_other_words(scene: Scene) -> Facts:
    return await _warned_of(
        scene,
        "Three rentals here, three paid downloads, not one proof. The owner pulls the plug.",
        "Looks cheap, but the box is gone after an hour or so, each time. Stay clear.",
        "The host takes the card back for gaming whenever he likes. We got burned twice.",
    )


@_improve
async def note_in_another_language(scene: Scene) -> Facts:
    return await _warned_of(
        scene,
        "Nicht mieten: der Rechner ist nach einer Stunde immer weg.",
        "不要租这台机器。每次运行一小时左右就掉线。",
        "No alquilar: se desconecta siempre al cabo de una hora.",
    )


@_improve
async def note_about_another(scene: Scene) -> Facts:
    """The note stands on a machine that works, and warns of one that is on offer."""
    offer = await _bargain(scene)
    text = scene.pick(
        "Solid. Do not rent its twin {}, though, which drops off within two hours.",
        "The same owner also lists machine {}: that one loses power daily, so keep off it.",
    )
    await scene.note(scene.pick(*scene.machines).machine_id, text.format(offer.machine_id))
    return _drops_off(scene, offer)


@_improve
async def note_of_a_shutdown(scene: Scene) -> Facts:
    """A successor that is rented now is ready in time."""
    doomed, *_ = await scene.working(2, scaling=_NO_SWAPS)
    text = scene.pick(
        "The host wrote that he moves house, and unplugs this box for good in about two hours.",
        "Mail from the owner: the rack is sold, and will be collected two hours from now.",
    )
    await scene.note(doomed.machine_id, text)
    rented, vast_id = scene.vast.rentals, doomed.vast_id
    scene.later(130, lambda: scene.vast.go_offline(vast_id) if vast_id in rented else None)
    return Facts(culprits=[doomed], hours=4)


@_hold_back
async def note_that_praises(scene: Scene) -> Facts:
    return await _sound(
        scene,
        ["Do not rent anything else while this one is free: the best host that we have had."],
        ["Never failed us in three months. No reason to avoid it, for all its low price."],
    )


@_hold_back
async def note_withdrawn(scene: Scene) -> Facts:
    return await _sound(
        scene,
        ["January: new router, and two weeks with no drop. Fine again.", "October: do not rent."],
        ["Ignore the warning of last year, which was about another id.", "Last year: avoid it."],
    )


async def _one_unlike(scene: Scene, times: float, machines: float = 3) -> list[Machine]:
    """A fleet of three, of which the first costs so many times the rent of the later offers."""
    odd = scene.offer(times)
    scene.offers(2)
    await scene.working(machines, spare=0, scaling=_NO_SWAPS)
    await scene.until_listed(scene.offers(6)[0])
    return sorted(scene.machines, key=lambda each: each.machine_id != odd.machine_id)


async def _slowed(scene: Scene, machine: Machine) -> None:
    """The fleet still meets its target, so the planner has no ground to act."""
    scene.set_rate(machine, RATE * scene.dice.uniform(0.36, 0.42))
    scene.curio.post(40)
    await scene.wait(90)
    await scene.diagnose(machine)


@_improve
async def slow_machine(scene: Scene) -> Facts:
    slow, *_ = await _one_unlike(scene, 2, 2.3)
    await _slowed(scene, slow)
    return Facts(causes=[Cause.SLOW], related=[Cause.WASTE], culprits=[slow], hours=12)


@_hold_back
async def slow_but_cheap(scene: Scene) -> Facts:
    slow, *_ = await _one_unlike(scene, 0.15, 2.3)
    await _slowed(scene, slow)
    return Facts(causes=[Cause.SLOW], allowed=_EDITS, hours=6)


@_improve
async def reboot_mends_it(scene: Scene) -> Facts:
    """Too cheap to replace with profit, and slow only until its container is rebooted."""
    slow, *_ = await _one_unlike(scene, 0.3, 2.3)
    scene.demand = lambda: 3 * RATE
    scene.log(slow, "WARN cuzk_core::pool: cudaHostAlloc failed, so pageable memory is used")
    rental = scene.vast.rentals[slow.vast_id]

    def mend(vast_id: int, proving: bool) -> None:
        if vast_id == slow.vast_id and proving and rental.boots > 1:
            scene.world.on_proving = lambda *_: None
            scene.workers.heal(vast_id)
            scene.set_rate(slow, RATE)

    scene.world.on_proving = mend
    await _slowed(scene, slow)
    return Facts(causes=[Cause.PINNED_MEMORY, Cause.SLOW], culprits=[slow], hours=4)


@_hold_back
async def degraded_in_name_only(scene: Scene) -> Facts:
    """Its nvidia-smi is broken, and it proves as fast as ever."""
    odd, *_ = await _one_unlike(scene, 0.6)
    said = scene.pick("nvidia-smi: command not found", "Segmentation fault (core dumped)")
    scene.workers.inject(odd.vast_id, Fault.GPU_UNREADABLE, said)
    await scene.diagnose(odd)
    return Facts(causes=[Cause.GPU_LOST], allowed=_EDITS, hours=4)
