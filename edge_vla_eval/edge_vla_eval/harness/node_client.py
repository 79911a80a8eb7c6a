"""A ROS client that calls the perception, reasoning and control nodes, bypassing the agent."""

import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rclpy.node import Node
from rclpy.serialization import deserialize_message
from std_srvs.srv import Trigger

from edge_vla_bringup.options import MANAGED_NODES
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode, raise_for_code
from edge_vla_common.ros import conversions, names, primitives, qos
from edge_vla_common.ros.calls import ActionCaller, ServiceCaller
from edge_vla_common.ros.heartbeats import listen_to_heartbeats
from edge_vla_common.ros.spinning import private_context, spinning
from edge_vla_common.types.motion import MotionPrimitive, MotionRequest
from edge_vla_common.types.plan import Step
from edge_vla_common.types.scene import DepthImage, Scene
from edge_vla_interfaces import msg
from edge_vla_interfaces.action import Ground, Manipulate
from edge_vla_interfaces.srv import Observe

_CALL_TIMEOUT_S = 60.0
_MODEL_TIMEOUT_S = 600.0  # A generative model on a CPU can take minutes.
_RESTART_TIMEOUT_S = 150.0
_HOME_TIMEOUT_S = 10.0
_POLL_S = 0.05
_TRIGGER_SERVICES = (
    names.FORGET_SCENE_SERVICE,
    names.FORGET_IMPRESSIONS_SERVICE,
    names.AWAIT_PREPARATION_SERVICE,
)


