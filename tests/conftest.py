"""One real control plane and database for each test process, and a namespace for each test."""

import itertools
import os

import pytest
from hypothesis import HealthCheck, settings

from provingfleet.clients.kubernetes import connect
from provingfleet.sandbox.control_plane import ControlPlane
from provingfleet.sandbox.postgres import Postgres

_numbers = itertools.count(1)

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=150,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    """The longest files go first, or one worker would be left to finish them alone."""
    items.sort(key=lambda item: item.path.parent.name not in ("soak", "system"))


@pytest.fixture(scope="session", autouse=True)
def nothing_of_the_developers(tmp_path_factory):
    """A developer's own key, model or cluster must never be reached."""
    with pytest.MonkeyPatch.context() as patch:
        for name in os.environ.keys() - {"PROVINGFLEET_CACHE"}:
            if name.startswith(("VAST_", "PROVINGFLEET_", "OPENAI_")):
                patch.delenv(name)
        patch.setenv("KUBECONFIG", str(tmp_path_factory.getbasetemp() / "no-kubeconfig"))
        yield


@pytest.fixture(scope="session")
def control_plane(tmp_path_factory):
    """Shared, with the CRDs applied. A test that restarts or wipes one starts its own."""
    with ControlPlane(tmp_path_factory.mktemp("control-plane")) as running:
        yield running


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    """Shared, with Curio's tables. A test puts back the grants and layers that it changes."""
    with Postgres(tmp_path_factory.mktemp("postgres")) as running:
        yield running


@pytest.fixture
def namespace(control_plane):
    name = f"test-{next(_numbers)}"
    control_plane.create_namespace(name)
    return name


@pytest.fixture
async def cluster(control_plane, namespace):
    async with connect(namespace, control_plane.kubeconfig) as connected:
        yield connected
