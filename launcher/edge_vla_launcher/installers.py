"""Installs py-rattler and uv, the two programs that install everything else."""

import importlib.util
import shutil
import sys
import sysconfig
from collections.abc import Mapping
from pathlib import Path

from edge_vla_common.errors import ConfigurationError
from edge_vla_launcher import mirrors
from edge_vla_launcher.home import Home, digest, is_ready, make_empty_folder, mark_ready
from edge_vla_launcher.preflight import OLDEST_GLIBC
from edge_vla_launcher.sources import SCRIPTS
from edge_vla_launcher.steps import NETWORK_REMEDY, StepRunner
from edge_vla_launcher.variables import without_foreign_settings

# Turns off the pip settings that would forbid an installation with --target.
_PIP_OVERRIDES = {"PIP_USER": "0", "PIP_REQUIRE_VIRTUALENV": "0", "PIP_REQUIRE_HASHES": "0"}


class Installers:
    """py-rattler, for conda packages, and uv, for wheels."""

    def __init__(self, home: Home, requirements: Path, variables: Mapping[str, str]) -> None:
        self._home = home
        self._pins = requirements / "installers.txt"
        self._user_variables = variables
        self.folder = home.environments / f"installers-{digest(self._pins.read_bytes())}"
        self.uv = self.folder / "bin" / "uv"

    def variables(self) -> dict[str, str]:
        """The environment variables for running either installer."""
        return (
            without_foreign_settings(self._user_variables)
            | mirrors.download_variables(self._user_variables)
            | {"UV_CACHE_DIR": str(self._home.downloads / "uv"), "NO_COLOR": "1"}
            | {"UV_PYTHON_DOWNLOADS": "never"}
        )

    def install(self, steps: StepRunner) -> None:
        """Install both with the machine's pip, unless they are installed already."""
        if is_ready(self.folder):
            return
        pip = _pip_install()
        make_empty_folder(self.folder)
        steps.run(
            "Fetching the installers",
            [*pip, "--no-deps", "--only-binary=:all:", "--target", self.folder, "-r", self._pins],
            self.variables() | _PIP_OVERRIDES,
            NETWORK_REMEDY,
        )
        mark_ready(self.folder)

    def conda_command(self, specs: Path) -> list[str | Path]:
        """The command that solves the specs and prints pins. Add ``--prefix DIR`` to install."""
        return [
            sys.executable,
            "-I",
            SCRIPTS / "conda_install.py",
            f"--installers={self.folder}",
            f"--cache={self._home.downloads / 'conda'}",
            f"--channel={mirrors.conda_channel(self._user_variables)}",
            f"--glibc={'.'.join(map(str, OLDEST_GLIBC))}",
            f"--specs={specs}",
        ]


def _pip_install() -> list[str]:
    """The machine's equivalent of ``pip install``. Debian's Python has neither pip nor venv."""
    spec = importlib.util.find_spec("pip")
    if spec and spec.origin:
        return [sys.executable, str(Path(spec.origin).parent), "install"]
    bundled = Path(sysconfig.get_path("stdlib")) / "ensurepip" / "_bundled"
    for folder in (bundled, Path("/usr/share/python-wheels")):
        for wheel in folder.glob("pip-*.whl"):
            return [sys.executable, str(wheel / "pip"), "install"]
    if uv := shutil.which("uv"):
        return [uv, "pip", "install", "--python", sys.executable]
    if pip := shutil.which("pip3") or shutil.which("pip"):
        return [pip, "install"]
    raise ConfigurationError(
        "Setting up needs pip or uv once, and this machine has neither. On Ubuntu or Debian: "
        "sudo apt install python3-pip"
    )
