from dataclasses import replace

import numpy as np
import pytest
from embedded_tables import CAMERA, table
from scipy.spatial.transform import Rotation
from shapely.geometry import Point, box

from edge_vla_common.geometry.transforms import make_transform
from edge_vla_common.types.description import Region
from edge_vla_common.types.scene import CameraView, SupportSurface
from edge_vla_reasoning.grounding.viewpoints import direction_of, parts_of, visible_table


def seen_from(position_m, yaw_deg=0, tilt_deg=0):
    rotation = Rotation.from_euler("z", yaw_deg, degrees=True).as_matrix()
    tilt = Rotation.from_euler("x", tilt_deg, degrees=True).as_matrix()
    pose = make_transform(rotation @ CAMERA.optical_to_base[:3, :3] @ tilt, position_m)
    return replace(table(), views=(CameraView(camera=replace(CAMERA, optical_to_base=pose)),))


@pytest.mark.parametrize(
    ("scene", "viewpoint", "left", "front"),
    [
        (table(), "picture", (0, -1), (1, 0)),
        (table(), "robot", (0, 1), (-1, 0)),
        (seen_from((0.05, -0.5, 1)), "robot", (1, 0), (0, 1)),
        (seen_from((0.4, 0.4, 1), yaw_deg=45), "robot", (-0.707, 0.707), (-0.707, -0.707)),
        (seen_from((0.5, 0.9, 1), yaw_deg=90, tilt_deg=40), "picture", (1, 0), (0, 1)),
    ],
)
def test_sides_follow_the_viewer(scene, viewpoint, left, front):
    assert direction_of("left", viewpoint, scene) == pytest.approx(left, abs=1e-3)
    assert direction_of("front", viewpoint, scene) == pytest.approx(front, abs=1e-3)


def test_the_visible_table_ends_at_its_edge_and_before_the_horizon():
    outline_m = np.array([(0.2, -2), (0.7, -2), (0.7, 2), (0.2, 2)])
    scene = replace(table(), surfaces=(SupportSurface(z_m=0.0, outline_m=outline_m),))
    assert visible_table(scene).bounds == pytest.approx((0.2, -320 / 660, 0.7, 320 / 660))
    grazing = visible_table(seen_from((1.5, 0, 0.5), tilt_deg=80))
    assert grazing.contains(Point(0.3, 0))
    assert grazing.area < 2


@pytest.mark.parametrize(
    ("region", "bounds"),
    [
        (Region("side", ("left",)), [(0, 0, 12, 6)]),
        (Region("side", ("left",), "robot"), [(0, 6, 12, 12)]),
        (Region("edge", ("front",)), [(9, 0, 12, 12)]),
        (Region("corner", ("back", "right")), [(0, 8, 4, 12)]),
        (Region("corner", ("left",)), [(8, 0, 12, 4), (0, 0, 4, 4)]),
        (Region("centre"), [(4, 4, 8, 8)]),
        (Region("side", ("left", "right")), []),
    ],
)
def test_regions(region, bounds):
    parts = parts_of(box(0, 0, 12, 12), region, table())
    assert [tuple(np.round(each.bounds, 6)) for each in parts] == bounds
