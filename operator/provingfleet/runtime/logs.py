"""Logging, as text or as one JSON object a line."""

import json
import logging
from datetime import UTC, datetime
from typing import Literal

LogFormat = Literal["text", "json"]

# These log each request or handler call, and some of them whole URLs.
_TALKATIVE = ("kopf", "httpx", "httpx2", "httpcore", "openai", "aiohttp")


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if event := getattr(record, "history", None):
            entry |= {"message": f"history {event['kind']}", "history": event}
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry)


def configure_logging(fmt: LogFormat) -> None:
    text = logging.Formatter("%(asctime)s %(levelname)-7s %(message)s")
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter() if fmt == "json" else text)
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)
    for name in _TALKATIVE:
        logging.getLogger(name).setLevel(logging.WARNING)
    # kopf warns of a start that is cut short, and logs each retry of an outage that we report once.
    logging.getLogger("kopf._core.reactor.running").setLevel(logging.ERROR)
    logging.getLogger("kopf._cogs.clients").setLevel(logging.CRITICAL)
    # It also logs each refused edit as an error. A handler's real failure has a traceback.
    logging.getLogger("kopf.objects").addFilter(lambda record: bool(record.exc_info))
