"""The interface of a success detector, which decides whether a policy's attempt succeeded.

Skill arguments, parameters and commands call a success detector a "judge".
"""

from dataclasses import dataclass
from enum import Enum
from typing import Protocol

from edge_vla_common.cancellation import CancelToken
from edge_vla_skills.policy.feedback.episode import Episode


class JudgeName(str, Enum):
    """The success detectors: a geometric one, and four that ask a vision-language model (VLM)."""

    GEOMETRIC = "geometric"
    LAST_FRAME = "last_frame"
    LAST_FRAME_EXAMPLES = "last_frame_examples"
    VIDEO = "video"
    VIDEO_EXAMPLES = "video_examples"

    @property
    def sees_video(self) -> bool:
        return self in (JudgeName.VIDEO, JudgeName.VIDEO_EXAMPLES)

    @property
    def needs_examples(self) -> bool:
        return self in (JudgeName.LAST_FRAME_EXAMPLES, JudgeName.VIDEO_EXAMPLES)


class Status(str, Enum):
    """The state of an attempt. A finished attempt has either succeeded or failed."""

    IN_PROGRESS = "in_progress"
    SUCCEEDED = "succeeded"
    FAILED = "failed"


class Cause(str, Enum):
    """Why an attempt failed."""

    WRONG_OBJECT = "wrong_object"
    EMPTY_GRASP = "empty_grasp"
    DROPPED = "dropped"
    BYSTANDER_MOVED = "bystander_moved"
    NO_PROGRESS = "no_progress"
    GOAL_NOT_MET = "goal_not_met"
    NOT_GROUNDED = "not_grounded"


@dataclass(frozen=True)
class Assessment:
    """A success detector's verdict. ``reason`` is a sentence for the user."""

    status: Status
    reason: str
    cause: Cause | None = None


class SuccessDetector(Protocol):
    """Assesses episodes. It is stateless, so stored and live episodes get the same verdict."""

    @property
    def name(self) -> JudgeName:
        """The name by which users select this detector."""

    def assess(self, episode: Episode, cancel: CancelToken) -> Assessment:
        """Assess a running or finished attempt. Raise `EdgeVlaError` if no verdict is possible."""
