"""The pictures of entities, and whether two of them show the same thing."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.scene import Mask, Picture
from edge_vla_perception.segmentation import regions
from edge_vla_perception.segmentation.height_map import Surface
from edge_vla_perception.segmentation.regions import Flags, Floats
from edge_vla_perception.segmentation.shapes import box_corners

SIDE_PX = 224
CARD_THICKNESS_M = 0.001
_CROP_MARGIN = 0.08
_NUDGE_PX = 4
_SAME_LEVELS = 3
_COMPARED_PX = 64
_MAX_CHANGED = 0.004
_SKETCH_PX = 16
_MAX_MISMATCHES = 8


def crop(rgb: Picture, mask: Mask) -> Picture:
    """A square around a region, opaque on it."""
    rows, columns = mask.inside.shape
    scale = SIDE_PX / (max(rows, columns) * (1 + 2 * _CROP_MARGIN))
    shift = (SIDE_PX - 1) / 2 - scale * (np.array([columns, rows]) - 1) / 2
    from_mask = np.column_stack([np.eye(2) * scale, shift])
    from_image = np.column_stack([np.eye(2) * scale, shift - scale * np.array(mask.origin)])
    size = (SIDE_PX, SIDE_PX)
    colors = cv2.warpAffine(rgb, from_image, size, borderMode=cv2.BORDER_REPLICATE)
    alpha = cv2.warpAffine(mask.inside * np.uint8(255), from_mask, size)
    return _with_alpha(colors, alpha > 127)


def rectify(
    surface: Surface, center_m: FloatArray, yaw_rad: float, size_m: FloatArray, mask: Mask
) -> Picture:
    """A rectangle on the table from straight above, with its x axis downwards; opaque on a mask."""
    rows, columns = np.maximum(np.round(SIDE_PX * size_m[:2] / size_m[:2].max()), 8).astype(int)
    corners = surface.project(box_corners(center_m, yaw_rad, size_m), CARD_THICKNESS_M)
    target = np.array([(0, 0), (0, rows), (columns, rows), (columns, 0)], np.float32) - 0.5
    from_image, from_mask = (
        cv2.getPerspectiveTransform((corners - origin).astype(np.float32), target)
        for origin in ((0, 0), mask.origin)
    )
    size = (int(columns), int(rows))
    colors = cv2.warpPerspective(
        surface.rgb, from_image, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
    alpha = cv2.warpPerspective(mask.inside * np.uint8(255), from_mask, size)
    return _with_alpha(colors, alpha > 0)


def _with_alpha(colors: NDArray[Any], opaque: Flags) -> Picture:
    picture = np.asarray(cv2.cvtColor(colors, cv2.COLOR_RGB2RGBA), np.uint8)
    picture[..., 3] = opaque * np.uint8(255)
    return picture


def _reduced(picture: Picture) -> tuple[Floats, Flags]:
    small = cv2.resize(picture, (_COMPARED_PX, _COMPARED_PX), interpolation=cv2.INTER_AREA)
    opaque = np.pad(small[..., 3] == 255, 1)
    return regions.log_colors(small[..., :3]), regions.shrink(opaque, 2)[1:-1, 1:-1]


def same_look(one: Picture, other: Picture) -> bool:
    """Whether two aligned pictures agree, but for light and shadows, where both are opaque."""
    (old, old_seen), (new, new_seen) = _reduced(one), _reduced(other)
    shared = old_seen & new_seen
    if shared.sum() < 30:
        return True
    plain_old, plain_new = regions.from_log_colors(old), regions.from_log_colors(new)
    factor = np.median((plain_old[shared].sum(axis=1) + 1) / (plain_new[shared].sum(axis=1) + 1))
    new = regions.log_colors(np.minimum(plain_new * factor, 255))
    shift = np.median((new - old)[shared], axis=0).astype(np.float32)
    if not 0.3 < factor < 3.3 or np.abs(regions.tints(shift)).max() > 0.25:
        return False
    new = new - shift
    # A colour that is found one pixel away in the other picture has not changed.
    kernel = np.ones((3, 3), np.uint8)
    excess = np.maximum(
        np.maximum(new - cv2.dilate(old, kernel), cv2.erode(old, kernel) - new),
        np.maximum(old - cv2.dilate(new, kernel), cv2.erode(new, kernel) - old),
    ).clip(min=0)
    largest = regions.strongest(excess)
    changed = shared & ((largest > 1.0) | (regions.strongest(regions.tints(excess)) > 0.4))
    # A shadow comes in from the edge, or from whatever covers a part. A change of print need not.
    edge = regions.grow(~shared, 2)
    mild = shared & (largest > 0.22)
    for patch in regions.components(mild | regions.grow(shared & (largest > 0.08), 2)):
        if not regions.values_in(edge & (largest > 0.08), patch).any():
            changed[regions.window(patch)] |= patch.inside & mild[regions.window(patch)]
    return bool(changed.sum() <= max(5, _MAX_CHANGED * shared.sum()))


def shows_again(before: Picture, mask: Mask, now: Picture) -> bool:
    """Whether what a mask covered in one image is in another, give or take a nudge."""
    rows, columns = regions.window(mask)
    if cv2.norm(before[rows, columns], now[rows, columns], cv2.NORM_INF) <= _SAME_LEVELS:
        return True
    top, left = max(rows.start - _NUDGE_PX, 0), max(columns.start - _NUDGE_PX, 0)
    around = now[top : rows.stop + _NUDGE_PX, left : columns.stop + _NUDGE_PX]
    fits = cv2.matchTemplate(around, before[rows, columns], cv2.TM_CCOEFF_NORMED)
    x, y = cv2.minMaxLoc(fits)[3]
    old = crop(before, mask)
    places = {mask.origin, (left + x, top + y)}
    return any(same_look(old, crop(now, Mask(place, mask.inside))) for place in places)


class Gallery:
    """Pictures among which to find those like another, at a cost that barely grows with them."""

    def __init__(self, pictures: Sequence[Picture]) -> None:
        self._pictures = pictures
        sketches = [_sketch(each) for each in pictures]
        self._sketches = np.array(sketches).reshape(-1, _SKETCH_PX, _SKETCH_PX, 3)

    def find(self, picture: Picture) -> set[int]:
        """Which of them have the `same_look` as a picture, at any quarter turn of it."""
        sketch = _sketch(picture)
        gaps = np.stack([self._sketches - np.rot90(sketch, turns) for turns in range(4)], axis=1)
        shared = np.isfinite(gaps).sum(axis=(2, 3, 4))
        distances = np.nansum(np.abs(gaps), axis=(2, 3, 4)) / np.maximum(shared, 1)
        found: set[int] = set()
        mismatches = 0
        for number in np.argsort(distances, axis=None).tolist():
            index, turns = divmod(number, 4)
            if index in found:
                continue
            if same_look(self._pictures[index], np.ascontiguousarray(np.rot90(picture, turns))):
                found.add(index)
            elif (mismatches := mismatches + 1) == _MAX_MISMATCHES:
                break
        return found


def _sketch(picture: Picture) -> Floats:
    """Its coarse colours whatever the light, and NaN where it is not opaque."""
    small = cv2.resize(picture, (_SKETCH_PX, _SKETCH_PX), interpolation=cv2.INTER_AREA)
    logs, opaque = regions.log_colors(small[..., :3]), small[..., 3] == 255
    light = np.percentile(logs[opaque], 80) if opaque.any() else 0
    return np.where(opaque[..., None], logs - light, np.nan).astype(np.float32)


def color_summary(picture: Picture) -> FloatArray:
    """Its colours, however it is turned, for `summary_gap`."""
    sample = picture[::3, ::3]
    opaque = sample[..., 3] > 0
    logs = regions.log_colors(sample[opaque if opaque.any() else ~opaque][:, :3])
    features = np.column_stack([regions.tints(logs), 0.3 * logs[:, 1]])
    return np.asarray(np.percentile(features, (20, 35, 50, 65, 80), axis=0))


def summary_gap(one: FloatArray, other: FloatArray) -> float:
    return float(np.abs(one - other).mean(axis=0).max())


def color_gap(one: Picture, other: Picture) -> float:
    """How far apart the colours of two pictures are, however each is turned. 0 is alike."""
    return summary_gap(color_summary(one), color_summary(other))
