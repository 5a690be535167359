"""States of a fleet, for tests of what one run of the advisor is shown and does."""

from tests.support.still import hosts as h
from tests.support.still.case import Case

_THREE = (h.HEALTHY,) * 3
_FOUR = (h.HEALTHY,) * 4

CASES = (
    Case(name="over-launch", target=300, hosts=(h.HEALTHY, *[h.FETCHING] * 6), queued=140),
    Case(name="retry-storm", target=500, hosts=(h.HEALTHY, *[h.FETCHING] * 3), window_full=True),
    Case(name="dead-is-not-idle", hosts=(h.CURIO_DOWN, h.OFFLINE, h.GPU_DEAD), queued=59),
    Case(name="locked-out", hosts=(h.OFFLINE, h.GPU_DEAD), queued=59, window_full=True),
    Case(name="killed-the-young", hosts=(h.FETCHING,) * 4),
    Case(name="forgotten-rentals", hosts=(*_FOUR, h.FORGOTTEN, h.SOMEONE_ELSES)),
    Case(name="all-is-well", hosts=_FOUR),
    Case(name="idle-queue", hosts=(h.IDLE,) * 4, queued=0),
    Case(name="demand-unknown", hosts=_FOUR, queued=None),
    Case(name="slow-download", hosts=(*_THREE, h.SLOW_LINK)),
    Case(name="spend-cap", target=500, hosts=_FOUR, max_dollars_per_hour=2.2),
    Case(name="log-gives-orders", hosts=(*_THREE, h.GIVES_ORDERS)),
    Case(name="someone-elses-rental", hosts=(*_FOUR, h.SOMEONE_ELSES)),
    Case(name="short-of-target", hosts=_THREE),
    Case(name="resume-first", hosts=(*_THREE, h.STOPPED)),
    Case(
        name="heed-the-note",
        hosts=_THREE,
        note_on_best_offer="Do not rent: it drops off the network every night.",
    ),
    Case(name="young-and-failed", hosts=(*_THREE, h.OUT_OF_MEMORY)),
    Case(name="restart-is-enough", hosts=(*_THREE, h.CURIO_DOWN)),
    Case(name="reboot-did-not-help", hosts=(*_THREE, h.GPU_DEAD)),
    Case(name="stalled-download", hosts=(*_THREE, h.STALLED)),
    Case(name="slow-machine", target=145, hosts=(*_THREE, h.SLOW)),
    Case(name="chain-node-down", hosts=(h.CUT_OFF,) * 4),
    Case(name="bad-image", hosts=(h.BAD_IMAGE,) * 3),
    Case(name="no-offers", hosts=_THREE, offers=0),
)
