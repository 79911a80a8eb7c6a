# The table as one RGB-D frame shows it. The header has the frame's time and the frame of all poses.

std_msgs/Header header
sensor_msgs/Image image               # rgb8; empty where the receiver needs only geometry.
sensor_msgs/CameraInfo camera_info
geometry_msgs/Pose camera_pose        # Of the optical frame, corrected by the table plane.
float64 table_z                       # Metres.
Entity[] entities
string[] warnings

# The agent fills these in for control, when the site has rules.
Recognition[] recognitions            # A thing that a rule names and this lacks could be any entity.
string rules_digest                   # Of the agent's rules. If it is given, control's must match.
