"""Lasting ids: matching what is seen now with what was seen before."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from edge_vla_common.geometry.stacking import without_what_it_hid
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.scene import NO_ENTITY, Entity, Mask, Picture
from edge_vla_perception.segmentation import cards, regions
from edge_vla_perception.segmentation.height_map import Surface
from edge_vla_perception.segmentation.regions import Flags
from edge_vla_perception.tracking import pictures
from edge_vla_perception.tracking.numbering import Numbering, Tops
from edge_vla_perception.tracking.support import MIN_LAYER_M, with_supports

_SAME_PLACE_M = 0.005
_MAX_COLOR_GAP = 0.3
_MISSED_LOOKS = 10
_BETTER_VIEW = 0.05
_GUESSED_TOP_M = 0.015


@dataclass(eq=False)
class _Track:
    """One thing's last sighting.

    Attributes:
        entity: As last reported.
        picture_fraction: How much of it was in view when its picture was taken.
        sighting: The image in which it was last seen whole, and its mask there.
        handled: The gripper has held it since it was last seen.
        missed: Looks since its place was found empty. It is not reported, but may turn up again.
    """

    entity: Entity
    picture_fraction: float
    sighting: tuple[Picture, Mask] | None = None
    handled: bool = False
    missed: int = 0


class Tracker:
    """Gives ids to detections, and remembers what is out of sight."""

    def __init__(self, first_ids: Tops | None = None) -> None:
        self._tracks: list[_Track] = []
        self._numbering = Numbering(first_ids or {})

    def drop_parts_of_the_arm(self, spheres_m: FloatArray) -> None:
        """Forget what lies mostly within these spheres, given as rows of x, y, z and radius."""

        def is_arm(points_m: FloatArray) -> bool:
            distances_m = np.linalg.norm(points_m[:, None] - spheres_m[:, :3], axis=2)
            within = (distances_m < spheres_m[:, 3] + _SAME_PLACE_M).any(axis=1)
            return bool(2 * within.sum() > len(points_m))

        self._tracks = [track for track in self._tracks if not is_arm(track.entity.points_m)]

    def note_held(self, entity_id: int) -> None:
        for track in self._tracks:
            track.handled |= track.entity.id == entity_id

    def update(
        self, surface: Surface, free: Flags, detections: list[Entity], held_id: int
    ) -> tuple[Entity, ...]:
        """The entities on the table. ``free`` is where a card could be seen."""
        self.note_held(held_id)
        left = list(detections)
        seen: list[_Track] = []
        for track in self._tracks:
            if track.missed or track.entity.id == held_id:
                continue
            is_card = track.entity.is_flat
            if (
                _card_stayed(track, left, surface, free)
                if is_card
                else _stayed(track, left, surface) or _partly_seen(track, left, surface)
            ):
                seen.append(track)

        carriers = {track.entity.support_id for track in self._tracks}
        for track in self._tracks:
            is_missing = track not in seen and not track.missed and not track.handled
            if is_missing and track.entity.id in carriers and _came_to_light(track, left):
                seen.append(track)
        for track in self._tracks:
            if track.entity.id == held_id:
                track.entity = without_what_it_hid(track.entity, left)
        unseen = [track for track in self._tracks if track not in seen]
        present = [track for track in unseen if not track.missed and not track.handled]
        hidden = [track for track in present if _is_hidden(track.entity, surface, free, left)]
        movers = [track for track in unseen if track.entity.id != held_id]
        seen += _match_moved(movers, hidden, left, surface.table_z_m, self._tracks)

        for track in unseen:
            if track in seen:
                continue
            released = track.handled and not track.missed and _under_arm(track.entity, surface)
            if track in hidden or track.entity.id == held_id or released:
                track.entity = replace(track.entity, mask=regions.NO_MASK, visible_fraction=0.0)
                track.missed = 0
            else:
                track.missed += 1
        for track in seen:
            track.handled, track.missed = False, 0
        self._tracks = [track for track in self._tracks if track.missed <= _MISSED_LOOKS]
        new = sorted(left, key=lambda each: each.pixel)
        for entity, number in zip(new, self._numbering.ids_for(new), strict=True):
            self._tracks.append(_Track(replace(entity, id=number), entity.visible_fraction))

        reported = [track for track in self._tracks if not track.missed]
        for track in reported:
            if track.entity.visible_fraction == 1:
                track.sighting = surface.rgb, track.entity.mask
        on_table = [track for track in reported if track.entity.id != held_id and not track.handled]
        settled = with_supports([track.entity for track in on_table], surface.table_z_m)
        for track, entity in zip(on_table, settled, strict=True):
            track.entity = entity
        ids = {track.entity.id for track in on_table}
        for track in reported:
            if track not in on_table or track.entity.support_id not in ids:
                track.entity = replace(track.entity, support_id=NO_ENTITY)
        return tuple(track.entity for track in reported)


def _adopt(track: _Track, seen: Entity, *, new_look: bool = False) -> None:
    better = seen.visible_fraction > min(track.picture_fraction + _BETTER_VIEW, 0.995)
    if new_look or (better and track.picture_fraction <= 0.995):
        track.entity = replace(seen, id=track.entity.id)
        track.picture_fraction = seen.visible_fraction
    else:
        track.entity = replace(seen, id=track.entity.id, picture=track.entity.picture)


def _distance_m(one: Entity, other: Entity) -> float:
    return math.hypot(one.center_m[0] - other.center_m[0], one.center_m[1] - other.center_m[1])


def _same_place(one: Entity, other: Entity) -> bool:
    return (
        _distance_m(one, other) < _SAME_PLACE_M
        and one.outline.hausdorff_distance(other.outline) < 1.6 * _SAME_PLACE_M
    )


def _share_within(inner: Entity, outer: Entity) -> float:
    if _distance_m(inner, outer) > max(inner.size_m[:2]) + max(outer.size_m[:2]):
        return 0.0
    around = outer.outline.buffer(_SAME_PLACE_M)
    return float(inner.outline.intersection(around).area / inner.outline.area)


def _card_stayed(track: _Track, left: list[Entity], surface: Surface, free: Flags) -> bool:
    """Whether its place still shows its picture, even if too little is in view to detect it."""
    old = track.entity
    now = cards.look_at_card(surface, free, old)
    if now.visible_fraction == 0 or not pictures.same_look(old.picture, now.picture):
        return False
    here = [
        each
        for each in left
        if each.is_flat and max(_share_within(each, old), _share_within(old, each)) > 0.5
    ]
    whole = next((each for each in here if each.visible_fraction > 0.97), None)
    if now.visible_fraction > 0.97:
        if whole is None and pictures.color_gap(old.picture, now.picture) > 0.04:
            return False
        if whole and not _same_place(whole, old) and track.picture_fraction > 0.97:
            return False
    for each in here:
        left.remove(each)
    # An outline that was guessed under a cover gives way to one that is seen.
    _adopt(track, whole if whole and track.picture_fraction <= 0.97 else now)
    return True


def _stayed(track: _Track, left: list[Entity], surface: Surface) -> bool:
    old = track.entity
    for each in left:
        if (
            not each.is_flat
            and abs(each.top_z_m - old.top_z_m) < MIN_LAYER_M
            and _same_place(each, old)
            and _looks_unchanged(track, each, surface)
        ):
            left.remove(each)
            _adopt(track, each, new_look=_is_uncovered(old, each))
            return True
    return False


def _came_to_light(track: _Track, left: list[Entity]) -> bool:
    """Under a cover its shape was partly guessed, so what shows there now need only be like it."""
    old = track.entity
    for each in left:
        if (
            each.is_solid
            and old.is_solid
            and abs(each.top_z_m - old.top_z_m) < _GUESSED_TOP_M
            and max(_share_within(each, old), _share_within(old, each)) > 0.7
            and pictures.color_gap(old.picture, each.picture) < 2 * _MAX_COLOR_GAP
        ):
            left.remove(each)
            _adopt(track, each, new_look=_is_uncovered(old, each))
            return True
    return False


def _is_uncovered(old: Entity, now: Entity) -> bool:
    return bool(now.picture[..., 3].mean() > 1.3 * old.picture[..., 3].mean())


def _looks_unchanged(track: _Track, now: Entity, surface: Surface) -> bool:
    old = track.entity
    if track.sighting is None or track.handled or old.is_hollow:
        return pictures.color_gap(old.picture, now.picture) < _MAX_COLOR_GAP
    image, mask = track.sighting
    if image.shape != surface.rgb.shape:
        return False
    # What covers it now is no part of its look.
    in_view = now.mask.in_image(*surface.rgb.shape[1::-1])[regions.window(mask)]
    shared = replace(mask, inside=mask.inside & in_view)
    return pictures.shows_again(image, shared, surface.rgb)


def _partly_seen(track: _Track, left: list[Entity], surface: Surface) -> bool:
    """Whether something covers a part of it, and the rest is where it was."""
    old = track.entity
    if track.handled:
        return False
    parts = [
        each
        for each in left
        if not each.is_flat
        and each.top_z_m < old.top_z_m + MIN_LAYER_M
        and (not old.is_hollow or each.top_z_m > old.top_z_m - MIN_LAYER_M)
        and _share_within(each, old) > (0.9 if each.visible_fraction == 1 else 0.7)
        and pictures.color_gap(old.picture, each.picture) < 2 * _MAX_COLOR_GAP
    ]
    covered, empty = _view_of_top(old, surface)
    if not parts or covered < 0.05 or empty > 0.15:
        return False
    for each in parts:
        left.remove(each)
    pixels = [regions.indices_of(each.mask, surface.width_px) for each in parts]
    mask = regions.mask_of(np.concatenate(pixels), surface.width_px)
    track.entity = replace(
        old, mask=mask, pixel=regions.inner_pixel(mask), visible_fraction=max(1 - covered, 0.05)
    )
    return True


def _view_of_top(entity: Entity, surface: Surface) -> tuple[float, float]:
    """The shares of its remembered points that are behind something, and that are seen through."""
    points = entity.points_m if len(entity.points_m) else entity.center_m[None]
    height, width = surface.depth_m.shape
    columns, rows = np.round(surface.camera.project(points)).astype(int).T
    place = rows.clip(0, height - 1), columns.clip(0, width - 1)
    rises = surface.height_m[place] - (points[:, 2] - surface.table_z_m)
    tolerance_m = max(MIN_LAYER_M, surface.raised_m)
    covered = (rises > tolerance_m) | surface.blocked[place]
    return float(covered.mean()), float(((rises < -tolerance_m) & ~covered).mean())


def _under_arm(entity: Entity, surface: Surface) -> bool:
    place = surface.mask_at(entity.footprint_m, entity.top_z_m - surface.table_z_m)
    blocked = regions.values_in(surface.blocked, place)
    return bool(len(blocked) and blocked.mean() > 0.5)


def _is_hidden(entity: Entity, surface: Surface, free: Flags, unexplained: list[Entity]) -> bool:
    if entity.is_flat:
        return cards.look_at_card(surface, free, entity).visible_fraction == 0
    covered, empty = _view_of_top(entity, surface)
    if covered < 0.5 or empty > 0.15:
        return False
    # What stands in its place and shows itself down to its base is not standing on it.
    for each in unexplained:
        if not each.is_flat and _share_within(entity, each) > 0.9:
            low = each.points_m[each.points_m[:, 2] < entity.top_z_m - MIN_LAYER_M]
            wider = each.outline.area > 1.5 * entity.outline.area
            if wider and len(low) > 0.03 * len(each.points_m):
                return False
    return True


def _match_moved(
    tracks: list[_Track],
    hidden: list[_Track],
    left: list[Entity],
    table_z_m: float,
    everything: list[_Track],
) -> list[_Track]:
    """Match by size and look, cheapest first. What the gripper held has the first claim."""
    lost_cards = [track for track in tracks if track.entity.is_flat]
    lost_things = [track for track in tracks if not track.entity.is_flat]
    colors_of = cache(lambda entity: pictures.color_summary(entity.picture))
    gallery = pictures.Gallery([track.entity.picture for track in lost_cards] if left else [])
    offers = []
    for each in left if tracks else ():
        costs: list[tuple[float | None, _Track]]
        if each.is_flat:
            alike = [lost_cards[index] for index in sorted(gallery.find(each.picture))]
            costs = [(_cost_of_slide(track, each), track) for track in alike]
        else:
            under = [
                other.entity
                for other in everything
                if not other.missed
                and _distance_m(each, other.entity) < max(other.entity.size_m[:2])
            ]
            rests_z_m = [table_z_m, *(z for one in under for z in (one.top_z_m, one.bottom_z_m))]
            costs = [
                (_cost_of_move(track, each, rests_z_m, colors_of), track) for track in lost_things
            ]
        offers += [
            (cost - 2 * track.handled + (track in hidden), track, each)
            for cost, track in costs
            if cost is not None
        ]
    matched = []
    for _, track, each in sorted(offers, key=lambda offer: offer[0]):
        if track not in matched and each in left:
            left.remove(each)
            matched.append(track)
            _adopt(track, each, new_look=not track.handled)
    return matched


def _size_gap(track: _Track, now: Entity) -> float | None:
    """How far their sizes differ, or None if by too much for one thing."""
    sizes = zip(sorted(track.entity.size_m[:2]), sorted(now.size_m[:2]), strict=True)
    gap = max(float(abs(old - new) / (0.006 + 0.1 * old)) for old, new in sizes)
    # What is in a container, or was first seen partly covered, shows less than all of itself.
    return gap if gap <= (2.5 if track.handled else 1) else None


def _cost_of_slide(track: _Track, card: Entity) -> float | None:
    return None if _size_gap(track, card) is None else _distance_m(track.entity, card)


def _cost_of_move(
    track: _Track, now: Entity, rests_z_m: list[float], colors_of: Callable[[Entity], FloatArray]
) -> float | None:
    old, size_gap = track.entity, _size_gap(track, now)
    if size_gap is None:
        return None
    height_gap_m = min(abs(now.top_z_m - rest - old.size_m[2]) for rest in rests_z_m)
    color_gap = pictures.summary_gap(colors_of(old), colors_of(now)) / _MAX_COLOR_GAP
    if color_gap > (1.3 if track.handled else 0.7) or height_gap_m > 0.01 + 0.01 * track.handled:
        return None
    # In the very same place, it has already failed the closer comparison of its look.
    if not track.handled and not track.missed and _same_place(old, now):
        on_same_level = abs(now.top_z_m - old.top_z_m) < MIN_LAYER_M
        if on_same_level and old.visible_fraction > 0.9:
            return None
    return 0.3 * size_gap + color_gap + 30 * float(height_gap_m) + 0.3 * _distance_m(old, now)
