"""One run of a policy: observe, ask, hand the chunk to control, and again."""

import contextlib
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum

import numpy as np

from edge_vla_agent.executive.robot import Steering
from edge_vla_agent.skills import SkillContext
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.chunks import Chunk, FollowRequest, FollowState
from edge_vla_common.types.motion import ArmState, MotionStage
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_skills.policy.catalog import load_policy, policy_names
from edge_vla_skills.policy.client import PolicyClient
from edge_vla_skills.policy.mapping import Mapping, Source
from edge_vla_skills.policy.translation import Translator

_POLL_S = 0.06
_STILL_RAD = 0.002
_FAULTS = (
    ErrorCode.POLICY_UNAVAILABLE,
    ErrorCode.POLICY_TIMEOUT,
    ErrorCode.BAD_POLICY_REPLY,
    ErrorCode.GUARD_REJECTED,
    ErrorCode.RULE_VIOLATED,
    ErrorCode.OBJECT_DROPPED,
)


class Ending(str, Enum):
    """Why a rollout ended. None of these says whether the task was done."""

    WATCH = "watch"
    SETTLED = "settled"
    CHUNKS = "chunks"
    TIME = "time"
    FAULT = "fault"


@dataclass(frozen=True, eq=False, kw_only=True)
class Moment:
    """One frame of a rollout.

    Attributes:
        index: How many chunks have been sent.
        elapsed_s: Since the start, on the robot's clock.
        scene: Its image is this moment's frame.
        perceived: If not, the arm was moving, and the entities are those of an earlier look.
        arm: Just after the frame.
    """

    index: int
    elapsed_s: float
    scene: Scene
    perceived: bool
    arm: ArmState


@dataclass(frozen=True, eq=False, kw_only=True)
class Rollout:
    """``error`` is set for a ``FAULT``. In the first and the last moment, the arm stands."""

    policy: str
    prompt: str
    ending: Ending
    error: EdgeVlaError | None
    chunks: int
    late_replies: int
    inference_s: tuple[float, ...]
    first: Moment
    last: Moment


def run_rollout(
    context: SkillContext,
    policy: str,
    prompt: str,
    watch: Callable[[Moment], bool] | None = None,
    *,
    on_arm: Callable[[float, ArmState], None] | None = None,
    end: threading.Event | None = None,
    max_chunks: int = 60,
    max_duration_s: float = 120.0,
) -> Rollout:
    """Give the arm to a policy. It is left standing wherever it then is, with its grip.

    Args:
        context: Of a skill that moves.
        policy: A name from the agent's parameter ``policies``, or empty for the first.
        prompt: The words that the policy gets.
        watch: Sees each frame before the policy does, and returns true to end the run. Meanwhile
            the arm finishes its chunk, and no other motion is possible.
        on_arm: Gets the elapsed time and the arm's state, about ten times a second.
        end: Ends the run from any thread, as ``watch`` would.
        max_chunks: The most that are sent.
        max_duration_s: On the robot's clock.

    Raises:
        EdgeVlaError: For a cancel, a stop, an unknown policy or a failing robot. What the policy
            or its server does wrong is returned instead, as a ``FAULT``.
    """
    mapping = load_policy(context.parameters.policies, policy)
    policy = policy or policy_names(context.parameters.policies)[0]
    scene = context.robot.observe(context.cancel)
    first = Moment(
        index=0, elapsed_s=0.0, scene=scene, perceived=True, arm=context.robot.arm_state()
    )
    run = _Run(context, mapping, prompt, scene, watch, on_arm, end, max_duration_s)
    request, error = FollowRequest(scene=scene, policy=policy, prompt=prompt), None

    def on_stage(stage: MotionStage) -> None:
        if stage is MotionStage.CONFIRMING:
            context.report(stage.value)

    try:
        with (
            contextlib.closing(PolicyClient(mapping)) as client,
            context.robot.follow(request, context.cancel, on_stage) as steering,
        ):
            ending = run.until_ended(steering, client, max_chunks)
    except EdgeVlaError as failure:
        if failure.code not in _FAULTS:
            raise
        ending, error = Ending.FAULT, failure
    finally:
        run.note_load(context.robot.arm_state())
    scene = context.robot.observe(context.cancel)
    last = Moment(
        index=run.chunks,
        elapsed_s=max(run.elapsed_s, scene.stamp_s - first.scene.stamp_s),
        scene=scene,
        perceived=True,
        arm=context.robot.arm_state(),
    )
    return Rollout(
        policy=policy,
        prompt=prompt,
        ending=ending,
        error=error,
        chunks=run.chunks,
        late_replies=run.late_replies,
        inference_s=tuple(run.inference_s),
        first=first,
        last=last,
    )


