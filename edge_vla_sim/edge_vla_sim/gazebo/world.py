"""The world that stays for a simulator's whole life: physics, room, table, lights and cameras."""

import math
import xml.etree.ElementTree as ET
from dataclasses import dataclass
from typing import Any

import numpy as np

from edge_vla_common.geometry.transforms import Transform, make_transform, transform_from_rpy
from edge_vla_sim.assets.art.textures import wood_texture
from edge_vla_sim.gazebo import topics
from edge_vla_sim.gazebo.sdf import document, element, paint, plugin, pose, printed
from edge_vla_sim.worlds import cell
from edge_vla_sim.worlds.scene import Color
from edge_vla_sim.worlds.world_setup import Lighting

CAMERA_MODEL = "camera"
ROOM_MODEL = "room"
STEP_S = 0.002

_TABLE_CENTER_M = (0.42, 0.0)
_TABLE_SIZE_M = (1.4, 1.3)
_TABLE_HEIGHT_M = 0.75
_TABLE_FRICTION = 0.8
_POSE_RATE_HZ = 30
_SIDE_VIEW = transform_from_rpy((1.5, -0.5, 0.82), (0.0, 0.47, 2.69))
_SIDE_VIEW_PX = (960, 720)
# A Gazebo camera looks along x with z up.
_SENSOR_TO_OPTICAL = make_transform([[0, -1, 0], [0, 0, -1], [1, 0, 0]], (0, 0, 0))


@dataclass(frozen=True, kw_only=True)
class WorldOptions:
    """What is fixed when the simulator starts."""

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
    casts_shadows: bool


def lights(lighting: Lighting) -> list[Light]:
    """A key light and three fills. They stand in for ambient light, which cannot be changed."""

    def light(name: str, azimuth_deg: float, elevation_deg: float, share: float) -> Light:
        azimuth, elevation = np.radians([azimuth_deg, elevation_deg])
        level = math.cos(elevation)
        direction = (-level * math.cos(azimuth), -level * math.sin(azimuth), -math.sin(elevation))
        return Light(name, direction, share * lighting.intensity, name == "key")

    fills = [light(f"fill{azimuth}", azimuth, 30, 0.42) for azimuth in (20, 140, 260)]
    return [light("key", lighting.azimuth_deg, lighting.elevation_deg, 0.6), *fills]


def camera_model_pose(optical_to_base: Transform) -> Transform:
    return optical_to_base @ _SENSOR_TO_OPTICAL


def world_sdf(options: WorldOptions) -> str:
    physics = element(
        "physics",
        "physics",
        max_step_size=STEP_S,
        real_time_factor=options.real_time_factor,
        # The default solver lets a gripped object creep out of the fingers.
        dart={"solver": {"solver_type": "pgs"}},
    )
    physics.set("type", "dart")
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
        _rgbd_camera(options.camera_size_px),
        scene={"ambient": (0, 0, 0, 1), "background": (0.8, 0.82, 0.85, 1), "grid": False},
    )
    if options.video:
        world.append(_side_camera())
    return document(world)


def _light(light: Light) -> ET.Element:
    made = element(
        "light",
        light.name,
        direction=light.direction,
        intensity=light.intensity,
        cast_shadows=light.casts_shadows,
        diffuse=(1, 1, 1, 1),
        specular=(1, 1, 1, 1),
        visualize=False,
    )
    made.set("type", "directional")
    return made


def _room() -> ET.Element:
    link = element("link", "room")

    def block(at: tuple[float, ...], size: tuple[float, ...], color: Color, solid: bool) -> None:
        shape: dict[str, Any] = {"pose": (*at, 0, 0, 0), "geometry": {"box": {"size": size}}}
        name = f"part{len(link)}"
        link.append(element("visual", name, **shape, material=paint(color), cast_shadows=False))
        if solid:
            surface = {"friction": {"ode": {"mu": _TABLE_FRICTION, "mu2": _TABLE_FRICTION}}}
            link.append(element("collision", f"solid_{name}", **shape, surface=surface))

    (x, y), (length, width), floor = _TABLE_CENTER_M, _TABLE_SIZE_M, -_TABLE_HEIGHT_M
    shape = {"pose": (x, y, -0.025, 0, 0, 0), "geometry": {"box": {"size": (length, width, 0.05)}}}
    link.append(element("visual", "edge", **shape, material=paint((0.6, 0.45, 0.3))))
    block((x, y, -0.05), (length - 0.01, width - 0.01, 0.1), (0.2, 0.21, 0.23), solid=True)
    for dx in (-0.45, 0.45):
        for dy in (-0.45, 0.45):
            leg = (x + dx * length, y + dy * width, floor / 2 - 0.03)
            block(leg, (0.06, 0.06, -floor - 0.06), (0.2, 0.21, 0.23), solid=False)
    block((0, 0, floor - 0.05), (8, 8, 0.1), (0.55, 0.57, 0.6), solid=True)
    for at, size in (((-1.3, 0), (0.1, 8)), ((0, 1.7), (8, 0.1))):
        block((*at, floor + 1.5), (*size, 3), (0.96, 0.96, 0.95), solid=False)
        block((*at, floor + 0.05), (size[0] + 0.03, size[1] + 0.03, 0.1), (0.3, 0.4, 0.5), False)
    link.append(
        element(
            "visual",
            "wood",
            pose=(x, y, 0.0001, 0, 0, math.pi / 2),
            geometry={"plane": {"normal": (0, 0, 1), "size": (width, length)}},
            material=printed(wood_texture()),
            cast_shadows=False,
        )
    )
    return element("model", ROOM_MODEL, link, static=True)


def _rgbd_camera(size_px: tuple[int, int]) -> ET.Element:
    lens = _lens(cell.CAMERA_FIELD_OF_VIEW_RAD, size_px, topics.SENSOR)
    lens["optical_frame_id"] = cell.CAMERA_FRAME
    sensor = element("sensor", "rgbd", topic=topics.SENSOR, camera=lens)
    sensor.set("type", "rgbd_camera")
    where = pose(camera_model_pose(cell.LOOKING_DOWN))
    return element("model", CAMERA_MODEL, where, element("link", "body", sensor), static=True)


def _side_camera() -> ET.Element:
    lens = _lens(0.95, _SIDE_VIEW_PX, topics.SIDE_CAMERA)
    # On a CPU, multisampling costs several times more than rendering large and scaling down.
    lens["image"]["anti_aliasing"] = 0
    sensor = element("sensor", "side", topic=f"{topics.SIDE_CAMERA}/image", camera=lens)
    sensor.set("type", "camera")
    link = element("link", "body", sensor)
    return element("model", "side_camera", pose(_SIDE_VIEW), link, static=True)


def _lens(field_of_view_rad: float, size_px: tuple[int, int], topic: str) -> dict[str, Any]:
    return {
        "horizontal_fov": field_of_view_rad,
        "image": {"width": size_px[0], "height": size_px[1], "format": "R8G8B8"},
        "clip": {"near": 0.2, "far": 6.0},
        "triggered": True,
        "trigger_topic": f"{topic}/trigger",
    }
