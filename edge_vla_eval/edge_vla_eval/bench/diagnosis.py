"""Finds the stage of the stack at which a failed trial first went wrong.

It compares the goal's record with the simulator's truth. The stages are checked in the order in
which the stack runs them, so a fault is charged to the earliest one that can explain it.
"""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum

import numpy as np
from numpy.typing import NDArray

from edge_vla_common.errors import ErrorCode
from edge_vla_common.types.plan import Step
from edge_vla_common.types.result import InstructionResult, Outcome
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_sim.evaluation.record import Moment, TrialRecord
from edge_vla_sim.evaluation.verdict import Cause, Fault, Verdict
from edge_vla_sim.worlds import relations
from edge_vla_sim.worlds.cell import camera_at
from edge_vla_sim.worlds.tasks import SceneTask
from edge_vla_sim.worlds.visibility import CELL_PX, visible_cells
from edge_vla_sim.worlds.world_setup import WorldSetup

_MIN_OVERLAP = 0.5  # The intersection over union at which a mask counts as a thing's.
_MIN_VISIBLE_CELLS = 6  # A thing that shows less of itself is hidden, not missed.
_GRIPPER_RANGE_M = 0.08  # A thing this close to a grasp or a release can be hit by it.
_MOMENT_STRIDE = 10  # The goals are checked three times a second.


class Stage(str, Enum):
    """The causes by which a report splits its failures."""

    BREAKDOWN = "breakdown"
    LANGUAGE = "language"
    SEGMENTATION = "segmentation"
    NAMING = "naming"
    TRACKING = "tracking"
    GRASP = "grasp"
    MOTION_PLANNING = "motion_planning"
    PLACEMENT = "placement"
    VERIFICATION = "verification"
    OTHER = "other"


_CODES = {
    Stage.LANGUAGE: "NOT_UNDERSTOOD UNSUPPORTED PROHIBITED MODEL_TIMEOUT BAD_MODEL_REPLY",
    Stage.SEGMENTATION: "BAD_FRAME NO_DEPTH NO_TABLE NO_CAMERA_POSE CAMERA_DRIFT",
    Stage.NAMING: "NOT_FOUND AMBIGUOUS NEEDS_CONFIRMATION",
    Stage.TRACKING: "ENTITY_LOST",
    Stage.GRASP: "NOT_GRASPABLE EMPTY_GRASP OBJECT_DROPPED HAND_EMPTY",
    Stage.MOTION_PLANNING: "OUT_OF_REACH NO_PATH GUARD_REJECTED PATH_BLOCKED TRACKING_ERROR",
    Stage.PLACEMENT: "NO_ROOM",
}
_STAGE_OF_CODE = {ErrorCode[c]: stage for stage, codes in _CODES.items() for c in codes.split()}

Diagnosis = tuple[Stage, str]


def diagnose(
    task: SceneTask,
    setup: WorldSetup,
    result: InstructionResult,
    truth: TrialRecord,
    verdict: Verdict,
    seen: Scene | None,
) -> Diagnosis:
    """The stage that failed, and a sentence with the evidence.

    ``seen`` is the scene in which the instruction was first grounded, if it is known.
    """
    reported = _STAGE_OF_CODE.get(result.code)
    if reported is Stage.LANGUAGE:
        return reported, result.message
    if not task.goals:
        return Stage.NAMING, "The stack did not decline a task that allows no move."
    if seen and (found := _misperception(task, setup, result.steps, truth.moments[0], seen)):
        return found
    if found := _accident(task, truth, verdict.causes):
        return found
    is_unmet = any(cause.fault is Fault.GOAL_NOT_MET for cause in verdict.causes)
    if is_unmet and _was_achieved(task, truth.moments):
        return Stage.VERIFICATION, "The goal held after a release, and was undone."
    if reported:
        return reported, result.message
    if not is_unmet:
        return Stage.OTHER, verdict.causes[0].message if verdict.causes else result.message
    stage, what = Stage.GRASP, "The object did not reach its target."
    if _reached_target(task, truth.moments):
        stage, what = Stage.PLACEMENT, "The object reached its target, but the goal does not hold."
    if result.outcome is Outcome.DONE:
        return Stage.VERIFICATION, f"The stack reported done. {what}"
    return stage, what