class _Ended(Exception):  # noqa: N818  It is no error.
    def __init__(self, ending: Ending) -> None:
        self.ending = ending


class _Run:
    """The state of one rollout."""

    def __init__(
        self,
        context: SkillContext,
        mapping: Mapping,
        prompt: str,
        scene: Scene,
        watch: Callable[[Moment], bool] | None,
        on_arm: Callable[[float, ArmState], None] | None,
        end: threading.Event | None,
        max_duration_s: float,
    ) -> None:
        self._context, self._mapping, self._prompt = context, mapping, prompt
        self._watch, self._on_arm, self._end = watch, on_arm, end
        self._max_duration_s = max_duration_s
        self._seen: dict[int, Entity] = {each.id: each for each in scene.entities}
        self._began_s: float | None = None
        self._polled_at = 0.0
        self._grips: bool | None = None
        self._late_in_a_row = self._still_in_a_row = 0
        self.chunks = self.late_replies = 0
        self.elapsed_s = 0.0
        self.inference_s: list[float] = []

    def until_ended(self, steering: Steering, client: PolicyClient, max_chunks: int) -> Ending:
        try:
            translator = Translator(self._mapping, self._poll(steering).joint_names)
            while self.chunks < max_chunks and not self._has_settled:
                self._step(steering, client, translator)
            self._await_room(steering, 0.0)
        except _Ended as ended:
            return ended.ending
        return Ending.SETTLED if self._has_settled else Ending.CHUNKS

    def note_load(self, arm: ArmState) -> None:
        """The camera cannot see what the hand holds, and later goals may name it."""
        if entity := self._seen.get(arm.held_id):
            self._context.remember_held(entity)

    @property
    def _has_settled(self) -> bool:
        return self._still_in_a_row >= self._mapping.actions.settle_chunks

    def _step(self, steering: Steering, client: PolicyClient, translator: Translator) -> None:
        stands = not self._await_room(steering, self._mapping.actions.ask_ahead_s).left_s
        needs_depth = any(f.source is Source.DEPTH for f in self._mapping.observation.values())
        scene, depth_m = steering.look(perceive=stands, with_depth=needs_depth)
        state = self._poll(steering)
        self._seen.update({e.id: e for e in scene.entities if e.id != state.arm.held_id})
        moment = Moment(
            index=self.chunks,
            elapsed_s=self.elapsed_s,
            scene=scene,
            perceived=stands,
            arm=state.arm,
        )
        if self._watch and self._watch(moment):
            raise _Ended(Ending.WATCH)
        observation = translator.observation(self._prompt, self.chunks, scene, depth_m, state)
        asked_at = time.monotonic()
        try:
            reply = client.infer(observation, self._context.cancel, lambda: self._keep_up(steering))
        except EdgeVlaError as error:
            if error.code is not ErrorCode.POLICY_TIMEOUT:
                raise
            self.late_replies += 1
            self._late_in_a_row += 1
            if self._late_in_a_row > self._mapping.max_late_replies:
                raise
            return
        self._late_in_a_row = 0
        self.inference_s.append(time.monotonic() - asked_at)
        chunk = translator.chunk(reply, state)
        self._raise_if_ended()
        steering.send(chunk, scene if stands else None)
        self.chunks += 1
        self._still_in_a_row = self._still_in_a_row + 1 if self._is_still(chunk) else 0
        self._grips = bool(chunk.grips[-1])

    def _is_still(self, chunk: Chunk) -> bool:
        grips = chunk.grips[0] if self._grips is None else self._grips
        moves_rad = np.abs(chunk.positions_rad - chunk.origin_rad).max()
        return bool(moves_rad < _STILL_RAD and (chunk.grips == grips).all())

    def _await_room(self, steering: Steering, left_s: float) -> FollowState:
        """Until no more than this much motion is left. Control bounds each motion's time."""
        while (state := self._poll(steering)).left_s > left_s:
            self._context.cancel.wait(_POLL_S)
        return state

    def _keep_up(self, steering: Steering) -> None:
        if time.monotonic() - self._polled_at > 2 * _POLL_S:
            self._poll(steering)

    def _poll(self, steering: Steering) -> FollowState:
        state = steering.state()
        self._polled_at = time.monotonic()
        if self._began_s is None:
            self._began_s = state.stamp_s
        self.elapsed_s = state.stamp_s - self._began_s
        if self._on_arm:
            self._on_arm(self.elapsed_s, state.arm)
        self._raise_if_ended()
        return state

    def _raise_if_ended(self) -> None:
        self._context.cancel.raise_if_cancelled()
        if self._end and self._end.is_set():
            raise _Ended(Ending.WATCH)
        if self.elapsed_s > self._max_duration_s:
            raise _Ended(Ending.TIME)
