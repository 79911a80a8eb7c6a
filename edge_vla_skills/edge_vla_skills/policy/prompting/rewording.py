"""Other words for an instruction, learned from those that worked. They never ask anything else."""

from collections.abc import Iterator, Sequence
from itertools import islice

from edge_vla_common.types.plan import Step
from edge_vla_skills.policy.prompting.consulting import suggest_rewordings
from edge_vla_skills.policy.prompting.experience import Experience
from edge_vla_skills.policy.prompting.lessons import (
    Lesson,
    action_of,
    fill,
    lesson_of,
    plain_name,
    same_words,
    things_of,
)
from edge_vla_skills.policy.prompting.proposing import FRAMES
from edge_vla_skills.policy.prompting.table import Table

_MAX_CHECKS = 10
_ROUNDING = 1e-9


def find_rewording(
    table: Table,
    lessons: Sequence[Lesson],
    instruction: str,
    steps: Sequence[Step],
    tried: Sequence[str] = (),
) -> str | None:
    """A wording that grounds to the same steps, or None.

    With nothing ``tried``, it must promise more than the instruction. After a failure, it need only
    be new. ``lessons`` come newest first.
    """
    if not steps or not (tried or any(each.succeeded for each in lessons)):
        return None
    seen = list(tried)
    for text in islice(_candidates(table, lessons, instruction, steps, tried), _MAX_CHECKS):
        if any(same_words(text, other) for other in seen):
            continue
        if same_words(text, instruction) and not tried:
            return None
        seen.append(text)
        if table.means(text, steps):
            return text
    return None


def _candidates(
    table: Table,
    lessons: Sequence[Lesson],
    instruction: str,
    steps: Sequence[Step],
    tried: Sequence[str],
) -> Iterator[str]:
    experience = Experience(lessons)
    if experience.has_worked(instruction):
        yield instruction
    yield from suggest_rewordings(table.models, table.cancel, instruction, lessons, tried)
    labels = [[table.labels.get(each, "") for each, _ in things_of(step)] for step in steps]
    if len(steps) == 1:
        asked = lesson_of(instruction, steps, table.labels, False)
        bar = 0.0 if tried else experience.promise(asked) + _ROUNDING
        better = [
            each.prompt
            for each in experience.wordings(asked, labels[0])
            if experience.promise(each) > bar and not any(same_words(each.prompt, t) for t in tried)
        ]
        yield from better[: _MAX_CHECKS // 2]
    if tried and all(action_of(step) in FRAMES for step in steps):
        # With nothing learned that is left, the plainest words are the best guess.
        yield ", then ".join(
            fill(FRAMES[action_of(step)][0], list(map(plain_name, names)))
            for step, names in zip(steps, labels, strict=True)
        )
