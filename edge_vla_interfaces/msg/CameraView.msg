# What one camera saw.

string name
sensor_msgs/Image image               # rgb8; empty where the receiver needs only geometry.
sensor_msgs/CameraInfo camera_info
geometry_msgs/Pose camera_pose        # Of the optical frame, in the scene's frame.
