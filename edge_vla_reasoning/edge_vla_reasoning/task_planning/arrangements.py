"""Works out the moves that stack, swap, gather or sort entities that are already chosen."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from edge_vla_common.scene_analysis.stacking import entities_on, object_below, stack_under
from edge_vla_common.types.plan import Area, Relation, Step, Task
from edge_vla_common.types.scene import NO_ENTITY, Entity, Scene
from edge_vla_common.types.task import Arrangement
from edge_vla_reasoning.grounding.forms import solid_of
from edge_vla_reasoning.grounding.recogniser import Recogniser
from edge_vla_reasoning.refusals import not_understood, unsupported

_MAX_GROUP_GAP_M = 0.025  # The widest gap between neighbours in a group.
_SAME_WIDTH_M = 0.004  # Widths are compared in steps of about this size.
Classes = Mapping[str, Sequence[Entity]]

_MIN_COLOUR_SHARE = 0.3  # Minimum fraction of a bin or card that must have a class's colour.
# Shapes that are sorted into one class.
_SHAPE_CLASSES = {"cube": "box", "block": "box", "can": "cylinder", "": "other"}


@dataclass(frozen=True)
class Move:
    """A ``PLACE`` step, before its names and pixels are filled in."""

    thing: Entity
    relation: Relation
    target: Entity | None = None
    spot_m: tuple[float, float] | None = None
    second_target: Entity | None = None
    area: Area | None = None
    gap_m: float | None = None
    turn_rad: float | None = None
    place_name: str = ""
    surface: str = ""

    @property
    def is_plain(self) -> bool:
        """Whether the relation and the target say all that is asked."""
        return self.area is None and not self.turn_rad

    @property
    def is_in_place(self) -> bool:
        """Whether the move sets aside an object that is already directly on the table."""
        return (
            self.relation is Relation.ASIDE
            and self.spot_m is None
            and self.is_plain
            and not self.surface
        )

    def step(self, name_of: Callable[[Entity], str]) -> Step:
        step = replace(
            step_on(Task.PLACE, self.thing, name_of),
            relation=self.relation,
            spot_m=self.spot_m,
            second_target_id=self.second_target.id if self.second_target else NO_ENTITY,
            area=self.area,
            gap_m=self.gap_m,
            turn_rad=self.turn_rad,
            place_name=self.place_name,
            surface=self.surface,
        )
        if (target := self.target) is None:
            return step
        return replace(
            step, target_id=target.id, target_px=target.pixel, target_name=name_of(target)
        )


def step_on(task: Task, thing: Entity, name_of: Callable[[Entity], str]) -> Step:
    return Step(task=task, object_id=thing.id, object_px=thing.pixel, object_name=name_of(thing))


def spot_of(entity: Entity) -> tuple[float, float]:
    return float(entity.center_m[0]), float(entity.center_m[1])


def aside(thing: Entity) -> Move:
    """The move to a free part of the table, away from the object's current position."""
    return Move(thing, Relation.ASIDE, spot_m=spot_of(thing))


def to_place_of(thing: Entity, target: Entity, before: Entity) -> Move:
    """The move to where the target stood, which ``before`` records."""
    return Move(thing, Relation.AT_PLACE_OF, target, spot_of(before), surface=before.surface)


def upon(thing: Entity, target: Entity) -> Move:
    """The move into a hollow target, or onto any other."""
    return Move(thing, Relation.IN if target.is_hollow else Relation.ON, target)


def is_done(move: Move, scene: Scene) -> bool:
    """Whether the object is already on or in its target. The agent checks other relations."""
    if move.target is None or move.relation not in (Relation.ON, Relation.IN) or not move.is_plain:
        return False
    lowest = stack_under(move.thing, scene)[0]
    is_below_rim = move.thing.bottom_z_m < move.target.top_z_m - 0.01
    return move.thing.support_id == move.target.id or (
        move.relation is Relation.IN and lowest.support_id == move.target.id and is_below_rim
    )


def top_first(things: Sequence[Entity], scene: Scene) -> list[Entity]:
    """The order in which to move objects: the top of a stack first, so that none is blocked.

    Among three or more, wide objects go before narrow ones, which can then fill the gaps.
    """
    ordered = sorted(things, key=_width_rank, reverse=True) if len(things) > 2 else things
    return sorted(ordered, key=lambda each: len(entities_on(each, scene)))


def _width_rank(entity: Entity) -> int:
    return round(float(np.sqrt(entity.size_m[0] * entity.size_m[1])) / (2 * _SAME_WIDTH_M))


