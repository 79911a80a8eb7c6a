"""Tests of the tool point against the workspace box, shared by the planner and the guard."""

import numpy as np
from numpy.typing import ArrayLike

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_control.parameters import WorkspaceParameters


def workspace_excess_m(points_m: FloatArray, workspace: WorkspaceParameters) -> FloatArray:
    """How far each point (..., 3) lies outside the workspace."""
    inside_m = np.clip(points_m, workspace.min_m, workspace.max_m)
    return np.asarray(np.linalg.norm(points_m - inside_m, axis=-1))


def stays_in_workspace(points_m: FloatArray, workspace: WorkspaceParameters) -> bool:
    """Whether a path stays inside. One that starts outside may return, but not go further out."""
    return bool((np.abs(overshoot(points_m, workspace.min_m, workspace.max_m)) <= 1e-3).all())


def overshoot(rows: FloatArray, lower: ArrayLike, upper: ArrayLike) -> FloatArray:
    """How far each value exceeds its bounds, once those are widened to include the first row."""
    return np.asarray(rows - np.clip(rows, np.minimum(lower, rows[0]), np.maximum(upper, rows[0])))
