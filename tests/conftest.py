"""One real control plane for each test process, and a namespace of its own for each test."""

import itertools

import pytest

from provingfleet.clients.kubernetes import connect
from provingfleet.sandbox.control_plane import ControlPlane

_numbers = itertools.count(1)


@pytest.fixture(scope="session")
def control_plane(tmp_path_factory):
    """Shared, with the CRDs applied. A test that restarts or wipes one starts its own."""
    with ControlPlane(tmp_path_factory.mktemp("control-plane")) as running:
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
