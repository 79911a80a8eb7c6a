"""Works out the moves that build a stack, a swap or a group from entities already chosen."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from edge_vla_common.scene_analysis.stacking import entities_on, object_below, stack_under
from edge_vla_common.types.plan import Relation
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_reasoning.grounding.forms import solid_of
from edge_vla_reasoning.refusals import unsupported

_TOGETHER_M = 0.025  # The widest gap between neighbours in a group.
_SAME_WIDTH_M = 0.004  # Widths are compared in steps of about this size.


@dataclass(frozen=True)
class Move:
    """A ``PLACE`` step, before its names and pixels are filled in."""

    thing: Entity
    relation: Relation
    target: Entity | None = None
    spot_m: tuple[float, float] | None = None

    @property
    def is_in_place(self) -> bool:
        """Whether the move sets aside a thing that is on the bare table already."""
        return self.relation is Relation.ASIDE and self.spot_m is None


def spot_of(entity: Entity) -> tuple[float, float]:
    return float(entity.center_m[0]), float(entity.center_m[1])


def aside(thing: Entity) -> Move:
    """The move to a free part of the table, clear of where the thing is now."""
    return Move(thing, Relation.ASIDE, spot_m=spot_of(thing))


def upon(thing: Entity, target: Entity) -> Move:
    """The move into a hollow target, or onto any other."""
    return Move(thing, Relation.IN if target.is_hollow else Relation.ON, target)


def is_done(move: Move, scene: Scene) -> bool:
    """Whether the thing is already on or in its target. The agent checks other relations."""
    if move.target is None or move.relation not in (Relation.ON, Relation.IN):
        return False
    lowest = stack_under(move.thing, scene)[0]
    is_below_rim = move.thing.bottom_z_m < move.target.top_z_m - 0.01
    return move.thing.support_id == move.target.id or (
        move.relation is Relation.IN and lowest.support_id == move.target.id and is_below_rim
    )


def top_first(things: Sequence[Entity], scene: Scene) -> list[Entity]:
    """The order in which to move things: the top of a stack first, so that none is in the way.

    Among three or more, wide things go before narrow ones, which can then fill the gaps.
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
    flat = [each for each in by_size(things) if solid_of(each) != "ball"]
    built: list[Entity] = []
    for top in flat:
        stack = stack_under(top, scene)
        stack = stack[stack.index(base) + 1 :] if base in stack else stack
        is_on_base = stack[0].support_id == base.id if base else len(stack) > 1
        if is_on_base and set(stack) <= set(flat) and len(stack) > len(built):
            built = stack
    rest = [each for each in flat if each not in built]
    if built and rest and rest[0].size_m[:2].min() > 1.5 * built[-1].size_m[:2].min():
        built, rest = [], flat
    return [*built, *rest, *(each for each in things if each not in flat)]


def stacking(layers: Sequence[Entity], scene: Scene) -> Iterator[Move]:
    """The moves that put each layer on the one before it. A part that is already built stays."""
    if len(layers) < 2:
        return
    moves = [upon(thing, below) for below, thing in pairwise(layers)]
    is_upside_down = any(each in layers[1:] for each in stack_under(layers[0], scene))
    standing = next((i for i, move in enumerate(moves) if not is_done(move, scene)), len(moves))
    if layers[standing].is_solid:
        yield from (aside(each) for each in entities_on(layers[standing], scene) if each in layers)
    if is_upside_down:
        yield aside(layers[0])
    yield from moves[standing:]


def swapping(one: Entity, other: Entity, scene: Scene) -> list[Move]:
    """The moves that swap two entities. One is set aside while the other takes its place."""
    if one in entities_on(other, scene):
        one, other = other, one
    if other in entities_on(one, scene):
        if other.support_id != one.id:
            raise unsupported(
                "Something lies between the two. Name the order in which to stack them all.",
            )
        return [
            *map(aside, entities_on(one, scene)),
            aside(one),
            Move(other, Relation.AT_PLACE_OF, one, spot_of(one)),
            upon(one, other),
        ]
    # Clear both first. Otherwise a cover might be set down in the place that has just come free.
    return [
        *map(aside, [*entities_on(one, scene), *entities_on(other, scene), one]),
        Move(other, Relation.AT_PLACE_OF, one, spot_of(one)),
        Move(one, Relation.AT_PLACE_OF, other, spot_of(other)),
    ]


def gathering(group: Sequence[Entity], scene: Scene) -> Iterator[Move]:
    """The moves that gather a group around the member with most neighbours, or else most room."""

    def is_beside(one: Entity, other: Entity) -> bool:
        return not object_below(one, scene) and one.outline.distance(other.outline) <= _TOGETHER_M

    def suitability(each: Entity) -> tuple[bool, int, float]:
        strangers = [e for e in scene.entities if e not in group and not e.is_flat]
        room_m = min((each.outline.distance(other.outline) for other in strangers), default=0.0)
        is_free = not object_below(each, scene) and not entities_on(each, scene)
        return is_free, sum(is_beside(other, each) for other in group), room_m

    centre = max(group, key=suitability)
    if object_below(centre, scene):
        yield aside(centre)
    for each in top_first(group, scene):
        if each is not centre and not is_beside(each, centre):
            yield Move(each, Relation.NEAR, centre)
