"""The colours and prints of simulated things, from what the camera saw of the real ones."""

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_vla_common.geometry.transforms import FloatArray, transform_points
from edge_vla_common.types.scene import Entity, Picture, Scene
from edge_vla_sim.worlds.scene import Color

_SIDE_PX = 224
_FRINGE_PX = 11
_WELL_SEEN = 0.9
_EDGE_M = 0.001  # Of the outline, where a pixel is partly the table's.
_PRINTED_SHARE = 0.015
_SHADE_RANGE = (0.45, 1.5)
_TINT = 0.12
_STROKE_PX, _STROKE_CONTRAST = 25, 0.15
# What the simulator's lamps do to the sRGB of a level face. Seen colours are already lit.
_PAINT_GAIN, _PRINT_GAIN = 0.975, 0.886


def face_of(entity: Entity, scene: Scene, height_z_m: float, share: float) -> Picture:
    """A level face from above as RGBA, with the entity's x downwards, opaque where it was seen.

    Args:
        entity: A raised thing.
        scene: Its scene.
        height_z_m: The height of the face.
        share: How much of the length and width of the entity's box the face has.
    """
    remembered = _remembered_face(entity, share)
    was_seen_better = entity.visible_fraction < _WELL_SEEN < _is_own(remembered).mean()
    if scene.image is None or not entity.visible_fraction or was_seen_better:
        return remembered
    half_m = np.maximum(entity.size_m[:2] * share / 2 - _EDGE_M, _EDGE_M)
    signs = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    corners_m = transform_points(entity.entity_to_base, np.pad(signs * half_m, ((0, 0), (0, 1))))
    corners_m[:, 2] = height_z_m
    rows, columns = _size_px(half_m)
    to_face = cv2.getPerspectiveTransform(
        scene.camera.project(corners_m).astype(np.float32),
        np.array([(0, 0), (0, rows), (columns, rows), (columns, 0)], np.float32) - 0.5,
    )
    height, width = scene.image.shape[:2]
    seen = entity.mask.in_image(width, height) * np.uint8(255)
    image = np.dstack([scene.image, seen])
    return np.asarray(cv2.warpPerspective(image, to_face, (columns, rows), flags=cv2.INTER_CUBIC))


def color_of(picture: Picture) -> Color:
    """The paint under which a thing would look as an RGBA picture does outside its shadows."""
    pixels = _opaque(picture)
    brightness = pixels.sum(axis=1)
    lit = pixels[brightness >= np.median(brightness)]
    red, green, blue = np.minimum(np.median(lit, axis=0) / 255 / _PAINT_GAIN, 1).round(3).tolist()
    return red, green, blue


def is_printed(picture: Picture) -> bool:
    """Whether an RGBA picture shows more than one colour in light and shade."""
    pixels, usual = _opaque(picture) + 10, _median(picture) + 10
    shade = pixels.sum(axis=1) / usual.sum()
    tint = np.abs(pixels / shade[:, None] - usual).max(axis=1) / usual.max()
    differs = (tint > _TINT) | (shade < _SHADE_RANGE[0]) | (shade > _SHADE_RANGE[1])
    # Small print is blurred to the grey of a shadow, but a shadow is broad or lies along an edge.
    grey = print_of(picture).mean(axis=2, dtype=np.float32) + 10
    pen = np.ones((_STROKE_PX, _STROKE_PX))
    strokes = np.maximum(
        *(cv2.morphologyEx(grey, kind, pen) for kind in (cv2.MORPH_BLACKHAT, cv2.MORPH_TOPHAT))
    )
    inner = cv2.erode(np.pad(picture[..., 3], 1), pen, iterations=2)[1:-1, 1:-1] > 127
    is_stroke = inner & (strokes > _STROKE_CONTRAST * np.median(grey))
    return bool(max(differs.mean(), is_stroke.mean()) > _PRINTED_SHARE)


def print_of(picture: Picture) -> Picture:
    """The RGB to print for an RGBA picture. What was covered takes the commonest colour."""
    colors = np.where(_is_own(picture)[..., None], picture[..., :3], _median(picture))
    return np.asarray(np.minimum(colors / _PRINT_GAIN, 255).round(), np.uint8)


def _remembered_face(entity: Entity, share: float) -> Picture:
    """The middle of its last good view, which may be turned from how it stands now."""
    rows, columns = entity.picture.shape[:2]
    top, left = (round(side * (1 - 0.8 * share) / 2) for side in (rows, columns))
    middle = entity.picture[top : rows - top, left : columns - left]
    return np.ascontiguousarray(middle if middle.size else entity.picture)


def _size_px(size_m: FloatArray) -> tuple[int, int]:
    rows, columns = np.maximum(np.round(_SIDE_PX * size_m / size_m.max()), 8).astype(int).tolist()
    return rows, columns


def _is_own(picture: Picture) -> NDArray[np.bool_]:
    """Where it is opaque, less the fringe in which a neighbour's colour is mixed in."""
    return np.asarray(cv2.erode(picture[..., 3], np.ones((_FRINGE_PX, _FRINGE_PX))) > 127)


def _opaque(picture: Picture) -> FloatArray:
    opaque = _is_own(picture)
    return picture[opaque if opaque.any() else ~opaque][:, :3].astype(np.float64)


def _median(picture: Picture) -> FloatArray:
    return np.asarray(np.median(_opaque(picture), axis=0))
