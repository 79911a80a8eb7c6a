# The robot's workspace at one moment. The header has the time of the main camera's frame, and the
# frame of all poses.

std_msgs/Header header

# The main camera, which defines left and right.
string camera_name
sensor_msgs/Image image               # rgb8; empty where the receiver needs only geometry.
sensor_msgs/CameraInfo camera_info
geometry_msgs/Pose camera_pose        # Of the optical frame, corrected by the table plane.
CameraView[] other_views

float64 table_z                       # Height of the main surface, in metres.
SupportSurface[] surfaces             # The main one first. If empty, there is one, at table_z.
Entity[] entities
string[] warnings

# The agent fills these in for control, when the site has rules.
Recognition[] recognitions            # A description that is missing here may match any entity.
string rules_digest                   # Of the agent's rules. If it is given, control's must match.
