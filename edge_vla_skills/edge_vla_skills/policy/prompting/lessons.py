"""What one attempt teaches: the frame of its sentence, its names, and whether it worked."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from edge_vla_common.types.plan import Step, Task

OBJECT, TARGET = "{object}", "{target}"

_SLOT = re.compile(f"{re.escape(OBJECT)}|{re.escape(TARGET)}")
_ARTICLE = r"(?:(?:the|an?)\s+)?"


@dataclass(frozen=True)
class Mention:
    """What a prompt called a thing, and the ``label`` by which the thing is known again."""

    label: str
    name: str


@dataclass(frozen=True, kw_only=True)
class Lesson:
    """A prompt and its outcome.

    Attributes:
        action: What was wanted, as `action_of` gives it. Empty unless that was one step.
        frame: The prompt with slots in place of its names, as in "move {object} to {target}".
            Empty where they cannot be told from the rest.
        mentions: What filled the slots, the object first.
    """

    prompt: str
    succeeded: bool
    action: str = ""
    frame: str = ""
    mentions: tuple[Mention, ...] = ()


def action_of(step: Step) -> str:
    """Steps with the same action can be asked for in the same frame."""
    return step.relation.value if step.task is Task.PLACE and step.relation else step.task.value


def things_of(step: Step) -> list[tuple[int, str]]:
    """The id and name of the step's object, and of its target if it has one."""
    target = [(step.target_id, step.target_name)] if step.target_id else []
    return [(step.object_id, step.object_name), *target]


def lesson_of(
    prompt: str, steps: Sequence[Step], labels: Mapping[int, str], succeeded: bool
) -> Lesson:
    """``steps`` are what this very prompt grounds to, since their names are looked for in it."""
    prompt = " ".join(prompt.split())
    if len(steps) != 1:
        return Lesson(prompt=prompt, succeeded=succeeded)
    bare = Lesson(prompt=prompt, succeeded=succeeded, action=action_of(steps[0]))
    if _SLOT.search(prompt):
        return bare
    frame, mentions = prompt, {}
    things = zip((OBJECT, TARGET), things_of(steps[0]), strict=False)
    # The longer first, since "the cube" may be a part of "the cube mat".
    for slot, (entity_id, name) in sorted(things, key=lambda each: -len(each[1][1])):
        pattern = rf"(?<![\w{{]){_ARTICLE}{re.escape(name)}(?![\w}}])"
        found = re.findall(pattern, frame, re.IGNORECASE) if name else []
        if len(found) != 1:
            return bare
        frame = re.sub(pattern, slot, frame, flags=re.IGNORECASE)
        mentions[slot] = Mention(labels.get(entity_id, ""), found[0].lower())
    return Lesson(
        prompt=prompt,
        succeeded=succeeded,
        action=bare.action,
        frame=frame,
        mentions=tuple(mentions[slot] for slot in (OBJECT, TARGET) if slot in mentions),
    )


def fill(frame: str, names: Sequence[str]) -> str:
    """A sentence from a frame, the object's name and the target's. Names stay plain text."""
    return _SLOT.sub(lambda slot: names[0] if slot[0] == OBJECT else names[-1], frame)


def plain_name(label: str) -> str:
    return f"the {label}".lower()


def same_words(one: str, other: str) -> bool:
    return one.lower().split() == other.lower().split()
