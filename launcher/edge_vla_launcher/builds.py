"""Builds each package with colcon, alone, from a copy of its sources outside the checkout."""

import os
from collections.abc import Mapping
from pathlib import Path

from edge_vla_launcher.home import Home, digest, mark_ready, start_afresh
from edge_vla_launcher.sources import source_files
from edge_vla_launcher.steps import Steps

CMAKE_TOOLCHAIN = Path(__file__).with_name("ros_wheels.cmake")


class Build:
    """One package as it is now, and the folder that holds its build."""

    def __init__(self, package: Path, home: Home, app: Path) -> None:
        self.package = package
        self.name = package.name
        self.uses_cmake = (package / "CMakeLists.txt").exists()
        # What is built is what was read here, even if a file is edited meanwhile.
        self._files = {
            str(file)[len(str(package)) + 1 :]: file.read_bytes() for file in source_files(package)
        }
        inputs = [
            part
            for name, content in self._files.items()
            if not name.startswith("test/")
            for part in (name, content)
        ]
        if self.uses_cmake:
            inputs.append(CMAKE_TOOLCHAIN.read_bytes())
        self.folder = home.builds / f"{self.name}-{digest(app.name, *inputs)}"
        self.copy = self.folder / "src" / self.name

    def run(self, steps: Steps, variables: Mapping[str, str]) -> None:
        start_afresh(self.folder)
        self.copy_sources()
        command = ["colcon", "build", "--merge-install", "--paths", str(self.copy)]
        command += ["--event-handlers", "console_direct+", "summary-", "console_stderr-"]
        steps.run(
            f"Building {self.name}",
            command,
            # colcon's own choice adds a load limit, which leaves one job on a busy machine.
            {**variables, "MAKEFLAGS": f"-j{len(os.sched_getaffinity(0))}"},
            f"Mend the error in {self.package}, then run the command again.",
            folder=self.folder,
        )
        mark_ready(self.folder)

    def copy_sources(self) -> None:
        """Write the copy. In a finished build, this can change only the tests."""
        for name, content in self._files.items():
            file = self.copy / name
            if not file.exists() or file.read_bytes() != content:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content)
