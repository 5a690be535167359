"""The tests of one file share an installation, and so an event loop."""

import pytest
import pytest_asyncio

from tests.support.system import Site


@pytest.fixture(scope="module")
def plane(control_plane):
    return control_plane


@pytest.fixture(scope="module")
def postgres():
    return None


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def installation(request, plane, postgres):
    name = request.path.stem.replace("_", "-")
    async with Site(plane, name, postgres=postgres) as site:
        yield site


@pytest_asyncio.fixture(loop_scope="module")
async def site(installation):
    async with installation.scenario():
        yield installation
