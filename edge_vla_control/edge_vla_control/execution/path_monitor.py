"""Halts the arm when the camera shows an obstacle in the volume that the arm is about to sweep.

The perception node sends the points above the table. Points that belong to neither the robot, its
load nor the planning scene are unknown obstacles, and must stay out of the path.
"""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.config.surfaces import load_surfaces
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray, transform_from_rpy
from edge_vla_common.types.scene import NO_ENTITY, Scene
from edge_vla_common.types.solid import Load, Solid
from edge_vla_control.execution.joint_feed import JointFeed, JointSample
from edge_vla_control.model.keep_out import resample_path
from edge_vla_control.model.robot_boxes import RobotBoxes
from edge_vla_control.model.shapes import transformed
from edge_vla_control.parameters import ControlParameters
from edge_vla_control.planning.planning_scene import PlanningScene
from edge_vla_description.profile import RobotProfile

_MIN_POINTS = 4  # Fewer points in the path count as noise. Points are about 1 cm apart.
_SCENE_MARGIN_M = 0.015  # Points this close to a known obstacle belong to it.
_PATH_MARGIN_M = 0.01  # Points this close to the swept volume are in the path.
_STEP_RAD = 0.03  # The spacing of the states that are checked along the path.
_KEPT_CLOUDS = 8  # Keep several: a cloud is usable only once the joint states reach its stamp.
_POSE_BATCH_SIZE = 8  # A batch shares one bounding box, which rules out most points cheaply.
# The camera sees only the top of an obstacle, so each point is also tested at these depths below.
_DEPTH_OFFSETS_M = np.outer([0.0, 0.05, 0.1, 0.15], [0, 0, 1])
# A load may swing about the line between the fingers. Its points are sought at these angles.
_SWINGS = [transform_from_rpy((0, 0, 0), (0, rad, 0)) for rad in np.radians(range(-90, 91, 18))]
# A cloud must stay stale this long on the wall clock to count as a fault, since simulated time
# runs on while this process waits for the CPU.
_STALE_GRACE_S = 0.25


class PathBlockedError(EdgeVlaError):
    """An obstacle is in the arm's path. ``points_m`` are its points there, in the base frame."""

    def __init__(self, points_m: FloatArray) -> None:
        (x, y, _), top_m = np.median(points_m, axis=0), points_m[:, 2].max()
        width_cm = max(np.ptp(points_m[:, :2], axis=0).max() * 100, 1)
        super().__init__(
            ErrorCode.PATH_BLOCKED,
            f"The camera sees something in the arm's path, at least {width_cm:.0f} cm across, with "
            f"its top at ({x:.2f}, {y:.2f}, {top_m:.2f}) m. Clear the way, then send a new goal.",
        )
        self.points_m = points_m


@dataclass(frozen=True, eq=False)
class _Cloud:
    stamp_s: float
    points_m: FloatArray


