import numpy as np
import pytest
from synthetic_table import OVERHEAD, Solid, render

from edge_vla_common.geometry.transforms import transform_from_rpy
from edge_vla_perception.perceiver import Perceiver


def table_seen_from(pose, noise_seed):
    frame = render([Solid((0.55, 0.1))], pose, noise_seed=noise_seed)
    return Perceiver().perceive(frame, pose).surfaces[0]


@pytest.mark.parametrize("noise_seed", [None, 1], ids=["clean", "noisy"])
@pytest.mark.parametrize("yaw_deg", [0, 25])
def test_the_table_ends_where_the_camera_sees_the_floor(noise_seed, yaw_deg):
    # The table ends at x = 0.9 and y = 0.6. Its other two edges are out of view.
    pose = OVERHEAD @ transform_from_rpy((0, 0, 0), (0, 0, np.radians(yaw_deg)))
    pose[:3, 3] = (0.7, 0.3, 0.9)
    table = table_seen_from(pose, noise_seed)
    assert all(map(table.covers, [(0.88, 0.2), (0.6, 0.58), (0.1, -0.5)]))
    assert not any(map(table.covers, [(0.91, 0.2), (0.6, 0.61)]))


def test_a_table_that_fills_the_view_has_no_edges():
    pose = OVERHEAD.copy()
    pose[:3, 3] = (0.45, 0.0, 0.7)
    assert not len(table_seen_from(pose, noise_seed=1).outline_m)