def by_size(things: Sequence[Entity]) -> list[Entity]:
    """The entities from the widest to the narrowest. Of equally wide ones, the taller is first."""
    ordered = sorted(things, key=lambda each: -each.size_m[0] * each.size_m[1])
    widths_m = [float(np.sqrt(each.size_m[0] * each.size_m[1])) for each in ordered]
    tiers = np.cumsum([0, *(-np.diff(widths_m) > _SAME_WIDTH_M / 2)])
    ranks = {each: (tier, -each.height_m) for each, tier in zip(ordered, tiers, strict=False)}
    return sorted(ordered, key=ranks.__getitem__)


def steadiest_order(things: Sequence[Entity], base: Entity | None, scene: Scene) -> list[Entity]:
    """A stable stacking order from the bottom up: any existing stack, then by size, then balls."""
    stackable = [each for each in by_size(things) if solid_of(each) != "ball"]
    existing_stack: list[Entity] = []
    for top in stackable:
        stack = stack_under(top, scene)
        stack = stack[stack.index(base) + 1 :] if base in stack else stack
        is_on_base = stack[0].support_id == base.id if base else len(stack) > 1
        if is_on_base and set(stack) <= set(stackable) and len(stack) > len(existing_stack):
            existing_stack = stack
    rest = [each for each in stackable if each not in existing_stack]
    # Rebuild from scratch if the next object is much wider than the top of the existing stack.
    if (
        existing_stack
        and rest
        and rest[0].size_m[:2].min() > 1.5 * existing_stack[-1].size_m[:2].min()
    ):
        existing_stack, rest = [], stackable
    return [*existing_stack, *rest, *(each for each in things if each not in stackable)]


def stacking(layers: Sequence[Entity], scene: Scene) -> Iterator[Move]:
    """The moves that put each layer on the previous one. Layers already in place are not moved."""
    if len(layers) < 2:
        return
    moves = [upon(thing, below) for below, thing in pairwise(layers)]
    is_upside_down = any(each in layers[1:] for each in stack_under(layers[0], scene))
    built_count = next((i for i, move in enumerate(moves) if not is_done(move, scene)), len(moves))
    if layers[built_count].is_solid:
        yield from (
            aside(each) for each in entities_on(layers[built_count], scene) if each in layers
        )
    if is_upside_down:
        yield aside(layers[0])
    yield from moves[built_count:]


def swapping(one: Entity, other: Entity, scene: Scene) -> list[Move]:
    """The moves that swap two entities. One is set aside while the other takes its place."""
    if one in entities_on(other, scene):
        one, other = other, one
    if other in entities_on(one, scene):
        if other.support_id != one.id:
            raise unsupported(
                "Something lies between the two. Name the order in which to stack them all."
            )
        return [
            *map(aside, entities_on(one, scene)),
            aside(one),
            to_place_of(other, one, one),
            upon(one, other),
        ]
    # Uncover both first, so that no covering object is set down in a vacated place.
    return [
        *map(aside, [*entities_on(one, scene), *entities_on(other, scene), one]),
        to_place_of(other, one, one),
        to_place_of(one, other, other),
    ]


def gathering(group: Sequence[Entity], scene: Scene) -> Iterator[Move]:
    """The moves that gather a group around the member with most neighbours, or else most room."""

    def is_beside(one: Entity, other: Entity) -> bool:
        return (
            not object_below(one, scene) and one.outline.distance(other.outline) <= _MAX_GROUP_GAP_M
        )

    def suitability(each: Entity) -> tuple[bool, int, float]:
        non_members = [e for e in scene.entities if e not in group and not e.is_flat]
        room_m = min((each.outline.distance(other.outline) for other in non_members), default=0.0)
        is_free = not object_below(each, scene) and not entities_on(each, scene)
        return is_free, sum(is_beside(other, each) for other in group), room_m

    centre = max(group, key=suitability)
    if object_below(centre, scene):
        yield aside(centre)
    for each in top_first(group, scene):
        if each is not centre and not is_beside(each, centre):
            yield Move(each, Relation.NEAR, centre)


