"""Where a scene's things stand, and whether they can stand there."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from shapely.geometry import MultiPoint, Point, Polygon, box

from edge_vla_common.errors import InputError
from edge_vla_common.geometry.transforms import (
    FloatArray,
    Transform,
    transform_from_rpy,
    transform_points,
)
from edge_vla_sim.worlds.cell import WORK_AREA_M
from edge_vla_sim.worlds.scene import BIN_WALL_M, Card, SceneObject, Shape, SimScene, is_bin

_EDGE_TOLERANCE_M = 0.02
_TOUCH_M = 0.0005
_CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
_RIMS = np.array(
    [
        (math.cos(angle) / 2, math.sin(angle) / 2, z)
        for angle in np.linspace(0, 2 * math.pi, 24, endpoint=False)
        for z in (-0.5, 0.5)
    ]
)


@dataclass(frozen=True, eq=False)
class Body:
    """A thing at a pose. The pose is that of its bounding box's centre."""

    thing: Card | SceneObject
    to_base: Transform

    @property
    def size_m(self) -> tuple[float, float, float]:
        thing = self.thing
        return (thing.size, thing.size, 0.0) if isinstance(thing, Card) else thing.size

    @property
    def center_m(self) -> FloatArray:
        return self.to_base[:3, 3]

    @cached_property
    def hull_m(self) -> FloatArray:
        """Points (n, 3) that span its outline from above, and its height."""
        shape = self.thing.shape if isinstance(self.thing, SceneObject) else Shape.BOX
        if shape is Shape.SPHERE:
            return np.asarray(_RIMS * self.size_m + self.center_m)
        unit = _RIMS if shape is Shape.CYLINDER else _CORNERS
        return transform_points(self.to_base, unit * self.size_m)

    @cached_property
    def footprint(self) -> Polygon:
        return MultiPoint(self.hull_m[:, :2]).convex_hull

    @property
    def surface(self) -> Polygon:
        """The part of the footprint on which something can stand: for a bin, its floor."""
        return self.footprint.buffer(-BIN_WALL_M) if is_bin(self.thing) else self.footprint

    @property
    def bottom_z_m(self) -> float:
        return float(self.hull_m[:, 2].min())

    @property
    def top_z_m(self) -> float:
        return float(self.hull_m[:, 2].max())

    @property
    def surface_z_m(self) -> float:
        return self.bottom_z_m + BIN_WALL_M if is_bin(self.thing) else self.top_z_m

    def is_over(self, other: "Body") -> bool:
        """Whether its centre is over the other's footprint."""
        return bool(other.footprint.covers(Point(self.center_m[:2])))


def stand(thing: Card | SceneObject, at_m: tuple[float, float], on_z_m: float = 0.0) -> Body:
    """A thing upright at a place, with its bottom at a height."""
    height = thing.size[2] if isinstance(thing, SceneObject) else 0.0
    center = (*at_m, on_z_m + height / 2)
    return Body(thing, transform_from_rpy(center, (0, 0, math.radians(thing.yaw_deg))))


def lay_out(scene: SimScene) -> dict[str, Body]:
    """Every thing where it starts, by name. Raises `InputError` if the scene cannot be built."""
    bodies = {card.name: stand(card, card.at) for card in scene.cards}
    waiting = sorted(scene.objects, key=lambda each: not is_bin(each))
    while waiting:
        ready = next((each for each in waiting if each.on_top_of in (None, *bodies)), None)
        if ready is None:
            raise InputError(
                f"'{waiting[0].name}' is in a stack that never reaches the table. Mend 'on_top_of'."
            )
        bodies[ready.name] = _settle(ready, bodies)
        waiting.remove(ready)
    for body in bodies.values():
        _check_in_work_area(body)
    for first, second in itertools.combinations(bodies.values(), 2):
        if collide(first, second):
            raise InputError(
                f"'{first.thing.name}' and '{second.thing.name}' overlap. "
                "Move one, or stack objects with 'on_top_of'."
            )
    return {name: bodies[name] for name in scene.things}


def collide(first: Body, second: Body) -> bool:
    """Whether two upright things claim the same space. An object may stand on a card."""
    cards = isinstance(first.thing, Card) + isinstance(second.thing, Card)
    shared_height = min(first.top_z_m, second.top_z_m) - max(first.bottom_z_m, second.bottom_z_m)
    if cards == 1 or (cards == 0 and shared_height < _TOUCH_M):
        return False
    if first.footprint.distance(second.footprint) > 0:
        return False
    if _lies_in(first, second) or _lies_in(second, first):
        return False
    return bool(first.footprint.buffer(-2 * _TOUCH_M).intersects(second.footprint))


def _lies_in(body: Body, container: Body) -> bool:
    return (
        is_bin(container.thing)
        and body.bottom_z_m > container.surface_z_m - _TOUCH_M
        and bool(container.surface.buffer(_TOUCH_M).covers(body.footprint))
    )


def _settle(thing: SceneObject, bodies: dict[str, Body]) -> Body:
    if thing.on_top_of is None:
        assert thing.at is not None
        for container in bodies.values():
            if _lies_in(inside := stand(thing, thing.at, container.surface_z_m), container):
                return inside
        return stand(thing, thing.at)
    support = bodies[thing.on_top_of]
    if isinstance(support.thing, SceneObject) and support.thing.shape is Shape.SPHERE:
        raise InputError(f"'{thing.name}' would roll off '{thing.on_top_of}'. Stack it elsewhere.")
    at = thing.at or (float(support.center_m[0]), float(support.center_m[1]))
    body = stand(thing, at, support.surface_z_m)
    if not body.is_over(support):
        raise InputError(
            f"'{thing.name}' is not over '{thing.on_top_of}'. Leave out its 'at' to centre it."
        )
    if is_bin(support.thing) and not _lies_in(body, support):
        return stand(thing, at, support.top_z_m)
    return body


def _check_in_work_area(body: Body) -> None:
    # Far enough away, a footprint rounds to a point, so the centre is checked first.
    area = box(*WORK_AREA_M).buffer(_EDGE_TOLERANCE_M)
    if not (np.abs(body.center_m).max() < 10 and area.covers(body.footprint)):
        x0, y0, x1, y1 = WORK_AREA_M
        raise InputError(
            f"'{body.thing.name}' is off the table. Keep all of it within "
            f"x {x0} to {x1} m and y {y0} to {y1} m."
        )
