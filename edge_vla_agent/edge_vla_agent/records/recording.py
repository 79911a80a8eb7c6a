"""A `Robot` that notes all that passes through it. It keeps references, and encodes nothing."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any

from edge_vla_agent.executive.goal import Goal
from edge_vla_agent.executive.robot import Robot, Steering
from edge_vla_agent.records.entries import ArmEntry, SceneEntry, StepEntry
from edge_vla_agent.records.log import (
    GoalLog,
    Grounding,
    Look,
    Motion,
    PolicyEntry,
    ResultEntry,
)
from edge_vla_agent.records.record import Draft, Sight
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import Transform
from edge_vla_common.types.chunks import Chunk, FollowRequest, FollowState
from edge_vla_common.types.motion import (
    ArmState,
    JointTrace,
    MotionPrimitive,
    MotionRequest,
    MotionResult,
    MotionStage,
)
from edge_vla_common.types.plan import MAX_INSTRUCTION_CHARACTERS, Plan
from edge_vla_common.types.result import InstructionResult, Outcome, outcome_of
from edge_vla_common.types.scene import DepthImage, Scene

MAX_SIGHT_BYTES = 48_000_000
"""Beyond this, a goal's further looks lose their images. About 16 looks at 640 x 480 fit."""

# Enough to show that a text was too long, and to have its replay refused too.
_MAX_TEXT_CHARACTERS = 2 * MAX_INSTRUCTION_CHARACTERS


