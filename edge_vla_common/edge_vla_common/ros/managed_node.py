"""The lifecycle base of Edge-VLA's nodes."""

import secrets
from collections.abc import Callable
from typing import Any, Generic

from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter

from edge_vla_common.config.parameters import ParametersT, declarations, parse_parameters
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.ros import names, qos
from edge_vla_common.ros.calls import presence_of
from edge_vla_common.ros.goals import as_reportable
from edge_vla_common.ros.presence import discard_probes
from edge_vla_common.terminal import printable
from edge_vla_interfaces.msg import Heartbeat


class ManagedNode(LifecycleNode, Generic[ParametersT]):  # type: ignore[misc]
    """Declares a node's parameters, runs its transitions safely, and sends its heartbeat.

    A subclass overrides `load`, `start`, `halt` and `unload`, which run on the executor's thread
    and must not wait for a callback. The subclass creates its servers and action clients in
    ``__init__``, and calls `require_active` in each request.
    """

    def __init__(self, name: str, parameters_type: type[ParametersT], **options: Any) -> None:
        super().__init__(name, **options)
        self._parameters_type = parameters_type
        self._declarations = list(declarations(parameters_type()))
        for each in self._declarations:
            # Typed dynamically so that pydantic validates the values. rclpy would refuse 1 for 1.0.
            descriptor = ParameterDescriptor(
                description=each.description,
                additional_constraints=each.bounds,
                dynamic_typing=True,
            )
            self.declare_parameter(each.name, each.default, descriptor)
        self._state_label = "unconfigured"
        self._failure: EdgeVlaError | None = None
        self.add_on_set_parameters_callback(self._check_parameter_change)

        self._run_id = secrets.randbits(63)
        self._heartbeat = self.create_publisher(Heartbeat, names.HEARTBEAT_TOPIC, qos.HEARTBEAT)
        self.steady_clock = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(qos.HEARTBEAT_PERIOD_S, self.send_heartbeat, clock=self.steady_clock)

        self._presence = presence_of(self, self.get_name()).bind()

        self._change_state = self._service_change_state.callback
        self._service_change_state.callback = self._change_state_if_possible

    def load(self, parameters: ParametersT) -> None:
        """Configure: load and validate. After an exception, `unload` runs."""

    def start(self) -> None:
        """Activate: begin to work."""

    def halt(self) -> None:
        """Deactivate: stop running work, and accept no new work."""

    def unload(self) -> None:
        """Clean up: release what `load` acquired, even if `load` failed partway."""

    def waiting_for(self) -> str:
        """What the active node still lacks, such as "joint states"; empty once it is ready."""
        return ""

    def is_idle(self) -> bool:
        """Whether all goals have ended and sent their results, so that the process may exit."""
        return True

    @property
    def active(self) -> bool:
        return self._state_label == "active"

    def require_active(self) -> None:
        """Raise ``NOT_READY`` unless the node is active."""
        if not self.active:
            raise EdgeVlaError(
                ErrorCode.NOT_READY,
                f"The {self.get_name()} node is {self._state_label}. Activate it first.",
            )

    def destroy_node(self) -> None:
        self._presence.close()
        super().destroy_node()

    def send_heartbeat(self) -> None:
        discard_probes(self._presence)
        missing_input = self.waiting_for() if self.active else ""
        message = Heartbeat(
            node=self.get_name(),
            run_id=self._run_id,
            state=self._state_label,
            ready=self.active and not missing_input,
        )
        if self._failure:
            message.code, message.message = int(self._failure.code), self._failure.message
        elif missing_input:
            message.message = f"Waiting for {missing_input}."
        self._heartbeat.publish(message)

    def wind_down(self) -> None:
        """Halt before the process ends, while ROS still works."""
        if self.active:
            self.trigger_deactivate()

    def finalize(self) -> None:
        """Release everything before the process ends, unless the node is already shut down."""
        if self._state_label != "finalized":
            self.trigger_shutdown()

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        def configure() -> None:
            values = {each.name: self.get_parameter(each.name).value for each in self._declarations}
            given = {name: value for name, value in values.items() if value is not None}
            self.load(parse_parameters(self._parameters_type, given, self.get_name()))

        return self._transition(configure, "inactive", undo=self.unload)

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._transition(self.start, "active", undo=self.halt)

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._transition(self.halt, "inactive")

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._transition(self.unload, "unconfigured")

    def on_shutdown(self, state: LifecycleState) -> TransitionCallbackReturn:
        def shut_down() -> None:
            if self.active:
                self.halt()
            self.unload()

        return self._transition(shut_down, "finalized")

    def _transition(
        self, action: Callable[[], None], label: str, undo: Callable[[], None] | None = None
    ) -> TransitionCallbackReturn:
        # rclpy swallows exceptions of lifecycle callbacks, so they are caught and reported here.
        try:
            action()
        except Exception as error:
            self._failure = as_reportable(self, error)
            self.get_logger().error(printable(self._failure.message))
            if undo:
                undo()
        else:
            self._failure = None
            self._state_label = label
        self.send_heartbeat()
        if self._failure:
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS

    def _change_state_if_possible(
        self, request: ChangeState.Request, response: ChangeState.Response
    ) -> ChangeState.Response:
        # Reject an invalid transition here. rclpy would raise in the executor and kill the node.
        possible = {transition[0] for transition in self._state_machine.available_transitions}
        if not request.transition.label and request.transition.id not in possible:
            self.get_logger().warning(
                f"Transition {request.transition.id} is impossible while {self._state_label}."
            )
            response.success = False
            return response
        return self._change_state(request, response)

    def _check_parameter_change(self, changes: list[Parameter]) -> SetParametersResult:
        declared_names = {each.name for each in self._declarations}
        if self._state_label != "unconfigured" and any(
            change.name in declared_names for change in changes
        ):
            return SetParametersResult(
                successful=False,
                reason="Parameters are read on configure. Deactivate and clean up the node first.",
            )
        return SetParametersResult(successful=True)
