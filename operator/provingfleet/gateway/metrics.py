"""The gateway's metrics. Each name starts with `provingfleet_gateway_`."""

from collections.abc import Callable, Iterator

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from provingfleet.api.fleet_spec import Proof
from provingfleet.api.gateway import BackendReport, GatewayReport, WorkReport
from provingfleet.gateway.observer import Move, Observer, Outcome
from provingfleet.gateway.refusals import Reason

_PREFIX = "provingfleet_gateway_"
_SECONDS = (1, 10, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200, 14400)
_OF_WORK: dict[str, tuple[str, Callable[[WorkReport], float]]] = {
    "held_calls": ("Calls that wait for a backend.", lambda w: w.held),
    "running_calls": ("Calls that a backend works on.", lambda w: w.running),
    "oldest_wait_seconds": (
        "How long the oldest call has waited.",
        lambda w: w.oldest_wait_seconds,
    ),
    "failing_sectors": ("Sectors that fail on several machines.", lambda w: len(w.failing_sectors)),
}
_OF_BACKEND: dict[str, tuple[str, Callable[[BackendReport], float | None]]] = {
    "backend_live": ("1 if it answers and is warm.", lambda b: b.live),
    "backend_cordoned": ("1 if the operator keeps work from it.", lambda b: b.cordoned),
    "backend_suspended": ("1 if the gateway keeps work from it.", lambda b: b.suspended),
    "backend_running_jobs": ("Its jobs that a call waits for.", lambda b: b.running),
    "backend_proofs_per_hour": ("Its measured rate while busy.", lambda b: b.busy_proofs_per_hour),
}


class Metrics(Observer):
    def __init__(self, registry: CollectorRegistry) -> None:
        self.registry = registry
        self._ended = self._counter("calls", "Calls that have ended.", "proof", "outcome")
        self._refused = self._counter("refusals", "Calls that were not taken.", "reason")
        self._jobs = self._counter("jobs", "Jobs sent to backends.", "proof")
        self._moved = self._counter("moves", "Calls that needed another job.", "proof", "reason")
        self._returned = self._counter("returns", "Requests that came after a proof.", "proof")
        self._waits = self._histogram("wait_seconds", "From a call's arrival to its first job.")
        self._proofs = self._histogram("proof_seconds", "From a job's start to its proof.")
        # Each starts at zero, so that `increase` sees the first.
        for reason in Reason:
            self._refused.labels(reason)
        for proof in Proof:
            for metric in (self._jobs, self._returned, self._waits, self._proofs):
                metric.labels(proof)
            for outcome in set(Outcome) - {Outcome.REFUSED}:
                self._ended.labels(proof, outcome)
            for move in Move:
                self._moved.labels(proof, move)

    def gauge(self, name: str, meaning: str, value: Callable[[], float]) -> None:
        Gauge(_PREFIX + name, meaning, registry=self.registry).set_function(value)

    def follow(self, report: Callable[[], GatewayReport]) -> None:
        self.registry.register(_Reported(report))

    def refused(self, reason: Reason) -> None:
        self._refused.labels(reason).inc()

    def ended(self, proof: Proof, outcome: Outcome) -> None:
        if outcome != Outcome.REFUSED:
            self._ended.labels(proof, outcome).inc()

    def waited(self, proof: Proof, seconds: float) -> None:
        self._waits.labels(proof).observe(seconds)

    def attempted(self, proof: Proof) -> None:
        self._jobs.labels(proof).inc()

    def proved(self, proof: Proof, seconds: float) -> None:
        self._proofs.labels(proof).observe(seconds)

    def moved(self, proof: Proof, reason: Move) -> None:
        self._moved.labels(proof, reason).inc()

    def returned(self, proof: Proof) -> None:
        self._returned.labels(proof).inc()

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(_PREFIX + name, meaning, labels, registry=self.registry)

    def _histogram(self, name: str, meaning: str) -> Histogram:
        labels = ["proof"]
        return Histogram(_PREFIX + name, meaning, labels, buckets=_SECONDS, registry=self.registry)


class _Reported(Collector):
    def __init__(self, report: Callable[[], GatewayReport]) -> None:
        self._report = report

    def collect(self) -> Iterator[Metric]:
        report = self._report()
        meaning = "1 while it finishes its calls before it exits."
        yield GaugeMetricFamily(f"{_PREFIX}draining", meaning, report.draining)
        for name, (meaning, of_work) in _OF_WORK.items():
            gauge = GaugeMetricFamily(_PREFIX + name, meaning, labels=["task"])
            for task, work in report.work.items():
                gauge.add_metric([task], of_work(work))
            yield gauge
        labels = ["backend", "fleet"]
        for name, (meaning, of_backend) in _OF_BACKEND.items():
            gauge = GaugeMetricFamily(_PREFIX + name, meaning, labels=labels)
            for each in report.backends:
                if (value := of_backend(each)) is not None:
                    gauge.add_metric([each.name, each.fleet or ""], value)
            yield gauge
        meaning = "How long it has had work."
        busy = CounterMetricFamily(f"{_PREFIX}backend_busy_seconds", meaning, labels=labels)
        for each in report.backends:
            busy.add_metric([each.name, each.fleet or ""], each.busy_seconds)
        yield busy
