"""The geometric success detector, which checks the grounded steps against the sensors.

It uses the scenes before and after an attempt, and the arm's states during it.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from edge_vla_agent.executive import disturbance, verification
from edge_vla_agent.parameters import Tolerances
from edge_vla_agent.parameters.feedback import FeedbackParameters
from edge_vla_agent.wording import achievement, at_pixel, quoted
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.types.motion import ArmState
from edge_vla_common.types.plan import Step, Task
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_skills.policy.feedback.episode import Episode, FinalState
from edge_vla_skills.policy.feedback.grasp_history import GraspHistory, infer_grasps
from edge_vla_skills.policy.feedback.success_detector import Assessment, Cause, JudgeName, Status

_MIN_LIFT_M = 0.04  # An entity counts as picked once it is this much higher.
_MIN_RETREAT_M = 0.03  # A placement is over once the tool is this far above the entity.
_EMPTY_GRIP_WIDTH_M = 0.003  # Fingers that close to less than this gap hold nothing.
_MIN_PROGRESS_M = 0.01  # The smallest approach that counts as progress.
_MIN_HOVER_S = 1.0  # How long the tool must stay above an entity to be pointing at it.


@dataclass(frozen=True)
class GeometricSuccessDetector:
    """Implements `SuccessDetector`.

    While the policy runs, only the arm's states are available, so "succeeded" is provisional and
    only stops the policy. The verdict on a finished episode also needs the final scene to agree.
    """

    parameters: FeedbackParameters
    tolerances: Tolerances
    name = JudgeName.GEOMETRIC

    def assess(self, episode: Episode, cancel: CancelToken) -> Assessment:
        history = infer_grasps(episode)
        if episode.after:
            return self._final_verdict(episode, episode.after, history)
        if not (episode.steps and episode.arm_samples):
            return Assessment(Status.IN_PROGRESS, "There is nothing to measure.")
        if failure := next(self._grasp_failures(episode.steps, history), None):
            return failure
        if self._seems_done(episode, history):
            return Assessment(Status.SUCCEEDED, "The hand has done what was asked.")
        if _seconds_without_progress(episode) > self.parameters.patience_s:
            patience = f"{self.parameters.patience_s:g} s"
            return _failed(Cause.NO_PROGRESS, f"The hand has come no nearer for {patience}.")
        return Assessment(Status.IN_PROGRESS, "Nothing has gone wrong so far.")

    def is_done_already(self, steps: Sequence[Step], scene: Scene, arm: ArmState) -> bool:
        """Whether the arm is at home and the scene already shows every step done."""
        if any(step.task is not Task.PLACE for step in steps[:-1]) or not (steps and arm.at_home):
            return False
        if steps[-1].task is Task.POINT or len(lasting_steps(steps)) < len(steps):
            return False
        episode = Episode(
            instruction="", steps=(*steps,), before=scene, after=FinalState(scene, arm)
        )
        return self.assess(episode, CancelToken()).status is Status.SUCCEEDED

    def has_disturbed_scene(self, episode: Episode) -> bool:
        """Whether a finished attempt gripped or moved a wrong entity, whatever else went wrong."""
        assert episode.after
        history = infer_grasps(episode)
        scene = history.with_old_ids(episode.after.scene)
        causes = (each.cause for each in self._grasp_failures(episode.steps, history))
        bystander = moved_bystander(episode, scene, self.tolerances)
        return Cause.WRONG_OBJECT in causes or bystander is not None

    def _final_verdict(
        self, episode: Episode, after: FinalState, history: GraspHistory
    ) -> Assessment:
        steps = episode.steps
        if not steps:
            return _failed(Cause.NOT_GROUNDED, "I cannot tell what the camera should show.")
        scene = history.with_old_ids(after.scene)
        if failure := next(self._grasp_failures(steps, history), None):
            return failure
        if history.current and not after.arm.holding:
            return _failed(Cause.DROPPED, "The hand lost its load on the way home.")
        if bystander := moved_bystander(episode, scene, self.tolerances):
            return _failed(Cause.BYSTANDER_MOVED, f"{at_pixel(bystander).capitalize()} has moved.")
        if unmet := next(self._unmet_conditions(episode, scene, history), None):
            return _failed(_cause_of_failure(episode, history), f"I looked, and {unmet}.")
        if not after.is_at_rest:
            return _failed(Cause.GOAL_NOT_MET, "The table has not come to rest.")
        if not after.arm.at_home and steps[-1].task is not Task.POINT:
            return _failed(Cause.GOAL_NOT_MET, "The arm could not get out of the camera's way.")
        return Assessment(Status.SUCCEEDED, " ".join(map(achievement, lasting_steps(steps))))

    def _grasp_failures(self, steps: Sequence[Step], history: GraspHistory) -> Iterator[Assessment]:
        """A failure for each grasp of a wrong entity, and for each drop."""
        names = {step.object_id: step.object_name for step in steps if step.task is not Task.POINT}
        for grasp in history.grasps:
            if grasp.entity is None:
                continue
            if grasp.entity.id not in names:
                yield _failed(Cause.WRONG_OBJECT, f"The hand took {at_pixel(grasp.entity)}.")
            elif grasp.fall_m > self.parameters.drop_m:
                name = quoted(names[grasp.entity.id])
                yield _failed(Cause.DROPPED, f"{name} fell {grasp.fall_m * 100:.0f} cm.")

    def _seems_done(self, episode: Episode, history: GraspHistory) -> bool:
        """Whether the arm's states alone suggest that the last step is complete."""
        if next(self._unmet_conditions(episode, history.expected, history), None):
            return False
        last_step, samples = episode.steps[-1], episode.arm_samples
        if last_step.task is Task.PICK:
            return history.current is not None and history.current.lift_m >= _MIN_LIFT_M
        thing = history.expected.entity(last_step.object_id)
        if last_step.task is Task.POINT:  # Passing over the entity is not enough.
            not_pointing = (
                each for each in samples if not verification.is_pointing_at(each.arm, thing)
            )
            hover_start_s = max((each.time_s for each in not_pointing), default=samples[0].time_s)
            return samples[-1].time_s - hover_start_s >= _MIN_HOVER_S
        return bool(samples[-1].tool_m[2] >= thing.top_z_m + _MIN_RETREAT_M)

    def _unmet_conditions(
        self, episode: Episode, scene: Scene, history: GraspHistory
    ) -> Iterator[str]:
        """Each way in which the scene or the arm contradicts the steps, as a clause."""
        steps, grasp = episode.steps, history.current
        held_id = grasp.entity.id if grasp and grasp.entity else None
        latest_arm = episode.after.arm if episode.after else episode.arm_samples[-1].arm
        for step in lasting_steps(steps):
            name, thing = quoted(step.object_name), scene.find(step.object_id)
            entity_before = episode.before.find(step.object_id)
            if step.task is Task.PLACE:
                if held_id == step.object_id:
                    yield f"{name} is still in the hand"
                elif unmet := verification.placement_flaw(step, scene, self.tolerances):
                    yield unmet
                elif entity_before and verification.is_perched(
                    step, entity_before, scene, self.tolerances
                ):
                    yield f"{name} lies on top of something, above the rim"
            elif step.task is Task.PICK:
                if held_id != step.object_id:
                    yield f"the hand does not hold {name}"
                elif (
                    episode.after
                    and thing
                    and entity_before
                    and _is_not_lifted(entity_before, thing)
                ):
                    yield f"{name} is still on the table"
            else:
                thing = thing or entity_before
                arms = [latest_arm] if step is steps[-1] else [e.arm for e in episode.arm_samples]
                if not (thing and any(verification.is_pointing_at(arm, thing) for arm in arms)):
                    yield f"the hand is not over {name}"
        if latest_arm.holding and steps[-1].task is not Task.PICK:
            yield "the hand still holds something"


