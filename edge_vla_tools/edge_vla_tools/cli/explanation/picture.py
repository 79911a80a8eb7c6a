"""Draws a goal's record as one picture: the table before and after, and each grasp close up."""

import contextlib
import textwrap
from collections.abc import Callable, Iterator, Sequence
from functools import cache

import cv2
import numpy as np
from numpy.typing import ArrayLike

from edge_vla_agent.records import GoalLog, Motion, Record
from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.geometry.transforms import FloatArray, transform_points
from edge_vla_common.ros import names
from edge_vla_common.types.scene import Picture, Scene
from edge_vla_perception.visualization.annotation import (
    OBJECT_COLOR,
    TARGET_COLOR,
    Color,
    annotate,
    drawable,
)
from edge_vla_reasoning.backends.engines.engine import UnusableReplyError
from edge_vla_reasoning.backends.generative.reply import parse_detections
from edge_vla_reasoning.backends.generative.view import View
from edge_vla_reasoning.backends.profile import load_model_profile
from edge_vla_tools.cli.explanation.timeline import pose_error, verdict

POINT_COLOR: Color = (255, 40, 60)
PLANNED_COLOR: Color = (0, 225, 255)
REACHED_COLOR: Color = (255, 60, 230)

_BACKGROUND, _FOREGROUND = (24, 26, 32), (255, 255, 255)
_TEXT_STYLE = (cv2.FONT_HERSHEY_SIMPLEX, 0.5, _FOREGROUND, 1, cv2.LINE_AA)
_LINE_PX, _MARGIN_PX = 22, 10
_PANEL_PX, _CLOSE_UP_PX = 640, 320
_CLOSE_UP_M = 0.16  # The width of the area that a close-up shows.
_MAX_CLOSE_UPS = 8
_FINGER_MARK_M = 0.024  # The length of the line that represents a fingertip.
_SUBPIXEL_BITS = 4  # OpenCV takes coordinates in sixteenths of a pixel.
_LEGEND = (
    ("model's point", POINT_COLOR),
    ("chosen object", OBJECT_COLOR),
    ("chosen target", TARGET_COLOR),
    ("planned fingers", PLANNED_COLOR),
    ("reached fingers", REACHED_COLOR),
)

Projection = Callable[[FloatArray], FloatArray]
"""Maps points in the base frame to pixels of a canvas."""


def draw_goal(record: Record) -> Picture:
    """Draw a goal that has at least one observation."""
    log, scene_of = record.log, cache(record.scene)
    looks_with_frames = [
        number for number in range(len(log.looks)) if record.has_frames(number)
    ] or [0]
    first_look = log.grounding.look if log.grounding else looks_with_frames[-1]
    steps = [each.to_step() for each in log.grounding.steps] if log.grounding else []
    grasps = list(_grasps(record, looks_with_frames))

    before = scene_of(first_look)
    zoom = _PANEL_PX / before.camera.intrinsics.width
    canvas = _resized(annotate(before, steps), zoom)
    for motion, _, widths_m in grasps:
        _draw_grippers(canvas, motion, widths_m, lambda xyz: before.camera.project(xyz) * zoom, 1)
    for corners in _model_points(log, before.image):
        _draw_point(canvas, corners * zoom)
    title = "What the model was shown" if log.grounding else "What the camera saw"
    panels = [_captioned(canvas, [title])]
    if looks_with_frames[-1] != first_look:
        last_picture = annotate(scene_of(looks_with_frames[-1]), steps, arrows=False)
        title = (
            f"The last observation, {log.looks[looks_with_frames[-1]].start_s:.1f} s into the goal"
        )
        panels.append(
            _captioned(_resized(last_picture, _PANEL_PX / last_picture.shape[1]), [title])
        )

    # For a long goal, the last grasps are the most useful.
    close_ups = [
        _close_up(scene_of(look), motion, widths_m)
        for motion, look, widths_m in grasps[-_MAX_CLOSE_UPS:]
    ]
    width = 2 * _PANEL_PX
    per_row = width // _CLOSE_UP_PX
    rows = [panels, *(close_ups[at : at + per_row] for at in range(0, len(close_ups), per_row))]
    heading = _text_bar([f"> {log.instruction}", verdict(log)], width, max_lines=2)
    return np.vstack([heading, *(_side_by_side(row, width) for row in rows), _legend(width)])


