# An arm under Universal Robots' ROS 2 driver, with a GripperCommand gripper. Launch with sim:=false.
# Name your robot profile, your cell and your gripper's action in a file of your own, after this.
control:
  ros__parameters:
    speed_scale: 0.1  # Raise it once you have watched the arm work in your cell.
    arm:
      driver: action
      action: scaled_joint_trajectory_controller/follow_joint_trajectory
      joint_state_timeout_s: 0.5
      speed_scaling_topic: speed_scaling_state_broadcaster/speed_scaling
      safety_mode_topic: io_and_status_controller/safety_mode
      program_running_topic: io_and_status_controller/robot_program_running
    gripper:
      driver: action
      # A real gripper is slower than the simulated one, and reports less often.
      speed_m_s: 0.02
      stall_time_s: 0.3
