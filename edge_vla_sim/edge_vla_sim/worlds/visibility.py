"""Work out from the true geometry which object a camera sees at each place in its image."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.camera import Camera
from edge_vla_sim.worlds.body import Body

CELL_PX = 3  # The side of the image's cells. Each then receives several samples of any surface.


def visible_cells(bodies: Mapping[str, Body], camera: Camera) -> dict[str, NDArray[np.bool_]]:
    """For each object, the cells of the image in which it is the nearest. Cards are left out."""
    ranges_m = {name: _ranges_m(body, camera)[0] for name, body in _objects(bodies).items()}
    nearest_m = np.min(list(ranges_m.values()), axis=0, initial=np.inf)
    return {name: np.isfinite(each) & (each == nearest_m) for name, each in ranges_m.items()}


def visible_fractions(bodies: Mapping[str, Body], camera: Camera) -> dict[str, float]:
    """For each object, the share of its silhouette that is in the image and that nothing hides."""
    return {
        name: cells.sum() / _ranges_m(bodies[name], camera)[1]
        for name, cells in visible_cells(bodies, camera).items()
    }


def _objects(bodies: Mapping[str, Body]) -> dict[str, Body]:
    return {name: body for name, body in bodies.items() if not body.is_card}


def _ranges_m(body: Body, camera: Camera) -> tuple[FloatArray, int]:
    """A body's distance in each cell, and its silhouette's size in cells, in the image or not."""
    points_m = body.samples.points_m
    cells = (camera.project(points_m)[:, ::-1] // CELL_PX).astype(int)
    shape = np.array([camera.intrinsics.height, camera.intrinsics.width]) // CELL_PX
    is_inside = ((cells >= 0) & (cells < shape)).all(axis=1)
    ranges_m = np.full(shape, np.inf)
    distances_m = np.linalg.norm(points_m - camera.optical_to_base[:3, 3], axis=1)
    np.minimum.at(ranges_m, tuple(cells[is_inside].T), distances_m[is_inside])
    return ranges_m, int(np.isfinite(ranges_m).sum()) + len(np.unique(cells[~is_inside], axis=0))
