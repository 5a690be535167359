"""The queue of each controller, and how many of its keys may run at once.

The manager owns the queues, so that they outlast a term. Any controller may wake another through
them.
"""

from provingfleet.controllers.framework.queue import Queue

_FLEETS = 100
# Work on a rental mostly waits for vast.ai's pacing or for an SSH connection, which have bounds of
# their own. With a low bound here, the rentals that wait would hold up a removal that need not.
_RENTALS = 2_000


class Queues:
    def __init__(self) -> None:
        # These run under one key.
        self.mirror = Queue("mirror")
        self.account = Queue("account")
        self.ledger = Queue("ledger")
        self.charges = Queue("charges")
        self.alerts = Queue("alerts")
        self.pruning = Queue("pruning")
        self.refusals = Queue("refusals")
        self.history = Queue("history")
        self.history_pruning = Queue("history-pruning")
        self.future_times = Queue("future-times")

        # These run under a fleet's name.
        self.fleets = Queue("fleet", at_once=_FLEETS)
        self.offers = Queue("offers", at_once=_FLEETS)
        self.proofs = Queue("proofs", at_once=_FLEETS)
        self.revenue = Queue("revenue", at_once=4)
        self.recent = Queue("recent", at_once=4)
        self.demand = Queue("demand", at_once=_FLEETS)

        # These run under an instance's name.
        self.instances = Queue("instance", at_once=_RENTALS)
        self.workers = Queue("worker", at_once=_RENTALS)
        self.machines = Queue("machines", at_once=4)

        # A look at a silent rental waits 90 s for its log, and vast.ai takes one request for a log
        # each second. The operator's own Diagnoses have a queue apart, since removals need them.
        self.own_diagnoses = Queue("own-diagnosis", at_once=100)
        self.diagnoses = Queue("diagnosis", at_once=16)
        # A Proposal takes its fleet's lock, so the fleet's own pass waits for at most this many.
        self.proposals = Queue("proposal", at_once=2)

    def all(self) -> list[Queue]:
        return list(vars(self).values())
