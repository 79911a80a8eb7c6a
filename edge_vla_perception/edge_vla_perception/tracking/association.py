"""Data association: matches the detections in a frame with the entities seen before."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from edge_vla_common.types.scene import Entity, Mask, Picture
from edge_vla_perception.imaging import masks
from edge_vla_perception.measurement.entities import observe_flat
from edge_vla_perception.measurement.height_map import HeightMap
from edge_vla_perception.tracking import appearance

MIN_HEIGHT_STEP_M = 0.006
"""Tops whose heights differ by less than this are at the same level."""
_SAME_PLACE_M = 0.005
_MAX_COLOR_DISTANCE = 0.3  # The largest distance between two colour signatures of one object.
_MAX_INFERRED_TOP_ERROR_M = 0.015  # The allowed height error of an object measured while covered.
_FULLY_VISIBLE = 0.97  # Less than 1, since a fully visible card still loses its edge pixels.
_MAX_EMPTY_FRACTION = 0.15  # An entity is gone if more of its points are now in empty space.


@dataclass(eq=False)
class Track:
    """What the tracker remembers about one entity.

    Attributes:
        entity: As it was last reported.
        picture_visibility: Its visible fraction when its picture was taken.
        last_full_view: The last camera image that showed all of it, and its mask there.
        was_held: Whether the gripper has held it since it was last seen.
        misses: Updates since its place was found empty. If not 0, the entity is not reported.
    """

    entity: Entity
    picture_visibility: float
    last_full_view: tuple[Picture, Mask] | None = None
    was_held: bool = False
    misses: int = 0

    def update(self, detection: Entity, *, renew_picture: bool = False) -> None:
        """Copy a detection's geometry. The picture is a cache key, so it is rarely replaced."""
        was_partial = self.picture_visibility <= 0.995
        is_clearer = detection.visible_fraction > min(self.picture_visibility + 0.05, 0.995)
        if renew_picture or (was_partial and is_clearer):
            self.entity = replace(detection, id=self.entity.id)
            self.picture_visibility = detection.visible_fraction
        else:
            self.entity = replace(detection, id=self.entity.id, picture=self.entity.picture)


class Association:
    """Matches tracks with one frame's detections.

    Each ``match`` method updates the tracks that it matches, and removes their detections from
    ``unmatched``.
    """

    def __init__(self, height_map: HeightMap, detections: Iterable[Entity]) -> None:
        self.unmatched = list(detections)
        self._height_map = height_map
        self._uncovered = height_map.uncovered(self.unmatched)
        self._signature = cache(lambda entity: appearance.color_signature(entity.picture))

    def match_in_place(self, track: Track) -> bool:
        """Match an entity that has not moved, although something may cover a part of it now."""
        if track.entity.is_flat:
            return self._match_flat_in_place(track)
        old = track.entity
        for new in self.unmatched:
            if not new.is_flat and _same_place_and_top(new, old) and self._looks_same(track, new):
                return self._assign(track, new, renew_picture=_shows_more(new, old))
        return not track.was_held and self._match_partly_covered(track)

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
        self, lost: list[Track], hidden: list[Track], known: list[Entity]
    ) -> list[Track]:
        """Match lost tracks anywhere by size and appearance, lowest cost first, and return them.

        Entities that were held are preferred, and those that may merely be ``hidden`` come last.
        A moved entity may rest on the table, or on or in one of the ``known`` entities.
        """
        if not lost or not self.unmatched:
            return []
        flat = [track for track in lost if track.entity.is_flat]
        raised = [track for track in lost if not track.entity.is_flat]
        index = appearance.PictureIndex([track.entity.picture for track in flat])
        pairs = []
        for new in self.unmatched:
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
        matched = []
        for _, track, new in sorted(pairs, key=lambda pair: pair[0]):
            if track not in matched and new in self.unmatched:
                self._assign(track, new, renew_picture=not track.was_held)
                matched.append(track)
        return matched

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
        if track.last_full_view is None or track.was_held or track.entity.is_hollow:
            return self._color_distance(track.entity, new) < _MAX_COLOR_DISTANCE
        (before, mask), current = track.last_full_view, self._height_map.rgb
        if before.shape != current.shape:
            return False
        still_visible = masks.intersect(mask, new.mask.in_image(*current.shape[1::-1]))
        return appearance.region_is_unchanged(before, current, still_visible)

    def _match_partly_covered(self, track: Track) -> bool:
        """Match an entity with the fragments of it that are visible around an occluder."""
        old, width_px = track.entity, self._height_map.width_px
        fragments = [
            new
            for new in self.unmatched
            if not new.is_flat
            and new.top_z_m < old.top_z_m + MIN_HEIGHT_STEP_M
            and (not old.is_hollow or new.top_z_m > old.top_z_m - MIN_HEIGHT_STEP_M)
            and _fraction_within(new, old) > (0.9 if new.visible_fraction == 1 else 0.7)
            and self._color_distance(old, new) < 2 * _MAX_COLOR_DISTANCE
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
