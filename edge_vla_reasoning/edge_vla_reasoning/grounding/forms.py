"""Classifies an entity as a cube, box, ball or cylinder, from its box, footprint and points."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from edge_vla_common.scene_analysis.stacking import has_gap_below
from edge_vla_common.types.scene import Entity, Scene

_MAX_CUBE_ASPECT = 1.25  # Longest side over shortest.
_MAX_BALL_ASPECT = 1.4
_MAX_ROUND_ASPECT = 1.25  # The same ratio, for a round footprint.
_MAX_LEVEL_DROP = 0.16  # Maximum drop of a level top from centre to edge, over its radius.
_MIN_RECTANGLE_FILL = 0.865  # Footprint area over bounding rectangle area. A disc has 0.785.
_MAX_CUP_WIDTH_M = 0.11
_MIN_BAR_ASPECT = 2.2  # Longest side over the next longest.
_MAX_BAR_WIDTH_M = 0.03  # A wider one is as well called a long box.
_MAX_SLAB_ASPECT = 0.45  # Shortest side over the next shortest.
_MAX_WASHER_M = (0.08, 0.012)  # Diameter and thickness.
# Tolerances on the limits above, to allow for depth noise.
_ASPECT_SLACK, _FILL_SLACK = 0.1, 0.025


def solid_of(entity: Entity) -> str:
    """The entity's shape: "cube", "box", "ball", "cylinder", "container", or "" for any other."""
    if not entity.is_solid:
        return "container" if entity.is_hollow else ""
    size_m = np.maximum(entity.size_m, 1e-4)
    if not len(entity.points_m):
        return ""
    has_level_top = _is_level_along_both_axes(entity)
    if entity.outline.area / (size_m[0] * size_m[1]) >= _MIN_RECTANGLE_FILL:
        if not has_level_top:
            return "cylinder"  # A rectangular footprint with a curved top: a lying cylinder.
        return "cube" if size_m.max() / size_m.min() <= _MAX_CUBE_ASPECT else "box"
    if size_m[:2].max() / size_m[:2].min() > _MAX_ROUND_ASPECT:
        return ""
    if has_level_top:
        return "cylinder"
    return "ball" if size_m.max() / size_m.min() <= _MAX_BALL_ASPECT else ""


def without_hidden_support(entity: Entity, scene: Scene) -> Entity:
    """The entity with only its own height, if its box includes a hidden object under it."""
    if not has_gap_below(entity, scene):
        return entity
    own_height_m = entity.top_z_m - float(entity.points_m[:, 2].min())
    return replace(entity, size_m=np.array([*entity.size_m[:2], own_height_m]))


def is_rounded(entity: Entity) -> bool:
    """Whether the entity's footprint lacks the corners of a rectangle."""
    return bool(entity.outline.area < _MIN_RECTANGLE_FILL * entity.size_m[:2].prod())


def has_cup_shape(entity: Entity) -> bool:
    """Whether the entity is hollow, rounded and narrow enough to drink from."""
    is_narrow = bool(entity.size_m[:2].min() < _MAX_CUP_WIDTH_M)
    return entity.is_hollow and is_rounded(entity) and is_narrow


def has_regular_shape(entity: Entity) -> bool:
    """Whether the entity is a box, a ball, a cylinder or a rectangular bin."""
    return not is_rounded(entity) if entity.is_hollow else bool(solid_of(entity))


def _is_level_along_both_axes(entity: Entity) -> bool:
    """Whether the top is as high near its edge as in its middle, along each horizontal axis.

    Checking each axis separately tells a box from a cylinder that lies on its side.
    """
    heading = np.array([np.cos(entity.yaw_rad), np.sin(entity.yaw_rad)])
    axes = np.array([heading, [-heading[1], heading[0]]])
    half_m = np.maximum(entity.size_m[:2], 1e-4) / 2
    offsets = np.abs((entity.points_m[:, :2] - entity.center_m[:2]) @ axes.T) / half_m
    radius, heights_m = np.linalg.norm(offsets, axis=1), entity.points_m[:, 2]
    middle = heights_m[radius < 0.35]
    for axis in (0, 1):
        edge = heights_m[(offsets[:, axis] > 0.6) & (radius < 0.85)]
        drop_m = np.median(middle) - np.median(edge) if len(edge) and len(middle) else 0.0
        if drop_m > _MAX_LEVEL_DROP * half_m[axis]:
            return False
    return True


def nearly_fits_form(entity: Entity, form: str) -> bool:
    """Whether the entity has the shape ``form``, with tolerances for sensor noise."""
    if not entity.is_solid or not len(entity.points_m) or fits_form(entity, form):
        return fits_form(entity, form)
    size_m, is_level = entity.size_m, _is_level_along_both_axes(entity)
    fill, aspect = entity.outline.area / size_m[:2].prod(), size_m.max() / size_m.min()
    is_box = is_level and fill >= _MIN_RECTANGLE_FILL - _FILL_SLACK
    is_round = (
        fill < _MIN_RECTANGLE_FILL + _FILL_SLACK
        and size_m[:2].max() / size_m[:2].min() <= _MAX_ROUND_ASPECT + _ASPECT_SLACK
    )
    if form in ("cube", "box", "block"):
        return bool(is_box and (form != "cube" or aspect <= _MAX_CUBE_ASPECT + _ASPECT_SLACK))
    if form == "ball":
        return bool(is_round and not is_level and aspect <= _MAX_BALL_ASPECT + _ASPECT_SLACK)
    return bool(form in ("cylinder", "can") and is_round and is_level)


