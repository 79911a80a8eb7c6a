"""What the loop needs of the rest of the system."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.geometry.transforms import Transform
from edge_vla_common.types.chunks import Chunk, FollowRequest, FollowState
from edge_vla_common.types.motion import (
    ArmState,
    JointTrace,
    MotionRequest,
    MotionResult,
    MotionStage,
)
from edge_vla_common.types.plan import Plan
from edge_vla_common.types.scene import DepthImage, Scene


class Steering(Protocol):
    """The arm while it follows a policy. Once control has ended that, each call raises why."""

    def state(self) -> FollowState:
        """The arm now."""

    def send(self, chunk: Chunk, scene: Scene | None) -> None:
        """Replace what is left of the last chunk, and with a scene, the obstacles."""

    def look(self, *, perceive: bool, with_depth: bool) -> tuple[Scene, DepthImage | None]:
        """A new frame, which is not recorded. Only with the arm standing can it be perceived."""


class Robot(Protocol):
    """Perception, reasoning and control. Each call blocks, and raises `EdgeVlaError` on failure."""

    def arm_state(self) -> ArmState:
        """The latest state, which is up to date after `run` has returned or raised."""

    def observe(self, cancel: CancelToken) -> Scene:
        """The table, from a frame taken after this call began."""

    def ground(
        self, instruction: str, scene: Scene, conversation_id: str, cancel: CancelToken
    ) -> Plan:
        """The steps that an instruction asks for."""

    def run(
        self, request: MotionRequest, cancel: CancelToken, on_stage: Callable[[MotionStage], None]
    ) -> MotionResult:
        """Run one skill to its end."""

    def follow(
        self, request: FollowRequest, cancel: CancelToken, on_stage: Callable[[MotionStage], None]
    ) -> AbstractContextManager[Steering]:
        """Give the arm to a policy's chunks. When the block is left, the arm brakes and stands."""


@dataclass
class Details:
    """Each hears a detail of a call before that returns or raises. Depth is sent only if heard."""

    on_depth: Callable[[DepthImage], None] | None = None
    on_replies: Callable[[Sequence[str]], None] = lambda _: None
    on_poses: Callable[[Transform | None, Transform | None], None] = lambda *_: None
    on_trace: Callable[[JointTrace], None] = lambda _: None


class Connection(Protocol):
    """The way to the other nodes, which all goals and calls share."""

    def robot(self, details: Details) -> Robot:
        """For one goal or call."""

    def begin_goal(self) -> None:
        """Have control refuse every motion until the next goal, once a stop comes after now."""

    def forget_scene(self) -> None:
        """Have perception drop the entities that it remembers."""

    def stop(self) -> str:
        """Halt the arm, and return control's acknowledgement."""
