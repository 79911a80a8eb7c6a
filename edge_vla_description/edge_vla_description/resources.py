"""Resolves the file addresses in a robot profile or a URDF."""

import os
import sys
from pathlib import Path

from edge_vla_description.errors import RobotProfileError


def resolve(address: str, folder: Path) -> Path:
    """The file at a ``package://`` or ``file://`` address, or at a path relative to a folder."""
    if address.startswith("package://"):
        package, _, inside = address.removeprefix("package://").partition("/")
        path = _share_folder(package) / inside
    else:
        path = folder / os.path.expanduser(address.removeprefix("file://"))  # noqa: PTH111
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        raise RobotProfileError(f"the file {path} does not exist. Correct '{address}'")
    return path.absolute()


def _share_folder(package: str) -> Path:
    prefixes = [Path(each) for each in os.environ.get("AMENT_PREFIX_PATH", "").split(":") if each]
    # pip installs example-robot-data under cmeel.prefix, beside the Python packages.
    prefixes += [Path(each) / "cmeel.prefix" for each in sys.path] + [Path(sys.prefix)]
    for prefix in prefixes:
        if (prefix / "share" / package).is_dir():
            return prefix / "share" / package
    remedy = "Source the workspace that holds it"
    if package == "example-robot-data":
        remedy = "Run `pip install example-robot-data`"
    raise RobotProfileError(f"the package '{package}' is not installed. {remedy}")
