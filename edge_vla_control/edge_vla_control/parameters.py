"""The parameters of the control node."""

from enum import Enum
from importlib.util import find_spec

from pydantic import Field, ValidationInfo, field_validator, model_validator

from edge_vla_common.config.parameters import Parameters
from edge_vla_common.config.plugins import plugin_names
from edge_vla_common.protocols import embodiment, grasp_generator

PLANNER_GROUP = "edge_vla.planners"
_PLUGIN_GROUPS = {
    "embodiment": embodiment.ENTRY_POINT_GROUP,
    "grasp_generator": grasp_generator.ENTRY_POINT_GROUP,
    "planner": PLANNER_GROUP,
}


def installed_planner() -> str:
    """The default planner. roboplan needs NumPy 2, so a Humble installation has MoveIt instead."""
    return "roboplan" if find_spec("roboplan") else "moveit"


class DriverName(str, Enum):
    """How commands are sent: on plain topics, as for Gazebo, or as ros2_control actions."""

    TOPIC = "topic"
    ACTION = "action"


class WorkspaceParameters(Parameters):
    """The box in the base frame that the tool point stays in."""

    min_m: tuple[float, float, float] = Field(
        (-1.5, -1.5, -0.02), description="The lowest x, y and z that the tool point may reach."
    )
    max_m: tuple[float, float, float] = Field(
        (1.5, 1.5, 1.5), description="The highest x, y and z that the tool point may reach."
    )

    @model_validator(mode="after")
    def _check_order(self) -> "WorkspaceParameters":
        if any(low >= high for low, high in zip(self.min_m, self.max_m, strict=True)):
            raise ValueError("min_m must be below max_m in x, y and z")
        return self


class PlanningParameters(Parameters):
    """The distances that shape grasps and paths."""

    clearance_m: float = Field(
        0.01,
        ge=0.002,
        le=0.1,
        description="The gap kept from obstacles, except on straight approaches and retreats.",
    )
    approach_m: float = Field(
        0.04, ge=0.02, le=0.2, description="The minimum length of a straight approach or retreat."
    )
    lift_m: float = Field(
        0.08, ge=0.02, le=0.2, description="How high an object is lifted when it has no target."
    )
    fingertip_clearance_m: float = Field(
        0.004, gt=0, le=0.05, description="The gap between the fingertips and what is below them."
    )
    thin_part_clearance_fraction: float = Field(
        1.0,
        gt=0,
        le=1,
        description="The fraction to which that gap may shrink for a part that is too thin to be "
        "gripped or pushed otherwise. 1 refuses such parts. With the simulator, the launch and "
        "`up` default to 0.3.",
    )
    release_gap_m: float = Field(
        0.002, ge=0, le=0.02, description="How far above its support an object is released."
    )
    timeout_s: float = Field(20.0, gt=0, description="The longest wait for one motion's plan.")


class ArmParameters(Parameters):
    """How the arm is commanded and monitored."""

    driver: DriverName = Field(
        DriverName.TOPIC, description="topic (JointTrajectory) or action (FollowJointTrajectory)."
    )
    action: str = Field(
        "scaled_joint_trajectory_controller/follow_joint_trajectory",
        description="The action that the action driver calls.",
    )
    speed_scaling_topic: str = Field(
        "", description="A UR's speed slider, in percent (Float64). Empty if there is none."
    )
    safety_mode_topic: str = Field(
        "", description="A UR's ur_dashboard_msgs/SafetyMode. Empty if there is none."
    )
    program_running_topic: str = Field(
        "", description="Whether the robot's program is running (Bool). Empty if there is none."
    )
    command_latency_s: float = Field(
        0.015, ge=0, le=0.5, description="How long a command takes to reach the controller."
    )
    start_tolerance_rad: float = Field(
        0.02, gt=0, le=0.2, description="How far a joint may be from a motion's start or end."
    )
    tracking_tolerance_rad: float = Field(
        0.08, gt=0, le=1, description="How far a joint may deviate from its trajectory."
    )
    joint_state_max_age_s: float = Field(
        0.75, gt=0, description="How old the joint states may be, on the ROS clock."
    )
    joint_state_max_gap_s: float = Field(
        0.1, gt=0, description="The longest gap in a moving arm's joint states, on the ROS clock."
    )
    joint_state_timeout_s: float = Field(
        15.0,
        gt=0,
        description="How long the joint states may pause on the wall clock, as in a frozen "
        "simulator. Keep it short with hardware.",
    )
    watchdog_timeout_s: float = Field(
        1.0, ge=0.2, description="How long control may hang in a motion before its watchdog brakes."
    )


