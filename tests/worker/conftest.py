import pytest

from tests.support.real_worker import real_worker


@pytest.fixture
async def worker(postgres):
    """The real script, not yet started."""
    async with real_worker(postgres) as made:
        yield made
