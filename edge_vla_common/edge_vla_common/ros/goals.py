"""An action server that runs each goal on a worker thread and reports an error code."""

import traceback
from collections.abc import Callable
from typing import Any

from rclpy.action import ActionServer, CancelResponse
from rclpy.action.server import ServerGoalHandle
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.ros.threads import run_in_thread
from edge_vla_common.terminal import printable

# A finished goal's result is kept this long for a client that is slow to fetch it.
_RESULT_TIMEOUT_S = 60


def as_reportable(node: Node, error: Exception) -> EdgeVlaError:
    """Convert an exception to `EdgeVlaError`. Call this in ``except``, to log the traceback."""
    if isinstance(error, EdgeVlaError):
        return error
    node.get_logger().error(printable(traceback.format_exc()))
    return EdgeVlaError(
        ErrorCode.INTERNAL_ERROR,
        f"Internal error in {node.get_name()}: {type(error).__name__}: {error}",
    )


class GoalServer:
    """Serves an action whose result has a ``code``.

    Every goal is accepted, because a ROS goal rejection cannot carry a reason.
    """

    def __init__(
        self,
        node: Node,
        action_type: type,
        name: str,
        work: Callable[[ServerGoalHandle, CancelToken], Any],
        describe_error: Callable[[ServerGoalHandle, EdgeVlaError], Any],
    ) -> None:
        """Create the server, before the node spins.

        ``work`` runs a goal on its own thread and returns the result message. Goals may overlap,
        so ``work`` must refuse or queue them. If it raises, ``describe_error`` makes the result.
        """
        self._node = node
        self._work = work
        self._describe_error = describe_error
        self._tokens: dict[bytes, CancelToken] = {}
        self._server = ActionServer(
            node,
            action_type,
            name,
            self._execute,
            handle_accepted_callback=self._accept,
            cancel_callback=self._cancel,
            callback_group=ReentrantCallbackGroup(),
            result_timeout=_RESULT_TIMEOUT_S,
        )

    @property
    def idle(self) -> bool:
        return not self._tokens

    def cancel_all(self, code: ErrorCode, message: str) -> None:
        """Ask every running goal to end with this reason."""
        for token in list(self._tokens.values()):
            token.cancel(code, message)

    def _accept(self, handle: ServerGoalHandle) -> None:
        self._tokens[bytes(handle.goal_id.uuid)] = CancelToken()
        handle.execute()

    def _cancel(self, handle: ServerGoalHandle) -> CancelResponse:
        if token := self._tokens.get(bytes(handle.goal_id.uuid)):
            token.cancel()
        return CancelResponse.ACCEPT

    async def _execute(self, handle: ServerGoalHandle) -> Any:
        key = bytes(handle.goal_id.uuid)
        token = self._tokens[key]
        try:
            result = await run_in_thread(self._node, lambda: self._work(handle, token))
        except Exception as error:
            result = self._describe_error(handle, as_reportable(self._node, error))
        finally:
            del self._tokens[key]
        if result.code == ErrorCode.OK:
            handle.succeed()
        elif handle.is_cancel_requested:
            handle.canceled()
        else:
            handle.abort()
        _clear_request(handle.request)
        return result


def _clear_request(request: Any) -> None:
    """Empty a finished request to free its images, because rclpy keeps it with the result."""
    blank = type(request)()
    for field in request.get_fields_and_field_types():
        setattr(request, field, getattr(blank, field))
