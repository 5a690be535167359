"""What every kind shares: metadata, conditions, and the hints that CRD generation reads."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, TypeAdapter
from pydantic.alias_generators import to_camel

GROUP = "provingfleet.io"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
FINALIZER = f"{GROUP}/rentals"
FLEET_LABEL = f"{GROUP}/fleet"
CREATED_BY_LABEL = f"{GROUP}/created-by"

NAME_PATTERN = r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$"
Name = Annotated[str, Field(max_length=63, pattern=NAME_PATTERN)]
ObjectName = Annotated[str, Field(max_length=253, pattern=NAME_PATTERN)]
Dollars = Annotated[float, Field(ge=0, le=1_000_000)]
Port = Annotated[int, Field(ge=1, le=65535)]
Time = AwareDatetime


@dataclass(frozen=True)
class Rule:
    """A CEL rule that the API server checks on a model."""

    rule: str
    message: str
    field_path: str | None = None


@dataclass(frozen=True)
class Column:
    """A column of `kubectl get`; `wide` ones need `-o wide`."""

    name: str
    path: str
    type: Literal["string", "integer", "number", "boolean", "date"] = "string"
    wide: bool = False


AGE = Column("Age", ".metadata.creationTimestamp", "date")


class Model(BaseModel):
    """An immutable value: snake_case in Python, camelCase on the wire."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        frozen=True,
        use_attribute_docstrings=True,
        allow_inf_nan=False,
    )
    rules: ClassVar[tuple[Rule, ...]] = ()

    def but(self, **changes: Any) -> Self:
        """A copy with some fields changed. An unknown field or a wrong type is an error."""
        checks, present = _type_checks(type(self)), self.__dict__
        for name, value in changes.items():
            if name not in checks:
                raise TypeError(f"{type(self).__name__} has no field {name}")
            if value is not present.get(name):
                changes[name] = checks[name](value)
        return self.model_copy(update=changes)

    def to_json(self) -> dict[str, Any]:
        """The value as the API server takes it."""
        return self.model_dump(mode="json", exclude_none=True)


@cache
def _type_checks(model: type[Model]) -> dict[str, Callable[[Any], Any]]:
    return {
        name: TypeAdapter[Any](field.annotation or Any).validator.validate_python
        for name, field in model.model_fields.items()
    }


class Metadata(Model):
    """The part of an object's metadata that we read or write."""

    name: str
    namespace: str | None = None
    uid: str | None = None
    resource_version: str | None = None
    generation: int | None = None
    creation_timestamp: Time | None = None
    deletion_timestamp: Time | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    finalizers: list[str] = []


class Condition(Model):
    """One aspect of an object's state."""

    type: str
    """What the condition is about."""
    status: Literal["True", "False", "Unknown"]
    """Whether it holds."""
    reason: str
    """Why, as one constant word."""
    message: str = ""
    """Why, and what to do next."""
    last_transition_time: Time
    """When the status last changed."""
    observed_generation: int | None = None
    """The generation of the spec that this condition describes."""


class Status(Model):
    """What every status with conditions holds."""

    observed_generation: int = -1
    """The generation of the spec that the operator last acted on."""
    conditions: list[Condition] = Field(
        default=[],
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]},
    )
    """Conditions, as kstatus reads them."""

    def condition(self, name: str) -> Condition | None:
        for each in self.conditions:
            if each.type == name:
                return each
        return None

    def holds(self, name: str) -> bool:
        found = self.condition(name)
        return found is not None and found.status == "True"

    def with_condition(
        self,
        name: str,
        holds: bool | None,
        reason: str,
        message: str,
        now: datetime,
        generation: int | None = None,
    ) -> Self:
        """Set a condition. Its transition time moves only when its status does."""
        old = self.condition(name)
        status: Literal["True", "False", "Unknown"]
        status = "Unknown" if holds is None else "True" if holds else "False"
        said = (status, reason, message, generation)
        if old and (old.status, old.reason, old.message, old.observed_generation) == said:
            return self
        new = Condition(
            type=name,
            status=status,
            reason=reason,
            message=message,
            last_transition_time=old.last_transition_time if old and old.status == status else now,
            observed_generation=generation,
        )
        if old is None:
            return self.but(conditions=[*self.conditions, new])
        return self.but(conditions=[new if each is old else each for each in self.conditions])

    def without_condition(self, name: str) -> Self:
        if self.condition(name) is None:
            return self
        return self.but(conditions=[each for each in self.conditions if each.type != name])


class Resource(Model):
    """A namespaced custom resource. Each kind adds `spec` and `status`."""

    kind: ClassVar[str]
    plural: ClassVar[str]
    short_names: ClassVar[tuple[str, ...]] = ()
    columns: ClassVar[tuple[Column, ...]] = ()
    scale: ClassVar[tuple[str, str] | None] = None
    """The spec and status paths of the scale subresource."""

    metadata: Metadata

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def deleting(self) -> bool:
        return self.metadata.deletion_timestamp is not None

    def to_json(self) -> dict[str, Any]:
        return {"apiVersion": API_VERSION, "kind": self.kind, **super().to_json()}


class Reference(Model):
    """An object in the same namespace."""

    name: ObjectName
    """Its name."""


class KeyReference(Reference):
    """One key of a Secret or ConfigMap in the same namespace."""

    key: str = Field(min_length=1, max_length=253)
    """The key."""


def short_name(limit: int, why: str) -> Rule:
    """A rule for a kind whose name goes into something of bounded size."""
    return Rule(
        f"self.metadata.name.size() <= {limit}",
        f"metadata.name must have at most {limit} characters: {why}",
    )


def immutable(fields: str, advice: str) -> tuple[Rule, ...]:
    """Rules that fix these fields. They go on the parent, or an optional one could be removed."""
    return tuple(
        Rule(
            f"has(self.{field}) == has(oldSelf.{field})"
            f" && (!has(self.{field}) || self.{field} == oldSelf.{field})",
            f"{field} is immutable: {advice}",
            f".{field}",
        )
        for field in fields.split()
    )
