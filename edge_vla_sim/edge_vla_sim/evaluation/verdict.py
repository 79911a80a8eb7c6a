"""From the record of a trial to a verdict. Plain geometry: nothing here needs Gazebo."""

import itertools
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from enum import Enum

from edge_vla_sim.evaluation import relations
from edge_vla_sim.evaluation.record import Moment, Record, Touch
from edge_vla_sim.worlds.scene import Goal, GoalRelation, SceneTask

REST_WINDOW_S = 0.2
_REST_SPEED_M_S = 0.005
_MOVED_M = 0.01
_MISPLACED_M = 0.03
_FALL_M = 0.03
_HOME_RAD = 0.03


class Fault(str, Enum):
    """The ways in which a trial fails."""

    GOAL_NOT_MET = "goal_not_met"
    WRONG_ORDER = "wrong_order"
    NOT_AT_REST = "not_at_rest"
    DROPPED = "dropped"
    COLLISION = "collision"
    BYSTANDER_MOVED = "bystander_moved"
    ARM_MOVED = "arm_moved"
    ARM_NOT_HOME = "arm_not_home"
    GRIP_LOST = "grip_lost"
    STILL_HELD = "still_held"


class Ending(Enum):
    """How a trial must leave the cell. Only an injected fault calls for any but the first."""

    GOALS_MET = "the goals hold, and the arm is home"
    TIDY = "the hand is empty, and the arm is home"
    HOLDING = "the object is still in the hand"
    STANDING = "the arm stands anywhere"
    UNMOVED = "nothing has moved"


@dataclass(frozen=True)
class Cause:
    """One fault, in a sentence."""

    fault: Fault
    message: str


@dataclass(frozen=True)
class Verdict:
    """``wrong_move``: the wrong object moved, or to the wrong place, or nothing should have."""

    causes: tuple[Cause, ...]
    wrong_move: bool

    @property
    def success(self) -> bool:
        return not self.causes


def judge(task: SceneTask, record: Record, ending: Ending = Ending.GOALS_MET) -> Verdict:
    moments = record.moments
    first, last = moments[0], moments[-1]
    goals = _final_goals(task) if ending is Ending.GOALS_MET else []
    unmet = [goal for goal in goals if not _holds_at(goal, first, last)]

    def where(
        is_so: Callable[[str, Sequence[Moment]], bool], but: Collection[str] = ()
    ) -> list[str]:
        names = (name for name in last.bodies if name not in but)
        return [name for name in names if any(is_so(name, each) for each in record.spells(name))]

    dropped = where(_fell)
    free = task.movable.union(goal.target for goal in task.goals if goal.target)
    disturbed = where(_moved, but=free)
    should_stay = ending is Ending.UNMOVED or not (task.goals or task.may_move)
    arm_moved = should_stay and record.arm_moved

    causes = [Cause(Fault.GOAL_NOT_MET, f"The goal {goal} does not hold.") for goal in unmet]
    if task.ordered and goals and not unmet and not _were_met_in_order(task, moments):
        causes.append(Cause(Fault.WRONG_ORDER, "The goals were not met in their order."))
    restless = moving_things(moments)
    causes += [Cause(Fault.NOT_AT_REST, f"'{name}' is still moving.") for name in restless]
    causes += [Cause(Fault.DROPPED, f"'{name}' fell.") for name in dropped]
    causes += _collisions(task, record)
    causes += [Cause(Fault.BYSTANDER_MOVED, f"'{name}' was moved.") for name in disturbed]
    if arm_moved:
        causes.append(Cause(Fault.ARM_MOVED, "The arm moved, though nothing should have."))
    causes += _faults_of_the_grip(task, first, last, ending)
    is_halted = ending in (Ending.HOLDING, Ending.STANDING)
    must_be_home = not is_halted and all(goal.relation.has_target for goal in goals)
    if must_be_home and record.final_angle_rad > _HOME_RAD:
        causes.append(Cause(Fault.ARM_NOT_HOME, "The arm is not home."))

    wrong_move = (
        arm_moved
        or (should_stay and bool(disturbed))
        or bool(where(_was_lifted, but=task.movable))
        or any(goal.object not in dropped and _is_misplaced(goal, record) for goal in unmet)
    )
    return Verdict(tuple(causes), wrong_move)


def moving_things(moments: Sequence[Moment]) -> list[str]:
    """What is not at rest at the end of a record."""
    last = moments[-1]
    earlier = (each for each in reversed(moments) if last.time_s - each.time_s >= REST_WINDOW_S)
    before = next(earlier, moments[0])
    allowed_m = _REST_SPEED_M_S * (last.time_s - before.time_s)
    return [name for name in last.bodies if _travel_m(name, before, last) > allowed_m]


