"""The ``tracker`` scene model plug-in, which follows entities through frames and occlusions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.protocols.scene_model import IdAllocator
from edge_vla_common.scene_analysis.stacking import corrected_after_lift
from edge_vla_common.types.frames import SegmentedFrame
from edge_vla_common.types.scene import NO_ENTITY, Entity, Scene
from edge_vla_perception.imaging import masks
from edge_vla_perception.imaging.masks import FloatImage
from edge_vla_perception.measurement.height_map import HeightMap, height_map_of
from edge_vla_perception.tracking.arrivals import with_arrival_apart, with_arrival_whole
from edge_vla_perception.tracking.association import Association
from edge_vla_perception.tracking.changes import DepthChanges
from edge_vla_perception.tracking.supports import with_supports
from edge_vla_perception.tracking.track import Track

_MAX_MISSES = 10  # An entity that returns within this many updates gets its old id back.
_ROBOT_MARGIN_M = 0.005


class Tracker:
    """A `SceneModel` whose entities come from the main camera alone."""

    def __init__(self, allocate_ids: IdAllocator) -> None:
        self._allocate_ids = allocate_ids
        self._tracks: list[Track] = []
        self._robot_was_known = True
        self._heights_m: FloatImage | None = None

    def note_held(self, entity_id: int) -> None:
        for track in self._tracks:
            track.was_held |= track.entity.id == entity_id

    def update(self, frames: Sequence[SegmentedFrame], held_id: int) -> Scene:
        frame = frames[0].frame
        # Until the robot's state is known, its links are detected as entities. Drop those tracks
        # now, or they would stay for ever as entities hidden behind the robot.
        if frame.robot_spheres_m is not None and not self._robot_was_known:
            self._drop_tracks_within(frame.robot_spheres_m)
        self._robot_was_known = frame.robot_spheres_m is not None

        self.note_held(held_id)
        height_map = height_map_of(frame)
        changes = DepthChanges(height_map, self._heights_m)
        self._heights_m = changes.heights_m
        detections: Sequence[Entity] = frames[0].detections
        resting = [each.entity for each in self._tracks if not (each.was_held or each.misses)]
        for track in self._tracks:
            if track.was_held and not track.misses and track.entity.id != held_id:
                detections = with_arrival_whole(detections, track.entity, height_map, changes)
                detections = with_arrival_apart(
                    detections, track.entity, resting, height_map, changes
                )
        association = Association(height_map, changes, detections)
        self._update_known_tracks(association, held_id)
        new_entities = sorted(association.unmatched, key=lambda entity: entity.pixel)
        for entity, entity_id in zip(new_entities, self._allocate_ids(new_entities), strict=True):
            self._tracks.append(Track(replace(entity, id=entity_id), entity.visible_fraction))

        present_tracks = [track for track in self._tracks if not track.misses]
        for track in present_tracks:
            if track.entity.visible_fraction > 0 and not track.entity.is_flat:
                track.last_view = frame.rgb, track.entity.mask
        for surface in frame.workspace.surfaces:
            on_surface = [each for each in present_tracks if each.entity.surface == surface.name]
            _update_supports(on_surface, height_map, surface.z_m)
        return Scene(
            stamp_s=frame.stamp_s,
            frame_id=frame.workspace.frame_id,
            views=tuple(each.frame.view for each in frames),
            surfaces=frame.workspace.surfaces,
            entities=tuple(track.entity for track in present_tracks),
        )

    def _drop_tracks_within(self, spheres_m: FloatArray) -> None:
        def is_mostly_within(points_m: FloatArray) -> bool:
            within = cdist(points_m, spheres_m[:, :3]) < spheres_m[:, 3] + _ROBOT_MARGIN_M
            return bool(np.any(within, axis=1).sum() > len(points_m) / 2)

        self._tracks = [each for each in self._tracks if not is_mostly_within(each.entity.points_m)]

    def _update_known_tracks(self, association: Association, held_id: int) -> None:
        """Match the tracks in passes, strictest first. The rest are hidden or missing."""
        not_held = [track for track in self._tracks if track.entity.id != held_id]
        matched = [
            track for track in not_held if not track.misses and association.match_in_place(track)
        ]
        released = [t for t in not_held if t.was_held and not t.misses and t not in matched]
        matched += [t for t in released if association.match_left_behind(t)]
        support_ids = {track.entity.support_id for track in self._tracks}
        unmatched_tracks = [
            t for t in not_held if t not in matched and not t.misses and not t.was_held
        ]
        matched += [t for t in unmatched_tracks if association.match_partly_covered(t)]
        matched += association.match_unchanged([t for t in unmatched_tracks if t not in matched])
        matched += [
            t
            for t in unmatched_tracks
            if t not in matched and t.entity.id in support_ids and association.match_revealed(t)
        ]
        for track in self._tracks:
            if track.entity.id == held_id:
                track.entity = corrected_after_lift(track.entity, association.unmatched)
        hidden = [
            t for t in unmatched_tracks if t not in matched and association.is_hidden(t.entity)
        ]
        known = [track.entity for track in self._tracks if not track.misses]

        def lost() -> list[Track]:
            return [track for track in not_held if track not in matched]

        matched += association.match_moved(lost(), hidden, known, only_arrivals=True)
        matched += association.match_turned([t for t in lost() if t not in hidden], known)
        matched += association.match_moved(lost(), hidden, known, only_arrivals=False)

        def is_just_released(track: Track) -> bool:
            return track.was_held and not track.misses and association.is_behind_robot(track.entity)

        for track in self._tracks:
            if track in matched:
                track.was_held, track.misses = False, 0
            elif track in hidden or track not in not_held or is_just_released(track):
                track.entity = replace(track.entity, mask=masks.EMPTY, visible_fraction=0.0)
                track.misses = 0
            else:
                track.misses += 1
        self._tracks = [track for track in self._tracks if track.misses <= _MAX_MISSES]


def _update_supports(tracks: list[Track], height_map: HeightMap, surface_z_m: float) -> None:
    """An entity that was held and has not been seen since has no support, and supports nothing."""
    resting = [track for track in tracks if not track.was_held]
    entities = with_supports([track.entity for track in resting], height_map, surface_z_m)
    for track, entity in zip(resting, entities, strict=True):
        track.entity = entity
    for track in tracks:
        if track.was_held:
            track.entity = replace(track.entity, support_id=NO_ENTITY)
