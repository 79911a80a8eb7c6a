"""Turns a task plan's step into the destination at which its object is to be placed."""

from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np
import shapely
from shapely.geometry import Polygon

from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.scene_analysis import areas
from edge_vla_common.scene_analysis.surfaces import surface_named
from edge_vla_common.types.plan import AREA_RELATIONS, Relation, Step
from edge_vla_common.types.scene import TABLE, Entity, Scene, SupportSurface

_PREPOSITIONS = {Relation.AT_PLACE_OF: "at", Relation.ASIDE: "on"}
_EXACT_WIDTH_M = 0.02  # An area that is no wider than this stands for one position.
_MAX_COORDINATE_M = 100.0


@dataclass(frozen=True, eq=False)
class Destination:
    """Where to place an object, in the base frame. With no relation, where it was picked.

    The attributes that are not described here are those of `Step`.
    """

    relation: Relation | None = None
    target: Entity | None = None  # The entity that the relation refers to.
    name: str = "where it was"  # What to call the destination in a message.
    # The x and y to go to for ``AT_PLACE_OF``, or to keep clear of for ``ASIDE``.
    spot_m: tuple[float, float] | None = None
    # Whether more objects will follow, so that room must be left for them.
    is_one_of_many: bool = False
    area: shapely.Geometry = field(default_factory=Polygon)  # Empty if the step has none.
    preferred_m: tuple[tuple[float, float], ...] = ()
    avoided: shapely.Geometry = field(default_factory=Polygon)
    gap_m: float | None = None
    turn_rad: float | None = None
    place_name: str = ""
    surface: SupportSurface | None = None  # The surface that the step names, if it names one.

    @property
    def is_exact(self) -> bool:
        """Whether the area leaves no real choice of position."""
        low_m, high_m = np.reshape(self.area.bounds, (2, 2))
        return bool(self.area) and bool((high_m - low_m).max() <= _EXACT_WIDTH_M)

    def no_room(self, object_name: str, problem: str = "") -> EdgeVlaError:
        """The error for a place that is too small or, with a ``problem``, unsafe."""
        place = self.name
        if relation := self.relation:
            place = f"{_PREPOSITIONS.get(relation, relation.value.replace('_', ' '))} {place}"
        if problem:
            return EdgeVlaError(
                ErrorCode.NO_ROOM,
                f"I cannot put {object_name} {self.place_name or place}: {problem}. "
                "Name another place.",
            )
        turned = ", once it is turned" if self.turn_rad else ""
        allowed = ", outside the places that you ruled out" if self.avoided else ""
        return EdgeVlaError(
            ErrorCode.NO_ROOM,
            f"There is no room for {object_name} {self.place_name or place}{turned}{allowed}. "
            "Clear a space there, or name another place.",
        )


def destination_of(scene: Scene, step: Step) -> Destination:
    """The destination of a ``PLACE`` step, or `InputError` if the step is incomplete."""
    _check_geometry(step)
    destination = replace(
        _plain_destination(scene, step),
        avoided=areas.avoided_by(step),
        gap_m=step.gap_m,
        turn_rad=step.turn_rad,
        place_name=step.place_name,
        surface=surface_named(step.surface, scene) if step.surface else None,
    )
    target, surface = destination.target, destination.surface
    if target and surface and scene.surface_of(target) is not surface:
        raise EdgeVlaError(ErrorCode.NO_ROOM, f"{destination.name} is not on the {surface.name}.")
    if step.area is None:
        return destination
    origin_m = areas.origin_of(step, scene)
    if not (area := areas.shape_of(step.area, origin_m)):
        raise InputError("The step's area is empty.")
    preferred_m = tuple((x + origin_m[0], y + origin_m[1]) for x, y in step.area.preferred_m)
    return replace(destination, area=area, preferred_m=preferred_m)


def _plain_destination(scene: Scene, step: Step) -> Destination:
    if step.relation is Relation.ASIDE:
        return Destination(step.relation, name=f"the {step.surface or TABLE}", spot_m=step.spot_m)
    name = f"'{step.target_name}'" if step.target_name else "the target"
    if step.relation is Relation.AT_PLACE_OF:
        if step.spot_m is None:
            raise InputError("The relation 'at_place_of' needs a spot.")
        return Destination(step.relation, name=f"the place of {name}", spot_m=step.spot_m)
    if step.relation in AREA_RELATIONS or step.gap_m is not None:
        name = f"the place {step.place_name}".strip()
    if step.relation and not step.has_target:
        return Destination(step.relation, name=name)
    if step.relation is None or step.target_id == step.object_id:
        raise InputError("To place an object, the step needs a relation and another entity.")
    target = entity_with_depth(scene, step.target_id, f"'{step.target_name or 'the target'}'")
    return Destination(step.relation, target, name, is_one_of_many=step.batch > 0)


def _check_geometry(step: Step) -> None:
    if step.spot_m is not None and not np.isfinite(step.spot_m).all():
        raise InputError("The step's spot is not a place. Give x and y in metres.")
    if step.relation in AREA_RELATIONS and step.area is None:
        raise InputError(f"The relation '{step.relation.value}' needs an area.")
    if step.relation in (Relation.ASIDE, Relation.AT_PLACE_OF) and step.area:
        raise InputError(f"The relation '{step.relation.value}' takes no area.")
    outlines_m = (*step.avoid_m, *(step.area.outlines_m if step.area else ()))
    points_m = list(chain(*outlines_m, step.area.preferred_m if step.area else ()))
    if not (
        all(len(each) >= 3 for each in outlines_m)
        and (np.abs(points_m) < _MAX_COORDINATE_M).all()
        and np.isfinite(step.turn_rad or 0.0)
        and 0 <= (step.gap_m or 0.0) <= areas.MAX_DISTANCE_M
    ):
        raise InputError(
            "The step's place is not usable. Give outlines of three or more corners and a gap of "
            "0 or more, in metres, and a turn in radians."
        )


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
