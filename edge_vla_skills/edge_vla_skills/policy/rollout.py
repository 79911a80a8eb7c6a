"""One rollout of a policy: observe, request an action chunk, have it executed, and repeat."""

import contextlib
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum

import numpy as np

from edge_vla_agent.skills import SkillContext, Steering
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.chunks import Chunk, FollowRequest, FollowState
from edge_vla_common.types.motion import ArmState, MotionPrimitive, MotionRequest, MotionStage
from edge_vla_common.types.scene import Scene
from edge_vla_skills.policy.client import PolicyClient
from edge_vla_skills.policy.mapping import Source, load_policy, policy_name
from edge_vla_skills.policy.translation import Translator

_POLL_S = 0.06  # The pause between two reads of the control node's state.
_STILL_TOLERANCE_RAD = 0.002  # A chunk counts as still if every joint moves less than this.
# Errors that the policy or its server causes. They end the rollout, but are not raised.
_POLICY_FAULT_CODES = (
    ErrorCode.POLICY_UNAVAILABLE,
    ErrorCode.POLICY_TIMEOUT,
    ErrorCode.BAD_POLICY_REPLY,
    ErrorCode.GUARD_REJECTED,
    ErrorCode.RULE_VIOLATED,
    ErrorCode.OBJECT_DROPPED,
)


