"""Answers the questions whose subject is a support surface: "is the tote empty?"."""

from collections.abc import Callable, Sequence
from math import dist

from shapely.geometry import Polygon

from edge_vla_common.scene_analysis.surfaces import words_for
from edge_vla_common.types.scene import Entity, Scene, SupportSurface
from edge_vla_common.types.scene_query import Asks, Predicate
from edge_vla_reasoning.grounding.phrasing import joined, sentence


def about_surfaces(
    asks: Asks,
    predicate: Predicate,
    surfaces: Sequence[SupportSurface],
    scene: Scene,
    tally: Callable[[Sequence[Entity]], str],
) -> tuple[str, Sequence[Entity]] | None:
    """The reply and the entities that it is about, or None if the question is of another kind."""
    names = joined([f"the {each.name}" for each in surfaces])
    if asks is Asks.TRUTH and predicate.is_empty:
        things = [each for each in scene.entities if scene.surface_of(each) in surfaces]
        where = joined(list(map(words_for, surfaces)))
        return (f"No. I see {tally(things)} {where}." if things else "Yes."), things
    if predicate.words:
        return None
    if asks is Asks.EXISTENCE:
        return f"Yes, I know of {names}.", ()
    if asks is Asks.COUNT:
        return f"I count {len(surfaces)}: {names}.", ()
    if asks in (Asks.PLACE, Asks.SIZE):
        return " ".join(_place(each, scene) for each in surfaces if len(each.outline_m)), ()
    return None


def _place(surface: SupportSurface, scene: Scene) -> str:
    outline, rise_cm = Polygon(surface.outline_m), 100 * (surface.z_m - scene.table_z_m)
    (x, y), corners_m = outline.centroid.coords[0], outline.oriented_envelope.exterior.coords
    sides_cm = sorted(100 * dist(corners_m[i], corners_m[i + 1]) for i in (0, 1))
    return sentence(
        f"the {surface.name} is {sides_cm[1]:.0f} by {sides_cm[0]:.0f} cm, and {abs(rise_cm):.0f} "
        f"cm {'below' if rise_cm < 0 else 'above'} the table (x {x:.2f} m, y {y:.2f} m)"
    )
