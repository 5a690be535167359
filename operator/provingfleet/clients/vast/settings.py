"""Where vast.ai is and the key to it, from the environment."""

from pathlib import Path
from typing import Any, Self

from pydantic import Field, SecretStr, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from provingfleet.clients.clock import Clock
from provingfleet.clients.vast.client import VastClient
from provingfleet.clients.vast.errors import AuthError
from provingfleet.clients.vast.pacing import DOCUMENTED_GAPS


class VastSettings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="VAST_", env_ignore_empty=True, hide_input_in_errors=True
    )

    url: str = Field(default="https://console.vast.ai", pattern=r"^https?://[^\s/]+\S*$")
    api_key: SecretStr | None = None
    api_key_file: Path | None = None
    """Wins over the variable, and is read for each call, so that a rotation needs no restart."""
    pacing_scale: float = Field(default=1, ge=0, le=100)
    """Multiplies the gaps between calls: above 1 if other programs share the account."""

    @model_validator(mode="after")
    def _has_key(self) -> Self:
        if self.api_key is None and self.api_key_file is None:
            raise ValueError("set VAST_API_KEY, or VAST_API_KEY_FILE, to a vast.ai API key")
        return self

    def key(self) -> str:
        if self.api_key_file is None:
            return self.api_key.get_secret_value().strip() if self.api_key else ""
        try:
            return self.api_key_file.read_text("utf-8-sig", errors="replace").strip()
        except OSError as error:
            raise AuthError(f"VAST_API_KEY_FILE cannot be read: {error.strerror}") from None

    def client(self, clock: Clock, **options: Any) -> VastClient:
        gaps = {endpoint: gap * self.pacing_scale for endpoint, gap in DOCUMENTED_GAPS.items()}
        options.setdefault("pacing", gaps)
        return VastClient(self.url, self.key, clock, **options)
