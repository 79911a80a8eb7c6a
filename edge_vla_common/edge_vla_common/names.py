"""The names by which the nodes find each other. All are relative, so a namespace applies."""

PERCEPTION_NODE = "perception"
REASONING_NODE = "reasoning"
CONTROL_NODE = "control"
AGENT_NODE = "agent"
CALIBRATION_NODE_PREFIX = "edge_vla_calibrate_"

EXECUTE_INSTRUCTION_ACTION = "execute_instruction"
GROUND_ACTION = "ground"
MANIPULATE_ACTION = "manipulate"

OBSERVE_SERVICE = "observe"
STOP_SERVICE = "stop"
CONFIRM_SERVICE = "confirm"
FORGET_SCENE_SERVICE = "forget_scene"
FORGET_IMPRESSIONS_SERVICE = "forget_impressions"
AWAIT_PREPARATION_SERVICE = "await_preparation"

SCENE_TOPIC = "scene"
ARM_STATE_TOPIC = "arm_state"
HEARTBEAT_TOPIC = "heartbeat"
MOTION_DONE_TOPIC = "motion_done"

ANNOTATED_IMAGE_TOPIC = "annotated_image"
ENTITY_MARKERS_TOPIC = "entity_markers"
GOAL_MARKERS_TOPIC = "goal_markers"
PLANNED_PATH_TOPIC = "planned_path"

RECORDS_VARIABLE = "EDGE_VLA_RECORDS"
"""The environment variable that names the folder of goal records."""
