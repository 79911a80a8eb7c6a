"""From the record of a trial to a verdict. Plain geometry: nothing here needs Gazebo."""

import itertools
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum

from edge_vla_common.geometry import FloatArray
from edge_vla_sim.judge import relations
from edge_vla_sim.layout import Body
from edge_vla_sim.scene import Goal, GoalRelation, SceneTask

REST_WINDOW_S = 0.2
_REST_SPEED_M_S = 0.005
_MOVED_M = 0.01
_MISPLACED_M = 0.03
_FALL_M = 0.03
_HOME_RAD = 0.03
_STIRRED_RAD = 0.005
_STIRRED_M = 0.005
_STIRRED_STROKE = 0.1


@dataclass(frozen=True, eq=False)
class Moment:
    """Where everything was at one simulated time."""

    time_s: float
    bodies: Mapping[str, Body]
    tool_point_m: FloatArray


@dataclass(frozen=True)
class Touch:
    """A link of the robot met something: a thing by its name, or the table as None."""

    link: str
    is_finger: bool
    thing: str | None


@dataclass(frozen=True, kw_only=True)
class Record:
    """All that the judge saw.

    Angles are the largest of any arm joint: the final one from its home, the widest from where it
    began. ``finger_travel`` is the share of its stroke that a finger has moved.
    """

    moments: Sequence[Moment]
    touches: Collection[Touch] = ()
    final_angle_rad: float = 0.0
    widest_angle_rad: float = 0.0
    finger_travel: float = 0.0

    @property
    def arm_moved(self) -> bool:
        """Whether the arm or the fingers moved at all, even there and back."""
        start_m = self.moments[0].tool_point_m
        return (
            self.widest_angle_rad > _STIRRED_RAD
            or self.finger_travel > _STIRRED_STROKE
            or any(math.dist(start_m, each.tool_point_m) > _STIRRED_M for each in self.moments)
        )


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


def judge(task: SceneTask, record: Record) -> Verdict:
    moments = record.moments
    first, last = moments[0], moments[-1]
    unmet = [goal for goal in _final_goals(task) if not _holds_at(goal, first, last)]
    dropped = [name for name in last.bodies if _longest_fall_m(name, moments) > _FALL_M]
    free = task.movable.union(goal.target for goal in task.goals if goal.target)
    disturbed = [name for name in last.bodies if name not in free and _moved(name, moments)]
    should_stay = not task.goals and not task.may_move
    arm_moved = should_stay and record.arm_moved

    causes = [Cause(Fault.GOAL_NOT_MET, f"The goal {goal} does not hold.") for goal in unmet]
    if task.ordered and not unmet and not _were_met_in_order(task, moments):
        causes.append(Cause(Fault.WRONG_ORDER, "The goals were not met in their order."))
    restless = moving_things(moments)
    causes += [Cause(Fault.NOT_AT_REST, f"'{name}' is still moving.") for name in restless]
    causes += [Cause(Fault.DROPPED, f"'{name}' fell.") for name in dropped]
    causes += _collisions(task, record.touches)
    causes += [Cause(Fault.BYSTANDER_MOVED, f"'{name}' was moved.") for name in disturbed]
    if arm_moved:
        causes.append(Cause(Fault.ARM_MOVED, "The arm moved, though nothing should have."))
    must_be_home = all(goal.relation.has_target for goal in _final_goals(task))
    if must_be_home and record.final_angle_rad > _HOME_RAD:
        causes.append(Cause(Fault.ARM_NOT_HOME, "The arm is not home."))

    wrong_move = (
        arm_moved
        or (should_stay and bool(disturbed))
        or any(_was_lifted(name, moments) for name in last.bodies if name not in task.movable)
        or any(goal.object not in dropped and _is_misplaced(goal, first, last) for goal in unmet)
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
    return relations.holds(goal, moment.bodies)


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


def _collisions(task: SceneTask, touches: Collection[Touch]) -> list[Cause]:
    messages = {
        f"The robot's {touch.link} hit {f'{touch.thing!r}' if touch.thing else 'the table'}."
        for touch in touches
        if not (touch.is_finger and touch.thing in task.movable)
    }
    return [Cause(Fault.COLLISION, message) for message in sorted(messages)]


def _longest_fall_m(name: str, moments: Sequence[Moment]) -> float:
    """The longest unbroken descent beyond that of the gripper, which is how things are lowered."""
    longest = fallen = 0.0
    for before, after in itertools.pairwise(moments):
        sank = before.bodies[name].center_m[2] - after.bodies[name].center_m[2]
        lowered = max(0.0, before.tool_point_m[2] - after.tool_point_m[2])
        fallen = max(0.0, fallen + sank - lowered) if sank > 0 else 0.0
        longest = max(longest, fallen)
    return longest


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


def _is_misplaced(goal: Goal, first: Moment, last: Moment) -> bool:
    """Set down somewhere new, and not even beside its target."""
    if goal.target is None or _travel_m(goal.object, first, last) < _MISPLACED_M:
        return False
    body, target = last.bodies[goal.object], last.bodies[goal.target]
    on_another = any(
        relations.holds(
            Goal(object=goal.object, relation=GoalRelation.ON, target=name), last.bodies
        )
        for name in last.bodies
        if name not in (goal.object, goal.target)
    )
    is_away = body.footprint.distance(target.footprint) > 2 * relations.NEAR_M
    return on_another or (is_away and relations.is_supported(body, last.bodies))


def _travel_m(name: str, before: Moment, after: Moment) -> float:
    return math.dist(before.bodies[name].center_m, after.bodies[name].center_m)
