"""Support surfaces beside the table: their names, their free parts, and where a step must end."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely
from shapely.geometry import MultiPoint, Polygon

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray, transform_from_rpy
from edge_vla_common.scene_analysis.areas import area_of
from edge_vla_common.types.plan import Relation, Step
from edge_vla_common.types.scene import Scene, SupportSurface
from edge_vla_common.types.solid import Shape, Solid
from edge_vla_common.types.taught import name_words

SHELF = "shelf"
"""The noun in the name of every surface that perception finds by itself."""
BOARD_THICKNESS_M = 0.02
"""The thickness assumed for a board."""
SHELF_NOUNS = frozenset({
    SHELF, "shelves", "shelving", "rack", "riser", "stand", "platform", "bookshelf", "bookcase",
    "ledge", "regal", "etagere", "estante", "estanteria",
})  # fmt: skip
"""The words that mean any of these."""

_ARTICLES = ("the", "a", "an", "this", "that", "my", "your", "our")
_CONTAINERS = frozenset({"tote", "bin", "crate", "box", "basket", "drawer", "tub", "container"})
_STANDING_ROOM_M = 0.02  # A solid that is this far above a surface leaves nothing room under it.


def box_over(outline_m: FloatArray, bottom_z_m: float, top_z_m: float) -> Solid:
    """The smallest upright box around an outline (n, 2), between two heights."""
    envelope = MultiPoint(outline_m).minimum_rotated_rectangle
    first, second, third = np.array(envelope.exterior.coords[:3])
    sides_m = np.linalg.norm([second - first, third - second], axis=1)
    yaw_rad = float(np.arctan2(*(second - first)[::-1]))
    pose = transform_from_rpy((*(first + third) / 2, (bottom_z_m + top_z_m) / 2), (0, 0, yaw_rad))
    return Solid(Shape.BOX, np.array([*sides_m, top_z_m - bottom_z_m]), pose)


def free_area(surface: SupportSurface, scene: Scene) -> shapely.Geometry:
    """The part of a bounded surface that no wall, leg or unseen space takes up."""
    area, z_m = Polygon(surface.outline_m), surface.z_m + _STANDING_ROOM_M
    for solid in (solid for each in scene.surfaces for solid in each.solids):
        corners_m = solid.corners_m
        if corners_m[:, 2].min() < z_m < corners_m[:, 2].max():
            area -= MultiPoint(corners_m[:, :2]).convex_hull
    return area


def furniture_area(scene: Scene) -> shapely.Geometry:
    """What the other surfaces cover or cut out of the table, seen from above."""
    outlines = (Polygon(each.outline_m) for each in scene.surfaces[1:] if len(each.outline_m))
    return shapely.union_all([Polygon(), *outlines])


def surface_words(text: str) -> list[str]:
    """The `name_words` of a surface's name or of a phrase for it, without a leading article."""
    words = name_words(text)
    return words[1:] if words[1:] and words[0] in _ARTICLES else words


def noun_of(surface: SupportSurface) -> str:
    """The last word of its name that is not a number or a letter: "shelf" for "top shelf 2"."""
    words = surface_words(surface.name)
    return [words[0], *(each for each in words if each.isalpha() and len(each) > 1)][-1]


def surfaces_called(text: str, scene: Scene) -> list[SupportSurface]:
    """The surface that has this name, or else those whose names have all its words.

    So "the shelf" and "the rack" fit both "top shelf" and "bottom shelf".
    """
    words = surface_words(text)
    if exact := [each for each in scene.surfaces if surface_words(each.name) == words]:
        return exact

    def general(words: Sequence[str]) -> set[str]:
        return {SHELF if each in SHELF_NOUNS else each for each in words}

    return [
        each
        for each in scene.surfaces[1:]
        if words and general(words) <= general(surface_words(each.name))
        if general(words[-1:]) == general([noun_of(each)])
    ]


def only_place(found: Sequence[SupportSurface], words: str) -> SupportSurface:
    """The surface to put a thing on. Of one piece of furniture's boards, that is the top one."""
    top = max(found, key=lambda each: each.z_m)
    lower = (each for each in found if each.z_m < top.z_m - BOARD_THICKNESS_M)
    below = [e for e in lower if Polygon(e.outline_m).distance(Polygon(top.outline_m)) < 0.01]
    if len(below) + 1 < len(found):
        raise EdgeVlaError(
            ErrorCode.NOT_UNDERSTOOD,
            f'"{words}" may be {" or ".join(f"the {each.name}" for each in found)}. '
            "Which one do you mean? Say it again with that name.",
        )
    return top


def no_such_surface(words: str, scene: Scene) -> EdgeVlaError:
    known = ", ".join(f"the {each.name}" for each in scene.surfaces)
    return EdgeVlaError(
        ErrorCode.NOT_FOUND, f'I cannot find "{words}". The surfaces that I know are: {known}.'
    )


def surface_named(name: str, scene: Scene) -> SupportSurface:
    """The surface with exactly this name, or ``NOT_FOUND``."""
    if found := next((each for each in scene.surfaces if each.name == name), None):
        return found
    raise no_such_surface(name, scene)


def ending_surface(step: Step, scene: Scene) -> str:
    """The name of the surface on which a ``PLACE`` step must leave its object, or "" for any."""
    if step.surface:
        return step.surface
    if step.has_target and (target := scene.find(step.target_id)):
        return scene.surface_of(target).name
    return scene.surfaces[0].name if step.relation is Relation.REGION else ""


def is_container(surface: SupportSurface) -> bool:
    """Whether the surface is named as the floor of a container."""
    return not _CONTAINERS.isdisjoint(surface_words(surface.name))


def words_for(surface: SupportSurface) -> str:
    """The surface as a place in a message: "on the shelf" or "in the tote"."""
    return f"{'in' if is_container(surface) else 'on'} the {surface.name}"


def onto(step: Step, surface: SupportSurface, scene: Scene) -> Step:
    """The step that puts its object anywhere on a surface, near the middle of what is in view."""
    if surface is scene.surfaces[0]:
        return replace(step, relation=Relation.ASIDE, surface=surface.name)
    area, middle_m = room_on(surface, scene)
    return replace(
        step,
        relation=Relation.REGION,
        area=area_of(area, [middle_m]),
        surface=surface.name,
        place_name=words_for(surface),
    )


def room_on(surface: SupportSurface, scene: Scene) -> tuple[shapely.Geometry, FloatArray]:
    """A surface's free area, and the middle of its part in view. ``NO_ROOM`` if there is none."""
    area = free_area(surface, scene) if len(surface.outline_m) else Polygon()
    low_m, high_m = np.reshape(area.bounds, (2, 2))
    grid_m = np.stack(np.meshgrid(*np.linspace(low_m, high_m, 20).T), axis=-1).reshape(-1, 2)
    points_m = np.column_stack([grid_m, np.full(len(grid_m), surface.z_m + _STANDING_ROOM_M)])
    pixels, image = scene.camera.project(points_m), scene.camera.intrinsics
    is_in_view = ((pixels >= 0) & (pixels < (image.width, image.height))).all(axis=1)
    if not len(usable_m := grid_m[is_in_view & shapely.contains_xy(area, *grid_m.T)]):
        raise EdgeVlaError(ErrorCode.NO_ROOM, f"I can see no free place {words_for(surface)}.")
    return area, usable_m.mean(axis=0)
