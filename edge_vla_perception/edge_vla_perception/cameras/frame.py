"""Validates a camera's raw colour and depth images, and undistorts them into a `Frame`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_vla_common.errors import InputError
from edge_vla_common.types.camera import Intrinsics
from edge_vla_common.types.scene import DepthImage, Picture
from edge_vla_perception.cameras.lens import Lens

# A table outside this range means that the depth is in another unit. Depth in centimetres appears
# ten times too near, and depth in units of 0.25 mm or 0.1 mm four or ten times too far.
_NEAREST_M, _FARTHEST_M = 0.2, 3.0
# The principal point's largest offset from the centre, as a fraction of the image size. Real lenses
# are within a few percent. A 640-pixel calibration on an 848-pixel image is off by 0.123.
_MAX_OFF_CENTER = 0.1


@dataclass(frozen=True, eq=False)
class Frame:
    """Aligned, undistorted colour and depth, with no camera pose. `make_frame` builds one."""

    rgb: Picture
    depth_m: DepthImage
    lens: Lens
    stamp_s: float = 0.0

    @property
    def intrinsics(self) -> Intrinsics:
        return self.lens.intrinsics


def make_frame(
    rgb: Picture, depth: NDArray[Any], lens: Lens, stamp_s: float = 0.0, depth_scale_m: float = 0.0
) -> Frame:
    """Build a frame from raw images.

    ``depth_scale_m`` is metres per depth unit. If 0, integers are millimetres and floats metres.

    Raises:
        InputError: The sizes differ, or the depth is in another unit.
    """
    height, width = rgb.shape[:2]
    if depth.shape != (height, width):
        raise InputError(
            f"The depth image is {depth.shape[1]} x {depth.shape[0]} and the colour image is "
            f"{width} x {height}. Use depth that is aligned with the colour image."
        )
    if (lens.intrinsics.width, lens.intrinsics.height) != (width, height):
        raise InputError(
            f"The calibration is for {lens.intrinsics.width} x {lens.intrinsics.height} and the "
            f"images are {width} x {height}. Use the calibration for this resolution."
        )
    cx, cy = lens.intrinsics.cx, lens.intrinsics.cy
    if max(abs(cx / width - 0.5), abs(cy / height - 0.5)) > _MAX_OFF_CENTER:
        raise InputError(
            f"The principal point (cx {cx:g}, cy {cy:g}) is far from the centre of a {width} x "
            f"{height} image. The intrinsics seem to be for about {2 * cx:.0f} x {2 * cy:.0f} "
            "pixels. Use the calibration for this resolution."
        )
    rgb = lens.undistort(np.ascontiguousarray(rgb), is_depth=False)
    return Frame(
        rgb, lens.undistort(depth_in_metres(depth, depth_scale_m), is_depth=True), lens, stamp_s
    )


def depth_in_metres(depth: NDArray[Any], scale_m: float = 0.0) -> DepthImage:
    """Depth as metres, with NaN where it is unknown. Raise `InputError` for a wrong unit."""
    is_integer = depth.dtype.kind != "f"
    scale_m = scale_m or (0.001 if is_integer else 1.0)
    with np.errstate(over="ignore"):
        metres = np.multiply(depth, np.float32(scale_m), dtype=np.float32)
    unknown = ~np.isfinite(metres) | (metres <= 0)
    if is_integer:
        unknown |= depth == np.iinfo(np.uint16).max
    metres[unknown] = np.nan
    sample = metres[::4, ::4][~unknown[::4, ::4]]
    if not sample.size:
        return np.asarray(metres)
    # An oblique camera may see mostly the far wall, so the far limit applies to the nearest fifth.
    near_m, median_m = np.percentile(sample, (20, 50))
    if median_m < _NEAREST_M or near_m > _FARTHEST_M:
        raise InputError(
            f"The median depth reads as {median_m:.4g} m, so its unit must be wrong. It was taken "
            f"as {scale_m:g} m (by default, millimetres for integers and metres for floats). "
            "Give the right unit in camera.depth_scale_m, or to `ground` as --depth-scale."
        )
    return np.asarray(metres)
