"""Tasks that a table allows, in varied words, for finding out what a policy can do."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from edge_vla_agent.executive.verification import placement_flaw
from edge_vla_agent.parameters import Tolerances
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.motion import MotionPrimitive, MotionRequest
from edge_vla_common.types.plan import Relation, Step, Task
from edge_vla_common.types.result import Outcome, outcome_of
from edge_vla_common.types.scene import Entity, EntityKind
from edge_vla_skills.policy.prompting.consulting import suggest_tasks
from edge_vla_skills.policy.prompting.experience import Experience
from edge_vla_skills.policy.prompting.lessons import (
    action_of,
    fill,
    plain_name,
    same_words,
    things_of,
)
from edge_vla_skills.policy.prompting.table import Table


def _placing(plain: str, other: str) -> tuple[str, ...]:
    return (
        f"put {{object}} {plain} {{target}}",
        f"move {{object}} {other} {{target}}",
        f"take {{object}} and set it {plain} {{target}}",
        f"{{object}} goes {plain} {{target}}",
        f"{plain} {{target}}, place {{object}}",
        f"I want {{object}} {other} {{target}}",
    )


FRAMES = {
    Relation.ON.value: _placing("on", "on top of"),
    Relation.IN.value: _placing("in", "inside"),
    Relation.NEAR.value: _placing("next to", "near"),
    Task.PICK.value: ("pick up {object}", "lift {object}", "grab {object}", "take {object}"),
}
"""By action, the plainest first."""

_DRAWS_EACH = 12
_MAX_SUGGESTED = 12


@dataclass(frozen=True)
class Proposal:
    """Words, and the one step that they ground to."""

    instruction: str
    step: Step


def propose(
    table: Table,
    experience: Experience,
    count: int,
    chance: random.Random,
    tolerances: Tolerances,
    tried: Sequence[str] = (),
) -> list[Proposal]:
    """Up to ``count`` new tasks that are not done already, and that planned motion could do.

    So each can be judged, none breaks a site rule, and a failure is the policy's own.
    """
    suggested = suggest_tasks(
        table.models, table.cancel, table.scene, min(count + 2, _MAX_SUGGESTED), tried
    )
    drawn = islice(_draws(table, experience, chance), _DRAWS_EACH * count)
    proposals: list[Proposal] = []
    seen = list(tried)
    for source in (suggested, drawn):
        for text in source:
            if any(same_words(text, other) for other in seen):
                continue
            seen.append(text)
            steps = table.ground(text)
            if len(steps) == 1 and _is_worth_trying(table, steps[0], tolerances):
                proposals.append(Proposal(text, steps[0]))
                if len(proposals) == count:
                    return proposals
    return proposals


def _draws(table: Table, experience: Experience, chance: random.Random) -> Iterator[str]:
    """Random things, each time in the frame that has been tried least."""
    things = [e for e in table.scene.entities if e.visible_fraction and table.labels.get(e.id)]
    things.sort(key=lambda each: each.pixel)  # Ids depend on what was seen before.
    liftable = [each for each in things if each.is_solid]
    drawn: Counter[str] = Counter()
    while liftable:
        thing, other = chance.choice(liftable), chance.choice(things)
        action = _action(thing, other, chance)
        frames = chance.sample(FRAMES[action], len(FRAMES[action]))
        frame = min(frames, key=lambda each: experience.tries_of_frame(action, each) + drawn[each])
        drawn[frame] += 1
        yield fill(frame, [_name(table.labels[each.id], chance) for each in (thing, other)])


def _action(thing: Entity, other: Entity, chance: random.Random) -> str:
    if other is thing:
        return Task.PICK.value
    upon = Relation.IN if other.is_hollow else Relation.ON
    return chance.choice([upon, upon, upon, Relation.NEAR]).value


def _name(label: str, chance: random.Random) -> str:
    """The label, or a part of it: "the cube" for a red cube, "the owl" for its card."""
    words = label.split()
    shorter = words[:-1] if words[-1] == EntityKind.CARD.value else words[1:]
    return plain_name(" ".join(chance.choice([words, shorter or words])))


def _is_worth_trying(table: Table, step: Step, tolerances: Tolerances) -> bool:
    if action_of(step) not in FRAMES:
        return False
    if len(things_of(step)) > 1 and placement_flaw(step, table.scene, tolerances) is None:
        return False
    request = MotionRequest(
        primitive=MotionPrimitive.PICK, scene=table.scene, step=step, dry_run=True
    )
    try:
        table.robot.run(request, table.cancel, lambda _: None)
    except EdgeVlaError as error:
        if outcome_of(error.code) is Outcome.REFUSED or error.code is ErrorCode.NO_PATH:
            return False
        raise
    return True
