"""Compares entities' appearance with no model, to find those that no words could tell apart."""

import numpy as np
from PIL import Image
from scipy import ndimage

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.scene import Entity

# The largest differences between two entities that still look alike.
_SAME_SIZE_M = 0.006
_SAME_TINT = 0.06  # In each channel's share of the brightness.
_SAME_LEVEL = 25.0  # In brightness, out of 255.
_SAME_DETAIL = 50.0  # In any pixel of their thumbnails, out of 255.

_PLAIN_SHARE = 0.95  # Of a plain entity's pixels have its colour.
_VIVID_SATURATION = 0.4
_THUMBNAIL_PX = 16


def look_alike(one: Entity, other: Entity) -> bool:
    """Whether two entities have the same size, shape, colour and markings."""
    sizes = [np.append(np.sort(each.size_m[:2]), each.height_m) for each in (one, other)]
    same_class = (one.is_flat, one.is_hollow) == (other.is_flat, other.is_hollow)
    if not same_class or np.abs(sizes[0] - sizes[1]).max() > _SAME_SIZE_M:
        return False
    areas = sorted(each.outline.area for each in (one, other))
    if areas[0] < 0.85 * areas[1]:  # A disc covers 0.79 of the square of its size.
        return False
    first, second = _plain_color(one), _plain_color(other)
    if first is not None and second is not None:
        return bool(
            np.abs(_tint(first) - _tint(second)).max() < _SAME_TINT
            and abs(first.max() - second.max()) < _SAME_LEVEL
        )
    # The thumbnails are not rotated to match, since a rotated 6 is a 9.
    return bool(np.abs(_thumbnail(one) - _thumbnail(other)).max() < _SAME_DETAIL)


def is_plain(entity: Entity) -> bool:
    """Whether the entity has a single colour, and so no picture or print."""
    return _plain_color(entity) is not None


def _plain_color(entity: Entity) -> FloatArray | None:
    """The entity's RGB colour, if it has only one. Shaded faces of a vivid colour count as it."""
    inner = ndimage.binary_erosion(entity.picture[..., 3] > 0, iterations=2)
    colors = entity.picture[inner][:, :3].astype(np.float64)
    if not len(colors):
        return None
    usual: FloatArray = np.median(colors, axis=0)
    same = np.abs(colors - usual).max(axis=1) < _SAME_LEVEL
    if entity.is_flat:  # A small mark is all that tells one card from another.
        return usual if same.all() else None
    if np.ptp(usual) > _VIVID_SATURATION * usual.max():
        same |= np.abs(_tint(colors) - _tint(usual)).max(axis=1) < 2 * _SAME_TINT
    return usual if same.mean() >= _PLAIN_SHARE else None


def _tint(colors: FloatArray) -> FloatArray:
    return np.asarray((colors + 1) / (colors + 1).sum(axis=-1, keepdims=True))


def _thumbnail(entity: Entity) -> FloatArray:
    opaque = entity.picture[..., 3] > 0
    cutout = Image.fromarray(entity.picture[..., :3] * opaque[..., None])
    cropped = cutout.crop(Image.fromarray(opaque).getbbox())
    return np.asarray(cropped.resize((_THUMBNAIL_PX, _THUMBNAIL_PX)), dtype=np.float64)
