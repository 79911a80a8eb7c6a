"""Checks that the arm can carry out a plan, whichever interpreter and model produced it."""

from collections.abc import Sequence

from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.types.plan import Step, Task
from edge_vla_common.types.scene import Scene
from edge_vla_reasoning.refusals import unsupported


def validate_plan(steps: Sequence[Step], scene: Scene) -> None:
    """Raise ``UNSUPPORTED`` if a step lifts a flat entity, or follows a pick."""
    for step in steps:
        if lifts_flat_entity(step, scene):
            raise cannot_lift_card(step.object_name)
    if any(step.task is Task.PICK for step in steps[:-1]):
        raise cannot_hold_several()


def lifts_flat_entity(step: Step, scene: Scene) -> bool:
    entity = scene.find(step.object_id)
    return step.task is not Task.POINT and entity is not None and entity.is_flat


def cannot_lift_card(name: str) -> EdgeVlaError:
    return unsupported(
        f'"{name}" is a flat card, which the gripper cannot lift. Name a raised thing to move.'
    )


def cannot_hold_several() -> EdgeVlaError:
    return unsupported("I hold one thing at a time. Say where to put each.")
