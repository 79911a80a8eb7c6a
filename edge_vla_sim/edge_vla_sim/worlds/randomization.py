"""Randomise a scene's layout: shift objects, shuffle everything, or add clutter.

A stack, or a container with its contents, moves as one group. Fixed objects stay where they are.
"""

import itertools
import math
from collections.abc import Callable, Collection

import numpy as np
from shapely.geometry import Polygon, box

from edge_vla_common.geometry.transforms import transform_from_rpy, transform_points, yaw_of
from edge_vla_sim.assets.art.appearance import Color
from edge_vla_sim.worlds.body import Body
from edge_vla_sim.worlds.cell import WORK_AREA_M
from edge_vla_sim.worlds.furniture import beside_table
from edge_vla_sim.worlds.layout import lay_out, stand
from edge_vla_sim.worlds.scene import Card, SceneObject, Shape, SimScene
from edge_vla_sim.worlds.tasks import SceneTask

_MAX_TRIES = 200
_MAX_CARD_YAW_DEG = 25.0  # A shuffled card stays this close to upright in the image.
_LAYOUT_GAP_M = 0.02
_CLUTTER_GAP_M = 0.004
_TOUCHING_COUNT = 3  # This many pieces of clutter must touch a card.
_CARD_OVERLAP_M = 0.005  # Clutter may cover this much of a card's edge.

_COLORS: dict[str, Color] = {
    "red": (0.8, 0.1, 0.1),
    "orange": (0.95, 0.5, 0.1),
    "yellow": (0.95, 0.85, 0.15),
    "green": (0.15, 0.6, 0.25),
    "blue": (0.15, 0.3, 0.8),
    "purple": (0.5, 0.2, 0.7),
    "pink": (0.95, 0.55, 0.7),
    "brown": (0.45, 0.28, 0.15),
    "white": (0.95, 0.95, 0.95),
    "grey": (0.5, 0.5, 0.52),
    "black": (0.1, 0.1, 0.1),
}
_LABELS = {  # The text and emoji printed on clutter.
    "SOAP": "bar of soap",
    "MILK": "glass of milk",
    "SALT": "salt shaker",
    "RICE": "cooked rice",
    "BULBS": "electric light bulb",
    "HONEY": "honey pot",
    "CLIPS": "paperclip",
    "CORN": "ear of maize",
}
# The kinds of clutter: shape, minimum and maximum size in metres, and whether it has a label.
_CLUTTER_KINDS = (
    (Shape.BOX, (0.025, 0.025, 0.025), (0.05, 0.05, 0.05), False),
    (Shape.BOX, (0.012, 0.07, 0.012), (0.025, 0.12, 0.02), False),
    (Shape.BOX, (0.04, 0.05, 0.02), (0.06, 0.08, 0.08), True),
    (Shape.CYLINDER, (0.025, 0.025, 0.015), (0.06, 0.06, 0.09), False),
    (Shape.CYLINDER, (0.045, 0.045, 0.04), (0.065, 0.065, 0.1), True),
    (Shape.SPHERE, (0.03, 0.03, 0.03), (0.06, 0.06, 0.06), False),
)


class NoFreePlaceError(Exception):
    """The table has no free place for a body, so the random layout must be drawn again."""


def shift_objects(
    scene: SimScene, names: Collection[str], limit_m: float, random: np.random.Generator
) -> SimScene:
    """Move some objects in x and y, each to a place that is free."""
    groups = _groups(scene)
    for index, group in enumerate(groups):
        if any(body.thing.name in names for body in group) and not _is_fixed(group):
            occupied = [body.footprint for other in groups if other is not group for body in other]
            occupied += beside_table(scene)
            x, y, _ = group[0].center_m

            def propose(x: float = x, y: float = y) -> tuple[float, float, float]:
                dx, dy = random.uniform(-limit_m, limit_m, 2)
                return x + dx, y + dy, 0.0

            groups[index] = _find_place(group, propose, occupied, _CLUTTER_GAP_M)
    return _with_bodies(scene, groups)


def shuffle_layout(scene: SimScene, random: np.random.Generator) -> SimScene:
    """Give everything a new place, with cards nearly upright and objects at any yaw."""
    groups = sorted(_groups(scene), key=lambda each: -each[0].footprint.area)
    placed = list(filter(_is_fixed, groups))
    for group in itertools.filterfalse(_is_fixed, groups):

        def propose(base: Card | SceneObject = group[0].thing) -> tuple[float, float, float]:
            limit_deg = _MAX_CARD_YAW_DEG if isinstance(base, Card) else 180.0
            return *_random_position(random), random.uniform(-limit_deg, limit_deg) - base.yaw_deg

        occupied = [body.footprint for each in placed for body in each] + beside_table(scene)
        placed.append(_find_place(group, propose, occupied, _LAYOUT_GAP_M))
    return _with_bodies(scene, placed)


