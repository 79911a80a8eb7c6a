"""The names of the Gazebo topics. ``GZ_PARTITION`` separates simulators on the same machine."""

WORLD = "/world/cell"

# Bridged to and from ROS.
CLOCK = "/edge_vla/clock"
JOINT_STATES = "/edge_vla/joint_states"
JOINT_TRAJECTORY = "/edge_vla/arm/joint_trajectory"
GRIPPER_COMMAND = "/edge_vla/gripper/command"
COLOR = "/edge_vla/camera/color"
DEPTH = "/edge_vla/camera/depth"
CAMERA_INFO = "/edge_vla/camera/camera_info"
TRIGGER = "/edge_vla/camera/trigger"
COARSE_DEPTH = "/edge_vla/camera/coarse_depth"
COARSE_TRIGGER = "/edge_vla/camera/coarse_depth/trigger"

# Gazebo's raw sensor topics, which are not bridged.
EVERY_JOINT_STATE = "/cell/joint_states"
SENSOR = "/cell/camera"
COARSE_SENSOR = "/cell/coarse_camera"
SIDE_CAMERA = "/cell/side_camera"

# Ground truth for the judge, and the simulator's commands. These must never be bridged.
POSES = f"{WORLD}/dynamic_pose/info"
CONTACTS = "/cell/contacts"
BLOCK_CONTACTS = "/cell/block_contacts"
COMMAND = "/cell/command"
REPLY = "/cell/reply"
