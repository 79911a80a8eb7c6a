# What the robot's body can do. Control publishes it once, as a latched message.

string name               # Of the robot profile.
string[] capabilities     # Any of arm, gripper, base, flight and camera.
string[] joint_names      # The joints that a policy may command, in order.
string[] cameras          # Names of the body's cameras.
bool simulated            # False for a real robot.
