"""Fits collision solids to each entity that one box, cylinder or upright wall describes badly.

The solids reach down to the entity's bottom, and cover each part of its footprint that the camera
did not see to be empty.
"""

from dataclasses import replace

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from edge_vla_common.geometry.transforms import (
    FloatArray,
    invert,
    transform_from_rpy,
    transform_points,
)
from edge_vla_common.scene_analysis.shapes import ball_bottom_z_m
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_common.types.solid import Shape, Solid
from edge_vla_control.model import shapes
from edge_vla_control.model.container_walls import fit_shell
from edge_vla_control.model.height_fields import tops_z_m

_MIN_POINTS = 60  # Fewer points do not describe a shape.
_MIN_VISIBLE_FRACTION = 0.9  # Below this, a hidden part may be as tall as the entity.
_MIN_DISH_RADIUS_M, _MIN_DISH_DEPTH_M = 0.04, 0.005
_UNDERSIDE_ERROR_M = 0.004
_MAX_BOXES = 6
_MIN_SAVING = 0.05  # A box is split only if that frees this fraction of the first box's volume.
_PLAIN_FILL = 0.78  # An entity keeps its bounding solid if its boxes fill this fraction of it.
_MIN_BOX_POINTS = 4
_MIN_SIDE_M = 0.004
_PADDING_M = 0.001  # Points are samples, so the surface reaches a little past them.
_FEATURE_LINK_M = 0.035  # Points this close together belong to one handle or set of dividers.
_DIVIDER_REACH_M = 0.005  # Points this close to a line belong to one divider.
_MIN_FEATURE_POINTS = 6  # Fewer points count as noise.
_HEADINGS_RAD = np.radians(np.arange(0.0, 90.0, 7.5))  # Relative to the entity's own heading.


def with_fitted_solids(scene: Scene) -> Scene:
    """The scene with ``collision_solids`` for each entity that needs them and has none.

    A plate becomes hollow, since things are lowered below its rim.
    """
    fitted: dict[int, Entity] = {}
    for entity in sorted(scene.entities, key=lambda each: not (each.is_hollow or _is_dished(each))):
        if _can_fit(entity):
            if entity.is_hollow or _is_dished(entity):
                entity = replace(entity, is_hollow=True)
                solids = _container(entity, scene)
            else:
                entity = _resting_on(fitted.get(entity.support_id), entity)
                solids = _body(entity, scene)
            local_solids = shapes.transformed(solids, invert(entity.entity_to_base))
            entity = replace(entity, collision_solids=local_solids)
        fitted[entity.id] = entity
    return replace(scene, entities=tuple(fitted[each.id] for each in scene.entities))


def _can_fit(entity: Entity) -> bool:
    is_upright = abs(entity.rotation[2, 2]) > 0.999
    is_measured = len(entity.points_m) >= _MIN_POINTS and entity.outline.area > 0
    return is_upright and is_measured and not (entity.is_flat or entity.collision_solids)


def _is_dished(entity: Entity) -> bool:
    """Whether a wide entity's edge is higher than its middle all round."""
    half_width_m, points_m = entity.size_m[:2].min() / 2, entity.points_m
    if half_width_m < _MIN_DISH_RADIUS_M or not _can_fit(entity) or shapes.is_irregular(entity):
        return False
    insets = shapes.depths_m(entity.footprint_m, points_m[:, :2]) / half_width_m
    edge_m, middle_m = points_m[insets < 0.15, 2], points_m[insets > 0.35, 2]
    if min(len(edge_m), len(middle_m)) < _MIN_FEATURE_POINTS:
        return False
    return bool(np.percentile(edge_m, 25) > np.median(middle_m) + _MIN_DISH_DEPTH_M)


def _resting_on(support: Entity | None, entity: Entity) -> Entity:
    """The entity without the part of its box that is under a sloping floor or under a ball."""
    if support is None or support.is_flat:
        return entity
    lowest_z_m = ball_bottom_z_m(entity) or -np.inf
    # The lowest point of a rounded or a flat underside is no lower than the floor near its middle.
    middle = entity.outline.buffer(-entity.size_m[:2].min() / 3)
    if support.is_hollow and support.collision_solids and middle:
        floor_z_m = float(tops_z_m(support, shapes.cells_m(middle, _MIN_SIDE_M)).min())
        lowest_z_m = max(lowest_z_m, floor_z_m)
    lowest_z_m -= _UNDERSIDE_ERROR_M
    is_within_box = entity.bottom_z_m < lowest_z_m < entity.center_m[2]
    return entity.spanning(lowest_z_m, entity.top_z_m) if is_within_box else entity


