"""The simulator, the bridge and the judge, with real Gazebo."""

# ruff: noqa: E402

import contextlib
import os
import queue
import shutil
import subprocess
import sys
import time
import uuid
from pathlib import Path

import numpy as np
import pytest
import yaml

rclpy = pytest.importorskip("rclpy")
pytest.importorskip("gz")
if not (os.environ.get("EDGE_VLA_SIM_PREFIX") or shutil.which("gz")):
    pytest.skip("Gazebo is not installed", allow_module_level=True)

from scripted_arm import ScriptedArm
from sensor_msgs.msg import CameraInfo, Image, JointState
from std_msgs.msg import Bool, Float64
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from edge_vla_common.child_processes import start_child, stop_child
from edge_vla_common.errors import ConfigurationError, EdgeVlaError
from edge_vla_common.ros.primitives import image_from_message, intrinsics_from_message
from edge_vla_common.ros.spinning import private_context, spinning
from edge_vla_common.types.camera import Camera
from edge_vla_sim.bridge_config import BRIDGE_CONFIG
from edge_vla_sim.client import SimulatorClient
from edge_vla_sim.evaluation.verdict import Fault
from edge_vla_sim.evaluation.watcher import TaskWatcher
from edge_vla_sim.gazebo.process import GazeboServer
from edge_vla_sim.recorder import SideRecorder
from edge_vla_sim.worlds.scene import CameraMount, SceneObject
from edge_vla_sim.worlds.scene_file import load_scene
from edge_vla_sim.worlds.world_setup import GripperScales, Lighting, WorldSetup

TIMEOUT_S = 180
NAMESPACE = "/cell_a"
SCENE = load_scene("glyphs")
BOX_AT, CARD_AT = SCENE.objects[0].at, SCENE.cards[0].at
ON_BOX_M, ON_CARD_M = (0.59, 0.02, 0.06), (0.39, -0.29, 0.0)


def wait_until(is_done):
    deadline = time.monotonic() + TIMEOUT_S
    while not is_done():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextlib.contextmanager
def running(module, *arguments):
    child = start_child([sys.executable, "-m", f"edge_vla_sim.{module}", *arguments])
    try:
        yield child
    finally:
        child.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(20)
        stop_child(child)


@contextlib.contextmanager
def own_partition():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GZ_PARTITION", uuid.uuid4().hex)
        yield


class RosSide:
    """What the stack sees of the simulator."""

    def __init__(self, context):
        self.node = node = rclpy.create_node("stack", namespace=NAMESPACE, context=context)
        self.joints = {}
        self._frames = [queue.Queue() for _ in range(3)]
        sources = (
            (Image, "color/image_raw"),
            (Image, "depth/image_raw"),
            (CameraInfo, "camera_info"),
        )
        for (kind, name), frames in zip(sources, self._frames, strict=True):
            node.create_subscription(kind, f"camera/{name}", frames.put_nowait, 10)
        node.create_subscription(JointState, "joint_states", self._on_joints, 10)
        self.trigger = node.create_publisher(Bool, "camera/trigger", 10)
        self.arm = node.create_publisher(JointTrajectory, "arm/joint_trajectory", 10)
        self.gripper = node.create_publisher(Float64, "gripper/command", 10)

    def capture(self):
        for frames in self._frames:  # A slow frame is asked for again, and may have come twice.
            while not frames.empty():
                frames.get_nowait()
        self.trigger.publish(Bool(data=True))
        color, depth, info = (frames.get(timeout=TIMEOUT_S) for frames in self._frames)
        assert color.header == depth.header == info.header
        assert color.header.frame_id == "camera_optical_frame"
        return image_from_message(color), image_from_message(depth), intrinsics_from_message(info)

    def _on_joints(self, state):
        self.joints = dict(zip(state.name, state.position, strict=True))


def sample(frame, setup, point_m):
    """The colour where a point should be seen, and the point that depth gives there."""
    color, depth, intrinsics = frame
    camera = Camera(intrinsics, setup.camera.optical_to_base)
    x, y = camera.project(point_m).astype(int)
    return color[y, x].astype(int), camera.backproject((x, y), depth[y, x])


