"""Draws a scene's entities and a plan's steps on the main camera's image."""

import textwrap
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from edge_vla_common.errors import InputError
from edge_vla_common.geometry.transforms import Pixel
from edge_vla_common.scene_analysis.areas import origin_of
from edge_vla_common.types.plan import Relation, Step
from edge_vla_common.types.scene import Entity, EntityKind, Picture, Scene

Color = tuple[int, int, int]

KIND_COLORS: dict[EntityKind, Color] = {
    EntityKind.CARD: (86, 180, 233),
    EntityKind.OBJECT: (240, 228, 66),
    EntityKind.CONTAINER: (204, 121, 217),
}
OBJECT_COLOR, TARGET_COLOR = (255, 140, 40), (40, 220, 130)
_DARK, _WHITE = (24, 26, 32), (255, 255, 255)
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_CAPTION_LINES = 3


def annotate(
    scene: Scene, steps: Sequence[Step] = (), caption: str = "", *, arrows: bool = True
) -> Picture:
    """The scene's image with outlines and ids, an arrow for each step, and a caption below."""
    intrinsics = scene.camera.intrinsics
    blank = np.full((intrinsics.height, intrinsics.width, 3), 90, np.uint8)
    canvas = blank if scene.image is None else scene.image.copy()
    scale = _scale_for(intrinsics.width)
    roles = {step.target_id: (TARGET_COLOR, step.target_name) for step in steps}
    roles |= {step.object_id: (OBJECT_COLOR, step.object_name) for step in steps}
    styles = [
        (entity, *roles.get(entity.id, (KIND_COLORS[entity.kind], "")))
        for entity in sorted(scene.entities, key=lambda each: each.top_z_m)
        if entity.visible_fraction > 0 and scene.view_of(entity) is scene.views[0]
    ]
    for entity, color, _ in styles:
        _draw_outline(canvas, entity, color, round(scale * (3 if entity.id in roles else 1.4)))
    for step in steps if arrows else ():
        source, target = scene.find(step.object_id), scene.find(step.target_id)
        if source:
            end_px = target.pixel if target else None
            is_aimed = step.relation is not Relation.IN_PLACE and (target or not step.has_target)
            if is_aimed and step.area and step.area.preferred_m:
                goal_m = [*(origin_of(step, scene) + step.area.preferred_m[0]), source.top_z_m]
                x, y = scene.camera.project(goal_m)
                end_px = round(x), round(y)
            _draw_arrow(canvas, source.pixel, end_px, scale)
    for entity, color, name in styles:
        _draw_label(canvas, name[:40] or f"#{entity.id}", entity, color, scale)
    return add_caption(canvas, caption) if caption else canvas


def add_caption(picture: Picture, caption: str) -> Picture:
    """The picture with a bar of text added below it."""
    width, scale = picture.shape[1], _scale_for(picture.shape[1])
    columns, line_height = max(int(width / (10 * scale)), 8), 2 * round(11 * scale)
    lines = textwrap.wrap(drawable(caption), columns, max_lines=_CAPTION_LINES, placeholder="...")
    bar = np.full((line_height * len(lines) + 2 * round(6 * scale), width, 3), _DARK, np.uint8)
    for number, line in enumerate(lines, 1):
        origin = (round(10 * scale), line_height * number)
        cv2.putText(bar, line, origin, _FONT, 0.52 * scale, _WHITE, round(scale), cv2.LINE_AA)
    return np.vstack([picture, bar])


def _scale_for(width: int) -> float:
    """The factor for line widths and font sizes, which are chosen for an image 640 pixels wide."""
    return max(width / 640, 0.6)


def save_picture(path: Path | str, picture: Picture) -> None:
    """Write a picture in the format that its suffix names, or raise `InputError`."""
    try:
        Image.fromarray(picture).save(path)
    except (ValueError, KeyError) as error:
        raise InputError(f"Cannot write the picture {path}. End it in .png or .jpg.") from error
    except OSError as error:
        raise InputError(f"Cannot write the picture {path}: {error.strerror or error}.") from error


def _draw_outline(canvas: Picture, entity: Entity, color: Color, thickness: int) -> None:
    patch, inside = canvas[entity.mask.window], entity.mask.inside
    patch[inside] = (0.88 * patch[inside] + 0.12 * np.array(color)).astype(np.uint8)
    contours, _ = cv2.findContours(
        inside.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE, offset=entity.mask.origin
    )
    smooth = [cv2.approxPolyDP(contour, 0.9, True) for contour in contours]
    cv2.polylines(canvas, smooth, True, color, thickness, cv2.LINE_AA)


def _draw_arrow(canvas: Picture, start: Pixel, end: Pixel | None, scale: float) -> None:
    for color, width in ((_DARK, 5), (_WHITE, 2)):
        thickness = round(width * scale)
        cv2.circle(canvas, start, round(3 * scale) + thickness // 2, color, -1, cv2.LINE_AA)
        if end:
            tip = 14 * scale / max(float(np.hypot(*np.subtract(end, start))), 30.0)
            cv2.arrowedLine(canvas, start, end, color, thickness, cv2.LINE_AA, tipLength=tip)


def drawable(text: str) -> str:
    """Reduce a text to one line of ASCII, which is all that OpenCV's built-in font can draw."""
    letters = (c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return "".join(c if " " <= c <= "~" else "?" for c in " ".join("".join(letters).split()))


def _draw_label(canvas: Picture, text: str, entity: Entity, color: Color, scale: float) -> None:
    text, size, stroke, pad = drawable(text), 0.42 * scale, round(scale), round(3 * scale)
    (width, height), _ = cv2.getTextSize(text, _FONT, size, stroke)
    middle = entity.mask.origin[0] + entity.mask.inside.shape[1] // 2
    left = max(pad, min(middle - width // 2, canvas.shape[1] - width - pad))
    baseline = max(entity.mask.origin[1] - pad, height + pad)
    cv2.rectangle(
        canvas,
        (left - pad, baseline - height - pad),
        (left + width + pad, baseline + pad),
        color,
        -1,
    )
    cv2.putText(canvas, text, (left, baseline), _FONT, size, _DARK, stroke, cv2.LINE_AA)
