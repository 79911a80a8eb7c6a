"""Reads an RGB-D frame from three files: a colour image, a depth image and a calibration."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from edge_vla_common.errors import InputError
from edge_vla_common.types.scene import Picture
from edge_vla_perception.cameras.calibration_files import read_calibration
from edge_vla_perception.cameras.frame import Frame, make_frame
from edge_vla_perception.cameras.lens import check_image_size

_EXIF_ORIENTATION_TAG = 0x0112  # Its values 2 to 8 rotate or mirror an image.
_DEPTH_FORMATS = "a 16-bit PNG in millimetres or a .npy in metres"


def read_frame(
    rgb: Path | str, depth: Path | str, camera: Path | str, depth_scale_m: float = 0.0
) -> Frame:
    """Read a colour image, its aligned depth and the calibration, or raise `InputError`.

    ``depth_scale_m`` is metres per depth unit. If 0, integer depth has the camera file's unit.
    """
    stored_image = _open_image(Path(rgb), "colour image", "a PNG or JPEG")
    depths = _read_depth(Path(depth))
    image = ImageOps.exif_transpose(stored_image) or stored_image
    orientation = stored_image.getexif().get(_EXIF_ORIENTATION_TAG)
    # Accept a rotated image only if its swapped width and height match the depth image's.
    is_confirmed = image.size != stored_image.size and image.size == depths.shape[::-1]
    if orientation in range(2, 9) and not is_confirmed:
        raise InputError(
            f"The colour image {rgb} is tagged as rotated or mirrored (EXIF orientation "
            f"{orientation}), so it may not be aligned with the depth. Save it without that tag, "
            "the same way up as the depth."
        )
    lens, file_scale_m = read_calibration(Path(camera), *image.size, frame_name=Path(rgb).stem)
    if not depth_scale_m and depths.dtype.kind != "f":
        depth_scale_m = file_scale_m
    try:
        return make_frame(_as_rgb(image), depths, lens, depth_scale_m=depth_scale_m)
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
        raise _unreadable_error(path, what, expected, error) from error


def _unreadable_error(path: Path, what: str, expected: str, error: Exception) -> InputError:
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
    """The depth values as they are stored."""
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
        raise _unreadable_error(path, "depth image", _DEPTH_FORMATS, error) from error
    if depth.ndim != 2 or depth.dtype.kind not in "fiu":
        raise InputError(
            f"The depth image {path} holds {depth.dtype} of shape {depth.shape}. "
            "Save one number a pixel, in metres."
        )
    check_image_size(depth.shape[1], depth.shape[0])
    return np.array(depth)
