"""Writes a calibration as a marked block at the end of a ROS 2 parameter file.

The block overrides the sections above it, so the rest of the file and its comments need no change.
"""

import os
import re
import shutil
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from scipy.spatial.transform import Rotation

from edge_vla_bringup.options import StackOptions
from edge_vla_bringup.parameter_files import read_sections
from edge_vla_common.atomic import atomic_path
from edge_vla_common.config.files import parse_yaml, read_text
from edge_vla_common.config.parameters import flatten
from edge_vla_common.errors import ConfigurationError, InputError
from edge_vla_common.geometry.transforms import FloatArray, Transform
from edge_vla_common.ros import names
from edge_vla_tools.calibration.table import Table

_PLACEHOLDER_TABLE = Table(0.0, np.zeros(2), np.ones(2), 0.0, np.eye(4))


def rpy_deg_of(transform: Transform) -> FloatArray:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # At gimbal lock, any equivalent angles will do.
        return np.asarray(Rotation.from_matrix(transform[:3, :3]).as_euler("xyz", degrees=True))


def check_writable(path: Path, namespace: str) -> None:
    """Raise the `InputError` that `write_calibration` would, before the arm has moved."""
    with _writable(path) as target, tempfile.TemporaryDirectory(dir=target.parent) as folder:
        _write_draft(Path(folder, target.name), path, namespace, _PLACEHOLDER_TABLE)


def write_calibration(path: Path, namespace: str, table: Table) -> None:
    """Add the block to the file atomically, replacing any block written before."""
    with _writable(path) as target, atomic_path(target) as draft:
        _write_draft(draft, path, namespace, table)


@contextmanager
def _writable(path: Path) -> Iterator[Path]:
    """Yield the path with links resolved, and report any failure to write as bad input."""
    try:
        target = Path(os.path.realpath(path))
        if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
            raise InputError(f"{path} is not a file that can be written. Give another --out.")
        yield target
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Give another --out.") from error


def _write_draft(draft: Path, path: Path, namespace: str, table: Table) -> None:
    """Write the new content of ``path`` to ``draft``, and check that the stack can read it."""
    old = read_text(path, "parameter file") if path.exists() else ""
    draft.write_text(_text_with_block(old, path, namespace, table), encoding="utf-8")
    try:
        read_sections(StackOptions(params_file=(draft,), namespace=namespace))
    except ConfigurationError as error:
        raise InputError(error.message.replace(str(draft), str(path))) from error
    if path.exists():
        shutil.copymode(path, draft)


def _text_with_block(old_text: str, path: Path, namespace: str, table: Table) -> str:
    """The file's text with the new block. Raise if that would change any other parameter."""
    label = f"edge-vla calibrate{f' --namespace {namespace}' if namespace else ''}"
    begin = f"# Begin: written by `{label}`, format 1. It overrides what is above.\n"
    end = f"# End: written by `{label}`.\n"
    other_text = re.sub(
        f"{re.escape(begin)}.*?{re.escape(end[:-1])}\n?", "", old_text, flags=re.DOTALL
    )
    other_text += "\n" if other_text and not other_text.endswith("\n") else ""
    refusal = InputError(
        f"The calibration cannot be added to {path} without changing what else it holds. "
        "Give another --out, and pass both files to --params."
    )
    existing_sections, block = _parse(other_text, path), {}
    for node, values in _parameters_of(table).items():
        # YAML allows a key only once, so pick a spelling of the node's name that is unused.
        full_name = f"{namespace}/{node}"
        spellings = (
            (full_name, full_name[1:]) if namespace else (node, full_name, f"/**{full_name}")
        )
        key = next((each for each in spellings if each not in existing_sections), None)
        if key is None:
            raise refusal
        block[key] = {"ros__parameters": values}
    new_text = other_text + begin + yaml.dump(block, Dumper=_Dumper, sort_keys=False) + end
    try:
        new_values = flatten(_parse(new_text, path))
    except InputError as error:
        raise refusal from error
    block_values = flatten(block)
    if new_values != flatten(_parse(old_text, path)) | block_values:
        raise refusal
    return new_text


def _parse(text: str, path: Path) -> dict[str, Any]:
    lines = (line.strip() for line in text.splitlines())
    if all(not line or line == "---" or line.startswith("#") for line in lines):
        return {}
    return parse_yaml(text, f"parameter file {path}")


def _parameters_of(table: Table) -> dict[str, dict[str, Any]]:
    def rounded(values: Iterable[float], digits: int) -> list[float]:
        return [round(float(value), digits) + 0.0 for value in values]  # + 0.0 turns -0.0 into 0.0.

    (z_m,) = rounded([table.z_m], 4)
    x_range_m, y_range_m = (
        rounded(pair, 3) for pair in np.transpose([table.min_xy_m, table.max_xy_m])
    )
    return {
        names.PERCEPTION_NODE: {
            "camera_pose": {
                "source": "parameter",
                "position_m": rounded(table.optical_to_base[:3, 3], 4),
                "rpy_deg": rounded(rpy_deg_of(table.optical_to_base), 3),
            },
            "table": {"z_m": z_m, "x_range_m": x_range_m, "y_range_m": y_range_m},
        },
        names.CONTROL_NODE: {"table_z_m": z_m},
    }


class _Dumper(yaml.SafeDumper):
    """Writes each list on one line, and each mapping as a block."""


_Dumper.add_representer(
    list, lambda dumper, values: dumper.represent_sequence("tag:yaml.org,2002:seq", values, True)
)
