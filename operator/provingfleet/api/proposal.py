"""Proposal: one action of the advisor, its reasoning, and admission's answer."""

from datetime import datetime, timedelta
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field

from provingfleet.api.alerts import Severity
from provingfleet.api.base import (
    AGE,
    Column,
    Model,
    Name,
    Resource,
    Rule,
    Time,
    immutable,
    short_name,
)
from provingfleet.api.diagnosis import Verdict
from provingfleet.api.grant import Priority, Reason
from provingfleet.api.tuning import Tuning
from provingfleet.api.units import Duration, cel_duration, format_duration

MAX_HOLD = timedelta(hours=3)
MAX_LIFE = timedelta(hours=24)
MAX_TUNING_LIFE = timedelta(days=7)
MAX_WHY = 1000
MAX_TEXT = 500
MAX_QUOTE = 300
MAX_QUOTES = 5
MAX_MODEL = 200

CheckedReason = Literal[
    Reason.UNHEALTHY, Reason.SURPLUS, Reason.REPLACED, Reason.OVER_LIMIT, Reason.INACTIVE
]
"""The reasons that admission verifies, which is all but Override."""


class ProposalAction(StrEnum):
    LAUNCH = "Launch"
    REPLACE = "Replace"
    RESTART = "Restart"
    STOP = "Stop"
    RESUME = "Resume"
    DESTROY = "Destroy"
    NOTE = "Note"
    AVOID = "Avoid"
    ALERT = "Alert"
    TUNE = "Tune"
    EXPLAIN = "Explain"


class Outcome(StrEnum):
    APPLYING = "Applying"
    APPLIED = "Applied"
    SUGGESTED = "Suggested"
    REFUSED = "Refused"
    EXPIRED = "Expired"
    STALE = "Stale"


def _needs(field: str, *actions: str) -> Rule:
    return Rule(
        f"!(self.action in {list(actions)}) || has(self.{field})",
        f"{field} is required for {', '.join(actions)}",
        f".{field}",
    )


class Target(Model):
    """A VastInstance as it was when the Proposal was made."""

    name: Name
    """Its name."""
    uid: str = Field(min_length=1, max_length=64)
    """Its UID."""
    generation: int = Field(ge=1)
    """The generation of its spec. A later edit makes the Proposal Stale."""


class CheckedQuote(Model):
    """Words that were found in a Diagnosis's evidence."""

    source: str = Field(max_length=64)
    """The part of the evidence that holds them."""
    text: str = Field(max_length=MAX_QUOTE)
    """The words."""


class Reading(Model):
    """A second opinion on a Diagnosis, from a model with no tools. Admission ignores it."""

    diagnosis: str = Field(max_length=253)
    """The Diagnosis."""
    verdict: Verdict
    """The model's own opinion."""
    summary: str = Field(max_length=MAX_TEXT)
    """Its explanation."""
    quotes: list[CheckedQuote] = Field(default=[], max_length=MAX_QUOTES)
    """Those of its quotes that the evidence holds."""
    dropped_quotes: int = Field(default=0, ge=0)
    """How many of its quotes the evidence does not hold."""


class Explanation(Model):
    """What an Explain says beside the cause. The operator adds what it has done."""

    alerts: list[Annotated[str, Field(max_length=64)]] = Field(default=[], max_length=5)
    """The names of the alerts that it follows. With none, it reports what no alert covers."""
    instance: Name | None = None
    """The VastInstance that is at fault."""
    quotes: list[CheckedQuote] = Field(default=[], max_length=MAX_QUOTES)
    """The evidence. The advisor has found each quote in what the model was shown."""
    dropped_quotes: int = Field(default=0, ge=0)
    """How many of the model's quotes the evidence does not hold."""
    advice: str = Field(min_length=1, max_length=MAX_TEXT)
    """What a person should do."""