def sorting(
    goal: Arrangement,
    things: list[Entity],
    named: list[Entity],
    scene: Scene,
    recogniser: Recogniser,
    forbidden: Sequence[Entity],
) -> tuple[list[Move], dict[Entity, str]]:
    """The moves that sort objects into the ``named`` places, other suitable places, or groups.

    The second result maps each object that cannot be sorted to the reason, for the user.
    """
    in_view = [] if goal.in_groups else [each for each in scene.entities if not each.is_solid]
    in_view = [each for each in in_view if each not in forbidden]
    places = sorted(named or in_view, key=lambda each: each.is_flat)  # Prefer bins to cards.
    by = goal.by or _infer_criterion(things, places, recogniser)
    classes = classify(things, by, recogniser)
    place_of_class = _by_colour_or_print(classes, places, by, recogniser)
    # If the bins are colour-coded, do not assign a colour to a spare bin of another colour.
    if not (place_of_class and by == "colour"):
        free = [e for e in places if e not in place_of_class.values() and (named or e.is_hollow)]
        unassigned_classes = {
            name: members for name, members in classes.items() if name not in place_of_class
        }
        place_of_class |= _by_nearness(unassigned_classes, free, scene, recogniser)
    # Make groups instead if too few classes have a card: one matching card is a coincidence.
    if (
        not named
        and all(e.is_flat for e in place_of_class.values())
        and len(place_of_class) < min(2, len(classes))
    ):
        return [move for members in classes.values() for move in gathering(members, scene)], {}
    place_of_thing = {
        each: place_of_class[name] for name in place_of_class for each in classes[name]
    }
    ordered = top_first(things, scene)
    moves = [upon(each, place_of_thing[each]) for each in ordered if each in place_of_thing]
    return moves, {each: f"no place for its {by}" for each in ordered if each not in place_of_thing}


def classify(things: Sequence[Entity], by: str, recogniser: Recogniser) -> Classes:
    """Group entities by "colour", "shape" or "kind". Any other criterion gives one class."""

    def shape(entity: Entity) -> str:
        return _SHAPE_CLASSES.get(solid_of(entity), solid_of(entity))

    criteria: dict[str, Callable[[Entity], str]] = {
        "colour": recogniser.main_colour,
        "shape": shape,
        "kind": lambda entity: recogniser.category(entity) or shape(entity),
    }
    classes = defaultdict(list)
    for each in things:
        classes[criteria[by](each) if by in criteria else ""].append(each)
    return classes


def _infer_criterion(
    things: Sequence[Entity], places: Sequence[Entity], recogniser: Recogniser
) -> str:
    """The criterion if none is given: one that the bins suggest, or the only one that differs."""
    options = {by: classify(things, by, recogniser) for by in ("colour", "kind")}
    for by, classes in options.items():
        if len(_by_colour_or_print(classes, places, by, recogniser)) >= min(2, len(classes)):
            return by
    dividing_criteria = [by for by, classes in options.items() if 1 < len(classes) < len(things)]
    dividing_criteria = dividing_criteria or [
        by for by, classes in options.items() if len(classes) > 1
    ]
    if len(dividing_criteria) != 1:
        raise not_understood(
            'Should I sort "by colour" or "by kind"? Say it again with one of them.'
        )
    return dividing_criteria[0]


def _by_nearness(
    classes: Classes, free: Sequence[Entity], scene: Scene, recogniser: Recogniser
) -> dict[str, Entity]:
    """Assign a free place to each class, preferring nearby ones. Empty if there are too few."""
    names = list(classes)
    if not names or len(free) < len(names):
        return {}

    def cost(name: str, place: Entity) -> float:
        things = classes[name]
        inside_count = sum(stack_under(each, scene)[0].support_id == place.id for each in things)
        has_same_colour = all(
            recogniser.main_colour(each) == recogniser.main_colour(place) for each in things
        )
        distance_m = np.mean([np.linalg.norm(each.center_m - place.center_m) for each in things])
        # Members already in the place count most, then a matching colour, and distance least.
        return float(distance_m - 10 * inside_count - 3 * has_same_colour)

    rows, columns = linear_sum_assignment([[cost(n, each) for each in free] for n in names])
    return {names[row]: free[column] for row, column in zip(rows, columns, strict=True)}


def _by_colour_or_print(
    classes: Classes, places: Sequence[Entity], by: str, recogniser: Recogniser
) -> dict[str, Entity]:
    """Assign to each class a place whose colour or printed text matches it."""
    chosen: dict[str, Entity] = {}
    if by == "colour":
        shares: dict[Entity, Mapping[Any, float]] = {e: recogniser.colours(e) for e in places}
        candidates = [(shares[place][name], name, place) for name in classes for place in places]
        for share, name, place in sorted(candidates, key=lambda offer: -offer[0]):
            if share >= _MIN_COLOUR_SHARE and name not in chosen and place not in chosen.values():
                chosen[name] = place
    for place in places if len(chosen) < len(classes) else ():
        for name in recogniser.printed_classes(place):
            if (name := _SHAPE_CLASSES.get(name, name)) in classes:
                chosen[name] = place
    return chosen
