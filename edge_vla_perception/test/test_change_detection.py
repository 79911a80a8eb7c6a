from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
from synthetic_table import BLUE, LENS, WOOD, Solid, card, glyph, open_bin, pitched, render

from edge_vla_perception.cameras.change_detection import ChangeDetector

THINGS = {
    "box": Solid((0.4, -0.1)),
    "low box": Solid((0.4, 0.05), (0.03, 0.03, 0.015), WOOD),
    "ball": Solid((0.4, 0.2), (0.04,) * 3, BLUE, shape="sphere"),
    "card": card((0.6, 0.1), glyph("3")),
    "blank": card((0.6, 0.27), (185, 136, 87)),
}


def frame(noise_seed, changes=(), **options):
    solids = [each for each in (THINGS | dict(changes)).values() if each]
    return render([*solids, *open_bin((0.62, -0.2))], noise_seed=noise_seed, **options)


@cache
def detector(noisy):
    return ChangeDetector(frame(1 if noisy else None), 1 / LENS.intrinsics.fx)


def nudged(name, dx, dy):
    x, y = THINGS[name].at
    return {name: replace(THINGS[name], at=(x + dx, y + dy))}


def test_noise_is_no_change():
    assert all(detector(True).is_unchanged(frame(seed)) for seed in range(2, 6))


def test_a_trembling_camera_is_no_change():
    still = frame(None)
    shift = np.array([[1, 0, 0.3], [0, 1, 0.3]])
    rgb = cv2.warpAffine(still.rgb, shift, (640, 480), borderMode=cv2.BORDER_REPLICATE)
    assert detector(False).is_unchanged(replace(still, rgb=rgb))


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize(
    "changes",
    [
        nudged("card", 0, 0.005),
        nudged("blank", 0.005, 0),
        {"card": card((0.6, 0.1), glyph("8"))},
        {"card": card((0.6, 0.1), glyph("3", ink=(15, 15, 140)))},
        {"box": Solid((0.4, -0.1), look=(200, 60, 30))},
        {"blank": None},
    ],
    ids=["card nudged", "faint card nudged", "3 for 8", "other ink", "other box", "card gone"],
)
def test_colour_shows_a_change(changes, noisy):
    assert not detector(noisy).is_unchanged(frame(2 if noisy else None, changes))


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize(
    "changes",
    [
        nudged("box", 0.0035, 0.0035),
        nudged("low box", 0, 0.005),
        nudged("ball", -0.005, 0),
        {"box": Solid((0.4, -0.1), (0.05, 0.05, 0.06))},
    ],
    ids=["box nudged", "low box nudged", "ball nudged", "taller box"],
)
def test_depth_alone_shows_a_change(changes, noisy):
    same_colors = frame(2 if noisy else None).rgb
    changed = replace(frame(2 if noisy else None, changes), rgb=same_colors)
    assert not detector(noisy).is_unchanged(changed)


def test_a_knocked_or_blinded_camera_is_a_change():
    still = frame(2)
    assert not detector(True).is_unchanged(frame(2, pose=pitched(0.5)))
    assert not detector(True).is_unchanged(replace(still, depth_m=still.depth_m * np.nan))
