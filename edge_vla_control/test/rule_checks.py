"""Rules files for tests, and measurements of a trace that share no geometry with the guard."""

import functools

import numpy as np
import yaml
from control_rig import STEP_S, profile_of

from edge_vla_common.types.solid import Shape, Solid
from edge_vla_control.model.kinematics import Kinematics
from edge_vla_control.parameters import installed_planner
from edge_vla_control.planning.planner import CollisionWorld, load_planner

KINEMATICS = Kinematics(profile_of("ur5"))


def zone(min_m, max_m):
    return {"min_m": list(min_m), "max_m": list(max_m)}


def write_rules(folder, **kinds):
    """Each kind is given one rule's fields, and the rule is named after its kind."""
    rules = {
        kind: [{"name": kind, "reason": f"For the sake of {kind}", **fields}]
        for kind, fields in kinds.items()
    }
    path = folder / "rules.yaml"
    path.write_text(yaml.safe_dump({"format": 1, **rules}))
    return str(path)


def cites(message, kind):
    return f"Rule '{kind}' in " in message and f"rules.yaml: For the sake of {kind}." in message


@functools.cache
def _meshes():
    return load_planner(installed_planner(), profile_of("ur5"))


def enters(robot, box, load=(), opening_m=0.05):
    """Whether the robot's true shapes were ever in a zone, by the planner's collision library."""
    low, high = np.array(box["min_m"], float), np.array(box["max_m"], float)
    pose = np.eye(4)
    pose[:3, 3] = (low + high) / 2
    solid = Solid(Shape.BOX, high - low, pose)
    _meshes().set_world(CollisionWorld(obstacles=(solid,), opening_m=opening_m, load=load))
    return not _meshes().is_free(joints_of(robot))


def joints_of(robot):
    return np.array([joints for _, joints in list(robot.trace)])


def speeds_of(robot):
    """For each step: where the tool was, its speed in m/s, and the fastest joint's in deg/s."""
    joints = joints_of(robot)
    points = KINEMATICS.tool_pose(joints)[:, :3, 3]
    tool = np.linalg.norm(np.diff(points, axis=0), axis=1) / STEP_S
    return points[1:], tool, np.degrees(np.abs(np.diff(joints, axis=0)).max(axis=1)) / STEP_S
