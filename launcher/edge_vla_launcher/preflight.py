"""Finds the bad input that the standard library can find, so that it costs no download.

The commands check their input in full. This refuses only what they would refuse too.
"""

import argparse
import os
from pathlib import Path

from edge_vla_common.errors import InputError
from edge_vla_common.types.plan import check_instruction
from edge_vla_tools.cli.commands import ground

# Options that take a file or the name of a YAML file in a folder of the sources.
_NAMED_FILES = {
    "scene": ("scene", "edge_vla_sim/edge_vla_sim/scenes"),
    "model": ("model profile", "models"),
    "robot": ("robot profile", "edge_vla_description/edge_vla_description/robots"),
    "params": ("parameter file", "edge_vla_bringup/edge_vla_bringup/config"),
}
_IMAGE_SIGNATURES = (b"\x89PNG", b"\xff\xd8", b"II", b"MM", b"BM", b"P")


def instructions_of(arguments: argparse.Namespace) -> list[str]:
    """The instructions on the command line."""
    one = getattr(arguments, "instruction", None)
    return list(getattr(arguments, "instructions", [])) if one is None else [one]


def check(sources: Path, arguments: argparse.Namespace) -> None:
    """Raise `InputError` for an unusable instruction, or a file that is missing or of no use."""
    instructions = instructions_of(arguments)
    if len(instructions) == 1:  # Of several, the good ones are still answered.
        check_instruction(instructions[0])
    for option, (what, folder) in _NAMED_FILES.items():
        given = getattr(arguments, option, None) or []
        for value in given if isinstance(given, list) else [given]:
            _check_named_file(str(value), what, sources / folder)
    if arguments.command == "ground":
        ground.check_sources(arguments)
    if arguments.command == "ground" and arguments.record is None:
        _check_signature(arguments.rgb, "colour image", "a PNG or JPEG", _IMAGE_SIGNATURES)
        depth_signatures = (*_IMAGE_SIGNATURES, b"\x93NUMPY")
        _check_signature(arguments.depth, "depth image", "a PNG or .npy", depth_signatures)
        _first_bytes(arguments.camera, "camera file")
    suite = getattr(arguments, "suite", "")
    if ("/" in suite or "." in suite) and not _exists(suite):  # No built-in name has either.
        raise InputError(f"There is no scene file or folder '{suite}'. Check the path.")


def _check_named_file(value: str, what: str, built_in_folder: Path) -> None:
    names = sorted(file.stem for file in built_in_folder.glob("*.yaml"))
    if value in names:
        return
    if not _exists(value):
        raise InputError(
            f"There is no {what} '{value}'. Give the path of one, or one of {', '.join(names)}."
        )
    start = _first_bytes(Path(os.path.expanduser(value)), what)  # noqa: PTH111 (that may raise)
    if start and b"\0" in start and not start.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise InputError(f"The {what} {value} is not a text file. Check the path.")


def _check_signature(path: Path, what: str, wanted: str, signatures: tuple[bytes, ...]) -> None:
    start = _first_bytes(path, what)
    if start is not None and not start.startswith(signatures):
        raise InputError(f"The {what} {path} is damaged, or is not {wanted}.")


def _first_bytes(path: Path, what: str) -> bytes | None:
    """None for a pipe, whose bytes the command would then miss."""
    try:
        if path.exists() and not (path.is_file() or path.is_dir()):
            return None
        with path.open("rb") as file:
            return file.read(64)
    except OSError as error:
        raise InputError(
            f"Cannot read the {what} {path}: {error.strerror}. Check the path."
        ) from error


def _exists(value: str) -> bool:
    # Path's own methods raise on a long name or an unknown user.
    return os.path.exists(os.path.expanduser(value))  # noqa: PTH110, PTH111
