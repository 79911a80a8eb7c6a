"""What can be said of an entity with no model: its colour, its place, and what it resembles."""

import colorsys
from collections.abc import Sequence

import numpy as np
from PIL import Image
from scipy import ndimage

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.scene import Entity, Scene

_HUES_DEG = (
    (15, "red"),
    (42, "orange"),
    (70, "yellow"),
    (170, "green"),
    (260, "blue"),
    (300, "purple"),
    (345, "pink"),
    (361, "red"),
)
_MAX_LISTED = 8
_SAME_SIZE_M = 0.006
_SAME_TINT = 0.06  # In each channel's share of the brightness.
_SAME_LEVEL = 25.0  # Of 255.
_SAME_DETAIL = 50.0  # Of 255, in the cell of two thumbnails that differs most.
_PLAIN_SHARE = 0.95
_VIVID = 0.4  # Saturation.
_THUMBNAIL_PX = 16


def describe(entities: Sequence[Entity], scene: Scene) -> str:
    """A list from left to right, as in "a red object at the top left (120, 80) and ..."."""
    ordered = sorted(entities, key=lambda entity: entity.pixel)
    phrases = [_describe_one(entity, scene) for entity in ordered[:_MAX_LISTED]]
    if len(ordered) > _MAX_LISTED:
        phrases.append(f"{len(ordered) - _MAX_LISTED} more")
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


def look_alike(one: Entity, other: Entity) -> bool:
    """Whether no description of their looks could fit one and not the other."""
    sizes = [np.append(np.sort(each.size_m[:2]), each.size_m[2]) for each in (one, other)]
    if one.kind is not other.kind or np.abs(sizes[0] - sizes[1]).max() > _SAME_SIZE_M:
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
    # Unturned, since a turn may change what a glyph says.
    return bool(np.abs(_thumbnail(one) - _thumbnail(other)).max() < _SAME_DETAIL)


def is_plain(entity: Entity) -> bool:
    """Whether it has one colour, and so no picture or print."""
    return _plain_color(entity) is not None


def _describe_one(entity: Entity, scene: Scene) -> str:
    x, y = entity.pixel
    column = ("left", "", "right")[min(2, 3 * x // scene.camera.intrinsics.width)]
    row = ("top", "", "bottom")[min(2, 3 * y // scene.camera.intrinsics.height)]
    color = _plain_color(entity)
    noun = entity.kind.value if color is None else f"{_color_name(color)} {entity.kind.value}"
    place = f"{row} {column}".strip() or "centre"
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun} at the {place} ({x}, {y})"


def _plain_color(entity: Entity) -> FloatArray | None:
    """Its colour, if it has only one. Faces in shade keep a vivid colour's tint."""
    inner = ndimage.binary_erosion(entity.picture[..., 3] > 0, iterations=2)
    colors = entity.picture[inner][:, :3].astype(np.float64)
    if not len(colors):
        return None
    usual: FloatArray = np.median(colors, axis=0)
    same = np.abs(colors - usual).max(axis=1) < _SAME_LEVEL
    if entity.is_flat:  # A small mark is all that tells one card from another.
        return usual if same.all() else None
    if np.ptp(usual) > _VIVID * usual.max():
        same |= np.abs(_tint(colors) - _tint(usual)).max(axis=1) < 2 * _SAME_TINT
    return usual if same.mean() >= _PLAIN_SHARE else None


def _tint(colors: FloatArray) -> FloatArray:
    return np.asarray((colors + 1) / (colors + 1).sum(axis=-1, keepdims=True))


def _thumbnail(entity: Entity) -> FloatArray:
    opaque = entity.picture[..., 3] > 0
    cutout = Image.fromarray(entity.picture[..., :3] * opaque[..., None])
    cropped = cutout.crop(Image.fromarray(opaque).getbbox())
    return np.asarray(cropped.resize((_THUMBNAIL_PX, _THUMBNAIL_PX)), dtype=np.float64)


def _color_name(color: FloatArray) -> str:
    hue, saturation, value = colorsys.rgb_to_hsv(*(color / 255))
    if value < 0.15 or saturation < 0.25:
        return "black" if value < 0.25 else "white" if value > 0.75 else "grey"
    return next(name for limit, name in _HUES_DEG if hue * 360 < limit)
