"""Lets a policy drive the arm, through the ``Follow`` action and the ``Steer`` service."""

import secrets
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any

import numpy as np

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode, raise_for_code
from edge_vla_common.ros import conversions
from edge_vla_common.types.chunks import Chunk, FollowState
from edge_vla_common.types.scene import DepthImage, Scene
from edge_vla_interfaces import msg
from edge_vla_interfaces.action import Follow
from edge_vla_interfaces.srv import Steer

_POLL_S = 0.02


class FollowSession:
    """Implements `Steering` while a ``Follow`` goal runs.

    The goal has its own threads, so that a cancellation reaches the arm while the policy blocks.

    Args:
        follow: Runs the action with this session id and cancel token.
        steer: Calls the ``Steer`` service.
        observe: Calls the ``Observe`` service with these request fields.
        cancel: The token of the skill that runs the policy.
    """

    def __init__(
        self,
        follow: Callable[[int, CancelToken], Follow.Result],
        steer: Callable[[Steer.Request], Any],
        observe: Callable[..., tuple[Scene, DepthImage | None]],
        cancel: CancelToken,
    ) -> None:
        self._steer, self._observe, self._cancel = steer, observe, cancel
        self._id, self._token = secrets.randbits(63), CancelToken()
        self._outcome: Future[Follow.Result] = Future()
        threading.Thread(target=self._run, args=(follow,), daemon=True).start()
        threading.Thread(target=self._relay_cancellation, daemon=True).start()

    def state(self) -> FollowState:
        response = self._call()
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
        self._call(chunk=[message], scene=scenes)

    def look(self, *, perceive: bool, with_depth: bool) -> tuple[Scene, DepthImage | None]:
        return self._observe(include_depth=with_depth, frame_only=not perceive)

    def end(self) -> Follow.Result | None:
        """Brake the arm, wait until it has stopped, and return the ``Follow`` result, if any."""
        if not self._outcome.done():
            self._token.cancel()  # A cancelled call has a deadline, so the wait below ends.
        return None if self._outcome.exception() else self._outcome.result()

    def raise_if_failed(self) -> None:
        """Raise the error that ended the session, if any did."""
        self._cancel.raise_if_cancelled()
        result = self._outcome.result()
        # CANCELLED is the normal end if `end` asked for it. Otherwise an operator declined to move.
        if not (result.code == ErrorCode.CANCELLED and self._token.cancelled):
            raise_for_code(result.code, result.message)

    def _run(self, follow: Callable[[int, CancelToken], Follow.Result]) -> None:
        try:
            self._outcome.set_result(follow(self._id, self._token))
        except Exception as error:
            self._outcome.set_exception(error)

    def _relay_cancellation(self) -> None:
        while not self._outcome.done():
            if self._cancel.wait(_POLL_S):
                self._token.cancel(*self._cancel.reason)
                return

    def _call(self, **fields: Any) -> Any:
        """Call ``Steer``, retrying until the session has started or the goal has ended."""
        while not self._outcome.done():
            if (response := self._steer(Steer.Request(session=self._id, **fields))).following:
                return response
            wait([self._outcome], _POLL_S)
        self.raise_if_failed()
        raise EdgeVlaError(ErrorCode.INTERNAL_ERROR, "Control has stopped following the policy.")
