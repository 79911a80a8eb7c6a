"""Blocking service and action clients with deadlines. Never call them on the executor's thread."""

import threading
import time
from collections.abc import Callable
from typing import Any

from action_msgs.msg import GoalStatus
from rclpy.action import ActionClient
from rclpy.node import Node
from rclpy.task import Future

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.ros.presence import Presence
from edge_vla_common.ros.threads import on_executor

# How often a waiting caller checks for cancellation. A reply wakes the caller immediately.
_POLL_S = 0.02
_DISCOVERY_S = 5.0  # How long a call waits for its server to appear.
_CANCEL_GRACE_S = 5.0  # How long a server may take to end a cancelled goal.
_FIRST_RESULT_RETRY_S = 2.0  # After this silence, the result is requested again.
# After a server shuts down cleanly, its last result may still be in transit for this long.
_LATE_RESULT_S = 1.0


def presence_of(node: Node, name: str) -> Presence:
    """The liveness socket of the node ``name`` in the same namespace as ``node``."""
    return Presence(node.context.get_domain_id(), node.get_namespace(), name)


def _wait_until(condition: Callable[[], bool], timeout_s: float, cancel: CancelToken) -> bool:
    deadline = time.monotonic() + timeout_s
    while not condition():
        cancel.raise_if_cancelled()
        if time.monotonic() > deadline:
            return False
        cancel.wait(_POLL_S)
    return True


def _wait_for_server(is_ready: Callable[[], bool], name: str, cancel: CancelToken) -> None:
    if not _wait_until(is_ready, _DISCOVERY_S, cancel):
        raise EdgeVlaError(
            ErrorCode.NOT_READY, f"Nothing serves '{name}'. Check that its node is running."
        )


def _timed_out(name: str, timeout_s: float) -> EdgeVlaError:
    return EdgeVlaError(ErrorCode.TIMEOUT, f"'{name}' did not answer within {timeout_s:g} s.")


class ServiceCaller:
    """The client of one service. Create it before the node spins."""

    def __init__(self, node: Node, service_type: type, name: str) -> None:
        self._node = node
        self._name = name
        self._client = node.create_client(service_type, name)

    def is_ready(self) -> bool:
        return bool(self._client.service_is_ready())

    def appears_within(self, timeout_s: float) -> bool:
        """Wait up to ``timeout_s`` for the server, and return whether it appeared."""
        return _wait_until(self.is_ready, timeout_s, CancelToken())

    def call(self, request: Any, timeout_s: float, cancel: CancelToken | None = None) -> Any:
        """Return the response, or raise ``NOT_READY``, ``TIMEOUT`` or the token's reason."""
        cancel = cancel or CancelToken()
        _wait_for_server(self.is_ready, self._name, cancel)
        answered = threading.Event()

        def send() -> Future:
            future = self._client.call_async(request)
            future.add_done_callback(lambda _: answered.set())
            return future

        sent = on_executor(self._node, send)
        deadline = time.monotonic() + timeout_s
        while not answered.wait(_POLL_S):
            if sent.done():
                sent.result()  # Raises if the sending failed.
            if cancel.cancelled or time.monotonic() > deadline:
                on_executor(self._node, lambda: self._client.remove_pending_request(sent.result()))
                cancel.raise_if_cancelled()
                raise _timed_out(self._name, timeout_s)
        return sent.result().result()


class _Goal:
    """The client-side state of one action goal. It is updated on the executor's thread."""

    def __init__(self, on_feedback: Callable[[Any], None] | None) -> None:
        self.ended = threading.Event()
        self.last_feedback_at = time.monotonic()
        self.response: Any = None
        self.feedback_error: Exception | None = None
        self._on_feedback = on_feedback
        self._handle: Any = None
        self._cancel_wanted = False

    def send(self, client: ActionClient, goal: Any) -> None:
        client.send_goal_async(goal, self._handle_feedback).add_done_callback(
            self._on_goal_response
        )

    def cancel(self) -> None:
        # Defer the cancel until the goal is accepted. A cancel that arrived first would be lost.
        self._cancel_wanted = True
        if self._handle is not None:
            self._handle.cancel_goal_async()

    def ask_for_result(self) -> None:
        if self._handle is not None:
            self._handle.get_result_async().add_done_callback(self._on_result)

    def stop_listening(self) -> None:
        """Drop the feedback callback, which would leak because rclpy keeps unfinished goals."""
        self._on_feedback = None

    def _handle_feedback(self, message: Any) -> None:
        self.last_feedback_at = time.monotonic()
        try:
            if on_feedback := self._on_feedback:
                on_feedback(message.feedback)
        except Exception as error:
            # An exception would end the executor's thread, and no cancel could reach the server.
            self.feedback_error = error
            self.stop_listening()
            self.cancel()

    def _on_goal_response(self, future: Future) -> None:
        handle = future.result()
        if not handle.accepted:
            self.ended.set()
            return
        self._handle = handle
        if self._cancel_wanted:
            self.cancel()
        self.ask_for_result()

    def _on_result(self, future: Future) -> None:
        self.response = self.response or future.result()
        self.ended.set()


