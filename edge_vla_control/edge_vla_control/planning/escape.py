"""Plans a short straight move away from an obstacle that the arm is close to or touching."""

from dataclasses import replace

import numpy as np

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.solid import Solid
from edge_vla_common.types.trajectory import Trajectory
from edge_vla_control.model.shapes import heading, padded
from edge_vla_control.planning.planner import CollisionWorld
from edge_vla_control.planning.planning_scene import PlanningScene
from edge_vla_control.planning.plans import StartState
from edge_vla_control.planning.transit_planner import TransitPlanner

_SLIGHT_CONTACT_M = 0.005  # A fixed obstacle that the arm touches is shrunk by this much.
_SIDESTEP_M = 0.04  # The longest sideways or downward move.
_NO_SCENE_HEIGHT_M = 0.2  # With no scene, the tool first rises this far above the table.


def escape(
    transit: TransitPlanner,
    start: StartState,
    obstacles: PlanningScene,
    padded_world: CollisionWorld,
) -> Trajectory | None:
    """A straight move to a state that is free in the padded world, or None if none is needed.

    It goes up if it can, and otherwise back along the tool's axis, sideways or down.
    """
    start_rad = start.joints_rad
    rise_m = 0.0
    if start.scene is None:  # Unknown objects may be on the table, so rise before travelling.
        height_m = transit.kinematics.tool_pose(start_rad)[2, 3] - obstacles.table_z_m
        rise_m = float(np.clip(_NO_SCENE_HEIGHT_M - height_m, 0.0, _NO_SCENE_HEIGHT_M))
    is_clear = transit.is_free(start_rad, padded_world)
    if is_clear and not rise_m:
        return None
    keep_out = obstacles.keep_out(0.0, start.opening_m, start.load, start.held_ids)
    if keep_out:  # The arm may start too close to a zone, as long as it gets no closer.
        keep_out = replace(keep_out, escape_start_rad=start_rad)
    unpadded_world = replace(_without_contacts(transit, start, obstacles), keep_out=keep_out)
    for rise_fraction in (1.0, 0.5, 0.25, 0.0):  # Try lower rises too, for a far-extended arm.
        if line := transit.linear_path(
            start_rad, unpadded_world, padded_world, rise_m * rise_fraction
        ):
            return transit.retreat_along(line)
    backwards = -transit.kinematics.tool_pose(start_rad)[:3, 2]
    if line := transit.linear_path(start_rad, unpadded_world, padded_world, 0.0, backwards):
        return transit.retreat_along(line)
    directions = [np.append(heading(turn * np.pi / 4), 0.0) for turn in range(8)]
    sidesteps = [
        line
        for direction in (*directions, np.array([0.0, 0.0, -1.0]))
        if (
            line := transit.linear_path(
                start_rad, unpadded_world, padded_world, 0.0, direction, _SIDESTEP_M
            )
        )
    ]
    if not sidesteps:
        raise EdgeVlaError(
            ErrorCode.NO_PATH,
            "The arm is against an obstacle or itself, with no straight way out. "
            "Jog it clear, and check the cell file.",
        )
    return transit.retreat_along(min(sidesteps, key=lambda line: line.clear_index))


def _without_contacts(
    transit: TransitPlanner, start: StartState, obstacles: PlanningScene
) -> CollisionWorld:
    """The unpadded world, with touched entities removed and touched fixed obstacles shrunk."""
    empty_world = CollisionWorld(obstacles=(), opening_m=start.opening_m)

    def touches(solid: Solid) -> bool:
        return not transit.is_free(start.joints_rad, replace(empty_world, obstacles=(solid,)))

    entities, fixed = obstacles.movable(start.held_ids), obstacles.fixed(0.0)
    full_world = replace(empty_world, obstacles=(*fixed, *entities))
    if transit.is_free(start.joints_rad, full_world):
        return full_world
    shrunk_solids = [
        padded(solid, -_SLIGHT_CONTACT_M) if touches(solid) else solid for solid in fixed
    ]
    return replace(
        empty_world, obstacles=(*shrunk_solids, *(each for each in entities if not touches(each)))
    )