def lasting_steps(steps: Sequence[Step]) -> list[Step]:
    """The steps whose effect must be visible at the end, because no later step undoes it."""

    def is_undone(step: Step, later: Step) -> bool:
        if step.task is Task.PLACE:
            return later.object_id == step.object_id and later.task is not Task.POINT
        return step.task is Task.PICK

    return [
        step
        for index, step in enumerate(steps)
        if not any(is_undone(step, later) for later in steps[index + 1 :])
    ]


def moved_bystander(episode: Episode, after: Scene, tolerances: Tolerances) -> Entity | None:
    """An entity that no step involves and that has moved or vanished since the episode began.

    Any such change is attributed to the policy, since its path is not known.
    """
    objects = {step.object_id for step in episode.steps}
    involved = objects | {step.target_id for step in episode.steps}
    for entity_before in episode.before.entities:
        is_bystander = (
            entity_before.id not in involved
            and entity_before.support_id not in objects
            and not entity_before.is_flat
        )
        if (
            is_bystander
            and entity_before.visible_fraction
            and disturbance.has_left(entity_before, after, tolerances)
        ):
            return entity_before
    return None


def _seconds_without_progress(episode: Episode) -> float:
    """Time since the gripper last gripped, released, or came closer to an entity that it needs."""
    find, samples = episode.before.find, episode.arm_samples
    objects = [each for step in episode.steps if (each := find(step.object_id))]
    targets = [each for step in episode.steps if (each := find(step.target_id))]
    nearest_m: dict[int, float] = {}
    was_holding, has_begun, progress_s = False, False, 0.0
    for sample in samples:
        # Start timing at the arm's first motion. The policy's first reply has its own timeout.
        if sample.arm.holding != was_holding or not has_begun:
            nearest_m, was_holding, progress_s = {}, sample.arm.holding, sample.time_s
        has_begun |= sample.arm.moving
        for thing in targets if was_holding else objects:
            gap_m = math.dist(sample.tool_m, thing.center_m)
            if gap_m < nearest_m.get(thing.id, math.inf) - _MIN_PROGRESS_M:
                nearest_m[thing.id], progress_s = gap_m, sample.time_s
    return samples[-1].time_s - progress_s


def _is_not_lifted(entity_before: Entity, entity_after: Entity) -> bool:
    """Whether the entity is still seen at its old height, so that it cannot be in the gripper."""
    is_visible = entity_before.visible_fraction > 0 and entity_after.visible_fraction > 0
    return is_visible and entity_after.top_z_m < entity_before.top_z_m + _MIN_LIFT_M


def _cause_of_failure(episode: Episode, history: GraspHistory) -> Cause:
    """Classify an attempt that did not reach its goal."""
    if history.grasps or all(step.task is Task.POINT for step in episode.steps):
        return Cause.GOAL_NOT_MET
    widths_m = [each.arm.gripper_width_m for each in episode.arm_samples]
    has_closed = bool(widths_m) and min(widths_m) < _EMPTY_GRIP_WIDTH_M < widths_m[0]
    return Cause.EMPTY_GRASP if has_closed else Cause.NO_PROGRESS


def _failed(cause: Cause, reason: str) -> Assessment:
    return Assessment(Status.FAILED, reason, cause)