class NodeClient:
    """Resets the nodes between trials, and implements `single_shot.Nodes`.

    Cancelling the token ``cancel`` aborts any call in progress.
    """

    def __init__(self, node: Node, base_frame: str) -> None:
        self.cancel = CancelToken()
        self._base_frame = base_frame
        self._stop_count = 0
        self._first_scene: bytes | None = None
        self._observe = ServiceCaller(node, Observe, names.OBSERVE_SERVICE)
        self._triggers = {name: ServiceCaller(node, Trigger, name) for name in _TRIGGER_SERVICES}
        self._ground = ActionCaller(node, Ground, names.GROUND_ACTION)
        self._manipulate = ActionCaller(node, Manipulate, names.MANIPULATE_ACTION)
        # Kept serialized, because a scene is decoded only to draw a failed trial.
        node.create_subscription(msg.Scene, names.SCENE_TOPIC, self._on_scene, qos.LATEST, raw=True)
        self._lifecycle_clients = {
            name: ServiceCaller(node, ChangeState, f"{name}/change_state")
            for name in (names.CONTROL_NODE, names.AGENT_NODE)
        }
        self._restarting: set[str] = set()
        self._ready_at: dict[str, float] = {}
        listen_to_heartbeats(node, self._on_heartbeat)

    def set_active(self, node: str, *, active: bool) -> None:
        """Activate or deactivate the control or agent node through its lifecycle service."""
        transition_id = (
            Transition.TRANSITION_ACTIVATE if active else Transition.TRANSITION_DEACTIVATE
        )
        request = ChangeState.Request(transition=Transition(id=transition_id))
        if not self._lifecycle_clients[node].call(request, _CALL_TIMEOUT_S, self.cancel).success:
            raise EdgeVlaError(ErrorCode.NOT_READY, f"The {node} node refused a transition.")

    def expect_restart(self, node: str) -> None:
        """Make `await_ready` ignore the node's heartbeats until one shows that it restarted."""
        self._restarting.add(node)
        self._ready_at.pop(node, None)

    def await_ready(self) -> None:
        """Wait until every node reports ready, and then for a fresh ready report by the agent."""
        deadline = time.monotonic() + _RESTART_TIMEOUT_S

        def await_heartbeats(nodes: Sequence[str], since: float) -> None:
            while missing_nodes := [
                each for each in nodes if self._ready_at.get(each, 0.0) <= since
            ]:
                if time.monotonic() > deadline:
                    raise EdgeVlaError(
                        ErrorCode.TIMEOUT, f"The {missing_nodes[0]} node did not come back."
                    )
                self.cancel.raise_if_cancelled()
                self.cancel.wait(_POLL_S)

        await_heartbeats(MANAGED_NODES, 0.0)
        await_heartbeats([names.AGENT_NODE], time.monotonic())

    def open_gripper_at_home(self) -> None:
        """After a simulator reset, open the gripper and wait until the arm is reported at home."""
        deadline = time.monotonic() + _HOME_TIMEOUT_S
        while True:
            result = self._send(MotionRequest(primitive=MotionPrimitive.OPEN))
            if result.code == ErrorCode.OK and result.arm.at_home and not result.arm.moving:
                return
            if time.monotonic() > deadline:
                raise_for_code(result.code, result.message)
                raise EdgeVlaError(ErrorCode.NOT_READY, "Control does not see the arm at home.")
            self.cancel.wait(_POLL_S)

    def clear_reasoning_caches(self) -> None:
        self._trigger(names.FORGET_IMPRESSIONS_SERVICE)

    def forget_scene(self) -> None:
        self._trigger(names.FORGET_SCENE_SERVICE)
        self._first_scene = None

    def await_preparation(self) -> None:
        self._trigger(names.AWAIT_PREPARATION_SERVICE, _MODEL_TIMEOUT_S)

    def first_scene(self) -> Scene | None:
        """The first scene that perception published after `forget_scene`."""
        if self._first_scene is None:
            return None
        return conversions.scene_from_message(deserialize_message(self._first_scene, msg.Scene))

    def observe(self) -> tuple[Scene, DepthImage]:
        response = self._observe.call(
            Observe.Request(include_depth=True), _CALL_TIMEOUT_S, self.cancel
        )
        raise_for_code(response.code, response.message)
        depth_m = primitives.image_from_message(response.depth)
        return conversions.scene_from_message(response.scene), depth_m

    def ground(self, instruction: str, scene: Scene) -> tuple[Step, ...]:
        goal = Ground.Goal(
            instruction=instruction,
            conversation_id=uuid.uuid4().hex,
            scene=conversions.scene_to_message(scene),
        )
        result = self._ground.call(goal, _MODEL_TIMEOUT_S, self.cancel)
        raise_for_code(result.code, result.message)
        return tuple(map(conversions.step_from_message, result.steps))

    def run(self, request: MotionRequest) -> float:
        result = self._send(request)
        raise_for_code(result.code, result.message)
        return float(result.planning_s)

    def _send(self, request: MotionRequest) -> Any:
        goal = Manipulate.Goal(skill=request.primitive.value, stop_count=self._stop_count)
        if request.scene is not None:
            goal.scene = conversions.scene_to_message(request.scene, with_image=False)
        if request.tool_to_base is not None:
            goal.tool_pose.header.frame_id = self._base_frame
            goal.tool_pose.pose = primitives.pose_to_message(request.tool_to_base)
        result = self._manipulate.call(goal, _CALL_TIMEOUT_S, self.cancel)
        self._stop_count = result.arm.stop_count
        return result

    def _trigger(self, name: str, timeout_s: float = _CALL_TIMEOUT_S) -> None:
        response = self._triggers[name].call(Trigger.Request(), timeout_s, self.cancel)
        if not response.success:
            raise EdgeVlaError(ErrorCode.NOT_READY, response.message)

    def _on_heartbeat(self, heartbeat: msg.Heartbeat) -> None:
        if heartbeat.state != "active":
            self._restarting.discard(heartbeat.node)
        is_ready = heartbeat.ready and heartbeat.node not in self._restarting
        self._ready_at[heartbeat.node] = time.monotonic() if is_ready else 0.0

    def _on_scene(self, scene: bytes) -> None:
        self._first_scene = self._first_scene or scene


@contextmanager
def open_node_client(base_frame: str) -> Iterator[NodeClient]:
    with private_context() as context:
        node = Node("edge_vla_bench", context=context, start_parameter_services=False)
        client = NodeClient(node, base_frame)
        with spinning(node):
            yield client
