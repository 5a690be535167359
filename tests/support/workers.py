"""Builders for tests of workers, simulated and real."""

from datetime import timedelta

from provingfleet.api.evidence import Evidence
from provingfleet.api.vast import Rental
from provingfleet.clients.ssh import generate_key, public_key
from provingfleet.policy.verdicts import judge
from provingfleet.sandbox.virtual_time import EPOCH

KEY = generate_key()
PUBLIC_KEY = public_key(KEY)
VAST_ID = 4242
PASSWORD = "correct-horse-battery"

_RENTAL = Rental(
    id=VAST_ID,
    machine_id=7,
    gpu_name="RTX 4090",
    num_gpus=1,
    gpu_ram_mb=24564,
    ram_mb=262144,
    cores=32,
    disk_gb=250,
    gpu_dollars_per_hour=0.4,
    storage_dollars_per_gb_month=0.1,
    actual_status="running",
    intended_status="running",
)


def diagnose(host, *, age=timedelta(hours=2), secrets=(PASSWORD,), **more):
    """The rules' finding on a running rental that sent this evidence."""
    evidence = Evidence(now=EPOCH + age, started_at=EPOCH, rental=_RENTAL, host=host, **more)
    return judge(evidence, secrets)
