"""A `Robot` that tells control what is protected, and refuses a whole plan before it starts."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from edge_vla_agent.executive.models import Models
from edge_vla_agent.executive.robot import Robot, Steering
from edge_vla_agent.executive.rules.screening import Screening
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.chunks import Chunk, FollowRequest, FollowState
from edge_vla_common.types.motion import (
    ArmState,
    MotionPrimitive,
    MotionRequest,
    MotionResult,
    MotionStage,
)
from edge_vla_common.types.plan import Plan, Step, Task
from edge_vla_common.types.scene import DepthImage, Scene

_WITHDRAWALS = (MotionPrimitive.HOME, MotionPrimitive.OPEN, MotionPrimitive.PUT_BACK)
_ARTICLES = ("a", "an", "the")


@dataclass(frozen=True)
class RuledRobot:
    """Control enforces the rules, and without this would take every thing to be protected.

    ``rehearsal`` is for dry runs that belong in no record. A goal that may not move has none.
    """

    robot: Robot
    rehearsal: Robot | None
    screening: Screening
    models: Models

    def arm_state(self) -> ArmState:
        return self.robot.arm_state()

    def observe(self, cancel: CancelToken) -> Scene:
        return self.robot.observe(cancel)

    def ground(
        self, instruction: str, scene: Scene, conversation_id: str, cancel: CancelToken
    ) -> Plan:
        plan = self.robot.ground(instruction, scene, conversation_id, cancel)
        rules = self.screening.rules
        if self.rehearsal and plan.steps and (rules.keep_out or rules.never_move):
            scene = self.screening.screen(scene, self.models, cancel)
            for step in plan.steps:
                self._require_movable(step, scene)
            _rehearse_later_steps(self.rehearsal, plan.steps, scene, cancel)
        return plan

    def run(
        self, request: MotionRequest, cancel: CancelToken, on_stage: Callable[[MotionStage], None]
    ) -> MotionResult:
        scene, withdraws = request.scene, request.primitive in _WITHDRAWALS
        if scene is None and self.screening.rules.file and not withdraws:
            scene = self.robot.observe(cancel)
        if scene:
            try:
                scene = self.screening.screen(scene, self.models, cancel)
            except EdgeVlaError as error:
                # Control then keeps clear of everything, which still lets the arm get away.
                if not (withdraws and error.code is ErrorCode.RULE_VIOLATED):
                    raise
            if request.step and request.primitive is MotionPrimitive.PICK:
                self._require_movable(request.step, scene)
        return self.robot.run(replace(request, scene=scene), cancel, on_stage)

    @contextlib.contextmanager
    def follow(
        self, request: FollowRequest, cancel: CancelToken, on_stage: Callable[[MotionStage], None]
    ) -> Iterator[Steering]:
        def screen(scene: Scene | None) -> Scene | None:
            return scene and self.screening.screen(scene, self.models, cancel)

        request = replace(request, scene=screen(request.scene))
        with self.robot.follow(request, cancel, on_stage) as steering:
            yield _RuledSteering(steering, screen)

    def _require_movable(self, step: Step, scene: Scene) -> None:
        if step.task is Task.POINT:
            return
        rules = self.screening.rules
        rules.require_allowed(step, scene)
        # Grounding may settle on a thing of which the search for a rule's words was not sure.
        for rule in rules.never_move:
            if rule.thing and _bare(rule.thing) == _bare(step.object_name):
                raise rules.violation(rule, f"'{step.object_name}' is not to be moved")


@dataclass(frozen=True)
class _RuledSteering:
    steering: Steering
    screen: Callable[[Scene | None], Scene | None]

    def state(self) -> FollowState:
        return self.steering.state()

    def send(self, chunk: Chunk, scene: Scene | None) -> None:
        self.steering.send(chunk, self.screen(scene))

    def look(self, *, perceive: bool, with_depth: bool) -> tuple[Scene, DepthImage | None]:
        return self.steering.look(perceive=perceive, with_depth=with_depth)


def _bare(name: str) -> list[str]:
    return [word for word in name.casefold().split() if word not in _ARTICLES]


def _rehearse_later_steps(
    robot: Robot, steps: Sequence[Step], scene: Scene, cancel: CancelToken
) -> None:
    """Have control plan each step whose things the earlier ones leave where they are."""
    moved: set[int] = set()
    for index, step in enumerate(steps):
        if index and not moved & {step.object_id, step.target_id}:
            skill = MotionPrimitive.POINT if step.task is Task.POINT else MotionPrimitive.PICK
            request = MotionRequest(primitive=skill, scene=scene, step=step, dry_run=True)
            try:
                robot.run(request, cancel, lambda _: None)
            except EdgeVlaError as error:
                cancel.raise_if_cancelled()
                # Any other obstacle may be gone by the time that the step is due.
                if error.code is ErrorCode.RULE_VIOLATED:
                    raise
        if step.task is not Task.POINT:
            moved.add(step.object_id)
