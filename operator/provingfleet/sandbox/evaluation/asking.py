"""Puts a question as `kubectl proving ask` does, for a person who has vast.ai's key."""

from collections.abc import Sequence
from contextlib import aclosing
from datetime import timedelta

from provingfleet.advisor import AdvisorSettings, Ending, Run
from provingfleet.advisor.asking import Inquiry
from provingfleet.advisor.lookups import Sources
from provingfleet.api.units import format_duration
from provingfleet.api.vast import Charge
from provingfleet.clients.llm import LlmError
from provingfleet.clients.vast import VastClient
from provingfleet.policy.cost.bill import Period
from provingfleet.sandbox.evaluation.scene import Scene
from provingfleet.sandbox.evaluation.stand_ins import TimelessModel


async def ask(scene: Scene, model: TimelessModel, settings: AdvisorSettings, question: str) -> Run:
    """The run's message is the answer, or what went wrong."""
    clock, transport = scene.world.clock, scene.vast.transport()

    async def charges(period: Period) -> Sequence[Charge]:
        client = VastClient(scene.vast.URL, lambda: scene.api_key, clock, transport=transport)
        async with aclosing(client):
            return await client.charges(period.start, period.end - timedelta(seconds=1))

    sources = Sources(
        cluster=scene.cluster, clock=clock, history_pages=True, logs=True, charges=charges
    )
    inquiry = Inquiry(model, sources, settings)
    try:
        answer = await inquiry.ask(question)
        ending = Ending.FINISHED if answer.finished else Ending.OUT_OF_ROUNDS
        message = answer.text.strip()
    except LlmError as error:
        ending, message = Ending.MODEL_ERROR, str(error)
    except TimeoutError:
        ending, message = Ending.OUT_OF_TIME, f"no answer in {format_duration(settings.timeout)}"
    errors = sum(bool(each.error) for each in inquiry.answer.calls)
    return Run(ending, message, errors=errors, tokens={"all": model.tokens})
