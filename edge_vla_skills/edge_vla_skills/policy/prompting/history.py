"""Stores a policy's prompts in the agent's memory, and ranks new ones by past success rates."""

import itertools
import math
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import asdict

from pydantic import TypeAdapter, ValidationError

from edge_vla_agent.skills import SkillContext
from edge_vla_agent.wording import describe_plan
from edge_vla_common.types.plan import Step
from edge_vla_skills.memory import PolicyTrial
from edge_vla_skills.memory.writer import MemoryWriter
from edge_vla_skills.policy.mapping import policy_name
from edge_vla_skills.policy.prompting.templates import Mention, PromptExample, fill, plain_name

BY_FEEDBACK, BY_CALLER = "feedback", "caller"
"""The source of an outcome: a success detector, or the caller of ``teach_prompts``."""

_EXAMPLE = TypeAdapter(PromptExample)
_PRIOR_WEIGHT = 2.0  # The weight of the prior in a smoothed success rate, counted in attempts.
_MAX_TEMPLATES, _MAX_NAMES = 4, 3  # The best templates and names to combine into prompts.


class PromptHistory:
    """The stored prompts of one policy. Creating it raises ``UNSUPPORTED`` if memory is off."""

    def __init__(self, context: SkillContext, policy: str = "") -> None:
        self.policy = policy_name(context.parameters.policies, policy)
        self._store, self._trace_id = context.shared(MemoryWriter).flushed_store(), context.trace_id

    def examples(self) -> list[PromptExample]:
        """The latest examples, newest first."""
        return [_example_from(each) for each in self._store.trials(self.policy)]

    def add(self, example: PromptExample, steps: Sequence[Step], source: str) -> None:
        mentions = list(map(asdict, example.mentions))
        trial = PolicyTrial(
            policy=self.policy,
            task=describe_plan(steps) if steps else "",
            instruction=example.prompt,
            succeeded=example.succeeded,
            source=source,
            trace_id=self._trace_id,
            details={"action": example.action, "frame": example.template, "mentions": mentions},
        )
        self._store.add_trial(trial)

    def clear(self) -> None:
        self._store.forget_trials(self.policy)


class PromptStatistics:
    """One policy's attempts and successes, counted by prompt, by template and by name."""

    def __init__(self, examples: Iterable[PromptExample]) -> None:
        self._examples = list(examples)
        self._tries: Counter[Hashable] = Counter()
        self._successes: Counter[Hashable] = Counter()
        for example in self._examples:
            keys: list[Hashable] = ["all", _prompt_key(example.prompt)]
            if example.template:
                keys.append(_template_key(example.action, example.template))
            for mention in example.mentions:
                keys += [mention, _style_key(mention)]
            self._tries.update(keys)
            self._successes.update(keys if example.succeeded else ())

    def tries_of_template(self, action: str, template: str) -> int:
        return self._tries[_template_key(action, template)]

    def has_worked(self, prompt: str) -> bool:
        """Whether this exact prompt has succeeded more often than it has failed."""
        key = _prompt_key(prompt)
        return 2 * self._successes[key] > self._tries[key]

    def success_rate(self, candidate: PromptExample) -> float:
        """Estimate a prompt's success rate. The prior is the geometric mean of its parts' rates."""
        parts = [self._template_rate(candidate.action, candidate.template)]
        parts += map(self._name_rate, candidate.mentions)
        return self._rate(_prompt_key(candidate.prompt), math.prod(parts) ** (1 / len(parts)))

    def paraphrases(self, original: PromptExample, labels: Sequence[str]) -> list[PromptExample]:
        """Paraphrases of a prompt, best first, from its own parts and from parts that have worked.

        ``labels`` holds the label of the object, and then that of the target if there is one.
        """
        successes = [each for each in self._examples if each.succeeded and each.template]
        templates = [original.template] if original.template else []
        templates += [each.template for each in successes if each.action == original.action]
        templates = sorted(
            dict.fromkeys(templates), key=lambda each: -self._template_rate(original.action, each)
        )
        names = [
            self._names(label, original.mentions[index : index + 1], successes)
            for index, label in enumerate(labels)
        ]
        candidates = [
            PromptExample(
                prompt=fill(template, [each.name for each in mentions]),
                succeeded=False,
                action=original.action,
                template=template,
                mentions=mentions,
            )
            for template in templates[:_MAX_TEMPLATES]
            for mentions in itertools.product(*names)
        ]
        return sorted(candidates, key=lambda each: -self.success_rate(each))

    def _names(
        self, label: str, user_mentions: Sequence[Mention], successes: list[PromptExample]
    ) -> list[Mention]:
        """The best names for the entity with this label. They include the user's name, if known."""
        known = [m for each in successes for m in each.mentions if label and m.label == label]
        label_mention = Mention(label, plain_name(label))
        if label and (self._successes[_style_key(label_mention)] or not user_mentions):
            known.append(label_mention)
        ranked = sorted(
            dict.fromkeys([*user_mentions, *known]), key=lambda each: -self._name_rate(each)
        )
        # Always keep the user's name for the entity, because grounding is known to accept it.
        return list(dict.fromkeys([*ranked[: _MAX_NAMES - 1], *user_mentions]))

    def _template_rate(self, action: str, template: str) -> float:
        return self._rate(_template_key(action, template), self._rate("all", 0.5))

    def _name_rate(self, mention: Mention) -> float:
        return self._rate(mention, self._rate(_style_key(mention), self._rate("all", 0.5)))

    def _rate(self, key: Hashable, prior: float) -> float:
        return (self._successes[key] + _PRIOR_WEIGHT * prior) / (self._tries[key] + _PRIOR_WEIGHT)


def _prompt_key(prompt: str) -> Hashable:
    return "prompt", *prompt.lower().split()


def _template_key(action: str, template: str) -> Hashable:
    return "template", action, template.lower()


def _style_key(mention: Mention) -> Hashable:
    """Group names by whether they equal the model's label, to generalise to unseen entities."""
    return "style", mention.name == plain_name(mention.label)


def _example_from(trial: PolicyTrial) -> PromptExample:
    """Convert a trial. If its details are missing or invalid, keep its prompt and outcome."""
    details = trial.details | {"template": trial.details.get("frame", "")}
    try:
        return _EXAMPLE.validate_python(
            details | {"prompt": trial.instruction, "succeeded": trial.succeeded}
        )
    except ValidationError:
        return PromptExample(prompt=trial.instruction, succeeded=trial.succeeded)
