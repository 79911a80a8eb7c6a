"""A `Robot` wrapper that publishes one goal's observations, plans and motions as events."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from edge_vla_agent.executive.goal import Goal
from edge_vla_agent.protocols.robot import OnStage, RequestDetails, Robot, Steering
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types import events
from edge_vla_common.types.chunks import Chunk, FollowRequest, FollowState
from edge_vla_common.types.motion import (
    ArmState,
    MotionPrimitive,
    MotionRequest,
    MotionResult,
)
from edge_vla_common.types.plan import MAX_INSTRUCTION_CHARACTERS, Plan
from edge_vla_common.types.result import InstructionResult, Outcome, outcome_of
from edge_vla_common.types.scene import DepthImage, Scene

# Texts are cut to this length. An over-long instruction stays over-long, so its replay is refused.
_MAX_TEXT_CHARACTERS = 2 * MAX_INSTRUCTION_CHARACTERS


class PublishingRobot:
    """The outermost robot of a goal or skill call, so that it also reports the wrappers' refusals.

    Args:
        robot: The robot to wrap.
        details: The object in which the innermost robot leaves the extra data of each request.
        goal: The goal or call that the events belong to.
        publish: Takes each event. It must not block.
    """

    def __init__(
        self,
        robot: Robot,
        details: RequestDetails,
        goal: Goal,
        publish: Callable[[events.Event], None],
    ) -> None:
        self.goal = goal
        self._robot, self._details, self._publish = robot, details, publish
        # Times come from the monotonic clock, so they stay in order if the wall clock is set.
        self._started_s = time.time()
        self._clock_offset_s = self._started_s - time.monotonic()
        self._has_started = False
        self._touching_motions = 0

    @property
    def has_moved(self) -> bool:
        """Whether the robot may have touched anything. Going home and refusals do not count."""
        return self._touching_motions > 0

    def start_goal(self, arguments: Mapping[str, Any] | None = None) -> None:
        """Publish `GoalStarted`, unless that has been done."""
        if self._has_started:
            return
        self._has_started, goal = True, self.goal
        self.emit(
            events.GoalStarted,
            time_s=self._started_s,
            instruction=goal.wording[:_MAX_TEXT_CHARACTERS],
            skill=goal.skill[:_MAX_TEXT_CHARACTERS],
            arguments=arguments or {},
            trace_id=goal.trace[:_MAX_TEXT_CHARACTERS],
            parent_id=goal.parent_id,
            conversation_id=goal.conversation_id[:_MAX_TEXT_CHARACTERS],
            request_key=goal.request_key[:_MAX_TEXT_CHARACTERS],
            dry_run=goal.dry_run,
        )

    def end_goal(self, result: InstructionResult, parameters: dict[str, dict[str, Any]]) -> None:
        """Publish `GoalEnded`, preceded by `GoalStarted` if the goal was refused at admission."""
        self.start_goal()
        self.emit(events.GoalEnded, result=result, node_parameters=parameters)

    def emit(self, event_type: type[events.Event], **fields: Any) -> None:
        """Publish an event of this goal, stamped with the current time by default."""
        self._publish(event_type(goal_id=self.goal.goal_id, **{"time_s": self._now_s()} | fields))

    def arm_state(self) -> ArmState:
        return self._robot.arm_state()

    def observe(self, cancel: CancelToken) -> Scene:
        self._details.depth_m = None
        with self._request(events.SceneObserved) as fields:
            scene = self._robot.observe(cancel)
            fields.update(scene=scene, depth_m=self._details.depth_m)
        return scene

    def ground(
        self, instruction: str, scene: Scene, conversation_id: str, cancel: CancelToken
    ) -> Plan:
        self._details.model_replies = ()
        with self._request(events.PlanGrounded) as fields:
            try:
                plan = self._robot.ground(instruction, scene, conversation_id, cancel)
            finally:
                fields.update(scene=scene, model_replies=self._details.model_replies)
            fields.update(steps=plan.steps, model_replies=plan.model_replies)
        return plan

    def run(self, request: MotionRequest, cancel: CancelToken, on_stage: OnStage) -> MotionResult:
        with self._motion(request) as fields:
            result = self._robot.run(request, cancel, on_stage)
            fields["planning_s"] = result.planning_s
            self._details.tool_poses = result.planned_tool_to_base, result.reached_tool_to_base
        return result

    @contextlib.contextmanager
    def follow(
        self, request: FollowRequest, cancel: CancelToken, on_stage: OnStage
    ) -> Iterator[Steering]:
        with self._motion(request), self._robot.follow(request, cancel, on_stage) as steering:
            yield _PublishingSteering(steering, self)

    @contextlib.contextmanager
    def _motion(self, request: MotionRequest) -> Iterator[dict[str, Any]]:
        details = self._details
        details.tool_poses, details.joint_trace = (None, None), None
        touches = not self.goal.dry_run and request.primitive is not MotionPrimitive.HOME
        self._touching_motions += touches
        self.emit(events.MotionStarted, request=request)
        with self._request(events.MotionEnded) as fields:
            try:
                yield fields
            except EdgeVlaError as error:
                if outcome_of(error.code) is Outcome.REFUSED:  # Control refuses before it moves.
                    self._touching_motions -= touches
                raise
            finally:
                fields["planned_tool_to_base"], fields["reached_tool_to_base"] = details.tool_poses
                if details.joint_trace:
                    self.emit(events.JointsMeasured, trace=details.joint_trace)

    @contextlib.contextmanager
    def _request(self, event_type: type[events.RequestEnded]) -> Iterator[dict[str, Any]]:
        """Time the block, then publish its outcome together with the fields that it filled in."""
        fields: dict[str, Any] = {}
        started_s = self._now_s()
        try:
            yield fields
        except EdgeVlaError as error:
            fields.update(code=error.code, message=error.message)
            raise
        except Exception as error:
            fields.update(code=ErrorCode.INTERNAL_ERROR, message=repr(error))
            raise
        finally:
            ended_s = self._now_s()
            with contextlib.suppress(EdgeVlaError):  # Control may not be up yet.
                fields["arm"] = self._robot.arm_state()
            self.emit(event_type, time_s=ended_s, duration_s=ended_s - started_s, **fields)

    def _now_s(self) -> float:
        return time.monotonic() + self._clock_offset_s


@dataclass(frozen=True)
class _PublishingSteering:
    """Publishes the frames that a policy is shown and the actions that it takes."""

    steering: Steering
    robot: PublishingRobot

    def state(self) -> FollowState:
        return self.steering.state()

    def send(self, chunk: Chunk, scene: Scene | None) -> None:
        self.robot.emit(events.PolicyActed, chunk=chunk)
        self.steering.send(chunk, scene)

    def look(self, *, perceive: bool, with_depth: bool) -> tuple[Scene, DepthImage | None]:
        scene, depth_m = self.steering.look(perceive=perceive, with_depth=with_depth)
        for view in scene.views:
            own_depth_m = depth_m if view is scene.views[0] else None
            self.robot.emit(
                events.FrameCaptured, stamp_s=scene.stamp_s, view=view, depth_m=own_depth_m
            )
        return scene, depth_m
