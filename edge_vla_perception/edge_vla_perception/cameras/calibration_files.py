"""Reads a camera's calibration as ROS, OpenCV, BOP, Open3D and RealSense's tools save it."""

import json
import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from edge_vla_common.config.files import parse_yaml, read_text
from edge_vla_common.errors import InputError
from edge_vla_perception.cameras.lens import Lens

_MAX_BYTES = 4 * 1024 * 1024  # BOP's files have an entry for each of thousands of frames.
# Keys are compared in lower case and without underscores.
_MATRIX_KEYS = ("cameramatrix", "k", "camk", "mtx", "intrinsicmatrix")
_DISTORTION_KEYS = ("distortioncoefficients", "distcoeffs", "distcoeff", "dist", "d", "coeffs")
_GROUP_KEYS = ("intrinsic", "intrinsics", "color", "colorintrinsics", "camera")

_Fields = dict[str, Any]


def read_calibration(
    path: Path, image_width: int, image_height: int, frame_name: str = ""
) -> tuple[Lens, float]:
    """Return the lens, and the metres per unit of integer depth (0 if the file gives none).

    The given size is used if the file has none. ``frame_name``, such as 000012, selects the entry
    of a file that has one for each frame.
    """
    document = _parse(read_text(path, "camera file", _MAX_BYTES), path)
    try:
        fields = _flatten_fields(_entry_for_frame(frame_name, document))
        return _lens(fields, image_width, image_height), _depth_scale_m(fields)
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise InputError(
            f"Bad camera file {path}: its size, matrix, distortion and depth scale must be numbers."
        ) from error
    except InputError as error:
        raise InputError(f"Bad camera file {path}: {error.message}") from error


def _parse(text: str, path: Path) -> dict[Any, Any]:
    try:
        if isinstance(document := json.loads(text), dict):
            return document
    except (ValueError, RecursionError):
        pass  # Try YAML next. Its errors give a line number, even for malformed JSON.
    # PyYAML rejects OpenCV's header and tags, and `ros2 topic echo` prints several documents.
    text = re.sub(r"(?m)^[ \t]*%YAML.*|!!opencv-matrix", "", text)
    documents = re.split(r"(?m)^---[ \t]*$", text)
    first = next((each for each in documents if re.search(r"(?m)^[^#\n]*:", each)), text)
    return parse_yaml(first, f"camera file {path}")


def _entry_for_frame(frame_name: str, document: dict[Any, Any]) -> dict[Any, Any]:
    """The frame's entry in BOP's scene_camera.json, or the whole document for other formats."""
    if not document or not all(
        str(k).isdecimal() and isinstance(v, dict) for k, v in document.items()
    ):
        return document
    entries: dict[int, dict[Any, Any]] = {int(key): value for key, value in document.items()}
    numbers = re.findall(r"\d+", frame_name)
    if numbers and int(numbers[-1]) in entries:
        return entries[int(numbers[-1])]
    first, *others = entries.values()
    if any(each.get(key) != first.get(key) for each in others for key in ("cam_K", "depth_scale")):
        raise InputError(
            f"Its frames have different calibrations, and none is named '{frame_name}'. "
            f"Name the colour image after its frame, as in {min(entries):06d}.png."
        )
    return first


def _flatten_fields(entry: dict[Any, Any]) -> _Fields:
    fields = {str(key).lower().replace("_", ""): value for key, value in entry.items()}
    for key in _GROUP_KEYS:
        if isinstance(fields.get(key), dict):
            fields |= _flatten_fields(fields.pop(key))
    return {
        key: value.get("data", value) if isinstance(value, dict) else value
        for key, value in fields.items()
    }


def _first_value(fields: _Fields, *keys: str) -> Any:
    return next((fields[key] for key in keys if fields.get(key) is not None), None)


def _lens(fields: _Fields, image_width: int, image_height: int) -> Lens:
    matrix, coefficients = _matrix(fields), _first_value(fields, *_DISTORTION_KEYS)
    # Reject distortion under an unknown key, since ignoring it would silently misplace objects.
    for key in sorted(fields.keys() - {*_DISTORTION_KEYS, "distortionmodel"}):
        if coefficients is None and re.search(r"distort|^dist(?!ance)|^k1$", key):
            raise InputError(
                f"It gives the lens's distortion under an unknown key ('{key}'). "
                "Give it as 'distortion_coefficients: [k1, k2, p1, p2, k3]'."
            )
    terms = np.asarray(coefficients or [], dtype=float).ravel().tolist()
    model = "fisheye" if fields.get("fisheyemodel") else str(fields.get("distortionmodel") or "")
    realsense_model = str(fields.get("model") or model).lower()
    if "kannala" in realsense_model:
        model, terms = "fisheye", terms[:4]
    elif "brown" in realsense_model:  # RealSense's ROS driver publishes these as plumb_bob too.
        model = "plumb_bob"
    width = int(_first_value(fields, "imagewidth", "width") or image_width)
    height = int(_first_value(fields, "imageheight", "height") or image_height)
    return Lens.from_calibration(width, height, matrix, model, terms)


def _matrix(fields: _Fields) -> list[float]:
    """The camera matrix, row by row."""
    if (given := _first_value(fields, *_MATRIX_KEYS)) is not None:
        matrix = np.asarray(given, dtype=float).ravel()
        if len(matrix) == 9 and not matrix[[2, 5]].any():  # Open3D lists it column by column.
            matrix = matrix.reshape(3, 3).T.ravel()
        return [float(each) for each in matrix]
    names = (("fx",), ("fy",), ("cx", "ppx"), ("cy", "ppy"))
    fx, fy, cx, cy = values = [_first_value(fields, *keys) for keys in names]
    if None in values:
        raise InputError(
            "It has no 'camera_matrix', 'k', 'cam_K' or 'intrinsic_matrix', and not all of 'fx', "
            "'fy', 'cx' and 'cy'. Give the colour camera's calibration."
        )
    return [float(each) for each in (fx, 0, cx, 0, fy, cy, 0, 0, 1)]


def _depth_scale_m(fields: _Fields) -> float:
    """Metres per depth unit. The size of ``depth_scale`` tells which convention the file uses."""
    if (given := _first_value(fields, "depthscale", "depthunits")) is None:
        return 0.0
    if not 0 < (scale := float(given)) < math.inf:
        raise InputError(f"Its depth scale is {scale:g}. Make it a positive number.")
    if scale >= 100:  # Open3D and TUM give units per metre, such as 1000 or 5000.
        return 1 / scale
    # BOP gives millimetres per unit, such as 0.1 or 1, and RealSense metres, such as 0.001.
    return scale / 1000 if "camk" in fields or scale > 0.01 else scale
