"""Start Edge-VLA. `ros2 launch edge_vla_bringup bringup.launch.py --show-args` lists arguments."""

from launch import LaunchDescription

from edge_vla_bringup.launching import describe_stack


def generate_launch_description() -> LaunchDescription:
    return describe_stack()
