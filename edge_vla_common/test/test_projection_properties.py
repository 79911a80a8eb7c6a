"""Transforms and the pinhole model, for any pose and any camera."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from edge_vla_common.geometry.transforms import (
    invert,
    quaternion_of,
    transform_from_quaternion,
    transform_from_rpy,
    transform_points,
)
from edge_vla_common.types.camera import Camera, Intrinsics

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)
triples = st.tuples(*[st.floats(-np.pi, np.pi)] * 3)
poses = st.builds(transform_from_rpy, triples, triples)
lenses = st.builds(
    Intrinsics,
    st.just(1280),
    st.just(720),
    *[st.floats(200, 2000)] * 2,
    st.floats(500, 800),
    st.floats(250, 450),
)
pixels = st.tuples(st.floats(0, 1280), st.floats(0, 720))
depths = st.floats(0.1, 6)


def turn(axis, angle):
    first, second = (axis + 1) % 3, (axis + 2) % 3
    matrix = np.eye(3)
    matrix[first, first] = matrix[second, second] = np.cos(angle)
    matrix[second, first], matrix[first, second] = np.sin(angle), -np.sin(angle)
    return matrix


@seeded
@given(triples, triples, triples)
def test_roll_pitch_and_yaw_turn_about_fixed_axes_in_that_order(shift, rpy, point):
    expected = turn(2, rpy[2]) @ turn(1, rpy[1]) @ turn(0, rpy[0]) @ point + shift
    assert_allclose(transform_points(transform_from_rpy(shift, rpy), point), expected, atol=1e-9)


@seeded
@given(poses)
def test_an_inverse_and_a_quaternion_lose_nothing(pose):
    assert_allclose(invert(pose), np.linalg.inv(pose), atol=1e-9)
    for scale in (1, -1, 0.3):
        again = transform_from_quaternion(pose[:3, 3], scale * quaternion_of(pose))
        assert_allclose(again, pose, atol=1e-9)


@seeded
@given(lenses, poses, pixels, depths)
def test_a_backprojected_pixel_agrees_with_the_camera_matrix(lens, pose, pixel, depth_m):
    camera = Camera(lens, pose)
    point = camera.backproject(pixel, depth_m)
    matrix = np.array([[lens.fx, 0, lens.cx, 0], [0, lens.fy, lens.cy, 0], [0, 0, 1, 0]])
    seen = matrix @ np.linalg.inv(pose) @ (*point, 1)
    assert_allclose(seen, np.multiply((*pixel, 1), depth_m), atol=1e-6)
    assert_allclose(camera.project(point), pixel, atol=1e-6)


@seeded
@given(lenses, poses, poses, pixels, depths)
def test_the_choice_of_base_frame_does_not_move_a_point(lens, pose, rebase, pixel, depth_m):
    point = Camera(lens, pose).backproject(pixel, depth_m)
    rebased = Camera(lens, rebase @ pose).backproject(pixel, depth_m)
    assert_allclose(rebased, transform_points(rebase, point), atol=1e-9)


@seeded
@given(lenses, st.floats(-1, 1), st.floats(-np.pi, np.pi))
def test_a_step_rightward_on_the_table_goes_right_in_the_image(lens, tilt, yaw):
    camera = Camera(lens, transform_from_rpy((0.5, 0, 1), (np.pi + tilt, 0, yaw)))
    point = camera.backproject((lens.cx, lens.cy), 1.0)
    step = camera.project(point + np.append(0.1 * camera.rightward, 0)) - camera.project(point)
    assert_allclose(step, (0.1 * lens.fx, 0), atol=1e-6)
