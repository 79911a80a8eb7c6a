"""Reading a frame from the files that users save."""

import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from edge_vla_common.errors import InputError
from edge_vla_common.files import parse_yaml, read_text
from edge_vla_common.scene import Picture
from edge_vla_perception.frame import Frame, make_frame
from edge_vla_perception.lens import Lens, check_image_size

_NPY_MAGIC = b"\x93NUMPY"


def read_frame(rgb: Path | str, depth: Path | str, camera: Path | str) -> Frame:
    """Read a colour image, its aligned depth and the calibration, or raise `InputError`."""
    colors = _read_colors(Path(rgb))
    depths = _read_depth(Path(depth))
    lens = _read_lens(Path(camera), colors.shape[1], colors.shape[0])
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


def _read_colors(path: Path) -> Picture:
    image = _open_image(path, "colour image", "a PNG or JPEG")
    if image.mode.startswith("I"):
        wide = np.asarray(image, dtype=np.float32)
        # Cameras put 10, 12 or 16 bits in such a file.
        grey = (wide * (255 / max(float(wide.max()), 255))).astype(np.uint8)
        return np.dstack([grey] * 3)
    return np.array(image.convert("RGBA"))[..., :3]


def _read_depth(path: Path) -> NDArray[Any]:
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
        return np.asarray(image)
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
    return np.array(depth)


def _read_lens(path: Path, image_width: int, image_height: int) -> Lens:
    text = read_text(path, "camera file")
    # OpenCV's header and tags are not YAML, and `ros2 topic echo` prints message after message.
    text = re.sub(r"^\s*%YAML.*|!!opencv-matrix", "", text, flags=re.MULTILINE)
    documents = re.split(r"^---[ \t]*$", text, flags=re.MULTILINE)
    first = next((each for each in documents if re.search(r"^[^#\n]*:", each, re.MULTILINE)), text)
    fields = {
        str(key).lower().replace("_", ""): value
        for key, value in parse_yaml(first, f"camera file {path}").items()
    }

    def field(*names: str) -> Any:
        value = next((fields[name] for name in names if fields.get(name) is not None), None)
        return value.get("data") if isinstance(value, dict) else value

    matrix = field("cameramatrix", "k")
    if matrix is None:
        raise InputError(
            f"The camera file {path} has no 'camera_matrix' or 'k'. Give a ROS calibration file, "
            "or the output of 'ros2 topic echo --once' on the camera_info topic."
        )
    terms = field("distortioncoefficients", "distcoeffs", "distcoeff", "d") or []
    try:
        return Lens.from_calibration(
            int(field("imagewidth", "width") or image_width),
            int(field("imageheight", "height") or image_height),
            np.asarray(matrix, dtype=float).ravel().tolist(),
            "fisheye" if field("fisheyemodel") else str(field("distortionmodel") or ""),
            np.asarray(terms, dtype=float).ravel().tolist(),
        )
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"Bad camera file {path}: its size, matrix and distortion must be numbers."
        ) from error
    except InputError as error:
        raise InputError(f"Bad camera file {path}: {error.message}") from error
