"""The advisor's limits."""

from datetime import timedelta
from typing import Literal

from pydantic import DirectoryPath, Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from provingfleet.api.units import Duration


class AdvisorSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PROVINGFLEET_ADVISOR_", env_ignore_empty=True)

    interval: Duration = Field(default=timedelta(minutes=5), ge=timedelta(seconds=1))
    timeout: Duration = Field(default=timedelta(minutes=4), ge=timedelta(seconds=1))
    tokens_per_day: int = Field(default=1_000_000, ge=0)
    reply_tokens: int = Field(default=4096, ge=1)
    output: Literal["tools", "json"] = "tools"
    state_dir: DirectoryPath | None = None
