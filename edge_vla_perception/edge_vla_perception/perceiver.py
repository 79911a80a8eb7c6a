"""The perception pipeline, which turns RGB-D frames into scenes without using ROS.

It corrects the camera's pose from the table plane, has a `Segmenter` find the objects in the frame,
measures them, and has a `SceneModel` fuse them with what it saw before.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edge_vla_common.config.plugins import load_plugin
from edge_vla_common.config.surfaces import load_surfaces
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import FloatArray, Transform
from edge_vla_common.protocols import scene_model, segmenter
from edge_vla_common.types.camera import Camera
from edge_vla_common.types.frames import InstanceMask, PosedFrame, SegmentedFrame, Workspace
from edge_vla_common.types.motion import ArmState
from edge_vla_common.types.scene import NO_ENTITY, Scene, SupportSurface
from edge_vla_perception.cameras.alignment import check_alignment
from edge_vla_perception.cameras.change_detection import ChangeDetector
from edge_vla_perception.cameras.frame import Frame
from edge_vla_perception.cameras.table_plane import correct_pose, find_planes, pose_over_table
from edge_vla_perception.measurement.entities import measure_mask
from edge_vla_perception.measurement.height_map import height_map_of
from edge_vla_perception.measurement.table_edges import table_boundary_m
from edge_vla_perception.parameters import PerceptionParameters, TableParameters
from edge_vla_perception.segmentation.learned.weights import resolve_segmenter
from edge_vla_perception.surfaces.finder import SurfaceFinder
from edge_vla_perception.surfaces.fixtures import with_fixtures_apart
from edge_vla_perception.tracking.numbering import IdCounter, parse_first_ids

MAX_ENTITIES = 200
TABLE_FRAME = "table"
"""The ``frame_id`` of a scene whose camera has no configured pose."""

# Without a camera pose the configured ranges have no frame, so the whole table is used.
_WHOLE_TABLE = TableParameters(x_range_m=(-5, 5), y_range_m=(-5, 5), max_object_height_m=0.6)
_POSE_TOLERANCE = 1e-3  # The camera or the robot has moved if a coordinate changes by more.


class Perceiver:
    """Runs the pipeline on one camera's frames. Use it from one thread at a time."""

    def __init__(self, parameters: PerceptionParameters | None = None) -> None:
        self._parameters = parameters = parameters or PerceptionParameters()
        make_segmenter = load_plugin(
            segmenter.ENTRY_POINT_GROUP, resolve_segmenter(parameters.segmenter)
        )
        self._make_model = load_plugin(scene_model.ENTRY_POINT_GROUP, parameters.scene_model)
        self._segmenter: segmenter.Segmenter = make_segmenter()
        self._model: scene_model.SceneModel = self._make_model(
            IdCounter(parse_first_ids(parameters.first_ids))
        )
        self._surfaces = SurfaceFinder(load_surfaces(parameters.surfaces))
        self._is_aligned = False  # Depth alignment is checked only until one frame passes.
        # The last scene, its frame's change detector, and the camera and arm state at that time.
        self._last: tuple[Scene, ChangeDetector, FloatArray] | None = None

    def forget(self) -> None:
        """Drop all remembered entities, and start the ids from 1 again."""
        self._model, self._last = self._make_model(IdCounter({})), None
        self._surfaces.forget()

    def note_held(self, entity_id: int) -> None:
        """Record that the gripper has held an entity since the last frame, so it may have moved."""
        self._model.note_held(entity_id)
        self._last = None

    def perceive(
        self, frame: Frame, optical_to_base: Transform | None = None, arm: ArmState | None = None
    ) -> Scene:
        """Return a frame's scene. While nothing changes, ``entities`` is the same instance.

        Args:
            frame: The colour and depth images.
            optical_to_base: The camera's configured pose. Without one, the scene's origin is on
                the table below the camera, with +y rightwards and +x downwards in the image.
            arm: The arm's state when the frame was taken.

        Raises:
            EdgeVlaError: ``NO_DEPTH``, ``NO_TABLE``, ``CAMERA_DRIFT``, or ``BAD_FRAME`` if there
                are more than `MAX_ENTITIES` entities or the depth is not aligned.
        """
        held_id = arm.held_id if arm and arm.holding else NO_ENTITY
        spheres_m = arm.body_spheres_m if arm else None
        # The last scene is reused if neither the image nor any number in this vector has changed.
        inputs = (held_id, optical_to_base, spheres_m)
        state = np.concatenate([np.ravel(each) for each in inputs if each is not None])
        if self._last:
            scene, detector, last_state = self._last
            shift = np.abs(state - last_state).max() if len(state) == len(last_state) else np.inf
            if shift <= _POSE_TOLERANCE and detector.is_unchanged(frame):
                return replace(scene, stamp_s=frame.stamp_s).with_image(frame.rgb)

        planes, table = find_planes(frame), self._parameters.table
        self._is_aligned = self._is_aligned or check_alignment(frame)
        frame_id, limits = self._parameters.base_frame, self._parameters.camera_pose
        warnings: tuple[str, ...] = ()
        if optical_to_base is None:
            table, frame_id, pose = _WHOLE_TABLE, TABLE_FRAME, pose_over_table(planes)
        else:
            pose, z_m, warnings = correct_pose(planes, optical_to_base, table.z_m, limits)
            table = table.model_copy(update={"z_m": z_m})
        surfaces, ranges = (SupportSurface(z_m=table.z_m),), table.model_dump(exclude={"z_m"})
        posed_frame = PosedFrame(
            camera=Camera(frame.intrinsics, pose),
            stamp_s=frame.stamp_s,
            rgb=frame.rgb,
            depth_m=frame.depth_m,
            workspace=Workspace(frame_id=frame_id, surfaces=surfaces, **ranges),
            robot_spheres_m=spheres_m,
        )
        detector = ChangeDetector(frame, height_map_of(posed_frame).pixel_m)
        # Declared surfaces are in the base frame, which is unknown without the camera's pose.
        split = self._surfaces.split(posed_frame, uses_declared=optical_to_base is not None)
        segmented = split.segmented(lambda part: measure(part, self._segmenter.segment(part)))
        segmented = with_fixtures_apart(segmented, split.parts[0])
        scene, warnings = self._model.update([segmented], held_id), warnings + split.warnings
        warnings += tuple(
            f"The camera has no depth for the thing at pixel {entity.pixel}, so it cannot be "
            "handled. It may be shiny, clear or too close."
            for entity in scene.entities
            if not len(entity.points_m)
        )
        surface, *others = scene.surfaces
        if not len(surface.outline_m):  # Keep an outline that the scene model has supplied.
            surface = replace(surface, outline_m=table_boundary_m(height_map_of(posed_frame)))
        scene = replace(scene, surfaces=(surface, *others), warnings=warnings + scene.warnings)
        self._last = scene, detector, state
        return scene


def measure(frame: PosedFrame, instances: Sequence[InstanceMask]) -> SegmentedFrame:
    """Turn a segmenter's result into detections, measuring those that are only a mask."""
    detections = []
    for instance in instances:
        (left, top), inside = instance.mask.origin, instance.mask.inside
        in_image = frame.depth_m[max(top, 0) :, max(left, 0) :][: len(inside), : inside.shape[-1]]
        if min(left, top) < 0 or inside.shape != in_image.shape or inside.dtype != bool:
            raise EdgeVlaError(
                ErrorCode.INTERNAL_ERROR,
                f"The segmenter returned a {inside.dtype} mask of shape {inside.shape} at pixel "
                f"({left}, {top}). A mask must be boolean, and lie within the image.",
            )
        if entity := instance.entity or measure_mask(height_map_of(frame), instance.mask):
            detections.append(replace(entity, view=frame.name))
    if len(detections) > MAX_ENTITIES:
        raise EdgeVlaError(
            ErrorCode.BAD_FRAME,
            f"The camera sees {len(detections)} things, and the limit is {MAX_ENTITIES}. "
            "Clear the table, or narrow table.x_range_m and table.y_range_m.",
        )
    return SegmentedFrame(frame, tuple(detections))
