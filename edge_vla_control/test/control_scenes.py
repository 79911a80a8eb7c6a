"""Scenes as perception would report them, made from exact shapes."""

from dataclasses import replace

import numpy as np
from shapely.geometry import MultiPoint, Point

from edge_vla_common.geometry.transforms import transform_from_rpy, yaw_rotation
from edge_vla_common.types.camera import Camera, Intrinsics
from edge_vla_common.types.grasp import GraspRequest
from edge_vla_common.types.plan import Relation, Step, Task
from edge_vla_common.types.scene import CameraView, Entity, EntityKind, Mask, Scene, SupportSurface

CAMERA = Camera(
    Intrinsics(640, 480, 662.0, 662.0, 320.0, 240.0),
    transform_from_rpy((0.5, 0.0, 1.0), (np.pi, 0.0, np.pi / 2)),
)
WALL_M = 0.006


def thing(entity_id, at, size=(0.05, 0.07, 0.06), shape="box", yaw=0.0, on=None):
    """``shape`` is box, cylinder, sphere, bin or card."""
    size = np.array(size, dtype=float)
    bottom = 0.0 if on is None else WALL_M if on.kind is EntityKind.CONTAINER else on.top_z_m
    if shape in ("cylinder", "sphere"):
        outline = np.array(Point(0, 0).buffer(size[0] / 2, 6).exterior.coords)[:0:-1]
    else:
        outline = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)]) * size[:2] / 2
    grid = np.stack(np.meshgrid(*(np.linspace(-s / 2, s / 2, 31) for s in size[:2])), -1)
    grid = grid.reshape(-1, 2)
    radii = np.linalg.norm(grid, axis=1)
    heights = np.full(len(grid), size[2])
    if shape == "sphere":
        heights = size[2] / 2 + np.sqrt(np.maximum((size[0] / 2) ** 2 - radii**2, 0))
    if shape == "bin":
        heights[(np.abs(grid) < size[:2] / 2 - WALL_M).all(axis=1)] = WALL_M
    seen = radii <= size[0] / 2 if shape in ("cylinder", "sphere") else slice(None)
    turn = transform_from_rpy((0, 0, 0), (0, 0, yaw))[:2, :2].T
    kinds = {"bin": EntityKind.CONTAINER, "card": EntityKind.CARD}
    points_m = np.column_stack([grid @ turn + at, bottom + heights])[seen]
    foot_m = [*(outline[0] @ turn + at), bottom]
    return Entity(
        id=entity_id,
        is_hollow=kinds.get(shape, EntityKind.OBJECT) is EntityKind.CONTAINER,
        center_m=np.array([*at, bottom + size[2] / 2]),
        rotation=yaw_rotation(yaw),
        size_m=size,
        footprint_m=outline @ turn + at,
        points_m=np.vstack([points_m, foot_m]) if shape in ("box", "cylinder") else points_m,
        pixel=(0, 0),
        mask=Mask((0, 0), np.ones((1, 1), bool)),
        picture=np.zeros((1, 1, 4), np.uint8),
        support_id=on.id if on else 0,
    )


