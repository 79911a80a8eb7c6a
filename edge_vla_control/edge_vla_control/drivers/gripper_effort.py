"""Applies ``gripper.max_effort`` if the gripper's controller ignores the effort in a goal."""

import posixpath

from rcl_interfaces.srv import GetParameters
from rclpy.node import Node
from rclpy.task import Future
from std_msgs.msg import Float64MultiArray

from edge_vla_control.parameters import GripperParameters

_EFFORT_IGNORING_TYPE = "position_controllers/GripperActionController"
_REFRESH_PERIOD_S = 0.5


class GripperEffort:
    """Sends the effort to a ``ForwardCommandController``, which some grippers require.

    Humble's position gripper controller drops a goal's ``max_effort``. A Robotiq then grips with
    the force in its URDF, by default half of 235 N, unless its own effort interface is commanded.
    """

    def __init__(self, node: Node, parameters: GripperParameters) -> None:
        self._node, self._parameters = node, parameters
        namespace, self._controller = posixpath.split(posixpath.dirname(parameters.action))
        self._manager = posixpath.join(namespace, "controller_manager")
        self._client = node.create_client(GetParameters, f"{self._manager}/get_parameters")
        self._request: Future | None = None
        self._controller_type: str | None = None
        self._publisher = node.create_publisher(Float64MultiArray, parameters.effort_topic, 1)
        self._is_sent = False
        # Repeat the command and the type query, since a controller may be restarted at any time.
        self._timer = node.create_timer(_REFRESH_PERIOD_S, self._refresh)

    def waiting_for(self) -> str:
        if self._is_sent or not self._client.service_is_ready():
            return ""  # An action server outside ros2_control applies the goal's effort itself.
        if self._controller_type is None:
            return f"an answer from '{self._manager}'"
        if self._controller_type != _EFFORT_IGNORING_TYPE:
            return ""
        return (
            f"a controller of the gripper's force on '{self._parameters.effort_topic}': "
            f"'{self._controller}' ignores gripper.max_effort. See docs/real-robots.md#the-gripper"
        )

    def close(self) -> None:
        self._node.destroy_timer(self._timer)
        self._node.destroy_publisher(self._publisher)
        self._node.destroy_client(self._client)

    def _refresh(self) -> None:
        has_subscriber = self._publisher.get_subscription_count() > 0
        self._publisher.publish(Float64MultiArray(data=[self._parameters.max_effort]))
        self._is_sent = has_subscriber
        if not has_subscriber and self._client.service_is_ready():
            if self._request is not None and not self._request.done():
                self._client.remove_pending_request(self._request)
            request = GetParameters.Request(names=[f"{self._controller}.type"])
            self._request = self._client.call_async(request)
            self._request.add_done_callback(self._on_type)

    def _on_type(self, reply: Future) -> None:
        self._controller_type = "".join(each.string_value for each in reply.result().values)