def fits_form(entity: Entity, form: str) -> bool:
    """Whether the entity has the shape ``form``. A cube also counts as a box and a block."""
    solid = solid_of(entity)
    if form == "can":
        return solid == "cylinder"
    return solid == form or (form in ("box", "block") and solid in ("cube", "box"))


def is_upright(entity: Entity) -> bool:
    """Whether the entity stands on its end or, if it is round or hollow, on its base."""
    stands_on_base = entity.is_hollow or (solid_of(entity) == "cylinder" and _is_round(entity))
    return stands_on_base or bool(entity.height_m * _MAX_CUBE_ASPECT > entity.size_m[:2].max())


def is_lying(entity: Entity) -> bool:
    return not is_upright(entity) or _is_slab(entity)


def _aspects(entity: Entity) -> tuple[float, float]:
    """The box's shortest and longest sides, each divided by the third."""
    short_m, middle_m, long_m = np.sort(np.maximum(entity.size_m, 1e-4))
    return float(short_m / middle_m), float(long_m / middle_m)


def _is_round(entity: Entity) -> bool:
    """Whether the entity's footprint is a circle."""
    width_m, length_m = np.sort(entity.size_m[:2])
    return is_rounded(entity) and bool(length_m <= _MAX_ROUND_ASPECT * width_m)


def _is_bar(entity: Entity) -> bool:
    return entity.is_solid and _aspects(entity)[1] >= _MIN_BAR_ASPECT


def _is_slab(entity: Entity) -> bool:
    return not entity.is_hollow and _aspects(entity)[0] <= _MAX_SLAB_ASPECT


def _is_disc(entity: Entity) -> bool:
    return not entity.is_flat and _is_slab(entity) and _is_round(entity)


def _is_washer(entity: Entity) -> bool:
    """Whether it is a small, thin disc or ring. Depth is too coarse to show a washer's hole."""
    is_small = entity.size_m[0] <= _MAX_WASHER_M[0] and entity.height_m <= _MAX_WASHER_M[1]
    return (
        bool(is_small) and not entity.is_flat and _is_round(entity) and _aspects(entity)[0] < 0.35
    )


def _is_square(entity: Entity) -> bool:
    width_m, length_m = np.sort(entity.size_m[:2])
    return not is_rounded(entity) and bool(length_m <= _MAX_CUBE_ASPECT * width_m)


def specific_noun(entity: Entity) -> str:
    """The everyday noun for a box or a cylinder of special proportions, or ""."""
    solid = solid_of(entity)
    if solid == "box" and _is_bar(entity) and np.median(entity.size_m) <= _MAX_BAR_WIDTH_M:
        return "bar"
    if solid == "cylinder" and _is_washer(entity):
        return "washer"
    return "cube" if solid == "cube" else ""


_Test = Callable[[Entity], bool]
SHAPE_NOUNS: dict[str, _Test] = {
    **dict.fromkeys(("bar", "rod", "stick", "beam", "plank", "strip"), _is_bar),
    **dict.fromkeys(("barra", "varilla", "barre", "tige"), _is_bar),
    **dict.fromkeys(("stab", "stabe", "stäbe", "stange", "stangen", "leiste", "leisten"), _is_bar),
    **dict.fromkeys(("dowel", "peg"), lambda e: _is_bar(e) and solid_of(e) == "cylinder"),
    **dict.fromkeys(("disc", "disk", "disco", "disque", "scheibe", "scheiben"), _is_disc),
    **dict.fromkeys(("slab", "board"), lambda e: e.is_solid and _is_slab(e) and not is_rounded(e)),
    **dict.fromkeys(("washer", "arandela", "rondelle"), _is_washer),
    **dict.fromkeys(("unterlegscheibe", "unterlegscheiben"), _is_washer),
}
"""Nouns for a raised thing that depth can confirm."""
SHAPE_ADJECTIVES: dict[str, _Test] = {
    **dict.fromkeys(("long", "elongated", "oblong"), lambda e: _aspects(e)[1] > _MAX_CUBE_ASPECT),
    **dict.fromkeys(("thin", "slim", "narrow"), lambda e: _is_bar(e) or _is_slab(e)),
    **dict.fromkeys(("round", "circular"), lambda e: _is_round(e) or solid_of(e) == "cylinder"),
    "flat": lambda e: _is_slab(e) and bool(e.height_m < e.size_m[:2].min()),
    "square": _is_square,
    "rectangular": lambda e: not is_rounded(e),
    "cylindrical": lambda e: solid_of(e) == "cylinder",
    "spherical": lambda e: solid_of(e) == "ball",
    "hollow": lambda e: e.is_hollow,
}
"""Adjectives that depth can confirm."""
