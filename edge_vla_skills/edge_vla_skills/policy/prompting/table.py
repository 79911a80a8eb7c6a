"""One look at the table, and what words come to on it."""

import uuid
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from edge_vla_agent.executive.models import Models
from edge_vla_agent.executive.robot import Robot
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.plan import Step, check_instruction
from edge_vla_common.types.result import Outcome, outcome_of
from edge_vla_common.types.scene import Scene
from edge_vla_skills.policy.prompting.lessons import Lesson, lesson_of


class Table:
    """Nothing here moves the arm, or has a part in the caller's conversation."""

    def __init__(self, scene: Scene, robot: Robot, models: Models, cancel: CancelToken) -> None:
        self.scene, self.robot, self.models, self.cancel = scene, robot, models, cancel

    @cached_property
    def labels(self) -> dict[int, str]:
        """What the model calls each entity."""
        namings = self.models.describe(self.scene, self.cancel).namings
        return {each.entity_id: each.label for each in namings}

    def ground(self, text: str) -> tuple[Step, ...]:
        """The steps that words ask for, or none if they get a question or a refusal."""
        try:
            check_instruction(text)
            return self.robot.ground(text, self.scene, uuid.uuid4().hex, self.cancel).steps
        except EdgeVlaError as error:
            is_declined = outcome_of(error.code) in (Outcome.QUESTION, Outcome.REFUSED)
            if is_declined or error.code is ErrorCode.BAD_MODEL_REPLY:
                return ()
            raise

    def means(self, text: str, steps: Sequence[Step]) -> bool:
        """Whether words ask for these very steps."""
        return bool(steps) and are_same(self.ground(text), steps)

    def lesson(self, prompt: str, steps: Sequence[Step], succeeded: bool) -> Lesson:
        """A prompt that does not itself ground to the steps teaches no frame and no name."""
        own = self.ground(prompt)
        return lesson_of(prompt, own if are_same(own, steps) else (), self.labels, succeeded)


def are_same(these: Sequence[Step], those: Sequence[Step]) -> bool:
    """Whether two plans do the same to the same things, whatever they call them."""

    def essence(step: Step) -> Step:
        return replace(step, object_px=(0, 0), object_name="", target_px=None, target_name="")

    return list(map(essence, these)) == list(map(essence, those))