class PathMonitor:
    """Checks the remaining path against perception's latest cloud.

    `update` and `request` may be called from any thread, and the rest from the `Executor`'s.
    """

    def __init__(
        self,
        profile: RobotProfile,
        parameters: ControlParameters,
        feed: JointFeed,
        cell: tuple[Solid, ...],
    ) -> None:
        self.send_request: Callable[[], bool] = lambda: False
        """Requests a cloud, and returns whether the perception node is subscribed to requests."""
        self.is_required = False
        """Whether a perception node has been active. If so, no motion starts without a cloud."""
        self.scene_and_load: Callable[[], tuple[Scene | None, Load, int]]
        """Returns the scene, the load in the tool frame, and the id of the held entity."""
        self.scene_and_load = lambda: (None, (), NO_ENTITY)
        self._parameters, self._table_z_m = parameters.path_monitor, parameters.table_z_m
        self._feed, self._cell = feed, cell
        self._declared = tuple(each.surface for each in load_surfaces(parameters.surfaces))
        self._robot = RobotBoxes(profile)
        self._recent_clouds: Sequence[_Cloud] = ()
        self._cloud: _Cloud | None = None  # The cloud that was last filtered.
        self._unknown_points_m = np.empty((0, 3))  # The points of `_cloud` on unknown obstacles.
        self._requested_s = self._last_motion_s = -math.inf
        self._stale_since: float | None = None
        self._has_subscriber = self._is_active = self._has_load = False

    def update(self, stamp_s: float, points_m: FloatArray) -> None:
        """Store a cloud, in the base frame and stamped on the joint states' clock."""
        self._recent_clouds = (*self._recent_clouds, _Cloud(stamp_s, points_m))[-_KEPT_CLOUDS:]

    def request(self) -> None:
        """Request a cloud if ``period_s`` has passed on the robot's clock since the last one."""
        sample, parameters = self._feed.last, self._parameters
        is_due = sample and abs(sample.stamp_s - self._requested_s) >= parameters.period_s
        if sample and is_due and parameters.enabled:
            self._requested_s, self._has_subscriber = sample.stamp_s, self.send_request()

    def check_start(self, path_rad: FloatArray, cancel: CancelToken) -> None:
        """Wait for a recent cloud, and raise if there is none or it shows the path blocked."""
        self.request()
        self._is_active = self._parameters.enabled and (self.is_required or self._has_subscriber)
        self._cloud = self._stale_since = None
        if not self._is_active:
            return
        sample, deadline = self._feed.fresh(), time.monotonic() + self._parameters.timeout_s
        oldest_s = sample.stamp_s - 2 * self._parameters.period_s
        had_load, self._has_load = self._has_load, bool(self.scene_and_load()[1])
        if had_load != self._has_load:  # An older cloud would show the load elsewhere.
            oldest_s = max(oldest_s, min(self._last_motion_s, sample.stamp_s))
        while not (cloud := self._newest_usable_cloud(sample)) or cloud.stamp_s < oldest_s:
            cancel.raise_if_cancelled()
            if time.monotonic() > deadline:
                raise _stale_camera_error(
                    f"for {self._parameters.timeout_s:g} s, so the arm did not start"
                )
            sample = self._feed.after(sample)
            self.request()
        self._filter(cloud)
        self.check_path(path_rad, sample)

    def check(self, path_rad: FloatArray, sample: JointSample) -> None:
        """Check the rest of a running motion against a new cloud, and raise if none comes."""
        if not self._is_active:
            return
        self._last_motion_s = sample.stamp_s
        self.request()
        assert self._cloud is not None
        cloud = self._newest_usable_cloud(sample)
        # Never go back to an older cloud, which may show an obstacle that has since been removed.
        if cloud and cloud is not self._cloud and cloud.stamp_s >= self._cloud.stamp_s:
            self._filter(cloud)
            self.check_path(path_rad, sample)
        age_s = sample.stamp_s - self._cloud.stamp_s
        if age_s <= self._parameters.max_age_s:
            self._stale_since = None
        elif self._stale_since is None:
            self._stale_since = time.monotonic()
        elif time.monotonic() - self._stale_since > _STALE_GRACE_S:
            raise _stale_camera_error(f"for {age_s:.1f} s, so the arm was halted")

    def check_path(self, path_rad: FloatArray, sample: JointSample) -> None:
        """Raise `PathBlockedError` if the last cloud shows something unknown along a path."""
        if not self._is_active or len(self._unknown_points_m) < _MIN_POINTS:
            return
        states_rad = resample_path(path_rad, _STEP_RAD)
        poses, half_sizes_m = self._robot.boxes(
            states_rad, sample.opening_m, self.scene_and_load()[1]
        )
        columns_m = (self._unknown_points_m[:, None] - _DEPTH_OFFSETS_M).reshape(-1, 3)
        in_path = _inside_boxes(columns_m, poses, half_sizes_m + _PATH_MARGIN_M)
        points_m = self._unknown_points_m[in_path.reshape(-1, len(_DEPTH_OFFSETS_M)).any(axis=1)]
        if len(points_m) >= _MIN_POINTS:
            raise PathBlockedError(points_m)

    def _newest_usable_cloud(self, sample: JointSample) -> _Cloud | None:
        """The newest cloud at whose stamp the joint positions are known."""
        # A resting arm may publish its joints rarely, so treat its last sample as valid for longer.
        known_until_s = sample.stamp_s + (self._parameters.max_age_s if sample.is_at_rest else 0.0)
        return next(
            (each for each in reversed(self._recent_clouds) if each.stamp_s <= known_until_s), None
        )

    def _filter(self, cloud: _Cloud) -> None:
        """Store the points that belong to neither the scene nor the robot at the cloud's stamp."""
        (scene, load, held_id), points_m = self.scene_and_load(), cloud.points_m
        parameters = self._parameters
        offsets_s = np.linspace(-1, 1, 5) * parameters.stamp_tolerance_s
        samples = [self._feed.nearest(cloud.stamp_s + each) for each in offsets_s]
        states_rad = np.array([each.joints_rad for each in samples])
        # Use the widest opening, so an object beside just-opened fingers does not block a retreat.
        opening_m = max(each.opening_m for each in (*samples, self._feed.fresh()))
        poses, half_sizes_m = self._robot.boxes(states_rad, opening_m, load)
        points_m = points_m[
            ~_inside_boxes(points_m, poses, half_sizes_m + parameters.body_margin_m)
        ]

        world = PlanningScene(self._cell, scene, self._table_z_m, declared=self._declared)
        if len(points_m):
            solids = [*self._robot.fixed, *world.fixed(0.0), *world.movable([held_id])]
            poses = np.array([[each.solid_to_parent for each in solids]])
            half_sizes_m = np.array([each.size_m / 2 for each in solids])
            points_m = points_m[~_inside_boxes(points_m, poses, half_sizes_m + _SCENE_MARGIN_M)]
        # A container's solids are only its walls, so match its floor by its measured points.
        entities = scene.entities if scene else ()
        floors_m = [each.points_m for each in entities if each.is_hollow and each.id != held_id]
        if len(points_m) and floors_m:
            gaps_m, _ = KDTree(np.vstack(floors_m)).query(points_m)
            points_m = points_m[gaps_m > _SCENE_MARGIN_M]
        held = scene.find(held_id) if scene else None
        if len(points_m) >= _MIN_POINTS and held and held.is_solid and held.collision_solids:
            swung = tuple(each for swing in _SWINGS for each in transformed(load, swing))
            poses, half_sizes_m = self._robot.boxes(states_rad, opening_m, swung)
            points_m = points_m[~_inside_boxes(points_m, poses, half_sizes_m + _SCENE_MARGIN_M)]
        self._cloud, self._unknown_points_m = cloud, points_m


