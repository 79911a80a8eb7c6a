"""Turns the place that a `Reading` describes into a move's area, gap and turn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from math import isfinite, radians, remainder
from typing import cast

import numpy as np
import shapely
from shapely.geometry import Point
from shapely.ops import nearest_points

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.scene_analysis import areas
from edge_vla_common.scene_analysis.stacking import entities_on, stack_under
from edge_vla_common.types.description import Anchor, AnchorRelation, Description, Region
from edge_vla_common.types.plan import BESIDE_RELATIONS, Relation
from edge_vla_common.types.scene import Entity
from edge_vla_common.types.task import Placement, Reading
from edge_vla_reasoning.grounding.phrasing import full_text
from edge_vla_reasoning.grounding.progress import Slot
from edge_vla_reasoning.grounding.references import ReferenceResolver
from edge_vla_reasoning.grounding.viewpoints import direction_of, visible_table
from edge_vla_reasoning.refusals import not_understood, unsupported
from edge_vla_reasoning.task_planning import regions, zones
from edge_vla_reasoning.task_planning.arrangements import Move

# For a move with no stated distance: the shortest, the preferred and the longest.
_PLAIN_MOVE_M = (0.05, 0.10, 0.25)
_SLIGHT_MOVE_M = (0.015, 0.03, 0.06)
_DIRECTION_CONE_DEG = 15.0  # How far such a move, or a place at a stated gap, may be off its axis.
_SIDE_CONE_DEG = 40.0  # How far a place close beside a target may be off that side's axis.
_BESIDE_BAND_M = 0.03  # An object beside a target is no farther than this beyond its gap.
_ON_TARGET = ("to", "on", "above", "in")
_BESIDE = tuple(each.value for each in BESIDE_RELATIONS)
_SIDE_WORDS = {
    "left": "to the left of",
    "right": "to the right of",
    "front": "in front of",
    "back": "behind",
}
_OWN_RELATIONS = {
    "region": Relation.REGION,
    "direction": Relation.DIRECTION,
    "turn": Relation.IN_PLACE,
}


@dataclass(frozen=True)
class _Place:
    """Where a thing's centre may go, in the base frame, and the words for that."""

    shape: shapely.Geometry
    name: str
    preferred_m: Sequence[FloatArray] = field(default_factory=list)


def normalised(reading: Reading) -> Reading:
    """The reading with whatever the object ends on as its target. Raises if its parts conflict."""
    relation, distance_m = reading.relation, reading.distance_m
    supports = [each for each in reading.conditions if each.relation in zones.SUPPORT_RELATIONS]
    is_beside = relation in _BESIDE or reading.second_target is not None
    if supports and is_beside and reading.target and distance_m is None:
        # "Left of the cup, on the tray" is the same as "on the tray, left of the cup".
        beside = Anchor(
            cast(AnchorRelation, relation), reading.target, reading.second_target, reading.viewpoint
        )
        return replace(
            reading,
            relation="in" if supports[0].relation == "in" else "on",
            target=supports[0].landmark,
            second_target=None,
            conditions=(beside, *(each for each in reading.conditions if each is not supports[0])),
        )
    is_offset = distance_m is not None or reading.is_slight
    if relation in _ON_TARGET and reading.directions and distance_m is None and not reading.region:
        region = Region("side", reading.directions, reading.viewpoint)
        return replace(reading, region=region, directions=(), is_slight=False)
    if relation in ("table", "away", "aside"):
        other: Placement = "direction" if reading.directions else "region"
        if reading.directions or reading.region:
            return normalised(replace(reading, relation=other))
        if is_offset:
            relation = "away"
    if reading.directions and relation != "direction":
        raise unsupported("I cannot combine a direction with that place. Give one or the other.")
    if reading.region and relation not in ("region", "between", *_ON_TARGET, *_BESIDE):
        raise unsupported("I can use a corner, a side or the middle only of what a thing goes on.")
    if distance_m is not None:
        if relation not in _BESIDE and (
            relation not in ("direction", "away", "to") or reading.region
        ):
            raise unsupported(
                "I can measure a distance only from where a thing stands, or from a thing beside "
                'it, as in "5 cm to the left" or "5 cm behind the cup".'
            )
        least_m = 0.0 if relation in _BESIDE else areas.MIN_MOVE_M
        if not least_m <= distance_m <= areas.MAX_DISTANCE_M:
            raise unsupported(
                f"I cannot keep a distance of {areas.in_cm(distance_m)}. Give one from "
                f"{areas.in_cm(least_m)} to {areas.in_cm(areas.MAX_DISTANCE_M)}."
            )
    if (turn_deg := reading.turn_deg) is not None and not (
        isfinite(turn_deg) and (relation != "turn" or remainder(turn_deg, 360))
    ):
        raise unsupported(f"A turn by {turn_deg:g} degrees would leave it as it is.")
    return replace(reading, relation=relation)


