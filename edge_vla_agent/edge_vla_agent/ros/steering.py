"""Lets a policy drive the arm, through control's ``Follow`` action and ``Steer`` service."""

import contextlib
import secrets
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from rclpy.node import Node

from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.protocols.robot import OnStage, Steering
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode, raise_for_code
from edge_vla_common.ros import conversions, names, primitives
from edge_vla_common.ros.calls import ActionCaller, ServiceCaller
from edge_vla_common.types.chunks import Chunk, FollowState
from edge_vla_common.types.motion import MotionStage
from edge_vla_common.types.scene import DepthImage, Scene
from edge_vla_interfaces import msg
from edge_vla_interfaces.action import Follow
from edge_vla_interfaces.srv import Observe, Steer

_POLL_S = 0.02
_HALTS = (ErrorCode.STOPPED, ErrorCode.PROTECTIVE_STOP)


class FollowClient:
    """Opens ``Follow`` sessions. Create it before the node spins."""

    def __init__(self, node: Node, observe: ServiceCaller) -> None:
        self._observe = observe
        self._steer = ServiceCaller(node, Steer, names.STEER_SERVICE)
        self._follow = ActionCaller(node, Follow, names.FOLLOW_ACTION, names.CONTROL_NODE)

    @contextlib.contextmanager
    def session(
        self,
        goal: Follow.Goal,
        parameters: AgentParameters,
        cancel: CancelToken,
        on_stage: OnStage,
        on_result: Callable[[Follow.Result], None],
    ) -> Iterator[Steering]:
        """Run the ``Follow`` goal for the block's duration. Afterwards the arm is still."""
        goal.session = secrets.randbits(63)
        running = _RunningGoal(
            lambda token: self._follow.call(
                goal,
                parameters.node_silence_s,
                token,
                lambda feedback: on_stage(MotionStage(feedback.stage)),
            ),
            cancel,
        )
        try:
            yield _RosSteering(
                goal.session, running, self._steer, self._observe, parameters, cancel
            )
        finally:
            running.end()
            if result := running.result:
                on_result(result)
                # A stop also cancels the rollout, but control's result names the real cause.
                if result.code in _HALTS:
                    raise_for_code(result.code, result.message)
        cancel.raise_if_cancelled()
        running.raise_if_failed()


class _RunningGoal:
    """Runs the goal on its own threads, so a cancel reaches the arm while the policy blocks."""

    def __init__(self, call: Callable[[CancelToken], Follow.Result], cancel: CancelToken) -> None:
        self.result: Follow.Result | None = None
        self.ended = threading.Event()
        self._error: Exception | None = None
        self._token = CancelToken()
        threading.Thread(target=self._run, args=(call,), daemon=True).start()
        threading.Thread(target=self._relay, args=(cancel,), daemon=True).start()

    def end(self) -> None:
        if not self.ended.is_set():
            self._token.cancel()
        self.ended.wait()  # Once it is cancelled, the call has a deadline.

    def raise_if_failed(self) -> None:
        if self._error:
            raise self._error
        result = self.result
        # CANCELLED is the normal end if `end` asked for it. Otherwise an operator rejected it.
        if result and not (result.code == ErrorCode.CANCELLED and self._token.cancelled):
            raise_for_code(result.code, result.message)

    def _run(self, call: Callable[[CancelToken], Follow.Result]) -> None:
        try:
            self.result = call(self._token)
        except Exception as error:
            self._error = error
        finally:
            self.ended.set()

    def _relay(self, cancel: CancelToken) -> None:
        while not self.ended.is_set():
            if cancel.wait(_POLL_S):
                self._token.cancel(*cancel.reason)
                return


class _RosSteering:
    """Implements `Steering` for one ``Follow`` session."""

    def __init__(
        self,
        session: int,
        running: _RunningGoal,
        steer: ServiceCaller,
        observe: ServiceCaller,
        parameters: AgentParameters,
        cancel: CancelToken,
    ) -> None:
        self._session, self._running = session, running
        self._steer, self._observe = steer, observe
        self._parameters, self._cancel = parameters, cancel

    def state(self) -> FollowState:
        response = self._call(Steer.Request(session=self._session))
        return FollowState(
            left_s=response.left_s,
            stamp_s=response.stamp_s,
            joint_names=tuple(response.joint_names),
            joints_rad=np.array(response.joints_rad),
            max_opening_m=response.max_opening_m,
            arm=conversions.arm_state_from_message(response.arm),
        )

    def send(self, chunk: Chunk, scene: Scene | None) -> None:
        message = msg.Chunk(
            joint_names=list(chunk.joint_names),
            observed_s=float(chunk.observed_s),
            origin_rad=chunk.origin_rad.tolist(),
            period_s=float(chunk.period_s),
            positions_rad=chunk.positions_rad.ravel().tolist(),
            grips=chunk.grips.tolist(),
        )
        scenes = [conversions.scene_to_message(scene, with_image=False)] if scene else []
        self._call(Steer.Request(session=self._session, chunk=[message], scene=scenes))

    def look(self, *, perceive: bool, with_depth: bool) -> tuple[Scene, DepthImage | None]:
        request = Observe.Request(include_depth=with_depth, frame_only=not perceive)
        response = self._observe.call(request, self._parameters.perception_timeout_s, self._cancel)
        raise_for_code(response.code, response.message)
        depth_m = primitives.image_from_message(response.depth) if with_depth else None
        return conversions.scene_from_message(response.scene), depth_m

    def _call(self, request: Steer.Request) -> Any:
        """Call ``Steer``, retrying until control has started the session or the goal has ended."""
        while not self._running.ended.is_set():
            response = self._steer.call(request, self._parameters.node_silence_s, self._cancel)
            if response.following:
                return response
            self._running.ended.wait(_POLL_S)
        self._cancel.raise_if_cancelled()
        self._running.raise_if_failed()
        raise EdgeVlaError(ErrorCode.INTERNAL_ERROR, "Control has stopped following the policy.")
