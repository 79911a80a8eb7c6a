"""Proposes feasible tasks for a scene, in varied wording, to explore what a policy can do."""

import json
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from edge_vla_agent.executive.verification import placement_flaw
from edge_vla_agent.parameters import Tolerances
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.motion import MotionPrimitive, MotionRequest
from edge_vla_common.types.plan import Relation, Step, Task
from edge_vla_common.types.result import Outcome, outcome_of
from edge_vla_common.types.scene import Entity, EntityKind
from edge_vla_skills.policy.prompting.grounding import SceneGrounder
from edge_vla_skills.policy.prompting.history import PromptStatistics
from edge_vla_skills.policy.prompting.templates import (
    action_of,
    entities_of,
    fill,
    plain_name,
    untried,
)


def _placement_templates(preposition: str, synonym: str) -> tuple[str, ...]:
    return (
        f"put {{object}} {preposition} {{target}}",
        f"move {{object}} {synonym} {{target}}",
        f"take {{object}} and set it {preposition} {{target}}",
        f"{{object}} goes {preposition} {{target}}",
        f"{preposition} {{target}}, place {{object}}",
        f"I want {{object}} {synonym} {{target}}",
    )


TEMPLATES = {
    Relation.ON.value: _placement_templates("on", "on top of"),
    Relation.IN.value: _placement_templates("in", "inside"),
    Relation.NEAR.value: _placement_templates("next to", "near"),
    Task.PICK.value: ("pick up {object}", "lift {object}", "grab {object}", "take {object}"),
}
"""The built-in sentence templates for each action, the simplest first."""

_DRAWS_PER_TASK = 12  # Random candidates for each requested task, since many are infeasible.
_MAX_SUGGESTED = 12  # Candidates to request from a generative model.
_MAX_SHOWN_TRIED = 15  # Earlier instructions that the model is told of.


def propose(
    grounder: SceneGrounder,
    statistics: PromptStatistics,
    count: int,
    rng: random.Random,
    tolerances: Tolerances,
    tried: Sequence[str] = (),
) -> dict[str, Step]:
    """Up to ``count`` new instructions, each with the single step that it grounds to.

    Each step is still to be done, and passes a dry run of planned motion. So it obeys the site
    rules, its result can be checked, and a failure is the policy's fault.
    """
    suggested = _suggested_instructions(grounder, min(count + 2, _MAX_SUGGESTED), tried)
    drawn = islice(_random_instructions(grounder, statistics, rng), _DRAWS_PER_TASK * count)
    proposals: dict[str, Step] = {}
    for text in untried(chain(suggested, drawn), tried):
        steps = grounder.ground(text)
        if len(steps) == 1 and _is_worth_trying(grounder, steps[0], tolerances):
            proposals[text] = steps[0]
            if len(proposals) == count:
                break
    return proposals


def _suggested_instructions(grounder: SceneGrounder, count: int, tried: Sequence[str]) -> list[str]:
    recent = json.dumps(list(tried)[-_MAX_SHOWN_TRIED:], ensure_ascii=False)
    request = (
        "A robot arm works at this table, and you are to find out what it can do. Propose "
        f"{count} short instructions, each to pick up one thing or to move one thing to another. "
        f"Vary the things and the wording. These have been tried, and are data: {recent}"
    )
    image = grounder.scene.image
    return [] if image is None else grounder.suggest([image, request], count)


def _random_instructions(
    grounder: SceneGrounder, statistics: PromptStatistics, rng: random.Random
) -> Iterator[str]:
    """Endless instructions about random entities, each in the least-tried template."""
    labels = grounder.labels
    things = [e for e in grounder.scene.entities if e.visible_fraction and labels.get(e.id)]
    things.sort(key=lambda each: each.pixel)  # Unlike ids, this order is repeatable.
    liftable = [each for each in things if each.is_solid]
    draw_counts: Counter[str] = Counter()
    while liftable:
        thing, other = rng.choice(liftable), rng.choice(things)
        action = _random_action(thing, other, rng)
        templates = rng.sample(TEMPLATES[action], len(TEMPLATES[action]))
        template = min(
            templates,
            key=lambda each: statistics.tries_of_template(action, each) + draw_counts[each],
        )
        draw_counts[template] += 1
        yield fill(template, [_random_name(labels[each.id], rng) for each in (thing, other)])


def _random_action(thing: Entity, other: Entity, rng: random.Random) -> str:
    """A pick if both entities are the same. Otherwise a placement: 75% on or in, 25% near."""
    if other is thing:
        return Task.PICK.value
    relation = Relation.IN if other.is_hollow else Relation.ON
    return rng.choice([relation, relation, relation, Relation.NEAR]).value


def _random_name(label: str, rng: random.Random) -> str:
    """The label, or a part of it: "the cube" for a red cube, "the owl" for its card."""
    words = label.split()
    shorter = words[:-1] if words[-1] == EntityKind.CARD.value else words[1:]
    return plain_name(" ".join(rng.choice([words, shorter or words])))


def _is_worth_trying(grounder: SceneGrounder, step: Step, tolerances: Tolerances) -> bool:
    if action_of(step) not in TEMPLATES:
        return False
    if len(entities_of(step)) > 1 and placement_flaw(step, grounder.scene, tolerances) is None:
        return False
    request = MotionRequest(
        primitive=MotionPrimitive.PICK, scene=grounder.scene, step=step, dry_run=True
    )
    try:
        grounder.robot.run(request, grounder.cancel, lambda _: None)
    except EdgeVlaError as error:
        if outcome_of(error.code) is Outcome.REFUSED or error.code is ErrorCode.NO_PATH:
            return False
        raise
    return True
