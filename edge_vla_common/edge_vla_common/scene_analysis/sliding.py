"""Whether a step can be carried out by a push, which keeps a thing on what it stands on."""

from edge_vla_common.types.plan import Relation, Step, Task
from edge_vla_common.types.scene import Scene


def why_not_a_slide(step: Step, scene: Scene) -> str:
    """A sentence that says why the step needs a lift, or "" if it does not."""
    thing, name = scene.find(step.object_id), f'"{step.object_name}"'
    if step.task is not Task.PLACE:
        return f"A push needs a place for {name}."
    if step.turn_rad:
        return f"I cannot turn {name} by pushing it."
    if thing is None:
        return ""
    support = scene.find(thing.support_id)
    if support and support.is_solid:
        return f"I cannot push {name}, since it stands on another thing."
    container = support if support and support.is_hollow else None
    target = scene.find(step.target_id) if step.has_target else None
    if target and step.relation in (Relation.ON, Relation.IN):
        if target is container:
            return ""
        if not target.is_flat:
            way = "into" if target.is_hollow else "onto"
            return f'I cannot push {name} {way} "{step.target_name}", which is raised.'
    if container and step.relation not in (Relation.DIRECTION, Relation.AT, Relation.AT_PLACE_OF):
        return f"I cannot push {name} out of its container."
    if (step.surface or (target or thing).surface) != thing.surface:
        return f"I cannot push {name} onto another surface."
    return ""
