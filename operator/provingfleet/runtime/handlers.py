"""Every kopf handler of the operator. `provingfleet run` hosts them, and so does this command:

    kopf run --standalone -n NAMESPACE -m provingfleet.runtime.handlers

An event handler only puts the object in the store, which queues the controllers that care. There
are no change handlers or timers, because kopf would write annotations and finalizers for those.
The Ledger has no handler: only the leader writes it, and a watch that is refused would end kopf.
"""

from typing import Any

import kopf

from provingfleet.api.base import GROUP, VERSION
from provingfleet.api.diagnosis import Diagnosis
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.api.machine import VastMachine
from provingfleet.api.proposal import Proposal
from provingfleet.runtime.process import Process, exit_on_failure, kopf_namespace
from provingfleet.runtime.watches import take_event
from provingfleet.runtime.webhook import SCALE, review_edit, witness_scale, witness_write


@kopf.on.startup()
async def start(*, settings: kopf.OperatorSettings, memo: Any, **_: Any) -> None:
    async with exit_on_failure():
        if "process" not in memo:  # `provingfleet run` brings its own.
            memo.process = await Process.open(kopf_namespace())
        await memo.process.start(settings)


@kopf.on.cleanup()
async def stop(*, memo: Any, **_: Any) -> None:
    async with exit_on_failure():
        await memo.process.stop()


@kopf.on.login()
async def login(*, memo: Any, **_: Any) -> Any:
    return memo.process.watches.login()


@kopf.on.probe()
async def healthy(*, memo: Any, **_: Any) -> bool:
    if not memo.process.healthy():
        raise kopf.PermanentError("A reconcile, the watches or the election is stuck.")
    return True


@kopf.on.probe()
async def ready(*, memo: Any, **_: Any) -> Any:
    return memo.process.ready()


@kopf.on.event(GROUP, VERSION, ProvingFleet.plural)
async def fleet_changed(*, event: kopf.RawEvent, memo: Any, **_: Any) -> None:
    take_event(memo.process.store, ProvingFleet, event)


@kopf.on.event(GROUP, VERSION, VastInstance.plural)
async def instance_changed(*, event: kopf.RawEvent, memo: Any, **_: Any) -> None:
    take_event(memo.process.store, VastInstance, event)


@kopf.on.event(GROUP, VERSION, VastMachine.plural)
async def machine_changed(*, event: kopf.RawEvent, memo: Any, **_: Any) -> None:
    take_event(memo.process.store, VastMachine, event)


@kopf.on.event(GROUP, VERSION, Diagnosis.plural)
async def diagnosis_changed(*, event: kopf.RawEvent, memo: Any, **_: Any) -> None:
    take_event(memo.process.store, Diagnosis, event)


@kopf.on.event(GROUP, VERSION, Proposal.plural)
async def proposal_changed(*, event: kopf.RawEvent, memo: Any, **_: Any) -> None:
    take_event(memo.process.store, Proposal, event)


@kopf.on.validate(GROUP, VERSION, VastInstance.plural)
async def admit(*, memo: Any, warnings: list[str], **kwargs: Any) -> None:
    response = await review_edit(memo.process.review, kwargs["old"], kwargs["new"])
    await witness_write(memo, VastInstance, kwargs, response.refusal)
    if response.warning:
        warnings.append(response.warning)
    if response.refusal:
        raise kopf.AdmissionError(str(response.refusal), code=response.refusal.code)


@kopf.on.validate(GROUP, VERSION, ProvingFleet.plural)
async def fleet_written(*, memo: Any, **kwargs: Any) -> None:
    await witness_write(memo, ProvingFleet, kwargs)


@kopf.on.validate(GROUP, VERSION, ProvingFleet.plural, subresource=SCALE)
async def fleet_scaled(*, memo: Any, **kwargs: Any) -> None:
    await witness_scale(memo, kwargs)


@kopf.on.validate(GROUP, VERSION, Proposal.plural)
async def proposal_written(*, memo: Any, **kwargs: Any) -> None:
    await witness_write(memo, Proposal, kwargs)
