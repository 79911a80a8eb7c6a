"""Phrases that describe steps in result messages. The user's names for objects are quoted."""

from collections.abc import Sequence
from math import degrees

from edge_vla_common.scene_analysis.surfaces import words_for
from edge_vla_common.types.motion import ArmState
from edge_vla_common.types.plan import Relation, Step, Task
from edge_vla_common.types.scene import TABLE, Entity, Scene

UNKNOWN_ARM = "I cannot sense the arm, so where it is and what it holds are unknown."


def at_pixel(thing: Entity) -> str:
    return f"the thing at pixel {list(thing.pixel)}"


def quoted(name: str) -> str:
    return f'"{name}"'


def destination(step: Step) -> str:
    """Where a ``PLACE`` step puts its object, as in: left of "the cup"."""
    if not step.turn_rad:
        return _place(step)
    way = "counter-clockwise" if step.turn_rad > 0 else "clockwise"
    return f"{_place(step)}, turned {abs(degrees(step.turn_rad)):.0f} degrees {way}"


def _place(step: Step) -> str:
    if step.place_name:
        return step.place_name
    if step.relation is Relation.ASIDE:
        return f"on a free part of the {step.surface or TABLE}"
    if step.relation is Relation.AT_PLACE_OF:
        is_own = step.target_id == step.object_id
        return f"where {'it' if is_own else quoted(step.target_name)} stood"
    relation = step.relation.value.replace("_", " ") if step.relation else "at"
    return f"{relation} {quoted(step.target_name)}"


def describe_plan(steps: Sequence[Step]) -> str:
    """The message of a ``planned`` outcome."""
    plan = f"I would {', then '.join(_intention(step) for step in steps)}."
    return " ".join([plan, *(step.note for step in steps if step.note)])


def achievement(step: Step) -> str:
    """A sentence that states what is true once a step is done."""
    name = quoted(step.object_name)
    if step.task is Task.PLACE:
        return f"{name} is {destination(step)}."
    return f"I am {'holding' if step.task is Task.PICK else 'pointing at'} {name}."


def past_action(step: Step) -> str:
    """A sentence for a step that was done, but that the sensors may no longer show."""
    if step.task is Task.PLACE:
        return (
            f"I {'pushed' if step.push else 'put'} {quoted(step.object_name)} {destination(step)}."
        )
    return (
        f"I {'picked up' if step.task is Task.PICK else 'pointed at'} {quoted(step.object_name)}."
    )


def arm_report(arm: ArmState) -> str:
    """Where the arm is and whether it holds anything, or that this is not known."""
    if not arm.is_current:
        return UNKNOWN_ARM
    where = "still moving" if arm.moving else "home" if arm.at_home else "not home"
    return f"The arm is {where}.{' The hand still holds its load.' * arm.holding}"


def whereabouts(step: Step, scene: Scene) -> str:
    """A sentence that states where the scene shows a step's object."""
    name, thing = quoted(step.object_name), scene.find(step.object_id)
    if thing is None or thing.visible_fraction == 0:
        return f"{name} is not in view."
    support = scene.find(thing.support_id)
    if support is None:
        place = words_for(scene.surface_of(thing))
    else:
        on = "in" if support.is_hollow else "on"
        is_target = support.id == step.target_id
        place = f"{on} {quoted(step.target_name) if is_target else 'another thing'}"
    return f"{name} is {place}, at pixel {list(thing.pixel)}."


def _intention(step: Step) -> str:
    if step.task is Task.PLACE:
        return f"{'push' if step.push else 'put'} {quoted(step.object_name)} {destination(step)}"
    return f"{'pick up' if step.task is Task.PICK else 'point at'} {quoted(step.object_name)}"
