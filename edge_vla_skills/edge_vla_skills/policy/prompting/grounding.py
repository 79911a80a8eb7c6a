"""Uses the models on one scene, to suggest prompts and to check what a prompt asks for."""

import json
import uuid
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from edge_vla_agent.skills import SkillContext
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.plan import Step, check_instruction
from edge_vla_common.types.result import Outcome, outcome_of
from edge_vla_common.types.scene import Picture, Scene
from edge_vla_skills.errors import suppress_codes
from edge_vla_skills.policy.prompting.templates import PromptExample, parse_example

_TOKENS_PER_SUGGESTION = 32
# Suggestions are optional, so these errors only mean that there are none.
_IGNORED_ERRORS = (
    ErrorCode.UNSUPPORTED,
    ErrorCode.MODEL_UNAVAILABLE,
    ErrorCode.MODEL_TIMEOUT,
    ErrorCode.BAD_MODEL_REPLY,
)


class SceneGrounder:
    """Grounds text in a fixed scene. It neither moves the arm nor affects any conversation."""

    def __init__(self, context: SkillContext, scene: Scene) -> None:
        self.scene, self.cancel = scene, context.cancel
        self.robot, self.models = context.robot, context.models

    @cached_property
    def labels(self) -> dict[int, str]:
        """The model's label for each entity, by id."""
        entity_labels = self.models.describe(self.scene, self.cancel).entity_labels
        return {each.entity_id: each.label for each in entity_labels}

    def ground(self, text: str) -> tuple[Step, ...]:
        """The steps that a text asks for, or none if grounding asks a question or refuses."""
        try:
            check_instruction(text)
            return self.robot.ground(text, self.scene, uuid.uuid4().hex, self.cancel).steps
        except EdgeVlaError as error:
            is_declined = outcome_of(error.code) in (Outcome.QUESTION, Outcome.REFUSED)
            if is_declined or error.code is ErrorCode.BAD_MODEL_REPLY:
                return ()
            raise

    def means(self, text: str, steps: Sequence[Step]) -> bool:
        """Whether a text grounds to the same steps as these."""
        return bool(steps) and _same_steps(self.ground(text), steps)

    def example(self, prompt: str, steps: Sequence[Step], succeeded: bool) -> PromptExample:
        """Make an example. It has a template and names only if the prompt grounds to ``steps``."""
        prompt_steps = self.ground(prompt)
        return parse_example(
            prompt, prompt_steps if _same_steps(prompt_steps, steps) else (), self.labels, succeeded
        )

    def suggest(self, parts: Sequence[str | Picture], count: int) -> list[str]:
        """Ask a generative model, if there is one, for up to ``count`` unchecked instructions."""
        list_schema = {"type": "array", "items": {"type": "string"}, "maxItems": count}
        schema = {
            "type": "object",
            "properties": {"instructions": list_schema},
            "required": ["instructions"],
            "additionalProperties": False,
        }
        format_request = 'Answer with JSON alone: {"instructions": ["..."]}'
        max_tokens, reply = _TOKENS_PER_SUGGESTION * (count + 1), ""
        with suppress_codes(*_IGNORED_ERRORS):
            reply = self.models.consult([*parts, format_request], self.cancel, schema, max_tokens)
        try:  # Servers that ignore the schema may wrap the JSON in other text.
            suggestions = json.loads(reply[reply.index("{") : reply.rindex("}") + 1]).get(
                "instructions"
            )
        except (ValueError, RecursionError):
            return []
        if not isinstance(suggestions, list):
            return []
        return [" ".join(each.split()) for each in suggestions if isinstance(each, str)][:count]


def _same_steps(steps: Sequence[Step], other_steps: Sequence[Step]) -> bool:
    """Whether two plans are equal apart from the names and pixels of their entities."""

    def without_names(step: Step) -> Step:
        return replace(step, object_px=(0, 0), object_name="", target_px=None, target_name="")

    return list(map(without_names, steps)) == list(map(without_names, other_steps))
