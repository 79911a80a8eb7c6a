"""Lens distortion, against the models' own formulas."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_vla_perception.cameras.frame import make_frame
from edge_vla_perception.cameras.lens import Lens

WIDTH, HEIGHT = 160, 120
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=40)
radial, tangential = st.floats(-0.15, 0.15), st.floats(-0.005, 0.005)
models = st.one_of(
    st.tuples(st.just("plumb_bob"), st.tuples(radial, radial, tangential, tangential, radial)),
    st.tuples(
        st.just("rational_polynomial"),
        st.tuples(radial, radial, tangential, tangential, *[radial] * 4),
    ),
    st.tuples(st.just("equidistant"), st.tuples(*[radial] * 4)),
)
matrices = st.tuples(*[st.floats(110, 300)] * 2, st.floats(70, 90), st.floats(50, 70))
pixels = st.tuples(st.integers(15, WIDTH - 16), st.integers(15, HEIGHT - 16))


def distorted(x, y, model, terms):
    """Where a ray through (x, y, 1) lands, in focal lengths from the principal point."""
    square = x * x + y * y
    if model == "equidistant":
        angle = np.arctan(square**0.5)
        bent = angle * np.polyval([*terms[::-1], 1], angle**2)
        return np.multiply((x, y), bent / square**0.5 if square else 1)
    k1, k2, p1, p2, k3, k4, k5, k6 = (*terms, 0, 0, 0)[:8]
    scale = np.polyval([k3, k2, k1, 1], square) / np.polyval([k6, k5, k4, 1], square)
    return np.array(
        [
            x * scale + 2 * p1 * x * y + p2 * (square + 2 * x * x),
            y * scale + 2 * p2 * x * y + p1 * (square + 2 * y * y),
        ]
    )


def lens_of(matrix, model, terms):
    fx, fy, cx, cy = matrix
    return Lens.from_calibration(WIDTH, HEIGHT, [fx, 0, cx, 0, fy, cy, 0, 0, 1], model, terms)


@seeded
@given(matrices, models, pixels)
def test_a_pixel_shows_what_the_lens_saw_along_its_ray(matrix, model, pixel):
    lens = lens_of(matrix, *model)
    ray = lens.intrinsics.backproject(pixel, 1.0)
    expected = distorted(*ray[:2], *model) * matrix[:2] + matrix[2:]
    assert lens.to_camera_pixel(pixel) == pytest.approx(expected, abs=0.51)

    rows, columns = np.indices((HEIGHT, WIDTH))
    rgb = np.dstack([columns, rows, rows]).astype(np.uint8)
    frame = make_frame(rgb, (500 + columns).astype(np.uint16), lens)
    assert frame.rgb[pixel[::-1]][:2] == pytest.approx(expected, abs=0.6)
    assert frame.depth_m[pixel[::-1]] * 1000 - 500 == pytest.approx(expected[0], abs=0.51)


@seeded
@given(matrices, models, pixels)
def test_undistorting_invents_no_depth_at_an_edge(matrix, model, corner):
    depth = np.ones((HEIGHT, WIDTH), np.float32)
    depth[corner[1] :, corner[0] :] = 0.5
    frame = make_frame(np.zeros((HEIGHT, WIDTH, 3), np.uint8), depth, lens_of(matrix, *model))
    assert set(frame.depth_m[np.isfinite(frame.depth_m)].tolist()) <= {0.5, 1.0}
