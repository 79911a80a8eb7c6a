"""Checks a layout against the table's edges, which a scene may move in to make room beside it."""

from shapely.geometry import Point, Polygon, box

from edge_vla_common.errors import InputError
from edge_vla_sim.worlds.body import Body
from edge_vla_sim.worlds.cell import TABLE_AREA_M
from edge_vla_sim.worlds.scene import SceneObject, SimScene

_TOUCH_M = 0.0005


def beside_table(scene: SimScene) -> list[Polygon]:
    """The part of the usual table that the scene leaves out, if any."""
    return [part] if (part := box(*TABLE_AREA_M) - box(*scene.table)) else []


def check_against_table(body: Body, scene: SimScene) -> None:
    """Raise `InputError` for a body that is sunk into the table, or stands on air beside it."""
    table, name = box(*scene.table), body.thing.name
    if body.bottom_z_m < -_TOUCH_M and table.buffer(-_TOUCH_M).intersects(body.footprint):
        raise InputError(
            f"'{name}' is below the table's top and overlaps it. Move it, or narrow 'table'."
        )
    is_held_up = isinstance(body.thing, SceneObject) and body.thing.z is not None
    is_at_table_level = abs(body.bottom_z_m) < _TOUCH_M and not is_held_up
    if is_at_table_level and not table.covers(Point(body.center_m[:2])):
        raise InputError(f"'{name}' is beside the table, with nothing under it. Check 'table'.")
