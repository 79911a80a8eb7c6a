"""What every judge of a policy is, and what it says."""

from dataclasses import dataclass
from enum import Enum
from typing import Protocol

from edge_vla_common.cancellation import CancelToken
from edge_vla_skills.policy.feedback.episode import Episode


class JudgeName(str, Enum):
    """Ours, and the four that ask a vision-language model."""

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
    """An attempt that has ended is never in progress."""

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
    """A judge's word. ``reason`` is a sentence."""

    status: Status
    reason: str
    cause: Cause | None = None


class SuccessDetector(Protocol):
    """Keeps nothing from one call to the next, so it scores a stored episode as a live one."""

    @property
    def name(self) -> JudgeName:
        """Which judge it is."""

    def assess(self, episode: Episode, cancel: CancelToken) -> Assessment:
        """SuccessDetector an attempt that runs, or one that has ended. May raise `EdgeVlaError`."""
