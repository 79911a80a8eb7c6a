"""Getting out of wherever a stop left the arm: down between things, or touching one."""

from dataclasses import replace

import numpy as np

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.solid import Solid
from edge_vla_control.model.shapes import heading
from edge_vla_control.model.trajectory import Trajectory
from edge_vla_control.planning.planner import World
from edge_vla_control.planning.planning_scene import PlanningScene, padded
from edge_vla_control.planning.plans import Situation
from edge_vla_control.planning.transit_planner import TransitPlanner

_SLIGHT_CONTACT_M = 0.005
_SIDESTEP_M = 0.04
_BLIND_HEIGHT_M = 0.2


def escape(
    router: TransitPlanner, situation: Situation, surroundings: PlanningScene, clear: World
) -> Trajectory | None:
    """A straight move to where the world ``clear`` holds, or None if the arm is there already."""
    start_rad = situation.joints_rad
    rise_m = 0.0
    if situation.scene is None:  # Anything may stand on the table, so leave it upwards.
        height_m = router.kinematics.tool_pose(start_rad)[2, 3] - surroundings.table_z_m
        rise_m = float(np.clip(_BLIND_HEIGHT_M - height_m, 0.0, _BLIND_HEIGHT_M))
    is_clear = router.is_free(start_rad, clear)
    if is_clear and not rise_m:
        return None
    held = [situation.held.entity.id] if situation.held else []
    fence = surroundings.fence(0.0, situation.opening_m, situation.load, held)
    tight = replace(
        _without_contacts(router, situation, surroundings),
        fence=fence and replace(fence, leaving_rad=start_rad),
    )
    for share in (1.0, 0.5, 0.25, 0.0):  # Far from the base, the arm cannot rise as high.
        if column := router.column(start_rad, tight, clear, rise_m * share):
            return router.leave(column)
    directions = [np.append(heading(turn * np.pi / 4), 0.0) for turn in range(8)]
    sidesteps = [
        column
        for direction in (*directions, np.array([0.0, 0.0, -1.0]))
        if (column := router.column(start_rad, tight, clear, 0.0, direction, _SIDESTEP_M))
    ]
    if not sidesteps:
        raise EdgeVlaError(
            ErrorCode.NO_PATH,
            "The arm is against an obstacle or itself, with no straight way out. "
            "Jog it clear, and check the cell file.",
        )
    return router.leave(min(sidesteps, key=lambda column: column.clear))


def _without_contacts(
    router: TransitPlanner, situation: Situation, surroundings: PlanningScene
) -> World:
    """The world less the things that the arm touches. What is fixed gives way only slightly."""
    bare = World(obstacles=(), opening_m=situation.opening_m)

    def touches(solid: Solid) -> bool:
        return not router.is_free(situation.joints_rad, replace(bare, obstacles=(solid,)))

    held_id = situation.held.entity.id if situation.held else None
    things = [s for key, solids in surroundings.things.items() if key != held_id for s in solids]
    fixed = (*surroundings.table(0.0), *surroundings.cell)
    whole = replace(bare, obstacles=(*fixed, *things))
    if router.is_free(situation.joints_rad, whole):
        return whole
    return replace(
        bare,
        obstacles=(
            *(padded(solid, -_SLIGHT_CONTACT_M) if touches(solid) else solid for solid in fixed),
            *(solid for solid in things if not touches(solid)),
        ),
    )
