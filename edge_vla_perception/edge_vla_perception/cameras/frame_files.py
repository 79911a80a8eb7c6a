"""Reading a frame from the files that users save."""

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

_NPY_MAGIC = b"\x93NUMPY"
_EXIF_ORIENTATION, _UPRIGHT, _SIDEWAYS = 0x0112, 1, (5, 6, 7, 8)
_MATRIX_KEYS = ("cameramatrix", "k", "mtx")
_DISTORTION_KEYS = ("distortioncoefficients", "distcoeffs", "distcoeff", "dist", "d")


def read_frame(rgb: Path | str, depth: Path | str, camera: Path | str) -> Frame:
    """Read a colour image, its aligned depth and the calibration, or raise `InputError`."""
    picture = _open_image(Path(rgb), "colour image", "a PNG or JPEG")
    depths, depth_orientation = _read_depth(Path(depth))
    colors = _as_rgb(_lined_up(picture, Path(rgb), depths.shape, depth_orientation))
    lens = read_lens(Path(camera), colors.shape[1], colors.shape[0])
    try:
        return make_frame(colors, depths, lens)
    except InputError as error:
        raise InputError(f"Cannot use {rgb}, {depth} and {camera}: {error.message}") from error


def _open_image(path: Path, what: str, wanted: str) -> Image.Image:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            with Image.open(path, formats=("PNG", "JPEG", "TIFF", "BMP", "PPM")) as image:
                check_image_size(*image.size)
                image.load()
                return image.copy()
    except InputError as error:
        raise InputError(f"Cannot use the {what} {path}: {error.message}") from error
    except Image.DecompressionBombError as error:
        raise InputError(f"The {what} {path} is far too large. Scale it down.") from error
    except (OSError, ValueError, SyntaxError) as error:
        if reason := getattr(error, "strerror", None):
            raise InputError(f"Cannot read the {what} {path}: {reason}. Check the path.") from error
        raise InputError(f"The {what} {path} is damaged, or is not {wanted}.") from error


def _orientation_of(image: Image.Image) -> int:
    orientation = image.getexif().get(_EXIF_ORIENTATION, _UPRIGHT)
    return int(orientation) if orientation in range(1, 9) else _UPRIGHT


def _lined_up(
    image: Image.Image, path: Path, depth_shape: tuple[int, ...], depth_orientation: int
) -> Image.Image:
    """With an EXIF orientation, the depth may match the picture as stored or as it is shown."""
    orientation = _orientation_of(image)
    if orientation in (_UPRIGHT, depth_orientation):
        return image
    if orientation not in _SIDEWAYS or image.width == image.height:
        raise InputError(
            f"The colour image {path} is stored turned or mirrored (EXIF orientation "
            f"{orientation}), and nothing says which way the depth lies. Save it without that tag, "
            "the same way up as the depth."
        )
    return (ImageOps.exif_transpose(image) or image) if image.size == depth_shape else image


def _as_rgb(image: Image.Image) -> Picture:
    if image.mode.startswith("I"):
        wide = np.asarray(image, dtype=np.float32)
        # Cameras put 10, 12 or 16 bits in such a file.
        grey = (wide * (255 / max(float(wide.max()), 255))).astype(np.uint8)
        return np.dstack([grey] * 3)
    return np.array(image.convert("RGBA"))[..., :3]


def _read_depth(path: Path) -> tuple[NDArray[Any], int]:
    """The values as they are stored, and their EXIF orientation."""
    wanted = "a 16-bit PNG in millimetres or a .npy in metres"
    try:
        with path.open("rb") as file:
            is_array = file.read(len(_NPY_MAGIC)) == _NPY_MAGIC
    except OSError as error:
        raise InputError(
            f"Cannot read the depth image {path}: {error.strerror}. Check the path."
        ) from error
    if not is_array:
        image = _open_image(path, "depth image", wanted)
        if not image.mode.startswith(("I", "F")):
            raise InputError(
                f"The depth image {path} is an 8-bit or colour picture, which holds no distances. "
                f"Give {wanted}."
            )
        return np.asarray(image), _orientation_of(image)
    try:
        depth = np.squeeze(np.load(path, mmap_mode="r", allow_pickle=False))
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"The depth image {path} is damaged, or is not {wanted}.") from error
    if depth.ndim != 2 or depth.dtype.kind not in "fiu":
        raise InputError(
            f"The depth image {path} holds {depth.dtype} of shape {depth.shape}. "
            "Save one number a pixel, in metres."
        )
    check_image_size(depth.shape[1], depth.shape[0])
    return np.array(depth), _UPRIGHT


def read_lens(path: Path, image_width: int, image_height: int) -> Lens:
    """Read a calibration file. The image's size stands in if the file gives none."""
    text = read_text(path, "camera file")
    # OpenCV's header and tags are not YAML, and `ros2 topic echo` prints message after message.
    text = re.sub(r"^\s*%YAML.*|!!opencv-matrix", "", text, flags=re.MULTILINE)
    text = re.sub(
        r"A message was lost!!!\s+total count change:\s*\d+\s+total count:\s*\d+", "", text
    )
    documents = re.split(r"^---[ \t]*$", text, flags=re.MULTILINE)
    first = next((each for each in documents if re.search(r"^[^#\n]*:", each, re.MULTILINE)), text)
    fields = {
        str(key).lower().replace("_", ""): value
        for key, value in parse_yaml(first, f"camera file {path}").items()
    }

    def field(*names: str) -> Any:
        value = next((fields[name] for name in names if fields.get(name) is not None), None)
        return value.get("data") if isinstance(value, dict) else value

    matrix = field(*_MATRIX_KEYS)
    if matrix is None:
        raise InputError(
            f"The camera file {path} has no 'camera_matrix' or 'k'. Give a ROS calibration file, "
            "or the output of 'ros2 topic echo --once' on the camera_info topic."
        )
    terms = field(*_DISTORTION_KEYS)
    known = (*_DISTORTION_KEYS, "distortionmodel")
    strays = [
        key for key in fields if re.search(r"distort|^dist(?!ance)|^k1$", key) and key not in known
    ]
    if terms is None and strays:
        raise InputError(
            f"The camera file {path} gives the lens's distortion under an unknown key "
            f"('{strays[0]}'). Give it as 'distortion_coefficients: [k1, k2, p1, p2, k3]'."
        )
    try:
        return Lens.from_calibration(
            int(field("imagewidth", "width") or image_width),
            int(field("imageheight", "height") or image_height),
            np.asarray(matrix, dtype=float).ravel().tolist(),
            "fisheye" if field("fisheyemodel") else str(field("distortionmodel") or ""),
            np.asarray(terms or [], dtype=float).ravel().tolist(),
        )
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"Bad camera file {path}: its size, matrix and distortion must be numbers."
        ) from error
    except InputError as error:
        raise InputError(f"Bad camera file {path}: {error.message}") from error