def _grasps(
    record: Record, looks_with_frames: list[int]
) -> Iterator[tuple[Motion, int, tuple[float, float]]]:
    """Yield (motion, index of the observation to draw it on, planned and actual opening in m)."""
    log = record.log
    initial_arm = log.events[0].arm
    held_width_m = initial_arm.gripper_width_m if initial_arm else 0.0  # It may hold an object.
    for motion in log.motions:
        if motion.planned_tool_to_base is None or motion.look is None or motion.skill == "home":
            continue
        look = max(
            (each for each in looks_with_frames if each <= motion.look),
            default=looks_with_frames[0],
        )
        if motion.skill == "pick":
            planned_m = _extent_between_fingers_m(record, motion)
            arm = motion.arm
            held_width_m = arm.gripper_width_m if arm and arm.holding else planned_m
            yield motion, look, (planned_m, held_width_m)
        elif motion.skill == "point":
            yield motion, look, (0.0, 0.0)
        else:  # The next observation shows where the object came to rest.
            next_look = min(
                (each for each in looks_with_frames if each > motion.look), default=look
            )
            yield motion, next_look, (held_width_m, held_width_m)


def _extent_between_fingers_m(record: Record, motion: Motion) -> float:
    closing_axis = np.array(motion.planned_tool_to_base)[:2, 1]
    scene = record.log.looks[motion.look or 0].scene
    for entity in scene.entities if scene else ():
        if motion.step and entity.id == motion.step.object_id and entity.footprint_m:
            return float(np.ptp(np.array(entity.footprint_m) @ closing_axis))
    return 0.0


def _close_up(scene: Scene, motion: Motion, widths_m: tuple[float, float]) -> Picture:
    camera, tool_m = scene.camera, np.array(motion.planned_tool_to_base)[:3, 3]
    range_m = float(np.linalg.norm(tool_m - camera.optical_to_base[:3, 3]))
    zoom = _CLOSE_UP_PX * range_m / (_CLOSE_UP_M * camera.intrinsics.fx)
    offset = _CLOSE_UP_PX / 2 - camera.project(tool_m) * zoom

    def project(points_m: FloatArray) -> FloatArray:
        return np.asarray(camera.project(points_m) * zoom + offset)

    image = annotate(scene) if scene.image is None else scene.image
    affine, size = np.column_stack([zoom * np.eye(2), offset]), (_CLOSE_UP_PX, _CLOSE_UP_PX)
    warped = cv2.warpAffine(image, affine, size, flags=cv2.INTER_CUBIC, borderValue=_BACKGROUND)
    canvas = np.asarray(warped, dtype=np.uint8)
    if step := motion.step:
        for entity_id, color in ((step.target_id, TARGET_COLOR), (step.object_id, OBJECT_COLOR)):
            if (entity := scene.find(entity_id)) and entity.visible_fraction > 0:
                heights = np.full(len(entity.footprint_m), entity.top_z_m)
                top = project(np.column_stack([entity.footprint_m, heights]))
                _polyline(canvas, np.vstack([top, top[:1]]), color, 1)
    _draw_grippers(canvas, motion, widths_m, project, 2)
    error = pose_error(motion)
    failure = "" if motion.code == "OK" else f", {motion.code}"
    error_text = (
        f"off by {error[0]:.1f} mm, {error[1]:.1f} deg" if error else "planned, not reached"
    )
    return _captioned(canvas, [f"{motion.start_s:.1f} s: {motion.skill}{failure}", error_text])


def _draw_grippers(
    canvas: Picture, motion: Motion, widths_m: tuple[float, float], project: Projection, weight: int
) -> None:
    """Draw the planned and the reached gripper, each as an H: fingertips and closing axis."""
    for pose, width_m, color, thickness in (
        (motion.planned_tool_to_base, widths_m[0], PLANNED_COLOR, 3 * weight),
        (motion.reached_tool_to_base, widths_m[1], REACHED_COLOR, weight),
    ):
        if pose is not None:
            x, y = _FINGER_MARK_M / 2, max(width_m, _FINGER_MARK_M / 4) / 2
            lines = [[(-x, y, 0), (x, y, 0)], [(-x, -y, 0), (x, -y, 0)], [(0, -y, 0), (0, y, 0)]]
            for line in project(transform_points(np.array(pose), np.array(lines))):
                _polyline(canvas, line, color, thickness)


