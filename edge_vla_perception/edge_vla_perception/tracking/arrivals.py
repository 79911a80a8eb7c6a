"""Mends the detection of a released object that the segmenter has split, or merged with another."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edge_vla_common.scene_analysis.flush_cubes import row_length
from edge_vla_common.types.scene import Entity, Mask
from edge_vla_perception.imaging import masks
from edge_vla_perception.measurement.entities import measure_mask
from edge_vla_perception.measurement.height_map import HeightMap
from edge_vla_perception.tracking.changes import DepthChanges

_MIN_PIXELS = 30
_MIN_SIZE_FRACTION = 0.1  # Of the object's footprint. A smaller patch that has risen is noise.
_MIN_OWN_FRACTION = 0.7  # A detection that has risen this much is the object, and needs no cut.
_MIN_WHOLE_LENGTH = 0.75  # Of the object's. A shorter detection may be only a part of it.
_MAX_JOINT_PX = 4
_MIN_KNOWN_FRACTION = 0.6  # The rest of a merged detection must mostly be things seen before.


def with_arrival_whole(
    detections: Sequence[Entity], released: Entity, height_map: HeightMap, changes: DepthChanges
) -> list[Entity]:
    """The detections, with those that have newly arrived joined if they make up the object."""
    parts = [
        each
        for each in detections
        if each.is_solid
        and each.size_m[:2].max() < _MIN_WHOLE_LENGTH * released.size_m.max()
        and (changes.fractions(each.mask) or (0, 0))[0] > _MIN_OWN_FRACTION
    ]
    if len(parts) < 2 or row_length(released) > 1:
        return list(detections)
    size = height_map.depth_m.shape[::-1]
    inside = np.any([each.mask.in_image(*size) for each in parts], axis=0)
    is_connected = len(list(masks.components(masks.dilate(inside, _MAX_JOINT_PX // 2)))) == 1
    whole = measure_mask(height_map, masks.cropped(inside)) if is_connected else None
    length_m = released.size_m.max()
    if whole is None or abs(whole.size_m[:2].max() - length_m) > (1 - _MIN_WHOLE_LENGTH) * length_m:
        return list(detections)
    return [*(each for each in detections if each not in parts), _in_place_of(whole, parts[0])]


def with_arrival_apart(
    detections: Sequence[Entity],
    released: Entity,
    known: Sequence[Entity],
    height_map: HeightMap,
    changes: DepthChanges,
) -> list[Entity]:
    """The detections, with the part that has risen cut out of the one that holds most of it."""
    min_pixels = max(
        _MIN_PIXELS, _MIN_SIZE_FRACTION * released.outline.area / height_map.pixel_m**2
    )
    arrivals = []
    for detection in (each for each in detections if not each.is_flat):
        risen = changes.risen(detection.mask)
        count = int(masks.opening(risen.inside).sum())
        if count >= min_pixels:
            arrivals.append((count, risen, detection))
    own = [
        each
        for *_, each in arrivals
        if (changes.fractions(each.mask) or (1, 0))[0] > _MIN_OWN_FRACTION
    ]
    arrivals = [each for each in arrivals if each[2] not in own]
    # A knife's blade may be found alone, while its handle is merged with a plate of that colour.
    length_m = _MIN_WHOLE_LENGTH * released.size_m.max()
    if not arrivals or len(own) > 1 or any(each.size_m.max() > length_m for each in own):
        return list(detections)
    _, risen, merged = max(arrivals, key=lambda each: each[0])
    whole, _ = masks.with_margin(merged.mask, 1, height_map.depth_m.shape)  # The window of `risen`.
    inside = whole & masks.erode(masks.dilate(masks.opening(risen.inside), 3), 2)  # Fills holes.
    thing, rest = Mask(risen.origin, inside), Mask(risen.origin, whole & ~masks.dilate(inside))
    known_count = sum(masks.shared_pixels(rest, each.mask) for each in known)
    if known_count <= _MIN_KNOWN_FRACTION * rest.inside.sum():
        return list(detections)
    for part in own:
        size = height_map.depth_m.shape[::-1]
        cut, found = thing.in_image(*size), part.mask.in_image(*size)
        if not (masks.dilate(found, _MAX_JOINT_PX) & cut).any():
            return list(detections)
        thing = masks.cropped(cut | found)
    parts = [measure_mask(height_map, each) for each in (thing, rest)]
    apart = [
        _in_place_of(each, merged)
        for each in parts
        if each and each.top_z_m > merged.bottom_z_m and not each.is_flat
    ]
    if len(apart) < len(parts):
        return list(detections)
    return [*(each for each in detections if each not in (merged, *own)), *apart]


def _in_place_of(entity: Entity, detection: Entity) -> Entity:
    """A newly measured entity, on the surface and in the view of a detection that it replaces."""
    entity = entity.spanning(detection.bottom_z_m, entity.top_z_m)
    return replace(entity, view=detection.view, surface=detection.surface)
