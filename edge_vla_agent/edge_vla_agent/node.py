"""The agent node: serves ``ExecuteInstruction``."""

import os
import time
from typing import Any

from rclpy.action.server import ServerGoalHandle
from rclpy.duration import Duration
from std_msgs.msg import Bool
from visualization_msgs.msg import MarkerArray

from edge_vla_agent.admission import Admission
from edge_vla_agent.goal import Goal
from edge_vla_agent.hand import HandMemory
from edge_vla_agent.loop import GoalRun
from edge_vla_agent.markers import goal_markers
from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.peer_parameters import PeerParameters
from edge_vla_agent.records.recording import RecordingRobot
from edge_vla_agent.records.store import RecordStore
from edge_vla_agent.records.writer import RecordWriter
from edge_vla_agent.ros_robot import RosRobot
from edge_vla_common import names
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.parameters import flatten
from edge_vla_common.result import InstructionResult, Outcome, Progress
from edge_vla_common.ros import qos
from edge_vla_common.ros.conversions import result_to_message
from edge_vla_common.ros.goals import GoalServer, as_reportable
from edge_vla_common.ros.managed_node import ManagedNode
from edge_vla_common.ros.spinning import run_node
from edge_vla_common.ros.threads import on_executor
from edge_vla_interfaces.action import ExecuteInstruction

_WATCH_PERIOD_S = 0.15
_FEEDBACK_PERIOD_S = 0.8
_HALTED = "The arm was stopped, on request or by the robot's own safety system."


class AgentNode(ManagedNode[AgentParameters]):
    """Translates between the action and `GoalRun`."""

    def __init__(self, **options: Any) -> None:
        super().__init__(names.AGENT_NODE, AgentParameters, **options)
        self._admission = Admission()
        self._hand = HandMemory()
        self._run: GoalRun | None = None
        # The running goal's handle, and those of goals that repeat its request key.
        self._followers: list[ServerGoalHandle] = []
        self._robot = RosRobot(
            self, on_stop=lambda: self._server.cancel_all(ErrorCode.STOPPED, _HALTED)
        )
        self._records: RecordWriter | None = None
        self._peer_parameters = PeerParameters(self)
        self._motion_done = self.create_publisher(Bool, names.MOTION_DONE_TOPIC, 10)
        self._markers = self.create_publisher(MarkerArray, names.GOAL_MARKERS_TOPIC, qos.LATEST)
        self._server: GoalServer = GoalServer(
            self, ExecuteInstruction, names.EXECUTE_INSTRUCTION_ACTION, self._serve, _describe_error
        )
        self._reported_at = 0.0
        self._watch = self.create_timer(_WATCH_PERIOD_S, self._watch_goal, clock=self.steady_clock)

    def load(self, parameters: AgentParameters) -> None:
        self._robot.parameters = parameters
        self._records = None
        if (records := parameters.records).enabled:
            store = RecordStore(os.environ.get(names.RECORDS_VARIABLE) or records.folder)
            cap_bytes = round(records.max_size_mb * 1e6)
            self._records = RecordWriter(store, cap_bytes, self.get_logger().warning)
            self.get_logger().info(f"Records of goals: {store.folder}")

    def halt(self) -> None:
        self._server.cancel_all(ErrorCode.STOPPED, "Stopped, because the agent was deactivated.")

    def waiting_for(self) -> str:
        return ", ".join(f"the {peer} node" for peer in self._robot.lacking())

    def is_idle(self) -> bool:
        return self._server.idle and (not self._records or self._records.wait_until_idle(0))

    def _serve(self, handle: ServerGoalHandle, cancel: CancelToken) -> ExecuteInstruction.Result:
        self.require_active()
        goal = _goal_of(handle)
        recording = RecordingRobot(self._robot, goal)
        self._followers.append(handle)
        try:
            result = self._admission.run(goal, lambda: self._execute(recording, cancel), cancel)
        except Exception as error:
            result = InstructionResult.of_error(
                goal.instruction, as_reportable(self, error), goal.goal_id
            )
        finally:
            self._followers.remove(handle)
        # A repeated request key gets the result of an earlier goal, which has its record.
        if result.goal_id == goal.goal_id:
            self._keep_record(recording, result)
        return result_to_message(result)

    def _keep_record(self, recording: RecordingRobot, result: InstructionResult) -> None:
        if records := self._records:
            own = {names.AGENT_NODE: flatten(self._robot.parameters.model_dump(mode="json"))}
            try:
                records.submit(recording.draft(result, own | self._peer_parameters.values()))
            except Exception as error:  # The caller must still hear what the arm did.
                self.get_logger().warning(f"Goal {result.goal_id[:8]} has no record: {error!r}")

    def _execute(self, recording: RecordingRobot, cancel: CancelToken) -> InstructionResult:
        goal = recording.goal
        self.get_logger().info(f"Goal {goal.goal_id[:8]}: {goal.instruction!r:.200}")
        self._robot.begin_goal()
        self._robot.on_depth = recording.hear_depth if self._records else None
        self._robot.on_replies = recording.hear_replies
        self._robot.on_poses = recording.hear_poses
        self._robot.on_trace = recording.hear_trace
        on_executor(self, self._learn_parameters)
        on_executor(self, self._watch.reset)
        done = False
        self._run = run = GoalRun(
            goal,
            recording,
            self._hand,
            self._robot.parameters,
            cancel,
            self._report,
            lambda steps, scene: self._markers.publish(goal_markers(steps, scene)),
        )
        try:
            result = run.execute()
            done = result.outcome is Outcome.DONE
        finally:
            self._run = None
            if not goal.dry_run:
                self._motion_done.publish(Bool(data=done))
        self.get_logger().info(f"Goal {goal.goal_id[:8]} {result.outcome.value}: {result.message}")
        return result

    def _report(self, progress: Progress) -> None:
        feedback = ExecuteInstruction.Feedback(
            phase=progress.phase.value,
            step=progress.step,
            step_count=progress.step_count,
            retries=progress.retries,
            elapsed=Duration(seconds=progress.elapsed_s).to_msg(),
        )
        followers, self._reported_at = list(self._followers), time.monotonic()
        on_executor(self, lambda: [each.publish_feedback(feedback) for each in followers])

    def _learn_parameters(self) -> None:
        if self._records:
            self._peer_parameters.refresh(self._robot.lacking())

    def _watch_goal(self) -> None:
        """Show clients that the goal is alive, and end it if a node that it needs is not."""
        if run := self._run:
            if loss := self._robot.loss():
                self._server.cancel_all(ErrorCode.NOT_READY, loss)
            if time.monotonic() - self._reported_at > _FEEDBACK_PERIOD_S:
                self._report(run.progress)
        elif self._server.idle:
            self._watch.cancel()


def _goal_of(handle: ServerGoalHandle) -> Goal:
    request = handle.request
    return Goal(
        instruction=request.instruction,
        dry_run=request.dry_run,
        conversation_id=request.conversation_id,
        request_key=request.request_key,
        goal_id=bytes(handle.goal_id.uuid).hex(),
    )


def _describe_error(handle: ServerGoalHandle, error: EdgeVlaError) -> ExecuteInstruction.Result:
    goal = _goal_of(handle)
    return result_to_message(InstructionResult.of_error(goal.instruction, error, goal.goal_id))


def main() -> None:
    run_node(AgentNode)


if __name__ == "__main__":
    main()
