"""HistoryPage: the lasting records of one UTC day."""

import re
from datetime import date
from enum import StrEnum

from pydantic import Field

from provingfleet.api.base import AGE, Column, Model, Resource, Time
from provingfleet.api.grant import Choice

RECORDS_A_PAGE = 100
MAX_WHY = 400
MAX_USER = 253
MAX_WORD = 64

_PAGE_NAME = re.compile(r"(\d{4}-\d\d-\d\d)-(\d{1,3})")


class RecordKind(StrEnum):
    """What a record tells. The CRD takes any word, so a kind is added here alone."""

    LAUNCH = "Launch"
    RESUME = "Resume"
    STOP = "Stop"
    DESTROY = "Destroy"
    RESTART = "Restart"
    REBOOT = "Reboot"
    RECONFIGURE = "Reconfigure"
    REBID = "Rebid"
    INTERRUPT = "Interrupt"
    RETURN = "Return"
    END = "End"
    NOT_RENTED = "NotRented"
    ADOPT = "Adopt"
    RELEASE = "Release"
    REFUSAL = "Refusal"
    VERDICT = "Verdict"
    PROPOSAL = "Proposal"
    APPROVAL = "Approval"
    HALT = "Halt"
    UNHALT = "Unhalt"
    STALLED = "Stalled"
    CREATE_FLEET = "CreateFleet"
    EDIT_FLEET = "EditFleet"
    DELETE_FLEET = "DeleteFleet"
    PROOFS = "Proofs"
    REQUEST = "Request"
    GAP = "Gap"


class Record(Model):
    """One thing that happened."""

    key: str = Field(max_length=MAX_WORD)
    """The same whenever this event is derived again, so that it is stored once."""
    at: Time
    """When it happened."""
    kind: str = Field(max_length=MAX_WORD)
    """What happened, such as Launch, Destroy, Refusal or Halt."""
    fleet: str | None = Field(default=None, max_length=MAX_WORD)
    """The fleet."""
    instance: str | None = Field(default=None, max_length=MAX_WORD)
    """The VastInstance."""
    vast_id: int | None = None
    """The rental."""
    by: str | None = Field(default=None, max_length=MAX_USER)
    """The Kubernetes user, or else planner, advisor, operator or plugin. Absent: not known."""
    claimed: bool | None = None
    """`by` is only what an annotation says, which anyone who may edit the object can write."""
    request: str | None = Field(default=None, max_length=MAX_WORD)
    """Names the write that led to it. The record of kind Request for that write has the user."""
    reason: str | None = Field(default=None, max_length=MAX_WORD)
    """Why, as one constant word: a removal's reason, a refusal's rule, or a verdict."""
    why: str | None = Field(default=None, max_length=MAX_WHY)
    """Why, in words. Some of them may be a host's or a model's."""
    machine_id: int | None = None
    """vast.ai's id of the physical machine."""
    gpu: str | None = Field(default=None, max_length=MAX_WORD)
    """The GPUs, such as `2x RTX 4090`."""
    dollars_per_hour: float | None = None
    """The price of a launch."""
    bid: float | None = None
    """What an interruptible rental bids for its GPUs, in dollars an hour."""
    interruptions: int | None = None
    """In the End of a bid, how often it was interrupted."""
    choice: Choice | None = None
    """How a launch's offer ranked."""
    since: Time | None = None
    """In an End, when the rental began. In a Return, when the interruption did."""
    proofs: int | None = None
    """In an End, all that the rental proved. In a Proofs, what it proved on that UTC day."""
    busy_hours: float | None = None
    """The time that the day's proofs take at the machine's full rate."""


class PageSpec(Model):
    """The records. The operator adds to them, and never changes one."""

    records: list[Record] = Field(default=[], max_length=RECORDS_A_PAGE)
    """In the order in which they were stored."""


class HistoryPage(Resource):
    """Up to 100 records of one UTC day. Read them with `kubectl proving history`."""

    kind = "HistoryPage"
    plural = "historypages"
    columns = (Column("First", ".spec.records[0].at"), AGE)

    spec: PageSpec


def page_name(day: date, number: int) -> str:
    """A day's pages are numbered from 0, and each is full before the next is begun."""
    return f"{day.isoformat()}-{number}"


def day_of_page(name: str) -> date | None:
    """None if the operator gives no page such a name."""
    match = _PAGE_NAME.fullmatch(name)
    try:
        return date.fromisoformat(match[1]) if match else None
    except ValueError:
        return None
