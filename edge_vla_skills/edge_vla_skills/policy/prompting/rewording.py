"""Rewords an instruction in the style of prompts that have worked, without changing its meaning."""

from collections.abc import Iterator, Sequence
from itertools import islice

from edge_vla_common.types.plan import Step
from edge_vla_skills.policy.prompting.grounding import SceneGrounder
from edge_vla_skills.policy.prompting.ranking import PromptStatistics
from edge_vla_skills.policy.prompting.suggestions import suggest_rewordings
from edge_vla_skills.policy.prompting.task_proposals import TEMPLATES
from edge_vla_skills.policy.prompting.templates import (
    PromptExample,
    action_of,
    entities_of,
    fill,
    parse_example,
    plain_name,
    same_words,
)

_MAX_CHECKS = 10  # Candidates that are grounded before giving up.
_ROUNDING = 1e-9  # Keeps floating-point error from breaking a tie between two rates.


def find_rewording(
    grounder: SceneGrounder,
    examples: Sequence[PromptExample],
    instruction: str,
    steps: Sequence[Step],
    tried: Sequence[str] = (),
) -> str | None:
    """Find a prompt that grounds to the same steps as the instruction, or None.

    Before any attempt, the prompt must be likelier to succeed than the instruction. After failed
    attempts it only has to differ from the prompts ``tried``. ``examples`` are newest first.
    """
    if not steps or not (tried or any(each.succeeded for each in examples)):
        return None
    seen = list(tried)
    for text in islice(_candidates(grounder, examples, instruction, steps, tried), _MAX_CHECKS):
        if any(same_words(text, other) for other in seen):
            continue
        if same_words(text, instruction) and not tried:
            return None
        seen.append(text)
        if grounder.means(text, steps):
            return text
    return None


def _candidates(
    grounder: SceneGrounder,
    examples: Sequence[PromptExample],
    instruction: str,
    steps: Sequence[Step],
    tried: Sequence[str],
) -> Iterator[str]:
    """Unchecked prompts, in order of preference."""
    statistics = PromptStatistics(examples)
    if statistics.has_worked(instruction):
        yield instruction
    yield from suggest_rewordings(grounder.models, grounder.cancel, instruction, examples, tried)
    labels = [[grounder.labels.get(each, "") for each, _ in entities_of(step)] for step in steps]
    if len(steps) == 1:
        asked = parse_example(instruction, steps, grounder.labels, False)
        threshold = 0.0 if tried else statistics.success_rate(asked) + _ROUNDING
        better = [
            each.prompt
            for each in statistics.paraphrases(asked, labels[0])
            if statistics.success_rate(each) > threshold
            and not any(same_words(each.prompt, t) for t in tried)
        ]
        yield from better[: _MAX_CHECKS // 2]
    if tried and all(action_of(step) in TEMPLATES for step in steps):
        # As a last resort, use the simplest template with the model's labels.
        yield ", then ".join(
            fill(TEMPLATES[action_of(step)][0], list(map(plain_name, names)))
            for step, names in zip(steps, labels, strict=True)
        )