class StopReason(str, Enum):
    """Why a rollout ended. It does not say whether the task succeeded."""

    REQUESTED = "requested"
    SETTLED = "settled"  # The policy kept the arm still.
    CHUNKS = "chunks"
    TIME = "time"
    FAULT = "fault"


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The sensors at ``elapsed_s`` into a rollout, on the robot's clock.

    If the arm was moving, ``perceived`` is false: the image is new, but the entities are older.
    """

    elapsed_s: float
    scene: Scene
    arm: ArmState
    perceived: bool = True


class _Stopped(Exception):  # noqa: N818  It is not an error.
    """Leaves the control loop early. Its argument is the `StopReason`."""


@dataclass(eq=False)
class Rollout:
    """Lets a policy drive the arm. At the end the arm stays where it is, and keeps its grip.

    Attributes:
        policy: A name from the agent's parameter ``policies``, or empty for the first.
        on_frame: Called with each frame before the policy receives it.
        on_arm: Called with the elapsed time and the arm's state, about ten times a second.
        stop: Set it from any thread to end the rollout.
        max_duration_s: The time limit, on the robot's clock.
        error: After `run`, the error of the policy or its server that caused a ``FAULT``.
        first, last: After `run`, the sensors before the first motion and after the last.
    """

    context: SkillContext
    policy: str
    prompt: str
    on_frame: Callable[[Snapshot], None] = lambda _: None
    on_arm: Callable[[float, ArmState], None] = lambda *_: None
    stop: threading.Event = field(default_factory=threading.Event)
    max_chunks: int = 60
    max_duration_s: float = 120.0

    def __post_init__(self) -> None:
        self._mapping = load_policy(self.context.parameters.policies, self.policy)
        self.error: EdgeVlaError | None = None
        self.chunks = self.late_replies = self._consecutive_late_replies = (
            self._consecutive_still_chunks
        ) = 0
        self._elapsed_s = self._polled_at = 0.0
        self._start_stamp_s: float | None = None
        self._last_grip_command: bool | None = None  # At the end of the previous chunk.

    def run(self) -> StopReason:
        """Run until the policy ends. A cancel, a stop or a robot fault raises `EdgeVlaError`."""
        context, robot = self.context, self.context.robot
        scene = robot.observe(context.cancel)
        self.first = Snapshot(0.0, scene, robot.arm_state())
        self._last_seen_entities = {each.id: each for each in scene.entities}
        policy = policy_name(context.parameters.policies, self.policy)
        request = FollowRequest(scene=scene, policy=policy, prompt=self.prompt)
        try:
            with (
                contextlib.closing(PolicyClient(self._mapping)) as client,
                robot.follow(request, context.cancel, self._on_stage) as steering,
            ):
                reason = self._loop(steering, client)
        except EdgeVlaError as error:
            if error.code not in _POLICY_FAULT_CODES:
                raise
            reason, self.error = StopReason.FAULT, error
        finally:
            # The camera cannot see what the gripper holds, and later goals may refer to it.
            if held := self._last_seen_entities.get(robot.arm_state().held_id):
                context.remember_held(held)
        scene = robot.observe(context.cancel)
        elapsed_s = max(self._elapsed_s, scene.stamp_s - self.first.scene.stamp_s)
        self.last = Snapshot(elapsed_s, scene, robot.arm_state())
        return reason

    def _on_stage(self, stage: MotionStage) -> None:
        if stage is MotionStage.CONFIRMING:
            self.context.report(stage.value)

    def _loop(self, steering: Steering, client: PolicyClient) -> StopReason:
        try:
            translator = Translator(self._mapping, self._poll(steering).joint_names)
            while self.chunks < self.max_chunks and not self._has_settled:
                self._step(steering, client, translator)
            self._wait_for_motion(steering, 0.0)
        except _Stopped as stopped:
            return StopReason(*stopped.args)
        return StopReason.SETTLED if self._has_settled else StopReason.CHUNKS

    @property
    def _has_settled(self) -> bool:
        return self._consecutive_still_chunks >= self._mapping.actions.settle_chunks

    def _step(self, steering: Steering, client: PolicyClient, translator: Translator) -> None:
        """Observe, request one chunk and send it. After a late reply, send nothing."""
        is_at_rest = not self._wait_for_motion(steering, self._mapping.actions.ask_ahead_s).left_s
        needs_depth = any(f.source is Source.DEPTH for f in self._mapping.observation.values())
        scene, depth_m = steering.look(perceive=is_at_rest, with_depth=needs_depth)
        state = self._poll(steering)
        self._last_seen_entities.update(
            {e.id: e for e in scene.entities if e.id != state.arm.held_id}
        )
        self.on_frame(Snapshot(self._elapsed_s, scene, state.arm, perceived=is_at_rest))
        observation = translator.observation(self.prompt, self.chunks, scene, depth_m, state)
        try:
            reply = client.infer(
                observation, self.context.cancel, lambda: self._poll_if_due(steering)
            )
        except EdgeVlaError as error:
            if error.code is not ErrorCode.POLICY_TIMEOUT:
                raise
            self.late_replies += 1
            self._consecutive_late_replies += 1
            if self._consecutive_late_replies > self._mapping.max_late_replies:
                raise
            return
        self._consecutive_late_replies = 0
        chunk = translator.chunk(reply, state)
        self._raise_if_stopped()
        steering.send(chunk, scene if is_at_rest else None)
        self.chunks += 1
        self._consecutive_still_chunks = (
            self._consecutive_still_chunks + 1 if self._is_still(chunk) else 0
        )
        self._last_grip_command = bool(chunk.grips[-1])

    def _is_still(self, chunk: Chunk) -> bool:
        previous_grip = (
            chunk.grips[0] if self._last_grip_command is None else self._last_grip_command
        )
        max_travel_rad = np.abs(chunk.positions_rad - chunk.origin_rad).max()
        return bool(max_travel_rad < _STILL_TOLERANCE_RAD and (chunk.grips == previous_grip).all())

    def _wait_for_motion(self, steering: Steering, left_s: float) -> FollowState:
        """Wait until at most ``left_s`` of motion remains. The control node has the timeout."""
        while (state := self._poll(steering)).left_s > left_s:
            self.context.cancel.wait(_POLL_S)
        return state

    def _poll_if_due(self, steering: Steering) -> None:
        if time.monotonic() - self._polled_at > 2 * _POLL_S:
            self._poll(steering)

    def _poll(self, steering: Steering) -> FollowState:
        """Read the control node's state, report it, and raise if the rollout must end."""
        state = steering.state()
        self._polled_at = time.monotonic()
        if self._start_stamp_s is None:
            self._start_stamp_s = state.stamp_s
        self._elapsed_s = state.stamp_s - self._start_stamp_s
        self.on_arm(self._elapsed_s, state.arm)
        self._raise_if_stopped()
        return state

    def _raise_if_stopped(self) -> None:
        self.context.cancel.raise_if_cancelled()
        if self.stop.is_set():
            raise _Stopped(StopReason.REQUESTED)
        if self._elapsed_s > self.max_duration_s:
            raise _Stopped(StopReason.TIME)


def run_primitive(context: SkillContext, primitive: MotionPrimitive, scene: Scene) -> None:
    """Run a planned motion that takes no step, such as going home between rollouts."""
    context.cancel.raise_if_cancelled()
    request = MotionRequest(primitive=primitive, scene=scene)
    context.robot.run(request, context.cancel, lambda _: None)