class ProposalSpec(Model):
    """One action. Only `approved` may change."""

    rules = (
        _needs("target", "Replace", "Restart", "Stop", "Resume", "Destroy"),
        _needs("reason", "Stop", "Destroy"),
        Rule(
            "(self.action == 'Tune') == has(self.tuning)",
            "tuning is required for Tune, and for no other action",
            ".tuning",
        ),
        *immutable("tuning", "only approved may change"),
        _needs("machineId", "Note", "Avoid"),
        _needs("text", "Note", "Alert"),
        _needs("explanation", "Explain"),
        *immutable("severity explanation", "only approved may change"),
        Rule(
            f"!has(self.hold) || {cel_duration('self.hold')}"
            f" <= duration('{format_duration(MAX_HOLD)}')",
            f"must be {format_duration(MAX_HOLD)} or less",
            ".hold",
        ),
        Rule(
            f"{cel_duration('self.expiresAfter')} >= duration('1s')"
            f" && {cel_duration('self.expiresAfter')} <= duration(self.action == 'Tune'"
            f" ? '{format_duration(MAX_TUNING_LIFE)}' : '{format_duration(MAX_LIFE)}')",
            f"must be from 1s to {format_duration(MAX_LIFE)},"
            f" or to {format_duration(MAX_TUNING_LIFE)} for Tune",
            ".expiresAfter",
        ),
        *immutable(
            "fleet action why target offerId priority reason reboot hold machineId text reading"
            " expiresAfter model",
            "only approved may change",
        ),
    )

    fleet: Name
    """The fleet whose `advisor.mode` decides between a dry run and an edit."""
    action: ProposalAction
    """What to do."""
    why: str = Field(min_length=1, max_length=MAX_WHY)
    """The model's reasoning."""
    approved: bool = False
    """Apply it, also in Suggest. Setting this needs the RBAC verb `approve`."""
    target: Target | None = None
    """The VastInstance to replace, restart, stop, resume or destroy."""
    offer_id: int | None = Field(default=None, ge=1)
    """The offer that a launch or replacement rents. Absent: the best one."""
    priority: Priority = Priority.NORMAL
    """The priority of a launch. Emergency needs the fleet's Emergency condition."""
    reason: CheckedReason | None = None
    """The reason for a stop or destroy, which admission checks. It cannot be Override."""
    reboot: bool = False
    """Makes a restart reboot the container, and not only the daemons."""
    hold: Duration | None = None
    """How long the planner leaves the edit alone: 3h at most."""
    machine_id: int | None = Field(default=None, ge=1)
    """The machine to note or avoid."""
    text: str | None = Field(default=None, min_length=1, max_length=MAX_TEXT)
    """The note, the alert, or the cause that an Explain gives."""
    severity: Severity | None = None
    """Of an alert, or of an Explain that follows none. Absent: Warning."""
    explanation: Explanation | None = None
    """The rest of an Explain."""
    reading: Reading | None = None
    """The second opinion on the target's Diagnosis."""
    tuning: Tuning | None = None
    """The change to the fleet's spec that a Tune asks a person to make."""
    expires_after: Duration = timedelta(hours=1)
    """How long after its creation it may still be applied: 24h at most, or 7d for a Tune."""
    model: str | None = Field(default=None, max_length=MAX_MODEL)
    """The model that proposed it."""


class ProposalStatus(Model):
    """What became of it. Only the operator writes it."""

    outcome: Outcome | None = None
    """Applying, Applied, Suggested (it waits for approval), Refused, Expired or Stale."""
    code: int | None = None
    """The code of a refusal, such as 428."""
    rule: str | None = None
    """The rule that refused it, such as DiagnosisRequired."""
    message: str | None = None
    """What was done, or why not."""
    instance: str | None = None
    """The VastInstance that was made or edited."""
    target: str | None = None
    """What it is about, for display."""
    flags: list[str] | None = None
    """The risks of a Tune, such as RaisedCap or LooserTrust, which its approver must accept."""
    decided_at: Time | None = None
    """When the outcome was set."""
    observed_generation: int | None = None
    """The generation that the outcome is for. Approval makes a new one, which is checked again."""


class Proposal(Resource):
    """One action of the advisor. The operator writes it as a spec edit, through admission."""

    kind = "Proposal"
    plural = "proposals"
    short_names = ("prop",)
    rules = (short_name(63, "a VastInstance may be named after it"),)
    columns = (
        Column("Fleet", ".spec.fleet", wide=True),
        Column("Action", ".spec.action"),
        Column("Target", ".status.target"),
        Column("Outcome", ".status.outcome"),
        Column("Rule", ".status.rule"),
        AGE,
        Column("Why", ".spec.why"),
        Column("Model", ".spec.model", wide=True),
        Column("Message", ".status.message", wide=True),
    )

    spec: ProposalSpec
    status: ProposalStatus = ProposalStatus()

    @property
    def open(self) -> bool:
        """Whether it may still be applied."""
        return self.status.outcome in (None, Outcome.APPLYING, Outcome.SUGGESTED)

    def expired(self, now: datetime) -> bool:
        created = self.metadata.creation_timestamp
        return created is not None and now >= created + self.spec.expires_after
