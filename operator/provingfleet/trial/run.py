"""A trial from its create to its charges. However the checks end, the rental is destroyed."""

import asyncio
from collections.abc import Callable
from datetime import timedelta

from provingfleet.api.vast import RentalRequest
from provingfleet.clients.clock import Clock
from provingfleet.clients.ssh import Shell
from provingfleet.clients.vast import AuthError, OfferGoneError, VastError
from provingfleet.clients.workers import onstart
from provingfleet.trial import judging
from provingfleet.trial.backend import Backend
from provingfleet.trial.checks import Checks
from provingfleet.trial.custody import Custody, WithdrawnError
from provingfleet.trial.gateway_key import GatewayKey, SshGatewayKey
from provingfleet.trial.guest import Guest
from provingfleet.trial.results import (
    Check,
    Finding,
    Record,
    Verdict,
    failed,
    not_checked,
    passed,
)
from provingfleet.trial.state import Plan, State
from provingfleet.trial.vast import TrialVast
from provingfleet.trial.waiting import attempts

_INTERRUPTED = "the trial was interrupted"
_WATCH_SECONDS = 5
_CHARGES = timedelta(minutes=3)
_DAY = timedelta(days=1)


async def run_trial(
    plan: Plan,
    vast: TrialVast,
    shell_for: Callable[[str], Shell],
    clock: Clock,
    show: Callable[[str], None],
    interrupted: asyncio.Event,
    key_for: Callable[[str], GatewayKey] = SshGatewayKey,
) -> Record:
    """`shell_for` and `key_for` take a private key. To end the trial early, set `interrupted`."""
    state, guest = State(plan, clock, show), Guest(shell_for)
    record = state.record
    request = RentalRequest(
        offer_id=plan.choice.offer.id,
        label=plan.label,
        image=plan.spec.worker.image,
        disk_gb=plan.choice.disk_gb,
        onstart=onstart(guest.onstart_key.public, plan.spec.disruption.stop_without_operator_after),
        image_login=plan.image_login,
    )
    custody = Custody(vast, clock, request, state.tell)
    try:
        record.vast_id = await custody.rent(interrupted.is_set)
        state.note(Check.CREATE, passed(f"rental {record.vast_id}, labelled {plan.label}"))
        backend = Backend(vast, guest, record.vast_id, key_for)
        await _watch(Checks(state, vast, guest, backend, record.vast_id), state, interrupted)
    except WithdrawnError:
        record.ended_early = _INTERRUPTED
    except VastError as error:
        # The caller goes on to another offer, which it may only if this one has cost nothing.
        if isinstance(error, OfferGoneError) and not custody.may_bill:
            record.offer_gone, record.ended_early = True, "someone else rented the offer first"
            return record
        state.note(Check.CREATE, failed(str(error)))
        record.ended_early = "the create failed"
    except Exception as error:  # A fault of ours still gets its destroy and its report.
        record.ended_early = "the trial itself failed"
        state.tell(f"The trial itself failed: {error!r}")
        state.keep_log("trial", repr(error))
    finally:
        if custody.may_bill:
            why = f"Ending early: {record.ended_early}. " if record.ended_early else ""
            state.tell(f"{why}Destroying the rental. Please wait.")
            state.note(Check.DESTROY, await custody.release())
        record.may_still_bill = custody.may_bill
    if record.vast_id:
        record.most_dollars = state.most_dollars
        if not record.may_still_bill:
            state.note(Check.CHARGES, await _charges(state, vast, interrupted))
    for check in plan.checks:
        if check not in record.findings:
            state.note(check, not_checked(record.ended_early or "what it needs has failed"))
    return record


async def _watch(checks: Checks, state: State, interrupted: asyncio.Event) -> None:
    """Run the checks until they end, the user does, or the money does."""
    work = asyncio.create_task(checks.run())
    signal = asyncio.create_task(interrupted.wait())
    try:
        while not work.done():
            if interrupted.is_set():
                state.record.ended_early = _INTERRUPTED
                return
            if (left := state.seconds_left) < 1:
                state.record.ended_early = "the trial has reached --max-dollars"
                return
            pause = min(left, _WATCH_SECONDS)
            await asyncio.wait((work, signal), timeout=pause, return_when=asyncio.FIRST_COMPLETED)
        work.result()
    finally:
        work.cancel()
        signal.cancel()
        await asyncio.wait((work, signal))


async def _charges(state: State, vast: TrialVast, interrupted: asyncio.Event) -> Finding:
    """They trail the rental by about a minute."""
    finding, record = not_checked(_INTERRUPTED), state.record
    async for _ in attempts(_CHARGES):
        if interrupted.is_set():
            return not_checked(_INTERRUPTED)
        try:
            charges = await vast.charges(state.began - _DAY, state.clock.now() + _DAY)
        except AuthError as error:
            return not_checked(f"the key may lack the scope billing_read: {error}")
        except VastError as error:
            finding = not_checked(f"vast.ai: {error}")
            continue
        ours = next((each for each in charges if each.vast_id == record.vast_id), None)
        finding = judging.charges(ours, state.least_dollars, record.most_dollars)
        if finding.verdict == Verdict.PASS:
            break
    return finding
