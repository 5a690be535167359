"""Whether a listing can name its columns. One that vast.ai cannot select comes back null."""

from provingfleet.clients.vast.rows import Row

_OF_ANY_RENTAL = (
    *("machine_id", "gpu_name", "num_gpus", "gpu_ram", "gpu_frac", "cpu_ram"),
    *("cpu_cores_effective", "disk_space", "dph_base", "storage_cost", "inet_down_cost"),
    *("intended_status", "cur_state", "next_state"),
)
_ONCE_RUNNING = ("ports", "public_ipaddr", "ssh_host", "ssh_port")


class Columns:
    """We name the columns, which keeps secrets out of the reply, until that seems to lose one."""

    def __init__(self) -> None:
        self.named = True
        self._unproven = {*_OF_ANY_RENTAL, *_ONCE_RUNNING}

    def lost_from(self, page: list[Row]) -> bool:
        """Whether the page lacks a column that is due and has never come. Then we stop naming."""
        self._unproven = {
            name for name in self._unproven if all(row.get(name) is None for row in page)
        }
        # A rental with no label is not ours, so its address does not matter.
        running = any(row.get("actual_status") == "running" and row.get("label") for row in page)
        due = (*_OF_ANY_RENTAL, *_ONCE_RUNNING) if running else _OF_ANY_RENTAL
        lost = bool(page) and not self._unproven.isdisjoint(due)
        self.named = self.named and not lost
        return lost
