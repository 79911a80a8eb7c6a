# What the arm is doing. Sent on every change. Metres, in the header's frame.

std_msgs/Header header
bool moving
bool at_home
bool holding              # The fingers have stalled on something.
uint32 held_id            # The entity picked; 0 if none, or if it is not known.
float64 gripper_width
geometry_msgs/Pose tool_pose
float32[] body            # Spheres that cover the arm and its load: x, y, z, radius, x, ...
uint32 stop_count         # Stop requests since the control node started.
uint32 pushed_id          # The entity that the fingers are pushing; 0 if none.
