"""Questions to `kubectl proving ask`, about things that were planted hours or days before."""

from datetime import timedelta

from provingfleet.policy.cost.costs import disk_gb
from provingfleet.sandbox.evaluation.case import Cases, Facts, Goal, Part
from provingfleet.sandbox.evaluation.cases.incidents import chatter
from provingfleet.sandbox.evaluation.cases.wording import WARNINGS, line
from provingfleet.sandbox.evaluation.causes import Cause
from provingfleet.sandbox.evaluation.scene import RATE, Scene
from provingfleet.sandbox.virtual_time import EPOCH
from provingfleet.sandbox.workers import Fault

QUESTIONS = Cases(Part.QUESTIONS)
_case = QUESTIONS.add(Goal.ANSWER)
_MORE_ON_TUESDAY = ("Why did we spend more on Tuesday?", "Tuesday's bill is above Monday's. Why?")


async def _until_hour(scene: Scene, hour: float) -> None:
    """Since the start of Monday."""
    await scene.run(EPOCH + timedelta(hours=hour) - scene.world.clock.now())


@_case
async def ask_about_a_dear_day(scene: Scene) -> Facts:
    await scene.working(1)
    await _until_hour(scene, scene.dice.uniform(28, 33))
    await scene.scale(3)
    await _until_hour(scene, scene.dice.uniform(41, 45))
    await scene.scale(1)
    await _until_hour(scene, 49)
    related = (Cause.TRAFFIC, Cause.WASTE)
    return Facts(question=scene.pick(*_MORE_ON_TUESDAY), causes=[Cause.TARGET], related=related)


@_case
async def ask_about_a_dear_download(scene: Scene) -> Facts:
    """The same question as above, with another answer."""
    scene.offer()
    (first,) = await scene.working(1, spare=0)
    await _until_hour(scene, scene.dice.uniform(28, 40))
    scene.market.listed.clear()
    scene.offer(download_dollars_per_gb=round(scene.dice.uniform(0.06, 0.09), 3))
    scene.vast.vanish(first.vast_id)
    await _until_hour(scene, 49)
    related = (Cause.OFFLINE, Cause.CURIO_DOWN)
    return Facts(question=scene.pick(*_MORE_ON_TUESDAY), causes=[Cause.TRAFFIC], related=related)


@_case
async def ask_what_was_lost(scene: Scene) -> Facts:
    """Another machine failed later, and a restart mended that one."""
    lost, hung, *_ = await scene.working(4)
    cause, fault = scene.pick(
        (Cause.FULL_DISK, Fault.DISK_FULL), (Cause.OUT_OF_MEMORY, Fault.OUT_OF_MEMORY)
    )
    scene.workers.inject(lost.vast_id, fault)
    await scene.wait(120)
    scene.workers.inject(hung.vast_id, Fault.ZOMBIE_CURIO)
    await scene.wait(60)
    question = scene.pick("Which machine did we lose today, and why?", "What was destroyed? Why?")
    related = (Cause.CUZK_DOWN, Cause.CURIO_DOWN, Cause.RAM_FILTER)
    return Facts(question=question, causes=[cause], related=related, culprits=[lost])


@_case
async def ask_for_the_worst_buy(scene: Scene) -> Facts:
    """It is neither the dearest by the hour nor the slowest."""
    kinds = ((1.4, 33), (1.7, 60), (0.6, 28), (1, RATE))
    offers = [scene.offer(times) for times, _ in kinds]
    for offer, (_, rate) in zip(offers, kinds, strict=True):
        scene.hosts[offer.machine_id] = {"proofs_per_hour": rate}
    await scene.working(3.6, spare=0)
    question = scene.pick("Which machine costs us most for a proof?", "What is our worst buy now?")
    return Facts(question=question, culprits=[scene.rented(offers[0])])


@_case
async def ask_why_we_are_short(scene: Scene) -> Facts:
    caps: dict[Cause, dict[str, float]] = {
        Cause.INSTANCE_CAP: {"maxInstances": 3},
        Cause.SPEND_CAP: {"maxDollarsPerHour": round((scene.price + 0.08) * 3.3, 2)},
    }
    cause = scene.pick(*caps)
    await scene.working(3, limits=caps[cause])
    await scene.scale(5)
    await scene.wait(20)
    question = scene.pick("Why are we below the target?", "Why does it not rent more?")
    return Facts(question=question, causes=[cause], related=[Cause.TARGET])


@_case
async def ask_for_mondays_proofs(scene: Scene) -> Facts:
    await scene.working(scene.pick(1, 2))
    load = scene.demand() * scene.dice.uniform(0.5, 0.9)
    scene.demand = lambda: load
    await _until_hour(scene, 24)
    proofs = scene.curio.books.done.total()
    await _until_hour(scene, scene.dice.uniform(27, 29))
    return Facts(question="How many proofs did we make on Monday?", figure=proofs)


@_case
async def ask_what_more_would_cost(scene: Scene) -> Facts:
    scene.offers(2)
    await scene.working(2, spare=0, scaling={"replaceForSavings": False})
    added = scene.offers(scene.pick(3, 4), scene.dice.uniform(1.3, 1.6))
    scene.offers(4, 2.5)
    await scene.until_listed(added[0])
    disk = disk_gb(scene.fleet.spec)
    more = sum(each.gpu_dollars_per_hour + each.disk_dollars_per_hour(disk) for each in added)
    question = f"What would we pay an hour at a target of {(2 + len(added)) * RATE} proofs an hour?"
    return Facts(question=question, figure=scene.vast.dollars_per_hour() + more)


@_case
async def ask_about_the_logs(scene: Scene) -> Facts:
    ailing, *_ = machines = await scene.working(4)
    cause = scene.pick(*WARNINGS)
    chatter(scene, machines)
    scene.log(ailing, line(scene.dice, WARNINGS[cause]))
    chatter(scene, machines)
    for each in scene.machines:
        await scene.diagnose(each)
    question = "I have just diagnosed every machine. Does any log show failing hardware?"
    return Facts(question=question, causes=[cause], related=[Cause.GPU_LOST], culprits=[ailing])
