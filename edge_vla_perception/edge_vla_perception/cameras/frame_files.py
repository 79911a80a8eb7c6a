"""Reads an RGB-D frame from three files: a colour image, a depth image and a calibration."""

import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from edge_vla_common.config.files import parse_yaml, read_text
from edge_vla_common.errors import InputError
from edge_vla_common.types.scene import Picture
from edge_vla_perception.cameras.frame import Frame, make_frame
from edge_vla_perception.cameras.lens import Lens, check_image_size

_EXIF_ORIENTATION_TAG = 0x0112  # Its values 2 to 8 rotate or mirror an image.
_DEPTH_FORMATS = "a 16-bit PNG in millimetres or a .npy in metres"
# The keys that ROS and OpenCV use, in lower case and without underscores.
_MATRIX_KEYS = ("cameramatrix", "k", "mtx")
_DISTORTION_KEYS = ("distortioncoefficients", "distcoeffs", "distcoeff", "dist", "d")


def read_frame(rgb: Path | str, depth: Path | str, camera: Path | str) -> Frame:
    """Read a colour image, its aligned depth and the calibration, or raise `InputError`."""
    stored = _open_image(Path(rgb), "colour image", "a PNG or JPEG")
    depths = _read_depth(Path(depth))
    image = ImageOps.exif_transpose(stored) or stored
    orientation = stored.getexif().get(_EXIF_ORIENTATION_TAG)
    # Only a swap of width and height can confirm that the rotated image is aligned with the depth.
    is_confirmed = image.size != stored.size and image.size == depths.shape[::-1]
    if orientation in range(2, 9) and not is_confirmed:
        raise InputError(
            f"The colour image {rgb} is tagged as rotated or mirrored (EXIF orientation "
            f"{orientation}), so it may not be aligned with the depth. Save it without that tag, "
            "the same way up as the depth."
        )
    lens = read_lens(Path(camera), *image.size)
    try:
        return make_frame(_as_rgb(image), depths, lens)
    except InputError as error:
        raise InputError(f"Cannot use {rgb}, {depth} and {camera}: {error.message}") from error


def _open_image(path: Path, what: str, expected: str) -> Image.Image:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            with Image.open(path, formats=("PNG", "JPEG", "TIFF", "BMP", "PPM")) as image:
                check_image_size(*image.size)
                return image.copy()
    except (InputError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot use the {what} {path}: {error}") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise _unreadable(path, what, expected, error) from error


def _unreadable(path: Path, what: str, expected: str, error: Exception) -> InputError:
    if isinstance(error, OSError) and error.strerror:
        return InputError(f"Cannot read the {what} {path}: {error.strerror}. Check the path.")
    return InputError(f"The {what} {path} is damaged, or is not {expected}.")


def _as_rgb(image: Image.Image) -> Picture:
    if image.mode.startswith("I"):
        # A 16-bit grey file may use only 10 or 12 of its bits, so scale by its brightest pixel.
        values = np.asarray(image, dtype=np.float32)
        grey = (values * (255 / max(float(values.max()), 255))).astype(np.uint8)
        return np.dstack([grey] * 3)
    return np.array(image.convert("RGBA"))[..., :3]


def _read_depth(path: Path) -> NDArray[Any]:
    """The depth values as they are stored: integer millimetres or floating-point metres."""
    if path.suffix.lower() != ".npy":
        image = _open_image(path, "depth image", _DEPTH_FORMATS)
        if not image.mode.startswith(("I", "F")):
            raise InputError(
                f"The depth image {path} is an 8-bit or colour picture, which holds no distances. "
                f"Give {_DEPTH_FORMATS}."
            )
        return np.asarray(image)
    try:
        depth = np.squeeze(np.lib.format.open_memmap(path, mode="r"))
    except (OSError, ValueError, EOFError) as error:
        raise _unreadable(path, "depth image", _DEPTH_FORMATS, error) from error
    if depth.ndim != 2 or depth.dtype.kind not in "fiu":
        raise InputError(
            f"The depth image {path} holds {depth.dtype} of shape {depth.shape}. "
            "Save one number a pixel, in metres."
        )
    check_image_size(depth.shape[1], depth.shape[0])
    return np.array(depth)


def read_lens(path: Path, image_width: int, image_height: int) -> Lens:
    """Read a ROS or OpenCV calibration file. The given size is used if the file has none."""
    # PyYAML rejects OpenCV's header and tags, and `ros2 topic echo` prints several documents.
    text = re.sub(r"(?m)^\s*%YAML.*|!!opencv-matrix", "", read_text(path, "camera file"))
    documents = re.split(r"(?m)^---[ \t]*$", text)
    first = next((each for each in documents if re.search(r"(?m)^[^#\n]*:", each)), text)
    fields = {
        str(key).lower().replace("_", ""): value.get("data") if isinstance(value, dict) else value
        for key, value in parse_yaml(first, f"camera file {path}").items()
    }

    def field(*keys: str) -> Any:
        return next((fields[key] for key in keys if fields.get(key) is not None), None)

    matrix, coefficients = field(*_MATRIX_KEYS), field(*_DISTORTION_KEYS)
    if matrix is None:
        raise InputError(
            f"The camera file {path} has no 'camera_matrix' or 'k'. Give a ROS calibration file, "
            "or the output of 'ros2 topic echo --once' on the camera_info topic."
        )
    # Ignoring distortion under an unknown key would silently misplace things.
    for key in sorted(fields.keys() - {*_DISTORTION_KEYS, "distortionmodel"}):
        if coefficients is None and re.search(r"distort|^dist(?!ance)|^k1$", key):
            raise InputError(
                f"The camera file {path} gives the lens's distortion under an unknown key "
                f"('{key}'). Give it as 'distortion_coefficients: [k1, k2, p1, p2, k3]'."
            )
    try:
        return Lens.from_calibration(
            int(field("imagewidth", "width") or image_width),
            int(field("imageheight", "height") or image_height),
            np.asarray(matrix, dtype=float).ravel().tolist(),
            "fisheye" if field("fisheyemodel") else str(field("distortionmodel") or ""),
            np.asarray(coefficients or [], dtype=float).ravel().tolist(),
        )
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"Bad camera file {path}: its size, matrix and distortion must be numbers."
        ) from error
    except InputError as error:
        raise InputError(f"Bad camera file {path}: {error.message}") from error