class RecordingRobot:
    """Records one goal. The ``hear_`` methods take what a call to `Robot` does not return."""

    def __init__(self, robot: Robot, goal: Goal) -> None:
        self.goal = goal
        self._robot = robot
        self._started_at, self._started_s = datetime.now(timezone.utc), time.monotonic()
        self._events: list[Look | Grounding | Motion] = []
        self._looks: list[Look] = []
        self._sights: dict[int, Sight] = {}
        self._traces: dict[int, JointTrace] = {}
        self._depth_m: DepthImage | None = None
        self._grounded: int | None = None

    def arm_state(self) -> ArmState:
        return self._robot.arm_state()

    def observe(self, cancel: CancelToken) -> Scene:
        look, self._depth_m = Look(start_s=self._elapsed_s()), None
        with self._noting(look):
            scene = self._robot.observe(cancel)
        look.number = len(self._looks)
        self._looks.append(look)
        self._keep(look.number, Sight(scene, self._depth_m))
        return scene

    def ground(
        self, instruction: str, scene: Scene, conversation_id: str, cancel: CancelToken
    ) -> Plan:
        number = len(self._looks) - 1
        if not any(isinstance(each, Grounding) and each.steps for each in self._events):
            self._grounded = number
        if scene is not self._sights[number].scene:  # The loop has added the thing in the hand.
            self._keep(number, Sight(scene, self._depth_m))
        grounding = Grounding(start_s=self._elapsed_s(), look=number)
        with self._noting(grounding):
            plan = self._robot.ground(instruction, scene, conversation_id, cancel)
        grounding.steps = [StepEntry.model_validate(step) for step in plan.steps]
        self.hear_replies(plan.model_replies)
        return plan

    def run(
        self, request: MotionRequest, cancel: CancelToken, on_stage: Callable[[MotionStage], None]
    ) -> MotionResult:
        motion = Motion(
            start_s=self._elapsed_s(),
            look=len(self._looks) - 1 if self._looks else None,
            skill=request.primitive.value,
            step=StepEntry.model_validate(request.step) if request.step else None,
        )
        with self._noting(motion):
            result = self._robot.run(request, cancel, on_stage)
        motion.planning_s = result.planning_s
        self.hear_poses(result.planned_tool_to_base, result.reached_tool_to_base)
        return result

    @contextlib.contextmanager
    def follow(
        self, request: FollowRequest, cancel: CancelToken, on_stage: Callable[[MotionStage], None]
    ) -> Iterator[Steering]:
        policy = PolicyEntry(name=request.policy, prompt=request.prompt[:_MAX_TEXT_CHARACTERS])
        motion = Motion(
            start_s=self._elapsed_s(),
            look=len(self._looks) - 1 if self._looks else None,
            skill=request.primitive.value,
            policy=policy,
        )
        with self._noting(motion), self._robot.follow(request, cancel, on_stage) as steering:
            yield _CountingSteering(steering, policy)

    def hear_depth(self, depth_m: DepthImage) -> None:
        self._depth_m = depth_m

    def hear_replies(self, model_replies: Sequence[str]) -> None:
        if isinstance(grounding := self._events[-1], Grounding):
            grounding.model_replies = list(model_replies)

    def hear_poses(self, planned: Transform | None, reached: Transform | None) -> None:
        if isinstance(motion := self._events[-1], Motion):
            motion.planned_tool_to_base = _rows(planned)
            motion.reached_tool_to_base = _rows(reached)

    def hear_trace(self, trace: JointTrace) -> None:
        # While a policy runs, its watcher may look at the table.
        motions = [index for index, event in enumerate(self._events) if isinstance(event, Motion)]
        self._traces[motions[-1]] = trace

    @property
    def has_moved(self) -> bool:
        """Whether anything may have been touched. Control refuses before it moves."""
        return not self.goal.dry_run and any(
            isinstance(event, Motion)
            and event.skill != MotionPrimitive.HOME.value
            and outcome_of(ErrorCode[event.code]) is not Outcome.REFUSED
            for event in self._events
        )

    def draft(
        self,
        result: InstructionResult,
        parameters: dict[str, dict[str, Any]],
        arguments: Mapping[str, Any] | None = None,
    ) -> Draft:
        """The record of the goal or call, which has ended."""
        goal = self.goal
        log = GoalLog(
            goal_id=goal.goal_id,
            instruction=goal.wording[:_MAX_TEXT_CHARACTERS],
            skill=goal.skill[:_MAX_TEXT_CHARACTERS],
            arguments=dict(arguments or {}),
            trace_id=goal.trace[:_MAX_TEXT_CHARACTERS],
            parent_id=goal.parent_id,
            dry_run=goal.dry_run,
            conversation_id=goal.conversation_id[:_MAX_TEXT_CHARACTERS],
            request_key=goal.request_key[:_MAX_TEXT_CHARACTERS],
            started_at=self._started_at,
            ended_at=datetime.now(timezone.utc),
            result=ResultEntry.model_validate(result.to_json()),
            events=self._events,
            parameters=parameters,
        )
        return Draft(log, self._sights, self._traces)

    def _keep(self, number: int, sight: Sight) -> None:
        self._looks[number].scene = SceneEntry.model_validate(sight.scene)
        self._sights[number] = sight
        # The latest look and the one that the model saw are always kept.
        spare = [each for each in self._sights if each not in (number, self._grounded)]
        while spare and sum(each.size_bytes for each in self._sights.values()) > MAX_SIGHT_BYTES:
            del self._sights[spare.pop()]

    @contextlib.contextmanager
    def _noting(self, event: Look | Grounding | Motion) -> Iterator[None]:
        self._events.append(event)
        try:
            yield
        except EdgeVlaError as error:
            event.code, event.message = error.code.name, error.message
            raise
        except Exception as error:
            event.code, event.message = ErrorCode.INTERNAL_ERROR.name, repr(error)
            raise
        finally:
            event.duration_s = round(self._elapsed_s() - event.start_s, 4)
            with contextlib.suppress(EdgeVlaError):
                event.arm = ArmEntry.model_validate(self._robot.arm_state())

    def _elapsed_s(self) -> float:
        return round(time.monotonic() - self._started_s, 4)


@dataclass(frozen=True)
class _CountingSteering:
    steering: Steering
    entry: PolicyEntry

    def state(self) -> FollowState:
        return self.steering.state()

    def send(self, chunk: Chunk, scene: Scene | None) -> None:
        self.entry.chunks += 1
        self.steering.send(chunk, scene)

    def look(self, *, perceive: bool, with_depth: bool) -> tuple[Scene, DepthImage | None]:
        return self.steering.look(perceive=perceive, with_depth=with_depth)


def _rows(pose: Transform | None) -> Any:
    return None if pose is None else tuple(map(tuple, pose.tolist()))
