"""The ``tracker`` scene model plug-in, which follows entities through frames and occlusions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist
from shapely import STRtree

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.protocols.scene_model import IdAllocator
from edge_vla_common.scene_analysis.stacking import corrected_after_lift
from edge_vla_common.types.frames import SegmentedFrame
from edge_vla_common.types.scene import NO_ENTITY, Entity, Scene
from edge_vla_perception.imaging import masks
from edge_vla_perception.measurement.height_map import height_map_of
from edge_vla_perception.tracking.association import MIN_HEIGHT_STEP_M, Association, Track

_MAX_MISSES = 10  # An entity that returns within this many updates gets its old id back.
_ROBOT_MARGIN_M = 0.005
_FLOOR_THICKNESS_M = 0.003  # The thickness assumed for a container's floor if it is not seen.


class Tracker:
    """A `SceneModel` whose entities come from the main camera alone."""

    def __init__(self, allocate_ids: IdAllocator) -> None:
        self._allocate_ids = allocate_ids
        self._tracks: list[Track] = []
        self._robot_was_known = True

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
        association = Association(height_map_of(frame), frames[0].detections)
        self._update_known_tracks(association, held_id)
        new_entities = sorted(association.unmatched, key=lambda entity: entity.pixel)
        for entity, entity_id in zip(new_entities, self._allocate_ids(new_entities), strict=True):
            self._tracks.append(Track(replace(entity, id=entity_id), entity.visible_fraction))

        present_tracks = [track for track in self._tracks if not track.misses]
        for track in present_tracks:
            if track.entity.visible_fraction == 1:
                track.last_full_view = frame.rgb, track.entity.mask
        for surface in frame.workspace.surfaces:
            on_surface = [each for each in present_tracks if each.entity.surface == surface.name]
            _update_supports(on_surface, surface.z_m)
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
        """Match the tracks in three passes, strictest first. The rest are hidden or missing."""
        not_held = [track for track in self._tracks if track.entity.id != held_id]
        matched = [
            track for track in not_held if not track.misses and association.match_in_place(track)
        ]
        support_ids = {track.entity.support_id for track in self._tracks}
        unmatched_tracks = [
            t for t in not_held if t not in matched and not t.misses and not t.was_held
        ]
        matched += [
            t
            for t in unmatched_tracks
            if t.entity.id in support_ids and association.match_revealed(t)
        ]
        for track in self._tracks:
            if track.entity.id == held_id:
                track.entity = corrected_after_lift(track.entity, association.unmatched)
        hidden = [
            t for t in unmatched_tracks if t not in matched and association.is_hidden(t.entity)
        ]
        known = [track.entity for track in self._tracks if not track.misses]
        matched += association.match_moved([t for t in not_held if t not in matched], hidden, known)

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


def _update_supports(tracks: list[Track], surface_z_m: float) -> None:
    """Set each ``support_id``, and start each visible, raised entity's box at that support.

    An entity that was held and has not been seen since has no support, and supports nothing.
    """
    resting = [track.entity for track in tracks if not track.was_held]
    resting_ids, tree = {each.id for each in resting}, STRtree([each.outline for each in resting])
    for track in tracks:
        entity = track.entity
        if track.was_held or entity.support_id not in resting_ids:
            track.entity = replace(entity, support_id=NO_ENTITY)
        if track.was_held or entity.is_flat or entity.visible_fraction == 0:
            continue
        below = [resting[index] for index in tree.query(entity.outline.centroid, "intersects")]
        candidates = [
            (z_m, other.id)
            for other in below
            if other is not entity and (z_m := _resting_z_m(entity, other, surface_z_m)) is not None
        ]
        bottom_z_m, support_id = max(candidates, default=(surface_z_m, NO_ENTITY))
        track.entity = replace(entity.spanning(bottom_z_m, entity.top_z_m), support_id=support_id)


def _resting_z_m(entity: Entity, below: Entity, surface_z_m: float) -> float | None:
    """The height at which ``entity`` would rest on or in ``below``, or None if it could not."""
    if below.is_hollow:
        inside = entity.outline.intersection(below.outline).area > 0.8 * entity.outline.area
        if inside and entity.outline.area < below.outline.area:
            floor_z_m = float(below.points_m[:, 2].min(initial=below.top_z_m))
            if floor_z_m >= below.top_z_m - 0.7 * below.height_m:  # Only the walls were seen.
                floor_z_m = below.bottom_z_m + _FLOOR_THICKNESS_M
            return min(floor_z_m, entity.top_z_m - _FLOOR_THICKNESS_M)
    if below.is_flat:
        return below.top_z_m
    if entity.top_z_m <= below.top_z_m + MIN_HEIGHT_STEP_M:
        return None
    # An entity whose side reaches down past the top of `below` cannot rest on it. But if `below`
    # is hidden, the two are flush, and the lower part of that side really belongs to `below`.
    heights = entity.points_m[:, 2]
    lowest_z_m = float(np.percentile(heights, 8)) if len(heights) else surface_z_m
    is_support = below.visible_fraction == 0 or lowest_z_m > below.top_z_m - 0.01
    return below.top_z_m if is_support else None
