"""Computes the reference cycle time: a plain pick and place that benchmarks are compared with."""

import xml.etree.ElementTree as ET

import numpy as np
from numpy.typing import ArrayLike

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_control.grasping.top_down import pointing_down
from edge_vla_control.parameters import ControlParameters
from edge_vla_control.planning.planner import Planner
from edge_vla_control.planning.timing import Curve
from edge_vla_control.planning.transit_planner import LINE_STEP_M, UP, TransitPlanner, line_from
from edge_vla_description.profile import RobotProfile

APPROACH_M = 0.08  # The length of each vertical approach and retreat.


def reference_cycle_s(
    profile: RobotProfile, planner: Planner, object_m: ArrayLike, target_m: ArrayLike
) -> float:
    """The time for home, above the object, down, up, above the target, down, up and home.

    The arm stops at each point, ignores obstacles and keeps its wrist angle. The fingers make one
    full stroke each way, at the speed limit in their URDF.

    The two points are the object's centre before and after the move, in the base frame. The
    planner solves the inverse kinematics, and its world is replaced.
    """
    transit = TransitPlanner(profile, ControlParameters(), planner)
    pick, place = (_line_above(transit, planner, np.array(p)) for p in (object_m, target_m))
    stops = (transit.home_rad, pick[-1], place[-1], transit.home_rad)
    travel_s = sum(map(transit.limits.travel_time_s, stops, stops[1:]))
    lines_s = sum(Curve(line).timed(transit.limits).duration_s for line in (pick, place))
    return travel_s + 2 * lines_s + 2 * _stroke_s(profile)


def _line_above(transit: TransitPlanner, planner: Planner, point_m: FloatArray) -> FloatArray:
    home_rad = transit.home_rad
    poses = [pointing_down(point_m, turn * np.pi / 12) for turn in range(24)]
    postures = [posture for pose in poses for posture in transit.reach(pose, home_rad)]
    if postures:
        bottom_rad = min(postures, key=lambda posture: float(np.linalg.norm(posture - home_rad)))
        line = line_from(planner, transit.kinematics, bottom_rad, UP, APPROACH_M)
        if len(line) > round(APPROACH_M / LINE_STEP_M):
            return line
    raise EdgeVlaError(ErrorCode.OUT_OF_REACH, f"The arm cannot reach above {point_m.round(2)} m.")


def _stroke_s(profile: RobotProfile) -> float:
    gripper = profile.gripper
    stroke = abs(gripper.position_for(gripper.max_opening_m) - gripper.position_for(0.0))
    speeds = [
        float(limit.attrib["velocity"])
        for joint in ET.fromstring(profile.urdf).findall("joint")
        if joint.get("name") in gripper.joints
        for limit in joint.findall("limit")
    ]
    return stroke / min(speeds)