@pytest.fixture(scope="class")
def world():
    with (
        own_partition(),
        running("bridge", "--ros-args", "-r", f"__ns:={NAMESPACE}"),
        running("simulator", "--scene", "glyphs", "--video", "--real-time-factor", "2"),
        SimulatorClient(TIMEOUT_S) as client,
        private_context() as context,
    ):
        ros = RosSide(context)
        with spinning(ros.node):
            wait_until(lambda: ros.joints and ros.trigger.get_subscription_count())
            # This asks while the scene is still being built.
            first_frame = ros.capture()
            yield client, ros, first_frame


class TestOneSimulator:
    def test_the_first_frame_shows_the_whole_scene_and_no_arm(self, world):
        _, _, frame = world
        nominal = WorldSetup(scene=SCENE)
        assert sample(frame, nominal, ON_BOX_M)[1] == pytest.approx(ON_BOX_M, abs=0.003)
        assert sample(frame, nominal, ON_CARD_M)[0].min() > 200
        assert frame[1].min() > 0.93

    def test_the_portable_bridge_has_the_topics_of_the_yaml(self, world):
        node = world[1].node
        for direction, ask in (
            ("GZ_TO_ROS", node.get_publisher_names_and_types_by_node),
            ("ROS_TO_GZ", node.get_subscriber_names_and_types_by_node),
        ):
            live = {
                (name.removeprefix(f"{NAMESPACE}/"), types[0])
                for name, types in ask("bridge", NAMESPACE)
                if name not in ("/rosout", "/parameter_events")
            }
            listed = [
                each
                for each in yaml.safe_load(BRIDGE_CONFIG.read_text())
                if each["direction"] == direction
            ]
            assert live == {(each["ros_topic_name"], each["ros_type_name"]) for each in listed}

    def test_commands_cross_the_bridge_but_broken_ones_do_not(self, world):
        _, ros, _ = world
        names = ["wrist_3_joint"]
        for positions in ([], [float("nan")], [0.05]):
            points = [JointTrajectoryPoint(positions=[each]) for each in positions]
            ros.arm.publish(JointTrajectory(joint_names=names, points=points))
        ros.gripper.publish(Float64(data=0.01))
        wait_until(lambda: abs(ros.joints["wrist_3_joint"] - 0.05) < 0.002)
        wait_until(lambda: abs(ros.joints["left_finger_joint"] - 0.01) < 0.001)

    @pytest.mark.parametrize("pitch_deg", [-10, 10])
    def test_conditions_show_in_the_frame_and_the_arm_does_not(self, world, pitch_deg):
        client, ros, first_frame = world
        setup = WorldSetup(
            scene=SCENE,
            camera=CameraMount(pitch_deg=pitch_deg),
            lighting=Lighting(intensity=0.4),
            depth_noise_seed=1,
        )
        client.reset(setup)
        color, depth, intrinsics = frame = ros.capture()
        bright = sample(first_frame, WorldSetup(scene=SCENE), ON_CARD_M)[0]
        assert (sample(frame, setup, ON_CARD_M)[0] / bright) ** 2.2 == pytest.approx(0.4, abs=0.05)
        assert 0.005 < np.isnan(depth).mean() < 0.05
        pixels = np.indices(color.shape[:2])[::-1].transpose(1, 2, 0)
        points = Camera(intrinsics, setup.camera.optical_to_base).backproject(pixels, depth)
        assert abs(np.nanmedian(points[..., 2])) < 0.001
        assert np.nanmax(points[..., 2]) < 0.25  # The robot's shoulder, at most.

    def test_an_object_can_be_teleported(self, world):
        client, ros, _ = world
        setup = WorldSetup(scene=SCENE)
        client.reset(setup)
        client.move("coffee box", (0.5, 0.12))
        assert sample(ros.capture(), setup, (0.5, 0.12, 0.06))[1][2] == pytest.approx(
            0.06, abs=0.002
        )
        with pytest.raises(EdgeVlaError, match="Nothing is named 'tea'"):
            client.move("tea", (0.5, 0.0))

    def test_a_slippery_gripper_lifts_nothing_and_the_judge_sees_each_fault(self, world):
        client, _, _ = world
        client.reset(WorldSetup(scene=SCENE, gripper=GripperScales(friction=0.01)))
        robot = client.status().robot
        with ScriptedArm(robot) as arm, TaskWatcher(SCENE, SCENE.tasks[0], robot) as watcher:
            arm.pick(*BOX_AT)
            assert robot.gripper.width_at(arm.positions) < 0.03
            client.move("coffee box", (0.5, -0.1), on_z_m=0.1)
            arm.go((*BOX_AT, -0.003))
            faults = {cause.fault for cause in watcher.verdict().causes}
        assert faults == {Fault.GOAL_NOT_MET, Fault.DROPPED, Fault.COLLISION, Fault.ARM_NOT_HOME}

    def test_nothing_is_attached_at_the_start_or_from_a_distance(self, world):
        client, _, _ = world
        places = [(0.5, 0.0), (0.4, -0.2), (0.6, -0.2)]
        cubes = [
            SceneObject(name=f"cube {index}", shape="box", size=(0.04,) * 3, at=at)
            for index, at in enumerate(places)
        ]
        scene = SCENE.model_copy(update={"objects": tuple(cubes), "cards": (), "tasks": ()})
        for _ in range(2):
            client.reset(WorldSetup(scene=scene))
            robot = client.status().robot
            with ScriptedArm(robot) as arm, TaskWatcher(scene, SCENE.tasks[0], robot) as watcher:
                arm.pick(0.5, 0.1)
                assert robot.gripper.width_at(arm.positions) < 0.003
                moments = watcher.record().moments
            for cube in cubes:
                path_m = np.array([each.bodies[cube.name].center_m for each in moments])
                assert np.linalg.norm(path_m - (*cube.at, 0.02), axis=1).max() < 0.001

    def test_a_pick_by_friction_is_judged_a_success_and_filmed(self, world):
        client, _, _ = world
        client.reset(WorldSetup(scene=SCENE, gripper=GripperScales(friction=0.8, stiffness=0.8)))
        robot = client.status().robot
        with (
            ScriptedArm(robot) as arm,
            TaskWatcher(SCENE, SCENE.tasks[0], robot) as watcher,
            SideRecorder(frames_per_second=0.5) as recorder,
        ):
            arm.pick(*BOX_AT)
            assert robot.gripper.width_at(arm.positions) == pytest.approx(0.05, abs=0.002)
            arm.place(*CARD_AT)
            assert watcher.verdict().causes == ()
        first, last = recorder.frames[0], recorder.frames[-1]
        assert len(recorder.frames) >= 3
        assert last.time_s - first.time_s > 4
        assert (first.picture != last.picture).any()


