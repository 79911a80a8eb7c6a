"""Solves ``requirements/*.in`` and writes the pins beside them. Run ``requirements/repin``."""

import argparse
import os
import re
import tempfile
from pathlib import Path

from edge_vla_common.errors import EdgeVlaError
from edge_vla_launcher.environments import EXTRAS, Installers
from edge_vla_launcher.home import Home
from edge_vla_launcher.preflight import OLDEST_GLIBC
from edge_vla_launcher.steps import StepRunner, say

_HEADER = "# Written by requirements/repin from {}.\n"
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


def main(folder: Path) -> int:
    """Pin what is new in the folder's ``.in`` files or, with ``--upgrade``, repin everything."""
    parser = argparse.ArgumentParser(description="Write the pins in requirements/.")
    parser.add_argument("--upgrade", action="store_true", help="move every pin to the newest")
    upgrade = parser.parse_args().upgrade
    try:
        home = Home(os.environ)
        with home.locked() as lock:
            installers = Installers(home, folder, os.environ, StepRunner(home.logs, lock))
            installers.install()
            _pin_everything(folder, installers, upgrade)
    except EdgeVlaError as error:
        say(error.message)
        return 1
    return 0


def _pin_everything(folder: Path, installers: Installers, upgrade: bool) -> None:
    for name in ("sim", "python310", "app"):
        specs, pins = folder / f"{name}.conda.in", folder / f"{name}.conda.txt"
        if upgrade or not pins.exists():
            solved = installers.conda(f"Solving {specs.name}", specs)
            pins.write_text(_HEADER.format(specs.name) + solved)
    app_pins = (folder / "app.conda.txt").read_text()
    conda_versions = dict(re.findall(r"^([\w.-]+) ==(\S+) ", app_pins, re.MULTILINE))

    def pin_wheels(specs: str, name: str, options: list[str], provided: dict[str, str]) -> None:
        """Write NAME.pip.txt, leaving out the packages that are provided (name to version)."""
        target = folder / f"{name}.pip.txt"
        with tempfile.TemporaryDirectory() as scratch:
            solved, constraints = Path(scratch, "solved.txt"), Path(scratch, "conda.txt")
            constraints.write_text("".join(f"{each}=={provided[each]}\n" for each in provided))
            if target.exists() and not upgrade:  # uv keeps the versions in its output file.
                solved.write_text(target.read_text())
            options += ["--no-header", "--no-annotate", "-c", str(constraints), "-o", str(solved)]
            options += [f"--no-emit-package={each}" for each in provided]
            if "torch" in provided:  # Keep the CUDA dependencies of PyTorch's wheel out.
                Path(scratch, "excluded.txt").write_text("torch\ntorchvision\n")
                options += ["--excludes", str(Path(scratch, "excluded.txt"))]
            installers.uv_pip(f"Solving {target.name}", "compile", specs, *options, folder=folder)
            lines = [line for line in solved.read_text().splitlines() if line[:1].isalnum()]
        target.write_text(_HEADER.format(specs) + "\n".join(lines) + "\n")

    from_conda = {
        wheel: conda_versions[name] for name, wheel in _FROM_CONDA.items() if name in conda_versions
    }
    portable_option = f"--python-platform={_PORTABLE_PLATFORM}"
    app_options = [portable_option, f"--python-version={conda_versions['python']}"]
    pin_wheels("app.pip.in", "app", [*app_options], from_conda)
    app_wheels = re.findall(r"^(\S+)==(\S+)", (folder / "app.pip.txt").read_text(), re.MULTILINE)
    for name in EXTRAS:
        pin_wheels(f"{name}.pip.in", name, [*app_options], from_conda | dict(app_wheels))
    for machine, source in (("x86_64", "humble-x86_64.pip.in"), ("aarch64", "humble.pip.in")):
        options = ["--python-version=3.10", f"--python-platform={_HUMBLE_PLATFORM.format(machine)}"]
        pin_wheels(source, f"humble-{machine}", options, {})
    options = ["--python-version=3.10", portable_option, "-c", "humble-x86_64.pip.txt"]
    pin_wheels("python310.pip.in", "python310", options, {})
