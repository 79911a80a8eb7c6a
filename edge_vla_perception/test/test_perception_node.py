import copy
import inspect
import queue
import sys
import time
import types
from contextlib import ExitStack

import numpy as np
import pytest
from synthetic_table import OVERHEAD, arm_over

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.ros import names

pytest.importorskip("rclpy")

from geometry_msgs.msg import TransformStamped
from perception_rig import AFTER, PATIENCE_S, running_node, until
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.time import Time
from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import Empty

from edge_vla_common.ros import conversions, primitives, qos
from edge_vla_common.ros.spinning import private_context
from edge_vla_common.ros.threads import on_executor
from edge_vla_common.types.motion import ArmState
from edge_vla_interfaces import msg
from edge_vla_perception.cameras import stream as camera_stream
from edge_vla_perception.cameras.tf_pose import TfPose
from edge_vla_perception.visualization import display


@pytest.fixture
def start():
    with ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(running_node(*args, **options))


def test_observe_answers_from_a_new_frame_even_if_a_trigger_is_lost(start):
    node, camera = start()
    until(lambda: not node.waiting_for())
    first = conversions.scene_from_message(camera.observe().scene)
    camera.frame, camera.triggers_to_lose, camera.stamp_s = AFTER, 1, 250.0
    response = camera.observe(include_depth=True)
    box, picture = first.entities
    assert conversions.scene_from_message(response.scene).entity(box.id).support_id == picture.id
    assert np.array_equal(primitives.image_from_message(response.depth), AFTER.depth_m)


def test_a_free_running_bgra_camera_in_millimetres(start):
    _, camera = start(triggered=False)
    camera.like_kinect, camera.frame = True, AFTER
    asked_s = time.time()
    scene = conversions.scene_from_message(camera.observe().scene)
    assert scene.stamp_s >= asked_s
    assert np.array_equal(scene.image, AFTER.rgb)
    assert max(each.top_z_m for each in scene.entities) == pytest.approx(0.051, abs=0.002)


def test_a_free_running_camera_gives_obstacle_points_only_while_the_node_is_active(start):
    node, camera = start(triggered=False)
    clouds = queue.Queue()

    def connect():
        camera.create_subscription(PointCloud2, names.OBSTACLE_POINTS_TOPIC, clouds.put, 1)
        return camera.create_publisher(Empty, names.OBSTACLE_REQUEST_TOPIC, 1)

    requests = on_executor(camera, connect).result(PATIENCE_S)
    until(requests.get_subscription_count)
    camera.like_kinect, camera.frame, asked_s = True, AFTER, time.time()
    until(lambda: requests.publish(Empty()) or not clouds.empty())
    cloud = clouds.get()
    assert primitives.seconds_of(cloud.header.stamp) >= asked_s
    points_m = primitives.cloud_from_message(cloud)
    assert np.median(points_m, axis=0) == pytest.approx((0.6, 0.1, 0.051), abs=0.008)
    assert 16 <= len(points_m) < 80
    on_executor(node, node.trigger_deactivate).result(PATIENCE_S)
    until(lambda: not requests.get_subscription_count())


def test_watching_publishes_only_changes(start):
    _, camera = start({"watch_period_s": 0.1})
    assert len(camera.scenes.get(timeout=PATIENCE_S).entities) == 2
    until(lambda: camera.triggers_to_lose < -4)
    camera.frame = AFTER
    assert any(each.support_id for each in camera.scenes.get(timeout=PATIENCE_S).entities)


def test_nothing_is_drawn_until_someone_subscribes(start, monkeypatch):
    drawn = []
    monkeypatch.setattr(display, "annotate", lambda scene: drawn.append(scene) or scene.image)
    _, camera = start()
    camera.scenes.get(timeout=PATIENCE_S)
    camera.observe()
    assert not drawn
    on_executor(camera, camera.watch_display).result(PATIENCE_S)
    assert camera.pictures.get(timeout=PATIENCE_S).encoding == "rgb8"
    assert len(camera.markers.get(timeout=PATIENCE_S).markers) == 5


def test_between_observations_a_free_running_camera_is_not_read(start, monkeypatch):
    received, on_message = [], camera_stream._Topic.on_message
    monkeypatch.setattr(
        camera_stream._Topic,
        "on_message",
        lambda *given: received.append(1) or on_message(*given),
    )
    node, camera = start(triggered=False)
    until(lambda: not node.waiting_for())
    count, shots = len(received), camera.triggers_to_lose
    until(lambda: camera.triggers_to_lose < shots - 3)
    assert len(received) == count
    camera.frame = AFTER
    assert any(each.support_id for each in camera.observe().scene.entities)


def test_it_does_not_watch_while_the_arm_moves(start):
    node, camera = start({"watch_period_s": 0.02})
    until(lambda: not node.waiting_for())
    states = on_executor(
        camera, lambda: camera.create_publisher(msg.ArmState, names.ARM_STATE_TOPIC, qos.LATEST)
    ).result(PATIENCE_S)
    still = conversions.arm_state_to_message(arm_over((0.0, 0.5))[1])
    moving = copy.deepcopy(still)
    moving.moving = True
    states.publish(moving)
    until(lambda: node._arm)
    camera.observe()  # Any observation that had begun has now ended.
    shots = camera.triggers_to_lose
    time.sleep(0.3)
    assert camera.triggers_to_lose == shots
    states.publish(still)
    until(lambda: camera.triggers_to_lose < shots)


