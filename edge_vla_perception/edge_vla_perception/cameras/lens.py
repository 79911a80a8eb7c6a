"""A camera's intrinsic calibration, and the mapping between raw and undistorted images."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_vla_common.errors import InputError
from edge_vla_common.geometry.transforms import Pixel
from edge_vla_common.types.camera import Intrinsics

MAX_PIXELS = 4096 * 3072
MIN_SIDE_PX = 64
_FISHEYE_MODELS = ("equidistant", "fisheye")
_RADIAL_MODELS = ("", "plumb_bob", "rational_polynomial")


def check_image_size(width: int, height: int) -> None:
    """Raise `InputError` for an image that is too small to use or too large to process."""
    if min(width, height) < MIN_SIDE_PX or width * height > MAX_PIXELS:
        raise InputError(
            f"An image of {width} x {height} is outside the limits of {MIN_SIDE_PX} pixels a side "
            f"and {MAX_PIXELS / 1e6:.1f} megapixels. Use another resolution."
        )


@dataclass(frozen=True)
class Lens:
    """Intrinsics and distortion. The undistorted image has the same intrinsics."""

    intrinsics: Intrinsics
    distortion: tuple[float, ...] = ()
    fisheye: bool = False

    @classmethod
    def from_calibration(
        cls, width: int, height: int, matrix: Sequence[float], model: str, terms: Sequence[float]
    ) -> "Lens":
        """Build a lens from the fields of a ``CameraInfo``, or raise `InputError`."""
        check_image_size(width, height)
        if len(matrix) != 9 or not np.isfinite([*matrix, *terms]).all():
            raise InputError("The camera matrix needs nine numbers, and all must be finite.")
        fx, _, cx, _, fy, cy = (float(value) for value in matrix[:6])
        if min(fx, fy) < width / 20 or not (0 < cx < width and 0 < cy < height):
            raise InputError(
                f"The camera matrix (fx {fx:g}, fy {fy:g}, cx {cx:g}, cy {cy:g}) does not fit a "
                f"{width} x {height} image. Calibrate the camera, and give the matrix in pixels."
            )
        intrinsics = Intrinsics(width, height, fx, fy, cx, cy)
        fisheye = model in _FISHEYE_MODELS
        # All zeros mean no distortion, except in the fisheye model, which is never a pinhole.
        if not any(terms) and not (fisheye and len(terms)):
            return cls(intrinsics)
        valid_term_counts = (
            (4,) if fisheye else (4, 5, 8, 12, 14) if model in _RADIAL_MODELS else ()
        )
        if len(terms) not in valid_term_counts:
            raise InputError(
                f"Cannot use the distortion model '{model}' with {len(terms)} coefficients. "
                "Use plumb_bob (5), rational_polynomial (8) or equidistant (4)."
            )
        return cls(intrinsics, tuple(float(term) for term in terms), fisheye)

    def undistort(self, image: NDArray[Any], *, is_depth: bool) -> NDArray[Any]:
        """The image as a pinhole camera would have taken it."""
        if not self.distortion:
            return image
        # Do not interpolate depth, which would create points between an edge and its background.
        method, border = (cv2.INTER_NEAREST, np.nan) if is_depth else (cv2.INTER_LINEAR, 0)
        return np.asarray(cv2.remap(image, *_undistortion_maps(self), method, borderValue=border))

    def to_camera_pixel(self, pixel: Pixel) -> Pixel:
        """Where a pixel of the undistorted image lies in the raw image."""
        if not self.distortion:
            return pixel
        last_x, last_y = self.intrinsics.width - 1, self.intrinsics.height - 1
        row_column = min(max(pixel[1], 0), last_y), min(max(pixel[0], 0), last_x)
        x, y = (round(float(source[row_column])) for source in _undistortion_maps(self))
        return min(max(x, 0), last_x), min(max(y, 0), last_y)


@lru_cache(maxsize=2)
def _undistortion_maps(lens: Lens) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """For each pixel of the undistorted image, its x and its y in the raw image."""
    matrix, size = lens.intrinsics.matrix, (lens.intrinsics.width, lens.intrinsics.height)
    build = cv2.fisheye.initUndistortRectifyMap if lens.fisheye else cv2.initUndistortRectifyMap
    xs, ys = build(matrix, np.array(lens.distortion), np.eye(3), matrix, size, cv2.CV_32F)
    return xs, ys
