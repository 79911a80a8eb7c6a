"""The judge that measures: our grounding of the instruction, two looks, and the arm's states."""

import math
from collections.abc import Iterator, Sequence

from edge_vla_agent.executive import verification
from edge_vla_agent.executive.wording import achievement, quoted
from edge_vla_agent.parameters import Tolerances
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.types.motion import ArmState
from edge_vla_common.types.plan import Step, Task
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_skills.policy.feedback.episode import Aftermath, Episode, Moment
from edge_vla_skills.policy.feedback.handling import (
    Handling,
    successors,
    tip_m,
    trace_handling,
    with_old_ids,
)
from edge_vla_skills.policy.feedback.parameters import FeedbackParameters
from edge_vla_skills.policy.feedback.success_detector import Assessment, Cause, JudgeName, Status

_LIFTED_M = 0.04
_WITHDRAWN_M = 0.03
_EMPTY_BELOW_M = 0.003
_NEARER_M = 0.01
_HOVER_S = 1.0


class GeometricSuccessDetector:
    """Implements `SuccessDetector`.

    While the policy runs it has only the arm's states, so its "succeeded" is a reason to stop and
    look. Its word on an episode that has ended rests on that look.
    """

    name = JudgeName.GEOMETRIC

    def __init__(self, parameters: FeedbackParameters, tolerances: Tolerances) -> None:
        self._parameters = parameters
        self._tolerances = tolerances

    def assess(self, episode: Episode, cancel: CancelToken) -> Assessment:
        handling = trace_handling(episode.before, episode.moments)
        if episode.after:
            return self._conclude(episode, episode.after, handling)
        if not (episode.steps and episode.moments):
            return Assessment(Status.IN_PROGRESS, "There is nothing to measure.")
        if mishap := next(self._mishaps(episode.steps, handling), None):
            return mishap
        if self._seems_done(episode, handling):
            return Assessment(Status.SUCCEEDED, "The hand has done what was asked.")
        if _seconds_without_progress(episode) > self._parameters.patience_s:
            patience = f"{self._parameters.patience_s:g} s"
            return _failed(Cause.NO_PROGRESS, f"The hand has come no nearer for {patience}.")
        return Assessment(Status.IN_PROGRESS, "Nothing has gone wrong so far.")

    def is_done_already(self, steps: Sequence[Step], scene: Scene, arm: ArmState) -> bool:
        """Whether a look from home shows every step done, so that nothing need move."""
        if any(step.task is not Task.PLACE for step in steps[:-1]) or not (steps and arm.at_home):
            return False
        if steps[-1].task is Task.POINT or len(lasting_steps(steps)) < len(steps):
            return False
        moments, after = (Moment(0.0, arm),), Aftermath(scene, arm)
        episode = Episode(
            instruction="", steps=(*steps,), before=scene, moments=moments, after=after
        )
        return self.assess(episode, CancelToken()).status is Status.SUCCEEDED

    def has_upset_the_table(self, episode: Episode) -> bool:
        """Whether an ended attempt gripped or shifted a wrong thing, whatever else went wrong."""
        assert episode.after
        handling, seen = trace_handling(episode.before, episode.moments), episode.after.scene
        scene = with_old_ids(seen, successors(handling.expected, seen))
        causes = (each.cause for each in self._mishaps(episode.steps, handling))
        pushed = moved_bystanders(episode.steps, episode.before, scene, self._tolerances)
        return Cause.WRONG_OBJECT in causes or next(pushed, None) is not None

    def _conclude(self, episode: Episode, after: Aftermath, handling: Handling) -> Assessment:
        steps = episode.steps
        if not steps:
            return _failed(Cause.NOT_GROUNDED, "I cannot tell what the camera should show.")
        scene = with_old_ids(after.scene, successors(handling.expected, after.scene))
        if mishap := next(self._mishaps(steps, handling), None):
            return mishap
        if handling.current and not after.arm.holding:
            return _failed(Cause.DROPPED, "The hand lost its load on the way home.")
        if pushed := next(moved_bystanders(steps, episode.before, scene, self._tolerances), None):
            return _failed(Cause.BYSTANDER_MOVED, f"{_at_pixel(pushed).capitalize()} has moved.")
        if flaw := next(self._flaws(episode, scene, handling), None):
            return _failed(_cause_of_flaw(episode, handling), f"I looked, and {flaw}.")
        if not after.is_at_rest:
            return _failed(Cause.GOAL_NOT_MET, "The table has not come to rest.")
        if not after.arm.at_home and steps[-1].task is not Task.POINT:
            return _failed(Cause.GOAL_NOT_MET, "The arm could not get out of the camera's way.")
        return Assessment(Status.SUCCEEDED, " ".join(map(achievement, lasting_steps(steps))))

    def _mishaps(self, steps: Sequence[Step], handling: Handling) -> Iterator[Assessment]:
        names = {step.object_id: step.object_name for step in steps if step.task is not Task.POINT}
        for hold in handling.holds:
            if hold.thing is None:
                continue
            if hold.thing.id not in names:
                yield _failed(Cause.WRONG_OBJECT, f"The hand took {_at_pixel(hold.thing)}.")
            elif hold.fall_m > self._parameters.drop_m:
                name = quoted(names[hold.thing.id])
                yield _failed(Cause.DROPPED, f"{name} fell {hold.fall_m * 100:.0f} cm.")

    def _seems_done(self, episode: Episode, handling: Handling) -> bool:
        if next(self._flaws(episode, handling.expected, handling), None):
            return False
        last, moments = episode.steps[-1], episode.moments
        if last.task is Task.PICK:
            return handling.current is not None and handling.current.lift_m >= _LIFTED_M
        thing = handling.expected.entity(last.object_id)
        if last.task is Task.POINT:  # A hand that only passes is over the thing too.
            away = (each for each in moments if not verification.is_pointing_at(each.arm, thing))
            left_s = max((each.time_s for each in away), default=moments[0].time_s)
            return moments[-1].time_s - left_s >= _HOVER_S
        return bool(tip_m(moments[-1])[2] >= thing.top_z_m + _WITHDRAWN_M)

    def _flaws(self, episode: Episode, scene: Scene, handling: Handling) -> Iterator[str]:
        """Why the scene and the arm do not show the steps done, as clauses."""
        steps, hold = episode.steps, handling.current
        held_id = hold.thing.id if hold and hold.thing else None
        arm_now = Moment(0.0, episode.after.arm) if episode.after else episode.moments[-1]
        for step in lasting_steps(steps):
            name, thing = quoted(step.object_name), scene.find(step.object_id)
            if step.task is Task.PLACE:
                if held_id == step.object_id:
                    yield f"{name} is still in the hand"
                elif flaw := verification.placement_flaw(step, scene, self._tolerances):
                    yield flaw
                elif (was := episode.before.find(step.object_id)) and verification.is_perched(
                    step, was, scene, self._tolerances
                ):
                    yield f"{name} lies on top of something, above the rim"
            elif step.task is Task.PICK:
                if held_id != step.object_id:
                    yield f"the hand does not hold {name}"
                elif episode.after and _is_on_the_table(thing, episode.before):
                    yield f"{name} is still on the table"
            else:
                thing = thing or episode.before.find(step.object_id)
                moments = [arm_now] if step is steps[-1] else episode.moments
                if not (thing and any(verification.is_pointing_at(m.arm, thing) for m in moments)):
                    yield f"the hand is not over {name}"
        if arm_now.arm.holding and steps[-1].task is not Task.PICK:
            yield "the hand still holds something"


