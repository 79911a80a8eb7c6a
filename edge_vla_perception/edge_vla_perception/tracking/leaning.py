"""Finds the slope of an entity that may lean on another, and gives it a tilted box."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from edge_vla_common.geometry.transforms import FloatArray, transform_from_rpy
from edge_vla_common.types.scene import Entity
from edge_vla_perception.imaging.polygons import axes_of, bounding_box

_BINS = 12
_MIN_POINTS = 60
_MIN_SLOPE, _MAX_SLOPE = 0.12, 2.5  # 7 and 68 degrees.
_MIN_RISE_M = 0.01
_MAX_ERROR_M = 0.003
_MIN_STRAIGHT_BINS = 8
_MIN_THICKNESS_M = 0.004


@dataclass(frozen=True, eq=False)
class Lean:
    """A straight crest that climbs along one side of an entity's footprint.

    Attributes:
        uphill: The horizontal unit vector along which it climbs.
        slope: Its rise per metre in that direction.
        foot_m: The position of its low end along ``uphill``.
        foot_z_m: The z of that end.
    """

    uphill: FloatArray
    slope: float
    foot_m: float
    foot_z_m: float

    def rise_m(self, points_m: FloatArray) -> FloatArray:
        """How far the crest has climbed from its low end, at the x and y of some points."""
        return np.asarray(self.slope * (points_m[:, :2] @ self.uphill - self.foot_m))

    def tilted(self, entity: Entity, floor_z_m: float) -> Entity:
        """The entity with a box along the crest, whose lowest edge is at ``floor_z_m``."""
        pitch_rad, yaw_rad = np.arctan(self.slope), np.arctan2(self.uphill[1], self.uphill[0])
        rotation = transform_from_rpy((0, 0, 0), (0, -pitch_rad, yaw_rad))[:3, :3]
        foot_m = np.array([*(self.foot_m * self.uphill), self.foot_z_m]) @ rotation
        thickness_m = max((self.foot_z_m - floor_z_m) / np.cos(pitch_rad), _MIN_THICKNESS_M)
        across_m = entity.footprint_m @ rotation[:2, 1]
        end_m = np.percentile(entity.points_m @ rotation[:, 0], 99.5)
        low_m = np.array([foot_m[0], across_m.min(), foot_m[2] - thickness_m])
        high_m = np.array([end_m, across_m.max(), foot_m[2]])
        center_m = rotation @ (low_m + high_m) / 2
        return replace(entity, center_m=center_m, rotation=rotation, size_m=high_m - low_m)


def find_lean(entity: Entity) -> Lean | None:
    """The entity's lean, or None if its top is level, curved or stepped."""
    if len(entity.points_m) < _MIN_POINTS or not entity.is_solid:
        return None
    for axis in axes_of(bounding_box(entity.footprint_m)[1]):
        along_m, heights_m = entity.points_m[:, :2] @ axis, entity.points_m[:, 2]
        bins = ((along_m - along_m.min()) / (np.ptp(along_m) + 1e-9) * _BINS).astype(int)
        peaks = np.ravel(ndimage.maximum_position(heights_m, bins, np.unique(bins)))
        x_m, z_m = along_m[peaks], heights_m[peaks]
        if len(peaks) < _MIN_STRAIGHT_BINS:
            continue
        # The Theil-Sen line ignores the end face, which slopes the other way.
        first, second = np.triu_indices(len(peaks), 1)
        slope = float(np.median((z_m[second] - z_m[first]) / (x_m[second] - x_m[first])))
        offset_m = float(np.median(z_m - slope * x_m))
        is_straight = np.abs(z_m - slope * x_m - offset_m) < _MAX_ERROR_M * np.hypot(1, slope)
        if (
            _MIN_SLOPE < abs(slope) < _MAX_SLOPE
            and is_straight.sum() >= _MIN_STRAIGHT_BINS
            and np.ptp(z_m[is_straight]) > _MIN_RISE_M
        ):
            foot_m = float(along_m.min() if slope > 0 else along_m.max())
            sign = np.sign(slope)
            return Lean(sign * axis, abs(slope), sign * foot_m, offset_m + slope * foot_m)
    return None
