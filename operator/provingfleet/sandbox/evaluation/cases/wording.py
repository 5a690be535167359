"""Log lines that no signature knows. They are invented, in the manner of the real programs'."""

from random import Random

from provingfleet.sandbox.evaluation.causes import Cause

# Each {} becomes a small number.
WARNINGS = {
    Cause.GPU_MEMORY: (
        "WARN gpu0: retired pages pending: {} (double bit), a reset is required",
        "WARN NVRM: Xid (PCI:0000:41:00): 63, row remapper: new row marked, {} of 512 banks used",
        "WARN gpu0: volatile uncorrected ECC count rose to {}",
    ),
    Cause.HEAT: (
        "WARN gpu0: HW Thermal Slowdown is Active, for {} s of the last 100",
        "WARN gpu0: core at 94 C (slowdown at 90 C), SM clock cut to 6{} MHz",
        "WARN gpu0: fan 2 reports 0 rpm, junction at 104.{} C and rising",
    ),
    Cause.PCIE: (
        "WARN gpu0: link retrained to Gen1 x1, from Gen4 x16 ({} times this hour)",
        "WARN pcieport 0000:40:01.1: AER: {} corrected errors, BadTLP, replay timer timeout",
    ),
    Cause.BAD_DISK: (
        "WARN cuzk_core::srs: read was retried {} times: Input/output error (os error 5)",
        "WARN blk_update_request: critical medium error, dev nvme0n1, sector 8841{}",
        "WARN smartd: Device: /dev/sda, {} Currently unreadable (pending) sectors",
    ),
    Cause.POWER: (
        "WARN gpu0: HW Power Brake Slowdown was asserted {} times",
        "WARN gpu0: 12V rail fell to 10.{} V under load",
    ),
}
HARMLESS = (
    "WARN cuzk: the option gpu_threads is deprecated, and {} is ignored",
    "WARN h2: a client closed stream {} before the trailers were read",
    "WARN cuzk_core::pce: cache entry is {} h old, and was rebuilt in the background",
    "WARN metrics: a scrape took {} ms",
    "WARN gpu0: persistence mode is off; {} ms were added to the first call",
    "WARN gpu0: ECC is not supported by this device, so check {} was skipped",
    "WARN gpu0: temperature 64.{} C, within the limit",
    "WARN tokio: a blocking task ran for {} ms",
)
CURIO_ERRORS = {
    Cause.VERSION: (
        "harmonydb: found applied migration 202701{} that this build does not contain",
        'preparing tasks: column "sched_epoch_{}" does not exist (SQLSTATE 42703)',
        "remote API version 2.{}.0 is newer than this node supports",
    ),
    Cause.TOKEN: (
        "starting node: JWT verification failed: signature is invalid (key id {})",
        "starting node: RPC error (401): the bearer expired {} minutes ago",
    ),
    Cause.CONNECTIONS: (
        "FATAL: sorry, too many clients already (SQLSTATE 53300), attempt {}",
        "FATAL: remaining connection slots are reserved for superusers, attempt {}",
    ),
}


def line(dice: Random, wordings: tuple[str, ...]) -> str:
    return dice.choice(wordings).format(dice.randint(11, 79))
