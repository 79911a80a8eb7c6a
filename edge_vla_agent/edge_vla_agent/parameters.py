"""The agent node's parameters."""

from pydantic import Field

from edge_vla_common.config.parameters import Parameters
from edge_vla_skills.policy.feedback.parameters import FeedbackParameters
from edge_vla_skills.programs.parameters import ProgramParameters


class Tolerances(Parameters):
    """What the camera must show before a step counts as done."""

    near_gap_m: float = Field(
        default=0.028, gt=0, le=0.5, description="Widest gap between two things that are near."
    )
    edge_margin_m: float = Field(
        default=0.003,
        ge=0,
        le=0.05,
        description="How far inside or outside an outline a centre must be for that to be certain.",
    )
    resting_gap_m: float = Field(
        default=0.012,
        gt=0,
        le=0.1,
        description="Greatest difference in height between a thing and the top that it rests on.",
    )
    displacement_m: float = Field(
        default=0.01, gt=0, le=0.5, description="How far a thing may shift and count as unmoved."
    )
    hand_radius_m: float = Field(
        default=0.12,
        ge=0,
        le=2,
        description="A bystander that moved this close to a grasp or release is blamed on the arm.",
    )


class RecordParameters(Parameters):
    """Where the record of each goal is kept."""

    enabled: bool = Field(default=True, description="Keep a record of each goal.")
    folder: str = Field(
        default="",
        description="Where. Empty for ~/.local/state/edge-vla/records. EDGE_VLA_RECORDS, if it is "
        "set, wins.",
    )
    max_size_mb: float = Field(
        default=500.0, ge=1, le=1e7, description="Beyond this, the oldest records are deleted."
    )


class MemoryParameters(Parameters):
    """The memory of things seen and of operations, in the state folder."""

    enabled: bool = Field(default=True, description="Remember what is seen and done.")
    max_size_mb: float = Field(
        default=1000.0, ge=1, le=1e7, description="Beyond this, the oldest memories are deleted."
    )


class AgentParameters(Parameters):
    """Budgets, deadlines and tolerances of the loop."""

    max_retries: int = Field(
        default=2, ge=0, le=20, description="How often a failed step is tried again."
    )
    max_scene_age_s: float = Field(
        default=5.0,
        gt=0,
        description="If grounding takes longer, the table is looked at again before the arm moves.",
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
        description="Where taught places, saved programs and memory are kept. Empty for "
        "~/.local/state/edge-vla. EDGE_VLA_STATE, if it is set, wins.",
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
        "mapping file's path, perhaps followed by @ws://HOST:PORT. The first is the default.",
    )
    tolerances: Tolerances = Tolerances()
    records: RecordParameters = RecordParameters()
    programs: ProgramParameters = ProgramParameters()
    memory: MemoryParameters = MemoryParameters()
    feedback: FeedbackParameters = FeedbackParameters()
