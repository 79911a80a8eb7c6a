"""The judge: decide from a trial's recorded ground truth whether it succeeded, and if not, why."""

import itertools
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from enum import Enum

from shapely.geometry import Point

from edge_vla_sim.evaluation.record import Contact, Moment, TrialRecord
from edge_vla_sim.worlds import relations
from edge_vla_sim.worlds.tasks import Goal, GoalRelation, SceneTask

# A body is at rest if its mean speed over this window is below this speed.
REST_WINDOW_S = 0.2
_REST_SPEED_M_S = 0.005
_MOVED_M = 0.01  # An object that shifts or rises by more than this counts as moved or lifted.
_MISPLACED_M = 0.03  # An object must travel at least this far to count as misplaced.
_MAX_FALL_M = 0.03
HOME_TOLERANCE_RAD = 0.03


class Fault(str, Enum):
    """The ways in which a trial can fail."""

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
    """The state in which a trial must end. It is ``GOALS_MET`` unless a fault was injected."""

    GOALS_MET = "the goals hold, and the arm is home"
    TIDY = "the gripper is empty, and the arm is home"
    HOLDING = "the object is still in the gripper"
    STANDING = "the arm has stopped, in any pose"
    UNMOVED = "nothing has moved"


@dataclass(frozen=True)
class Cause:
    """One reason why a trial failed, with a sentence for the user."""

    fault: Fault
    message: str
    thing: str | None = None
    """The object that fell, was hit or was disturbed."""


@dataclass(frozen=True)
class Verdict:
    """The outcome of a trial. It is a success if there is no cause of failure."""

    causes: tuple[Cause, ...]
    wrong_move: bool
    """Whether the robot moved the wrong object, to the wrong place, or when nothing should move."""

    @property
    def success(self) -> bool:
        return not self.causes


def judge(task: SceneTask, record: TrialRecord, ending: Ending = Ending.GOALS_MET) -> Verdict:
    """Judge a finished trial against its task."""
    moments = record.moments
    first, last = moments[0], moments[-1]
    goals = _final_goals(task) if ending is Ending.GOALS_MET else []
    unmet = [goal for goal in goals if not _holds_at(goal, first, last)]
    movable = task.movable - _surplus_objects(task, [g for g in goals if g not in unmet], record)
    targets = {name for goal in task.goals for name in goal.targets}
    dropped = _bodies_that(_fell, record)
    disturbed = _bodies_that(_moved, record, ignoring=movable | targets)
    should_stay = ending is Ending.UNMOVED or not (task.goals or task.may_move)
    arm_moved = should_stay and record.arm_moved

    causes = [Cause(Fault.GOAL_NOT_MET, f"The goal {goal} does not hold.") for goal in unmet]
    if task.ordered and goals and not unmet and not _were_met_in_order(task, moments):
        causes.append(Cause(Fault.WRONG_ORDER, "The goals were not met in their order."))
    moving = moving_things(moments)
    causes += [Cause(Fault.NOT_AT_REST, f"'{name}' is still moving.") for name in moving]
    causes += [Cause(Fault.DROPPED, f"'{name}' fell.", name) for name in dropped]
    causes += _collisions(task, record)
    causes += [Cause(Fault.BYSTANDER_MOVED, f"'{name}' was moved.", name) for name in disturbed]
    if arm_moved:
        causes.append(Cause(Fault.ARM_MOVED, "The arm moved, though nothing should have."))
    causes += _grip_faults(task, first, last, ending)
    is_halted = ending in (Ending.HOLDING, Ending.STANDING)
    must_be_home = not is_halted and all(goal.relation.is_placement for goal in goals)
    if must_be_home and record.final_angle_rad > HOME_TOLERANCE_RAD:
        causes.append(Cause(Fault.ARM_NOT_HOME, "The arm is not home."))

    wrong_move = (
        arm_moved
        or (should_stay and bool(disturbed))
        or bool(_bodies_that(_was_lifted, record, ignoring=movable))
        or any(_failed_by_wrong_move(goal, record, dropped) for goal in unmet)
    )
    return Verdict(tuple(causes), wrong_move)


def moving_things(moments: Sequence[Moment]) -> list[str]:
    """The names of the bodies that are not at rest at the last moment."""
    last = moments[-1]
    earlier = (each for each in reversed(moments) if last.time_s - each.time_s >= REST_WINDOW_S)
    before = next(earlier, moments[0])
    allowed_m = _REST_SPEED_M_S * (last.time_s - before.time_s)
    return [name for name in last.bodies if _travel_m(name, before, last) > allowed_m]


def _bodies_that(
    happened: Callable[[str, Sequence[Moment]], bool],
    record: TrialRecord,
    ignoring: Collection[str] = (),
) -> list[str]:
    """The names of the bodies for which ``happened`` is true outside of any intervention."""
    return [
        name
        for name in record.moments[-1].bodies
        if name not in ignoring
        and any(happened(name, each) for each in record.intervals_between_interventions(name))
    ]


def _final_goals(task: SceneTask) -> list[Goal]:
    """The goals that must hold at the end. In an ordered task, later goals replace earlier ones."""

    def is_replaced(goal: Goal, later: Goal) -> bool:
        if not goal.relation.is_placement:
            return True
        return later.object == goal.object and later.relation is not GoalRelation.POINTED_AT

    return [
        goal
        for index, goal in enumerate(task.goals)
        if not (task.ordered and any(is_replaced(goal, each) for each in task.goals[index + 1 :]))
    ]


