"""`python -m provingfleet.sandbox.conda PREFIX SPEC...` installs conda-forge packages."""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve
from rattler.exceptions import GatewayError, InstallerError, SolverError


async def _install(prefix: Path, specs: list[str]) -> None:
    downloads = prefix.parent / "downloads"
    records = await solve(
        ["conda-forge"],
        specs,
        gateway=Gateway(cache_dir=downloads / "index", show_progress=True),
        virtual_packages=VirtualPackage.detect(),
    )
    megabytes = sum(record.size or 0 for record in records) / 1e6
    print(f"  {len(records)} package(s), {megabytes:.0f} MB", file=sys.stderr)
    await install(records, prefix, cache_dir=downloads / "packages")


def _main(prefix: str, *specs: str) -> int:
    try:
        asyncio.run(_install(Path(prefix), list(specs)))
    except (GatewayError, InstallerError, SolverError) as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    # No orderly shutdown: a thread of rattler's that calls into Python during one aborts the
    # process, and a finished install would then look like a failed one.
    os._exit(_main(*sys.argv[1:]))
