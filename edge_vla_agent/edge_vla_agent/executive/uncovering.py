"""Plans the extra steps that set aside whatever lies on a step's object."""

from collections.abc import Sequence
from dataclasses import replace

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.scene_analysis import areas
from edge_vla_common.scene_analysis.stacking import entities_on
from edge_vla_common.types.plan import Relation, Step, Task
from edge_vla_common.types.scene import Entity, Scene


def plan_lifts(step: Step, scene: Scene) -> list[Step]:
    """Steps that uncover a step's object, top first. A container is moved with its contents."""
    thing = scene.find(step.object_id)
    if thing is None or not thing.is_solid:
        return []
    if step.task is Task.POINT and thing.visible_fraction > 0:
        return []
    if any(each.id in step.protected_ids for each in entities_on(thing, scene)):
        raise EdgeVlaError(
            ErrorCode.PROHIBITED,
            f'Something that you said not to move lies on "{step.object_name}".',
        )
    avoid_m = step.avoid_m
    if step.area and not step.has_target:  # Keep the object's own destination free, too.
        room = (areas.disc(each, 2 * areas.radius_of(thing)) for each in step.area.preferred_m[:1])
        avoid_m += tuple(areas.area_of(each, ()).outlines_m[0] for each in room)
    lifts = (_set_aside_step(each, step.object_name) for each in entities_on(thing, scene))
    return [replace(each, avoid_m=avoid_m) for each in lifts]


def scene_after_lifts(lifts: Sequence[Step], scene: Scene) -> Scene:
    """The scene without the entities that these steps set aside."""
    lifted_ids = {step.object_id for step in lifts}
    return replace(
        scene, entities=tuple(each for each in scene.entities if each.id not in lifted_ids)
    )


def _set_aside_step(cover: Entity, name: str) -> Step:
    return Step(
        task=Task.PLACE,
        object_id=cover.id,
        object_px=cover.pixel,
        object_name=f"what lay on {name}",
        relation=Relation.ASIDE,
        spot_m=(float(cover.center_m[0]), float(cover.center_m[1])),
    )