def _objects_in_relation(goal: Goal, first: Moment, moment: Moment) -> list[str]:
    """The names of the goal's objects that satisfy its relation at ``moment``."""

    def is_in_relation(name: str) -> bool:
        if goal.relation is GoalRelation.POINTED_AT:
            return relations.is_pointed_at(moment.bodies[name], moment.tool_point_m)
        if goal.relation is GoalRelation.HELD:
            return _is_lifted(name, first, moment)
        return relations.holds_for(name, goal, moment.bodies, first.bodies)

    return list(filter(is_in_relation, goal.objects))


def _holds_at(goal: Goal, first: Moment, moment: Moment) -> bool:
    return len(_objects_in_relation(goal, first, moment)) == goal.required_count


def _surplus_objects(task: SceneTask, met: Sequence[Goal], record: TrialRecord) -> set[str]:
    """The listed objects that a goal with ``count`` did not need. The robot must not move them."""
    first, last = record.moments[0], record.moments[-1]
    needed = set(task.may_move)
    for goal in task.goals:
        if goal.count is None or goal not in met:
            needed.update(goal.objects)
        else:
            needed.update(*(_objects_in_relation(goal, first, each) for each in (first, last)))
    return set(task.movable - needed)


def _were_met_in_order(task: SceneTask, moments: Sequence[Moment]) -> bool:
    """Whether each goal became true no earlier than the one before it."""
    final_goals = _final_goals(task)
    previous_onset = 0
    for goal in task.goals:
        holds_by_moment = [_holds_at(goal, moments[0], moment) for moment in moments]
        if all(holds_by_moment):
            continue
        onsets = [
            i
            for i, holds in enumerate(holds_by_moment)
            if holds and (i == 0 or not holds_by_moment[i - 1])
        ]
        if any(goal is each for each in final_goals):
            onsets = onsets[-1:]  # For a final goal, use the last time that it became true.
        onsets = [index for index in onsets if index >= previous_onset]
        if not onsets:
            return False
        previous_onset = onsets[0]
    return True


def _grip_faults(task: SceneTask, first: Moment, last: Moment, ending: Ending) -> list[Cause]:
    held = [name for name in sorted(task.movable) if _is_lifted(name, first, last)]
    if ending is Ending.HOLDING and not held:
        return [Cause(Fault.GRIP_LOST, "The gripper no longer holds its object.")]
    if ending is Ending.TIDY:
        return [Cause(Fault.STILL_HELD, f"'{name}' was not set down.") for name in held]
    return []


def _collisions(task: SceneTask, record: TrialRecord) -> list[Cause]:
    def obstacle(contact: Contact) -> str:
        if contact.thing:
            return repr(contact.thing)
        return "the block" if contact.is_block else "the table"

    things = {
        f"The robot's {contact.link} hit {obstacle(contact)}.": contact.thing
        for contact in record.contacts
        if not (contact.is_finger and contact.thing in task.movable)
        and not (contact.is_block and record.collision_unavoidable)
    }
    return [Cause(Fault.COLLISION, message, things[message]) for message in sorted(things)]


def _fell(name: str, moments: Sequence[Moment]) -> bool:
    """Whether a body made a long unbroken descent, not counting the gripper's own descent."""
    longest_fall_m = fall_m = 0.0
    for before, after in itertools.pairwise(moments):
        body_descent_m = before.bodies[name].center_m[2] - after.bodies[name].center_m[2]
        tool_descent_m = max(0.0, before.tool_point_m[2] - after.tool_point_m[2])
        fall_m = max(0.0, fall_m + body_descent_m - tool_descent_m) if body_descent_m > 0 else 0.0
        longest_fall_m = max(longest_fall_m, fall_m)
    return longest_fall_m > _MAX_FALL_M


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


def _failed_by_wrong_move(goal: Goal, record: TrialRecord, dropped: Collection[str]) -> bool:
    """Whether an unmet goal had too many objects delivered, or one put in a wrong place."""
    first, last = record.moments[0], record.moments[-1]
    delivered = _objects_in_relation(goal, first, last)
    if len(delivered) > max(goal.required_count, len(_objects_in_relation(goal, first, first))):
        return True
    others = (name for name in goal.objects if name not in delivered and name not in dropped)
    return any(_is_misplaced(name, goal, record) for name in others)


def _is_misplaced(name: str, goal: Goal, record: TrialRecord) -> bool:
    """Whether an object was put on the wrong support, or far from every position of its target."""
    first, last = record.intervals_between_interventions(name)[-1][0], record.moments[-1]
    if not goal.relation.is_placement or _travel_m(name, first, last) < _MISPLACED_M:
        return False
    body = last.bodies[name]
    if goal.area:
        miss_m = relations.area_of(goal, first.bodies[name]).distance(Point(body.center_m[:2]))
        if miss_m > relations.NEAR_M:
            return relations.is_supported(body, last.bodies)
    if goal.relation is GoalRelation.TURNED_BY:  # It was to stay where it stood.
        return relations.is_supported(body, last.bodies)
    if goal.relation is GoalRelation.OUT_OF:  # Any place on the table would have been right.
        return relations.is_supported(body, last.bodies)
    is_on_another = any(
        relations.is_on_or_in(body, other, last.bodies)
        for other_name, other in last.bodies.items()
        if other_name not in (name, goal.target)
    )
    if goal.target is None:
        return is_on_another
    intervals = record.intervals_between_interventions(goal.target)
    target_places = (each[-1].bodies[goal.target].footprint for each in intervals)
    is_far = min(map(body.footprint.distance, target_places)) > 2 * relations.NEAR_M
    return is_on_another or (is_far and relations.is_supported(body, last.bodies))


def _travel_m(name: str, before: Moment, after: Moment) -> float:
    return math.dist(before.bodies[name].center_m, after.bodies[name].center_m)