def add_clutter(
    scene: SimScene, task: SceneTask, count: int, random: np.random.Generator
) -> SimScene:
    """Add blocks, bars, packets, tins and balls. The first few touch a card."""
    bodies = list(lay_out(scene).values())
    cards = [body.footprint for body in bodies if body.is_card]
    solids = [body.footprint for body in bodies if not body.is_card] + beside_table(scene)
    # Clutter must not match the instruction, or the task would have two right answers.
    task_text = " ".join((task.instruction, *task.movable)).lower()
    added = []
    for index in range(count):
        thing = _distractor(f"clutter {index + 1}", task_text, random)
        while thing.name in scene.things:
            thing = thing.model_copy(update={"name": f"other {thing.name}"})
        must_touch = bool(cards) and index < _TOUCHING_COUNT
        for _ in range(5 * _MAX_TRIES):
            body = stand(thing, _random_position(random))
            if _is_free(body, solids, _CLUTTER_GAP_M):
                touched = [card for card in cards if card.intersects(body.footprint)]
                is_at_edge = not any(
                    card.buffer(-_CARD_OVERLAP_M).intersects(body.footprint) for card in touched
                )
                if is_at_edge and (touched or not must_touch):
                    break
        else:
            raise NoFreePlaceError
        solids.append(body.footprint)
        added.append(_as_placed(body))
    return scene.model_copy(update={"objects": (*scene.objects, *added)})


def _distractor(name: str, task_text: str, random: np.random.Generator) -> SceneObject:
    shape, min_size_m, max_size_m, is_labelled = _CLUTTER_KINDS[
        random.integers(len(_CLUTTER_KINDS))
    ]
    x, y, z = random.uniform(min_size_m, max_size_m).round(3).tolist()
    size = {Shape.CYLINDER: (x, x, z), Shape.SPHERE: (x, x, x)}.get(shape, (x, y, z))
    colors = [color for color in _COLORS if color not in task_text] or list(_COLORS)
    labels = [label for label in _LABELS if label.lower() not in task_text]
    label = labels[random.integers(len(labels))] if is_labelled and labels else None
    return SceneObject(
        name=name,
        shape=shape,
        size=size,
        at=(0.0, 0.0),
        yaw_deg=random.uniform(-180, 180),
        color=_COLORS[colors[random.integers(len(colors))]],
        text=label,
        emoji=_LABELS[label] if label else None,
    )


def _random_position(random: np.random.Generator) -> tuple[float, float]:
    x, y = random.uniform(WORK_AREA_M[:2], WORK_AREA_M[2:])
    return float(x), float(y)


def _is_fixed(group: list[Body]) -> bool:
    return any(body.is_static and not body.is_card for body in group)


def _groups(scene: SimScene) -> list[list[Body]]:
    """Group the bodies that stand on or in each other, with the lowest of each group first."""
    groups: list[list[Body]] = []
    for body in sorted(lay_out(scene).values(), key=lambda each: (each.bottom_z_m, each.top_z_m)):
        below = (group for group in groups if any(body.is_over(other) for other in group))
        if (group := next(below, None)) is None:
            groups.append([body])
        else:
            group.append(body)
    return groups


def _find_place(
    group: list[Body],
    propose: Callable[[], tuple[float, float, float]],
    occupied: list[Polygon],
    gap_m: float,
) -> list[Body]:
    """Move a group to a free place. ``propose`` gives the lowest body's x, y and turn (deg)."""
    for _ in range(_MAX_TRIES):
        x, y, turn_deg = propose()
        motion = transform_from_rpy((0, 0, 0), (0, 0, math.radians(turn_deg)))
        motion[:2, 3] = (x, y) - transform_points(motion, group[0].center_m)[:2]
        moved = [Body(body.thing, motion @ body.to_base) for body in group]
        if all(_is_free(body, occupied, gap_m) for body in moved):
            return moved
    raise NoFreePlaceError


def _is_free(body: Body, occupied: list[Polygon], gap_m: float) -> bool:
    return box(*WORK_AREA_M).covers(body.footprint) and all(
        body.footprint.distance(other) >= gap_m for other in occupied
    )


def _as_placed(body: Body) -> Card | SceneObject:
    """The body's scene entry, with ``at`` and ``yaw_deg`` updated to its pose."""
    at = (round(float(body.center_m[0]), 4), round(float(body.center_m[1]), 4))
    yaw_deg = round(math.degrees(yaw_of(body.to_base)), 2)
    return body.thing.model_copy(update={"at": at, "yaw_deg": yaw_deg})


def _with_bodies(scene: SimScene, groups: list[list[Body]]) -> SimScene:
    things = {body.thing.name: _as_placed(body) for group in groups for body in group}
    cards = tuple(things[card.name] for card in scene.cards)
    objects = tuple(things[each.name] for each in scene.objects)
    return scene.model_copy(update={"cards": cards, "objects": objects})
