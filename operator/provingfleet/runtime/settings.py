"""The environment of `provingfleet run`."""

from datetime import timedelta
from typing import Annotated, TypeVar

from pydantic import AfterValidator, Field, HttpUrl, Secret, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from provingfleet.api.base import NAME_PATTERN, Dollars, Name, ObjectName, Port
from provingfleet.api.ledger import InstallationLimits
from provingfleet.api.units import Duration, format_duration
from provingfleet.controllers.options import Options
from provingfleet.runtime.logs import LogFormat

S = TypeVar("S", bound=BaseSettings)

_CHART_HTTP_PORT = 8080


class SetupError(Exception):
    """The process cannot start as it is set up. The text says what to change."""


def _at_least(least: timedelta) -> AfterValidator:
    def check(span: timedelta) -> timedelta:
        if span < least:
            raise ValueError(f"must be at least {format_duration(least)}")
        return span

    return AfterValidator(check)


Interval = Annotated[Duration, _at_least(timedelta(milliseconds=50))]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PROVINGFLEET_", env_ignore_empty=True)

    namespace: Name | None = None
    operator_namespace: Name | None = None
    installation: Name | None = None
    poll_interval: Interval = timedelta(seconds=30)
    reap_untracked: bool = False
    max_dollars_per_hour: Dollars | None = None
    max_dollars_per_month: Dollars | None = None
    history_retention: Annotated[Duration, _at_least(timedelta(days=1))] = timedelta(days=400)
    credit_runway: Annotated[Duration, _at_least(timedelta(hours=1))] = timedelta(hours=24)
    digest_hour: Annotated[int, Field(ge=0, le=23)] | None = None
    log_format: LogFormat = "text"
    alert_webhook_url: Secret[HttpUrl] | None = None
    heartbeat_url: Secret[HttpUrl] | None = None
    gateway_url: HttpUrl | None = None
    webhook_configuration: ObjectName | None = None
    webhook_port: Port = 9443
    webhook_check_interval: Interval = timedelta(seconds=30)
    http_port: Port | None = None
    bind_address: str = "0.0.0.0"
    lease_duration: Annotated[Duration, _at_least(timedelta(seconds=1))] = timedelta(seconds=15)
    watch_timeout: Annotated[Duration, _at_least(timedelta(seconds=1))] = timedelta(seconds=40)

    @property
    def served_http_port(self) -> int | None:
        """Outside the chart no port opens by default, so several can share a machine."""
        return self.http_port or (_CHART_HTTP_PORT if self.webhook_configuration else None)

    def options(self, namespace: str) -> Options:
        return Options(
            installation=self.installation or namespace,
            poll=self.poll_interval,
            reap_untracked=self.reap_untracked,
            digest_hour=self.digest_hour,
            credit_runway=self.credit_runway,
            limits=InstallationLimits(
                max_dollars_per_hour=self.max_dollars_per_hour,
                max_dollars_per_month=self.max_dollars_per_month,
            ),
            history_retention=self.history_retention,
            username=f"system:serviceaccount:{self.operator_namespace or namespace}:provingfleet",
        )


def from_environment(kind: type[S]) -> S:
    """Raises `SetupError`, naming each bad variable and never its value, which may be a secret."""
    try:
        return kind()
    except ValidationError as error:
        prefix = kind.model_config.get("env_prefix", "")
        faults = []
        for each in error.errors():
            name = f"{prefix}{each['loc'][0]}: ".upper() if each["loc"] else ""
            if inner := ".".join(map(str, each["loc"][1:])):
                name += f"{inner}: "
            advice = each["msg"].removeprefix("Value error, ")
            if each.get("ctx", {}).get("pattern") == NAME_PATTERN:
                advice = "write a Kubernetes name: lower-case letters, digits and '-'"
            faults.append(name + advice)
        raise SetupError("\n".join(faults)) from None
