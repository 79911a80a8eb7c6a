"""One rollout of a policy: observe, request an action chunk, send it to control, and repeat."""

import contextlib
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum

import numpy as np

from edge_vla_agent.skills import SkillContext, Steering
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.chunks import Chunk, FollowRequest, FollowState
from edge_vla_common.types.motion import ArmState, MotionPrimitive, MotionRequest, MotionStage
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_skills.policy.catalog import load_policy, policy_names
from edge_vla_skills.policy.client import PolicyClient
from edge_vla_skills.policy.mapping import Mapping, Source
from edge_vla_skills.policy.translation import Translator

_POLL_S = 0.06  # The pause between two reads of control's state.
_STILL_RAD = 0.002  # A chunk that moves no joint this far holds the arm still.
# Errors that the policy or its server causes. They end the rollout, but are not raised.
_FAULTS = (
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
    """The sensors at one point of a rollout.

    Attributes:
        elapsed_s: Time since the start, on the robot's clock.
        scene: The scene, with the current camera image.
        arm: The arm's state just after that image.
        perceived: False if the arm was moving, so that the entities are from an earlier image.
    """

    elapsed_s: float
    scene: Scene
    arm: ArmState
    perceived: bool = True


@dataclass(frozen=True, eq=False, kw_only=True)
class Rollout:
    """The result of a rollout. ``error`` is set for a ``FAULT``, and ``last`` follows the stop."""

    stop_reason: StopReason
    error: EdgeVlaError | None
    chunks: int
    late_replies: int
    first: Snapshot
    last: Snapshot


def run_rollout(
    context: SkillContext,
    policy: str,
    prompt: str,
    *,
    on_frame: Callable[[Snapshot], None] = lambda _: None,
    on_arm: Callable[[float, ArmState], None] = lambda *_: None,
    stop: threading.Event | None = None,
    max_chunks: int = 60,
    max_duration_s: float = 120.0,
) -> Rollout:
    """Let a policy drive the arm. At the end the arm stays where it is, and keeps its grip.

    Args:
        context: The context of a skill that may move the arm.
        policy: A name from the agent's parameter ``policies``, or empty for the first.
        prompt: The text that the policy receives.
        on_frame: Called with each frame before the policy receives it.
        on_arm: Called with the elapsed time and the arm's state, about ten times a second.
        stop: Set it from any thread to end the rollout.
        max_chunks: The most action chunks to send.
        max_duration_s: The time limit, on the robot's clock.

    Raises:
        EdgeVlaError: For a cancel, a stop, an unknown policy or a robot fault. An error of the
            policy or its server is returned instead, as a ``FAULT``.
    """
    mapping = load_policy(context.parameters.policies, policy)
    policy = policy or policy_names(context.parameters.policies)[0]
    first = Snapshot(0.0, context.robot.observe(context.cancel), context.robot.arm_state())
    seen = {each.id: each for each in first.scene.entities}
    loop = _ControlLoop(context, mapping, prompt, on_frame, on_arm, stop, max_duration_s, seen)
    request, error = FollowRequest(scene=first.scene, policy=policy, prompt=prompt), None

    def on_stage(stage: MotionStage) -> None:
        if stage is MotionStage.CONFIRMING:
            context.report(stage.value)

    try:
        with (
            contextlib.closing(PolicyClient(mapping)) as client,
            context.robot.follow(request, context.cancel, on_stage) as steering,
        ):
            reason = loop.run(steering, client, max_chunks)
    except EdgeVlaError as failure:
        if failure.code not in _FAULTS:
            raise
        reason, error = StopReason.FAULT, failure
    finally:
        # The camera cannot see what the gripper holds, and later goals may refer to it.
        if held := loop.seen.get(context.robot.arm_state().held_id):
            context.remember_held(held)
    scene = context.robot.observe(context.cancel)
    elapsed_s = max(loop.elapsed_s, scene.stamp_s - first.scene.stamp_s)
    return Rollout(
        stop_reason=reason,
        error=error,
        chunks=loop.chunks,
        late_replies=loop.late_replies,
        first=first,
        last=Snapshot(elapsed_s, scene, context.robot.arm_state()),
    )


def run_primitive(context: SkillContext, primitive: MotionPrimitive, scene: Scene) -> None:
    """Run a planned motion that takes no step, such as going home between rollouts."""
    context.cancel.raise_if_cancelled()
    request = MotionRequest(primitive=primitive, scene=scene)
    context.robot.run(request, context.cancel, lambda _: None)


class _Stopped(Exception):  # noqa: N818  It is not an error.
    def __init__(self, reason: StopReason) -> None:
        self.reason = reason


@dataclass
class _ControlLoop:
    """The state of one rollout. ``seen`` holds each entity as it was last seen, by id."""

    context: SkillContext
    mapping: Mapping
    prompt: str
    on_frame: Callable[[Snapshot], None]
    on_arm: Callable[[float, ArmState], None]
    stop: threading.Event | None
    max_duration_s: float
    seen: dict[int, Entity]
    chunks: int = 0
    late_replies: int = 0
    elapsed_s: float = 0.0
    _began_s: float | None = None
    _polled_at: float = 0.0
    _grips: bool | None = None  # The gripper command at the end of the previous chunk.
    _late_in_a_row: int = 0
    _still_in_a_row: int = 0

    def run(self, steering: Steering, client: PolicyClient, max_chunks: int) -> StopReason:
        try:
            translator = Translator(self.mapping, self._poll(steering).joint_names)
            while self.chunks < max_chunks and not self._has_settled:
                self._step(steering, client, translator)
            self._wait_for_motion(steering, 0.0)
        except _Stopped as stopped:
            return stopped.reason
        return StopReason.SETTLED if self._has_settled else StopReason.CHUNKS

    @property
    def _has_settled(self) -> bool:
        return self._still_in_a_row >= self.mapping.actions.settle_chunks

    def _step(self, steering: Steering, client: PolicyClient, translator: Translator) -> None:
        """Observe, request one chunk and send it. After a late reply, send nothing."""
        is_at_rest = not self._wait_for_motion(steering, self.mapping.actions.ask_ahead_s).left_s
        needs_depth = any(f.source is Source.DEPTH for f in self.mapping.observation.values())
        scene, depth_m = steering.look(perceive=is_at_rest, with_depth=needs_depth)
        state = self._poll(steering)
        self.seen.update({e.id: e for e in scene.entities if e.id != state.arm.held_id})
        self.on_frame(Snapshot(self.elapsed_s, scene, state.arm, perceived=is_at_rest))
        observation = translator.observation(self.prompt, self.chunks, scene, depth_m, state)
        try:
            reply = client.infer(
                observation, self.context.cancel, lambda: self._poll_if_due(steering)
            )
        except EdgeVlaError as error:
            if error.code is not ErrorCode.POLICY_TIMEOUT:
                raise
            self.late_replies += 1
            self._late_in_a_row += 1
            if self._late_in_a_row > self.mapping.max_late_replies:
                raise
            return
        self._late_in_a_row = 0
        chunk = translator.chunk(reply, state)
        self._raise_if_stopped()
        steering.send(chunk, scene if is_at_rest else None)
        self.chunks += 1
        self._still_in_a_row = self._still_in_a_row + 1 if self._is_still(chunk) else 0
        self._grips = bool(chunk.grips[-1])

    def _is_still(self, chunk: Chunk) -> bool:
        grips = chunk.grips[0] if self._grips is None else self._grips
        moves_rad = np.abs(chunk.positions_rad - chunk.origin_rad).max()
        return bool(moves_rad < _STILL_RAD and (chunk.grips == grips).all())

    def _wait_for_motion(self, steering: Steering, left_s: float) -> FollowState:
        """Wait until at most ``left_s`` of motion remains. Control enforces the deadline."""
        while (state := self._poll(steering)).left_s > left_s:
            self.context.cancel.wait(_POLL_S)
        return state

    def _poll_if_due(self, steering: Steering) -> None:
        if time.monotonic() - self._polled_at > 2 * _POLL_S:
            self._poll(steering)

    def _poll(self, steering: Steering) -> FollowState:
        """Read control's state, report it, and raise if the rollout must end."""
        state = steering.state()
        self._polled_at = time.monotonic()
        if self._began_s is None:
            self._began_s = state.stamp_s
        self.elapsed_s = state.stamp_s - self._began_s
        self.on_arm(self.elapsed_s, state.arm)
        self._raise_if_stopped()
        return state

    def _raise_if_stopped(self) -> None:
        self.context.cancel.raise_if_cancelled()
        if self.stop and self.stop.is_set():
            raise _Stopped(StopReason.REQUESTED)
        if self.elapsed_s > self.max_duration_s:
            raise _Stopped(StopReason.TIME)
