"""The agent's event stream: typed, timestamped reports of all that the robot sees and does.

A goal or skill call emits `GoalStarted`, then events as it runs, and finally
`GoalEnded`. The events of nested and concurrent calls interleave, and ``goal_id`` tells them apart.
Events share their arrays with the running goal, so a receiver must not modify them.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from edge_vla_common.errors import ErrorCode
from edge_vla_common.geometry.transforms import Transform
from edge_vla_common.types.chunks import Chunk
from edge_vla_common.types.motion import ArmState, JointTrace, MotionRequest
from edge_vla_common.types.plan import Step
from edge_vla_common.types.result import Effects, InstructionResult, Progress
from edge_vla_common.types.scene import CameraView, DepthImage, Scene


@dataclass(frozen=True, eq=False, kw_only=True)
class Event:
    """The base of all events.

    Attributes:
        time_s: When it happened, in seconds since the Unix epoch. Sensor data also carries its own
            stamp on the ROS clock, which is the one to use for aligning frames with joint states.
        goal_id: The goal or skill call that it belongs to. Empty if it belongs to none.
    """

    time_s: float
    goal_id: str = ""

    @property
    def size_bytes(self) -> int:
        """The size of the event's images and point clouds. Queues use it to limit their memory."""
        return 0


@dataclass(frozen=True, eq=False, kw_only=True)
class GoalStarted(Event):
    """A goal or skill call has arrived. Sent before any motion, even if the goal is refused.

    Attributes:
        instruction: The user's words, or for a skill call its name and abridged arguments.
        skill: The skill that was called with ``arguments``. Empty for an instruction.
        trace_id: Shared by all goals and calls of one task.
        parent_id: The skill call that started this one, if any.
        robot: Which robot, such as ``real-ur5``. Empty until the control node reports it.
    """

    instruction: str
    skill: str = ""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    trace_id: str = ""
    parent_id: str = ""
    conversation_id: str = ""
    request_key: str = ""
    robot: str = ""
    dry_run: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class GoalProgressed(Event):
    """A goal has entered another phase, such as picking or verifying."""

    progress: Progress


@dataclass(frozen=True, eq=False, kw_only=True)
class GoalEnded(Event):
    """A goal's last event. ``node_parameters`` is by node name and then by dotted name."""

    result: InstructionResult
    node_parameters: dict[str, dict[str, Any]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, kw_only=True)
class RequestEnded(Event):
    """The base of events that report how a request to another node ended.

    Attributes:
        duration_s: How long before ``time_s`` the request was sent.
        code: ``OK``, or the error that ``message`` explains.
        arm: The arm's state at the end, if the control node could sense it.
    """

    duration_s: float = 0.0
    code: ErrorCode = ErrorCode.OK
    message: str = ""
    arm: ArmState | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class SceneObserved(RequestEnded):
    """The perception node's reply to a goal's request to observe the scene.

    Attributes:
        scene: With each camera's image. None if the request failed.
        depth_m: The main camera's depth, if the goal may move and some sink wants depth.
    """

    scene: Scene | None = None
    depth_m: DepthImage | None = None

    @property
    def size_bytes(self) -> int:
        views, entities = (self.scene.views, self.scene.entities) if self.scene else ((), ())
        arrays: list[Any] = [self.depth_m, *(view.image for view in views)]
        for entity in entities:
            arrays += [entity.picture, entity.mask.inside, entity.points_m]
        return sum(each.nbytes for each in arrays if each is not None)


@dataclass(frozen=True, eq=False, kw_only=True)
class SceneUpdated(Event):
    """Perception has published a scene on its topic, as it also does between goals.

    Attributes:
        decode: Returns the scene. Decoding is deferred because most of these scenes go unread.
        encoded_bytes: The size of the undecoded message.
        arm: The arm's state at that moment, if the control node had reported one.
    """

    decode: Callable[[], Scene]
    encoded_bytes: int = 0
    arm: ArmState | None = None

    @property
    def size_bytes(self) -> int:
        return self.encoded_bytes


@dataclass(frozen=True, eq=False, kw_only=True)
class FrameCaptured(Event):
    """One camera's frame during a motion, taken for a policy at ``stamp_s`` on the ROS clock."""

    stamp_s: float
    view: CameraView
    depth_m: DepthImage | None = None

    @property
    def size_bytes(self) -> int:
        return sum(each.nbytes for each in (self.view.image, self.depth_m) if each is not None)


@dataclass(frozen=True, eq=False, kw_only=True)
class PlanGrounded(RequestEnded):
    """An attempt to turn the instruction into steps.

    Attributes:
        scene: What the model was shown: the latest observation, plus any held object.
        steps: The plan. Empty if the attempt failed.
        model_replies: The raw replies of a generative model, even if they could not be used.
        findings: For each phrase, lines with each entity's scores and what ruled it out.
    """

    scene: Scene
    steps: tuple[Step, ...] = ()
    model_replies: tuple[str, ...] = ()
    findings: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class MotionStarted(Event):
    """A motion is about to be requested. A policy's motion has a `FollowRequest`.

    Attributes:
        effects: The effects so far of this goal and of each enclosing skill call, keyed by goal
            id, innermost first. Empty if the motion is only a dry run.
    """

    request: MotionRequest
    effects: Mapping[str, Effects] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, kw_only=True)
class PolicyActed(Event):
    """A policy's next actions, as joint targets and grips, are about to be executed."""

    chunk: Chunk


@dataclass(frozen=True, eq=False, kw_only=True)
class JointsMeasured(Event):
    """The measured joint states of the goal's current motion. Sent before `MotionEnded`."""

    trace: JointTrace


@dataclass(frozen=True, eq=False, kw_only=True)
class MotionEnded(RequestEnded):
    """The outcome of the goal's latest `MotionStarted`.

    Attributes:
        planned_tool_to_base: The tool pose planned for the grasp or release, if there was one.
        reached_tool_to_base: The tool pose that the joint states showed at that point.
        planning_s: The part of ``duration_s`` that the control node spent planning.
    """

    planned_tool_to_base: Transform | None = None
    reached_tool_to_base: Transform | None = None
    planning_s: float = 0.0


@dataclass(frozen=True, eq=False, kw_only=True)
class EventsDropped(Event):
    """This sink fell too far behind, and events were dropped here. They may belong to any goal."""
