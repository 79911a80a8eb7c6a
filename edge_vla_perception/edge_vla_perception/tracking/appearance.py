"""Compares the RGBA pictures of entities, to tell whether two of them show the same object."""

from collections.abc import Sequence

import cv2
import numpy as np

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.scene import Mask, Picture
from edge_vla_perception.imaging import colors, masks
from edge_vla_perception.imaging.masks import BoolImage, FloatImage
from edge_vla_perception.measurement.entities import crop_picture

_COMPARISON_PX = 64  # Pictures are compared at this size.
_MAX_CHANGED_FRACTION = 0.004
_MAX_SHIFT_PX = 4
_MAX_NOISE_LEVELS = 3  # Images that differ by at most this many 8-bit levels count as identical.
_SAME_COLOR = 0.25  # The largest difference in chroma and weighted brightness under other light.
_THUMBNAIL_PX = 16
_MAX_MISMATCHES = 8  # A search of the index ends after this many failed comparisons.


def same_appearance(one: Picture, other: Picture) -> bool:
    """Whether two aligned pictures agree where both are opaque, apart from light and shadows."""
    (old, old_opaque), (new, new_opaque) = _downscaled(one), _downscaled(other)
    overlap = old_opaque & new_opaque
    if overlap.sum() < 30:
        return True
    # Match the exposure, then the white balance. A large correction means a different object.
    old_rgb, new_rgb = colors.from_log(old), colors.from_log(new)
    gain = np.median((old_rgb[overlap].sum(axis=1) + 1) / (new_rgb[overlap].sum(axis=1) + 1))
    new = colors.to_log(np.minimum(new_rgb * gain, 255))
    shift = np.median((new - old)[overlap], axis=0).astype(np.float32)
    if not 0.3 < gain < 3.3 or np.abs(colors.chroma(shift)).max() > 0.25:
        return False
    excess = np.maximum(_out_of_range(new - shift, old), _out_of_range(old, new - shift)).clip(
        min=0
    )
    largest = colors.max_abs(excess)
    changed = overlap & ((largest > 1.0) | (colors.max_abs(colors.chroma(excess)) > 0.4))
    # A weak change is a shadow if it reaches the shared area's edge, and a printed mark otherwise.
    weak_change, faint_change = overlap & (largest > 0.22), largest > 0.08
    at_edge = masks.dilate(~overlap, 2) & faint_change
    for patch in masks.components(masks.dilate(overlap & faint_change, 2)):
        if not masks.values_in(at_edge, patch).any():
            changed[patch.window] |= masks.intersect(patch, weak_change).inside
    return bool(changed.sum() <= max(5, _MAX_CHANGED_FRACTION * overlap.sum()))


def _downscaled(picture: Picture) -> tuple[FloatImage, BoolImage]:
    """A picture's log colours at the comparison size, and the inner part of its opaque area."""
    small = cv2.resize(picture, (_COMPARISON_PX, _COMPARISON_PX), interpolation=cv2.INTER_AREA)
    return colors.to_log(small[..., :3]), masks.erode_cropped(small[..., 3] == 255, 2)


def _out_of_range(image: FloatImage, reference: FloatImage) -> FloatImage:
    """How far each value lies outside the range of the reference's 3 x 3 neighbourhood."""
    kernel = np.ones((3, 3), np.uint8)
    low, high = cv2.erode(reference, kernel), cv2.dilate(reference, kernel)
    return np.asarray(np.maximum(image - high, low - image))


def region_is_unchanged(before: Picture, after: Picture, mask: Mask) -> bool:
    """Whether two camera images show the same in a mask, allowing for a shift of a few pixels."""
    rows, columns = mask.window
    if cv2.norm(before[rows, columns], after[rows, columns], cv2.NORM_INF) <= _MAX_NOISE_LEVELS:
        return True
    top, left = max(rows.start - _MAX_SHIFT_PX, 0), max(columns.start - _MAX_SHIFT_PX, 0)
    around = after[top : rows.stop + _MAX_SHIFT_PX, left : columns.stop + _MAX_SHIFT_PX]
    x, y = cv2.minMaxLoc(cv2.matchTemplate(around, before[rows, columns], cv2.TM_CCOEFF_NORMED))[3]
    old, origins = crop_picture(before, mask), {mask.origin, (left + x, top + y)}
    return any(same_appearance(old, crop_picture(after, Mask(at, mask.inside))) for at in origins)


class PictureIndex:
    """Finds matching pictures among many. Thumbnails rank them, so few are compared in full."""

    def __init__(self, pictures: Sequence[Picture]) -> None:
        self._pictures = pictures
        thumbnails = [_thumbnail(picture) for picture in pictures]
        self._thumbnails = np.array(thumbnails).reshape(-1, _THUMBNAIL_PX, _THUMBNAIL_PX, 3)

    def find(self, picture: Picture) -> list[int]:
        """The indices of pictures with the `same_appearance` as this one, at any quarter turn."""
        query = _thumbnail(picture)
        gaps = np.stack([self._thumbnails - np.rot90(query, turns) for turns in range(4)], axis=1)
        overlap = np.isfinite(gaps).sum(axis=(2, 3, 4))
        distances = np.nansum(np.abs(gaps), axis=(2, 3, 4)) / np.maximum(overlap, 1)
        found: set[int] = set()
        mismatches = 0
        for candidate in np.argsort(distances, axis=None).tolist():
            index, turns = divmod(candidate, 4)
            if index in found:
                continue
            if same_appearance(self._pictures[index], np.rot90(picture, turns).copy()):
                found.add(index)
            elif (mismatches := mismatches + 1) == _MAX_MISMATCHES:
                break
        return sorted(found)


def _thumbnail(picture: Picture) -> FloatImage:
    """Coarse log colours, normalised for brightness, with NaN where the picture is transparent."""
    small = cv2.resize(picture, (_THUMBNAIL_PX, _THUMBNAIL_PX), interpolation=cv2.INTER_AREA)
    logs, opaque = colors.to_log(small[..., :3]), small[..., 3] == 255
    brightness = np.percentile(logs[opaque], 80) if opaque.any() else 0
    return np.where(opaque[..., None], logs - brightness, np.nan).astype(np.float32)


def color_signature(picture: Picture) -> FloatArray:
    """Percentiles of a picture's chroma and brightness. They do not change when it is rotated."""
    features = _color_samples(picture, None)
    return np.asarray(np.percentile(features, (20, 35, 50, 65, 80), axis=0))


def shared_color_fraction(one: Picture, other: Picture) -> float:
    """The larger of the fractions of each picture whose colours the other picture has too."""
    first, second = (_color_samples(each) for each in (one, other))
    is_alike = colors.max_abs(first[:, None] - second) < _SAME_COLOR
    return max(float((is_alike.mean(axis=axis) > 0.02).mean()) for axis in (0, 1))


def _color_samples(picture: Picture, count: int | None = 200) -> FloatArray:
    """The chroma and the weighted brightness of some of a picture's opaque pixels."""
    sample = picture[::3, ::3]
    opaque = sample[..., 3] > 0
    rgb = sample[opaque if opaque.any() else ~opaque][:, :3]
    logs = colors.to_log(rgb[:: 1 + len(rgb) // count] if count else rgb)
    return np.column_stack([colors.chroma(logs), 0.3 * logs[:, 1]])


def signature_distance(one: FloatArray, other: FloatArray) -> float:
    """The difference between two colour signatures. It is 0 for the same colours."""
    return float(np.abs(one - other).mean(axis=0).max())
