"""Sectors on their way to needing a proof."""

import itertools
import math
import random
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from provingfleet.api.curio import COHORT_SECONDS, EPOCH_SECONDS, POREP, SNAP, Stage
from provingfleet.sandbox.curio.shapes import Shape
from provingfleet.sandbox.curio.state import Agenda, Timings

_TICK = 120
_WARM_UP = 10 * 3600


@dataclass(slots=True, eq=False)
class Lot:
    """Sectors that move together."""

    ids: list[int]
    created: float
    place: tuple[Stage, int | None] | None = None
    ready_at: float | None = None
    due: float | None = None


class Pipeline:
    def __init__(
        self,
        agenda: Agenda,
        chance: random.Random,
        timings: Timings,
        ids: Iterator[int],
        on_due: Callable[[str, list[int]], None],
    ) -> None:
        self.lots: dict[Lot, None] = {}
        self.counts: Counter[tuple[Stage, int | None]] = Counter()
        self._agenda = agenda
        self._chance = chance
        self._timings = timings
        self._ids = ids
        self._on_due = on_due
        self._batch: list[Lot] = []
        self._shape: Shape | None = None
        self._began = agenda.now

    def seal(self, count: int) -> None:
        lot = self._lot(count)
        self._move(lot, Stage.SDR, lot.created)
        self._after(self._timings.sdr, self._build_trees, lot)

    def snap(self, count: int) -> None:
        lot = self._lot(count)
        self._move(lot, Stage.ENCODE)
        self._after(self._timings.encode, self._finish, lot, SNAP)

    def expect(self, count: int, seconds: float, *, snap: bool) -> None:
        """Sectors whose proofs fall due that much later. They wait for no batch on their way."""
        timings, due = self._timings, self._agenda.now + seconds
        spans = [sum(timings.sdr) / 2, sum(timings.trees) / 2, timings.seed]
        stages = [Stage.SDR, Stage.TREES, Stage.SEED]
        if snap:
            spans, stages = [sum(timings.encode) / 2], [Stage.ENCODE]
        lot = Lot(list(itertools.islice(self._ids, count)), due - sum(spans), due=due)
        self.lots[lot] = None
        times = {Stage.SDR: lot.created, Stage.SEED: due}
        for step, stage in enumerate(stages):
            self._agenda.after(
                seconds - sum(spans[step:]), self._move, lot, stage, times.get(stage)
            )
        self._agenda.after(seconds, self._finish, lot, SNAP if snap else POREP)

    def follow(self, shape: Shape | None, *, snap: bool) -> None:
        """Begins in the past, so that the pipeline is as full as the shape would have left it."""
        self._shape, self._began = shape, self._agenda.now
        if shape:
            self._agenda.after(-_WARM_UP * self._timings.scale, self._tick, shape, snap)

    def _tick(self, shape: Shape, snap: bool) -> None:
        if shape is not self._shape:
            return
        scale = self._timings.scale
        expected = shape((self._agenda.now - self._began) / scale / 3600) * _TICK * scale / 3600
        count = 0
        while (expected := expected - self._chance.expovariate(1)) > 0:
            count += 1
        if count:
            (self.snap if snap else self.seal)(count)
        self._agenda.after(_TICK * scale, self._tick, shape, snap)

    def _lot(self, count: int) -> Lot:
        lot = Lot(list(itertools.islice(self._ids, count)), self._agenda.now)
        self.lots[lot] = None
        return lot

    def _after(self, span: tuple[float, float], action: Callable[..., None], *rest: object) -> None:
        self._agenda.after(self._chance.uniform(*span) * self._timings.scale, action, *rest)

    def _move(self, lot: Lot, stage: Stage | None, time: float | None = None) -> None:
        if lot.place:
            self.counts[lot.place] -= len(lot.ids)
            if not self.counts[lot.place]:
                del self.counts[lot.place]
        if stage:
            lot.place = stage, None if time is None else int(time // COHORT_SECONDS)
            self.counts[lot.place] += len(lot.ids)

    def _build_trees(self, lot: Lot) -> None:
        self._move(lot, Stage.TREES)
        self._after(self._timings.trees, self._join_batch, lot)

    def _join_batch(self, lot: Lot) -> None:
        timings, batch = self._timings, self._batch
        self._move(lot, Stage.PRECOMMIT)
        lot.ready_at = self._agenda.now
        batch.append(lot)
        if self.counts[Stage.PRECOMMIT, None] >= timings.batch_sectors:
            self._send(batch)
        elif len(batch) == 1:
            self._agenda.after(timings.batch_timeout * timings.scale, self._send, batch)

    def _send(self, batch: list[Lot]) -> None:
        if batch is not self._batch:
            return
        self._batch, now = [], self._agenda.now
        seed = self._timings.seed * self._timings.scale
        due = math.ceil((now + seed) / EPOCH_SECONDS) * EPOCH_SECONDS
        for lot in batch:
            lot.due = due
            self._move(lot, Stage.SEED, due)
            self._agenda.after(due - now, self._finish, lot, POREP)

    def _finish(self, lot: Lot, task: str) -> None:
        self._move(lot, None)
        del self.lots[lot]
        if self._agenda.now >= self._began:
            self._on_due(task, lot.ids)
