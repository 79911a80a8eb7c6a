"""Gazebo's topics. Two simulators are kept apart by ``GZ_PARTITION``."""

WORLD = "/world/cell"

# What a bridge carries to and from ROS.
CLOCK = "/edge_vla/clock"
JOINT_STATES = "/edge_vla/joint_states"
JOINT_TRAJECTORY = "/edge_vla/arm/joint_trajectory"
GRIPPER_COMMAND = "/edge_vla/gripper/command"
COLOR = "/edge_vla/camera/color"
DEPTH = "/edge_vla/camera/depth"
CAMERA_INFO = "/edge_vla/camera/camera_info"
TRIGGER = "/edge_vla/camera/trigger"

# What Gazebo itself sends and takes, behind the relay.
EVERY_JOINT_STATE = "/cell/joint_states"
SENSOR = "/cell/camera"
SIDE_CAMERA = "/cell/side_camera"

# The truth, and the simulator's own commands. No bridge carries these.
POSES = f"{WORLD}/dynamic_pose/info"
CONTACTS = "/cell/contacts"
COMMAND = "/cell/command"
REPLY = "/cell/reply"
