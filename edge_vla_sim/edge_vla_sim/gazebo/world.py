"""Build the SDF world that lasts for a whole simulation: physics, room, table, lights, cameras."""

import itertools
import math
import xml.etree.ElementTree as ET
from dataclasses import dataclass
from typing import Any

import numpy as np

from edge_vla_common.geometry.transforms import Transform, make_transform, transform_from_rpy
from edge_vla_sim.assets.art.appearance import Color
from edge_vla_sim.assets.art.textures import wood_texture
from edge_vla_sim.gazebo import sdf, topics
from edge_vla_sim.gazebo.sdf import element, plugin
from edge_vla_sim.worlds import cell
from edge_vla_sim.worlds.body import Size
from edge_vla_sim.worlds.world_setup import Lighting

CAMERA_MODEL = "camera"
TABLE_MODEL = "table"
PHYSICS_STEP_S = 0.002

_TABLE_HEIGHT_M = 0.75
_TABLE_FRICTION = 0.8
_POSE_RATE_HZ = 30  # How often the judge receives the true poses.
_COARSE_WIDTH_PX = 160  # The low-resolution depth image in which obstacles are detected.
_SIDE_CAMERA_POSE = transform_from_rpy((1.5, -0.5, 0.82), (0.0, 0.47, 2.69))
_SIDE_CAMERA_SIZE_PX = (960, 720)
# A Gazebo camera looks along x with z up, whereas an optical frame looks along z with y down.
_SENSOR_TO_OPTICAL = make_transform([[0, -1, 0], [0, 0, -1], [1, 0, 0]], (0, 0, 0))


@dataclass(frozen=True)
class WorldOptions:
    """The settings that cannot change once the simulator has started."""

    real_time_factor: float = 1.0
    camera_size_px: tuple[int, int] = cell.CAMERA_SIZE_PX
    video: bool = False
    gui: bool = False


@dataclass(frozen=True)
class Light:
    """A directional light."""

    name: str
    direction: tuple[float, float, float]
    intensity: float


def lights(lighting: Lighting) -> list[Light]:
    """A key light, and three fill lights that replace Gazebo's ambient light, which is fixed."""

    def light(name: str, azimuth_deg: float, elevation_deg: float, weight: float) -> Light:
        azimuth, elevation = np.radians([azimuth_deg, elevation_deg])
        horizontal = math.cos(elevation)
        direction = (
            -horizontal * math.cos(azimuth),
            -horizontal * math.sin(azimuth),
            -math.sin(elevation),
        )
        return Light(name, direction, weight * lighting.intensity)

    fills = [light(f"fill{azimuth}", azimuth, 30, 0.42) for azimuth in (20, 140, 260)]
    return [light("key", lighting.azimuth_deg, lighting.elevation_deg, 0.6), *fills]


def camera_model_pose(optical_to_base: Transform) -> Transform:
    """Convert the pose of a camera's optical frame to the pose of its Gazebo model."""
    return optical_to_base @ _SENSOR_TO_OPTICAL


def world_sdf(options: WorldOptions) -> str:
    """The world as an SDF document. The robot and the scene are spawned into it later."""
    physics = element(
        "physics",
        "physics",
        kind="dart",
        max_step_size=PHYSICS_STEP_S,
        real_time_factor=options.real_time_factor,
        # The default solver lets a grasped object creep out of the fingers.
        dart={"solver": {"solver_type": "pgs"}},
    )
    world = element(
        "world",
        topics.WORLD.rpartition("/")[2],
        physics,
        plugin("Physics"),
        plugin("UserCommands"),
        plugin("SceneBroadcaster", dynamic_pose_hertz=_POSE_RATE_HZ),
        plugin("Contact"),
        plugin("Sensors", render_engine="ogre2"),
        *map(_light, lights(Lighting())),
        _room(),
        table_model(cell.TABLE_AREA_M),
        _rgbd_camera(options.camera_size_px),
        scene={"ambient": (0, 0, 0, 1), "background": (0.8, 0.82, 0.85, 1), "grid": False},
    )
    if options.video:
        world.append(_side_camera())
    return sdf.document(world)


def _light(light: Light) -> ET.Element:
    return element(
        "light",
        light.name,
        kind="directional",
        direction=light.direction,
        intensity=light.intensity,
        cast_shadows=light.name == "key",
        diffuse=(1, 1, 1, 1),
        specular=(1, 1, 1, 1),
        visualize=False,
    )