def _misperception(
    task: SceneTask, setup: WorldSetup, steps: Sequence[Step], start: Moment, seen: Scene
) -> Diagnosis | None:
    """A named thing that has no mask of its own, or a step that chose another thing."""
    size_px = seen.camera.intrinsics.width, seen.camera.intrinsics.height
    true_cells = visible_cells(start.bodies, camera_at(setup.camera.optical_to_base, size_px))
    true_cells = {name: c for name, c in true_cells.items() if c.sum() >= _MIN_VISIBLE_CELLS}
    overlaps = {each.id: _overlaps(_cells(each, *size_px), true_cells) for each in seen.entities}
    for name in dict.fromkeys(name for goal in task.goals for name in goal.names):
        if name in true_cells:
            best = max((each[name] for each in overlaps.values()), default=0.0)
            if best < _MIN_OVERLAP:
                return Stage.SEGMENTATION, f"No mask fits '{name}'. The best IoU is {best:.2f}."
    names = {id_: n for id_, each in overlaps.items() for n in each if each[n] >= _MIN_OVERLAP}
    # A thing that may be moved can be put anywhere, so only the goals' objects have a right target.
    objects = {name for goal in task.goals for name in goal.objects}
    named = {name for goal in task.goals for name in goal.names}
    for step in steps:
        chosen, target = names.get(step.object_id), names.get(step.target_id)
        if chosen and chosen not in task.movable | named:
            return Stage.NAMING, f"'{chosen}' was taken for '{step.object_name}'."
        if chosen in objects and target and target not in named:
            return Stage.NAMING, f"'{target}' was taken for '{step.target_name}'."
        if not chosen and step.object_id in overlaps and named <= true_cells.keys():
            return Stage.SEGMENTATION, f"The mask chosen for '{step.object_name}' fits no thing."
    return None


def _cells(entity: Entity, width: int, height: int) -> NDArray[np.bool_]:
    """The cells of the image that an entity's mask touches."""
    rows, columns = height // CELL_PX, width // CELL_PX
    mask = entity.mask.in_image(width, height)[: rows * CELL_PX, : columns * CELL_PX]
    return np.asarray(mask.reshape(rows, CELL_PX, columns, CELL_PX).any(axis=(1, 3)))


def _overlaps(
    cells: NDArray[np.bool_], true_cells: Mapping[str, NDArray[np.bool_]]
) -> dict[str, float]:
    return {name: (cells & each).sum() / (cells | each).sum() for name, each in true_cells.items()}


def _accident(task: SceneTask, truth: TrialRecord, causes: Iterable[Cause]) -> Diagnosis | None:
    """A collision, a drop or a disturbed bystander, charged by where it happened."""
    start = truth.moments[0].bodies
    targets = {name for goal in task.goals for name in goal.targets}

    def is_beside(name: str, others: Iterable[str]) -> bool:
        gaps_m = (start[name].footprint.distance(start[other].footprint) for other in others)
        return min(gaps_m, default=np.inf) < _GRIPPER_RANGE_M

    has_arrived = _reached_target(task, truth.moments)
    for cause in causes:
        if cause.fault not in (Fault.COLLISION, Fault.DROPPED, Fault.BYSTANDER_MOVED):
            continue
        name = cause.thing
        is_load_dropped = cause.fault is Fault.DROPPED and name in task.movable
        if has_arrived and (name in targets or is_load_dropped):
            return Stage.PLACEMENT, cause.message
        if name is None or is_beside(name, task.movable):  # With no thing, the table was hit.
            return Stage.GRASP, cause.message
        if has_arrived and is_beside(name, targets):
            return Stage.PLACEMENT, cause.message
        return Stage.MOTION_PLANNING, cause.message
    return None


def _reached_target(task: SceneTask, moments: Sequence[Moment]) -> bool:
    """Whether the gripper took an object from where it lay, and brought it close to its target."""
    first = moments[0].bodies
    return any(
        relations.is_between_fingers(body := moment.bodies[name], moment.tool_point_m)
        and np.linalg.norm(body.center_m - first[name].center_m) > relations.NEAR_M
        and body.footprint.distance(moment.bodies[target].footprint) <= relations.NEAR_M
        for moment in moments[::_MOMENT_STRIDE]
        for goal in task.goals
        for name in goal.objects
        for target in goal.targets
    )


def _was_achieved(task: SceneTask, moments: Sequence[Moment]) -> bool:
    """Whether all goals held at once, with the gripper clear of their objects, before the end."""

    def holds(moment: Moment) -> bool:
        return all(
            goal.relation.is_placement
            and not any(
                relations.is_between_fingers(moment.bodies[name], moment.tool_point_m)
                for name in goal.objects
            )
            and relations.holds(goal, moment.bodies, moments[0].bodies)
            for goal in task.goals
        )

    # Two samples in a row, so that an object that only rolls through its target does not count.
    samples = list(map(holds, moments[::_MOMENT_STRIDE]))
    return any(a and b for a, b in itertools.pairwise(samples))
