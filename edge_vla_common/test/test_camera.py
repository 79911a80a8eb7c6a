import numpy as np
import pytest

from edge_vla_common.geometry.transforms import make_transform, transform_from_rpy
from edge_vla_common.types.camera import Camera, Intrinsics

INTRINSICS = Intrinsics(640, 480, 600, 600, 320, 240)


def test_backprojects_a_known_pixel():
    assert INTRINSICS.backproject((380, 240), 0.8) == pytest.approx((0.08, 0, 0.8))


def test_an_overhead_camera_has_y_to_the_right_and_x_downwards():
    camera = Camera(INTRINSICS, make_transform([[0, 1, 0], [1, 0, 0], [0, 0, -1]], (0.5, 0, 1)))
    assert camera.project((0.6, 0.2, 0)) == pytest.approx((440, 300))
    assert camera.rightward == pytest.approx((0, 1))


@pytest.mark.parametrize("seed", range(20))
def test_projection_undoes_backprojection_from_any_pose(seed):
    random = np.random.default_rng(seed)
    camera = Camera(INTRINSICS, transform_from_rpy(random.normal(size=3), random.uniform(-3, 3, 3)))
    pixels = random.uniform(0, 480, (50, 2))
    points = camera.backproject(pixels, random.uniform(0.2, 3, 50))
    np.testing.assert_allclose(camera.project(points), pixels, atol=1e-6)