def _inside_boxes(
    points_m: FloatArray, poses: FloatArray, half_sizes_m: FloatArray
) -> NDArray[np.bool_]:
    """A mask of the points inside any box, given half sizes (b, 3) and poses (n, b, 4, 4)."""
    inside = np.zeros(len(points_m), dtype=bool)
    coordinates_m = np.ascontiguousarray(points_m.T)  # NumPy is much faster along long rows.
    for batch in np.array_split(poses, math.ceil(len(poses) / _POSE_BATCH_SIZE)):
        for box_poses, half_m in zip(batch.swapaxes(0, 1), half_sizes_m[..., None], strict=True):
            rotations, centers_m = box_poses[:, :3, :3], box_poses[:, :3, 3:]
            extent_m = np.abs(rotations) @ half_m
            min_m, max_m = (centers_m - extent_m).min(axis=0), (centers_m + extent_m).max(axis=0)
            in_bounds = ~inside & ((min_m <= coordinates_m) & (coordinates_m <= max_m)).all(axis=0)
            if in_bounds.any():
                local_m = rotations.swapaxes(1, 2) @ (coordinates_m[:, in_bounds] - centers_m)
                inside[in_bounds] = (np.abs(local_m) <= half_m).all(axis=1).any(axis=0)
    return inside


def _stale_camera_error(outcome: str) -> EdgeVlaError:
    return EdgeVlaError(
        ErrorCode.STALE_CAMERA,
        f"The camera has not shown the arm's path {outcome}. Check that it is running and "
        "uncovered, that its stamps are on the joint states' clock, and that perception is active.",
    )
