"""Builds each ROS package with colcon, on its own, from a copy outside the checkout."""

import os
from collections.abc import Mapping
from pathlib import Path

from edge_vla_launcher.home import Home, digest, make_empty_folder, mark_ready
from edge_vla_launcher.sources import source_files
from edge_vla_launcher.steps import StepRunner

CMAKE_TOOLCHAIN = Path(__file__).with_name("ros_wheels.cmake")


class Build:
    """A snapshot of one package's sources, and the colcon workspace in which it is built.

    The workspace's name has a hash of the sources (without tests) and of the ``app`` environment.
    """

    def __init__(self, package: Path, home: Home, app: Path) -> None:
        self.package = package
        self.name = package.name
        self.uses_cmake = (package / "CMakeLists.txt").exists()
        # Read the sources once, so that the digest matches the build even if a file is edited.
        self._files = {
            str(file.relative_to(package)): file.read_bytes() for file in source_files(package)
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
        self.source_copy = self.folder / "src" / self.name

    def run(self, steps: StepRunner, variables: Mapping[str, str]) -> None:
        make_empty_folder(self.folder)
        self.copy_sources()
        command = ["colcon", "build", "--merge-install", "--paths", str(self.source_copy)]
        command += ["--event-handlers", "console_direct+", "summary-", "console_stderr-"]
        steps.run(
            f"Building {self.name}",
            command,
            # Replace colcon's MAKEFLAGS, whose load limit runs only one job on a busy machine.
            {**variables, "MAKEFLAGS": f"-j{len(os.sched_getaffinity(0))}"},
            f"Fix the error in {self.package}, then run the command again.",
            folder=self.folder,
        )
        mark_ready(self.folder)

    def copy_sources(self) -> None:
        """Write the snapshot into the workspace. After a build, only the tests can differ."""
        for name, content in self._files.items():
            file = self.source_copy / name
            if not file.exists() or file.read_bytes() != content:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content)