def _container(entity: Entity, scene: Scene) -> list[Solid]:
    """Walls, a floor, and boxes around a handle or dividers. Empty for a plain bin."""
    shell = fit_shell(entity)
    features, points_m = [], shell.other_points_m
    for each in scene.entities:  # A mask may include a little of the contents' sides.
        if each.support_id == entity.id:
            points_m = points_m[~shapely.contains_xy(each.outline.buffer(0.008), *points_m.T[:2])]
    while not shell.is_round and (found := _divider(points_m, entity)):
        features.append(found[0])
        points_m = points_m[~found[1]]
    if len(points_m) >= _MIN_FEATURE_POINTS:
        tree = KDTree(points_m[:, :2])
        links = tree.sparse_distance_matrix(tree, _FEATURE_LINK_M)
        count, labels = connected_components(links, directed=False)
        for group_m in (points_m[labels == label] for label in range(count)):
            if len(group_m) >= _MIN_FEATURE_POINTS:
                features += _boxes_under(group_m, entity)
    return [] if shell.is_plain and not features else [*shell.solids, *features]


def _divider(points_m: FloatArray, tray: Entity) -> tuple[Solid, NDArray[np.bool_]] | None:
    """The wall along a tray's side that holds the most points, if any, and a mask of those."""
    local_m = transform_points(invert(tray.entity_to_base), points_m)
    is_in_line = np.abs(local_m.T[:2, :, None] - local_m.T[:2, None]) < _DIVIDER_REACH_M
    counts = is_in_line.sum(axis=2)
    if counts.max(initial=0) < _MIN_BOX_POINTS:
        return None
    across, index = np.unravel_index(counts.argmax(), counts.shape)
    line_m, along = local_m[is_in_line[across, index]], 1 - across
    if np.ptp(line_m[:, along]) < tray.size_m[along] / 4:
        return None
    low_m, high_m = line_m.min(axis=0), line_m.max(axis=0)
    # A thin wall has few points, so it probably goes on past the last one.
    low_m[along], high_m[along] = low_m[along] - _FEATURE_LINK_M, high_m[along] + _FEATURE_LINK_M
    low_m[across], high_m[across] = low_m[across] - _PADDING_M, high_m[across] + _PADDING_M
    low_m[2] = -np.inf
    low_m, high_m = np.clip([low_m, high_m], -tray.size_m / 2, tray.size_m / 2)
    pose = tray.entity_to_base @ transform_from_rpy((low_m + high_m) / 2, (0, 0, 0))
    wall = Solid(Shape.BOX, np.maximum(high_m - low_m, _MIN_SIDE_M), pose)
    return wall, is_in_line[across, index]


def _body(entity: Entity, scene: Scene) -> list[Solid]:
    """Boxes around a solid entity, or none if its bounding solid is nearly as tight."""
    points_m, outline = entity.points_m, entity.outline
    spacing_m = shapes.point_spacing_m(entity)
    cells_m = shapes.cells_m(outline, spacing_m)
    gaps_m, nearest = KDTree(points_m[:, :2]).query(cells_m, k=3)
    is_seen = gaps_m[:, 0] < spacing_m
    is_top = is_seen & (points_m[nearest, 2].max(axis=1) > entity.top_z_m - _MIN_SIDE_M)
    if is_top.mean() > _PLAIN_FILL and not shapes.is_irregular(entity):
        return []  # A box or a can, which is too common to search.
    heights_m = np.where(is_seen, points_m[nearest[:, 0], 2], points_m[nearest, 2].max(axis=1))
    if entity.visible_fraction < _MIN_VISIBLE_FRACTION:
        heights_m[~is_seen] = entity.top_z_m
    else:
        is_occupied = is_seen.copy()
        is_occupied[~is_seen] = _is_hidden(cells_m[~is_seen], entity, scene)
        cells_m, heights_m = cells_m[is_occupied], heights_m[is_occupied]
    bounds = shapes.bounding_solid(entity)
    plain_m3 = _PLAIN_FILL * bounds.size_m.prod() * (np.pi / 4) ** (bounds.shape is Shape.CYLINDER)
    boxes = _boxes_under(np.vstack([points_m, np.column_stack([cells_m, heights_m])]), entity)
    padding_m = np.array([2, 2, 0]) * _PADDING_M
    return boxes if sum((box.size_m - padding_m).prod() for box in boxes) < plain_m3 else []


