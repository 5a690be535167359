import pytest

from tests.support.real_backend import real_backend
from tests.support.real_worker import real_worker


@pytest.fixture
async def worker(postgres):
    """The real script, not yet started."""
    async with real_worker(postgres) as made:
        yield made


@pytest.fixture
async def backend():
    """The real script in an image for mode Cuzk, not yet started."""
    async with real_backend() as made:
        yield made
