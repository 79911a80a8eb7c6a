"""MoveIt's configuration, made from a robot profile so all motion planners use one robot model.

One set of parameters serves Humble and Jazzy. It lists no controllers, since MoveIt only plans, and
no adapters: the stock ones shift the start state and round corners after the collision check.
"""

from typing import Any

from edge_vla_description.profile import RobotProfile

OMPL = "ompl"
PILZ = "pilz_industrial_motion_planner"

_IK_TIMEOUT_S = 0.02
_PILZ_SAMPLE_S = 0.1  # The time between two points of a Pilz trajectory.
# Pilz refuses a line that exceeds a joint's speed limit. Only the path is used, not its timing, so
# plan slowly: the Cartesian limits are at most the lowest joint limits times this lever arm.
_MIN_LEVER_ARM_M = 0.05
_TURN_RADIUS_M = 0.3  # Converts the tool's linear speed limit into an angular one.


def moveit_parameters(
    profile: RobotProfile, *, collision_step_rad: float, line_step_m: float
) -> dict[str, Any]:
    """The parameters of a ``MoveItPy`` node.

    ``collision_step_rad`` is the longest step between two states that OMPL checks, and
    ``line_step_m`` the longest between two points of a straight line.
    """
    group, joints = profile.planning_group, profile.joints
    extent_rad = sum(joint.upper_rad - joint.lower_rad for joint in joints)
    slowest_rad_s = min(joint.velocity_rad_s for joint in joints)
    speed_m_s = min(line_step_m / _PILZ_SAMPLE_S, _MIN_LEVER_ARM_M * slowest_rad_s)
    acceleration_m_s2 = _MIN_LEVER_ARM_M * min(joint.acceleration_rad_s2 for joint in joints)
    return {
        "robot_description": profile.urdf,
        "robot_description_semantic": profile.srdf,
        "robot_description_kinematics": {
            group: {
                "kinematics_solver": "kdl_kinematics_plugin/KDLKinematicsPlugin",
                "kinematics_solver_search_resolution": 0.005,
                "kinematics_solver_timeout": _IK_TIMEOUT_S,
            }
        },
        "robot_description_planning": {
            # The limits of position and velocity are in the URDF.
            "joint_limits": {
                joint.name: {
                    "has_acceleration_limits": True,
                    "max_acceleration": float(joint.acceleration_rad_s2),
                }
                for joint in joints
            },
            "cartesian_limits": {
                "max_trans_vel": speed_m_s,
                "max_trans_acc": acceleration_m_s2,
                "max_trans_dec": -acceleration_m_s2,
                "max_rot_vel": speed_m_s / _TURN_RADIUS_M,
            },
        },
        "planning_scene_monitor_options": {"wait_for_initial_state_timeout": 0.0},
        "planning_pipelines": {"pipeline_names": [OMPL, PILZ]},
        OMPL: {
            **_plugin("ompl_interface/OMPLPlanner"),
            group: {
                "longest_valid_segment_fraction": collision_step_rad / extent_rad,
                "enforce_joint_model_state_space": True,
                "default_planner_config": "RRTConnect",
            },
            # MoveIt reads this boolean with a lexical cast, which throws on "false".
            "planner_configs": {"RRTConnect": {"type": "geometric::RRTConnect", "interpolate": 0}},
        },
        PILZ: _plugin(f"{PILZ}/CommandPlanner"),
        # MoveIt dereferences a null pointer without a controller manager, even an empty one.
        "moveit_controller_manager": (
            "moveit_simple_controller_manager/MoveItSimpleControllerManager"
        ),
    }


def _plugin(name: str) -> dict[str, Any]:
    """The keys that select a planning plug-in: Humble reads the first, and Jazzy the second."""
    return {"planning_plugin": name, "planning_plugins": [name]}
