"""The thesis's pipeline, as a baseline: one look, the model's pixels, and a blind pick and place.

It shares the model, the planner and the guard with the stack. It takes nothing from perception's
geometry: no entity's shape, no corrected camera pose, no obstacle.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Protocol

import numpy as np

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray, Pixel
from edge_vla_common.types.camera import Camera
from edge_vla_common.types.motion import MotionPrimitive, MotionRequest
from edge_vla_common.types.plan import Relation, Step, Task
from edge_vla_common.types.result import InstructionResult, Outcome, Timings, outcome_of
from edge_vla_common.types.scene import DepthImage, Scene, SupportSurface
from edge_vla_control.grasping.top_down import pointing_down
from edge_vla_control.planning.reference_cycle import APPROACH_M
from edge_vla_sim.worlds.cell import LOOKING_DOWN

_GRASP_YAW_RAD = 0.0  # Along x, across the narrow side of the box as the scene files have it.
_GRASP_DEPTH_M = 0.025
_LOWEST_TIP_M = 0.02
_RELEASE_GAP_M = 0.004
_BESIDE_M = 0.1
_DEPTH_WINDOW_PX = 2
# Control assumes a large load in a hand that no pick closed, and would not lower that to the table.
_SUNKEN_TABLE_Z_M = -0.1
_UP_M = np.array([0.0, 0.0, APPROACH_M])


class Nodes(Protocol):
    """What the pipeline asks of perception, reasoning and control. Each may raise."""

    def look(self) -> tuple[Scene, DepthImage]:
        """One frame."""

    def ground(self, instruction: str, scene: Scene) -> tuple[Step, ...]:
        """The model's answer."""

    def run(self, request: MotionRequest) -> float:
        """Move, and return how many seconds of that went into planning."""


class SingleShot:
    """One instruction's run."""

    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        self._timings = Timings()
        self._moved = False

    def execute(self, instruction: str) -> InstructionResult:
        """It says done when its motion ends."""
        steps: tuple[Step, ...] = ()
        outcome, code, message = Outcome.DONE, ErrorCode.OK, "The motion has ended."
        with self._timing("total_s"):
            try:
                with self._timing("perception_s"):
                    scene, depth_m = self._nodes.look()
                with self._timing("reasoning_s"):
                    steps = self._nodes.ground(instruction, scene)
                nominal = Camera(scene.camera.intrinsics, LOOKING_DOWN)
                motions = [each for step in steps for each in _motions(step, nominal, depth_m)]
                self._move(
                    motions,
                    replace(scene, entities=(), surfaces=(SupportSurface(z_m=_SUNKEN_TABLE_Z_M),)),
                )
            except EdgeVlaError as error:
                code, message = error.code, error.message
                outcome = outcome_of(code, moved=self._moved)
        return InstructionResult(
            instruction=instruction,
            outcome=outcome,
            code=code,
            message=message,
            steps=steps,
            timings=self._timings,
        )

    def _move(self, motions: list[MotionRequest], no_obstacles: Scene) -> None:
        for request in motions:
            with self._timing("motion_s"):
                planning_s = self._nodes.run(replace(request, scene=no_obstacles))
            self._moved = True
            self._timings.planning_s += planning_s
            self._timings.motion_s -= planning_s

    @contextmanager
    def _timing(self, name: str) -> Iterator[None]:
        started_at = time.monotonic()
        try:
            yield
        finally:
            spent_s = getattr(self._timings, name) + time.monotonic() - started_at
            setattr(self._timings, name, spent_s)


def _motions(step: Step, camera: Camera, depth_m: DepthImage) -> list[MotionRequest]:
    top_m = _point_at(step.object_px, camera, depth_m)
    if step.task is Task.POINT:
        return [_to(top_m + _UP_M)]
    grasp_m = np.append(top_m[:2], max(top_m[2] - _GRASP_DEPTH_M, _LOWEST_TIP_M))
    pick = _visit(grasp_m, MotionPrimitive.CLOSE)
    if step.target_px is None:
        return pick
    spot_m = _spot(step.relation, _point_at(step.target_px, camera, depth_m), top_m, camera)
    # The object is taken to have stood on the table, so it hangs that far below the fingertips.
    release_m = np.append(spot_m[:2], max(spot_m[2], 0.0) + grasp_m[2] + _RELEASE_GAP_M)
    return [
        *pick,
        *_visit(release_m, MotionPrimitive.OPEN),
        MotionRequest(primitive=MotionPrimitive.HOME),
    ]


def _spot(
    relation: Relation | None, target_m: FloatArray, object_m: FloatArray, camera: Camera
) -> FloatArray:
    """The thesis had no relations. These put the object a fixed distance to one side."""
    towards = object_m[:2] - target_m[:2]
    sides = {
        Relation.NEAR: towards / max(float(np.linalg.norm(towards)), 1e-6),
        Relation.LEFT_OF: -camera.rightward,
        Relation.RIGHT_OF: camera.rightward,
    }
    if relation not in sides:
        return target_m
    return np.append(target_m[:2] + _BESIDE_M * sides[relation], 0.0)


def _point_at(pixel: Pixel, camera: Camera, depth_m: DepthImage) -> FloatArray:
    """The median of a few pixels, so that one hole or speckle does not decide the trial."""
    rows, columns = (
        slice(max(at - _DEPTH_WINDOW_PX, 0), at + _DEPTH_WINDOW_PX + 1) for at in pixel[::-1]
    )
    patch = depth_m[rows, columns]
    if not np.isfinite(patch).any():
        raise EdgeVlaError(ErrorCode.NO_DEPTH, f"There is no depth at pixel {list(pixel)}.")
    return camera.backproject(pixel, np.median(patch[np.isfinite(patch)]))


def _visit(tip_m: FloatArray, fingers: MotionPrimitive) -> list[MotionRequest]:
    return [_to(tip_m + _UP_M), _to(tip_m), MotionRequest(primitive=fingers), _to(tip_m + _UP_M)]


def _to(tip_m: FloatArray) -> MotionRequest:
    return MotionRequest(
        primitive=MotionPrimitive.MOVE_TO_POSE, tool_to_base=pointing_down(tip_m, _GRASP_YAW_RAD)
    )