class ActionCaller:
    """The client of one action. Create it before the node spins."""

    def __init__(self, node: Node, action_type: type, name: str, server_node: str = "") -> None:
        """If ``server_node`` is given and runs locally, a call fails as soon as that node dies."""
        self._node = node
        self._server_node = server_node
        self._presence = presence_of(node, server_node)
        self._name = name
        self._client = ActionClient(node, action_type, name)

    def is_ready(self) -> bool:
        return bool(self._client.server_is_ready())

    def call(
        self,
        goal: Any,
        silence_s: float,
        cancel: CancelToken,
        on_feedback: Callable[[Any], None] | None = None,
    ) -> Any:
        """Send a goal and return its result, even the result of a goal that was cancelled.

        Args:
            goal: The goal message.
            silence_s: How long the server may send neither feedback nor a result.
            cancel: Passed on to the server, which gets a few seconds to end the goal.
            on_feedback: Called on the executor's thread. An exception from it cancels the goal,
                and is then raised here.

        Raises:
            EdgeVlaError: ``NOT_READY``, ``TIMEOUT``, or the token's reason if no result came.
        """
        _wait_for_server(self.is_ready, self._name, cancel)
        cancel.raise_if_cancelled()
        pending = _Goal(on_feedback)
        try:
            self._send_and_wait(pending, goal, silence_s, cancel)
        finally:
            pending.stop_listening()
        if pending.feedback_error:
            raise pending.feedback_error
        response = pending.response
        if response is None:
            raise EdgeVlaError(ErrorCode.NOT_READY, f"'{self._name}' rejected the goal.")
        # For a goal that it does not know, rclpy sends a blank result, whose code reads as OK.
        if response.status != GoalStatus.STATUS_SUCCEEDED and response.result.code == ErrorCode.OK:
            raise EdgeVlaError(
                ErrorCode.NOT_READY,
                f"'{self._name}' has lost the goal. Its node may have been restarted: see its log.",
            )
        return response.result

    def _send_and_wait(
        self, pending: _Goal, goal: Any, silence_s: float, cancel: CancelToken
    ) -> None:
        """Send a goal and wait for its end, unless the server dies or falls silent first."""
        is_local, retry_after_s = self._presence.is_here(), _FIRST_RESULT_RETRY_S
        sent = on_executor(self._node, lambda: pending.send(self._client, goal))
        while not pending.ended.wait(_POLL_S):
            if sent.done():
                sent.result()  # Raises if the sending failed.
            if is_local and not self._presence.is_here() and not pending.ended.wait(_LATE_RESULT_S):
                raise EdgeVlaError(
                    ErrorCode.NOT_READY, f"The {self._server_node} node has died. See its log."
                )
            if cancel.cancelled:
                on_executor(self._node, pending.cancel)
                if not pending.ended.wait(_CANCEL_GRACE_S):
                    code, message = cancel.reason
                    raise EdgeVlaError(
                        code, f"{message} '{self._name}' has not confirmed that its goal has ended."
                    )
            elif (silent_s := time.monotonic() - pending.last_feedback_at) > silence_s:
                on_executor(self._node, pending.cancel)
                raise _timed_out(self._name, silence_s)
            elif silent_s > retry_after_s:
                # Ask again: a restarted server answers "unknown goal", which ends the wait early.
                on_executor(self._node, pending.ask_for_result)
                retry_after_s *= 1.5
