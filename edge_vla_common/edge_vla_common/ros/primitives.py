"""Conversions between NumPy and ROS's standard messages."""

import array
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, Pose, Quaternion
from numpy.typing import NDArray
from sensor_msgs.msg import CameraInfo, Image, PointCloud2, PointField

from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.geometry.transforms import Transform, quaternion_of, transform_from_quaternion
from edge_vla_common.types.camera import Intrinsics

# The NumPy element type and the number of channels of each image encoding.
_ENCODINGS: dict[str, tuple[str, int]] = {
    "mono8": ("u1", 1),
    "rgb8": ("u1", 3),
    "bgr8": ("u1", 3),
    "rgba8": ("u1", 4),
    "bgra8": ("u1", 4),
    "mono16": ("u2", 1),
    "16UC1": ("u2", 1),
    "32FC1": ("f4", 1),
}


def time_to_message(seconds: float) -> Time:
    whole_seconds, nanoseconds = divmod(round(seconds * 1e9), 10**9)
    return Time(sec=whole_seconds, nanosec=nanoseconds)


def seconds_of(message: Any) -> float:
    """The seconds of a ``Time`` or a ``Duration``."""
    return float(message.sec + message.nanosec * 1e-9)


def pose_to_message(transform: Transform) -> Pose:
    x, y, z = transform[:3, 3].tolist()
    qx, qy, qz, qw = quaternion_of(transform).tolist()
    return Pose(position=Point(x=x, y=y, z=z), orientation=Quaternion(x=qx, y=qy, z=qz, w=qw))


def pose_from_message(pose: Pose) -> Transform:
    position = (pose.position.x, pose.position.y, pose.position.z)
    quaternion = (pose.orientation.x, pose.orientation.y, pose.orientation.z, pose.orientation.w)
    if not np.isfinite([*position, *quaternion]).all() or np.linalg.norm(quaternion) < 1e-6:
        raise InputError("A pose needs finite numbers and a quaternion that is not zero.")
    return transform_from_quaternion(position, quaternion)


def floats_to_message(values: NDArray[Any]) -> "array.array[float]":
    """Flatten an array into a ``float32[]`` field."""
    return array.array("f", np.asarray(values, dtype=np.float32).tobytes())


def image_to_message(pixels: NDArray[Any], encoding: str) -> Image:
    element, channels = _ENCODINGS[encoding]
    packed = np.ascontiguousarray(pixels, dtype=f"<{element}")
    height, width = packed.shape[:2]
    message = Image(
        height=height, width=width, encoding=encoding, step=width * channels * packed.itemsize
    )
    # Given plain bytes, rclpy checks each element in Python, which is a hundred times slower.
    message.data = array.array("B", packed.tobytes())
    return message


def image_from_message(message: Image) -> NDArray[Any]:
    """Return the pixels in the message's channel order, or raise ``BAD_FRAME``."""
    if message.encoding not in _ENCODINGS:
        raise EdgeVlaError(
            ErrorCode.BAD_FRAME,
            f"Cannot read the image encoding '{message.encoding}'. "
            f"Have the camera send one of {', '.join(_ENCODINGS)}.",
        )
    element, channels = _ENCODINGS[message.encoding]
    dtype = np.dtype((">" if message.is_bigendian else "<") + element)
    row_bytes = message.width * channels * dtype.itemsize
    if message.step < row_bytes or len(message.data) != message.step * message.height:
        raise EdgeVlaError(
            ErrorCode.BAD_FRAME,
            f"A {message.width} x {message.height} {message.encoding} image came with "
            f"{len(message.data)} bytes in rows of {message.step}. Check the camera's driver.",
        )
    rows = np.frombuffer(message.data, np.uint8).reshape(message.height, message.step)
    pixels = np.ascontiguousarray(rows[:, :row_bytes]).view(dtype)
    return pixels.reshape(message.height, message.width, channels) if channels > 1 else pixels


def cloud_to_message(points_m: NDArray[Any]) -> PointCloud2:
    """Points (n, 3) as an unordered cloud of x, y and z."""
    fields = [
        PointField(name=name, offset=4 * index, datatype=PointField.FLOAT32, count=1)
        for index, name in enumerate("xyz")
    ]
    count = len(points_m)
    cloud = PointCloud2(
        height=1, width=count, fields=fields, point_step=12, row_step=12 * count, is_dense=True
    )
    cloud.data = array.array("B", np.asarray(points_m, dtype="<f4").tobytes())
    return cloud


def cloud_from_message(cloud: PointCloud2) -> NDArray[np.float64]:
    """The points (n, 3) of a cloud from `cloud_to_message`. Other layouts raise `InputError`."""
    layout = [(each.name, each.offset, each.datatype) for each in cloud.fields]
    is_xyz = layout == [(name, 4 * index, PointField.FLOAT32) for index, name in enumerate("xyz")]
    if not is_xyz or cloud.is_bigendian or len(cloud.data) != 12 * cloud.width * cloud.height:
        raise InputError("A cloud must hold only x, y and z, as little-endian float32.")
    points_m = np.frombuffer(cloud.data, "<f4").reshape(-1, 3).astype(np.float64)
    return np.asarray(points_m[np.isfinite(points_m).all(axis=1)])


def intrinsics_to_message(intrinsics: Intrinsics) -> CameraInfo:
    return CameraInfo(width=intrinsics.width, height=intrinsics.height, k=intrinsics.matrix.ravel())


def intrinsics_from_message(message: CameraInfo) -> Intrinsics:
    fx, _, cx, _, fy, cy, *_ = (float(value) for value in message.k)
    return Intrinsics(message.width, message.height, fx, fy, cx, cy)
