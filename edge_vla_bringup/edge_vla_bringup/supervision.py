"""The lifecycle manager's logic, without ROS: which transitions to request, and the stack's status.

A node's state is taken only from its heartbeats. If a request or its reply is lost, the request is
repeated.
"""

import math
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from pydantic import BaseModel

from edge_vla_bringup.options import ManagerParameters
from edge_vla_common.errors import ErrorCode, known_code
from edge_vla_common.ros import names

_RETRY_REQUEST_S = 3.0  # Repeat a transition request that has had no effect for this long.
_DEACTIVATE_TIMEOUT_S = 1.0  # Halting moves on to the next node after this long.
_SHOW_ADVICE_AFTER_S = 30.0  # Advice about a missing input is hidden for this long at start-up.
_NOT_READY_GRACE_S = 5.0  # A shorter gap in a node's inputs does not degrade the stack.
_LATE_HEARTBEAT_S = 3.0  # After this silence a node is shown as late, but is not yet lost.


class StackState(str, Enum):
    """The state of the whole stack. ``PAUSED`` means that a user has deactivated a node."""

    STARTING = "starting"
    READY = "ready"
    PAUSED = "paused"
    DEGRADED = "degraded"
    FAILED = "failed"


class Status(BaseModel):
    """The stack as a whole. ``lost`` names the nodes whose heartbeats have stopped."""

    format: int = 1
    state: StackState = StackState.STARTING
    code: ErrorCode = ErrorCode.OK
    message: str = "Starting the nodes."
    lost: tuple[str, ...] = ()

    @classmethod
    def read(cls, path: Path) -> "Status | None":
        try:
            return cls.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return None


@dataclass(frozen=True)
class Beat:
    """The content of a heartbeat. ``state`` is empty before the node's first heartbeat."""

    state: str = ""
    ready: bool = False
    code: int = 0
    message: str = ""


@dataclass
class NodeState:
    """What the manager knows of one node. Times are on the manager's clock."""

    name: str
    beat: Beat = Beat()
    last_heartbeat_s: float = 0.0
    changed_s: float = 0.0  # When its lifecycle state last changed.
    ready_s: float = -math.inf  # When it last reported that it is ready.
    requested_s: float | None = None  # When its pending transition was requested.
    starting: bool = False  # Whether the manager is bringing it up.
    late: bool = False
    lost: bool = False

    @property
    def working(self) -> bool:
        """Whether the node is ready, ignoring a brief gap in its inputs."""
        lapse_s = self.last_heartbeat_s - self.ready_s
        return (
            self.beat.state == "active"
            and not (self.lost or self.starting)
            and lapse_s < _NOT_READY_GRACE_S
        )

    def describe(self) -> str:
        if self.lost or self.late:
            return "silent"
        if self.beat.state == "active":
            missing_input = self.beat.message.removeprefix("Waiting for ").rstrip(".")
            return "ready" if self.beat.ready else f"waiting for {missing_input}"
        if not self.beat.state or (self.starting and self.beat.state == "unconfigured"):
            return "loading"
        return self.beat.state

    def summarize(self) -> str:
        """One status line. Early in start-up, it omits the node's advice about a missing input."""
        is_early = self.starting and self.last_heartbeat_s - self.changed_s < _SHOW_ADVICE_AFTER_S
        return f"{self.name}: {self.describe().partition(': ')[0] if is_early else self.describe()}"


