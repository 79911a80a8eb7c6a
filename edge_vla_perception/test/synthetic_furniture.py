"""Shelves and totes for the ray caster, and the cameras that see them."""

from dataclasses import replace

import numpy as np
from synthetic_table import Solid, open_bin

from edge_vla_common.geometry.transforms import transform_from_rpy

PINE, STEEL = (205, 200, 190), (60, 60, 66)
FROM_THE_ROBOT = transform_from_rpy((-0.1, 0.1, 0.75), np.radians((-135, 0, -90)))
OVER_THE_EDGE = transform_from_rpy((0.5, -0.5, 1), np.radians((180, 0, 90)))
TOTE_AT, TOTE_Z_M = (0.45, -0.75), -0.1
TOTE_ENTRY = f"{{name: tote, height: {TOTE_Z_M}, at: [0.45, -0.75], size: [0.27, 0.27]}}"


def shelf(at=(0.68, 0.22), heights=(0.14,), legs=None, back_m=0.0, size=(0.18, 0.3)):
    """Boards that are open towards -x, on side walls or on legs of the colour ``legs``."""
    (x, y), (depth, width), top = at, size, max(heights)
    parts = [Solid(at, (depth, width, 0.012), PINE, bottom=each - 0.012) for each in heights]
    for side in (-1, 1):
        if legs:
            corners = ((x + e * (depth / 2 - 0.01), y + side * (width / 2 - 0.01)) for e in (-1, 1))
            parts += [Solid(each, (0.02, 0.02, top - 0.012), legs) for each in corners]
        else:
            wall_at = (x, y + side * (width / 2 - 0.005))
            parts.append(Solid(wall_at, (depth, 0.01, top - 0.012), PINE))
    if back_m:
        parts.append(Solid((x + depth / 2 - 0.005, y), (0.01, width, back_m), PINE))
    return parts


def tote(rim_z_m=0.04):
    """A tote beside the table's edge at y = -0.6, with its floor at `TOTE_Z_M`."""
    parts = open_bin(TOTE_AT, 0.28, rim_z_m - TOTE_Z_M + 0.005, (40, 70, 150))
    return [replace(each, bottom=TOTE_Z_M - 0.005) for each in parts]


def surfaces_file(folder, *entries):
    path = folder / "surfaces.yaml"
    path.write_text(f"format: 1\nsurfaces: [{', '.join(entries)}]\n")
    return str(path)
