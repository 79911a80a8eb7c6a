"""Solves ``requirements/*.in`` and writes the pins beside them. Run ``requirements/repin``."""

import argparse
import os
import re
import tempfile
from pathlib import Path

from edge_vla_common.errors import EdgeVlaError
from edge_vla_launcher.home import Home
from edge_vla_launcher.installers import Installers
from edge_vla_launcher.preflight import OLDEST_GLIBC
from edge_vla_launcher.steps import StepRunner, say

_HEADER = "# Written by requirements/repin from {}.\n"
_REMEDY = "Fix the .in file, or check the network."
_PORTABLE_PLATFORM = "x86_64-manylinux_{}_{}".format(*OLDEST_GLIBC)
_HUMBLE_PLATFORM = "{}-manylinux_2_35"  # Ubuntu 22.04
# Python packages that the app environment takes from conda, by conda's name and by pip's.
_FROM_CONDA = {"pytorch": "torch"} | {
    name: name
    for name in (
        *("filelock", "fsspec", "jinja2", "markupsafe", "mpmath", "networkx", "numpy", "pillow"),
        *("protobuf", "setuptools", "sympy", "torchvision", "typing-extensions"),
    )
}


class _Pinner:
    """Solves one ``.in`` file at a time. Existing pins are kept unless ``upgrade`` is set."""

    def __init__(
        self, folder: Path, installers: Installers, steps: StepRunner, upgrade: bool
    ) -> None:
        self._folder = folder
        self._installers = installers
        self._variables = installers.variables()
        self._steps = steps
        self._upgrade = upgrade

    def conda(self, name: str) -> dict[str, str]:
        """Pin an environment's conda packages, and return their versions."""
        specs, pins = (self._folder / f"{name}.conda.{suffix}" for suffix in ("in", "txt"))
        if self._upgrade or not pins.exists():
            command = self._installers.conda_command(specs)
            solved = self._steps.run(f"Solving {specs.name}", command, self._variables, _REMEDY)
            pins.write_text(_HEADER.format(specs.name) + solved)
        return dict(re.findall(r"^([\w.-]+) ==(\S+) ", pins.read_text(), re.MULTILINE))

    def pip(self, specs: str, pins: str, options: list[str], from_conda: dict[str, str]) -> None:
        """Pin wheels, leaving out the packages that conda provides at the given versions."""
        target = self._folder / pins
        with tempfile.TemporaryDirectory() as scratch:
            solved, constraints = Path(scratch, "solved.txt"), Path(scratch, "conda.txt")
            constraints.write_text("".join(f"{name}=={from_conda[name]}\n" for name in from_conda))
            if target.exists() and not self._upgrade:  # uv keeps the versions in its output file.
                solved.write_text(target.read_text())
            command = [str(self._installers.uv), "pip", "compile", specs, *options]
            command += ["--no-header", "--no-annotate", "-c", str(constraints), "-o", str(solved)]
            command += [f"--no-emit-package={name}" for name in from_conda]
            if "torch" in from_conda:  # PyTorch's wheel, unlike conda's build, requires CUDA.
                Path(scratch, "excluded.txt").write_text("torch\ntorchvision\n")
                command += ["--excludes", str(Path(scratch, "excluded.txt"))]
            self._steps.run(f"Solving {pins}", command, self._variables, _REMEDY, self._folder)
            lines = [line for line in solved.read_text().splitlines() if line[:1].isalnum()]
        target.write_text(_HEADER.format(specs) + "\n".join(lines) + "\n")


def main(folder: Path) -> int:
    """Pin what is new in the folder's ``.in`` files or, with ``--upgrade``, repin everything."""
    parser = argparse.ArgumentParser(description="Write the pins in requirements/.")
    parser.add_argument("--upgrade", action="store_true", help="move every pin to the newest")
    upgrade = parser.parse_args().upgrade
    try:
        home = Home(os.environ)
        with home.locked() as lock:
            steps = StepRunner(home.logs, lock)
            installers = Installers(home, folder, os.environ)
            installers.install(steps)
            _pin_everything(_Pinner(folder, installers, steps, upgrade))
    except EdgeVlaError as error:
        say(error.message)
        return 1
    return 0


def _pin_everything(pinner: _Pinner) -> None:
    pinner.conda("sim")
    pinner.conda("python310")
    app = pinner.conda("app")
    from_conda = {wheel: app[name] for name, wheel in _FROM_CONDA.items() if name in app}
    portable = f"--python-platform={_PORTABLE_PLATFORM}"
    pinner.pip(
        "app.pip.in", "app.pip.txt", [portable, f"--python-version={app['python']}"], from_conda
    )
    for machine, specs in (("x86_64", "humble-x86_64.pip.in"), ("aarch64", "humble.pip.in")):
        options = ["--python-version=3.10", f"--python-platform={_HUMBLE_PLATFORM.format(machine)}"]
        pinner.pip(specs, f"humble-{machine}.pip.txt", options, {})
    options = ["--python-version=3.10", portable, "-c", "humble-x86_64.pip.txt"]
    pinner.pip("python310.pip.in", "python310.pip.txt", options, {})
