"""Splits a prompt into a sentence template and the names of its entities, and joins them again."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from edge_vla_common.types.plan import Step, Task

OBJECT, TARGET = "{object}", "{target}"

_SLOT = re.compile(f"{re.escape(OBJECT)}|{re.escape(TARGET)}")
_ARTICLE = r"(?:(?:the|an?)\s+)?"


@dataclass(frozen=True)
class Mention:
    """The ``name`` that a prompt used for an entity, and the model's ``label`` for that entity."""

    label: str
    name: str


@dataclass(frozen=True, kw_only=True)
class PromptExample:
    """A prompt and its outcome.

    Attributes:
        action: The requested action, from `action_of`. Empty unless the prompt is one step.
        template: The prompt with slots in place of names, as in "move {object} to {target}".
            Empty if the names could not be located.
        mentions: The names that filled the slots, the object's first.
    """

    prompt: str
    succeeded: bool
    action: str = ""
    template: str = ""
    mentions: tuple[Mention, ...] = ()


def action_of(step: Step) -> str:
    """A placement's relation, or else the step's task. Steps with one action share templates."""
    return step.relation.value if step.task is Task.PLACE and step.relation else step.task.value


def entities_of(step: Step) -> list[tuple[int, str]]:
    """The id and name of the step's object, and of its target if it has one."""
    target = [(step.target_id, step.target_name)] if step.target_id else []
    return [(step.object_id, step.object_name), *target]


def parse_example(
    prompt: str, steps: Sequence[Step], labels: Mapping[int, str], succeeded: bool
) -> PromptExample:
    """Split a prompt. ``steps`` must be its own grounding, since their names are located in it."""
    prompt = " ".join(prompt.split())
    if len(steps) != 1:
        return PromptExample(prompt=prompt, succeeded=succeeded)
    without_template = PromptExample(prompt=prompt, succeeded=succeeded, action=action_of(steps[0]))
    if _SLOT.search(prompt):
        return without_template
    template, mentions = prompt, {}
    slots = zip((OBJECT, TARGET), entities_of(steps[0]), strict=False)
    # Replace the longer name first, since "the cube" may be a part of "the cube mat".
    for slot, (entity_id, name) in sorted(slots, key=lambda each: -len(each[1][1])):
        pattern = rf"(?<![\w{{]){_ARTICLE}{re.escape(name)}(?![\w}}])"
        found = re.findall(pattern, template, re.IGNORECASE) if name else []
        if len(found) != 1:
            return without_template
        template = re.sub(pattern, slot, template, flags=re.IGNORECASE)
        mentions[slot] = Mention(labels.get(entity_id, ""), found[0].lower())
    in_order = tuple(mentions[slot] for slot in (OBJECT, TARGET) if slot in mentions)
    return replace(without_template, template=template, mentions=in_order)


def fill(template: str, names: Sequence[str]) -> str:
    """Put the object's name and the target's into a template. Braces in a name stay literal."""
    return _SLOT.sub(lambda slot: names[0] if slot[0] == OBJECT else names[-1], template)


def plain_name(label: str) -> str:
    return f"the {label}".lower()


def words_of(prompt: str) -> tuple[str, ...]:
    """A key that is equal for prompts that differ only in case or spacing."""
    return tuple(prompt.lower().split())


def untried(prompts: Iterable[str], tried: Iterable[str]) -> Iterator[str]:
    """The prompts that are neither among those ``tried`` nor repeats."""
    seen = set(map(words_of, tried))
    for prompt in prompts:
        if words_of(prompt) not in seen:
            seen.add(words_of(prompt))
            yield prompt
