"""Finds a way to slide a thing to a spot, in one or two straight legs through free space."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, permutations

import numpy as np
import shapely
import shapely.affinity
from shapely.geometry import LineString, Polygon
from shapely.geometry.base import BaseGeometry

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.scene_analysis import areas
from edge_vla_common.types.grasp import GripperGeometry
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_common.types.solid import Solid
from edge_vla_control.model import shapes
from edge_vla_control.pushing.contacts import Contact, ContactFinder

RUN_UPS_M = (0.012, 0.004)
"""How far behind a thing the fingers come down, so as not to land on it. The first is preferred."""

_MARGIN_M = 0.004  # The gap between the sliding thing and anything else.
_NOISE_M = 0.001  # The thing may come this much closer to what it touches at the start.
_MIN_LEG_M = 0.003  # A shorter leg is left out.
_MAX_DETOUR_M = 0.3  # How much longer than the straight way two legs may be.
_MAX_DETOURS = 60


@dataclass(frozen=True, eq=False)
class Leg:
    """One straight push, which moves the thing's centre from ``start_m`` by ``length_m``."""

    start_m: FloatArray
    length_m: float
    contact: Contact

    @property
    def end_m(self) -> FloatArray:
        return self.start_m + self.length_m * self.contact.direction


class RouteFinder:
    """The free space around one thing, on the surface or in the container that carries it."""

    def __init__(
        self,
        scene: Scene,
        entity: Entity,
        gripper: GripperGeometry,
        fixed: Sequence[Solid],
        avoided: BaseGeometry,
        onto_id: int,
    ) -> None:
        """``fixed`` are obstacles in the base frame. ``onto_id`` is a card to slide onto.

        No leg ends in ``avoided``, or crosses a part of it other than one that the thing starts in.
        """
        self.contacts = ContactFinder(entity, gripper)
        self._scene, self._entity = scene, entity
        self._start_m = entity.center_m[:2]
        self._surface = Polygon(scene.surface_of(entity).outline_m)  # Empty if it is unbounded.
        boxes_m = (each.corners_m for each in fixed)
        raised = [shapes.hull(each) for each in boxes_m if self._is_level_with(_heights_m(each))]
        cards = []
        for other in scene.entities:
            if entity.id in (other.id, other.support_id) or other.surface != entity.surface:
                continue
            if other.id == entity.support_id and other.is_hollow:
                raised.append(shapes.blocking_outline(other))
            elif not other.is_flat:
                raised += [other.outline] * self._is_level_with((other.bottom_z_m, other.top_z_m))
            elif other.id != onto_id and not other.outline.intersects(entity.outline):
                cards.append(other.outline)  # The thing could catch its edge, and drag it along.
        self.raised = shapely.union_all([Polygon(), *raised])
        self._avoided = avoided
        ahead = [each for each in shapely.get_parts(avoided) if not each.intersects(entity.outline)]
        padded = map(self._with_margin, raised + cards)
        self._blocked = shapely.union_all([Polygon(), *padded, *ahead])
        shapely.prepare([self.raised, self._blocked])
        self._detour_contacts: list[list[Contact]] | None = None

    def outline_at(self, center_m: FloatArray) -> Polygon:
        return shapely.affinity.translate(self._entity.outline, *(center_m - self._start_m))

    def is_free(self, start_m: FloatArray, end_m: FloatArray) -> bool:
        """Whether the thing can slide between two centres: supported, in view, and untouched."""
        entity, end = self._entity, self.outline_at(end_m)
        corridor = self.outline_at(start_m).union(end).convex_hull
        if self._blocked.intersects(corridor) or self._avoided.intersects(end):
            return False
        # A thing that overhangs the edge may be pushed inwards, so only its centre's way counts.
        way = LineString([start_m, end_m])
        if self._surface and not (self._surface.covers(end) and self._surface.covers(way)):
            return False
        heights_m = (entity.bottom_z_m, entity.top_z_m)
        return areas.is_in_view(shapes.corners(end), heights_m, self._scene)

    def straight(self, goal_m: FloatArray) -> Iterator[list[Leg]]:
        """The routes of one leg, one for each stable contact that has room."""
        offset_m = goal_m - self._start_m
        length_m = float(np.linalg.norm(offset_m))
        if length_m >= _MIN_LEG_M and self.is_free(self._start_m, goal_m):
            contacts = list(self.contacts.contacts(offset_m / length_m))
            yield from ([leg] for leg in self._legs(self._start_m, length_m, contacts))

    def detours(self, goal_m: FloatArray) -> Iterator[list[Leg]]:
        """The routes of two legs, the shortest first."""
        if self._detour_contacts is None:
            found = (list(self.contacts.contacts(each)) for each in self.contacts.directions())
            self._detour_contacts = list(filter(None, found))
        start_m, options = self._start_m, []
        longest_m = float(np.linalg.norm(goal_m - start_m)) + _MAX_DETOUR_M
        for first, second in permutations(self._detour_contacts, 2):
            ways = np.column_stack([first[0].direction, second[0].direction])
            if abs(np.linalg.det(ways)) > 0.3:
                lengths_m = np.linalg.solve(ways, goal_m - start_m)
                if lengths_m[0] >= _MIN_LEG_M and lengths_m[1] >= 0 and sum(lengths_m) < longest_m:
                    options.append((lengths_m, first, second))
        # Of equal routes, that with the long leg first leaves the small errors to the second.
        options.sort(key=lambda each: each[0] @ (1.0, 1.01))
        for (first_m, second_m), first, second in islice(options, _MAX_DETOURS):
            corner_m = start_m + first_m * first[0].direction
            if not (self.is_free(start_m, corner_m) and self.is_free(corner_m, goal_m)):
                continue
            legs = [next(self._legs(start_m, first_m, first), None)]
            if second_m >= _MIN_LEG_M:
                legs.append(next(self._legs(corner_m, second_m, second), None))
            if all(legs):
                yield list(filter(None, legs))

    def _legs(
        self, start_m: FloatArray, length_m: float, contacts: Sequence[Contact]
    ) -> Iterator[Leg]:
        """The leg with each contact whose fingers have room behind the thing, all the way."""
        for contact in contacts:
            fingers_m = shapes.corners(contact.fingers) + start_m
            ends_m = [fingers_m + each * contact.direction for each in (-RUN_UPS_M[-1], length_m)]
            if not self.raised.intersects(shapes.hull(np.vstack(ends_m))):
                yield Leg(start_m, float(length_m), contact)

    def _is_level_with(self, heights_m: tuple[float, float]) -> bool:
        entity = self._entity
        return heights_m[1] > entity.bottom_z_m + 2 * _NOISE_M and heights_m[0] < entity.top_z_m

    def _with_margin(self, obstacle: Polygon) -> Polygon:
        """An obstacle grown by the margin, but never into the thing, which may touch it."""
        own = self._entity.outline
        margin_m = min(_MARGIN_M, obstacle.distance(own) - _NOISE_M)
        return obstacle.buffer(margin_m, 2).difference(own.buffer(_NOISE_M))


def _heights_m(points_m: FloatArray) -> tuple[float, float]:
    return float(points_m[:, 2].min()), float(points_m[:, 2].max())
