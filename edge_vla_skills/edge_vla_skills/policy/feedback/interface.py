"""The arguments and the output of the skill ``run_policy``."""

from enum import Enum

from pydantic import BaseModel, Field

from edge_vla_agent.skills import Arguments, Output
from edge_vla_skills.policy.feedback.success_detector import Cause, JudgeName, Status


class RunPolicyArguments(Arguments):
    """What to do, who judges it, and what may be tried when it fails."""

    instruction: str = Field(description="What to do, in plain words. The result is held to this.")
    policy: str = Field(default="", description="One of the agent's policies. Empty for the first.")
    prompt: str = Field(
        default="", description="The policy's first words, if they are not the instruction."
    )
    judge: JudgeName = Field(
        default=JudgeName.GEOMETRIC,
        description="A VLM judge that reports beside the geometric one. It can stop the policy, "
        "but not make the outcome done.",
    )
    stop_early: bool = Field(
        default=True, description="Stop the policy once a judge says succeeded or failed."
    )
    retries: int = Field(default=1, ge=0, le=10, description="Further tries with the same words.")
    rewordings: int = Field(default=1, ge=0, le=10, description="Further tries with other words.")
    reword_first: bool = Field(
        default=True, description="Begin with other words, if such have worked better before."
    )
    fall_back: bool = Field(default=True, description="Last of all, do it by planned motion.")
    budget_s: float = Field(
        default=300.0, gt=0, le=3600, description="No attempt begins later than this."
    )
    max_attempt_s: float = Field(
        default=120.0, gt=0, le=3600, description="Longest that the policy runs in one attempt."
    )
    max_chunks: int = Field(
        default=60, ge=1, le=10_000, description="Most chunks of actions in one attempt."
    )
    tidy_up: bool = Field(
        default=True, description="After the last failure too, put back what the hand holds."
    )
    require_grounding: bool = Field(
        default=True,
        description="If false, the policy also gets instructions that the robot cannot check. "
        "Those never end as done.",
    )
    learn: bool = Field(default=True, description="Remember which words worked, and which did not.")
    keep_episodes: bool = Field(
        default=False, description="Save each attempt's frames and arm states in the state folder."
    )


class Method(str, Enum):
    """The policy's first try, the same words again, other words, or planned motion."""

    POLICY = "policy"
    RETRY = "retry"
    REWORDED = "reworded"
    PLANNED = "planned"


class JudgeReport(BaseModel):
    """One word of one judge."""

    judge: JudgeName
    time_s: float = Field(description="How far into the attempt it had seen.")
    final: bool = Field(description="Whether it judged the attempt after its end.")
    status: Status
    cause: Cause | None
    reason: str


class Attempt(BaseModel):
    """One try. Its status is what the sensors showed."""

    method: Method
    prompt: str = Field(description="The words that it was given.")
    status: Status
    cause: Cause | None = None
    reason: str
    ended: str = Field(
        description="judge, settled, chunks, time, or the name of the code that it ended with."
    )
    duration_s: float
    reports: list[JudgeReport] = Field(default=[], description="Each change of a judge's mind.")
    episode: str = Field(default="", description="Its folder, if it was kept.")


class RunPolicyOutput(Output):
    """It comes with a failure too."""

    succeeded: bool
    attempts: list[Attempt]