def arc(entity_id, center, radius_m=0.1, span_deg=110, yaw=0.0):
    """A banana: a 36 mm tube that lies on the table, bent round a centre, in 600 noisy points."""
    random, tube_m = np.random.default_rng(0), 0.018
    angles = np.radians(span_deg) * random.uniform(-0.5, 0.5, 600)
    across_m = random.uniform(-tube_m, tube_m, 600)
    local_m = (radius_m + across_m)[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    local_m += random.normal(0, 0.0005, local_m.shape)
    turn = yaw_rotation(yaw)[:2, :2].T
    flat_m, low_m, high_m = local_m @ turn + center, local_m.min(axis=0), local_m.max(axis=0)
    box = thing(
        entity_id, (low_m + high_m) / 2 @ turn + center, (*(high_m - low_m), 2 * tube_m), yaw=yaw
    )
    return replace(
        box,
        footprint_m=np.array(MultiPoint(flat_m).convex_hull.exterior.coords)[:0:-1],
        points_m=np.column_stack([flat_m, tube_m + np.sqrt(tube_m**2 - across_m**2)]),
    )


def on_surface(entity, surface):
    lifted = entity.moved(transform_from_rpy((0, 0, surface.z_m), (0, 0, 0)))
    return replace(lifted, surface=surface.name)


def grasp_request(scene, entity, gripper, **fields):
    return GraspRequest(
        scene=scene,
        entity=entity,
        name="it",
        gripper=gripper,
        fingertip_clearance_m=0.004,
        **fields,
    )


def card(entity_id, at, yaw=0.0):
    return thing(entity_id, at, (0.11, 0.11, 0.001), "card", yaw)


def scene_of(*entities, stamp_s=1.0, surfaces=()):
    return Scene(
        stamp_s=stamp_s,
        frame_id="base_link",
        views=(CameraView(camera=CAMERA),),
        surfaces=(SupportSurface(z_m=0.0), *surfaces),
        entities=entities,
    )


def step_of(object_id=1, relation=Relation.ON, target_id=2, task=Task.PLACE):
    target = {"relation": relation, "target_id": target_id, "target_px": (1, 1)}
    return Step(
        task=task,
        object_id=object_id,
        object_px=(0, 0),
        object_name="box",
        **({**target, "target_name": "target"} if task is Task.PLACE else {}),
    )


def box_and_card():
    return scene_of(thing(1, (0.45, -0.2)), card(2, (0.55, 0.25)))


def scanned(entity_id, at, height_of, is_hollow=False, half_side_m=0.15):
    """What an overhead camera measures of a shape: 900 noisy points of ``height_of(x, y)``."""
    random = np.random.default_rng(entity_id)
    local_m = random.uniform(-half_side_m, half_side_m, (90_000, 2))
    points_m = np.column_stack([local_m + at, height_of(*local_m.T)])
    points_m = points_m[points_m[:, 2] > 0]
    low_m, high_m = points_m.min(axis=0), points_m.max(axis=0)
    box = thing(entity_id, (low_m + high_m)[:2] / 2, (*(high_m - low_m)[:2], high_m[2]))
    outline = MultiPoint(points_m[:, :2]).convex_hull.simplify(0.0002)
    return replace(
        box,
        is_hollow=is_hollow,
        footprint_m=np.array(outline.exterior.coords)[:0:-1],
        points_m=points_m[:900] + random.normal(0, 0.0005, points_m[:900].shape),
    )


def bowl_m(x, y):
    """160 mm wide and 55 mm high, with a flat floor of 70 mm."""
    radii = np.hypot(x, y)
    return np.interp(radii, (0.035, 0.06, 0.077), (0.004, 0.022, 0.055)) * (radii < 0.08)


def mug_m(x, y, radius=0.045, height=0.08):
    """With a 4 mm wall, and a handle towards +x."""
    radii = np.hypot(x, y)
    handle = (np.abs(y) < 0.006) & (x > 0) & (x < radius + 0.028)
    cup = np.where(radii < radius - 0.004, 0.005, height)
    return np.where(radii < radius, cup, handle * (height - 0.012))


def tray_m(x, y):
    """200 by 260 mm, in four compartments."""
    is_floor = (np.abs(np.abs(x) - 0.049) < 0.046) & (np.abs(np.abs(y) - 0.064) < 0.061)
    return np.where(is_floor, 0.005, 0.04) * (np.abs(x) < 0.1) * (np.abs(y) < 0.13)


def rod_m(x, y, radius=0.009, start=-0.06, end=0.06, axis_z=None):
    """A cylinder that lies along x."""
    tops = (axis_z or radius) + np.sqrt(np.maximum(radius**2 - y**2, 0))
    return tops * (np.abs(y) < radius) * (x > start) * (x < end)


def screwdriver_m(x, y):
    """210 mm long, with its handle towards -x."""
    return np.maximum(rod_m(x, y, 0.016, -0.105, 0), rod_m(x, y, 0.004, 0, 0.105, axis_z=0.012))
