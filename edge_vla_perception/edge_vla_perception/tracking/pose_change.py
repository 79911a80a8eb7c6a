"""Compares two entities by what rolling or toppling does not change: extent and set of colours."""

import numpy as np

from edge_vla_common.scene_analysis.shapes import is_plain
from edge_vla_common.types.scene import Entity
from edge_vla_perception.tracking.appearance import shared_color_fraction

_MIN_WHOLE_FRACTION = 0.97  # With less in view, an entity may be much larger than it measures.
_SLACK_M = 0.008
_MAX_SIZE_RATIO = 1.3  # A tilted thing's upright box is larger than its own by up to this.
_MIN_SHARED_COLOR = 0.1
_MIN_SHARED_COLOR_UNTOUCHED = 0.5


def turned_cost(old: Entity, new: Entity, *, was_held: bool, is_in_container: bool) -> float:
    """The cost of taking ``new`` for ``old`` in another pose. Infinite if it cannot be that.

    A thing that the gripper has just released must be somewhere, so it may show any other face.
    Any other thing must keep its size and most of its colours.
    """
    old_m, new_m = (float(np.linalg.norm(each.size_m)) + _SLACK_M for each in (old, new))
    # A detection's box reaches down to the surface, so its points give the least that it measures.
    seen_height_m = float(np.ptp(new.points_m[1:, 2])) if len(new.points_m) > 1 else 0.0
    least_m = float(np.linalg.norm([*new.size_m[:2], seen_height_m]))
    was_whole = old.visible_fraction > _MIN_WHOLE_FRACTION
    is_whole = new.visible_fraction > _MIN_WHOLE_FRACTION and not is_in_container
    if least_m > old_m * (_MAX_SIZE_RATIO if was_whole else 2):
        return np.inf
    if new_m < old_m / (_MAX_SIZE_RATIO if is_whole else 4):
        return np.inf
    shared = shared_color_fraction(old.picture, new.picture)
    if shared < _MIN_SHARED_COLOR and is_plain(old.picture) and is_plain(new.picture):
        return np.inf
    ratios = (np.sort(new.size_m) + _SLACK_M) / (np.sort(old.size_m) + _SLACK_M)
    size_error = float(np.abs(np.log(ratios)).mean())
    if not was_held and (shared < _MIN_SHARED_COLOR_UNTOUCHED or size_error > 0.15):
        return np.inf
    return 1 - shared + (2 if is_whole else 1) * size_error
