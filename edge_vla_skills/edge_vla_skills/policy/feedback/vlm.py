"""Success detectors that ask a vision-language model (VLM), after Goetting's "VLA as Tools".

The four variants show the model either the last frame or a video, with or without examples.
"""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from PIL import Image

from edge_vla_agent.parameters.feedback import FeedbackParameters
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.types.scene import Picture
from edge_vla_skills.policy.feedback.episode import Episode
from edge_vla_skills.policy.feedback.success_detector import Assessment, Cause, JudgeName, Status

Consult: TypeAlias = Callable[[Sequence[str | Picture], CancelToken], str]
"""Sends a sequence of texts and pictures to a model, and returns its reply."""

_CONTEXT_PROMPT = "A camera looks down on a table, where a robot arm is given a task."
_FINAL_QUESTION = "Did the robot complete the task? Answer yes or no."
_IN_PROGRESS_QUESTION = (
    "The robot may still be at work. Has it completed the task? Answer yes if it has, failed if "
    "it has gone wrong, or no if it is still at work."
)
_ANSWER = re.compile(r"[\W_]*(?:answer[\W_]+)?(yes|no|failed)\b", re.IGNORECASE)
_MAX_QUOTED_CHARACTERS = 200


@dataclass(frozen=True, eq=False)
class Example:
    """A finished episode and its ground-truth outcome, for few-shot prompting."""

    episode: Episode
    success: bool


class VlmSuccessDetector:
    """Implements `SuccessDetector`. It ignores ``examples`` unless its variant needs them."""

    def __init__(
        self,
        name: JudgeName,
        consult: Consult,
        parameters: FeedbackParameters,
        examples: Sequence[Example] = (),
    ) -> None:
        if name.needs_examples and not examples:
            raise InputError(f"The judge '{name.value}' needs examples, and was given none.")
        self.name = name
        self._consult = consult
        self._parameters = parameters
        self._preamble: list[str | Picture] = [_CONTEXT_PROMPT]
        for example in examples if name.needs_examples else ():
            answer = "yes" if example.success else "no"
            self._preamble += [
                "Example.",
                *self._episode_parts(example.episode),
                f"{_FINAL_QUESTION} {answer}",
            ]
        if name.needs_examples:
            self._preamble.append("Now a new attempt.")

    def assess(self, episode: Episode, cancel: CancelToken) -> Assessment:
        if not (episode.after or episode.frames):
            return Assessment(Status.IN_PROGRESS, "There is no frame yet.")
        question = _FINAL_QUESTION if episode.after else _IN_PROGRESS_QUESTION
        reply = self._consult([*self._preamble, *self._episode_parts(episode), question], cancel)
        excerpt = json.dumps(reply.strip()[:_MAX_QUOTED_CHARACTERS], ensure_ascii=False)
        answer = _ANSWER.match(reply)
        if answer is None:
            raise EdgeVlaError(
                ErrorCode.BAD_MODEL_REPLY, f"The model answered {excerpt}, and not yes or no."
            )
        word, reason = answer[1].lower(), f"The model answered {excerpt}."
        if word == "yes":
            return Assessment(Status.SUCCEEDED, reason)
        if word == "no" and not episode.after:
            return Assessment(Status.IN_PROGRESS, reason)
        return Assessment(Status.FAILED, reason, Cause.GOAL_NOT_MET)

    def _episode_parts(self, episode: Episode) -> list[str | Picture]:
        """The part of a request that presents one episode: its task, then its frames."""
        final_image = episode.after.scene.image if episode.after else None
        images = (episode.before.image, *episode.frames, final_image)
        frames = [each for each in images if each is not None]
        if not frames:
            raise InputError("The episode has no camera image for a model to judge.")
        if self.name.sees_video:
            count = min(self._parameters.video_frames, len(frames))
            frames = [frames[round(each)] for each in np.linspace(0, len(frames) - 1, count)]
            caption = "The frames of its video, in order:"
        else:
            frames, caption = frames[-1:], "The last frame:"
        # As a JSON string, an instruction cannot be mistaken for a part of the question.
        task = json.dumps(episode.instruction, ensure_ascii=False)
        width_px = self._parameters.frame_width_px
        return [f"The task: {task}. {caption}", *(_shrink(each, width_px) for each in frames)]


def _shrink(frame: Picture, width_px: int) -> Picture:
    image = Image.fromarray(frame)
    image.thumbnail((width_px, image.height), Image.Resampling.LANCZOS)
    return np.asarray(image)
