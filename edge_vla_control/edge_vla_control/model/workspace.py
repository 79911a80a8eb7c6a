"""Where the tool point may be: a box, whose floor is lowered over each declared lower surface."""

import numpy as np
import shapely

from edge_vla_common.config.surfaces import load_surfaces
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_control.model.limits import overshoot
from edge_vla_control.parameters import ControlParameters

_HEIGHT_TOLERANCE_M = 0.02  # How far perception may find a surface from its declared height.


class ToolWorkspace:
    """Only the surfaces file can lower the floor. A scene, which any client may send, cannot.

    A floor that is set above the table is a deliberate limit, and is never lowered.
    """

    def __init__(self, parameters: ControlParameters) -> None:
        self.declared = tuple(each.surface for each in load_surfaces(parameters.surfaces))
        self._min_m, self._max_m = parameters.workspace.min_m, parameters.workspace.max_m
        floor_z_m = self._min_m[2]
        self._wells = [
            (shapely.Polygon(each.outline_m), floor_z_m - each.z_m + _HEIGHT_TOLERANCE_M)
            for each in self.declared
            if each.z_m - _HEIGHT_TOLERANCE_M < floor_z_m <= parameters.table_z_m
        ]

    @property
    def is_lowered(self) -> bool:
        return bool(self._wells)

    def excess_m(self, points_m: FloatArray) -> FloatArray:
        """How far each point (..., 3) lies outside."""
        points_m = self._raised(points_m)
        inside_m = np.clip(points_m, self._min_m, self._max_m)
        return np.asarray(np.linalg.norm(points_m - inside_m, axis=-1))

    def contains(self, path_m: FloatArray) -> bool:
        """Whether a path stays inside. One that starts outside may return, but not go further."""
        excess_m = overshoot(self._raised(path_m), self._min_m, self._max_m)
        return bool((np.abs(excess_m) <= 1e-3).all())

    def _raised(self, points_m: FloatArray) -> FloatArray:
        """The points, with those in a well raised by its depth, but no higher than the floor."""
        if not self._wells:
            return points_m
        x, y, z = np.moveaxis(points_m, -1, 0)
        depths_m = [
            shapely.contains_xy(outline, x, y) * depth_m for outline, depth_m in self._wells
        ]
        raised_m = np.minimum(z + np.max(depths_m, axis=0), self._min_m[2])
        return np.stack([x, y, np.maximum(z, raised_m)], axis=-1)
