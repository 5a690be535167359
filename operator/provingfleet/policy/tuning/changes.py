"""Applies a Proposal's changes to a copy of a spec."""

import json
from collections.abc import Sequence
from typing import Any

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import FleetSpec
from provingfleet.api.manifest import ManifestError, fleet_from
from provingfleet.api.text import one_line
from provingfleet.api.tuning import TUNABLE, FieldChange
from provingfleet.policy.admission.refusal import AdmissionRule, Refusal


def written(value: object) -> str | None:
    """A value as a `FieldChange` holds it."""
    return value if value is None or isinstance(value, str) else json.dumps(value)


def value_of(change: FieldChange) -> Any:
    try:
        return None if change.value is None else json.loads(change.value)
    except (ValueError, RecursionError):
        return change.value


def value_in(spec: FleetSpec, field: str) -> Any:
    """The field's value in JSON, with its default. None if it has neither."""
    section, name = field.split(".")
    return getattr(spec, section).to_json().get(name)


def changed(fleet: ProvingFleet, changes: Sequence[FieldChange]) -> FleetSpec | Refusal:
    """The fleet's spec with the changes, if they are allowed and the API server would take it."""
    names = [each.field for each in changes]
    if barred := [name for name in names if name not in TUNABLE]:
        detail = f"{one_line(barred[0], 64)} is not a field that advice may change. Leave it out."
        return Refusal(403, AdmissionRule.NOT_TUNABLE, detail)
    if len(set(names)) < len(names):
        return Refusal(422, AdmissionRule.INVALID, "a field is given twice. Keep one value.")
    spec = fleet.spec.to_json()
    for each in changes:
        section, name = each.field.split(".")
        spec[section][name] = value_of(each)
    try:
        return fleet_from(fleet.name, spec).spec
    except ManifestError as error:
        return Refusal(422, AdmissionRule.INVALID, one_line("; ".join(error.args), 400))


def new_values(after: FleetSpec, changes: Sequence[FieldChange]) -> dict[str, Any]:
    """By field, what to write: the checked value, or None to remove the field."""
    return {
        each.field: None if value_of(each) is None else value_in(after, each.field)
        for each in changes
    }


def merge_patch(after: FleetSpec, changes: Sequence[FieldChange]) -> dict[str, Any]:
    spec: dict[str, dict[str, Any]] = {}
    for field, value in new_values(after, changes).items():
        section, name = field.split(".")
        spec.setdefault(section, {})[name] = value
    return {"spec": spec}


def differences(before: FleetSpec, after: FleetSpec) -> list[str]:
    """Such as `offers.minRam: 128Gi -> 256Gi`."""

    def shown(spec: FleetSpec, field: str) -> str:
        return written(value_in(spec, field)) or "none"

    return [
        f"{field}: {shown(before, field)} -> {shown(after, field)}"
        for field in TUNABLE
        if value_in(before, field) != value_in(after, field)
    ]
