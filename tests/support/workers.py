"""Builders for tests of workers, simulated and real."""

from datetime import timedelta

from provingfleet.api.evidence import Evidence
from provingfleet.clients.ssh import generate_key, public_key
from provingfleet.policy.verdicts import judge
from provingfleet.sandbox.virtual_time import EPOCH
from tests.support.verdicts import rental

KEY = generate_key()
PUBLIC_KEY = public_key(KEY)
VAST_ID = 4242
PASSWORD = "correct-horse-battery"


def diagnose(host, *, age=timedelta(hours=2), secrets=(PASSWORD,), **more):
    """The rules' finding on a running rental that sent this evidence."""
    evidence = Evidence(now=EPOCH + age, started_at=EPOCH, rental=rental(), host=host, **more)
    return judge(evidence, secrets)
