"""The advisor's limits."""

from datetime import timedelta
from typing import Literal

from pydantic import DirectoryPath, Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from provingfleet.api.tuning import MAX_SEEDS, MIN_SEEDS
from provingfleet.api.units import Duration


class AdvisorSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PROVINGFLEET_ADVISOR_", env_ignore_empty=True)

    interval: Duration = Field(default=timedelta(minutes=5), ge=timedelta(seconds=1))
    patrol: Duration = timedelta(hours=1)
    timeout: Duration = Field(default=timedelta(minutes=4), ge=timedelta(seconds=1))
    tokens_per_day: int = Field(default=1_000_000, ge=0)
    reply_tokens: int = Field(default=4096, ge=1)
    output: Literal["tools", "json"] = "tools"
    review_every: Duration = Field(default=timedelta(days=7), ge=timedelta(minutes=1))
    simulations_per_day: int = Field(default=12, ge=0, le=1000)
    simulation_seeds: int = Field(default=5, ge=MIN_SEEDS, le=MAX_SEEDS)
    simulation_span: Duration = Field(default=timedelta(days=7), ge=timedelta(hours=3))
    simulation_timeout: Duration = Field(default=timedelta(minutes=10), ge=timedelta(seconds=1))
    state_dir: DirectoryPath | None = None