def _is_hidden(cells_m: FloatArray, entity: Entity, scene: Scene) -> NDArray[np.bool_]:
    """Whether the camera sees a raised entity, and not the bare surface, at each x and y."""
    points_m = np.column_stack([cells_m, np.full(len(cells_m), entity.bottom_z_m)])
    pixels = np.round(scene.view_of(entity).camera.project(points_m)).astype(int)
    is_hidden = np.zeros(len(cells_m), dtype=bool)
    for each in scene.entities:
        if each.view == entity.view and not each.is_flat:
            local = (pixels - each.mask.origin)[:, ::-1]
            is_within = ((local >= 0) & (local < each.mask.inside.shape)).all(axis=1)
            is_hidden[is_within] |= each.mask.inside[tuple(local[is_within].T)]
    return is_hidden


def _boxes_under(points_m: FloatArray, entity: Entity) -> list[Solid]:
    """Upright boxes from the entity's bottom up to some points, by greedy splitting.

    Each step makes the cut that frees the most volume.
    """
    yaws_rad = entity.yaw_rad + _HEADINGS_RAD
    axes = shapes.heading(np.concatenate([yaws_rad, yaws_rad + np.pi / 2]))
    heights_m = np.maximum(np.minimum(points_m[:, 2], entity.top_z_m) - entity.bottom_z_m, 0.001)
    # A row holds a point's position along each heading, then across each, and then its height.
    rows_m = np.column_stack([points_m[:, :2] @ axes, heights_m])
    least_saving_m3 = _MIN_SAVING * _volumes_m3(rows_m.min(axis=0), rows_m.max(axis=0)).min()
    parts = [(rows_m, *_best_cut(rows_m))]
    while len(parts) < _MAX_BOXES:
        parts.sort(key=lambda part: part[1])
        if parts[-1][1] < least_saving_m3:
            break
        parts += [(half_m, *_best_cut(half_m)) for half_m in parts.pop()[2]]
    boxes = []
    for part_m, _, _ in parts:
        low_m, high_m = part_m.min(axis=0), part_m.max(axis=0)
        best = int(_volumes_m3(low_m, high_m).argmin())
        pair = [best, best + len(yaws_rad)]
        center_m = (*axes[:, pair] @ (low_m + high_m)[pair] / 2, entity.bottom_z_m + high_m[-1] / 2)
        sides_m = np.maximum((high_m - low_m)[pair], _MIN_SIDE_M) + 2 * _PADDING_M
        pose = transform_from_rpy(center_m, (0, 0, yaws_rad[best]))
        boxes.append(Solid(Shape.BOX, np.array([*sides_m, high_m[-1]]), pose))
    return boxes


def _volumes_m3(low_m: FloatArray, high_m: FloatArray) -> FloatArray:
    """The volume of the box at each heading, from the lowest and highest value of each column."""
    along_m, across_m = np.split(np.maximum((high_m - low_m)[..., :-1], _MIN_SIDE_M), 2, axis=-1)
    return np.asarray(along_m * across_m * high_m[..., -1:])


def _best_cut(rows_m: FloatArray) -> tuple[float, list[FloatArray]]:
    """The most volume that a cut across the points' smallest box frees, and the two halves."""
    volumes_m3 = _volumes_m3(rows_m.min(axis=0), rows_m.max(axis=0))
    best = int(volumes_m3.argmin())
    cuts = np.arange(_MIN_BOX_POINTS, len(rows_m) - _MIN_BOX_POINTS, 1 + len(rows_m) // 100)
    saving_m3, halves_m = 0.0, []
    for column in (best, best + len(volumes_m3)) if len(cuts) else ():
        ordered_m = rows_m[rows_m[:, column].argsort()]
        # Bound the slices between the cuts first, and then everything before and after each cut.
        lows_m, highs_m = (f.reduceat(ordered_m, [0, *cuts]) for f in (np.minimum, np.maximum))
        before_m3, after_m3 = (
            _volumes_m3(
                np.minimum.accumulate(lows_m[way]), np.maximum.accumulate(highs_m[way])
            ).min(axis=1)[:-1]
            for way in (np.s_[:], np.s_[::-1])
        )
        savings_m3 = volumes_m3[best] - before_m3 - after_m3[::-1]
        if savings_m3.max() > saving_m3:
            cut = cuts[savings_m3.argmax()]
            saving_m3, halves_m = float(savings_m3.max()), [ordered_m[:cut], ordered_m[cut:]]
    return saving_m3, halves_m
