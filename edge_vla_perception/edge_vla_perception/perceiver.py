"""From RGB-D frames to scenes."""

from dataclasses import dataclass, replace

import numpy as np

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray, Transform
from edge_vla_common.types.camera import Camera
from edge_vla_common.types.motion import ArmState
from edge_vla_common.types.scene import NO_ENTITY, CameraView, Entity, Scene, SupportSurface
from edge_vla_perception.cameras.change_detection import Snapshot
from edge_vla_perception.cameras.frame import Frame
from edge_vla_perception.parameters import PerceptionParameters, TableParameters
from edge_vla_perception.segmentation import regions
from edge_vla_perception.segmentation import table_plane as table
from edge_vla_perception.segmentation.cards import find_cards
from edge_vla_perception.segmentation.height_map import build_surface
from edge_vla_perception.segmentation.raised import find_objects
from edge_vla_perception.tracking.numbering import parse_first_ids
from edge_vla_perception.tracking.tracker import Tracker

MAX_ENTITIES = 200
TABLE_FRAME = "table"
"""The frame of a scene whose camera has no pose."""

_WHOLE_TABLE = TableParameters(x_range_m=(-5, 5), y_range_m=(-5, 5), max_object_height_m=0.6)
_SAME_SETTING = 1e-3


@dataclass(frozen=True, eq=False)
class _Look:
    """The last full pass. ``setting`` is all that it was told: the camera's pose and the arm."""

    snapshot: Snapshot
    setting: FloatArray
    scene: Scene

    def holds_for(self, frame: Frame, setting: FloatArray) -> bool:
        return (
            setting.shape == self.setting.shape
            and np.allclose(setting, self.setting, rtol=0, atol=_SAME_SETTING)
            and self.snapshot.matches(frame)
        )


class Perceiver:
    """Describes one table, frame after frame. Use it from one thread at a time."""

    def __init__(self, parameters: PerceptionParameters | None = None) -> None:
        self._parameters = parameters or PerceptionParameters()
        self._tracker = Tracker(parse_first_ids(self._parameters.first_ids))
        self._last: _Look | None = None
        self._has_seen_without_arm = False

    def forget(self) -> None:
        """Start afresh, as for a table that has been cleared and laid anew."""
        self._tracker, self._last = Tracker(), None

    def note_held(self, entity_id: int) -> None:
        """Tell that the gripper has held an entity since the last frame, so it may be anywhere."""
        self._tracker.note_held(entity_id)
        self._last = None

    def perceive(
        self, frame: Frame, optical_to_base: Transform | None = None, arm: ArmState | None = None
    ) -> Scene:
        """The scene in a frame. While nothing changes, ``entities`` is the very same tuple.

        Args:
            frame: What the camera saw.
            optical_to_base: The camera's configured pose. Without one, the scene is in a frame on
                the table below the camera, in which image-right is +y and image-down is +x.
            arm: The arm when the frame was taken.

        Raises:
            EdgeVlaError: ``NO_DEPTH``, ``NO_TABLE``, ``CAMERA_DRIFT``, or ``BAD_FRAME`` if there
                are more than `MAX_ENTITIES` things.
        """
        held_id = arm.held_id if arm and arm.holding else NO_ENTITY
        spheres = arm.body_spheres_m if arm else None
        given = (held_id, optical_to_base, spheres)
        setting = np.concatenate([np.ravel(each) for each in given if each is not None])
        if self._last and self._last.holds_for(frame, setting):
            return replace(self._last.scene, stamp_s=frame.stamp_s).with_image(frame.rgb)

        planes = table.find_planes(frame)
        warnings: tuple[str, ...] = ()
        if optical_to_base is None:
            extent, frame_id, pose = _WHOLE_TABLE, TABLE_FRAME, table.pose_over_table(planes)
        else:
            extent, frame_id = self._parameters.table, self._parameters.base_frame
            pose, warnings = table.correct_pose(
                planes, optical_to_base, extent.z_m, self._parameters.camera_pose
            )
        surface = build_surface(frame, Camera(frame.intrinsics, pose), extent, spheres)
        objects = find_objects(surface)
        _check_count(objects)
        free = surface.level.copy()
        for each in objects:
            free[regions.window(each.mask)] &= ~each.mask.inside
        detections = objects + find_cards(surface, free)
        _check_count(detections)
        # Until control was heard the arm passed for a thing, which would now seem hidden under it.
        if spheres is not None and self._has_seen_without_arm:
            self._tracker.drop_parts_of_the_arm(spheres)
        self._has_seen_without_arm = spheres is None
        entities = self._tracker.update(surface, free, detections, held_id)
        warnings += tuple(
            f"The camera has no depth for the thing at pixel {each.pixel}, so it cannot be "
            "handled. It may be shiny, clear or too close."
            for each in entities
            if not len(each.points_m)
        )
        scene = Scene(
            stamp_s=frame.stamp_s,
            frame_id=frame_id,
            views=(CameraView(camera=surface.camera, image=frame.rgb),),
            surfaces=(SupportSurface(z_m=extent.z_m),),
            entities=entities,
            warnings=warnings,
        )
        self._last = _Look(Snapshot(frame, surface.pixel_m), setting, scene)
        return scene


def _check_count(detections: list[Entity]) -> None:
    if len(detections) > MAX_ENTITIES:
        raise EdgeVlaError(
            ErrorCode.BAD_FRAME,
            f"The camera sees {len(detections)} things or more, and the limit is {MAX_ENTITIES}. "
            "Clear the table, or narrow table.x_range_m and table.y_range_m.",
        )
