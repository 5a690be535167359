"""Finds out who is behind each write, for the history."""

from collections import deque
from dataclasses import dataclass, replace

from provingfleet.api.base import Resource
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.history import RecordKind
from provingfleet.api.instance import VastInstance
from provingfleet.clients.clock import Clock
from provingfleet.controllers.history.writer import History
from provingfleet.controllers.options import Options
from provingfleet.policy.admission import Refusal
from provingfleet.policy.history import authors
from provingfleet.policy.history.record import OPERATOR, digest, record
from provingfleet.policy.instance.edits import Edit

_REMEMBERED = 1024


@dataclass(kw_only=True)
class Authors:
    options: Options
    clock: Clock
    history: History

    def __post_init__(self) -> None:
        self._own: deque[tuple[str | None, int | None]] = deque(maxlen=_REMEMBERED)

    def wrote(self, instance: VastInstance) -> None:
        """We made this generation of the instance, so its signature is no mere claim."""
        self._own.append((instance.metadata.uid, instance.metadata.generation))

    def attribute(self, edit: Edit, fleet: ProvingFleet | None) -> Edit:
        """The edit with who asked for it and why, as far as its instance tells."""
        instance, last = edit.instance, edit.instance.status.grant
        generation = instance.metadata.generation
        if fleet and fleet.deleting:
            return replace(edit, by=OPERATOR, why="its fleet was deleted")
        if last and last.generation == generation and not last.void:
            return replace(edit, by=OPERATOR, why="its spec still asks for it")
        if signed := authors.signature_of(instance, generation):
            own = (instance.metadata.uid, generation) in self._own
            return replace(edit, by=signed.by, why=signed.why, claimed=not own)
        return edit

    async def witness(
        self, old: Resource | None, new: Resource | None, user: str, refusal: Refusal | None
    ) -> None:
        """Record the user of a write that the webhook has answered, and that is no dry run."""
        obj, now = new or old, self.clock.now()
        if obj is None or (user == self.options.username and refusal is None):
            return
        if refusal is None:
            await self.history.tell(authors.requests(old, new, user, now))
            return
        # A client that tries again, as GitOps tools do without end, is recorded once an hour.
        key = digest(RecordKind.REFUSAL, obj.name, user, refusal.rule, f"{now:%F %H}")
        why = f"{_asked(old, new)}: {refusal}"
        fields = {"key": key, "by": user, "reason": refusal.rule, "why": why}
        await self.history.tell([record(RecordKind.REFUSAL, obj, "", now, **fields)])


def _asked(old: Resource | None, new: Resource | None) -> str:
    if old is None or new is None:
        return "Create" if new else "Delete"
    if isinstance(old, VastInstance) and isinstance(new, VastInstance):
        return "Edit" if old.spec.state == new.spec.state else f"Set to {new.spec.state}"
    return "Edit"