def table_model(area_m: tuple[float, float, float, float]) -> ET.Element:
    """The table, from its least x and y to its greatest. Only its top can collide."""
    link, (x0, y0, x1, y1) = element("link", "table"), area_m
    x, y, length, width, floor = (x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0, -_TABLE_HEIGHT_M
    steel = (0.2, 0.21, 0.23)
    slab = sdf.box_shape((x, y, -0.025), (length, width, 0.05))
    link.append(element("visual", "edge", **slab, material=sdf.color_material((0.6, 0.45, 0.3))))
    _add_box(link, (x, y, -0.05), (length - 0.01, width - 0.01, 0.1), steel, solid=True)
    for dx, dy in itertools.product((-0.45, 0.45), repeat=2):
        leg = (x + dx * length, y + dy * width, floor / 2 - 0.03)
        _add_box(link, leg, (0.06, 0.06, -floor - 0.06), steel)
    wood = sdf.textured_plane(wood_texture(), (width, length))
    on_top = (x, y, 0.0001, 0, 0, math.pi / 2)
    link.append(element("visual", "wood", pose=on_top, **wood, cast_shadows=False))
    return element("model", TABLE_MODEL, link, static=True)


def _room() -> ET.Element:
    """The floor and two walls. Only the floor can collide."""
    link, floor = element("link", "room"), -_TABLE_HEIGHT_M
    _add_box(link, (0, 0, floor - 0.05), (8, 8, 0.1), (0.55, 0.57, 0.6), solid=True)
    for at_x, at_y, dx, dy in ((-1.3, 0, 0.1, 8), (0, 1.7, 8, 0.1)):  # Walls and skirting boards.
        _add_box(link, (at_x, at_y, floor + 1.5), (dx, dy, 3), (0.96, 0.96, 0.95))
        _add_box(link, (at_x, at_y, floor + 0.05), (dx + 0.03, dy + 0.03, 0.1), (0.3, 0.4, 0.5))
    return element("model", "room", link, static=True)


def _add_box(link: ET.Element, at: Size, size: Size, color: Color, solid: bool = False) -> None:
    name, shape = f"part{len(link)}", sdf.box_shape(at, size)
    material = sdf.color_material(color)
    link.append(element("visual", name, **shape, material=material, cast_shadows=False))
    if solid:
        surface = sdf.friction_surface(_TABLE_FRICTION)
        link.append(element("collision", f"solid_{name}", **shape, surface=surface))


def _rgbd_camera(size_px: tuple[int, int]) -> ET.Element:
    camera = _triggered_camera(cell.CAMERA_FIELD_OF_VIEW_RAD, size_px, topics.SENSOR)
    camera["optical_frame_id"] = cell.CAMERA_FRAME
    sensor = element("sensor", "rgbd", kind="rgbd_camera", topic=topics.SENSOR, camera=camera)
    # Add a small depth-only camera with the same view, cheap enough to render while the arm moves.
    size_px = _COARSE_WIDTH_PX, round(_COARSE_WIDTH_PX * size_px[1] / size_px[0])
    camera = _triggered_camera(cell.CAMERA_FIELD_OF_VIEW_RAD, size_px, topics.COARSE_SENSOR)
    camera["optical_frame_id"], topic = cell.CAMERA_FRAME, f"{topics.COARSE_SENSOR}/image"
    coarse = element("sensor", "coarse", kind="depth_camera", topic=topic, camera=camera)
    link, pose = element("link", "body", sensor, coarse), camera_model_pose(cell.LOOKING_DOWN)
    return element("model", CAMERA_MODEL, link, pose=pose, static=True)


def _side_camera() -> ET.Element:
    camera = _triggered_camera(0.95, _SIDE_CAMERA_SIZE_PX, topics.SIDE_CAMERA)
    # On a CPU, multisampling costs several times more than rendering large and scaling down.
    camera["image"]["anti_aliasing"] = 0
    topic = f"{topics.SIDE_CAMERA}/image"
    link = element(
        "link", "body", element("sensor", "side", kind="camera", topic=topic, camera=camera)
    )
    return element("model", "side_camera", link, pose=_SIDE_CAMERA_POSE, static=True)


def _triggered_camera(fov_rad: float, size_px: tuple[int, int], topic: str) -> dict[str, Any]:
    """The ``<camera>`` of a sensor that renders a frame only on request."""
    return {
        "horizontal_fov": fov_rad,
        "image": {"width": size_px[0], "height": size_px[1], "format": "R8G8B8"},
        "clip": {"near": 0.2, "far": 6.0},
        "triggered": True,
        "trigger_topic": f"{topic}/trigger",
    }
