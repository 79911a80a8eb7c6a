"""Ranks prompts by the past success rates of their templates and names. It needs no model."""

import itertools
import math
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

from edge_vla_skills.policy.prompting.templates import Mention, PromptExample, fill, plain_name

_PRIOR_WEIGHT = 2.0  # A success rate is smoothed towards its prior as if by this many attempts.
_MAX_TEMPLATES, _MAX_NAMES = 4, 3  # How many of the best of each are combined into candidates.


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

    def paraphrases(self, asked: PromptExample, labels: Sequence[str]) -> list[PromptExample]:
        """Paraphrases of a prompt, best first, from its own parts and from parts that have worked.

        ``labels`` holds the label of the object, and then that of the target if there is one.
        """
        worked = [each for each in self._examples if each.succeeded and each.template]
        templates = [asked.template] if asked.template else []
        templates += [each.template for each in worked if each.action == asked.action]
        templates = sorted(
            dict.fromkeys(templates), key=lambda f: -self._template_rate(asked.action, f)
        )
        names = [
            self._names(label, asked.mentions[index : index + 1], worked)
            for index, label in enumerate(labels)
        ]
        candidates = [
            PromptExample(
                prompt=fill(template, [each.name for each in mentions]),
                succeeded=False,
                action=asked.action,
                template=template,
                mentions=mentions,
            )
            for template in templates[:_MAX_TEMPLATES]
            for mentions in itertools.product(*names)
        ]
        return sorted(candidates, key=lambda each: -self.success_rate(each))

    def _names(
        self, label: str, own: Sequence[Mention], worked: list[PromptExample]
    ) -> list[Mention]:
        """The best names for the entity with this label. ``own`` is the user's name, if known."""
        known = [m for each in worked for m in each.mentions if label and m.label == label]
        plain = Mention(label, plain_name(label))
        if label and (self._successes[_style_key(plain)] or not own):
            known.append(plain)
        ranked = sorted(dict.fromkeys([*own, *known]), key=lambda each: -self._name_rate(each))
        # Always keep the user's name, because it is known to ground.
        return list(dict.fromkeys([*ranked[: _MAX_NAMES - 1], *own]))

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
    """Group names by whether they are the model's label, which generalises to other entities."""
    return "style", mention.name == plain_name(mention.label)
