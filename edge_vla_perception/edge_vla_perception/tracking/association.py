"""Data association: matches the detections in a frame with the entities seen before."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import cache

import numpy as np

from edge_vla_common.scene_analysis.flush_cubes import row_length
from edge_vla_common.types.scene import Entity, Mask, Picture
from edge_vla_perception.imaging import masks
from edge_vla_perception.measurement.entities import observe_flat
from edge_vla_perception.measurement.height_map import HeightMap
from edge_vla_perception.tracking import appearance
from edge_vla_perception.tracking.changes import DepthChanges
from edge_vla_perception.tracking.pose_change import turned_cost
from edge_vla_perception.tracking.track import Track

MIN_HEIGHT_STEP_M = 0.006
"""Tops whose heights differ by less than this are at the same level."""
_SAME_PLACE_M = 0.005
_MAX_COLOR_DISTANCE = 0.3  # The largest distance between two colour signatures of one object.
_MAX_INFERRED_TOP_ERROR_M = 0.015  # The allowed height error of an object measured while covered.
_FULLY_VISIBLE = 0.97  # Less than 1, since a fully visible card still loses its edge pixels.
_MAX_EMPTY_FRACTION = 0.15  # An entity is gone if more of its points are now in empty space.
_OTHER_FACE_DISTANCE = 0.2  # A moved object whose colour signature changes more has turned over.
_MAX_CHANGED_FRACTION = 0.08  # Of a still entity's pixels, whose depth noise may change.
_MIN_ARRIVED_FRACTION = 0.15  # Of a detection's pixels, which must be higher than they were.
_MIN_SHARED_FRACTION = 0.4  # Of the smaller mask, for a detection to be a still entity.
_WHOLLY_RISEN_FRACTION = 0.8  # A detection with this many higher pixels is no old entity's part.
_STALE_VISIBILITY = 0.8  # Given to an outdated picture, so that any clear view replaces it.
_MAX_LIFTED_FRACTION = 0.4  # Of an entity's pixels. If more have sunk, it was lifted itself.
_MAX_CONTACT = 0.4  # Of the thinner mask's width. Masks with a shorter border have hardly touched.
_MAX_ROLL_M = 0.3
_MAX_SLIVER_M = 0.012


class Association:
    """Matches tracks with one frame's detections.

    Each ``match`` method updates the tracks that it matches, and removes their detections from
    ``unmatched``.
    """

    def __init__(
        self, height_map: HeightMap, changes: DepthChanges, detections: Iterable[Entity]
    ) -> None:
        self.unmatched = list(detections)
        self._height_map, self._changes = height_map, changes
        self._fractions = cache(lambda entity: changes.fractions(entity.mask))
        self._uncovered = height_map.uncovered(self.unmatched)
        self._signature = cache(lambda entity: appearance.color_signature(entity.picture))

    def match_in_place(self, track: Track) -> bool:
        """Match an entity that has the same outline and look as before."""
        if track.entity.is_flat:
            return self._match_flat_in_place(track)
        old = track.entity
        for new in self.unmatched:
            if not new.is_flat and _same_place_and_top(new, old) and self._looks_same(track, new):
                return self._assign_in_place(track, new)
        return False

    def match_unchanged(self, tracks: list[Track]) -> list[Track]:
        """Match, and return, the tracks whose pixels have kept their depth and their look.

        Such an entity has not moved, even if the segmenter splits, merges or misses it this time.
        """
        still = [track for track in tracks if self._is_unchanged(track)]
        pairs = [
            (shared, track, new)
            for new in self.unmatched
            if not new.is_flat and (self._fractions(new) or (0, 0))[0] < _MIN_ARRIVED_FRACTION
            for track in still
            if (shared := masks.shared_pixels(track.entity.mask, new.mask))
            > _MIN_SHARED_FRACTION * min(track.entity.mask.inside.sum(), new.mask.inside.sum())
        ]
        matched = []
        for _, track, new in sorted(pairs, key=lambda pair: -pair[0]):
            if track in matched or new not in self.unmatched:
                continue
            parts = [t for _, t, each in pairs if each is new and not _is_sliver(t.entity)]
            if len(parts) > 1 and self._joins_fragments(new, parts):
                self._assign_in_place(track, new)
                matched.append(track)
                still = [each for each in still if each not in parts]
            elif len(parts) > 1 and not any(each in matched for each in parts):
                self.unmatched.remove(new)  # Things that were seen apart stay apart.
                matched += parts
            else:
                self._assign_in_place(track, new)
                matched.append(track)
        missed = [t for t in still if t not in matched and not _is_sliver(t.entity)]
        # The depth of a low thing is the same whether it is there or not.
        return matched + [
            t for t in missed if t.entity.height_m > 2 * self._height_map.min_raised_m
        ]

    def match_left_behind(self, track: Track) -> bool:
        """Match a gripped entity of which most has not moved: a thing on it was picked instead."""
        old = track.entity
        if track.last_view is None or not old.is_solid:
            return False
        risen, sunk = self._changes.fractions(track.last_view[1]) or (1, 1)
        # The depth of a low thing is the same whether it is there or not.
        is_low = old.height_m < 4 * self._height_map.min_raised_m
        if is_low or risen > _MAX_CHANGED_FRACTION or sunk > _MAX_LIFTED_FRACTION:
            return False
        for new in self.unmatched:
            if not new.is_flat and _same_place(new, old) and row_length(old) == 1:
                return self._assign(track, new, renew_picture=True)
        return False

    def match_revealed(self, track: Track) -> bool:
        """Match, loosely, an entity that was under another and whose shape was partly inferred."""
        old = track.entity
        for new in self.unmatched:
            if (
                new.is_solid
                and old.is_solid
                and abs(new.top_z_m - old.top_z_m) < _MAX_INFERRED_TOP_ERROR_M
                and _overlap(new, old) > 0.7
                and self._color_distance(old, new) < 2 * _MAX_COLOR_DISTANCE
            ):
                return self._assign(track, new, renew_picture=_shows_more(new, old))
        return False

    def match_moved(
        self, lost: list[Track], hidden: list[Track], known: list[Entity], *, only_arrivals: bool
    ) -> list[Track]:
        """Match lost tracks anywhere by size and appearance, lowest cost first, and return them.

        Entities that were held are preferred, and those that may merely be ``hidden`` come last.
        A moved entity may rest on the table, or on or in one of the ``known`` entities.
        """
        detections = [new for new in self.unmatched if not only_arrivals or self.has_arrived(new)]
        if not lost or not detections:
            return []
        flat = [track for track in lost if track.entity.is_flat]
        raised = [track for track in lost if not track.entity.is_flat]
        index = appearance.PictureIndex([track.entity.picture for track in flat])
        pairs = []
        for new in detections:
            if new.is_flat:
                look_alikes = [flat[each] for each in index.find(new.picture)]
                costs = {
                    t: _distance_m(t.entity, new)
                    for t in look_alikes
                    if _size_cost(t, new) < np.inf
                }
            else:
                levels_m = [self._height_map.table_z_m, new.bottom_z_m]
                for other in known:
                    if _distance_m(new, other) < max(other.size_m[:2]):
                        levels_m += [other.top_z_m, other.bottom_z_m]
                costs = {track: self._move_cost(track, new, levels_m) for track in raised}
            pairs += [
                (cost - 2 * track.was_held + (track in hidden), track, new)
                for track, cost in costs.items()
                if cost < np.inf
            ]
        return self._assign_cheapest(pairs, has_turned=False)

    def match_turned(self, lost: list[Track], known: list[Entity]) -> list[Track]:
        """Match, and return, lost tracks that have rolled or toppled to where nothing was."""
        pairs = []
        for new in filter(self.has_arrived, self.unmatched):
            is_inside = any(e.is_hollow and e.outline.contains(new.outline.centroid) for e in known)
            for track in (each for each in lost if not each.entity.is_flat):
                old, was_held = track.entity, track.was_held and not track.misses
                if not old.visible_fraction:  # It was measured before it went out of view.
                    old = replace(old, visible_fraction=track.picture_visibility)
                if was_held or (not track.misses and _distance_m(old, new) < _MAX_ROLL_M):
                    cost = turned_cost(old, new, was_held=was_held, is_in_container=is_inside)
                    pairs += [(cost, track, new)] if cost < np.inf else []
        return self._assign_cheapest(pairs, has_turned=True)

    def has_arrived(self, detection: Entity) -> bool:
        """Whether a raised detection may be new in its place, and was not merely overlooked."""
        risen, _ = self._fractions(detection) or (1, 0)
        return not detection.is_flat and risen > _MIN_ARRIVED_FRACTION

    def is_hidden(self, entity: Entity) -> bool:
        """Whether an entity that was not detected may still be in its place, behind something."""
        if entity.is_flat:
            return observe_flat(self._height_map, self._uncovered, entity) is None
        occluded, empty = self._occlusion(entity)
        if occluded < 0.5 or empty > _MAX_EMPTY_FRACTION:
            return False
        # A wider object whose sides reach below the entity's top has replaced it, not covered it.
        return not any(
            not new.is_flat
            and _fraction_within(entity, new) > 0.9
            and new.outline.area > 1.5 * entity.outline.area
            and (new.points_m[:, 2] < entity.top_z_m - MIN_HEIGHT_STEP_M).sum()
            > 0.03 * len(new.points_m)
            for new in self.unmatched
        )

    def is_behind_robot(self, entity: Entity) -> bool:
        height_map = self._height_map
        top = height_map.mask_at(entity.footprint_m, entity.top_z_m - height_map.table_z_m)
        return bool(masks.values_in(height_map.occluders, top).sum() > top.inside.sum() / 2)

    def _assign(self, track: Track, detection: Entity, *, renew_picture: bool) -> bool:
        self.unmatched.remove(detection)
        track.update(detection, renew_picture=renew_picture)
        return True

    def _assign_in_place(self, track: Track, new: Entity) -> bool:
        old = track.entity
        if old.is_hollow and _same_place_and_top(old, new):  # Contents can hide the opening.
            self.unmatched[self.unmatched.index(new)] = new = replace(new, is_hollow=True)
        return self._assign(track, new, renew_picture=_shows_more(new, old))

    def _assign_cheapest(
        self, pairs: list[tuple[float, Track, Entity]], *, has_turned: bool
    ) -> list[Track]:
        matched = []
        for _, track, new in sorted(pairs, key=lambda pair: pair[0]):
            if track in matched or new not in self.unmatched:
                continue
            is_stale = has_turned or (
                new.is_solid and self._color_distance(track.entity, new) > _OTHER_FACE_DISTANCE
            )
            is_clear = new.visible_fraction > _FULLY_VISIBLE
            self._assign(track, new, renew_picture=is_clear if is_stale else not track.was_held)
            if is_stale and not is_clear:  # The old picture serves until the new face is in view.
                track.picture_visibility = min(track.picture_visibility, _STALE_VISIBILITY)
            matched.append(track)
        return matched

    def _joins_fragments(self, new: Entity, parts: list[Track]) -> bool:
        """Whether a lifted cover has shown that the parts on either side of it are one thing."""
        size = self._height_map.depth_m.shape[::-1]
        seen = [masks.dilate(each.entity.mask.in_image(*size), 2) for each in parts]
        uncovered = masks.dilate(self._changes.sunk(new.mask).in_image(*size), 2)
        hiding_places = (each.in_image(*size) for each in masks.components(uncovered))
        contact_px = (np.sum(seen, axis=0) > 1).sum() / 4  # The length of their shared border.
        were_apart = bool(contact_px < _MAX_CONTACT * min(map(masks.thickness_px, seen)))
        return were_apart and any(all((x & each).any() for x in seen) for each in hiding_places)

    def _is_unchanged(self, track: Track) -> bool:
        old = track.entity
        if old.is_flat or not old.visible_fraction or track.last_view is None:
            return False
        fractions = self._changes.fractions(old.mask)
        is_level = fractions is not None and max(fractions) < _MAX_CHANGED_FRACTION
        return is_level and self._image_is_unchanged(track.last_view, old)

    def _color_distance(self, one: Entity, other: Entity) -> float:
        return appearance.signature_distance(self._signature(one), self._signature(other))

    def _match_flat_in_place(self, track: Track) -> bool:
        """Match a card whose place still shows its picture, even if it was not detected."""
        old = track.entity
        current = observe_flat(self._height_map, self._uncovered, old)
        if current is None or not appearance.same_appearance(old.picture, current.picture):
            return False
        overlapping = [new for new in self.unmatched if new.is_flat and _overlap(new, old) > 0.5]
        full_detection = next(
            (new for new in overlapping if new.visible_fraction > _FULLY_VISIBLE), None
        )
        was_fully_visible = track.picture_visibility > _FULLY_VISIBLE
        if current.visible_fraction > _FULLY_VISIBLE:
            if full_detection is None and self._color_distance(old, current) > 0.04:
                return False
            if full_detection and was_fully_visible and not _same_place(full_detection, old):
                return False
        self.unmatched = [new for new in self.unmatched if new not in overlapping]
        # An outline that was inferred under a cover is replaced once all of it is seen.
        track.update(full_detection if full_detection and not was_fully_visible else current)
        return True

    def _looks_same(self, track: Track, new: Entity) -> bool:
        if track.last_view is None or track.was_held or track.entity.is_hollow:
            return self._color_distance(track.entity, new) < _MAX_COLOR_DISTANCE
        return self._image_is_unchanged(track.last_view, new)

    def _image_is_unchanged(self, last_view: tuple[Picture, Mask], new: Entity) -> bool:
        (before, mask), current = last_view, self._height_map.rgb
        if before.shape != current.shape:
            return False
        still_visible = masks.intersect(mask, new.mask.in_image(*current.shape[1::-1]))
        return appearance.region_is_unchanged(before, current, still_visible)

    def match_partly_covered(self, track: Track) -> bool:
        """Match an entity with the fragments of it that are visible around an occluder."""
        old, width_px = track.entity, self._height_map.width_px
        if old.is_flat:
            return False
        fragments = [
            new
            for new in self.unmatched
            if not new.is_flat
            and new.top_z_m < old.top_z_m + MIN_HEIGHT_STEP_M
            and (not old.is_hollow or new.top_z_m > old.top_z_m - MIN_HEIGHT_STEP_M)
            and _fraction_within(new, old) > (0.9 if new.visible_fraction == 1 else 0.7)
            and self._color_distance(old, new) < 2 * _MAX_COLOR_DISTANCE
            # A thing that was put on a plate is lower than its rim too, but has arrived.
            and (
                old.visible_fraction == 0
                or (self._fractions(new) or (0, 0))[0] < _WHOLLY_RISEN_FRACTION
                or _is_sliver(new)
            )
        ]
        occluded, empty = self._occlusion(old)
        if not fragments or occluded < 0.05 or empty > _MAX_EMPTY_FRACTION:
            return False
        self.unmatched = [new for new in self.unmatched if new not in fragments]
        pixels = np.concatenate([masks.to_indices(new.mask, width_px) for new in fragments])
        mask = masks.from_indices(pixels, width_px)
        track.entity = replace(
            old, mask=mask, pixel=masks.inner_pixel(mask), visible_fraction=max(1 - occluded, 0.05)
        )
        return True

    def _occlusion(self, entity: Entity) -> tuple[float, float]:
        """The fractions of an entity's points that are behind something, and that are now empty."""
        height_map = self._height_map
        points = entity.points_m if len(entity.points_m) else entity.center_m[None]
        height, width = height_map.depth_m.shape
        columns, rows = np.round(height_map.camera.project(points)).astype(int).T
        pixels = rows.clip(0, height - 1), columns.clip(0, width - 1)
        rises_m = height_map.height_m[pixels] - (points[:, 2] - height_map.table_z_m)
        tolerance_m = max(MIN_HEIGHT_STEP_M, height_map.min_raised_m)
        occluded = (rises_m > tolerance_m) | height_map.occluders[pixels]
        return float(occluded.mean()), float(((rises_m < -tolerance_m) & ~occluded).mean())

    def _move_cost(self, track: Track, new: Entity, levels_m: list[float]) -> float:
        """The cost of matching a moved track with a detection that rests at one of ``levels_m``."""
        old, size_cost = track.entity, _size_cost(track, new)
        if size_cost == np.inf:
            return np.inf
        height_error_m = min(abs(new.top_z_m - level - old.height_m) for level in levels_m)
        color_cost = self._color_distance(old, new) / _MAX_COLOR_DISTANCE
        max_color_cost, max_error_m = (1.3, 0.02) if track.was_held else (0.7, 0.01)
        if color_cost > max_color_cost or height_error_m > max_error_m:
            return np.inf
        # What the pick has uncovered is not the thing that was picked, however alike they are.
        if (
            track.was_held
            and (self._fractions(new) or (0, 0))[1] > 0.5
            and _overlap(old, new) > 0.5
        ):
            return np.inf
        # Nor is a thing that already lay there, unnoticed, while this one lay elsewhere.
        if track.was_held and track.last_view and not self.has_arrived(new):
            before, old_mask = track.last_view
            is_elsewhere = not masks.shared_pixels(old_mask, new.mask)
            if is_elsewhere and self._image_is_unchanged((before, new.mask), new):
                return np.inf
        # Reject a detection in the track's own place, which `match_in_place` has already refused.
        was_in_view = not track.was_held and not track.misses and old.visible_fraction > 0.9
        if was_in_view and _same_place_and_top(old, new):
            return np.inf
        return 0.3 * size_cost + color_cost + 30 * height_error_m + 0.3 * _distance_m(old, new)