def _draw_point(canvas: Picture, corners_px: FloatArray) -> None:
    if len(corners_px) == 2:
        (left, top), (right, bottom) = corners_px
        box = [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]
        _polyline(canvas, box, POINT_COLOR, 1)
    middle = corners_px.mean(axis=0)
    for color, thickness in ((_FOREGROUND, 4), (POINT_COLOR, 2)):
        for diagonal_px in ((6, 6), (6, -6)):
            _polyline(canvas, [middle - diagonal_px, middle + diagonal_px], color, thickness)


def _polyline(canvas: Picture, pixels: ArrayLike, color: Color, thickness: int) -> None:
    finite = np.clip(np.nan_to_num(np.asarray(pixels, dtype=np.float64)), -1e4, 1e4)
    fixed_point = (finite * 2**_SUBPIXEL_BITS).astype(np.int32)
    cv2.polylines(canvas, [fixed_point], False, color, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)


def _resized(picture: Picture, zoom: float) -> Picture:
    return np.asarray(cv2.resize(picture, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA))


def _captioned(picture: Picture, texts: Sequence[str]) -> Picture:
    return np.vstack([picture, _text_bar(texts, picture.shape[1], max_lines=1)])


def _text_bar(texts: Sequence[str], width: int, max_lines: int) -> Picture:
    columns = (width - 2 * _MARGIN_PX) // 9  # A character is about 9 pixels wide.
    lines = [
        line
        for text in texts
        for line in textwrap.wrap(drawable(text), columns, max_lines=max_lines, placeholder="...")
    ]
    bar = np.full((_LINE_PX * len(lines) + _MARGIN_PX, width, 3), _BACKGROUND, np.uint8)
    for number, line in enumerate(lines, 1):
        origin = (_MARGIN_PX, _LINE_PX * number - 2)
        cv2.putText(bar, line, origin, *_TEXT_STYLE)
    return bar


def _side_by_side(pictures: Sequence[Picture], width: int) -> Picture:
    row = np.full((max(len(each) for each in pictures), width, 3), _BACKGROUND, np.uint8)
    left = 0
    for each in pictures:
        row[: len(each), left : left + each.shape[1]] = each
        row[:, left : left + 2] = _BACKGROUND
        left += each.shape[1]
    return row


def _legend(width: int) -> Picture:
    bar = np.full((_LINE_PX + _MARGIN_PX, width, 3), _BACKGROUND, np.uint8)
    for number, (label, color) in enumerate(_LEGEND):
        left = _MARGIN_PX + 180 * number
        cv2.rectangle(bar, (left, 8), (left + 14, _LINE_PX), color, -1)
        cv2.putText(bar, label, (left + 22, _LINE_PX - 2), *_TEXT_STYLE)
    return bar


def _model_points(log: GoalLog, image: Picture | None) -> list[FloatArray]:
    """The model's points, shape (1, 2), and boxes, shape (2, 2), in the image's pixels.

    Points on no entity are included too. A model that picks from a list of entities gives no
    coordinates, so the pixels of the planned steps are returned instead.
    """
    if (grounding := log.grounding) is None:
        return []
    points = []
    if grounding.model_replies and image is not None and (view := _view_of(log, image)):
        for reply in grounding.model_replies:
            with contextlib.suppress(UnusableReplyError):
                for detection in parse_detections(reply):
                    with contextlib.suppress(UnusableReplyError):
                        points.append(view.to_camera(detection.place))
    pixels = [each for step in grounding.steps for each in (step.object_px, step.target_px)]
    return points or [np.array([each], dtype=np.float64) for each in pixels if each]


def _view_of(log: GoalLog, image: Picture) -> View | None:
    """The model's coordinate convention, or None if its profile is not on this machine."""
    try:
        vision = load_model_profile(log.parameters[names.REASONING_NODE]["model"]).vision
        return View(image, vision) if vision else None
    except (KeyError, EdgeVlaError):
        return None
