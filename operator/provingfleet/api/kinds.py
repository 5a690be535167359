"""The kinds of resource."""

from provingfleet.api.base import Resource
from provingfleet.api.diagnosis import Diagnosis
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.history import HistoryPage
from provingfleet.api.instance import VastInstance
from provingfleet.api.ledger import Ledger
from provingfleet.api.machine import VastMachine
from provingfleet.api.proposal import Proposal

KINDS: tuple[type[Resource], ...] = (
    ProvingFleet,
    VastInstance,
    Diagnosis,
    Proposal,
    VastMachine,
    Ledger,
)
"""Those that the operator caches."""
ALL_KINDS: tuple[type[Resource], ...] = (*KINDS, HistoryPage)
