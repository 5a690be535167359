"""The tools of a policy review. None of them takes a figure for the saving."""

from typing import Annotated, Any

from pydantic import Field, WithJsonSchema

from provingfleet.advisor.actions import Action, FreeText, ModelOutput
from provingfleet.api.tuning import MAX_CHANGES

Value = str | bool | int | float | list[str] | None


class Setting(ModelOutput):
    field: str = Field(max_length=64)
    value: Value


_VALUES: list[dict[str, Any]] = [
    *({"type": each} for each in ("string", "number", "boolean", "null")),
    {"type": "array", "items": {"type": "string"}},
]
# Spelt out, since many servers cannot follow a reference in a tool's schema.
SETTING = {
    "type": "object",
    "properties": {"field": {"type": "string"}, "value": {"anyOf": _VALUES}},
    "required": ["field", "value"],
    "additionalProperties": False,
}


class LookAtPolicy(Action):
    """Show the spec's fields that you may tune, the recent demand, and what the filters hide."""

    tool = "look_at_policy"


class OnChange(Action):
    changes: list[Annotated[Setting, WithJsonSchema(SETTING)]] = Field(
        min_length=1, max_length=MAX_CHANGES
    )
    """Fields as look_at_policy names them. Null restores the default."""


class Simulate(OnChange):
    """Run a change beside the present spec on recent demand and offers. Only a few a run."""

    tool = "simulate"


class Tune(OnChange):
    """Propose a change to the spec, for a person to apply. It needs a clear simulated saving."""

    tool = "tune"

    why: FreeText
    """The reason, with no figures: those of the simulation are attached."""
    proves_less: bool = False
    """Admit that the fleet would make fewer proofs."""


TOOLS: tuple[type[Action], ...] = (LookAtPolicy, Simulate, Tune)
