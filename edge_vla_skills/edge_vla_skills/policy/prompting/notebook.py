"""A policy's lessons in the agent's memory, and the two calls that a skill needs."""

from collections.abc import Sequence
from dataclasses import asdict

from pydantic import TypeAdapter, ValidationError

from edge_vla_agent.executive.wording import describe_plan
from edge_vla_agent.skills import SkillContext
from edge_vla_common.types.plan import Step
from edge_vla_common.types.scene import Scene
from edge_vla_skills.memory import PolicyTrial
from edge_vla_skills.memory.writer import MemoryWriter
from edge_vla_skills.policy.catalog import load_policy, policy_names
from edge_vla_skills.policy.prompting.lessons import Lesson
from edge_vla_skills.policy.prompting.rewording import find_rewording
from edge_vla_skills.policy.prompting.table import Table

BY_FEEDBACK, BY_CALLER = "feedback", "caller"
"""Who said whether an attempt worked."""

_LESSON = TypeAdapter(Lesson)
_DETAILS = ("action", "frame", "mentions")


class Notebook:
    """The latest lessons about one policy. It raises ``UNSUPPORTED`` if memory is switched off."""

    def __init__(self, context: SkillContext, policy: str = "") -> None:
        entries = context.parameters.policies
        load_policy(entries, policy)
        self.policy = policy or policy_names(entries)[0]
        self._store, self._trace_id = context.shared(MemoryWriter).settled(), context.trace_id

    def lessons(self) -> list[Lesson]:
        """The newest first."""
        return [_lesson_in(each) for each in self._store.trials(self.policy)]

    def add(self, lesson: Lesson, steps: Sequence[Step], source: str) -> None:
        fields = asdict(lesson)
        self._store.add_trial(
            PolicyTrial(
                policy=self.policy,
                task=describe_plan(steps) if steps else "",
                instruction=lesson.prompt,
                succeeded=lesson.succeeded,
                source=source,
                trace_id=self._trace_id,
                details={name: fields[name] for name in _DETAILS},
            )
        )

    def clear(self) -> int:
        """Forget them all, and say how many there were."""
        return self._store.forget_trials(self.policy)


def table_of(context: SkillContext, scene: Scene) -> Table:
    return Table(scene, context.robot, context.models, context.cancel)


def remember(
    context: SkillContext,
    prompt: str,
    steps: Sequence[Step],
    scene: Scene,
    succeeded: bool,
    *,
    policy: str = "",
) -> None:
    """Store the feedback module's word on an attempt. Steps and scene are from before it."""
    if context.parameters.memory.enabled:
        lesson = table_of(context, scene).lesson(prompt, steps, succeeded)
        Notebook(context, policy).add(lesson, steps, BY_FEEDBACK)


def reword(
    context: SkillContext,
    instruction: str,
    steps: Sequence[Step],
    scene: Scene,
    tried: Sequence[str] = (),
    *,
    policy: str = "",
) -> str | None:
    """Words that are not among those ``tried`` and ask for the same steps, or None."""
    lessons = Notebook(context, policy).lessons() if context.parameters.memory.enabled else []
    return find_rewording(table_of(context, scene), lessons, instruction, steps, tried)


def _lesson_in(trial: PolicyTrial) -> Lesson:
    """A pair that was stored with other details, or none, still counts as a pair."""
    details = {name: trial.details[name] for name in _DETAILS if name in trial.details}
    try:
        return _LESSON.validate_python(
            {"prompt": trial.instruction, "succeeded": trial.succeeded, **details}
        )
    except ValidationError:
        return Lesson(prompt=trial.instruction, succeeded=trial.succeeded)
