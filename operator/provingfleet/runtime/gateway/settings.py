"""The environment of `provingfleet gateway`."""

from collections import Counter
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, Json, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from provingfleet.api.base import Name, Port
from provingfleet.api.gateway import GRPC_PORT, HTTP_PORT, OwnBackend
from provingfleet.api.units import Duration, Quantity
from provingfleet.policy.dispatch.limits import DispatchLimits
from provingfleet.runtime.logs import LogFormat


def _json(default: str) -> Any:
    return Field(default=default, validate_default=True)


class GatewaySettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PROVINGFLEET_", env_ignore_empty=True)

    namespace: Name | None = None
    operator_namespace: Name | None = None
    log_format: LogFormat = "text"
    bind_address: str = "0.0.0.0"
    gateway_port: Port = GRPC_PORT
    gateway_http_port: Port = HTTP_PORT
    gateway_spool_dir: Path = Field(default_factory=lambda: Path("provingfleet-spool"))
    gateway_spool_size: Quantity = "20Gi"
    gateway_max_calls: int = Field(default=400, ge=1, le=10_000)
    gateway_drain_delay: Duration = timedelta(seconds=5)
    gateway_drain_timeout: Duration = timedelta(hours=4)
    gateway_backends: Annotated[Json[list[OwnBackend]], NoDecode] = _json("[]")
    gateway_dispatch: Annotated[Json[DispatchLimits], NoDecode] = _json("{}")
    """The dispatcher's waits, which the demo shortens."""

    @field_validator("gateway_backends")
    @classmethod
    def _each_once(cls, backends: list[OwnBackend]) -> list[OwnBackend]:
        for field in ("name", "address"):
            for value, count in Counter(getattr(each, field) for each in backends).items():
                if count > 1:
                    raise ValueError(f"the {field} {value} stands twice: list each daemon once")
        return backends
