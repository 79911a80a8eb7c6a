"""Converts robot state to a policy's observations, and its replies to joint-space chunks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.Image import Resampling

from edge_vla_common.errors import ConfigurationError, EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.chunks import MAX_CHUNK_S, Chunk, FollowState
from edge_vla_common.types.scene import DepthImage, Scene
from edge_vla_skills.policy.mapping import ActionSpace, Feature, Mapping, Source


class Translator:
    """Applies one policy's mapping to a robot with the given joints."""

    def __init__(self, mapping: Mapping, joint_names: tuple[str, ...]) -> None:
        policy_joints = mapping.joints or joint_names
        if sorted(policy_joints) != sorted(joint_names):
            raise ConfigurationError(
                f"The policy's mapping lists the joints {', '.join(policy_joints)}, but the robot "
                f"has {', '.join(joint_names)}."
            )
        self._mapping = mapping
        self._joint_order = [joint_names.index(name) for name in policy_joints]

    def observation(
        self, prompt: str, step: int, scene: Scene, depth_m: DepthImage | None, state: FollowState
    ) -> dict[str, Any]:
        """Build a request. ``depth_m`` may be None unless the mapping has a depth feature."""
        convention, joints = self._mapping.gripper, state.joints_rad[self._joint_order]
        closure = 1 - np.clip(state.arm.gripper_width_m / state.max_opening_m, 0.0, 1.0)
        gripper = convention.open + closure * (convention.closed - convention.open)
        values: dict[Source, Any] = {
            Source.JOINTS: joints.astype(np.float32),
            Source.GRIPPER: np.array([gripper], np.float32),
            Source.STATE: np.array([*joints, gripper], np.float32),
            Source.TOOL_POSE: state.arm.tool_to_base.astype(np.float32),
            Source.CAMERA_POSE: scene.camera.optical_to_base.astype(np.float32),
            Source.PROMPT: prompt,
            Source.STEP: step,
        }

        def value_of(feature: Feature) -> Any:
            if feature.source is Source.CONSTANT:
                value = feature.value
                return np.array(value, np.float32) if isinstance(value, tuple) else value
            if feature.source in values:
                return values[feature.source]
            return _camera_feature(feature, scene, depth_m)

        return {key: value_of(feature) for key, feature in self._mapping.observation.items()}

    def chunk(self, reply: dict[str, Any], state: FollowState) -> Chunk:
        """Convert the reply for ``state`` to joint positions, or raise ``BAD_POLICY_REPLY``."""
        actions, convention = self._mapping.actions, self._mapping.gripper
        rows = self._rows(reply)[: min(actions.horizon, int(MAX_CHUNK_S * actions.rate_hz))]
        values = np.empty((len(rows), len(self._joint_order)))
        with np.errstate(over="ignore", invalid="ignore"):  # The control node rejects overflows.
            values[:, self._joint_order] = rows[:, :-1] * actions.scale
            if actions.space is ActionSpace.VELOCITY:
                values /= actions.rate_hz
            if actions.space in (ActionSpace.VELOCITY, ActionSpace.INCREMENT):
                values = np.cumsum(values, axis=0)
            if actions.space is not ActionSpace.ABSOLUTE:
                values += state.joints_rad
            closure = (rows[:, -1] - convention.open) / (convention.closed - convention.open)
        return Chunk(
            observed_s=state.stamp_s,
            origin_rad=state.joints_rad,
            period_s=1 / actions.rate_hz,
            positions_rad=values,
            grips=closure > 0.5,
        )

    def _rows(self, reply: dict[str, Any]) -> FloatArray:
        key, width = self._mapping.actions.key, len(self._joint_order) + 1
        if key not in reply:
            raise _bad_reply_error(f"has no '{key}', but {list(reply)!r:.200}")
        try:
            rows = np.atleast_2d(reply[key])
        except ValueError as error:
            raise _bad_reply_error("has rows of unequal length") from error
        if rows.dtype.kind not in "iuf":
            raise _bad_reply_error(f"holds something other than numbers in '{key}'")
        if rows.shape[1:] != (width,) or not len(rows):
            raise _bad_reply_error(
                f"has the shape {rows.shape}, and not rows of {width - 1} joints and the gripper"
            )
        if len(non_finite := np.argwhere(~np.isfinite(rows))):
            raise _bad_reply_error(f"holds {rows[tuple(non_finite[0])]} in row {non_finite[0, 0]}")
        return rows.astype(np.float64)


def _bad_reply_error(problem: str) -> EdgeVlaError:
    return EdgeVlaError(
        ErrorCode.BAD_POLICY_REPLY,
        f"The policy's reply {problem}, so it was not used. Check the checkpoint and its mapping.",
    )


def _camera_feature(feature: Feature, scene: Scene, depth_m: DepthImage | None) -> NDArray[Any]:
    """Letterbox the image or the depth to the feature's size, or give the matching intrinsics."""
    intrinsics = scene.camera.intrinsics
    width, height = feature.size or (intrinsics.width, intrinsics.height)
    reduction = max(intrinsics.width / width, intrinsics.height / height)
    scaled_size = (
        max(int(intrinsics.width / reduction), 1),
        max(int(intrinsics.height / reduction), 1),
    )
    left, top = (width - scaled_size[0]) // 2, (height - scaled_size[1]) // 2
    window = np.s_[top : top + scaled_size[1], left : left + scaled_size[0]]
    if feature.source is Source.INTRINSICS:
        scale_x, scale_y = scaled_size[0] / intrinsics.width, scaled_size[1] / intrinsics.height
        # A pixel's coordinates are those of its centre.
        cx, cy = (
            (intrinsics.cx + 0.5) * scale_x - 0.5 + left,
            (intrinsics.cy + 0.5) * scale_y - 0.5 + top,
        )
        rows = [[intrinsics.fx * scale_x, 0, cx], [0, intrinsics.fy * scale_y, cy], [0, 0, 1]]
        return np.array(rows, np.float32)
    if feature.source is Source.DEPTH:
        assert depth_m is not None
        depths = np.full((height, width), np.nan, np.float32)
        depths[window] = np.asarray(
            Image.fromarray(depth_m).resize(scaled_size, Resampling.NEAREST)
        )
        return depths
    picture = np.zeros((height, width, 3), np.uint8)
    if feature.source is Source.IMAGE:
        assert scene.image is not None
        picture[window] = np.asarray(
            Image.fromarray(scene.image).resize(scaled_size, Resampling.BILINEAR)
        )
    return picture.transpose(2, 0, 1) if feature.channels_first else picture
