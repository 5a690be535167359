"""The real script's dead-man switch, against the simulated vast.ai over HTTP."""

from datetime import timedelta

import httpx
import pytest

from provingfleet.api.worker import STOPPING_ITSELF, WorkerPhase
from provingfleet.clients.clock import SystemClock
from provingfleet.clients.workers import onstart
from provingfleet.sandbox.vast import FixedMarket, SimulatedVast, serve
from tests.support.waiting import eventually
from tests.support.workers import PUBLIC_KEY

HOUR = timedelta(hours=1)


class Rented:
    """A worker whose container is a simulated rental's, with an uptime that the test moves."""

    def __init__(self, worker, vast, url):
        self.worker, self.vast, self.url, self._uptime = worker, vast, url, 1000
        self.rental = vast.rentals[vast.add_foreign_rental(None)]
        script = worker.root / "opt/provingfleet/lib/dead-man.sh"
        quick = script.read_text().replace("DEAD_MAN_TICKS=60", "DEAD_MAN_TICKS=2")
        counted = 'watch_for_operator() {\n  echo >>"$CONTROL/looks"'
        script.write_text(quick.replace("watch_for_operator() {", counted))
        self._move(0)

    def _move(self, minutes):
        self._uptime += minutes * 60
        self.worker.put("proc/uptime.new", f"{self._uptime}.00 0.00\n")
        (self.worker.root / "proc/uptime.new").replace(self.worker.root / "proc/uptime")

    async def boot(self, stop_after):
        await self.worker.in_container(
            onstart(PUBLIC_KEY, stop_after),
            CONTAINER_ID=str(self.rental.id),
            CONTAINER_API_KEY=self.rental.container_key,
            PROVINGFLEET_WORKER_VAST_URL=self.url,
        )

    async def after(self, minutes):
        """Whether it has stopped itself, once the script has had a whole look at the new time."""
        self._move(minutes)
        looks = len(self.worker.recorded("looks"))
        await eventually(lambda: len(self.worker.recorded("looks")) >= looks + 2)
        return self.rental.next_state == "stopped"

    @property
    def log(self):
        return (self.worker.root / "proc/1/fd/1").read_text()


@pytest.fixture
async def rent():
    vast = SimulatedVast(SystemClock(), FixedMarket([]))
    async with serve(vast) as url:
        yield lambda worker: Rented(worker, vast, url)


@pytest.mark.parametrize("mode", ["worker", "backend"])
async def test_a_visit_or_a_proof_puts_it_off_and_a_failing_call_does_not(
    rent, worker, backend, mode
):
    rented = rent(worker := {"worker": worker, "backend": backend}[mode])
    await rented.boot(None)
    await worker.configure()
    await worker.reaches(WorkerPhase.RUNNING)
    assert not await rented.after(600)

    await worker.client.probe(worker.target, HOUR)
    assert not await rented.after(59)
    await worker.client.probe(worker.target)
    assert not await rented.after(59)
    worker.proofs_done += 1
    assert not await rented.after(0)
    assert not await rented.after(59)

    rented.vast.fail("change", "server_error", None)
    assert not await rented.after(1)
    rented.vast.heal()
    assert await rented.after(0)
    assert rented.log.count(STOPPING_ITSELF) == 1
    assert "HTTP status is 5" in rented.log
    assert rented.rental.container_key not in rented.log + str(await worker.collect())


async def test_onstart_sets_it_until_the_operator_does_and_a_resume_counts_afresh(rent, backend):
    rented = rent(backend)
    await rented.boot(HOUR)
    assert not await rented.after(59)
    await backend.halt()
    await rented.boot(HOUR)
    assert not await rented.after(59)

    await backend.client.probe(backend.target, timedelta(0))
    await backend.halt()
    await rented.boot(HOUR)
    assert not await rented.after(600)

    # A restart over SSH has none of the container's variables, and a failed worker bills too.
    backend.switch_on("gpu-lost")
    await backend.client.restart(backend.target)
    await backend.client.probe(backend.target, HOUR * 2)
    assert not await rented.after(119)
    assert await rented.after(1)


async def test_a_rental_that_was_never_visited_stops_too(rent, backend):
    rented = rent(backend)
    await rented.boot(HOUR)
    assert await rented.after(60)


async def test_the_containers_key_acts_on_its_own_rental_alone():
    vast = SimulatedVast(SystemClock(), FixedMarket([]))
    own, other = (vast.rentals[vast.add_foreign_rental(None)] for _ in range(2))
    headers = {"Authorization": f"Bearer {own.container_key}"}
    async with httpx.AsyncClient(
        base_url=vast.URL, transport=vast.transport(), headers=headers
    ) as client:
        for method, path, status in (
            ("GET", f"/api/v0/instances/{own.id}/", 200),
            ("GET", "/api/v1/instances/", 200),
            ("GET", "/api/v0/users/current/", 401),
            ("DELETE", f"/api/v0/instances/{other.id}/", 401),
            ("DELETE", f"/api/v0/instances/{own.id}/", 200),
            ("GET", "/api/v1/instances/", 404),
        ):
            assert (await client.request(method, path)).status_code == status, path
    assert vast.rentals.keys() == {other.id}
