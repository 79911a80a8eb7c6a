"""The launch file's arguments, as ``--show-args`` lists them. `LaunchOptions` validates them."""

LAUNCH_ARGUMENTS = {
    "sim": "Start Gazebo and its bridge. Unless set, true where control runs.",
    "scene": "A built-in scene or a scene file.",
    "robot": "A robot profile: a name or a path.",
    "model": "A model profile: a name or a path.",
    "endpoint": "The model server's URL, ending in /v1.",
    "planner": "The motion planner: moveit, roboplan or a plug-in. Unless set, the installed one.",
    "rules": "The file of the site's hard rules.",
    "manual": "The site's manual: a Markdown or text file, or a folder of them.",
    "params_file": "ROS 2 parameter files, separated by commas. A later one wins.",
    "namespace": "The namespace of every node and topic.",
    "nodes": "The nodes to run on this machine, separated by commas. "
    "Unless set, perception,reasoning,agent,control.",
    "use_sim_time": "Follow /clock. Unless set, as `sim`.",
    "autostart": "Configure and activate the nodes. Unless set, true.",
    "use_respawn": "Restart and reactivate a node that dies.",
    "log_level": "The least severe message to log. Unless set, info.",
    "gui": "Open Gazebo's window.",
    "video": "Add the simulator's side camera, for a video.",
    "real_time_factor": "Simulated seconds per second, at most.",
    "camera_size": "The simulated camera's image in pixels, as in 1280x720.",
    "bridge": "The bridge to Gazebo: ros_gz for ros_gz_bridge, or portable for Edge-VLA's own. "
    "Unless set, ros_gz.",
    "publish_tf": "Run robot_state_publisher and, in simulation, publish the camera's pose. "
    "Unless set, as `sim`.",
    "rviz": "Open RViz. Unless set, true where control runs with a display.",
}
