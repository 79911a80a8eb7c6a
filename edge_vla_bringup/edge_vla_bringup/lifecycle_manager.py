"""The lifecycle manager node: configures, activates and monitors the other nodes.

The manager is itself a lifecycle node, and the other nodes activate and deactivate with it.
On a failure, the manager halts the other nodes and exits with status 1.
"""

import contextlib
import difflib
import signal
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import ListParameters
from rclpy.task import Future

from edge_vla_bringup.options import MANAGED_NODES, ManagerParameters
from edge_vla_bringup.supervision import Beat, NodeState, StackState, Status, Supervisor
from edge_vla_common.atomic import write_atomically
from edge_vla_common.errors import ErrorCode
from edge_vla_common.ros import names, qos
from edge_vla_common.ros.calls import presence_of
from edge_vla_common.ros.managed_node import ManagedNode
from edge_vla_common.ros.spinning import run_node
from edge_vla_common.ros.stack_watch import DIED, StackWatch, polling
from edge_vla_common.terminal import printable
from edge_vla_interfaces.msg import Heartbeat

_TICK_S = 1.0


class LifecycleManager(ManagedNode[ManagerParameters]):
    """Translates between ROS and a `Supervisor`."""

    def __init__(self, **options: Any) -> None:
        self.status = Status()
        self._is_shutting_down = False
        super().__init__("lifecycle_manager", ManagerParameters, **options)
        self._now_s = 0.0
        self._clock_read_at = time.monotonic()
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.trigger_configure()
        if self._failure:
            raise SystemExit(1)

        def clients(service: type, name: str) -> dict[str, Any]:
            nodes = self._supervisor.nodes
            return {node: self.create_client(service, f"{node}/{name}") for node in nodes}

        self._change_state_clients = clients(ChangeState, "change_state")
        self._list_parameters_clients = clients(ListParameters, "list_parameters")
        self._pending_transitions: dict[str, str] = {}  # Not yet sent, by node name.
        self._run_ids: dict[str, int] = {}
        self._stack_watch = StackWatch(partial(presence_of, self), self._announce_death)
        self._polling = contextlib.ExitStack()
        if set(self._supervisor.nodes) != set(MANAGED_NODES):
            self._polling.enter_context(polling(self._stack_watch.check))
        self.create_subscription(
            Heartbeat, names.HEARTBEAT_TOPIC, self._on_heartbeat, qos.HEARTBEAT
        )
        self.create_timer(_TICK_S, self._tick, clock=self.steady_clock)
        if self._settings.autostart:
            self.trigger_activate()

    def load(self, parameters: ManagerParameters) -> None:
        if hasattr(self, "_supervisor"):
            return  # The clients cannot change while the node spins, so only the first load counts.
        self._settings = parameters
        self._supervisor = Supervisor(parameters)
        self._expected_parameters: dict[str, list[str]] = {}  # Not yet checked, by node name.
        for node, _, name in (each.partition("/") for each in parameters.expected_parameters):
            self._expected_parameters.setdefault(node, []).append(name)

    def start(self) -> None:
        self._supervisor.bring_up(self._read_clock())

    def halt(self) -> None:
        self._pending_transitions.clear()
        self._supervisor.halt()

    def wind_down(self) -> None:
        self._is_shutting_down = True
        super().wind_down()

    def is_idle(self) -> bool:
        self._advance()
        return not self._supervisor.halting

    def waiting_for(self) -> str:
        return "" if self.status.state is StackState.READY else self.status.message.rstrip(".")

    def destroy_node(self) -> None:
        self._polling.close()
        super().destroy_node()

    def _announce_death(self, node: str, event: str) -> None:
        """Publish a dead node's final heartbeat, since other machines cannot see its process."""
        if event == DIED:
            final_heartbeat = Heartbeat(node=node, run_id=self._run_ids[node], state="finalized")
            self._heartbeat.publish(final_heartbeat)

    def _read_clock(self) -> float:
        # A stall of the manager itself must not count towards the nodes' timeouts.
        read_at = time.monotonic()
        self._now_s += min(read_at - self._clock_read_at, 2 * _TICK_S)
        self._clock_read_at = read_at
        return self._now_s

    def _on_heartbeat(self, message: Heartbeat) -> None:
        if message.node in self._supervisor.nodes:
            self._run_ids[message.node] = message.run_id
            self._stack_watch.on_heartbeat(message.node, message.state)
        beat = Beat(message.state, message.ready, message.code, message.message)
        self._supervisor.on_heartbeat(message.node, beat, self._read_clock())
        self._advance()

    def _tick(self) -> None:
        self._advance()
        self._publish_diagnostics()
        if self.status.state is StackState.STARTING:
            self._write_status()  # The runner uses the file's age to detect a hung manager.

    def _advance(self) -> None:
        self._pending_transitions.update(self._supervisor.advance(self._read_clock()))
        for node, transition in list(self._pending_transitions.items()):
            if node in self._expected_parameters and transition != "deactivate":
                if self._list_parameters_clients[node].service_is_ready():
                    reply = self._list_parameters_clients[node].call_async(ListParameters.Request())
                    reply.add_done_callback(partial(self._check_parameters, node))
            elif self._change_state_clients[node].service_is_ready():
                number = getattr(Transition, f"TRANSITION_{transition.upper()}")
                request = ChangeState.Request(transition=Transition(id=number))
                self._change_state_clients[node].call_async(request)
                del self._pending_transitions[node]
        status = self._supervisor.status()
        if status != self.status and not self._is_shutting_down:
            self._report(status)

    def _check_parameters(self, node: str, reply: Future) -> None:
        """Fail if a file sets an undeclared parameter. ROS would ignore a misspelt speed limit."""
        declared = reply.result().result.names
        for name in self._expected_parameters.pop(node, ()):
            if name not in declared:
                close_matches = difflib.get_close_matches(name, declared, n=1)
                hint = (
                    f"Did you mean '{close_matches[0]}'?"
                    if close_matches
                    else "Check the parameter file."
                )
                message = f"The {node} node has no parameter '{name}'. {hint}"
                self._supervisor.fail(ErrorCode.INVALID_CONFIGURATION, message)
                self._pending_transitions.clear()
        self._advance()

    def _report(self, status: Status) -> None:
        self.status = status
        self._write_status()
        self.send_heartbeat()
        self._publish_diagnostics()
        if status.state is StackState.FAILED:
            self.get_logger().error(printable(status.message))
            self._is_shutting_down = True
            signal.raise_signal(signal.SIGTERM)  # Halts the nodes in order, then exits.
        else:
            self.get_logger().info(printable(status.message))

    def _write_status(self) -> None:
        if self._settings.status_file:
            try:
                write_atomically(Path(self._settings.status_file), self.status.model_dump_json())
            except OSError as error:
                self.get_logger().warning(f"Cannot write the status file: {error.strerror}.")

    def _publish_diagnostics(self) -> None:
        levels = {StackState.READY: DiagnosticStatus.OK, StackState.FAILED: DiagnosticStatus.ERROR}
        level = levels.get(self.status.state, DiagnosticStatus.WARN)
        stack_status = self._diagnostic_status(
            self.get_name(), level, self.status.message, self.status.state.value
        )
        nodes = map(self._diagnose, self._supervisor.nodes.values())
        array = DiagnosticArray(status=[stack_status, *nodes])
        array.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(array)

    def _diagnose(self, node: NodeState) -> DiagnosticStatus:
        level = DiagnosticStatus.OK if node.beat.ready and not node.late else DiagnosticStatus.WARN
        if node.lost:
            level = DiagnosticStatus.STALE
        elif node.beat.code:
            level = DiagnosticStatus.ERROR
        message = node.beat.message if node.beat.code else node.describe()
        return self._diagnostic_status(node.name, level, message, node.beat.state)

    def _diagnostic_status(
        self, node: str, level: bytes, message: str, state: str
    ) -> DiagnosticStatus:
        return DiagnosticStatus(
            level=level,
            name=f"{self.get_namespace().rstrip('/')}/{node}",
            message=message,
            hardware_id="edge_vla",
            values=[KeyValue(key="state", value=state)],
        )


def main() -> None:
    sys.exit(run_node(LifecycleManager).status.state is StackState.FAILED)


if __name__ == "__main__":
    main()
