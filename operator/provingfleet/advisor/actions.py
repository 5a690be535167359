"""All that the model may ask for. Its tool schemas are generated from these classes."""

from collections.abc import Iterable
from datetime import timedelta
from functools import cache
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from provingfleet.api.alerts import Severity
from provingfleet.api.grant import Priority
from provingfleet.api.proposal import MAX_HOLD, MAX_QUOTE, MAX_TEXT, CheckedReason, ProposalAction
from provingfleet.api.text import one_line


def _not_blank(text: str) -> str:
    if not (text := one_line(text, MAX_TEXT)):
        raise ValueError("must not be blank")
    return text


FreeText = Annotated[str, Field(max_length=MAX_TEXT), AfterValidator(_not_blank)]
InstanceName = Annotated[str, Field(max_length=63)]
Id = Annotated[int, Field(ge=1, le=10**12)]
Urgency = Literal[Severity.INFO, Severity.WARNING, Severity.CRITICAL]
HoldMinutes = Annotated[int, Field(ge=0, le=MAX_HOLD // timedelta(minutes=1))]


class ActionError(Exception):
    """A call that was not carried out. The message goes back to the model."""


class ModelOutput(BaseModel):
    """JSON that the model wrote. It is validated strictly, with no type conversion."""

    model_config = ConfigDict(
        extra="forbid", strict=True, frozen=True, use_attribute_docstrings=True
    )


class Action(ModelOutput):
    tool: ClassVar[str]


class LookAtInstances(Action):
    """List instances, the troubled ones first, a page at a time."""

    tool = "look_at_instances"

    name: InstanceName | None = None
    """Only this one."""
    untracked: bool = False
    """The account's rentals that are in no fleet."""
    page: int = Field(default=1, ge=1, le=10_000)


class LookAtOffers(Action):
    """List the best offers, with notes on their machines."""

    tool = "look_at_offers"


class CompareMachines(Action):
    """Compare the machines' rates and cost of a proof with each other's and the best offer's."""

    tool = "compare_machines"


class Diagnose(Action):
    """Examine one rental. It changes nothing. Needed before restart, stop or destroy."""

    tool = "diagnose"

    instance: InstanceName


class Propose(Action):
    """An action that becomes a Proposal. Its fields are named as in the Proposal's spec."""

    action: ClassVar[ProposalAction]

    why: FreeText
    """The evidence, in a sentence or two."""


class OnInstance(Propose):
    instance: InstanceName


class OnMachine(Propose):
    machine_id: Id


class Launch(Propose):
    """Rent one more machine."""

    tool = "launch"
    action = ProposalAction.LAUNCH

    priority: Literal[Priority.NORMAL, Priority.EMERGENCY]
    """Emergency only while the fleet has that condition."""
    offer_id: Id | None = None
    """Leave out for the best offer."""
    hold_minutes: HoldMinutes = 0
    """How long the planner must not undo it."""


class Replace(OnInstance):
    """Rent a successor. The instance works on until the successor is Ready."""

    tool = "replace"
    action = ProposalAction.REPLACE

    offer_id: Id | None = None
    """Leave out for the best offer."""


class Restart(OnInstance):
    """Restart the daemons of an unhealthy worker. Its download is kept."""

    tool = "restart"
    action = ProposalAction.RESTART

    reboot: bool = False
    """Reboot the whole container."""


class Stop(OnInstance):
    """Drain and stop a rental. Its disk stays and is billed; its GPU may be lost to others."""

    tool = "stop"
    action = ProposalAction.STOP

    reason: CheckedReason
    hold_minutes: HoldMinutes = 0
    """How long the planner must not undo it."""


class Resume(OnInstance):
    """Start a stopped rental, which is quicker than a launch."""

    tool = "resume"
    action = ProposalAction.RESUME

    hold_minutes: HoldMinutes = 0
    """How long the planner must not undo it."""


class Destroy(OnInstance):
    """Drain and destroy a rental, for good."""

    tool = "destroy"
    action = ProposalAction.DESTROY

    reason: CheckedReason


class NoteMachine(OnMachine):
    """Keep a remark on a physical machine, for people and for your later runs."""

    tool = "note_machine"
    action = ProposalAction.NOTE

    text: FreeText


class AvoidMachine(OnMachine):
    """Never rent a physical machine again, and replace what runs on it."""

    tool = "avoid_machine"
    action = ProposalAction.AVOID


class Alert(Propose):
    """Tell a person of something that only they can fix, and that no alert has told them."""

    tool = "alert"
    action = ProposalAction.ALERT

    text: FreeText
    severity: Urgency = Severity.WARNING


class Explain(Action):
    """Send a person one message on an incident. The operator adds what it has done."""

    tool = "explain"

    alerts: list[Annotated[str, Field(max_length=64)]] = Field(default=[], max_length=5)
    """The names of all the sent alerts that this incident raised, if any."""
    instance: InstanceName | None = None
    """The one at fault, if it is one machine."""
    cause: FreeText
    """What is wrong, and where. Say so if the evidence does not tell."""
    quotes: list[Annotated[str, Field(max_length=MAX_QUOTE)]] = Field(max_length=3)
    """The lines that show it, copied exactly."""
    advice: FreeText
    """What the person should do, or that nothing is needed."""
    severity: Urgency = Severity.WARNING
    """Used if it follows no alert."""


LAUNCHING = (Launch, Replace)
ACTIONS: tuple[type[Action], ...] = (
    *(LookAtInstances, LookAtOffers, CompareMachines, Diagnose),
    *(*LAUNCHING, Restart, Stop, Resume, Destroy),
    *(NoteMachine, AvoidMachine, Alert, Explain),
)
_BY_TOOL = {each.tool: each for each in ACTIONS}


def parse(tool: str, arguments: str, also: Iterable[type[Action]] = ()) -> Action:
    by_tool = _BY_TOOL | {each.tool: each for each in also}
    if tool not in by_tool:
        raise ActionError(f"There is no such tool. Use one of: {', '.join(by_tool)}.")
    try:
        return by_tool[tool].model_validate_json(arguments)
    except ValidationError as error:
        raise ActionError(f"Bad arguments, so nothing was done. {faults(error)}") from None


def faults(error: ValidationError) -> str:
    said = (
        f"{'.'.join(map(str, each['loc'])) or 'JSON'}: {each['msg']}" for each in error.errors()
    )
    return one_line("; ".join(said), 400)


@cache
def schema_of(output: type[ModelOutput]) -> dict[str, Any]:
    """Without titles, which repeat the names and cost tokens on every call."""
    schema = output.model_json_schema()
    for part in (schema, *schema["properties"].values()):
        part.pop("title", None)
    return schema
