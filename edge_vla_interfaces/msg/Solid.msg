# A collision primitive. Metres.

string shape              # box, or cylinder along its own z axis
geometry_msgs/Vector3 size   # The box that it fills.
geometry_msgs/Pose pose   # Of its centre.
