"""The agent node: serves ``ExecuteInstruction``, ``RunSkill`` and ``ListSkills``."""

import contextlib
import os
import threading
import time
from functools import partial
from typing import Any

from rclpy.action.server import ServerGoalHandle
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.serialization import deserialize_message
from std_msgs.msg import Bool
from visualization_msgs.msg import MarkerArray

from edge_vla_agent.event_stream import enabled_sinks
from edge_vla_agent.executive.agent import Agent, Hooks
from edge_vla_agent.executive.call import Call
from edge_vla_agent.executive.goal import Goal
from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.records.store import RecordStore
from edge_vla_agent.ros.feedback import FeedbackPublisher
from edge_vla_agent.ros.markers import goal_markers
from edge_vla_agent.ros.models import RosModels
from edge_vla_agent.ros.peer_parameters import PeerParameters
from edge_vla_agent.ros.robot import RosConnection
from edge_vla_agent.site_rules import ProtectedObjectFinder
from edge_vla_agent.skills import CallResult, messages
from edge_vla_agent.state import robot_folder
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.config.parameters import flatten
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.ros import names, qos
from edge_vla_common.ros.conversions import result_to_message, scene_from_message
from edge_vla_common.ros.goals import GoalServer, as_reportable
from edge_vla_common.ros.managed_node import ManagedNode
from edge_vla_common.ros.spinning import run_node
from edge_vla_common.ros.threads import on_executor, run_in_thread
from edge_vla_common.terminal import printable_line
from edge_vla_common.types.events import SceneUpdated
from edge_vla_common.types.result import InstructionResult
from edge_vla_interfaces import msg
from edge_vla_interfaces.action import ExecuteInstruction, RunSkill
from edge_vla_interfaces.srv import ListSkills

_GOAL_CHECK_PERIOD_S = 0.15  # How often goals are checked for dead nodes and overdue feedback.
_STOPPED_MESSAGE = "The arm was stopped, on request or by the robot's own safety system."


