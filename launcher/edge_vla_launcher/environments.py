"""The portable runtime's pinned conda environments: their sizes, and how they are installed."""

import importlib.util
import json
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from edge_vla_common.errors import ConfigurationError
from edge_vla_launcher.home import Home, digest, is_ready, make_empty_folder, mark_ready
from edge_vla_launcher.mirrors import conda_channel, download_variables
from edge_vla_launcher.preflight import OLDEST_GLIBC
from edge_vla_launcher.sources import SCRIPTS
from edge_vla_launcher.steps import StepRunner
from edge_vla_launcher.variables import without_foreign_settings

_UV_SETTINGS = {"NO_COLOR": "1", "UV_PYTHON_DOWNLOADS": "never"}
# Turns off the pip settings that would forbid an installation with --target.
_PIP_OVERRIDES = {"PIP_USER": "0", "PIP_REQUIRE_VIRTUALENV": "0", "PIP_REQUIRE_HASHES": "0"}
_ACTIVATION_FILE = "activation.json"
_ACTIVATION_SCRIPT = (
    'for f in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do . "$f"; done >&2; env -0'
)


@dataclass(frozen=True)
class Download:
    """A conda environment or a model's weights to download. The README quotes the sizes."""

    name: str  # An environment's pins are requirements/NAME.conda.txt and NAME.pip.txt.
    contents: str  # A description for the user.
    download_gb: float
    disk_gb: float  # Once installed, with the installers' caches.


APP = Download("app", "ROS 2, PyTorch and the planner", download_gb=1.26, disk_gb=5.6)
SIM = Download("sim", "Gazebo", download_gb=0.83, disk_gb=3.4)
PYTHON310 = Download("python310", "Python 3.10 for the tests", download_gb=0.3, disk_gb=1.5)
DEFAULT_MODEL = Download("embedded", "the embedded model and SAM", download_gb=1.7, disk_gb=1.8)
EXTRAS = ("speech", "voices")


def describe_downloads(downloads: Sequence[Download]) -> str:
    """The total sizes, followed by each part's download size."""
    parts = "; ".join(f"{each.contents}, {each.download_gb:.1f} GB" for each in downloads)
    return (
        f"about {sum(each.download_gb for each in downloads):.1f} GB to download ({parts}) and "
        f"{sum(each.disk_gb for each in downloads):.0f} GB on disk"
    )


class Installers:
    """Runs py-rattler, which installs conda packages, and uv, which installs wheels."""

    def __init__(
        self, home: Home, requirements: Path, variables: Mapping[str, str], steps: StepRunner
    ) -> None:
        self._pins, self._steps = requirements / "installers.txt", steps
        self._folder = home.environments / f"installers-{digest(self._pins.read_bytes())}"
        self._conda_settings = [home.downloads / "conda", conda_channel(variables)]
        self._variables = without_foreign_settings(variables) | download_variables(variables)
        self._variables |= {"UV_CACHE_DIR": str(home.downloads / "uv"), **_UV_SETTINGS}

    def install(self) -> None:
        """Install py-rattler and uv with the machine's pip, unless they are installed already."""
        if is_ready(self._folder):
            return
        command = [*_pip_install(), "--no-deps", "--only-binary=:all:"]
        command += ["--target", str(self._folder), "-r", str(self._pins)]
        make_empty_folder(self._folder)
        self._steps.run("Fetching the installers", command, self._variables | _PIP_OVERRIDES)
        mark_ready(self._folder)

    def conda(self, title: str, specs: Path, prefix: Path | None = None) -> str:
        """Install the specs into ``prefix``. With no prefix, solve them and return the pins."""
        glibc = ".".join(map(str, OLDEST_GLIBC))
        arguments = [*self._conda_settings, glibc, specs, prefix or ""]
        command = [sys.executable, "-s", SCRIPTS / "conda_install.py", *arguments]
        variables = self._variables | {"PYTHONPATH": str(self._folder)}
        return self._steps.run(title, list(map(str, command)), variables)

    def uv_pip(self, title: str, *arguments: str | Path, folder: Path | None = None) -> None:
        command = [self._folder / "bin" / "uv", "pip", *arguments]
        self._steps.run(title, command, self._variables, folder=folder)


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


class Environment:
    """A conda environment, in a folder that is named after a hash of its pinned versions."""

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

    def install(self, installers: Installers) -> None:
        """Install the conda packages and then the wheels, and record the activation variables."""
        installers.install()
        make_empty_folder(self.folder)
        contents = self.download.contents
        title = f"Installing the conda packages of {contents}"
        installers.conda(title, self._conda_pins, self.folder)
        if self._pip_pins.exists():
            # Copy the pins to a path with no spaces, because uv splits that path at spaces.
            pins = shutil.copyfile(self._pip_pins, self.folder / self._pip_pins.name)
            title = f"Installing the wheels of {contents}"
            installers.uv_pip(title, "install", "--no-deps", "-p", self.python, "-r", pins)
        (self.folder / _ACTIVATION_FILE).write_text(json.dumps(self._run_activation_scripts()))
        mark_ready(self.folder)

    def _run_activation_scripts(self) -> dict[str, str]:
        output = subprocess.run(
            ["bash", "-c", _ACTIVATION_SCRIPT],
            env={"CONDA_PREFIX": str(self.folder), "PATH": "/usr/bin:/bin"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        ).stdout
        found = dict(entry.split("=", 1) for entry in output.split("\0") if entry)
        return {name: found[name] for name in found.keys() - {"PATH", "PWD", "SHLVL", "_"}}


class Extra:
    """Optional wheels for the app environment, in a folder of their own so that it never changes.

    The pins are requirements/NAME.pip.txt, which lacks the packages that the environment has.
    """

    def __init__(self, name: str, home: Home, requirements: Path, app: Environment) -> None:
        self._name, self._app, self._pins = name, app, requirements / f"{name}.pip.txt"
        inputs = digest(app.folder.name, self._pins.read_bytes())
        self.folder = home.environments / f"{name}-{inputs}"

    def install(self, installers: Installers) -> None:
        installers.install()
        make_empty_folder(self.folder)
        pins = shutil.copyfile(self._pins, self.folder / self._pins.name)
        options = ("--no-deps", "-p", self._app.python, "--target", self.folder, "-r", pins)
        installers.uv_pip(f"Installing the wheels of the {self._name} extra", "install", *options)
        mark_ready(self.folder)


def activation_variables(folder: Path) -> dict[str, str]:
    """The variables that an installed environment's conda activation scripts set."""
    return dict(json.loads((folder / _ACTIVATION_FILE).read_text()))