@pytest.mark.slow
def test_a_stopped_camera_is_reported_with_its_source_and_age(start):
    node, camera = start({"camera.triggered_timeout_s": 2.0})
    until(lambda: not node.waiting_for())
    camera.running = False
    until(lambda: camera.observe().code == ErrorCode.STALE_CAMERA)
    message = camera.observe().message
    assert "camera/color/image_raw" in message
    assert " s old" in message


def test_another_clock_points_to_use_sim_time(start):
    _, camera = start(triggered=False)
    camera.stamp_s = 250.0
    response = camera.observe()
    assert response.code == ErrorCode.CLOCK_MISMATCH
    assert "use_sim_time" in response.message


def test_millimetres_sent_as_floats_are_refused(start):
    _, camera = start()
    camera.depth_scale = 1000
    until(lambda: camera.observe().code == ErrorCode.BAD_FRAME)
    assert "unit" in camera.observe().message


def test_a_qos_mismatch_is_explained_while_waiting(start):
    node, _ = start({"camera.timeout_s": 0.5}, triggered=False, profile=qos_profile_sensor_data)
    until(lambda: "camera.reliability" in node.waiting_for())


def test_an_inactive_node_refuses(start):
    node, camera = start()
    on_executor(node, node.trigger_deactivate).result(PATIENCE_S)
    assert camera.observe().code == ErrorCode.NOT_READY


def test_padded_image_rows_are_read():
    padded = Image(height=2, width=3, encoding="rgb8", step=10, data=list(range(20)))
    assert primitives.image_from_message(padded)[1, 0].tolist() == [10, 11, 12]


class TransformException(Exception):  # noqa: N818
    pass


class Buffer:
    """The part of Humble's tf2_ros.Buffer that is used, with its signatures."""

    def __init__(self, cache_time=None, node=None):
        self.known = {}

    def set_transform(self, transform, authority):
        self.known[transform.header.frame_id, transform.child_frame_id] = transform, False

    def set_transform_static(self, transform, authority):
        self.known[transform.header.frame_id, transform.child_frame_id] = transform, True

    def lookup_transform(self, target_frame, source_frame, time, timeout=Duration()):  # noqa: B008
        assert isinstance(time, Time)
        assert isinstance(timeout, Duration)
        if (target_frame, source_frame) not in self.known:
            raise TransformException
        found, static = self.known[target_frame, source_frame]
        if not static and time.nanoseconds > Time.from_msg(found.header.stamp).nanoseconds:
            raise TransformException
        return found


class TransformListener:
    def __init__(self, buffer, node, *, spin_thread=False, qos=None, static_qos=None):
        assert isinstance(node, Node)

    def unregister(self):
        pass


@pytest.fixture(params=["double", "real"])
def tf_pose(request, monkeypatch):
    if request.param == "real":
        real = pytest.importorskip("tf2_ros")
        assert list(inspect.signature(real.Buffer.lookup_transform).parameters) == list(
            inspect.signature(Buffer.lookup_transform).parameters
        )
    else:
        double = types.SimpleNamespace(
            Buffer=Buffer,
            TransformListener=TransformListener,
            TransformException=TransformException,
        )
        monkeypatch.setitem(sys.modules, "tf2_ros", double)
    with private_context() as context:
        node = Node("tf_user", context=context)
        source = TfPose(node, "base_link")
        yield source
        source.close()
        node.destroy_node()


def camera_transform(stamp_s):
    pose = primitives.pose_to_message(OVERHEAD)
    message = TransformStamped(child_frame_id="optical")
    message.header.frame_id, message.header.stamp = "base_link", primitives.time_to_message(stamp_s)
    shift = message.transform.translation
    shift.x, shift.y, shift.z = pose.position.x, pose.position.y, pose.position.z
    message.transform.rotation = pose.orientation
    return message


def test_an_old_static_transform_is_accepted(tf_pose):
    tf_pose._buffer.set_transform_static(camera_transform(1.0), "test")
    assert np.allclose(tf_pose.optical_to_base("/optical", 500.0, None), OVERHEAD)


def test_a_stale_moving_transform_is_refused_with_its_age(tf_pose):
    tf_pose._buffer.set_transform(camera_transform(495.0), "test")
    with pytest.raises(EdgeVlaError, match=r"'optical' to 'base_link' is 5\.0 s older") as raised:
        tf_pose.optical_to_base("optical", 500.0, None)
    assert raised.value.code == ErrorCode.STALE_CAMERA


def test_a_missing_transform_is_named(tf_pose):
    with pytest.raises(EdgeVlaError, match="no transform from 'optical'") as raised:
        tf_pose.optical_to_base("optical", 500.0, None)
    assert raised.value.code == ErrorCode.NO_CAMERA_POSE


def test_a_camera_that_tf_puts_on_the_wrist_is_refused(tf_pose):
    tf_pose._buffer.set_transform_static(camera_transform(1.0), "test")
    arm = ArmState(**vars(arm_over((0.5, 0.0), bottom=0.8)[1]) | {"at_home": True})
    with pytest.raises(EdgeVlaError, match="wrist"):
        tf_pose.optical_to_base("optical", 500.0, arm)
