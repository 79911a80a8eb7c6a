"""Solves conda specs with py-rattler, and installs the solution or prints it as pins."""

import argparse
import asyncio
import os
import sys
from pathlib import Path
from typing import Any


async def _solve(arguments: argparse.Namespace) -> Any:
    import rattler

    lines = (line.partition("#")[0].strip() for line in arguments.specs.read_text().splitlines())
    # Solve for the oldest supported machine, so that the pins work for every user.
    machine = {"__unix": "0", "__linux": "4.18", "__glibc": arguments.glibc}
    return await rattler.solve(
        [arguments.channel],
        [line for line in lines if line],
        gateway=rattler.Gateway(cache_dir=arguments.cache / "index"),
        virtual_packages=[
            rattler.GenericVirtualPackage(
                rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
            )
            for name, version in machine.items()
        ],
    )


async def _install(records: Any, arguments: argparse.Namespace) -> None:
    import rattler
    from rattler.install import InstallerReporter

    sizes_mb = {record.name.normalized: (record.size or 0) / 1e6 for record in records}
    names: dict[int, str] = {}
    fetched_mb: list[float] = []

    class Progress(InstallerReporter):  # type: ignore[misc]
        def on_populate_cache_start(self, operation: int, package_name: str) -> int:
            names[operation] = package_name
            return operation

        def on_populate_cache_complete(self, cache_entry: int) -> None:
            fetched_mb.append(sizes_mb.get(names[cache_entry], 0.0))
            print(f"{sum(fetched_mb):.0f} of {sum(sizes_mb.values()):.0f} MB", flush=True)

    await rattler.install(
        records,
        target_prefix=arguments.prefix,
        cache_dir=arguments.cache / "packages",
        show_progress=False,
        reporter=Progress(),
    )


async def _work(arguments: argparse.Namespace) -> None:
    records = await _solve(arguments)
    if arguments.prefix:
        await _install(records, arguments)
    else:
        print(*sorted(f"{r.name.normalized} =={r.version} {r.build}" for r in records), sep="\n")


def main() -> None:
    """Install the specs into a prefix or, given none, print their solution as pins."""
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--installers", "--cache", "--specs", "--prefix"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--channel")
    parser.add_argument("--glibc")
    arguments = parser.parse_args()
    sys.path.insert(0, str(arguments.installers))
    status = 0
    try:
        asyncio.run(_work(arguments))
    except Exception as error:  # rattler's exceptions have no common base.
        print(f"{type(error).__name__}: {error}")
        status = 1
    sys.stdout.flush()
    os._exit(status)  # rattler's threads must not call into an interpreter that is shutting down.


if __name__ == "__main__":
    main()
