"""The pinned environments of the portable runtime: conda packages first, then wheels."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from edge_vla_launcher.home import Home, digest, mark_ready, start_afresh
from edge_vla_launcher.installers import Installers
from edge_vla_launcher.steps import NETWORK_REMEDY, Steps

_ACTIVATION = "activation.json"
_ACTIVATE = 'for f in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do . "$f"; done >&2; env -0'


@dataclass(frozen=True)
class Recipe:
    """An environment whose pins are ``requirements/NAME.conda.txt`` and ``NAME.pip.txt``."""

    name: str
    contents: str
    download_gb: float
    disk_gb: float


APP = Recipe("app", "ROS 2, PyTorch and the planner", download_gb=1.2, disk_gb=6.0)
SIM = Recipe("sim", "Gazebo", download_gb=0.8, disk_gb=3.5)
PYTHON310 = Recipe("python310", "Python 3.10 for the tests", download_gb=0.3, disk_gb=1.5)


class Environment:
    """Where one recipe is installed, and how."""

    def __init__(self, recipe: Recipe, home: Home, requirements: Path) -> None:
        self.recipe = recipe
        self._conda_pins = requirements / f"{recipe.name}.conda.txt"
        self._pip_pins = requirements / f"{recipe.name}.pip.txt"
        pins = [
            line
            for file in (self._conda_pins, self._pip_pins)
            if file.exists()
            for line in file.read_text().splitlines()
            if not line.startswith("#")
        ]
        # An environment has its own path written into it, so a home that was moved needs new ones.
        self.folder = home.environments / f"{recipe.name}-{digest(str(home.path), *pins)}"
        self.python = self.folder / "bin" / "python"

    def install(self, installers: Installers, steps: Steps) -> None:
        start_afresh(self.folder)
        variables = installers.variables()
        steps.run(
            f"Installing the conda packages of {self.recipe.contents}",
            [*installers.conda_command(self._conda_pins), "--prefix", self.folder],
            variables,
            NETWORK_REMEDY,
        )
        if self._pip_pins.exists():
            # A copy, because uv splits the name of a requirements file at spaces.
            pins = self.folder / self._pip_pins.name
            pins.write_bytes(self._pip_pins.read_bytes())
            steps.run(
                f"Installing the wheels of {self.recipe.contents}",
                [installers.uv, "pip", "install", "--no-deps", "-p", self.python, "-r", pins],
                variables,
                NETWORK_REMEDY,
            )
        (self.folder / _ACTIVATION).write_text(json.dumps(self._run_activation_scripts()))
        mark_ready(self.folder)

    def _run_activation_scripts(self) -> dict[str, str]:
        output = subprocess.run(
            ["bash", "-c", _ACTIVATE],
            env={"CONDA_PREFIX": str(self.folder), "PATH": "/usr/bin:/bin"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        ).stdout
        found = dict(entry.split("=", 1) for entry in output.split("\0") if entry)
        return {name: found[name] for name in found.keys() - {"PATH", "PWD", "SHLVL", "_"}}


def activation_variables(folder: Path) -> dict[str, str]:
    """What an installed environment's activation scripts set."""
    variables: dict[str, str] = json.loads((folder / _ACTIVATION).read_text())
    return variables
