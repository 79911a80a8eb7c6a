"""The ``single-shot`` baseline: the Edge-VLA thesis's open-loop pick and place.

It takes one observation, grounds the instruction, and runs a fixed sequence of motions. It shares
the stack's model, segmentation, motion planner and guard, and gets each object's centre, size and
yaw from its one observation. As in the thesis, it trusts the nominal camera pose, gives the
motion planner no obstacles, and neither verifies nor retries.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Protocol

import numpy as np
from shapely.geometry import MultiPoint

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray, Pixel, invert, transform_points
from edge_vla_common.types.camera import Camera
from edge_vla_common.types.motion import MotionPrimitive, MotionRequest
from edge_vla_common.types.plan import Relation, Step, Task
from edge_vla_common.types.result import InstructionResult, Outcome, Timings, outcome_of
from edge_vla_common.types.scene import DepthImage, Entity, Scene, SupportSurface
from edge_vla_control.grasping.top_down import pointing_down
from edge_vla_control.planning.reference_cycle import APPROACH_M
from edge_vla_sim.worlds.cell import View

_PAST_CENTER_M = 0.005  # Grasp this far below an object's centre, so that a ball is held.
_MAX_GRASP_DEPTH_M = 0.045  # Measured from the object's top. Keeps the palm clear of it.
_MIN_TIP_HEIGHT_M = 0.006  # Above the table.
_RELEASE_GAP_M = 0.004  # Between the object and its destination when the gripper opens.
_TRANSIT_GAP_M = 0.02  # Between the carried object and the tallest entity on the table.
_BESIDE_GAP_M = 0.018  # Between the footprints, for "near", "left of" and "right of".
_DEPTH_WINDOW_PX = 2  # Depth is the median over this many pixels to each side.
# After a CLOSE that names no object, the control node assumes a large load, and refuses to lower
# it to the table. To avoid that, give the motion planner a table below the real one.
_LOWERED_TABLE = SupportSurface(z_m=-0.1)


class Nodes(Protocol):
    """The calls that the baseline makes to the nodes. Each may raise `EdgeVlaError`."""

    def observe(self) -> tuple[Scene, DepthImage]:
        """Capture one frame, and return perception's scene and the depth image."""

    def ground(self, instruction: str, scene: Scene) -> tuple[Step, ...]:
        """Ask the model which steps carry out the instruction."""

    def run(self, request: MotionRequest) -> float:
        """Execute a motion, and return the seconds spent planning it."""


class SingleShot:
    """Executes one instruction. Create a new instance for each."""

    def __init__(self, nodes: Nodes, view: View = View.OVERHEAD) -> None:
        self._nodes, self._view = nodes, view
        self._timings = Timings()

    def execute(self, instruction: str) -> InstructionResult:
        """Report ``done`` when the motions end, whatever happened to the object."""
        steps: tuple[Step, ...] = ()
        outcome, code, message, moved = Outcome.DONE, ErrorCode.OK, "The motion has ended.", False
        with self._timing("total_s"):
            try:
                with self._timing("perception_s"):
                    scene, depth_m = self._nodes.observe()
                with self._timing("reasoning_s"):
                    steps = self._nodes.ground(instruction, scene)
                empty_scene = replace(scene, entities=(), surfaces=(_LOWERED_TABLE,))
                camera = Camera(scene.camera.intrinsics, self._view.optical_to_base)
                for request in [
                    m for step in steps for m in _motions(step, scene, depth_m, camera)
                ]:
                    with self._timing("motion_s"):
                        planning_s = self._nodes.run(replace(request, scene=empty_scene))
                    moved = True
                    self._timings.planning_s += planning_s
                    self._timings.motion_s -= planning_s
            except EdgeVlaError as error:
                code, message = error.code, error.message
                outcome = outcome_of(code, moved=moved)
        return InstructionResult(
            instruction=instruction,
            outcome=outcome,
            code=code,
            message=message,
            steps=steps,
            timings=self._timings,
        )

    @contextmanager
    def _timing(self, stage: str) -> Iterator[None]:
        started_at = time.monotonic()
        try:
            yield
        finally:
            spent_s = getattr(self._timings, stage) + time.monotonic() - started_at
            setattr(self._timings, stage, spent_s)


