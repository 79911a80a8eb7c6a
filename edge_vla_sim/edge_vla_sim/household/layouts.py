"""Draw a household task's scene: which bystanders it has, and how everything lies."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import shapely
from shapely import affinity

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_sim.household.catalog import Catalog, HouseholdTask, Start
from edge_vla_sim.household.stable_poses import stable_poses
from edge_vla_sim.worlds.body import Body
from edge_vla_sim.worlds.cell import WORK_AREA_M
from edge_vla_sim.worlds.layout import stand
from edge_vla_sim.worlds.randomization import NoFreePlaceError
from edge_vla_sim.worlds.scene import SceneObject
from edge_vla_sim.worlds.tasks import GoalRelation

# How many things a layout has, apart from the target.
_APART_COUNT, _TOUCHING_COUNT, _CONTAINED_COUNT, _PILE_BASE_COUNT, _PILE_TOP_COUNT = 5, 5, 3, 3, 2
_APART_GAP_M = 0.03
_TOUCHING_GAP_M = 0.0005
_DROP_GAP_M = 0.002  # A thing is released this far above what it will land on.
_PILE_SCATTER_M = 0.025  # The standard deviation of a release around the thing below it.
_MAX_LAYER_HEIGHT_M = 0.075  # Things in a pile lie low, since nothing stays on a standing bottle.
_MAX_TOP_KG = 0.13
_MAX_CONTAINED_SHARE = 0.5  # Of the container's length, for things that share it.
_MAX_TRIES = 200

_Position = Callable[[], FloatArray]


def draw_objects(
    task: HouseholdTask, catalog: Catalog, random: np.random.Generator
) -> tuple[SceneObject, ...]:
    """Lay out a task's objects, lowest first, or raise `NoFreePlaceError`.

    Those in a pile or a container are to be dropped, so only the physics can tell how they end.
    """
    table = _Table(task, catalog, random)
    target = [table.target()] if task.target else []
    if task.start is Start.APART:
        things = [table.tossed(key) for key in (task.object, *table.bystanders(_APART_COUNT - 1))]
        for thing in sorted([*target, *things], key=_length_m, reverse=True):
            table.put_apart(thing)
        return table.objects
    for thing in target:
        table.put_apart(thing)
    if task.start is Start.TOUCHING:
        keys = table.bystanders(_TOUCHING_COUNT - 1)
        keys.insert(random.integers(2), task.object)  # So that it is not always at the edge.
        table.put_together([table.tossed(key) for key in keys])
    elif task.start.container:
        _fill_container(table, task.start.container, task.object)
    else:
        _build_pile(table, task)
    return table.objects


def _fill_container(table: "_Table", container_key: str, object_key: str) -> None:
    container = table.put_apart(table.catalog.thing(container_key))
    limit_m = _MAX_CONTAINED_SHARE * max(container.size_m)
    others = table.bystanders(
        _CONTAINED_COUNT - 1, lambda key: _length_m(table.catalog.thing(key)) < limit_m
    )
    contents = [table.tossed(key, is_low=True) for key in (object_key, *others)]
    table.put_together(contents, inside=container)
    for key in table.bystanders(2):
        table.put_apart(table.tossed(key))


def _build_pile(table: "_Table", task: HouseholdTask) -> None:
    """Pack a layer of things, and drop a few light ones on it. The first is dropped on the first.

    In the physics, a pile creeps without end if it holds a round thing or has a heavy one on top.
    """
    items = table.catalog.items

    def stays_put(key: str) -> bool:
        heights_m = (pose.height_m for pose in stable_poses(items[key].mesh))
        return not items[key].rolls and min(heights_m) <= _MAX_LAYER_HEIGHT_M

    top, base = ([task.object], []) if task.start is Start.ON_PILE else ([], [task.object])
    top += table.bystanders(
        _PILE_TOP_COUNT - len(top), lambda key: items[key].mass <= _MAX_TOP_KG and stays_put(key)
    )
    base += table.bystanders(_PILE_BASE_COUNT - len(base), stays_put)
    layer = table.put_together([table.tossed(key, is_low=True) for key in base])
    for key, below in zip(top, layer, strict=False):
        table.drop_on(table.tossed(key, is_low=True), below, layer)


class _Table:
    """The things that have been laid out so far, and the ways to add more."""

    def __init__(self, task: HouseholdTask, catalog: Catalog, random: np.random.Generator) -> None:
        self.catalog, self._task, self._random = catalog, task, random
        self._unused = [str(key) for key in random.permutation(catalog.bystanders(task))]
        self._bodies: list[Body] = []

    @property
    def objects(self) -> tuple[SceneObject, ...]:
        return tuple(body.thing for body in self._bodies if isinstance(body.thing, SceneObject))

    def bystanders(self, count: int, suits: Callable[[str], bool] = bool) -> list[str]:
        """Take some objects that are not on the table yet."""
        chosen: list[str] = []
        for key in list(self._unused):
            if len(chosen) < count and suits(key):
                chosen.append(key)
                self._unused.remove(key)
        return chosen

    def tossed(self, key: str, is_low: bool = False) -> SceneObject:
        """An object in a random stable pose."""
        poses = stable_poses(self.catalog.items[key].mesh)
        if is_low:
            limit_m = max(_MAX_LAYER_HEIGHT_M, min(pose.height_m for pose in poses))
            poses = [pose for pose in poses if pose.height_m <= limit_m]
        weights = np.array([pose.probability for pose in poses])
        pose = poses[self._random.choice(len(poses), p=weights / weights.sum())]
        return self.catalog.thing(key).model_copy(update={"rpy_deg": pose.rpy_deg})

    def target(self) -> SceneObject:
        """The task's target. If it receives the object, it is upright if hollow, or else flat."""
        key = self._task.target
        assert key is not None
        if self._task.relation not in (GoalRelation.IN, GoalRelation.ON):
            return self.tossed(key)
        thing = self.catalog.thing(key)
        if thing.mesh is None or Body(thing, np.eye(4)).is_container:
            return thing
        flattest = min(stable_poses(thing.mesh), key=lambda pose: pose.height_m)
        return thing.model_copy(update={"rpy_deg": flattest.rpy_deg})

    def put_apart(self, thing: SceneObject) -> Body:
        return self._add(self._find_place(thing, self._anywhere, self._room(self._bodies)))

    def put_together(self, things: Sequence[SceneObject], inside: Body | None = None) -> list[Body]:
        """Put down things that each touch an earlier one, on the table or in a container."""
        room = inside.surface if inside else self._room(self._bodies)
        # The first thing leaves room around it for the others.
        first_room = room if inside else room.buffer(-_APART_GAP_M)
        group = [self._find_place(things[0], lambda: self._random_point(room), first_room)]
        for thing in things[1:]:
            group.append(self._slide_to(thing, group, room))
        if inside:
            group = [_released_above(body, [inside]) for body in group]
        return [self._add(body) for body in group]

    def drop_on(self, thing: SceneObject, below: Body, layer: Sequence[Body]) -> None:
        def position() -> FloatArray:
            return np.asarray(self._random.normal(below.center_m[:2], _PILE_SCATTER_M))

        others = [body for body in self._bodies if body not in layer and not body.is_dropped]
        body = self._find_place(thing, position, self._room(others))
        self._add(_released_above(body, self._bodies))

    def _add(self, body: Body) -> Body:
        self._bodies.append(body)
        return body

    def _anywhere(self) -> FloatArray:
        return self._random_point(shapely.box(*WORK_AREA_M))

    def _random_point(self, area: shapely.Geometry) -> FloatArray:
        return np.asarray(self._random.uniform(area.bounds[:2], area.bounds[2:]))

    @staticmethod
    def _room(bodies: Sequence[Body]) -> shapely.Geometry:
        """The part of the work area that is well apart from some bodies."""
        taken = shapely.union_all([body.footprint.buffer(_APART_GAP_M) for body in bodies])
        return shapely.box(*WORK_AREA_M).difference(taken)

    def _find_place(self, thing: SceneObject, position: _Position, room: shapely.Geometry) -> Body:
        outline = _at(thing, np.zeros(2), 0.0).footprint
        for _ in range(_MAX_TRIES):
            at_m, yaw_deg = position(), self._random.uniform(-180, 180)
            if room.covers(affinity.translate(affinity.rotate(outline, yaw_deg, (0, 0)), *at_m)):
                return _at(thing, at_m, yaw_deg)
        raise NoFreePlaceError

    def _slide_to(self, thing: SceneObject, group: Sequence[Body], room: shapely.Geometry) -> Body:
        """Slide a thing towards the first of a group, from a random side, until it touches one."""
        outline = _at(thing, np.zeros(2), 0.0).footprint
        obstacle = shapely.union_all([body.footprint for body in group])
        for _ in range(_MAX_TRIES):
            yaw_deg, side_deg = self._random.uniform(-180, 180, 2)
            turned = affinity.rotate(outline, yaw_deg, (0, 0))
            side = np.array([math.cos(math.radians(side_deg)), math.sin(math.radians(side_deg))])
            distance_m = obstacle.length + outline.length
            while distance_m > 0:
                at_m = group[0].center_m[:2] + distance_m * side
                moved = affinity.translate(turned, *at_m)
                if (gap_m := moved.distance(obstacle)) < _TOUCHING_GAP_M:
                    if room.covers(moved):
                        return _at(thing, at_m, yaw_deg)
                    break
                distance_m -= gap_m - _TOUCHING_GAP_M / 2
        raise NoFreePlaceError


def _at(thing: SceneObject, at_m: FloatArray, yaw_deg: float) -> Body:
    at = (round(float(at_m[0]), 4), round(float(at_m[1]), 4))
    return stand(thing.model_copy(update={"at": at, "yaw_deg": round(float(yaw_deg), 2)}), at)


def _released_above(body: Body, others: Sequence[Body]) -> Body:
    """Raise a body until it is just clear of those under it, and mark it to be dropped there."""
    samples = body.samples
    under = [other for other in others if other.footprint.intersects(body.footprint)]
    lift_m = max([0.0, *(-samples.clearance_above_m(other.samples) for other in under)])
    height_m = round(lift_m + _DROP_GAP_M, 4)
    x, y, _ = body.center_m
    return stand(body.thing.model_copy(update={"drop_from_m": height_m}), (x, y), height_m)


def _length_m(thing: SceneObject) -> float:
    return max(Body(thing, np.eye(4)).size_m)
