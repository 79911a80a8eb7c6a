"""Turns a task plan's step into the destination at which its object is to be placed."""

from dataclasses import dataclass

import numpy as np

from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.types.plan import Relation, Step
from edge_vla_common.types.scene import Entity, Scene

_PREPOSITIONS = {
    Relation.LEFT_OF: "left of",
    Relation.RIGHT_OF: "right of",
    Relation.AT_PLACE_OF: "at",
    Relation.ASIDE: "on",
}


@dataclass(frozen=True, eq=False)
class Destination:
    """Where to place an object. With no relation, the object goes back to where it was picked."""

    relation: Relation | None = None
    target: Entity | None = None  # The entity that the relation refers to.
    name: str = "where it was"  # What to call the destination in a message.
    # The x and y to go to for ``AT_PLACE_OF``, or to keep clear of for ``ASIDE``.
    spot_m: tuple[float, float] | None = None
    # Whether more objects will follow, so that room must be left for them.
    is_one_of_many: bool = False

    def no_room(self, object_name: str) -> EdgeVlaError:
        preposition = (
            f"{_PREPOSITIONS.get(self.relation, self.relation.value)} " if self.relation else ""
        )
        return EdgeVlaError(
            ErrorCode.NO_ROOM,
            f"There is no room for {object_name} {preposition}{self.name}. "
            "Clear a space there, or name another place.",
        )


def destination_of(scene: Scene, step: Step) -> Destination:
    """The destination of a ``PLACE`` step, or `InputError` if the step is incomplete."""
    if step.spot_m is not None and not np.isfinite(step.spot_m).all():
        raise InputError("The step's spot is not a place. Give x and y in metres.")
    if step.relation is Relation.ASIDE:
        return Destination(step.relation, name="the table", spot_m=step.spot_m)
    name = f"'{step.target_name}'" if step.target_name else "the target"
    if step.relation is Relation.AT_PLACE_OF:
        if step.spot_m is None:
            raise InputError("The relation 'at_place_of' needs a spot.")
        return Destination(step.relation, name=f"the place of {name}", spot_m=step.spot_m)
    if step.relation is None or step.target_id == step.object_id:
        raise InputError("To place an object, the step needs a relation and another entity.")
    target = entity_with_depth(scene, step.target_id, name)
    return Destination(step.relation, target, name, is_one_of_many=step.batch > 0)


def entity_with_depth(scene: Scene, entity_id: int, name: str) -> Entity:
    """An entity of the scene, or ``NO_DEPTH`` if its height was not measured."""
    entity = scene.entity(entity_id)
    if not entity.is_flat and not len(entity.points_m):
        raise EdgeVlaError(
            ErrorCode.NO_DEPTH,
            f"The camera gives no depth on {name}, so its height is unknown. "
            "This happens with clear, shiny and black objects.",
        )
    return entity