class GripperParameters(Parameters):
    """How the gripper is commanded."""

    driver: DriverName = Field(
        DriverName.TOPIC, description="topic (Float64) or action (GripperCommand)."
    )
    action: str = Field(
        "gripper_controller/gripper_cmd", description="The action that the action driver calls."
    )
    max_effort: float = Field(
        40.0,
        ge=0,
        description="The grip's force, in the gripper's own unit. 0 leaves it to the gripper's "
        "driver.",
    )
    effort_topic: str = Field(
        "gripper_effort_controller/commands",
        min_length=1,
        description="Where the action driver also sends max_effort (Float64MultiArray), for a "
        "controller that ignores it in a goal.",
    )
    speed_m_s: float = Field(
        0.15, gt=0, description="The fingers' slowest opening speed. Used only to predict times."
    )
    empty_below_m: float = Field(
        0.003,
        gt=0,
        le=0.01,
        description="Fingers that close to a smaller opening hold nothing. It must exceed what the "
        "closed, empty gripper reports. With the simulator, the launch and `up` default to 0.0015.",
    )
    stall_time_s: float = Field(
        0.04, gt=0, le=2, description="How long the fingers must stand still to count as stalled."
    )


class FollowingParameters(Parameters):
    """How a policy's chunks are checked."""

    jump_margin_rad: float = Field(
        0.1,
        ge=0,
        le=1,
        description="How far a joint's step between two rows may exceed its step at full speed.",
    )
    contact_tolerance_m: float = Field(
        0.003,
        ge=0,
        le=0.01,
        description="How far the gripper or its load may overlap an entity's measured shape.",
    )
    idle_timeout_s: float = Field(
        900.0, gt=0, description="How long an idle arm waits for the next steer request."
    )


class PathMonitorParameters(Parameters):
    """How the arm's path is monitored for obstacles that enter it."""

    enabled: bool = Field(True, description="Watch the path if the stack has a perception node.")
    period_s: float = Field(
        0.125, ge=0.01, le=1, description="The time between two depth images, on the ROS clock."
    )
    max_age_s: float = Field(
        0.5, gt=0, description="How old the last depth image may be while the arm moves."
    )
    timeout_s: float = Field(
        5.0, gt=0, description="How long a motion waits for a depth image before it starts."
    )
    body_margin_m: float = Field(
        0.03,
        ge=0.015,
        le=0.2,
        description="Points this close to the robot or its load belong to it. It must cover "
        "cables and the error of the camera's pose.",
    )
    stamp_tolerance_s: float = Field(
        0.03, ge=0, le=0.2, description="How far the camera's and the joints' stamps may disagree."
    )


class ControlParameters(Parameters):
    """Everything that the control node reads on configure."""

    robot: str = Field("ur5", description="A built-in robot profile, or the path of one.")
    embodiment: str = Field(
        "arm_gripper", description="The plug-in that declares the body and supplies its drivers."
    )
    simulated: bool = Field(
        False, description="Whether the arm is in the simulator. The launch sets it, over any file."
    )
    planner: str = Field(
        default_factory=installed_planner,
        description="The motion planner: roboplan, moveit or a plug-in. The default is moveit "
        "where roboplan is not installed, as on Humble.",
    )
    grasp_generator: str = Field(
        "antipodal",
        description="The plug-in that proposes grasps: antipodal, top_down (the same, from "
        "straight above only) or your own.",
    )
    cell: str = Field("", description="The path of a file of fixed obstacles. Empty for none.")
    surfaces: str = Field(
        "", description="The path of a file of surfaces beside the table. Perception shares it."
    )
    rules: str = Field("", description="The path of the site's rules file. Empty for none.")
    table_z_m: float = Field(0.0, description="The table's height until a scene has given it.")
    speed_scale: float = Field(
        1.0,
        ge=0.01,
        le=1,
        description="The fraction of the profile's speed at which to move. Without the simulator, "
        "the launch and `up` default to 0.1.",
    )
    confirm: bool = Field(
        False, description="Preview each motion, and wait for the confirm service."
    )
    confirm_timeout_s: float = Field(
        120.0, gt=0, description="The longest wait for a confirmation."
    )
    supervisor_timeout_s: float = Field(
        4.0, gt=0, description="How long a goal's supervisor may be silent before the arm halts."
    )
    workspace: WorkspaceParameters = WorkspaceParameters()
    planning: PlanningParameters = PlanningParameters()
    arm: ArmParameters = ArmParameters()
    gripper: GripperParameters = GripperParameters()
    following: FollowingParameters = FollowingParameters()
    path_monitor: PathMonitorParameters = PathMonitorParameters()

    @field_validator(*_PLUGIN_GROUPS)
    @classmethod
    def _check_installed(cls, name: str, info: ValidationInfo) -> str:
        installed = plugin_names(_PLUGIN_GROUPS[str(info.field_name)])
        if name not in installed:
            raise ValueError(f"no such plug-in is installed. Use {', '.join(installed)}")
        return name
