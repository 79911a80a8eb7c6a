"""Makes room on a plan's targets. Objects that the user did not name are moved only on consent."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import shapely

from edge_vla_common.scene_analysis.stacking import entities_on
from edge_vla_common.types.plan import Relation, Step, Task
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_reasoning.grounding.consent import Consent
from edge_vla_reasoning.grounding.phrasing import joined
from edge_vla_reasoning.grounding.recogniser import Recogniser
from edge_vla_reasoning.task_planning.arrangements import aside
from edge_vla_reasoning.task_planning.prediction import scene_after

_EDGE_MARGIN_M = 0.01  # An object's centre stays this far inside a target's edge.
_FINGER_ROOM_M = 0.012  # Finger clearance between the object and others on the target.


def with_targets_cleared(
    steps: Sequence[Step], earlier: Sequence[Step], scene: Scene, recogniser: Recogniser
) -> tuple[tuple[Step, ...], dict[int, str]]:
    """The steps, with extra ones inserted to set aside whatever blocks a step's target.

    ``earlier`` are the steps already taken. Objects that this instruction placed are not set aside.
    The second result is for `ask_to_clear`.
    """
    instructed_ids = {step.object_id for step in steps if step.task is not Task.POINT}
    planned: list[Step] = []
    reasons_by_id: dict[int, str] = {}  # The message for each object that needs consent.
    for step in steps:
        covers = _in_the_way(step, scene)
        placed = {s.object_id for s in (*earlier, *planned) if s.relation is not Relation.ASIDE}
        for cover in covers if placed.isdisjoint(each.id for each in covers) else ():
            lift = aside(cover).step(lambda each: recogniser.label(each, plain=True))
            if cover.id not in instructed_ids:
                reasons_by_id[cover.id] = f'"{lift.object_name}" is on "{step.target_name}"'
                lift = replace(lift, note=f"{reasons_by_id[cover.id]}, and leaves no room there.")
            planned.append(lift)
            scene = scene_after(lift, scene)
        planned.append(step)
        scene = scene_after(step, scene)
    return tuple(planned), reasons_by_id


def ask_to_clear(reasons_by_id: Mapping[int, str], consent: Consent) -> None:
    """Ask before setting aside blocking objects that are not in the instruction."""
    consent.require(
        [("clear", each) for each in reasons_by_id],
        f"There is no room: {joined(list(reasons_by_id.values()))}. "
        f"Should I set {'them' if len(reasons_by_id) > 1 else 'it'} aside first?",
    )


def _in_the_way(step: Step, scene: Scene) -> list[Entity]:
    """The entities on the step's target, highest first, if they leave no room for the object."""
    thing, target = scene.find(step.object_id), scene.find(step.target_id)
    if not (thing and target) or step.relation is not Relation.ON or target.is_hollow:
        return []
    leaving = [thing, *entities_on(thing, scene)]
    covers = [each for each in entities_on(target, scene) if each not in leaving]
    if not covers or thing.support_id == target.id:
        return []
    radius_m, target_half_width_m = thing.size_m[:2].mean() / 2, target.size_m[:2].min() / 2
    # On a raised target, most of the object must be supported.
    margin_m = max(
        min(_EDGE_MARGIN_M, target_half_width_m / 2),
        0.7 * min(radius_m, target_half_width_m) * target.is_solid,
    )
    blocked_area = shapely.union_all([each.outline for each in covers]).buffer(
        radius_m + _FINGER_ROOM_M
    )
    return covers if blocked_area.contains(target.outline.buffer(-margin_m)) else []