def test_the_angle_commanded_gripper_picks_and_a_kill_leaves_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    arguments = ("--scene", "glyphs", "--robot", "ur5-pivot", "--real-time-factor", "2")
    with own_partition(), running("simulator", *arguments) as simulator:
        with SimulatorClient(TIMEOUT_S) as client:
            robot = client.status().robot
        with ScriptedArm(robot) as arm, TaskWatcher(SCENE, SCENE.tasks[0], robot) as watcher:
            arm.pick(*BOX_AT)
            assert robot.gripper.width_at(arm.positions) == pytest.approx(0.05, abs=0.003)
            arm.place(*CARD_AT)
            assert watcher.verdict().causes == ()
        children = [path.parent for path in Path("/proc").glob("[0-9]*/stat")]
        children = [each for each in children if status_of(each)[1] == str(simulator.pid)]
        assert len(children) == 2
        simulator.kill()
        wait_until(lambda: all(status_of(child)[0] in ("Z", "gone") for child in children))


def status_of(process_folder):
    """A process's state and its parent's id."""
    try:
        return (process_folder / "stat").read_text().rpartition(")")[2].split()[:2]
    except OSError:
        return ["gone", ""]


def test_a_missing_plugin_is_an_error(tmp_path):
    world = tmp_path / "world.sdf"
    world.write_text(
        '<sdf version="1.11"><world name="w"><plugin filename="absent" name="A"/></world></sdf>'
    )
    with (
        own_partition(),
        contextlib.closing(GazeboServer(world, gui=False)) as server,
        pytest.raises(ConfigurationError, match="Failed to load system plugin"),
    ):
        wait_until(server.check)


@pytest.mark.parametrize("option", ["--scene", "--robot"])
def test_bad_input_gets_one_line(option):
    command = [sys.executable, "-m", "edge_vla_sim.simulator", option, "nowhere"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_S)
    assert result.returncode == 2
    assert len(result.stderr.splitlines()) == 1
    assert "nowhere" in result.stderr
