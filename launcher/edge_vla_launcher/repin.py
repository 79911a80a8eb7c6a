"""Solves ``requirements/*.in`` and writes the pins beside them. Run ``requirements/repin``."""

import argparse
import os
import re
import tempfile
from pathlib import Path

from edge_vla_common.errors import EdgeVlaError
from edge_vla_launcher.home import Home
from edge_vla_launcher.host import OLDEST_GLIBC
from edge_vla_launcher.installers import Installers
from edge_vla_launcher.steps import Steps, say

_HEADER = "# Written by requirements/repin from {}.\n"
_REMEDY = "Mend the .in file, or check the network."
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
    def __init__(self, folder: Path, installers: Installers, steps: Steps, upgrade: bool) -> None:
        self._folder = folder
        self._installers = installers
        self._steps = steps
        self._upgrade = upgrade

    def conda(self, name: str) -> dict[str, str]:
        """Pin an environment's conda packages, and return their versions."""
        specs, pins = (self._folder / f"{name}.conda.{suffix}" for suffix in ("in", "txt"))
        if self._upgrade or not pins.exists():
            command = self._installers.conda_command(specs)
            solved = self._steps.run(f"Solving {specs.name}", command, self._variables(), _REMEDY)
            pins.write_text(_HEADER.format(specs.name) + solved)
        return dict(re.findall(r"^([\w.-]+) ==(\S+) ", pins.read_text(), re.MULTILINE))

    def pip(self, specs: str, pins: str, options: list[str], given: dict[str, str]) -> None:
        """Pin wheels, less the packages that are ``given`` at these versions by other means."""
        target = self._folder / pins
        with tempfile.TemporaryDirectory() as scratch:
            solved, constraints = Path(scratch, "solved.txt"), Path(scratch, "given.txt")
            constraints.write_text("".join(f"{name}=={given[name]}\n" for name in given))
            if target.exists() and not self._upgrade:  # uv keeps the versions that it finds there.
                solved.write_text(target.read_text())
            command = [str(self._installers.uv), "pip", "compile", specs, *options]
            command += ["--no-header", "--no-annotate", "-c", str(constraints), "-o", str(solved)]
            command += [f"--no-emit-package={name}" for name in given]
            if "torch" in given:  # Its wheel, unlike conda's build, asks for CUDA.
                Path(scratch, "excluded.txt").write_text("torch\ntorchvision\n")
                command += ["--excludes", str(Path(scratch, "excluded.txt"))]
            self._steps.run(f"Solving {pins}", command, self._variables(), _REMEDY, self._folder)
            lines = [line for line in solved.read_text().splitlines() if line[:1].isalnum()]
        target.write_text(_HEADER.format(specs) + "\n".join(lines) + "\n")

    def _variables(self) -> dict[str, str]:
        return self._installers.variables()


def main(folder: Path) -> int:
    """Pin what is new in the .in files of the folder or, with ``--upgrade``, everything afresh."""
    parser = argparse.ArgumentParser(description="Write the pins in requirements/.")
    parser.add_argument("--upgrade", action="store_true", help="move every pin to the newest")
    upgrade = parser.parse_args().upgrade
    try:
        home = Home(os.environ)
        with home.locked() as lock:
            steps = Steps(home.logs, lock)
            installers = Installers(home, folder, os.environ)
            installers.provide(steps)
            _pin_everything(_Pinner(folder, installers, steps, upgrade))
    except EdgeVlaError as error:
        say(error.message)
        return 1
    return 0


def _pin_everything(pinner: _Pinner) -> None:
    pinner.conda("sim")
    pinner.conda("python310")
    app = pinner.conda("app")
    given = {wheel: app[name] for name, wheel in _FROM_CONDA.items() if name in app}
    portable = f"--python-platform={_PORTABLE_PLATFORM}"
    pinner.pip("app.pip.in", "app.pip.txt", [portable, f"--python-version={app['python']}"], given)
    for machine, specs in (("x86_64", "humble-x86_64.pip.in"), ("aarch64", "humble.pip.in")):
        options = ["--python-version=3.10", f"--python-platform={_HUMBLE_PLATFORM.format(machine)}"]
        pinner.pip(specs, f"humble-{machine}.pip.txt", options, {})
    options = ["--python-version=3.10", portable, "-c", "humble-x86_64.pip.txt"]
    pinner.pip("python310.pip.in", "python310.pip.txt", options, {})
