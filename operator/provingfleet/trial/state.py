"""What a trial was asked to do, and what it has seen and spent so far."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from provingfleet.api.fleet_spec import FleetSpec
from provingfleet.api.text import REDACTED, one_line, redact
from provingfleet.api.vast import Rental
from provingfleet.api.worker import WorkerConfig, parameters_gb
from provingfleet.clients.clock import Clock
from provingfleet.trial.budget import HOUR, Choice, Prices
from provingfleet.trial.results import Check, Finding, Record, Verdict, planned

# Any other variable may be a secret of the cluster, even where it is written out in the manifest.
_SENT_VARIABLES = ("FIL_PROOFS_PARAMETER_CACHE", "IPFS_GATEWAY")
# E-mail addresses, and the shape of vast.ai's keys: we never learn the container's own.
_PERSONAL = re.compile(r"[\w.+-]{1,64}@[\w-]{1,63}\.[\w.-]{1,190}|[0-9a-fA-F]{32,}")
_DETAIL_LENGTH = 600
_LOG_LENGTH = 8_000


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    spec: FleetSpec
    choice: Choice
    label: str
    max_dollars: float
    benchmark: bool = False
    image_login: str | None = field(default=None, repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)

    @property
    def checks(self) -> list[Check]:
        return planned(self.spec.worker, benchmark=self.benchmark)

    def worker_config(self, vast_id: int, gateway_key: str = "") -> WorkerConfig:
        env = {
            each.name: each.value
            for each in self.spec.worker.env
            if each.name in _SENT_VARIABLES and each.value
        }
        offer, worker = self.choice.offer, self.spec.worker
        return WorkerConfig(
            vast_id=vast_id,
            env=env,
            ram_mb=int(offer.ram_mb),
            cores=int(offer.cores),
            mode=worker.mode,
            proofs=tuple(worker.proofs),
            gateway_key=gateway_key,
        )


def scrub(text: str, secrets: Iterable[str]) -> str:
    return _PERSONAL.sub(REDACTED, redact(text, secrets))


class State:
    def __init__(self, plan: Plan, clock: Clock, show: Callable[[str], None]) -> None:
        self.plan = plan
        self.clock = clock
        self.record = Record()
        self.rental: Rental | None = None
        self.began = clock.now()
        self._show = show
        self._prices = plan.choice.prices
        self._download_gb = 0.0
        self._ran = timedelta(0)
        self._seen_running_at: datetime | None = None

    def tell(self, text: str) -> None:
        self._print(self._safe(text))

    def note(self, check: Check, finding: Finding) -> None:
        detail = self._safe(finding.detail)
        self.record.findings[check] = Finding(finding.verdict, detail)
        self._print(f"{finding.verdict:<11}  {check:<15}  {detail}")

    def holds(self, check: Check) -> bool:
        finding = self.record.findings.get(check)
        return finding is not None and finding.verdict == Verdict.PASS

    def keep_log(self, name: str, text: str) -> None:
        if text.strip():
            self.record.logs[name] = scrub(text, self.plan.secrets)[-_LOG_LENGTH:]

    def saw(self, rental: Rental) -> None:
        """No field of a create caps the price, so the rental's own may be above the offer's."""
        self.rental, now = rental, self.clock.now()
        self._prices = self._prices.at_least(Prices.of(rental, rental.disk_gb))
        if rental.running and self._seen_running_at:
            self._ran += now - self._seen_running_at
        self._seen_running_at = now if rental.running else None

    def begin_download(self) -> bool:
        gb = parameters_gb(self.plan.spec.worker)
        self._download_gb = gb if self._time_left(gb) > 0 else 0
        return bool(self._download_gb)

    @property
    def seconds_left(self) -> float:
        return self._time_left(self._download_gb)

    @property
    def least_dollars(self) -> float:
        """The GPU, for as long as it was seen running."""
        return self.plan.choice.offer.gpu_dollars_per_hour * (self._ran / HOUR)

    @property
    def most_dollars(self) -> float:
        return self._prices.most(self.clock.now() - self.began, self._download_gb)

    def _time_left(self, download_gb: float) -> float:
        span = self.clock.now() - self.began
        return self._prices.time_left(self.plan.max_dollars, span, download_gb)

    def _safe(self, text: str) -> str:
        return one_line(scrub(text, self.plan.secrets), _DETAIL_LENGTH)

    def _print(self, line: str) -> None:
        # A terminal that has gone, or lacks a character, must not keep the rental alive.
        with suppress(OSError, UnicodeError):
            self._show(line)
