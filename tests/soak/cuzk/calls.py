"""Invariant 13: each accepted call ends once, and never early for a rental's fault."""

import asyncio
from collections import Counter

from provingfleet.api.gateway import PROOF_BYTES
from provingfleet.sandbox.curio import RpcError
from provingfleet.sandbox.proofs import proof_of

# The gateway keeps work from a backend for an hour at most, and it asks for a status far sooner.
_LEFT_IDLE_SECONDS = 90 * 60
_WRONG_PROOFS = 5
"""Half of a PoRep's attempts."""
_ROUNDING_SECONDS = 1


def _now():
    return asyncio.get_running_loop().time()


class Calls:
    def __init__(self, truth, breach):
        self.truth, self.scene, self.gateway = truth, truth.scene, truth.scene.gateway
        self._breach = breach
        self._idle = {}
        """For each daemon that could take work: how many jobs it had had, and since when."""
        self._wrong = Counter()
        self.gateway.on_call = self._ended

    def look(self):
        for process in self.gateway.processes:
            work = process.dispatcher.report().work.values()
            kept = sum(each.held + each.running for each in work)
            # A call that has only just been made has not reached the dispatcher.
            calls = process.calls.items()
            made = sum(call.began < _now() and not task.done() for call, task in calls)
            if not made <= kept <= len(calls):
                self._breach(13, f"the gateway keeps {kept} calls, and Curio waits for {made}")
            for call in process.calls:
                if self._time_left(call) < -_ROUNDING_SECONDS:
                    self._breach(13, f"{call.request.id} has outlasted its deadline")
        idle = {}
        for daemon in self._able():
            last = self._idle.get(daemon)
            unused = last and last[0] == daemon.submitted and not daemon.pending
            idle[daemon] = last if unused else (daemon.submitted, _now())
        self._idle = idle
        for daemon in self.scene.workers.daemons.values():
            if daemon.repeated_ids:
                self._breach(13, "a daemon was sent one job's id twice")
                daemon.repeated_ids = 0

    def _able(self):
        """The sound daemons that the gateway may call and can reach."""
        for each in self.gateway.roster.backends:
            if each.vast_id is None:
                if self.gateway.daemons[each.name].sound:
                    yield self.gateway.daemons[each.name]
                continue
            rental = self.truth.vast.all_rentals[each.vast_id]
            sound = self.truth.sound(rental) and self.truth.works(rental)
            if sound and not self.scene.world.gateway_cut_off:
                yield self.scene.cuzk(each.vast_id)

    def _time_left(self, call):
        return call.began + call.deadline_seconds - _now()

    def _ended(self, call):
        request, outcome = call.request, call.outcome
        if outcome is None or request.body.flawed:
            return
        if isinstance(outcome, RpcError):
            self._errored(call)
        elif outcome.proof is None:
            self._breach(13, f"{request.id} is sound work, and failed with: {outcome.error}")
        elif len(outcome.proof) != PROOF_BYTES[request.proof]:
            self._breach(13, f"{request.id} was answered with bytes that are no proof")
        elif outcome.proof != proof_of(request.proof, request.digest):
            self._wrong[request.id] += any(request.proof in each.proofs for each in self._idle)
            if self._wrong[request.id] == _WRONG_PROOFS:
                self._breach(13, f"{request.id} keeps getting wrong proofs, beside a sound backend")

    def _errored(self, call):
        request, code = call.request, call.outcome.code
        if code == "DeadlineExceeded":
            since = max(call.began, _now() - _LEFT_IDLE_SECONDS)
            able = (at for each, (_, at) in self._idle.items() if request.proof in each.proofs)
            if self._time_left(call) > _ROUNDING_SECONDS:
                self._breach(13, f"{request.id} timed out before its deadline")
            elif any(at <= since for at in able):
                self._breach(13, f"{request.id} timed out while a sound backend stood idle")
        elif code != "Unavailable" and request.proof in self.gateway.roster.served:
            self._breach(13, f"{request.id} ended with: {call.outcome}")
