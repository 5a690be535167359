"""A world that proves faster than life, as the demo's does."""

from asyncio import sleep

import pytest

from provingfleet.gateway.dispatcher import DispatchLimits
from tests.support.dispatch import MINUTE, play, request


async def sixty_times_faster(scene):
    machine = scene.rent("a", 45 * 60, estimate=45)
    machine.upload_seconds = 0
    work = scene.backlog(10)
    await sleep(2 * MINUTE)
    work.cancel()
    return scene.seen("a"), machine


def test_a_backend_is_kept_busy_and_reported_at_its_rate_in_life():
    seen, machine = play(sixty_times_faster, time_scale=60, confirm_seconds=10)
    assert (seen.busy_proofs_per_hour, seen.suspensions, machine.most_pending) == (45, 0, 3)
    assert seen.completed >= 89


def test_without_the_setting_it_is_taken_for_a_liar():
    seen, _ = play(sixty_times_faster)
    assert seen.suspensions and "too fast" in seen.last_error


def test_an_answer_can_still_be_too_fast():
    async def hasty(scene):
        scene.rent("a", 45 * 60 * 11, estimate=45).upload_seconds = 0
        call = scene.call(request(1))
        await sleep(5)
        assert "too fast" in scene.seen("a").last_error and not call.done()
        call.cancel()

    play(hasty, time_scale=60)


@pytest.mark.parametrize("scale", [0, -1, float("nan"), float("inf")])
def test_a_scale_out_of_range_is_refused(scale):
    with pytest.raises(ValueError, match="time_scale must be from 1 to 3600"):
        DispatchLimits(time_scale=scale)
