"""Household things made of the ray caster's solids, and a segmenter that knows their masks."""

from dataclasses import replace

import numpy as np
from synthetic_table import BLUE, GREEN, OVERHEAD, RED, Solid, pitched, render, render_posed, ring

from edge_vla_common.geometry.transforms import transform_from_rpy
from edge_vla_common.types.frames import InstanceMask
from edge_vla_perception.perceiver import measure
from edge_vla_perception.tracking.numbering import IdCounter
from edge_vla_perception.tracking.tracker import Tracker

OBLIQUE = pitched(45, (1.2, 0, 0.7))


def turned(solid, rpy_deg, center_z):
    """A solid at any orientation, with its centre at a height."""
    solid = replace(solid)
    solid.to_base = transform_from_rpy((*solid.at, center_z), np.radians(rpy_deg))
    return solid


def mug(at, height=0.08, look=RED):
    floor = Solid(at, (0.08, 0.08, 0.005), look, shape="cylinder")
    handle = Solid((at[0], at[1] + 0.057), (0.012, 0.032, 0.05), look, bottom=height - 0.055)
    return [floor, handle, *ring(at, 0.04, height, look)]


def bottle(at, look=GREEN):
    body = Solid(at, (0.07, 0.07, 0.11), look, shape="cylinder")
    shoulder = Solid(at, (0.07,) * 3, look, shape="sphere", bottom=0.075)
    return [body, shoulder, Solid(at, (0.025, 0.025, 0.04), look, shape="cylinder", bottom=0.14)]


def ball(at, diameter=0.06, look=BLUE, bottom=0.0):
    return [Solid(at, (diameter,) * 3, look, shape="sphere", bottom=bottom)]


def true_masks(things, pose=OVERHEAD):
    """The pixels that show each thing."""
    depths_m = [render(parts, pose).depth_m for parts in ([], *things)]
    nearest = np.argmin(depths_m, axis=0)
    return [nearest == number for number in range(1, len(depths_m))]


class Watcher:
    """Tracks things through noisy frames, from their true masks unless others are given."""

    def __init__(self, pose=OVERHEAD):
        self.tracker, self.pose, self.looks = Tracker(IdCounter({})), pose, 0

    def show(self, *things, regions=None):
        self.looks += 1
        solids = [solid for parts in things for solid in parts]
        frame = render_posed(solids, self.pose, noise_seed=self.looks)
        regions = true_masks(things, self.pose) if regions is None else regions
        instances = [InstanceMask.from_image(each) for each in regions]
        self.scene = self.tracker.update([measure(frame, instances)], 0)
        return self.scene

    def at(self, x, y):
        return min(self.scene.entities, key=lambda e: np.linalg.norm(e.center_m[:2] - (x, y)))
