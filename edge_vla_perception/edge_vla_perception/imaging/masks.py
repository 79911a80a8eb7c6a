"""Operations on image regions.

A region has three forms: a `BoolImage`, a `Mask` (a boolean image cropped to the region's bounding
box), and `PixelIndices` into the flattened image.
"""

from collections.abc import Iterator
from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from edge_vla_common.geometry.transforms import FloatArray, Pixel
from edge_vla_common.types.scene import Mask
from edge_vla_perception.imaging.polygons import convex_hull

BoolImage: TypeAlias = NDArray[np.bool_]
FloatImage: TypeAlias = NDArray[np.float32]
PixelIndices: TypeAlias = NDArray[np.intp]

EMPTY = Mask((0, 0), np.zeros((1, 1), dtype=bool))


def dilate(region: BoolImage, radius_px: int = 1) -> BoolImage:
    kernel = np.ones((2 * radius_px + 1,) * 2, np.uint8)
    return np.asarray(cv2.dilate(region.view(np.uint8), kernel)).view(bool)


def erode(region: BoolImage, radius_px: int = 1) -> BoolImage:
    return ~dilate(~region, radius_px)


def erode_cropped(region: BoolImage, radius_px: int = 1) -> BoolImage:
    """Like `erode`, but also from the array's border, for a region cropped to its bounding box."""
    return erode(np.pad(region, 1), radius_px)[1:-1, 1:-1]


def opening(region: BoolImage, radius_px: int = 1) -> BoolImage:
    """Morphological opening, which removes specks and thin lines."""
    return dilate(erode(region, radius_px), radius_px)


def distance_to_edge(region: BoolImage, kernel_px: int = 3) -> FloatImage:
    """Each pixel's distance, in pixels, to the region's edge or the array's border."""
    padded = np.pad(region, 1).astype(np.uint8)
    return np.asarray(cv2.distanceTransform(padded, cv2.DIST_L2, kernel_px)[1:-1, 1:-1])


def thickness_px(region: BoolImage) -> float:
    """The diameter of the largest circle that fits in a region."""
    return 2 * float(distance_to_edge(region).max())


def components(region: BoolImage, min_pixels: float = 1) -> Iterator[Mask]:
    """The 8-connected components that have at least ``min_pixels``."""
    x, y, columns, rows = cv2.boundingRect(region.view(np.uint8))
    if not rows:
        return
    # Crop for speed, at even coordinates: OpenCV labels 2 x 2 blocks, so the label order is kept.
    box = region[y & ~1 : y + rows, x & ~1 : x + columns]
    count, labels, stats, _ = cv2.connectedComponentsWithStats(box.view(np.uint8))
    for label in range(1, count):
        left, top, width, height, area = stats[label].tolist()
        if area >= min_pixels:
            inside = labels[top : top + height, left : left + width] == label
            yield Mask(((x & ~1) + left, (y & ~1) + top), inside)


def cropped(region: BoolImage) -> Mask:
    """A region of the whole image as a `Mask`."""
    left, top, columns, rows = cv2.boundingRect(region.view(np.uint8))
    inside = region[top : top + rows, left : left + columns].copy()
    return Mask((left, top), inside) if rows else EMPTY


def values_in(image: NDArray[Any], mask: Mask) -> NDArray[Any]:
    return np.asarray(image[mask.window][mask.inside])


def intersect(mask: Mask, region: BoolImage) -> Mask:
    """The part of a mask that lies in a region of the whole image."""
    return Mask(mask.origin, mask.inside & region[mask.window])


def shared_pixels(one: Mask, other: Mask) -> int:
    """How many pixels two masks have in common."""
    low = np.maximum(one.origin, other.origin)
    high = np.minimum(*(np.add(each.origin, each.inside.shape[::-1]) for each in (one, other)))
    if (high <= low).any():
        return 0
    first, second = (
        each.inside[tuple(map(slice, (low - each.origin)[::-1], (high - each.origin)[::-1]))]
        for each in (one, other)
    )
    return int((first & second).sum())


def with_margin(
    mask: Mask, margin_px: int, image_shape: tuple[int, ...]
) -> tuple[BoolImage, tuple[slice, slice]]:
    """A mask in a window that is larger by a margin, within the image, and that window."""
    rows, columns = (
        slice(max(each.start - margin_px, 0), min(each.stop + margin_px, size))
        for each, size in zip(mask.window, image_shape[:2], strict=True)
    )
    shifted = Mask((mask.origin[0] - columns.start, mask.origin[1] - rows.start), mask.inside)
    return shifted.in_image(columns.stop - columns.start, rows.stop - rows.start), (rows, columns)


def to_indices(mask: Mask, image_width: int) -> PixelIndices:
    rows, columns = np.nonzero(mask.inside)
    return np.asarray((rows + mask.origin[1]) * image_width + columns + mask.origin[0])


def from_indices(indices: PixelIndices, image_width: int) -> Mask:
    if not len(indices):
        return EMPTY
    rows, columns = np.divmod(indices, image_width)
    left, top = int(columns.min()), int(rows.min())
    inside = np.zeros((rows.max() - top + 1, columns.max() - left + 1), dtype=bool)
    inside[rows - top, columns - left] = True
    return Mask((left, top), inside)


def from_polygon(corners_px: FloatArray, image_shape: tuple[int, ...]) -> Mask:
    """Rasterise the part of a convex polygon that lies in the image."""
    limits = np.array(image_shape[1::-1])
    low = np.clip(np.floor(corners_px.min(axis=0)), 0, limits - 1).astype(int)
    high = np.clip(np.ceil(corners_px.max(axis=0)) + 1, low + 1, limits).astype(int)
    inside = np.zeros((high - low)[::-1], np.uint8)
    fixed_point = np.round(np.clip(corners_px - low, -2e4, 2e4) * 16).astype(np.int32)
    cv2.fillConvexPoly(inside, fixed_point, 1, shift=4)
    return Mask((int(low[0]), int(low[1])), inside > 0)


def filled_hull(region: BoolImage) -> BoolImage:
    """The convex hull of a region."""
    hull = from_polygon(convex_hull(np.argwhere(region)[:, ::-1]), region.shape)
    return hull.in_image(*region.shape[::-1])


def solidity(region: BoolImage) -> float:
    """The fraction of its convex hull that a region fills."""
    return float(region.sum() / max(filled_hull(region).sum(), 1)) if region.any() else 0.0


def inner_pixel(mask: Mask) -> Pixel:
    """A pixel near the middle of a mask that is also far from its edge."""
    distances = distance_to_edge(mask.inside)
    interior_pixels = np.argwhere(distances >= 0.7 * distances.max())
    row, column = interior_pixels[
        np.linalg.norm(interior_pixels - interior_pixels.mean(axis=0), axis=1).argmin()
    ]
    return int(column) + mask.origin[0], int(row) + mask.origin[1]


def nearest_in(region: BoolImage, values: NDArray[Any]) -> NDArray[Any]:
    """For each pixel, the value at the region's pixel that is nearest to it."""
    indices = ndimage.distance_transform_edt(~region, return_distances=False, return_indices=True)
    return np.asarray(values[tuple(indices)])
