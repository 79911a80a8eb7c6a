"""Merges the pieces of a container, which depth shows as separate walls and a floor."""

from functools import reduce
from itertools import combinations

import numpy as np
import shapely
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from edge_vla_perception.imaging import masks
from edge_vla_perception.imaging.polygons import hull_geometry, points_along, width_of
from edge_vla_perception.measurement.raised_region import RaisedRegion

_MAX_FLOOR_THICKNESS_M = 0.012
_MIN_FLOOR_FRACTION = 0.3  # A floor covers at least this fraction of the container's footprint.
_MAX_WALL_THICKNESS_M = 0.014
_NARROW_GAP_M, _WIDE_GAP_M = 0.02, 0.05  # Gaps in a wall that the first and second pass bridge.
_SAME_HEIGHT_M = 0.006
_SIDE_MARGIN_M = 0.003  # How far an object's side may lie outside its upper part's outline.


def merge_walls(regions: list[RaisedRegion]) -> list[RaisedRegion]:
    """Merge thin walls of one height and colour into rings, since depth holes break walls up."""
    walls = [region for region in regions if _is_thin(region)]
    regions = _close_rings(regions, walls, _NARROW_GAP_M)
    # Noise can erase a long piece of wall, so try wider gaps for the walls that are still open.
    open_walls = [wall for wall in walls if wall in regions and wall.rim is None]
    return _close_rings(regions, open_walls, _WIDE_GAP_M)


def _close_rings(
    regions: list[RaisedRegion], walls: list[RaisedRegion], max_gap_m: float
) -> list[RaisedRegion]:
    if len(walls) < 2:
        return regions
    adjacency = np.zeros((len(walls),) * 2, dtype=bool)
    for (row, one), (column, other) in combinations(enumerate(walls), 2):
        adjacency[row, column] = (
            abs(one.top_m - other.top_m) < _SAME_HEIGHT_M
            and one.outline.distance(other.outline) < max_gap_m
            and one.has_color_of(other)
        )
    count, groups = connected_components(adjacency, directed=False)
    for group in range(count):
        pieces = [walls[index] for index in np.flatnonzero(groups == group)]
        ring = reduce(RaisedRegion.merged, pieces)
        if ring.rim is not None:
            regions = [ring, *(region for region in regions if region not in pieces)]
    return regions


def _is_thin(region: RaisedRegion) -> bool:
    top = region.subset(region.all_points_m[:, 2] > region.top_m - _SAME_HEIGHT_M)
    thickness_m = masks.thickness_px(top.mask.inside) * region.height_map.pixel_m
    return region.sphere is None and thickness_m < _MAX_WALL_THICKNESS_M


def split_tall_contents(region: RaisedRegion) -> list[RaisedRegion]:
    """Separate a container from tall contents that prevent its rim from being detected.

    A tall object hides a piece of the wall, and is merged with the wall if their colours match.
    """
    if region.is_complete or region.rim is not None:
        return [region]
    points_m = region.all_points_m
    wall_points_m = shapely.get_coordinates(points_along(region.outline, 32))
    nearby = cKDTree(points_m[:, :2]).query_ball_point(wall_points_m, _MAX_WALL_THICKNESS_M)
    rim_m = np.median([points_m[each, 2].max(initial=0) for each in nearby])
    is_high = points_m[:, 2] > rim_m + _SAME_HEIGHT_M
    if not is_high.any():
        return [region]
    height_map, high_mask = region.height_map, region.subset(is_high).mask
    is_above_floor = points_m[:, 2] > points_m[:, 2].min() + _SAME_HEIGHT_M
    contents, is_container = [], np.ones(len(points_m), dtype=bool)
    for top in masks.components(
        high_mask.inside, (_MAX_WALL_THICKNESS_M / height_map.pixel_m) ** 2
    ):
        footprint = hull_geometry(
            masks.values_in(height_map.points_m[high_mask.window], top)[:, :2]
        )
        if width_of(footprint) > _MAX_WALL_THICKNESS_M:
            is_under = shapely.contains_xy(footprint.buffer(_SIDE_MARGIN_M), *points_m[:, :2].T)
            if (is_thing := is_under & is_above_floor & is_container).any():
                contents.append(region.subset(is_thing))
                is_container &= ~is_thing
    if not contents or is_container.mean() < 0.5:
        return [region]
    container = region.subset(is_container)
    rim = container.rim
    are_inside = rim is not None and all(rim.contains(each.outline.centroid) for each in contents)
    return [container, *contents] if are_inside else [region]


def merge_halves(regions: list[RaisedRegion]) -> list[RaisedRegion]:
    """Merge the outside of a cup's near wall with the inside of its far wall, in oblique views."""
    for one, other in combinations([region for region in regions if not region.is_complete], 2):
        same_height = abs(one.top_m - other.top_m) < 0.15 * one.top_m
        if same_height and one.outline.distance(other.outline) < 0.4 * one.top_m:
            cup = one.merged(other)
            if cup.rim is not None:
                return merge_halves([cup, *(each for each in regions if each not in (one, other))])
    return regions


def merge_interiors(regions: list[RaisedRegion]) -> list[RaisedRegion]:
    """Merge floors and inner walls into their containers. The contents stay separate."""
    for container in [region for region in regions if region.rim is not None]:
        if container not in regions:
            continue
        padded_outline = container.outline.buffer(0.004 + 5 * container.height_map.noise_m)
        parts = [container] + [
            region
            for region in regions
            if region is not container
            and region.outline.intersection(padded_outline).area > 0.7 * region.outline.area
            and any(test(region, container) for test in (_is_floor, _is_inner_wall, _is_cavity))
        ]
        regions = [region for region in regions if region not in parts]
        regions.append(reduce(RaisedRegion.merged, parts))
    return regions


def _is_inner_wall(region: RaisedRegion, container: RaisedRegion) -> bool:
    is_wide = region.outline.area > 0.5 * container.outline.area
    reaches_rim = abs(region.top_m - container.top_m) < 0.1 * container.top_m
    sticks_out = not is_wide and region.top_m > 1.1 * container.top_m + _SAME_HEIGHT_M
    # One row of pixels along a wall is level, and so can pass for a complete top.
    is_whole = region.is_complete and width_of(region.outline) > 2.5 * region.height_map.pixel_m
    is_fragment = not is_whole and not sticks_out and region.has_color_of(container)
    return (is_wide and reaches_rim) or is_fragment


def _is_cavity(region: RaisedRegion, container: RaisedRegion) -> bool:
    """Whether a region is the dark bottom of a deep cup, judged by its edge joining the wall."""
    is_mostly_floor = (
        region.outline.area > _MIN_FLOOR_FRACTION * container.outline.area
        and np.median(region.all_points_m[:, 2]) < _MAX_FLOOR_THICKNESS_M
    )
    if region.top_m >= container.top_m or (region.rim is None and not is_mostly_floor):
        return False
    edge_m = region.all_points_m[region.all_points_m[:, 2] > region.top_m - _SAME_HEIGHT_M]
    gaps_m = cKDTree(container.all_points_m).query(edge_m)[0]
    return bool(np.median(gaps_m) < _MAX_WALL_THICKNESS_M)


def _is_floor(region: RaisedRegion, container: RaisedRegion) -> bool:
    """Whether a region is a floor: at least two of wide, low, and the container's colour."""
    is_wide = bool(region.outline.area > _MIN_FLOOR_FRACTION * container.outline.area)
    is_low = region.top_m < min(_MAX_FLOOR_THICKNESS_M, 0.6 * container.top_m)
    return is_wide + is_low + region.has_color_of(container) >= 2
