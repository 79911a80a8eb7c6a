"""A `Robot` wrapper that applies the site rules before a request reaches control."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from edge_vla_agent.protocols.models import Models
from edge_vla_agent.protocols.robot import OnStage, Robot, Steering
from edge_vla_agent.site_rules import ProtectedObjectFinder
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.chunks import Chunk, FollowRequest, FollowState
from edge_vla_common.types.motion import (
    ArmState,
    MotionPrimitive,
    MotionRequest,
    MotionResult,
)
from edge_vla_common.types.plan import Plan, Step, Task
from edge_vla_common.types.scene import DepthImage, Scene

# Motions that stay allowed when protected objects cannot be recognised, so the arm can retreat.
_WITHDRAWALS = (MotionPrimitive.HOME, MotionPrimitive.OPEN, MotionPrimitive.PUT_BACK)
_ARTICLES = ("a", "an", "the")


@dataclass(frozen=True)
class RuleCheckingRobot:
    """Marks protected objects in each scene, and refuses a forbidden plan before its first step.

    Control enforces the rules. It cannot recognise objects by name, and treats every entity of an
    unmarked scene as protected.

    Attributes:
        dry_runner: A robot that emits no events, for checking a plan's later steps. None if the
            goal may not move.
    """

    robot: Robot
    dry_runner: Robot | None
    finder: ProtectedObjectFinder
    models: Models

    def arm_state(self) -> ArmState:
        return self.robot.arm_state()

    def observe(self, cancel: CancelToken) -> Scene:
        return self.robot.observe(cancel)

    def ground(
        self, instruction: str, scene: Scene, conversation_id: str, cancel: CancelToken
    ) -> Plan:
        plan = self.robot.ground(instruction, scene, conversation_id, cancel)
        rules = self.finder.rules
        if self.dry_runner and plan.steps and (rules.keep_out or rules.never_move):
            scene = self.finder.annotate(scene, self.models, cancel)
            for step in plan.steps:
                self._require_movable(step, scene)
            _dry_run_later_steps(self.dry_runner, plan.steps, scene, cancel)
        return plan

    def run(self, request: MotionRequest, cancel: CancelToken, on_stage: OnStage) -> MotionResult:
        scene, withdraws = request.scene, request.primitive in _WITHDRAWALS
        if scene is None and self.finder.rules.file and not withdraws:
            scene = self.robot.observe(cancel)
        if scene:
            try:
                scene = self.finder.annotate(scene, self.models, cancel)
            except EdgeVlaError as error:
                # Given no recognitions, control avoids every entity, and the arm can still retreat.
                if not (withdraws and error.code is ErrorCode.RULE_VIOLATED):
                    raise
            if request.step and request.primitive is MotionPrimitive.PICK:
                self._require_movable(request.step, scene)
        return self.robot.run(replace(request, scene=scene), cancel, on_stage)

    @contextlib.contextmanager
    def follow(
        self, request: FollowRequest, cancel: CancelToken, on_stage: OnStage
    ) -> Iterator[Steering]:
        def annotate(scene: Scene | None) -> Scene | None:
            return scene and self.finder.annotate(scene, self.models, cancel)

        request = replace(request, scene=annotate(request.scene))
        with self.robot.follow(request, cancel, on_stage) as steering:
            yield _RuleCheckingSteering(steering, annotate)

    def _require_movable(self, step: Step, scene: Scene) -> None:
        if step.task is Task.POINT:
            return
        rules = self.finder.rules
        rules.require_allowed(step, scene)
        # Also compare names: grounding may choose an entity that the rule's own search missed.
        for rule in rules.never_move:
            if rule.thing and _content_words(rule.thing) == _content_words(step.object_name):
                raise rules.violation(rule, f"'{step.object_name}' is not to be moved")


@dataclass(frozen=True)
class _RuleCheckingSteering:
    steering: Steering
    annotate: Callable[[Scene | None], Scene | None]

    def state(self) -> FollowState:
        return self.steering.state()

    def send(self, chunk: Chunk, scene: Scene | None) -> None:
        self.steering.send(chunk, self.annotate(scene))

    def look(self, *, perceive: bool, with_depth: bool) -> tuple[Scene, DepthImage | None]:
        return self.steering.look(perceive=perceive, with_depth=with_depth)


def _content_words(name: str) -> list[str]:
    return [word for word in name.casefold().split() if word not in _ARTICLES]


def _dry_run_later_steps(
    robot: Robot, steps: Sequence[Step], scene: Scene, cancel: CancelToken
) -> None:
    """Raise if control finds a rule violation in a later step that earlier steps do not affect."""
    moved: set[int] = set()
    for index, step in enumerate(steps):
        if index and not moved & {step.object_id, step.target_id}:
            primitive = MotionPrimitive.POINT if step.task is Task.POINT else MotionPrimitive.PICK
            request = MotionRequest(primitive=primitive, scene=scene, step=step, dry_run=True)
            try:
                robot.run(request, cancel, lambda _: None)
            except EdgeVlaError as error:
                cancel.raise_if_cancelled()
                # Any other obstacle may be gone by the time that the step is due.
                if error.code is ErrorCode.RULE_VIOLATED:
                    raise
        if step.task is not Task.POINT:
            moved.add(step.object_id)
