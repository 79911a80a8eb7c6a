"""Derives the colour and texture of a simulated object from the camera's view of the real one."""

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_vla_common.geometry.transforms import FloatArray, transform_points
from edge_vla_common.types.scene import Entity, Picture, Scene
from edge_vla_sim.assets.art.appearance import Color

_TEXTURE_PX = 224  # The longer side of a texture.
_FRINGE_PX = 11  # The erosion kernel that removes pixels mixed with a neighbour's colour.
_WELL_SEEN = 0.9  # The visible fraction above which a view counts as unobstructed.
_EDGE_M = 0.001  # Trimmed from the outline, where a pixel partly shows the table.
_MIN_TEXTURED_FRACTION = 0.015  # Of the pixels, which must differ from the main colour.
_SHADE_RANGE = (0.45, 1.5)  # Relative brightness that light and shadow can explain.
_MAX_TINT = 0.12  # Relative change of hue that still counts as the main colour.
_STROKE_PX, _STROKE_CONTRAST = 25, 0.15  # The greatest width and least contrast of printed lines.
# The simulator's lights scale a level face's sRGB by these factors. Camera colours are already lit.
_PAINT_GAIN, _PRINT_GAIN = 0.975, 0.886


def face_of(entity: Entity, scene: Scene, height_z_m: float, share: float) -> Picture:
    """A top view of a horizontal face as RGBA, opaque where it was seen. The x axis points down.

    ``entity`` is upright and not flat. The face lies at ``height_z_m`` in the base frame, and
    covers the fraction ``share`` of the entity's length and width.
    """
    remembered = _remembered_face(entity, share)
    was_seen_better = entity.visible_fraction < _WELL_SEEN < _interior(remembered).mean()
    view = scene.view_of(entity)
    if view.image is None or not entity.visible_fraction or was_seen_better:
        return remembered
    half_m = np.maximum(entity.size_m[:2] * share / 2 - _EDGE_M, _EDGE_M)
    signs = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    corners_m = transform_points(entity.entity_to_base, np.pad(signs * half_m, ((0, 0), (0, 1))))
    corners_m[:, 2] = height_z_m
    size_px = np.maximum(np.round(_TEXTURE_PX * half_m / half_m.max()), 8)
    rows, columns = size_px.astype(int).tolist()
    to_face = cv2.getPerspectiveTransform(
        view.camera.project(corners_m).astype(np.float32),
        np.array([(0, 0), (0, rows), (columns, rows), (columns, 0)], np.float32) - 0.5,
    )
    height, width = view.image.shape[:2]
    seen = entity.mask.in_image(width, height) * np.uint8(255)
    image = np.dstack([view.image, seen])
    return np.asarray(cv2.warpPerspective(image, to_face, (columns, rows), flags=cv2.INTER_CUBIC))


def color_of(picture: Picture) -> Color:
    """The simulator colour that reproduces the well-lit part of an RGBA picture."""
    pixels = _opaque(picture)
    brightness = pixels.sum(axis=1)
    lit = pixels[brightness >= np.median(brightness)]
    red, green, blue = np.minimum(np.median(lit, axis=0) / 255 / _PAINT_GAIN, 1).round(3).tolist()
    return red, green, blue


def is_textured(picture: Picture) -> bool:
    """Whether an RGBA picture shows more than one colour, allowing for light and shade."""
    pixels, main_color = _opaque(picture) + 10, _median(picture) + 10
    shade = pixels.sum(axis=1) / main_color.sum()
    tint = np.abs(pixels / shade[:, None] - main_color).max(axis=1) / main_color.max()
    differs = (tint > _MAX_TINT) | (shade < _SHADE_RANGE[0]) | (shade > _SHADE_RANGE[1])
    # Small text blurs to the grey of a shadow, but its lines are thin and lie away from the edge.
    grey = texture_of(picture).mean(axis=2, dtype=np.float32) + 10
    kernel = np.ones((_STROKE_PX, _STROKE_PX))
    strokes = np.maximum(
        *(cv2.morphologyEx(grey, kind, kernel) for kind in (cv2.MORPH_BLACKHAT, cv2.MORPH_TOPHAT))
    )
    inner = cv2.erode(np.pad(picture[..., 3], 1), kernel, iterations=2)[1:-1, 1:-1] > 127
    is_stroke = inner & (strokes > _STROKE_CONTRAST * np.median(grey))
    return bool(max(differs.mean(), is_stroke.mean()) > _MIN_TEXTURED_FRACTION)


def texture_of(picture: Picture) -> Picture:
    """The RGB texture for an RGBA picture. Hidden parts get the median colour."""
    colors = np.where(_interior(picture)[..., None], picture[..., :3], _median(picture))
    return np.asarray(np.minimum(colors / _PRINT_GAIN, 255).round(), np.uint8)


def _remembered_face(entity: Entity, share: float) -> Picture:
    """The middle of the entity's best earlier view, which may be rotated from its present yaw."""
    rows, columns = entity.picture.shape[:2]
    top, left = (round(side * (1 - 0.8 * share) / 2) for side in (rows, columns))
    middle = entity.picture[top : rows - top, left : columns - left]
    return np.ascontiguousarray(middle if middle.size else entity.picture)


def _interior(picture: Picture) -> NDArray[np.bool_]:
    """The opaque pixels, less the fringe in which a neighbour's colour is mixed in."""
    return np.asarray(cv2.erode(picture[..., 3], np.ones((_FRINGE_PX, _FRINGE_PX))) > 127)


def _opaque(picture: Picture) -> FloatArray:
    opaque = _interior(picture)
    return picture[opaque if opaque.any() else ~opaque][:, :3].astype(np.float64)


def _median(picture: Picture) -> FloatArray:
    return np.asarray(np.median(_opaque(picture), axis=0))
