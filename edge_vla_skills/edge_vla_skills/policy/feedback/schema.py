"""The arguments and the output of the skill ``run_policy``."""

from enum import Enum

from pydantic import BaseModel, Field

from edge_vla_agent.skills import Arguments, Output
from edge_vla_skills.policy.feedback.success_detector import Cause, JudgeName, Status


class RunPolicyArguments(Arguments):
    """The task, how success is detected, and how to recover from a failure."""

    instruction: str = Field(description="The task in plain words. Success is checked against it.")
    policy: str = Field(default="", description="A configured policy's name. Empty for the first.")
    prompt: str = Field(
        default="", description="The prompt for the first attempt. Empty for the instruction."
    )
    judge: JudgeName = Field(
        default=JudgeName.GEOMETRIC,
        description="A VLM success detector to run beside the geometric one. It can stop the "
        "policy, but cannot make the outcome done.",
    )
    stop_early: bool = Field(
        default=True, description="Stop the policy once a detector reports success or failure."
    )
    retries: int = Field(default=1, ge=0, le=10, description="Retries with the same prompt.")
    rewordings: int = Field(default=1, ge=0, le=10, description="Retries with a reworded prompt.")
    reword_first: bool = Field(
        default=True, description="Start with a reworded prompt, if one has worked better before."
    )
    fall_back: bool = Field(default=True, description="Use planned motion if the policy fails.")
    budget_s: float = Field(
        default=300.0, gt=0, le=3600, description="No attempt starts after this many seconds."
    )
    max_attempt_s: float = Field(
        default=120.0, gt=0, le=3600, description="Time limit of one attempt, in seconds."
    )
    max_chunks: int = Field(
        default=60, ge=1, le=10_000, description="Maximum action chunks in one attempt."
    )
    tidy_up: bool = Field(
        default=True, description="Put back what the gripper holds after the final failure too."
    )
    require_grounding: bool = Field(
        default=True,
        description="If false, the policy also gets instructions that the robot cannot check. "
        "Those never end as done.",
    )
    learn: bool = Field(default=True, description="Remember whether each prompt worked.")
    keep_episodes: bool = Field(
        default=False, description="Save each attempt's frames and arm states in the state folder."
    )


class Method(str, Enum):
    """How an attempt was made: the first prompt, a repeat, a reworded prompt, or planned motion."""

    POLICY = "policy"
    RETRY = "retry"
    REWORDED = "reworded"
    PLANNED = "planned"


class JudgeReport(BaseModel):
    """One verdict from one success detector."""

    judge: JudgeName
    time_s: float = Field(description="Seconds into the attempt at which the verdict applies.")
    final: bool = Field(description="Whether the verdict is on the finished attempt.")
    status: Status
    cause: Cause | None
    reason: str


class Attempt(BaseModel):
    """One attempt at the task. Its status is what the sensors showed."""

    method: Method
    prompt: str = Field(description="The text that the policy or the planner was given.")
    status: Status
    cause: Cause | None = None
    reason: str
    ended: str = Field(
        description="Why it ended: judge, settled, chunks, time, or the name of an error code."
    )
    duration_s: float
    reports: list[JudgeReport] = Field(default=[], description="Each change of a verdict.")
    episode: str = Field(default="", description="The episode's folder, if it was saved.")


class RunPolicyOutput(Output):
    """The attempts that were made. A failed call returns this too."""

    succeeded: bool
    attempts: list[Attempt]
