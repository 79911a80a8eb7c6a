"""Derives the colour and texture of a simulated object from the camera's view of the real one."""

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_vla_common.geometry.transforms import FloatArray, transform_points
from edge_vla_common.types.scene import Entity, Picture, Scene
from edge_vla_sim.assets.art.appearance import Color

_TEXTURE_PX = 224  # The longer side of a texture.
_FRINGE_PX = 11  # The erosion kernel that removes pixels mixed with a neighbour's colour.
_MIN_VISIBLE_FRACTION = 0.9  # The visible fraction above which a view counts as unobstructed.
_EDGE_TRIM_M = 0.001  # Trimmed from the outline, where a pixel partly shows the table.
_MIN_TEXTURED_FRACTION = 0.015  # A face is textured if more of its pixels differ in colour.
_SHADE_RANGE = (0.45, 1.5)  # Relative brightness that light and shadow can explain.
_MAX_TINT = 0.12  # Relative change of hue that still counts as the main colour.
_STROKE_PX, _STROKE_CONTRAST = 25, 0.15  # Printed lines: maximum width, minimum contrast.
# The simulator's lights scale a level face's plain colour and its texture by these factors.
# Camera colours already include lighting, so they are divided by the factors.
_COLOR_GAIN, _TEXTURE_GAIN = 0.975, 0.886


def face_of(entity: Entity, scene: Scene, height_z_m: float, size_fraction: float) -> Picture:
    """A top view of a horizontal face as RGBA, opaque where it was seen. The x axis points down.

    ``entity`` is upright and not flat. The face lies at ``height_z_m`` in the base frame, and
    covers the fraction ``size_fraction`` of the entity's length and width.
    """
    earlier_face = _remembered_face(entity, size_fraction)
    is_earlier_view_better = (
        entity.visible_fraction < _MIN_VISIBLE_FRACTION < _interior(earlier_face).mean()
    )
    view = scene.view_of(entity)
    if view.image is None or not entity.visible_fraction or is_earlier_view_better:
        return earlier_face
    half_m = np.maximum(entity.size_m[:2] * size_fraction / 2 - _EDGE_TRIM_M, _EDGE_TRIM_M)
    signs = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    corners_m = transform_points(entity.entity_to_base, np.pad(signs * half_m, ((0, 0), (0, 1))))
    corners_m[:, 2] = height_z_m
    size_px = np.maximum(np.round(_TEXTURE_PX * half_m / half_m.max()), 8)
    rows, columns = size_px.astype(int).tolist()
    image_to_face = cv2.getPerspectiveTransform(
        view.camera.project(corners_m).astype(np.float32),
        np.array([(0, 0), (0, rows), (columns, rows), (columns, 0)], np.float32) - 0.5,
    )
    height, width = view.image.shape[:2]
    alpha = entity.mask.in_image(width, height) * np.uint8(255)
    image = np.dstack([view.image, alpha])
    return np.asarray(
        cv2.warpPerspective(image, image_to_face, (columns, rows), flags=cv2.INTER_CUBIC)
    )


def color_of(picture: Picture) -> Color:
    """The simulator colour that reproduces the well-lit part of an RGBA picture."""
    pixels = _opaque_pixels(picture)
    brightness = pixels.sum(axis=1)
    lit_pixels = pixels[brightness >= np.median(brightness)]
    red, green, blue = (
        np.minimum(np.median(lit_pixels, axis=0) / 255 / _COLOR_GAIN, 1).round(3).tolist()
    )
    return red, green, blue


def is_textured(picture: Picture) -> bool:
    """Whether an RGBA picture shows more than one colour, allowing for light and shade."""
    # Adding 10 keeps the ratios below stable for nearly black pixels.
    pixels, main_color = _opaque_pixels(picture) + 10, _median_color(picture) + 10
    shade = pixels.sum(axis=1) / main_color.sum()
    tint = np.abs(pixels / shade[:, None] - main_color).max(axis=1) / main_color.max()
    differs = (tint > _MAX_TINT) | (shade < _SHADE_RANGE[0]) | (shade > _SHADE_RANGE[1])
    # Also look for thin lines away from the edge. The test above mistakes small text for shadow.
    grey = texture_of(picture).mean(axis=2, dtype=np.float32) + 10
    kernel = np.ones((_STROKE_PX, _STROKE_PX))
    strokes = np.maximum(
        *(cv2.morphologyEx(grey, kind, kernel) for kind in (cv2.MORPH_BLACKHAT, cv2.MORPH_TOPHAT))
    )
    away_from_edge = cv2.erode(np.pad(picture[..., 3], 1), kernel, iterations=2)[1:-1, 1:-1] > 127
    is_stroke = away_from_edge & (strokes > _STROKE_CONTRAST * np.median(grey))
    return bool(max(differs.mean(), is_stroke.mean()) > _MIN_TEXTURED_FRACTION)


def texture_of(picture: Picture) -> Picture:
    """The RGB texture for an RGBA picture. Hidden parts get the median colour."""
    colors = np.where(_interior(picture)[..., None], picture[..., :3], _median_color(picture))
    return np.asarray(np.minimum(colors / _TEXTURE_GAIN, 255).round(), np.uint8)


def _remembered_face(entity: Entity, size_fraction: float) -> Picture:
    """The middle of the entity's best earlier view, which may be rotated from its present yaw."""
    rows, columns = entity.picture.shape[:2]
    top, left = (round(side * (1 - 0.8 * size_fraction) / 2) for side in (rows, columns))
    middle = entity.picture[top : rows - top, left : columns - left]
    return np.ascontiguousarray(middle if middle.size else entity.picture)


def _interior(picture: Picture) -> NDArray[np.bool_]:
    """A mask of the opaque pixels, without the border where a neighbour's colour mixes in."""
    return np.asarray(cv2.erode(picture[..., 3], np.ones((_FRINGE_PX, _FRINGE_PX))) > 127)


def _opaque_pixels(picture: Picture) -> FloatArray:
    """The RGB values of the interior, or of all pixels if the interior is empty."""
    opaque = _interior(picture)
    return picture[opaque if opaque.any() else ~opaque][:, :3].astype(np.float64)


def _median_color(picture: Picture) -> FloatArray:
    return np.asarray(np.median(_opaque_pixels(picture), axis=0))