def _size_cost(track: Track, new: Entity) -> float:
    """The difference in footprint size, relative to its tolerance. Infinite if it is too large."""
    sizes = zip(sorted(track.entity.size_m[:2]), sorted(new.size_m[:2]), strict=True)
    cost = max(float(abs(before - current) / (0.006 + 0.1 * before)) for before, current in sizes)
    # Allow more for a held object, which may now be in a container or was covered when picked.
    return cost if cost <= (2.5 if track.was_held else 1) else np.inf


def _is_sliver(entity: Entity) -> bool:
    """Whether an entity is so slight that noise may have cut it off another."""
    return bool(entity.size_m[:2].min() < _MAX_SLIVER_M or entity.visible_fraction < 0.3)


def _distance_m(one: Entity, other: Entity) -> float:
    return math.dist(one.center_m[:2], other.center_m[:2])


def _same_place(one: Entity, other: Entity) -> bool:
    return (
        _distance_m(one, other) < _SAME_PLACE_M
        and one.outline.hausdorff_distance(other.outline) < 1.6 * _SAME_PLACE_M
    )


def _same_place_and_top(one: Entity, other: Entity) -> bool:
    return abs(one.top_z_m - other.top_z_m) < MIN_HEIGHT_STEP_M and _same_place(one, other)


def _fraction_within(inner: Entity, outer: Entity) -> float:
    """The fraction of one footprint that lies within another."""
    if _distance_m(inner, outer) > max(inner.size_m[:2]) + max(outer.size_m[:2]):
        return 0.0
    around = outer.outline.buffer(_SAME_PLACE_M)
    return float(inner.outline.intersection(around).area / inner.outline.area)


def _overlap(one: Entity, other: Entity) -> float:
    return max(_fraction_within(one, other), _fraction_within(other, one))


def _shows_more(new: Entity, old: Entity) -> bool:
    """Whether the opaque part of a new picture is much larger, as when a cover has been lifted."""
    return bool(new.picture[..., 3].mean() > 1.3 * old.picture[..., 3].mean())