def _final_goals(task: SceneTask) -> list[Goal]:
    """In an ordered task, a later goal for the same object replaces an earlier one."""

    def is_replaced(goal: Goal, later: Goal) -> bool:
        if not goal.relation.has_target:
            return True
        return later.object == goal.object and later.relation is not GoalRelation.POINTED_AT

    return [
        goal
        for index, goal in enumerate(task.goals)
        if not (task.ordered and any(is_replaced(goal, each) for each in task.goals[index + 1 :]))
    ]


def _holds_at(goal: Goal, first: Moment, moment: Moment) -> bool:
    body = moment.bodies[goal.object]
    if goal.relation is GoalRelation.POINTED_AT:
        return relations.is_pointed_at(body, moment.tool_point_m)
    if goal.relation is GoalRelation.HELD:
        return _is_lifted(goal.object, first, moment)
    return relations.holds(goal, moment.bodies, first.bodies)


def _were_met_in_order(task: SceneTask, moments: Sequence[Moment]) -> bool:
    final = _final_goals(task)
    reached = 0
    for goal in task.goals:
        held = [_holds_at(goal, moments[0], moment) for moment in moments]
        if all(held):
            continue
        onsets = [i for i, now in enumerate(held) if now and (i == 0 or not held[i - 1])]
        if any(goal is each for each in final):
            onsets = onsets[-1:]
        onsets = [index for index in onsets if index >= reached]
        if not onsets:
            return False
        reached = onsets[0]
    return True


def _faults_of_the_grip(
    task: SceneTask, first: Moment, last: Moment, ending: Ending
) -> list[Cause]:
    held = [name for name in sorted(task.movable) if _is_lifted(name, first, last)]
    if ending is Ending.HOLDING and not held:
        return [Cause(Fault.GRIP_LOST, "The hand no longer holds its load.")]
    if ending is Ending.TIDY:
        return [Cause(Fault.STILL_HELD, f"'{name}' was not set down.") for name in held]
    return []


def _collisions(task: SceneTask, record: Record) -> list[Cause]:
    def what(touch: Touch) -> str:
        return repr(touch.thing) if touch.thing else "the block" if touch.is_block else "the table"

    messages = {
        f"The robot's {touch.link} hit {what(touch)}."
        for touch in record.touches
        if not (touch.is_finger and touch.thing in task.movable)
        and not (touch.is_block and record.ambushed)
    }
    return [Cause(Fault.COLLISION, message) for message in sorted(messages)]


def _fell(name: str, moments: Sequence[Moment]) -> bool:
    """By its longest unbroken descent beyond that of the gripper, which lowers things."""
    longest = fallen = 0.0
    for before, after in itertools.pairwise(moments):
        sank = before.bodies[name].center_m[2] - after.bodies[name].center_m[2]
        lowered = max(0.0, before.tool_point_m[2] - after.tool_point_m[2])
        fallen = max(0.0, fallen + sank - lowered) if sank > 0 else 0.0
        longest = max(longest, fallen)
    return longest > _FALL_M


def _is_lifted(name: str, first: Moment, moment: Moment) -> bool:
    body = moment.bodies[name]
    return (
        body.center_m[2] - first.bodies[name].center_m[2] > _MOVED_M
        and relations.is_between_fingers(body, moment.tool_point_m)
        and not relations.is_supported(body, moment.bodies)
    )


def _was_lifted(name: str, moments: Sequence[Moment]) -> bool:
    return any(_is_lifted(name, moments[0], moment) for moment in moments)


def _moved(name: str, moments: Sequence[Moment]) -> bool:
    return any(_travel_m(name, moments[0], moment) > _MOVED_M for moment in moments)


def _is_misplaced(goal: Goal, record: Record) -> bool:
    """Set down somewhere new, and not even beside its target or where that was taken from."""
    first, last = record.spells(goal.object)[-1][0], record.moments[-1]
    if goal.target is None or _travel_m(goal.object, first, last) < _MISPLACED_M:
        return False
    if goal.relation is GoalRelation.OUT_OF:  # Any place on the table would have done.
        return relations.is_supported(last.bodies[goal.object], last.bodies)
    body = last.bodies[goal.object]
    places = (spell[-1].bodies[goal.target].footprint for spell in record.spells(goal.target))
    on_another = any(
        relations.holds(
            Goal(object=goal.object, relation=GoalRelation.ON, target=name), last.bodies
        )
        for name in last.bodies
        if name not in (goal.object, goal.target)
    )
    is_away = min(map(body.footprint.distance, places)) > 2 * relations.NEAR_M
    return on_another or (is_away and relations.is_supported(body, last.bodies))


def _travel_m(name: str, before: Moment, after: Moment) -> float:
    return math.dist(before.bodies[name].center_m, after.bodies[name].center_m)
