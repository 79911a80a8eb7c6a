"""The agent node's ROS parameters.

They include ``policies``, ``programs.*``, ``memory.*`` and ``feedback.*``, which only
`edge_vla_skills` reads. One parameter file is thus valid with or without that package.
"""

from collections.abc import Callable

from pydantic import Field, PrivateAttr

from edge_vla_agent.parameters.feedback import FeedbackParameters
from edge_vla_agent.parameters.programs import ProgramParameters
from edge_vla_common.config.parameters import Parameters


class Tolerances(Parameters):
    """Thresholds for verifying from the camera that a step is done."""

    near_gap_m: float = Field(
        default=0.028, gt=0, le=0.5, description="Largest gap at which two things count as near."
    )
    edge_margin_m: float = Field(
        default=0.003,
        ge=0,
        le=0.05,
        description="Margin by which a centre must be inside or outside an outline to count.",
    )
    resting_gap_m: float = Field(
        default=0.012,
        gt=0,
        le=0.1,
        description="Largest vertical gap at which one thing counts as resting on another.",
    )
    displacement_m: float = Field(
        default=0.01, gt=0, le=0.5, description="How far a thing may shift and count as unmoved."
    )
    hand_radius_m: float = Field(
        default=0.12,
        ge=0,
        le=2,
        description="Another thing that moved this close to a grasp or release counts as pushed. "
        "After a drop, any does.",
    )


class RecordParameters(Parameters):
    """The ``records`` group: where goal records are kept, and how many."""

    enabled: bool = Field(default=True, description="Keep a record of each goal.")
    folder: str = Field(
        default="",
        description="The folder of records. Empty for ~/.local/state/edge-vla/records. "
        "EDGE_VLA_RECORDS overrides it.",
    )
    max_size_mb: float = Field(
        default=500.0, ge=1, le=1e7, description="Beyond this, the oldest records are deleted."
    )


class MemoryParameters(Parameters):
    """The ``memory`` group: the long-term memory of observations and operations."""

    enabled: bool = Field(default=True, description="Remember what is seen and done.")
    max_size_mb: float = Field(
        default=1000.0, ge=1, le=1e7, description="Beyond this, the oldest memories are deleted."
    )


class AgentParameters(Parameters):
    """All of the agent's parameters."""

    max_retries: int = Field(
        default=2, ge=0, le=20, description="How many times a failed step is retried."
    )
    max_scene_age_s: float = Field(
        default=5.0,
        gt=0,
        description="A scene older than this after grounding is observed again before any motion.",
    )
    perception_timeout_s: float = Field(
        default=60.0, gt=0, description="Longest wait for perception to answer."
    )
    reasoning_timeout_s: float = Field(
        default=600.0,
        gt=0,
        description="Longest wait for reasoning to answer. The model has a deadline of its own.",
    )
    node_silence_s: float = Field(
        default=15.0, ge=2, description="A goal fails when another node is silent for this long."
    )
    state_folder: str = Field(
        default="",
        description="Where each robot's places, programs and memory are kept. Empty for "
        "~/.local/state/edge-vla. EDGE_VLA_STATE overrides it.",
    )
    rules: str = Field(default="", description="The path of the site's rules file, as for control.")
    manual: str = Field(
        default="", description="The site's manual: a Markdown or text file, or a folder of them."
    )
    simulated: bool = Field(
        default=False,
        description="Offer the skills that load a scene. The launch sets it with the simulator.",
    )
    policies: tuple[str, ...] = Field(
        default=("reference",),
        description="The policies that callers may run: each a shipped mapping's name or a "
        "mapping file's path, optionally followed by @ws://HOST:PORT. The first is the default.",
    )
    event_sinks: tuple[str, ...] = Field(
        default=("records",),
        description="The plug-ins of edge_vla.event_sinks that receive the agent's events. The "
        "memory's sink need not be listed: it follows memory.enabled.",
    )
    tolerances: Tolerances = Tolerances()
    records: RecordParameters = RecordParameters()
    programs: ProgramParameters = ProgramParameters()
    memory: MemoryParameters = MemoryParameters()
    feedback: FeedbackParameters = FeedbackParameters()

    _read_robot_key: Callable[[], str] | None = PrivateAttr(default=None)

    @property
    def robot_key(self) -> str | None:
        """The current robot's key. Empty until the control node names it; None outside an agent."""
        return self._read_robot_key() if self._read_robot_key else None

    def follow_robot(self, read_robot_key: Callable[[], str]) -> None:
        """Set the source of `robot_key`, through which skills and sinks find the robot's folder."""
        self._read_robot_key = read_robot_key
