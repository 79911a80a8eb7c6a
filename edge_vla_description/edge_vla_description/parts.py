"""Composes a robot profile from an arm and a gripper that are described in files of their own.

A part is a YAML file that holds some of a profile's keys. A profile includes one by giving a
built-in name or a path as the value of ``arm`` or ``gripper``.
"""

from pathlib import Path
from typing import Any

from edge_vla_common.config.files import read_yaml
from edge_vla_description.errors import RobotProfileError
from edge_vla_description.resources import resolve

_FILE_KEYS = ("urdf", "srdf")


def with_parts(profile: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Merge a profile's parts into it, and make the paths of all URDF and SRDF files absolute.

    The files of the arm, the gripper and the profile are listed in that order. For any other key,
    the profile's own value replaces a part's.
    """
    own, sources = dict(profile), []
    for kind in ("arm", "gripper"):
        if isinstance(own.get(kind), str):
            path = _find_part(kind, own.pop(kind), folder)
            sources.append((read_yaml(path, f"{kind} file"), path.parent))
    merged: dict[str, Any] = {}
    for values, parent in (*sources, (own, folder)):
        for key, value in values.items():
            if key in _FILE_KEYS:
                names = value if isinstance(value, list) else [value]
                value = [*merged.get(key, ()), *(resolve(str(name), parent) for name in names)]
            merged[key] = value
    return merged


def _find_part(kind: str, name: str, folder: Path) -> Path:
    built_in = {path.stem: path for path in (Path(__file__).parent / f"{kind}s").glob("*.yaml")}
    if name in built_in:
        return built_in[name]
    if not name.endswith((".yaml", ".yml")):
        raise RobotProfileError(
            f"there is no {kind} '{name}'. "
            f"Give the path of a YAML file, or one of {', '.join(sorted(built_in))}"
        )
    return resolve(name, folder)
