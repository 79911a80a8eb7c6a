"""The interfaces through which goals and skills use the other nodes and the agent, without ROS."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias, TypeVar

from edge_vla_agent.parameters import AgentParameters
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.geometry.transforms import Transform
from edge_vla_common.types.chunks import Chunk, FollowRequest, FollowState
from edge_vla_common.types.embodiment import BodyFeatures
from edge_vla_common.types.motion import (
    ArmState,
    JointTrace,
    MotionRequest,
    MotionResult,
    MotionStage,
)
from edge_vla_common.types.plan import Plan, Step
from edge_vla_common.types.queries import Answer, Embeddings
from edge_vla_common.types.request import Request
from edge_vla_common.types.result import Effects
from edge_vla_common.types.scene import DepthImage, Picture, Scene

SharedT = TypeVar("SharedT")
OnStage: TypeAlias = Callable[[MotionStage], None]
"""Receives each stage that a motion enters, such as planning or gripping."""


class Steering(Protocol):
    """Drives the arm with a policy's actions. Once the control node aborts, every call raises."""

    def state(self) -> FollowState:
        """The arm's current state, and how much of the last action chunk remains."""

    def send(self, chunk: Chunk, scene: Scene | None) -> None:
        """Replace the rest of the last action chunk. A ``scene`` also replaces the obstacles."""

    def look(self, *, perceive: bool, with_depth: bool) -> tuple[Scene, DepthImage | None]:
        """Capture a frame. ``perceive`` also finds its entities, and needs the arm to be still."""


class Robot(Protocol):
    """Perception, reasoning and control. Each call blocks, and raises `EdgeVlaError` on failure."""

    def arm_state(self) -> ArmState:
        """The arm's latest state. Check ``is_current`` before reporting or storing it."""

    def observe(self, cancel: CancelToken) -> Scene:
        """The scene, from a frame captured after this call began."""

    def ground(
        self, instruction: str, scene: Scene, conversation_id: str, cancel: CancelToken
    ) -> Plan:
        """Turn an instruction into steps that refer to the scene's entities."""

    def run(self, request: MotionRequest, cancel: CancelToken, on_stage: OnStage) -> MotionResult:
        """Run one motion primitive to its end."""

    def follow(
        self, request: FollowRequest, cancel: CancelToken, on_stage: OnStage
    ) -> AbstractContextManager[Steering]:
        """Let a policy drive the arm inside a ``with`` block. On exit, the arm brakes to a halt."""


@dataclass
class RequestDetails:
    """Extra results of a `Robot`'s latest requests. They are filled in even if a request fails.

    Attributes:
        wants_depth: Set by the caller. Without it, observations are requested without depth.
        tool_poses: The planned and the reached tool pose of a grasp or release, in the base frame.
    """

    wants_depth: bool = False
    depth_m: DepthImage | None = None
    model_replies: tuple[str, ...] = ()
    findings: tuple[str, ...] = ()
    tool_poses: tuple[Transform | None, Transform | None] = (None, None)
    joint_trace: JointTrace | None = None


class Connection(Protocol):
    """The link to the other nodes, shared by all goals and skill calls."""

    def robot(self, details: RequestDetails) -> Robot:
        """A robot for one goal or call, which leaves each request's extra data in ``details``."""

    def body_features(self) -> BodyFeatures | None:
        """The capabilities that the control node has announced, or None until it has."""

    def begin_goal(self) -> None:
        """Mark a goal's start. After any later stop, the goal's motions are refused."""

    def forget_scene(self) -> None:
        """Make perception drop the entities that it tracks."""

    def stop(self) -> str:
        """Halt the arm, and return the control node's acknowledgement."""


class Models(Protocol):
    """Model queries other than grounding. Each blocks, and raises `EdgeVlaError` on failure."""

    def read(self, words: str, cancel: CancelToken) -> Request:
        """The interpreter's reading of a yes, of "put it back" or of a question about the past."""

    def describe(self, scene: Scene, cancel: CancelToken) -> Answer:
        """Label every entity in the scene."""

    def find(self, description: str, scene: Scene, cancel: CancelToken) -> Answer:
        """The entities that fit a description, which may be none."""

    def answer(
        self, question: str, scene: Scene, cancel: CancelToken, conversation_id: str = ""
    ) -> Answer:
        """Answer a question about the scene, and list the entities that the answer is about."""

    def embed(
        self, texts: Sequence[str], pictures: Sequence[Picture], cancel: CancelToken
    ) -> Embeddings:
        """Embed texts, and RGB or RGBA pictures, as unit vectors in one space."""

    def consult(
        self,
        parts: Sequence[str | Picture],
        cancel: CancelToken,
        schema: Mapping[str, Any] | None = None,
        max_tokens: int = 64,
    ) -> str:
        """Prompt the generative model with text and RGB pictures, or raise ``UNSUPPORTED``."""


class EffectCounter(Protocol):
    """Counts what a call moves, touches and drops. Motions and nested goals are added for you."""

    @property
    def effects(self) -> Effects:
        """The moved and touched objects, and the number of drops, so far."""

    def note_done(self, step: Step) -> None:
        """Account for a step that the sensors confirm."""

    def note_moved(self, entity_id: int) -> None:
        """Count an entity as moved at the user's request."""

    def note_policy(
        self,
        gripped: Sequence[int],
        dropped: Sequence[int],
        new_ids: Mapping[int, int],
        drops_before: int,
    ) -> None:
        """Account for a policy's attempt, given the drop count when it began."""


class AgentServices(Protocol):
    """The parts of the agent that outlive any single goal."""

    parameters: AgentParameters
    models: Models

    def shared(self, factory: Callable[[AgentParameters], SharedT]) -> SharedT:
        """The agent-wide instance that ``factory`` makes, created on first use.

        If the instance has a ``close`` method, the agent calls that when it is cleaned up.
        """

    def stack_parameters(self) -> dict[str, dict[str, Any]]:
        """The last known parameters of every node, by node name and then by dotted name."""
