"""Stores each policy's prompts and their outcomes in the agent's memory."""

from collections.abc import Sequence
from dataclasses import asdict

from pydantic import TypeAdapter, ValidationError

from edge_vla_agent.skills import SkillContext
from edge_vla_agent.wording import describe_plan
from edge_vla_common.types.plan import Step
from edge_vla_common.types.scene import Scene
from edge_vla_skills.memory import PolicyTrial
from edge_vla_skills.memory.writer import MemoryWriter
from edge_vla_skills.policy.catalog import load_policy, policy_names
from edge_vla_skills.policy.prompting.grounding import SceneGrounder
from edge_vla_skills.policy.prompting.rewording import find_rewording
from edge_vla_skills.policy.prompting.templates import PromptExample

BY_FEEDBACK, BY_CALLER = "feedback", "caller"
"""The source of an outcome: a success detector, or the caller of ``teach_prompts``."""

_EXAMPLE = TypeAdapter(PromptExample)
# For each stored key of a trial's details, the field that it holds.
_DETAILS = {"action": "action", "frame": "template", "mentions": "mentions"}


class PromptHistory:
    """The stored prompts of one policy. Creating it raises ``UNSUPPORTED`` if memory is off."""

    def __init__(self, context: SkillContext, policy: str = "") -> None:
        entries = context.parameters.policies
        load_policy(entries, policy)  # Raises for an unknown policy.
        self.policy = policy or policy_names(entries)[0]
        self._store, self._trace_id = context.shared(MemoryWriter).settled(), context.trace_id

    def examples(self) -> list[PromptExample]:
        """The latest examples, newest first."""
        return [_example_from(each) for each in self._store.trials(self.policy)]

    def add(self, example: PromptExample, steps: Sequence[Step], source: str) -> None:
        fields = asdict(example)
        self._store.add_trial(
            PolicyTrial(
                policy=self.policy,
                task=describe_plan(steps) if steps else "",
                instruction=example.prompt,
                succeeded=example.succeeded,
                source=source,
                trace_id=self._trace_id,
                details={key: fields[name] for key, name in _DETAILS.items()},
            )
        )

    def clear(self) -> None:
        self._store.forget_trials(self.policy)


def grounder_for(context: SkillContext, scene: Scene) -> SceneGrounder:
    return SceneGrounder(scene, context.robot, context.models, context.cancel)


def remember(
    context: SkillContext,
    prompt: str,
    steps: Sequence[Step],
    scene: Scene,
    succeeded: bool,
    policy: str = "",
) -> None:
    """Store an attempt's outcome, if memory is on. ``scene`` is the one before the attempt."""
    if context.parameters.memory.enabled:
        example = grounder_for(context, scene).example(prompt, steps, succeeded)
        PromptHistory(context, policy).add(example, steps, BY_FEEDBACK)


def reword(
    context: SkillContext,
    instruction: str,
    steps: Sequence[Step],
    scene: Scene,
    tried: Sequence[str] = (),
    policy: str = "",
) -> str | None:
    """A prompt for the same steps that is not among those ``tried``, or None."""
    has_memory = context.parameters.memory.enabled
    examples = PromptHistory(context, policy).examples() if has_memory else []
    return find_rewording(grounder_for(context, scene), examples, instruction, steps, tried)


def _example_from(trial: PolicyTrial) -> PromptExample:
    """Convert a trial. If its details are missing or invalid, keep its prompt and outcome."""
    details = {name: trial.details[key] for key, name in _DETAILS.items() if key in trial.details}
    try:
        return _EXAMPLE.validate_python(
            {"prompt": trial.instruction, "succeeded": trial.succeeded, **details}
        )
    except ValidationError:
        return PromptExample(prompt=trial.instruction, succeeded=trial.succeeded)
