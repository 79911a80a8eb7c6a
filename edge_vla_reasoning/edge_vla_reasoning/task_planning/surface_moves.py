"""Plans a reading whose destination is a support surface, or lies beside one.

The surface stands in as the move's target, so that its sides, corners and further conditions are
worked out as for any other target. The finished move has an area and a surface instead.
"""

from dataclasses import dataclass, replace

import numpy as np
import shapely
from shapely.geometry import Point
from shapely.ops import nearest_points

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.scene_analysis import areas
from edge_vla_common.scene_analysis.surfaces import only_place, room_on, surface_named, words_for
from edge_vla_common.types.description import Anchor, Description
from edge_vla_common.types.plan import BESIDE_RELATIONS, Relation
from edge_vla_common.types.scene import Entity, Scene, SupportSurface
from edge_vla_common.types.task import Reading
from edge_vla_reasoning.grounding.progress import is_interchangeable
from edge_vla_reasoning.grounding.references import ReferenceResolver
from edge_vla_reasoning.grounding.surfaces import only_a_place, stand_in, surface_in, surfaces_meant
from edge_vla_reasoning.refusals import unsupported
from edge_vla_reasoning.task_planning import regions
from edge_vla_reasoning.task_planning.arrangements import Move

_ONTO = ("to", "on", "above", "in")
_BESIDE = tuple(each.value for each in BESIDE_RELATIONS)
_GAPS_M = (0.015, 0.07)  # Beside furniture: the preferred gap, and the widest, for the gripper.
_SIDE_CONE_DEG = 40.0


def with_named_surface(reading: Reading, scene: Scene) -> Reading:
    """The reading with "the side table" as its target, where it was taken for the main table."""
    if (surface := surface_in(reading.place_words, scene)) is scene.surfaces[0]:
        return reading
    if reading.relation in ("table", "region"):
        return replace(reading, relation="on", target=Description(text=surface.name))
    if reading.target and reading.relation in _BESIDE:  # "On the side table, next to the cup".
        return replace(reading, target=replace(reading.target, surface=surface.name))
    return reading


@dataclass(frozen=True)
class SurfaceDestination:
    """The surface that a reading's target names."""

    surface: SupportSurface
    reading: Reading
    scene: Scene

    @staticmethod
    def of(reading: Reading, resolver: ReferenceResolver) -> "SurfaceDestination | None":
        wanted, scene, earlier = reading.target, resolver.scene, resolver.history.steps
        if wanted is None or len(scene.surfaces) == 1:
            return None
        is_last_place = wanted.pronoun == "there" and earlier and not earlier[-1].target_id
        if is_last_place and earlier[-1].surface not in ("", scene.surfaces[0].name):
            return SurfaceDestination(surface_named(earlier[-1].surface, scene), reading, scene)
        if not (found := surfaces_meant(wanted, scene, resolver.recogniser.consent)):
            return None
        if reading.relation not in (*_ONTO, *_BESIDE) or reading.distance_m or reading.is_slight:
            raise only_a_place(wanted)
        if (wanted.each and len(found) > 1) or resolver.progress.command.tops_up:
            raise unsupported(
                f'Say how many things to put on "{wanted.text}", one surface at a time.'
            )
        return SurfaceDestination(only_place(found, wanted.text), reading, scene)

    @property
    def target(self) -> Entity:
        return stand_in(self.surface, self.scene)

    @property
    def without_target(self) -> Reading:
        """The reading from which to choose the things. "A cube" is one that is not there yet."""
        wanted = self.reading.object
        if is_interchangeable(wanted) and self.reading.relation in _ONTO:
            on_it = Anchor("on", Description(text=self.surface.name))
            there = Description(text="things", several=True, anchors=(on_it,))
            wanted = replace(wanted, excluded=(*wanted.excluded, there))
        return replace(self.reading, object=wanted, target=None)

    def plain_move(self, thing: Entity) -> Move:
        relation = self.reading.relation
        return Move(thing, Relation.ON if relation in _ONTO else Relation(relation), self.target)

    def finished(self, move: Move) -> Move:
        """The move, with its place in the base frame and no target."""
        assert move.target
        origin_m, is_onto = move.target.center_m[:2], move.relation is Relation.ON
        if is_onto:
            shape, middle_m = room_on(self.surface, self.scene)
            preferred_m, name = [middle_m], words_for(self.surface)
        else:
            shape, preferred_m = self._beside(move)
            name = f"{move.relation.value.replace('_', ' ')} the {self.surface.name}"
        if move.area:
            shape &= areas.shape_of(move.area, origin_m)
            preferred_m = [origin_m + each for each in move.area.preferred_m]
            name = move.place_name
        if not (parts := [each for each in shapely.get_parts(shape) if each.area]):
            raise EdgeVlaError(ErrorCode.NO_ROOM, f"There is no free place {name}.")
        return replace(
            move,
            relation=Relation.REGION,
            target=None,
            area=areas.area_of(shapely.MultiPolygon(parts), preferred_m),
            gap_m=None,
            place_name=name,
            surface=(self.surface if is_onto else self.scene.surfaces[0]).name,
        )

    def _beside(self, move: Move) -> tuple[shapely.Geometry, list[FloatArray]]:
        """The band around the furniture or on one side of it, and the best points there."""
        outline, radius_m = self.target.outline, areas.radius_of(move.thing)
        band = outline.buffer(radius_m + _GAPS_M[1], 4) - outline.buffer(radius_m / 2, 4)
        ring = outline.buffer(radius_m + _GAPS_M[0], 4).exterior
        side = areas.pictures_side(move.relation, self.scene)
        if side is not None and not move.area:
            middle_m = self.target.center_m[:2]
            band &= areas.sector(middle_m, side, _SIDE_CONE_DEG, areas.MAX_DISTANCE_M)
            wished = Point(middle_m + side * ((self.surface.outline_m - middle_m) @ side).max())
        else:
            wished = regions.working_part(self.scene).centroid
        return band, [np.array(nearest_points(ring, wished)[0].coords[0])]
