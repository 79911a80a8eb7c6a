from setuptools import find_packages, setup

PACKAGE = "edge_vla_control"

setup(
    name=PACKAGE,
    version="0.1.0",
    license="Apache-2.0",
    packages=find_packages(exclude=["test"]),
    package_data={PACKAGE: ["py.typed"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{PACKAGE}"]),
        (f"share/{PACKAGE}", ["package.xml"]),
    ],
    extras_require={"test": ["pytest"]},
    entry_points={
        "console_scripts": ["control = edge_vla_control.node:main"],
        "edge_vla.embodiments": [
            "arm_gripper = edge_vla_control.drivers.arm_gripper:ArmWithGripper",
        ],
        "edge_vla.grasp_generators": [
            "antipodal = edge_vla_control.grasping.antipodal:AntipodalGraspGenerator",
            "top_down = edge_vla_control.grasping.antipodal:TopDownGraspGenerator",
        ],
        "edge_vla.planners": [
            "moveit = edge_vla_control.planning.moveit_planner:MoveItPlanner",
            "roboplan = edge_vla_control.planning.roboplan_planner:RoboplanPlanner",
        ],
    },
)
