"""Quick tests, seen from above, of whether an object or the gripper fits among other entities.

They only filter candidates. The motion planner makes the final collision check in 3D.
"""

import itertools
from collections.abc import Iterable

import numpy as np
from shapely.geometry import Polygon

from edge_vla_common.geometry.transforms import FloatArray, Transform, transform_points
from edge_vla_common.types.grasp import GripperGeometry
from edge_vla_common.types.scene import Entity
from edge_vla_control.model import shapes

FINGER_GAPS_M = (0.012, 0.007, 0.004)
"""The gaps between each open finger and the object that are tried, widest first."""
TIP_MARGIN_M = 0.001
"""The smallest gap between the fingertips and an obstacle ahead of them."""

_MARGIN_M = 0.002  # The smallest gap between the gripper and a neighbouring entity.
# The corners of a unit box that extends backwards from the tool frame's xy plane.
_BOX_CORNERS = np.array(list(itertools.product((-0.5, 0.5), (-0.5, 0.5), (-1.0, 0.0))))


class Clutter:
    """The outlines and heights of the entities that may be in the way."""

    def __init__(self, entities: Iterable[Entity], gripper: GripperGeometry) -> None:
        self._gripper = gripper
        self._obstacles = [
            (shapes.blocking_outline(entity), entity.top_z_m)
            for entity in entities
            if not entity.is_flat
        ]

    def has_room(self, outline: Polygon, bottom_z_m: float, margin_m: float) -> bool:
        """Whether a shape with this outline can be lowered straight down to a height."""
        return all(
            top_z_m <= bottom_z_m or obstacle.distance(outline) >= margin_m
            for obstacle, top_z_m in self._obstacles
        )

    def widest_opening_m(self, tool_to_base: Transform, width_m: float) -> float | None:
        """The widest opening around an object with which the gripper fits at a pose, if any."""
        finger = self._gripper.finger
        palm = _BOX_CORNERS * self._gripper.palm_size_m - (0, 0, finger.length_m)
        if not self._fits(tool_to_base, palm, _MARGIN_M):
            return None
        for gap_m in FINGER_GAPS_M:
            opening_m = min(width_m + 2 * gap_m, self._gripper.max_opening_m)
            size_m = (finger.width_m, opening_m + 2 * finger.thickness_m, finger.length_m)
            # Require half the inner gap as a margin on each finger's outer side too.
            if self._fits(tool_to_base, _BOX_CORNERS * size_m, max(_MARGIN_M, gap_m / 2)):
                return opening_m
        return None

    def _fits(self, tool_to_base: Transform, corners_m: FloatArray, margin_m: float) -> bool:
        points_m = transform_points(tool_to_base, corners_m)
        return self.has_room(shapes.hull(points_m), points_m[:, 2].min() - TIP_MARGIN_M, margin_m)