def lasting_steps(steps: Sequence[Step]) -> list[Step]:
    """Those that must show at the end: a later step undoes a pick, or a move of the same thing."""

    def is_undone(step: Step, later: Step) -> bool:
        if step.task is Task.PLACE:
            return later.object_id == step.object_id and later.task is not Task.POINT
        return step.task is Task.PICK

    return [
        step
        for index, step in enumerate(steps)
        if not any(is_undone(step, later) for later in steps[index + 1 :])
    ]


def moved_bystanders(
    steps: Sequence[Step], before: Scene, after: Scene, tolerances: Tolerances
) -> Iterator[Entity]:
    """Things that no step names and that have moved or gone, wherever they stood.

    Nobody planned a policy's motion, so none can be put down to somebody else.
    """
    named = {each for step in steps for each in (step.object_id, step.target_id)}
    for was in before.entities:
        if (
            was.id not in named
            and was.support_id not in {step.object_id for step in steps}
            and not was.is_flat
            and was.visible_fraction > 0
            and verification.has_left(was, after, tolerances)
        ):
            yield was


def _seconds_without_progress(episode: Episode) -> float:
    """Since the hand last gripped, let go, or came nearer than ever to a thing that it needs."""
    find, moments = episode.before.find, episode.moments
    objects = [each for step in episode.steps if (each := find(step.object_id))]
    targets = [each for step in episode.steps if (each := find(step.target_id))]
    nearest_m: dict[int, float] = {}
    was_holding, has_begun, progress_s = False, False, 0.0
    for moment in moments:
        # The wait for a policy's first reply has a deadline of its own.
        if moment.arm.holding != was_holding or not has_begun:
            nearest_m, was_holding, progress_s = {}, moment.arm.holding, moment.time_s
        has_begun |= moment.arm.moving
        for thing in targets if was_holding else objects:
            gap_m = math.dist(tip_m(moment), thing.center_m)
            if gap_m < nearest_m.get(thing.id, math.inf) - _NEARER_M:
                nearest_m[thing.id], progress_s = gap_m, moment.time_s
    return moments[-1].time_s - progress_s


def _is_on_the_table(thing: Entity | None, before: Scene) -> bool:
    """Whether it is seen as low as it stood, so that the hand must have taken something else."""
    was = before.find(thing.id) if thing else None
    if thing is None or was is None or was.visible_fraction == 0:
        return False
    return thing.visible_fraction > 0 and thing.top_z_m < was.top_z_m + _LIFTED_M


def _cause_of_flaw(episode: Episode, handling: Handling) -> Cause:
    if handling.holds or all(step.task is Task.POINT for step in episode.steps):
        return Cause.GOAL_NOT_MET
    widths_m = [each.arm.gripper_width_m for each in episode.moments]
    has_closed = bool(widths_m) and min(widths_m) < _EMPTY_BELOW_M < widths_m[0]
    return Cause.EMPTY_GRASP if has_closed else Cause.NO_PROGRESS


def _at_pixel(thing: Entity) -> str:
    return f"the thing at pixel {list(thing.pixel)}"


def _failed(cause: Cause, reason: str) -> Assessment:
    return Assessment(Status.FAILED, reason, cause)