class AgentNode(ManagedNode[AgentParameters]):
    """The lifecycle node that connects ROS to `Agent`, which holds the logic and needs no ROS."""

    _must_report_rules = False  # Whether the never_move rules' matches are yet to be logged.

    def __init__(self, **options: Any) -> None:
        super().__init__(names.AGENT_NODE, AgentParameters, **options)
        self._connection = RosConnection(
            self, partial(self._cancel_all, ErrorCode.STOPPED, _STOPPED_MESSAGE)
        )
        self._connection.on_robot_announced = self._on_robot_announced
        self._models = RosModels(self)
        self._peer_parameters = PeerParameters(self)
        self._feedback = FeedbackPublisher(self)
        motion_done = self.create_publisher(Bool, names.MOTION_DONE_TOPIC, 10)
        markers = self.create_publisher(MarkerArray, names.GOAL_MARKERS_TOPIC, qos.LATEST)
        hooks = Hooks(
            sink_names=enabled_sinks,
            on_plan=lambda steps, scene: markers.publish(goal_markers(steps, scene)),
            on_motion_done=lambda done: motion_done.publish(Bool(data=done)),
            node_parameters=self._node_parameters,
            as_reportable=partial(as_reportable, self),
            inform=lambda text: self.get_logger().info(printable_line(text)),
            warn=lambda text: self.get_logger().warning(printable_line(text)),
            namespace=self.get_namespace(),
            domain_id=self.context.get_domain_id(),
        )
        self._agent = Agent(self._connection, self._models, hooks)
        # Subscribe raw to save CPU: a scene is deserialised only if an event sink needs it.
        self.create_subscription(msg.Scene, names.SCENE_TOPIC, self._on_scene, qos.LATEST, raw=True)
        actions = {
            names.EXECUTE_INSTRUCTION_ACTION: ExecuteInstruction,
            names.RUN_SKILL_ACTION: RunSkill,
        }
        self._servers = [
            GoalServer(self, action, name, self._serve, _error_result)
            for name, action in actions.items()
        ]
        self.create_service(
            ListSkills,
            names.LIST_SKILLS_SERVICE,
            self._list_skills,
            callback_group=ReentrantCallbackGroup(),
        )
        self._goal_timer = self.create_timer(
            _GOAL_CHECK_PERIOD_S, self._check_goals, clock=self.steady_clock
        )

    def load(self, parameters: AgentParameters) -> None:
        self._connection.parameters = self._models.parameters = parameters
        self._agent.configure(parameters)
        self._on_robot_announced()
        self._must_report_rules = bool(self._agent.shared(ProtectedObjectFinder).rules.never_move)
        if "records" in self._agent.events.sinks:
            self.get_logger().info(f"Records of goals: {RecordStore.of(parameters).folder}")

    def halt(self) -> None:
        self._cancel_all(ErrorCode.STOPPED, "Stopped, because the agent was deactivated.")

    def unload(self) -> None:
        self._agent.close()

    def _on_robot_announced(self) -> None:
        """Create the robot's state folder early, so that ``edge-vla adopt`` and ``memory`` work."""
        parameters = self._agent.parameters
        if parameters.robot_key:
            threading.Thread(
                target=self._create_state_folder, args=(parameters,), daemon=True
            ).start()

    def _create_state_folder(self, parameters: AgentParameters) -> None:
        try:
            self._agent.hooks.inform(f"Places, programs and memory: {robot_folder(parameters)}")
        except EdgeVlaError as error:
            self._agent.hooks.warn(error.message)

    def waiting_for(self) -> str:
        return ", ".join(f"the {peer} node" for peer in self._connection.unready_nodes())

    def send_heartbeat(self) -> None:
        """Also log the never_move rules' matches once, as soon as all other nodes are ready."""
        super().send_heartbeat()
        if self.active and self._must_report_rules and not self.waiting_for():
            self._must_report_rules = False
            threading.Thread(target=self._agent.report_rules, daemon=True).start()

    def is_idle(self) -> bool:
        return self._has_no_goals() and self._agent.events.is_idle()

    def _serve(self, handle: ServerGoalHandle, cancel: CancelToken) -> Any:
        """Run a goal of either action, and return its result message."""
        self.require_active()
        goal = _goal_of(handle)
        with self._feedback.publishing(handle, goal) as send:
            on_executor(self, self._on_goal_arrival)
            if isinstance(handle.request, RunSkill.Goal):
                call = Call(self._agent, goal, cancel, send)
                return messages.call_result_to_message(call.serve())
            return result_to_message(self._agent.execute(goal, cancel, send))

    async def _list_skills(self, _: Any, __: Any) -> ListSkills.Response:
        try:
            self.require_active()
            registry = self._agent.registry
            # Use a thread: listing reads saved programs from disk, which would block the executor.
            skills = await run_in_thread(
                self, lambda: [messages.description_to_message(each.described) for each in registry]
            )
        except Exception as error:
            cause = as_reportable(self, error)
            return ListSkills.Response(code=int(cause.code), message=cause.message)
        return ListSkills.Response(skills=skills)

    def _on_scene(self, serialized: bytes) -> None:
        """Pass each published scene, with the arm's state, to the event sinks."""
        arm = None
        with contextlib.suppress(EdgeVlaError):  # The control node may not be up yet.
            arm = self._connection.arm_state()
        self._agent.events.publish(
            SceneUpdated(
                time_s=time.time(),
                decode=lambda: scene_from_message(deserialize_message(serialized, msg.Scene)),
                encoded_bytes=len(serialized),
                arm=arm,
            )
        )

    def _node_parameters(self) -> dict[str, dict[str, Any]]:
        own_values = flatten(self._agent.parameters.model_dump(mode="json"))
        return {names.AGENT_NODE: own_values} | self._peer_parameters.values

    def _cancel_all(self, code: ErrorCode, message: str) -> None:
        for server in self._servers:
            server.cancel_all(code, message)

    def _has_no_goals(self) -> bool:
        return all(server.idle for server in self._servers)

    def _on_goal_arrival(self) -> None:
        """Refresh the other nodes' parameters for the goal's record, and start the goal timer."""
        self._peer_parameters.refresh(self._connection.unready_nodes())
        # Reset the timer only if it is stopped, or frequent goals would keep postponing it.
        if self._goal_timer.is_canceled():
            self._goal_timer.reset()

    def _check_goals(self) -> None:
        """Resend feedback as a keep-alive, and cancel the goals if another node has been lost."""
        if self._has_no_goals():
            self._goal_timer.cancel()
            return
        if self._agent.is_moving and (lost_node_message := self._connection.describe_lost_node()):
            self._cancel_all(ErrorCode.NOT_READY, lost_node_message)
        self._feedback.repeat_if_due()


def _goal_of(handle: ServerGoalHandle) -> Goal:
    """Convert either action's goal message to a `Goal`, copying the fields by name."""
    request = handle.request
    fields = {name: getattr(request, name) for name in request.get_fields_and_field_types()}
    return Goal(**fields, goal_id=bytes(handle.goal_id.uuid).hex())


def _error_result(handle: ServerGoalHandle, error: EdgeVlaError) -> Any:
    goal = _goal_of(handle)
    if isinstance(handle.request, RunSkill.Goal):
        result = CallResult.of_error(goal.skill, error, goal.goal_id, goal.trace)
        return messages.call_result_to_message(result)
    return result_to_message(InstructionResult.of_error(goal.instruction, error, goal.goal_id))


def main() -> None:
    os.umask(0o077)  # Make new files private to this user, including ROS's log and plug-ins' files.
    run_node(AgentNode)


if __name__ == "__main__":
    main()
