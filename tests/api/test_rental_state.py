"""`RentalState` and the properties of `Rental`, in every combination of vast.ai's raw fields."""

from itertools import product

from provingfleet.api.vast import Rental, RentalState

ACTUAL = ("running", "loading", "created", "exited", "stopped", "frozen", "offline", "unknown")
WISHED = ("running", "stopped", "unloaded", None)
SIZES = ("num_gpus", "gpu_ram_mb", "ram_mb", "cores", "disk_gb")
PRICES = ("gpu_dollars_per_hour", "storage_dollars_per_gb_month")


def test_the_state_loses_nothing_that_a_decision_needs():
    listed = {"id": 1, "machine_id": 1, "gpu_name": "RTX 5090"} | dict.fromkeys(SIZES + PRICES, 1)
    seen = set()
    for actual, intended, current, coming in product((*ACTUAL, "novel", None), *[WISHED] * 3):
        rental = Rental(
            **listed,
            actual_status=actual,
            intended_status=intended,
            cur_state=current,
            next_state=coming,
        )
        stopped = (
            intended == "stopped" and coming != "running" and actual not in ("running", "frozen")
        )
        assert rental.running == (actual == "running")
        assert rental.stopped == stopped
        assert rental.offline == (actual in ("offline", "unknown"))
        assert rental.has_gpu == (intended == current == "running")
        assert (rental.state == RentalState.EXITED) == (actual == "exited" and not stopped)
        seen.add(rental.state)
    assert seen == set(RentalState)
