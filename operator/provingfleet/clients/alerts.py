"""Alerts to a Slack-compatible webhook."""

import html
from typing import Protocol

import httpx

from provingfleet.api.alerts import highest_severity


class AlertError(Exception):
    """The message was not taken. The text never holds the URL, which is a secret."""


class AlertSink(Protocol):
    async def send(self, text: str) -> None: ...


class WebhookAlerts:
    def __init__(self, url: str) -> None:
        self._url = url

    async def send(self, text: str) -> None:
        # Slack reads <...> as a link or a mention, and others act on a bare @channel.
        plain = html.escape(text, quote=False).replace("@", "@\N{ZERO WIDTH SPACE}")
        payload = {"text": plain, "mrkdwn": False, "severity": highest_severity(text).lower()}
        try:
            async with httpx.AsyncClient(timeout=10) as client:
                reply = await client.post(self._url, json=payload)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise AlertError(f"the alert webhook failed: {type(error).__name__}") from None
        if not reply.is_success:
            raise AlertError(f"the alert webhook answered {reply.status_code}")