def _motions(step: Step, scene: Scene, depth_m: DepthImage, camera: Camera) -> list[MotionRequest]:
    """The fixed sequence of motions for one step, by the camera at its nominal pose."""
    entity = scene.entity(step.object_id)
    outline_m, top_m = _top_face(entity, scene, camera)
    yaw_rad = _narrowest_yaw_rad(outline_m)

    def move_to(xy_m: FloatArray, z_m: float) -> MotionRequest:
        pose = pointing_down(np.append(xy_m[:2], z_m), yaw_rad)
        return MotionRequest(primitive=MotionPrimitive.MOVE_TO_POSE, tool_to_base=pose)

    if step.task is Task.POINT:
        return [move_to(top_m, top_m[2] + APPROACH_M)]
    grasp_depth_m = min(entity.height_m / 2 + _PAST_CENTER_M, _MAX_GRASP_DEPTH_M)
    grasp_z_m = max(top_m[2] - grasp_depth_m, _MIN_TIP_HEIGHT_M)
    # How far the object extends below the fingertips.
    overhang_m = grasp_z_m - max(top_m[2] - entity.height_m, 0.0)
    transit_z_m = max(each.top_z_m for each in scene.entities) + overhang_m + _TRANSIT_GAP_M

    def descend(
        xy_m: FloatArray, z_m: float, gripper_primitive: MotionPrimitive
    ) -> list[MotionRequest]:
        above = move_to(xy_m, max(z_m + APPROACH_M, transit_z_m))
        return [above, move_to(xy_m, z_m), MotionRequest(primitive=gripper_primitive), above]

    pick = descend(top_m, grasp_z_m, MotionPrimitive.CLOSE)
    if step.target_px is None:
        return pick
    if step.relation in (Relation.NEAR, Relation.LEFT_OF, Relation.RIGHT_OF):
        spot_m = _spot_beside(step, scene, camera)
    else:
        spot_m = _point_at(step.target_px, camera, depth_m)
    release_z_m = max(spot_m[2], 0.0) + overhang_m + _RELEASE_GAP_M
    place = descend(spot_m, release_z_m, MotionPrimitive.OPEN)
    return [*pick, *place, MotionRequest(primitive=MotionPrimitive.HOME)]


def _top_face(entity: Entity, scene: Scene, nominal: Camera) -> tuple[FloatArray, FloatArray]:
    """An entity's outline (n, 2) and the centre of its top (3,), by the nominal camera pose.

    Perception corrects the camera's pose from the table plane. The thesis did not, so that
    correction is undone here.
    """
    corners_m = np.insert(entity.footprint_m, 2, entity.top_z_m, axis=1)
    undo_correction = nominal.optical_to_base @ invert(scene.camera.optical_to_base)
    corners_m = transform_points(undo_correction, corners_m)
    center = MultiPoint(corners_m[:, :2]).convex_hull.centroid
    return corners_m[:, :2], np.array([center.x, center.y, corners_m[:, 2].mean()])


def _narrowest_yaw_rad(outline_m: FloatArray) -> float:
    """The heading across which an outline is narrowest, within a quarter turn of the x axis."""
    yaws_rad = np.radians(np.arange(-90, 90))
    widths_m = np.ptp(outline_m @ np.array([np.cos(yaws_rad), np.sin(yaws_rad)]), axis=0)
    return float(yaws_rad[widths_m.argmin()])


def _spot_beside(step: Step, scene: Scene, camera: Camera) -> FloatArray:
    """Where on the table the object's centre must go to be next to the target."""
    object_outline_m, object_m = _top_face(scene.entity(step.object_id), scene, camera)
    target_outline_m, target_m = _top_face(scene.entity(step.target_id), scene, camera)
    if step.relation is Relation.NEAR:
        direction = object_m[:2] - target_m[:2]
        direction /= max(float(np.linalg.norm(direction)), 1e-6)
    else:
        direction = camera.rightward if step.relation is Relation.RIGHT_OF else -camera.rightward
    # Slide the object outwards from the target's centre until the gap is wide enough.
    target = MultiPoint(target_outline_m).convex_hull
    for distance_m in np.arange(0.0, 1.0, 0.002):
        spot_m = target_m[:2] + distance_m * direction
        placed_outline = MultiPoint(object_outline_m - object_m[:2] + spot_m).convex_hull
        if placed_outline.distance(target) >= _BESIDE_GAP_M:
            break
    return np.append(spot_m, 0.0)


def _point_at(pixel: Pixel, camera: Camera, depth_m: DepthImage) -> FloatArray:
    """Back-project a pixel, with the median depth around it so that one hole does not matter."""
    rows, columns = (
        slice(max(coordinate - _DEPTH_WINDOW_PX, 0), coordinate + _DEPTH_WINDOW_PX + 1)
        for coordinate in pixel[::-1]
    )
    patch = depth_m[rows, columns]
    if not np.isfinite(patch).any():
        raise EdgeVlaError(ErrorCode.NO_DEPTH, f"There is no depth at pixel {list(pixel)}.")
    return camera.backproject(pixel, np.median(patch[np.isfinite(patch)]))
