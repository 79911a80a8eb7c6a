"""Small operations on image regions."""

from collections.abc import Iterator
from functools import reduce
from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_vla_common.geometry.transforms import FloatArray, Pixel
from edge_vla_common.types.scene import Mask

Flags: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.float32]
Indices: TypeAlias = NDArray[np.intp]

_BLACK_LEVEL = 16

NO_MASK = Mask((0, 0), np.zeros((1, 1), dtype=bool))


def grow(flags: Flags, radius_px: int = 1) -> Flags:
    kernel = np.ones((2 * radius_px + 1,) * 2, np.uint8)
    return np.asarray(cv2.dilate(flags.view(np.uint8), kernel)).view(bool)


def shrink(flags: Flags, radius_px: int = 1) -> Flags:
    return ~grow(~flags, radius_px)


def components(flags: Flags, min_pixels: float = 1) -> Iterator[Mask]:
    """The connected parts."""
    x, y, columns, rows = cv2.boundingRect(flags.view(np.uint8))
    if not rows:
        return
    # Labelling goes by blocks of two by two, so an even corner keeps the parts in their order.
    box = flags[y & ~1 : y + rows, x & ~1 : x + columns]
    count, labels, stats, _ = cv2.connectedComponentsWithStats(box.view(np.uint8))
    for label in range(1, count):
        left, top, width, height, area = stats[label].tolist()
        if area >= min_pixels:
            inside = labels[top : top + height, left : left + width] == label
            yield Mask(((x & ~1) + left, (y & ~1) + top), inside)


def window(mask: Mask) -> tuple[slice, slice]:
    """The rows and columns of the image that a mask's box covers."""
    (left, top), (rows, columns) = mask.origin, mask.inside.shape
    return slice(top, top + rows), slice(left, left + columns)


def values_in(image: NDArray[Any], mask: Mask) -> NDArray[Any]:
    return np.asarray(image[window(mask)][mask.inside])


def indices_of(mask: Mask, image_width: int) -> Indices:
    """A mask's pixels as indices into the flattened image."""
    rows, columns = np.nonzero(mask.inside)
    return np.asarray((rows + mask.origin[1]) * image_width + columns + mask.origin[0])


def mask_of(indices: Indices, image_width: int) -> Mask:
    if not len(indices):
        return NO_MASK
    rows, columns = np.divmod(indices, image_width)
    left, top = int(columns.min()), int(rows.min())
    inside = np.zeros((rows.max() - top + 1, columns.max() - left + 1), dtype=bool)
    inside[rows - top, columns - left] = True
    return Mask((left, top), inside)


def polygon_mask(corners_px: FloatArray, image_shape: tuple[int, ...]) -> Mask:
    """The part of a convex polygon that lies in the image."""
    limits = np.array(image_shape[1::-1])
    low = np.clip(np.floor(corners_px.min(axis=0)), 0, limits - 1).astype(int)
    high = np.clip(np.ceil(corners_px.max(axis=0)) + 1, low + 1, limits).astype(int)
    inside = np.zeros((high - low)[::-1], np.uint8)
    fixed_point = np.round(np.clip(corners_px - low, -2e4, 2e4) * 16).astype(np.int32)
    cv2.fillConvexPoly(inside, fixed_point, 1, shift=4)
    return Mask((int(low[0]), int(low[1])), inside > 0)


def convex_hull(points: NDArray[Any]) -> FloatArray:
    """Counter-clockwise corners (n, 2), for x rightwards and y upwards."""
    hull = cv2.convexHull(np.ascontiguousarray(points, dtype=np.float32))
    return np.asarray(hull, dtype=np.float64).reshape(-1, 2)


def area_of(corners: FloatArray) -> float:
    return float(cv2.contourArea(corners.astype(np.float32)))


def solidity(flags: Flags) -> float:
    """The share of its convex hull that a region fills."""
    if not flags.any():
        return 0.0
    hull = polygon_mask(convex_hull(np.argwhere(flags)[:, ::-1]), flags.shape)
    return float(flags.sum() / max(hull.inside.sum(), 1))


def inner_pixel(mask: Mask) -> Pixel:
    """Of the pixels that are far from the region's edge, the one nearest its middle."""
    padded = np.pad(mask.inside, 1).astype(np.uint8)
    clearance = cv2.distanceTransform(padded, cv2.DIST_L2, 3)[1:-1, 1:-1]
    deep = np.argwhere(clearance >= 0.7 * clearance.max())
    row, column = deep[np.linalg.norm(deep - deep.mean(axis=0), axis=1).argmin()]
    return int(column) + mask.origin[0], int(row) + mask.origin[1]


def log_colors(rgb: NDArray[Any]) -> Floats:
    """Colours in which a change of light is an offset. The constant tames noise in the dark."""
    logs = np.add(rgb, _BLACK_LEVEL, dtype=np.float32)
    return np.asarray(np.log(logs, out=logs))


def from_log_colors(logs: Floats) -> Floats:
    return np.asarray(np.exp(logs) - _BLACK_LEVEL)


def tints(logs: Floats) -> Floats:
    """Two numbers for each of `log_colors` that do not change with brightness."""
    return np.stack([logs[..., 0] - logs[..., 1], logs[..., 2] - logs[..., 1]], axis=-1)


def strongest(channels: NDArray[Any]) -> NDArray[Any]:
    """The largest magnitude along the last axis. NumPy's own reduction is slow on a short one."""
    sizes = np.abs(channels)
    return np.asarray(reduce(np.maximum, (sizes[..., each] for each in range(sizes.shape[-1]))))