class Places:
    """Works out the moves of one `normalised` reading, which moves all of ``things``."""

    def __init__(
        self,
        resolver: ReferenceResolver,
        reading: Reading,
        number: int,
        things: Sequence[Entity],
        name_of: Callable[[Entity], str],
    ) -> None:
        self._resolver, self._scene = resolver, resolver.scene
        self._reading, self._number, self._things = reading, number, things
        self._name_of = name_of
        self._words: dict[int, str] = {}  # The user's words for the targets that are bound here.

    def in_order(self, things: Sequence[Entity]) -> list[Entity]:
        """The things in the given order, except that a move in one direction starts at the head."""
        if not self._reading.directions:
            return list(things)
        direction = self._direction()
        return sorted(things, key=lambda each: -float(each.center_m[:2] @ direction))

    def move(self, thing: Entity, to_target: Callable[[], Move]) -> Move:
        """The move of one thing. ``to_target`` gives it for a relation that needs no area."""
        reading = self._reading
        if reading.relation == "between":
            first, second = self._two_targets()
            move = Move(thing, Relation.BETWEEN, first, second_target=second)
        elif reading.relation in _OWN_RELATIONS:
            move = Move(thing, _OWN_RELATIONS[reading.relation])
        else:
            move = to_target()
        conditions = self._conditions()
        if any(step.object_id == thing.id and step.batch for step in self._resolver.progress.taken):
            return move  # Its step has been issued, and the task planner leaves it out.
        if reading.turn_deg is not None:
            move = replace(move, turn_rad=radians(remainder(reading.turn_deg, 360)))
        move, place = self._place_of(move)
        if place is None:
            return move
        if reading.region and reading.relation in ("between", *_BESIDE):
            place = self._within(place, reading.region, thing)
        for condition in conditions:
            zone, preferred_m = zones.required_zone(condition, thing, self._scene)
            name = f"{place.name} and {zones.words_for(condition.anchor)}"
            place = _Place(place.shape & zone, name, place.preferred_m or preferred_m)
        return self._to_place(move, place)

    def _place_of(self, move: Move) -> tuple[Move, _Place | None]:
        """The move with its final relation, and its place if the relation does not say it all."""
        reading, thing, target = self._reading, move.thing, move.target
        is_offset = reading.distance_m is not None or reading.is_slight or reading.inwards
        if reading.relation == "direction" or (reading.relation in ("away", "to") and is_offset):
            offset = replace(move, relation=Relation.DIRECTION, target=None, spot_m=None)
            return offset, self._offset(thing, target)
        stays = (
            move.relation is Relation.ASIDE
            and move.spot_m is None
            and not (reading.conditions or move.surface)
        )
        if reading.relation == "turn" or (stays and move.turn_rad):
            self._require_own_place(thing)
            place = _Place(areas.around(thing.center_m[:2]), "where it stood", [thing.center_m[:2]])
            return replace(move, relation=Relation.IN_PLACE), place
        if target and move.second_target:
            strip, middle_m = areas.between(target, move.second_target)
            name = f'between "{self._name(target)}" and "{self._name(move.second_target)}"'
            return move, _Place(
                strip - target.outline - move.second_target.outline, name, [middle_m]
            )
        if reading.region and reading.relation not in _BESIDE:
            return move, self._region(reading.region, thing, target)
        if target and move.relation in BESIDE_RELATIONS:
            is_plain = reading.distance_m is None and reading.viewpoint == "picture"
            is_plain = is_plain and not reading.region
            place_beside = (
                None if is_plain and not reading.conditions else self._beside(move, target)
            )
            return replace(move, gap_m=reading.distance_m), place_beside
        if not reading.conditions:
            return move, None
        if move.relation is Relation.AT_PLACE_OF:
            raise unsupported("That names the place twice. Give only one of the two.")
        if target:
            name = f'{move.relation.value} "{self._name(target)}"'
            return move, _Place(regions.room_on(target, thing), name)
        table = visible_table(self._scene)
        if reading.relation == "away":
            table -= areas.disc(thing.center_m[:2], 2 * areas.radius_of(thing))
        return replace(move, relation=Relation.REGION, spot_m=None), _Place(table, "on the table")

    def _to_place(self, move: Move, place: _Place) -> Move:
        """The move with the place as its area, or ``NO_ROOM`` if the place cannot be used."""
        thing, name = move.thing, f'"{self._name(move.thing)}"'
        parts = [each for each in shapely.get_parts(place.shape) if each.area]
        if not parts:
            raise EdgeVlaError(ErrorCode.NO_ROOM, f"There is no place for {name} {place.name}.")
        shape = shapely.MultiPolygon(parts)
        fallback = nearest_points(regions.working_part(self._scene), Point(thing.center_m[:2]))[0]
        # With no preference, take the shortest way that stays well within view and reach.
        wished_m = place.preferred_m or [
            nearest_points(shape & regions.working_part(self._scene) or shape, fallback)[0].coords[
                0
            ]
        ]
        preferred_m = sorted(
            (np.array(nearest_points(shape, Point(each))[0].coords[0]) for each in wished_m),
            key=lambda point_m: float(np.linalg.norm(point_m - thing.center_m[:2])),
        )
        is_stated = self._reading.distance_m is not None and self._reading.relation != "away"
        if is_stated and move.relation is Relation.DIRECTION and thing.visible_fraction:
            self._require_room(areas.moved_to(thing, preferred_m[0], move.turn_rad or 0.0), place)
        origin_m = move.target.center_m[:2] if move.target else np.zeros(2)
        return replace(
            move, area=areas.area_of(shape, preferred_m, origin_m), place_name=place.name
        )

    def _require_room(self, placed: Entity, place: _Place) -> None:
        """Raise ``NO_ROOM`` now, so that no thing of a set is moved if another cannot be."""
        scene, name = self._scene, f'"{self._name(placed)}"'
        areas.require_on_visible_surface(placed, name, place.name, scene)
        thing = scene.entity(placed.id)
        leaving = [*self._things, *entities_on(thing, scene)]
        # The place of a thing that an earlier command moves is only a rough prediction.
        ignored_ids = {step.object_id for step in self._resolver.history.steps}
        ignored_ids |= {each.support_id for each in stack_under(thing, scene)}
        for other in scene.entities:
            is_obstacle = not (other.is_flat or other in leaving or other.id in ignored_ids)
            is_obstacle &= other.surface == thing.surface
            if is_obstacle and other.outline.intersects(placed.outline):
                raise EdgeVlaError(
                    ErrorCode.NO_ROOM,
                    f'There is no room for {name} {place.name}: "{self._name(other)}" is there.',
                )

    def _require_own_place(self, thing: Entity) -> None:
        """Refuse a move relative to a thing's own place, if that place is not its to keep."""
        if any(each in self._things for each in entities_on(thing, self._scene)):
            raise unsupported("I cannot shift or turn a stack as a whole. Say where to rebuild it.")
        if self._reading.conditions and not thing.visible_fraction:
            raise unsupported(f'I cannot see "{self._name(thing)}". Give one place for it.')

    def _direction(self) -> FloatArray:
        reading = self._reading
        sides = [direction_of(each, reading.viewpoint, self._scene) for each in reading.directions]
        if any(one @ other < -0.5 for one in sides for other in sides):
            raise not_understood(f"I cannot move a thing {' and '.join(reading.directions)}.")
        total = np.sum(sides, axis=0)
        return np.asarray(total / np.linalg.norm(total))

    def _offset(self, thing: Entity, towards: Entity | None) -> _Place:
        """A move from where the thing stands: to a side, towards a target, or any way at all."""
        self._require_own_place(thing)
        reading, start_m, distance_m = self._reading, thing.center_m[:2], self._reading.distance_m
        least_m, best_m, most_m = _SLIGHT_MOVE_M if reading.is_slight else _PLAIN_MOVE_M
        amount = "a little " if reading.is_slight else ""
        if distance_m is not None:
            slack_m = min(areas.PRECISION_M, distance_m / 2)
            least_m, best_m, most_m = distance_m - slack_m, distance_m, distance_m + slack_m
            amount = f"{areas.in_cm(distance_m)} "
        ring = Point(start_m).buffer(most_m, 32) - Point(start_m).buffer(least_m, 32)
        if towards:
            offset_m = towards.center_m[:2] - start_m
            direction = offset_m / max(float(np.linalg.norm(offset_m)), 1e-6)
            name = f'{amount}closer to "{self._name(towards)}"'
        elif reading.inwards:
            offset_m = np.array(visible_table(self._scene).centroid.coords[0]) - start_m
            if np.linalg.norm(offset_m) < least_m:
                raise unsupported(f'"{self._name(thing)}" is in the middle of the table already.')
            direction, name = offset_m / np.linalg.norm(offset_m), f"{amount}farther from the edge"
        elif reading.directions:
            direction = self._direction()
            sides = " and ".join(_SIDE_WORDS[each] for each in reading.directions)
            name = f"{amount}{sides} where it stood{_as_seen(reading.viewpoint)}"
        else:
            return _Place(ring, f"{amount}away from where it stood")
        goal_m = start_m + best_m * direction
        if distance_m is not None:
            return _Place(areas.around(goal_m, distance_m), name, [goal_m])
        cone = areas.sector(start_m, direction, _DIRECTION_CONE_DEG, 2 * most_m)
        return _Place(ring & cone, name, [goal_m])

    def _beside(self, move: Move, target: Entity) -> _Place:
        reading, radius_m = self._reading, areas.radius_of(move.thing)
        gap_m, name = reading.distance_m, f'"{self._name(target)}"'
        reach_m = radius_m + (gap_m or 0.0)
        band = target.outline.buffer(reach_m + _BESIDE_BAND_M, 4) - target.outline
        amount = "" if gap_m is None else f"{areas.in_cm(gap_m)} "
        if move.relation is Relation.NEAR:
            return _Place(band, f"{amount}from {name}" if amount else f"near {name}")
        side = zones.SIDES[move.relation.value]
        direction = direction_of(side, reading.viewpoint, self._scene)
        cone_deg = _SIDE_CONE_DEG if gap_m is None else _DIRECTION_CONE_DEG
        cone = areas.sector(target.center_m[:2], direction, cone_deg, 2 * areas.MAX_DISTANCE_M)
        return _Place(
            band & cone,
            f"{amount}{_SIDE_WORDS[side]} {name}{_as_seen(reading.viewpoint)}",
            [zones.edge_of(target, direction) + reach_m * direction],
        )

    def _within(self, place: _Place, region: Region, thing: Entity) -> _Place:
        """The part of a place that lies in a region of the table."""
        if region.part == "other_side":
            region = regions.other_side(thing, self._scene)
        name = f"{place.name} and {regions.words_for(region)} of the table"
        shape = place.shape & regions.whole_of_table(region, self._scene)
        return _Place(shape, name + _as_seen(region.viewpoint), place.preferred_m)

    def _region(self, region: Region, thing: Entity, target: Entity | None) -> _Place:
        count = len(self._things)
        if region.part == "other_side":
            region = regions.other_side(thing, self._scene)
        if target:
            shape, preferred_m = regions.of_target(region, target, thing, count, self._scene)
        else:
            shape, preferred_m = regions.of_table(region, count, self._scene)
        surface = f'"{self._name(target)}"' if target else "the table"
        name = f"{regions.words_for(region)} of {surface}{_as_seen(region.viewpoint)}"
        return _Place(shape, name, preferred_m)

    def _two_targets(self) -> tuple[Entity, Entity]:
        wanted, other = self._reading.target, self._reading.second_target
        assert wanted is not None
        if other:
            first = self._bind_one(wanted, "target", self._things)
            return first, self._bind_one(other, "second target", [*self._things, first])
        found = self._candidates(wanted, "target", self._things)
        if len(found) != 2:
            raise not_understood(
                f'"Between" needs two things, and I see {len(found)} for "{full_text(wanted)}".'
            )
        self._resolver.resolved[self._slot("target")] = (found[0].id, found[1].id)
        return found[0], found[1]

    def _conditions(self) -> list[zones.Landmarks]:
        def landmarks(wanted: Description | None, role: str) -> list[Entity]:
            if wanted is None:
                return []
            if not wanted.several:
                return [self._bind_one(wanted, role, self._things)]
            found = self._candidates(wanted, role, self._things)
            self._resolver.resolved[self._slot(role)] = tuple(each.id for each in found)
            return found

        return [
            zones.Landmarks(
                anchor,
                landmarks(anchor.landmark, f"landmark {index}"),
                landmarks(anchor.second_landmark, f"second landmark {index}"),
            )
            for index, anchor in enumerate(self._reading.conditions)
        ]

    def _bind_one(self, wanted: Description, role: str, taken: Sequence[Entity]) -> Entity:
        found = self._candidates(wanted, role, taken)
        entity = self._resolver.bind_one(wanted, found, self._slot(role))
        self._resolver.recogniser.check_words(wanted, entity, may_hold_verb=False)
        self._words[entity.id] = "" if wanted.pronoun else wanted.text
        return entity

    def _candidates(self, wanted: Description, role: str, taken: Sequence[Entity]) -> list[Entity]:
        found = self._resolver.target_candidates("near", wanted, self._slot(role))
        if others := [each for each in found if each not in taken]:
            return others
        raise unsupported(f'"{wanted.text}" is named twice. Name different things.')

    def _name(self, entity: Entity) -> str:
        return self._words.get(entity.id) or self._name_of(entity)

    def _slot(self, role: str) -> Slot:
        return Slot(self._resolver.progress.index, self._number, role)


def _as_seen(viewpoint: str) -> str:
    return " as I see it" if viewpoint == "robot" else ""
