"""Installs a pinned environment of the portable runtime: conda packages first, then wheels."""

import json
import subprocess
from pathlib import Path

from edge_vla_launcher.downloads import Download
from edge_vla_launcher.home import Home, digest, make_empty_folder, mark_ready
from edge_vla_launcher.installers import Installers
from edge_vla_launcher.steps import NETWORK_REMEDY, StepRunner

_ACTIVATION_FILE = "activation.json"
_ACTIVATE = 'for f in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do . "$f"; done >&2; env -0'


class Environment:
    """A conda environment, in a folder that is named after its pins."""

    def __init__(self, download: Download, home: Home, requirements: Path) -> None:
        self.download = download
        self._conda_pins = requirements / f"{download.name}.conda.txt"
        self._pip_pins = requirements / f"{download.name}.pip.txt"
        pins = [
            line
            for file in (self._conda_pins, self._pip_pins)
            if file.exists()
            for line in file.read_text().splitlines()
            if not line.startswith("#")
        ]
        # An environment embeds its own path, so moving EDGE_VLA_HOME must give it a new digest.
        self.folder = home.environments / f"{download.name}-{digest(str(home.path), *pins)}"
        self.python = self.folder / "bin" / "python"

    def install(self, installers: Installers, steps: StepRunner) -> None:
        make_empty_folder(self.folder)
        variables = installers.variables()
        steps.run(
            f"Installing the conda packages of {self.download.contents}",
            [*installers.conda_command(self._conda_pins), "--prefix", self.folder],
            variables,
            NETWORK_REMEDY,
        )
        if self._pip_pins.exists():
            # A copy, because uv splits the name of a requirements file at spaces.
            pins = self.folder / self._pip_pins.name
            pins.write_bytes(self._pip_pins.read_bytes())
            steps.run(
                f"Installing the wheels of {self.download.contents}",
                [installers.uv, "pip", "install", "--no-deps", "-p", self.python, "-r", pins],
                variables,
                NETWORK_REMEDY,
            )
        (self.folder / _ACTIVATION_FILE).write_text(json.dumps(self._run_activation_scripts()))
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
    """The variables that an installed environment's conda activation scripts set."""
    variables: dict[str, str] = json.loads((folder / _ACTIVATION_FILE).read_text())
    return variables
