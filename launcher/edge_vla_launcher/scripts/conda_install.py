"""Solves conda specs with py-rattler, and installs the solution or prints it as pins.

Usage: conda_install.py CACHE CHANNEL GLIBC SPECS PREFIX. With an empty PREFIX it prints the pins.
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler
from rattler.install import InstallerReporter


class _Progress(InstallerReporter):  # type: ignore[misc]
    """Prints how much has been downloaded, after each package."""

    def __init__(self, sizes_mb: dict[str, float]) -> None:
        self._sizes_mb, self._fetched_mb = sizes_mb, 0.0
        self._names: dict[int, str] = {}

    def on_populate_cache_start(self, operation: int, package_name: str) -> int:
        self._names[operation] = package_name
        return operation

    def on_populate_cache_complete(self, cache_entry: int) -> None:
        self._fetched_mb += self._sizes_mb.get(self._names[cache_entry], 0.0)
        print(f"{self._fetched_mb:.0f} of {sum(self._sizes_mb.values()):.0f} MB", flush=True)


async def _main(cache: str, channel: str, glibc: str, specs: str, prefix: str) -> None:
    lines = (line.partition("#")[0].strip() for line in Path(specs).read_text().splitlines())
    # Solve for the oldest supported machine, so that the pins work for every user.
    machine = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in {"__unix": "0", "__linux": "4.18", "__glibc": glibc}.items()
    ]
    gateway = rattler.Gateway(cache_dir=Path(cache, "index"))
    wanted = [line for line in lines if line]
    records = await rattler.solve([channel], wanted, gateway=gateway, virtual_packages=machine)
    if not prefix:
        print(*sorted(f"{r.name.normalized} =={r.version} {r.build}" for r in records), sep="\n")
        return
    progress = _Progress({each.name.normalized: (each.size or 0) / 1e6 for each in records})
    await rattler.install(
        records, prefix, cache_dir=Path(cache, "packages"), show_progress=False, reporter=progress
    )


if __name__ == "__main__":
    status = 0
    try:
        asyncio.run(_main(*sys.argv[1:]))
    except Exception as error:  # rattler's exceptions have no common base.
        print(f"{type(error).__name__}: {error}")
        status = 1
    sys.stdout.flush()
    os._exit(status)  # rattler's threads must not call into an interpreter that is shutting down.
