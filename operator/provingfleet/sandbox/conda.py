"""`python -m provingfleet.sandbox.conda PREFIX SPEC...` installs conda-forge packages."""

import asyncio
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


if __name__ == "__main__":
    try:
        asyncio.run(_install(Path(sys.argv[1]), sys.argv[2:]))
    except (GatewayError, InstallerError, SolverError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