class Supervisor:
    """Configures nodes together, activates them in order, halts them in reverse, and watches them.

    Times are seconds since the manager started.
    """

    def __init__(self, parameters: ManagerParameters) -> None:
        self._limits = parameters
        self.nodes = {name: NodeState(name) for name in parameters.node_names}
        self._bringing_up = False
        self._has_been_ready = False
        self._halt_queue: list[NodeState] = []
        self._halt_deadline_s: float | None = None
        self._failure: tuple[ErrorCode, str] | None = None

    def bring_up(self, now_s: float) -> None:
        self._bringing_up, self._halt_queue = True, []
        for node in self.nodes.values():
            node.starting, node.requested_s, node.changed_s = True, None, now_s

    def halt(self) -> None:
        self._bringing_up, self._halt_deadline_s = False, None
        self._halt_queue = list(reversed(self.nodes.values()))
        for node in self._halt_queue:
            node.starting = False

    @property
    def halting(self) -> bool:
        return bool(self._halt_queue)

    def fail(self, code: ErrorCode, message: str) -> None:
        self._failure = self._failure or (code, message)

    def on_heartbeat(self, name: str, beat: Beat, now_s: float) -> None:
        if name.startswith(names.CALIBRATION_NODE_PREFIX):
            # Perception may not be ready until calibration ends, so suspend the ready timeout.
            for each in self.nodes.values():
                if each.beat.state == "active":
                    each.changed_s = now_s
        node = self.nodes.get(name)
        if node is None:
            return
        previous_state = node.beat.state
        if beat.state != previous_state:
            # A clean-up would pass through "inactive", so the node must have respawned.
            if beat.state == "unconfigured" and previous_state in ("active", "finalized"):
                node.starting = self._bringing_up
            elif previous_state == "active" and beat.state == "inactive":
                node.starting = False
            node.changed_s, node.requested_s = now_s, None
        elif beat.code and node.starting and node.requested_s is not None:
            # An error code from before the request may belong to an earlier attempt.
            is_new = not node.beat.code or now_s > node.requested_s + _RETRY_REQUEST_S
            if is_new:
                self.fail(known_code(beat.code), f"The {name} node could not start. {beat.message}")
        node.beat, node.last_heartbeat_s, node.late, node.lost = beat, now_s, False, False
        if beat.ready:
            node.starting, node.ready_s = False, now_s

    def advance(self, now_s: float) -> list[tuple[str, str]]:
        """Check the deadlines, and return the transitions to request, as (node, transition)."""
        if self._halt_queue:
            return self._next_halt(now_s)
        requests = []
        earlier_are_active = True
        for node in self.nodes.values():
            self._check_deadlines(node, now_s)
            transition = {"unconfigured": "configure", "inactive": "activate"}.get(node.beat.state)
            may_proceed = transition == "configure" or earlier_are_active
            # Heartbeats pause during a transition. If they continue, the request was lost.
            requested_s = node.requested_s
            is_request_due = (
                requested_s is None or node.last_heartbeat_s > requested_s + _RETRY_REQUEST_S
            )
            if (
                node.starting
                and transition
                and may_proceed
                and is_request_due
                and not self._failure
            ):
                node.requested_s = now_s
                requests.append((node.name, transition))
            if node.starting and node.beat.state != "active":
                earlier_are_active = False
        return requests

    def status(self) -> Status:
        lost = tuple(node.name for node in self.nodes.values() if node.lost)
        if self._failure:
            code, message = self._failure
            return Status(state=StackState.FAILED, code=code, message=message, lost=lost)
        not_working = [node for node in self.nodes.values() if not node.working]
        if not not_working:
            self._has_been_ready = True
            return Status(state=StackState.READY, message="Ready.")
        stopped_states = ("unconfigured", "inactive")
        if all(node.beat.state in stopped_states and not node.starting for node in not_working):
            state = StackState.PAUSED
        else:
            state = StackState.DEGRADED if self._has_been_ready else StackState.STARTING
        blocking_nodes = [
            node for node in not_working if not (node.starting and node.beat.state == "inactive")
        ]
        message = "; ".join(node.summarize() for node in blocking_nodes) or "Activating."
        return Status(state=state, message=message, lost=lost)

    def _next_halt(self, now_s: float) -> list[tuple[str, str]]:
        while self._halt_queue:
            node = self._halt_queue[0]
            if node.beat.state == "active" and not node.lost:
                if self._halt_deadline_s is None:
                    self._halt_deadline_s = now_s + _DEACTIVATE_TIMEOUT_S
                    return [(node.name, "deactivate")]
                if now_s < self._halt_deadline_s:
                    break
            self._halt_queue.pop(0)
            self._halt_deadline_s = None
        return []

    def _check_deadlines(self, node: NodeState, now_s: float) -> None:
        limits, state = self._limits, node.beat.state
        silence_s, waited_s = now_s - node.last_heartbeat_s, now_s - node.changed_s

        def fail_overdue(problem: str, limit: str, code: ErrorCode = ErrorCode.TIMEOUT) -> None:
            self.fail(
                code,
                f"The {node.name} node {problem} after {getattr(limits, limit):g} s. "
                f"If it only needs longer, raise the lifecycle manager's {limit}.",
            )

        if not state:
            if silence_s > limits.start_timeout_s:
                fail_overdue("has not been heard from", "start_timeout_s")
        elif state in ("active", "finalized"):
            node.late = silence_s > _LATE_HEARTBEAT_S
            node.lost = silence_s > limits.heartbeat_timeout_s
            if silence_s > limits.heartbeat_timeout_s + limits.respawn_timeout_s:
                fail_overdue("has died or hangs: it is silent", "heartbeat_timeout_s")
            elif node.starting and state == "active" and waited_s > limits.ready_timeout_s:
                fail_overdue(f"is still {node.describe()}", "ready_timeout_s", ErrorCode.NOT_READY)
        elif (silence_s if node.requested_s is None else waited_s) > limits.configure_timeout_s:
            fail_overdue(f"is still {node.describe()}", "configure_timeout_s")
