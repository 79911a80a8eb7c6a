"""Looks up the camera's pose in TF, for when ``camera_pose.source`` is ``tf``."""

from importlib import import_module

import numpy as np
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.time import Time

from edge_vla_common.errors import ConfigurationError, EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import Transform, transform_from_quaternion
from edge_vla_common.ros.primitives import seconds_of
from edge_vla_common.types.motion import ArmState

_TF_WAIT_S = 1.0
_WRIST_DISTANCE_M = 0.25  # A camera this close to the gripper at home must be on the wrist.


class TfPose:
    """The camera's pose from TF, at each image's stamp. A stale dynamic transform is an error."""

    def __init__(self, node: Node, base_frame: str) -> None:
        try:
            self._tf2 = import_module("tf2_ros")
        except ImportError as error:
            raise ConfigurationError(
                "camera_pose.source is tf, but tf2_ros is not installed. Install it, or set the "
                "source to parameter and give camera_pose.position_m and camera_pose.rpy_deg."
            ) from error
        self._base_frame = base_frame
        self._buffer = self._tf2.Buffer()
        self._listener = self._tf2.TransformListener(self._buffer, node)

    def optical_to_base(
        self, optical_frame: str, stamp_s: float, arm: ArmState | None
    ) -> Transform:
        """The pose at an image's stamp, or `EdgeVlaError`. It blocks, so call it from a thread."""
        # TF refuses the leading slash that some drivers still send.
        frames = self._base_frame, optical_frame.lstrip("/")
        try:
            stamped_transform = self._buffer.lookup_transform(
                *frames, Time(nanoseconds=round(stamp_s * 1e9)), Duration(seconds=_TF_WAIT_S)
            )
        except self._tf2.TransformException as error:
            raise self._lookup_error(*frames, stamp_s) from error
        t, q = stamped_transform.transform.translation, stamped_transform.transform.rotation
        pose = transform_from_quaternion((t.x, t.y, t.z), (q.x, q.y, q.z, q.w))
        distance_m = np.linalg.norm(pose[:3, 3] - arm.tool_to_base[:3, 3]) if arm else np.inf
        if arm and arm.at_home and distance_m < _WRIST_DISTANCE_M:
            raise ConfigurationError(
                f"TF puts the camera {distance_m * 100:.0f} cm from the gripper. A camera on the "
                "wrist is not supported: fix it above the table."
            )
        return pose

    def close(self) -> None:
        self._listener.unregister()

    def _lookup_error(self, base_frame: str, optical_frame: str, stamp_s: float) -> EdgeVlaError:
        link = f"transform from '{optical_frame}' to '{base_frame}'"
        try:
            latest = self._buffer.lookup_transform(base_frame, optical_frame, Time())
        except self._tf2.TransformException:
            return EdgeVlaError(
                ErrorCode.NO_CAMERA_POSE,
                f"TF has no {link}. Publish the camera's pose, or set camera_pose.source to "
                "parameter.",
            )
        age_s = stamp_s - seconds_of(latest.header.stamp)
        return EdgeVlaError(
            ErrorCode.STALE_CAMERA,
            f"TF's newest {link} is {abs(age_s):.1f} s {'older' if age_s > 0 else 'newer'} than "
            "the image. Check its publisher and use_sim_time, or publish it as a static transform.",
        )
