"""A small ray caster: tables with cards and solids whose true geometry is known."""

from dataclasses import dataclass, field
from functools import cache

import cv2
import numpy as np

from edge_vla_common.geometry.transforms import transform_from_rpy
from edge_vla_common.types.camera import Camera, Intrinsics
from edge_vla_common.types.frames import PosedFrame, Workspace
from edge_vla_common.types.motion import ArmState
from edge_vla_common.types.scene import MAIN_CAMERA, SupportSurface
from edge_vla_perception.cameras.frame import make_frame
from edge_vla_perception.cameras.lens import Lens

LENS = Lens(Intrinsics(640, 480, 662.0, 662.0, 319.5, 239.5))
OVERHEAD = transform_from_rpy((0.5, 0, 1), np.radians((180, 0, 90)))
RED, GREEN, BLUE = (200, 30, 30), (40, 170, 60), (30, 60, 200)
WHITE, GREY, WOOD = (235, 235, 235), (90, 90, 95), (170, 125, 80)


def pitched(degrees, position=(0.5, 0, 1)):
    return transform_from_rpy(position, np.radians((180 + degrees, 0, 90)))


def glyph(text, paper=WHITE, ink=(15, 15, 15)):
    picture = np.full((128, 128, 3), paper, np.uint8)
    cv2.putText(picture, text, (34, 94), cv2.FONT_HERSHEY_SIMPLEX, 3, ink, 7, cv2.LINE_AA)
    return picture


def photograph(seed):
    blots = np.random.default_rng(seed).integers(0, 256, (6, 6, 3), np.uint8)
    return cv2.resize(blots, (128, 128), interpolation=cv2.INTER_CUBIC)


@dataclass
class Solid:
    at: tuple
    size: tuple = (0.05, 0.05, 0.05)
    look: object = RED
    yaw_deg: float = 0.0
    shape: str = "box"
    bottom: float = 0.0
    to_base: np.ndarray = field(init=False)

    def __post_init__(self):
        center = (*self.at, self.bottom + self.size[2] / 2)
        self.to_base = transform_from_rpy(center, (0, 0, np.radians(self.yaw_deg)))

    def hit(self, origins, rays):
        """The distance along each ray to the surface, in ray lengths; infinite for a miss."""
        half = np.array(self.size) / 2
        start = (origins - self.to_base[:3, 3]) @ self.to_base[:3, :3] / half
        step = rays @ self.to_base[:3, :3] / half + 1e-12
        start, step = np.broadcast_arrays(start, step)
        rounded = {"box": 0, "cylinder": 2, "sphere": 3}[self.shape]
        ends = (-1 - start) / step, (1 - start) / step
        near, far = np.minimum(*ends).max(axis=1), np.maximum(*ends).min(axis=1)
        if rounded:
            p, d = start[:, :rounded], step[:, :rounded]
            a, b, c = (d * d).sum(1), (p * d).sum(1), (p * p).sum(1) - 1
            root = np.sqrt(np.maximum(b * b - a * c, 0))
            near, far = np.maximum(near, (-b - root) / a), np.minimum(far, (-b + root) / a)
        return np.where((near < far) & (near > 0), near, np.inf)

    def colors(self, points):
        local = (points - self.to_base[:3, 3]) @ self.to_base[:3, :3] / self.size + 0.5
        shade = np.where(local[:, 2:] > 0.999, 1.0, 0.75 + 0.2 * local[:, 2:])
        if isinstance(self.look, tuple):
            return shade * self.look
        rows, columns = (local[:, :2] * self.look.shape[:2]).astype(int).clip(0, 127).T
        return shade * self.look[rows, columns]


def card(at, look, yaw_deg=0.0, size=(0.11, 0.11)):
    return Solid(at, (*size, 0.001), look, yaw_deg)


def open_bin(at, side=0.18, height=0.05, look=GREY, wall=0.005):
    (x, y), reach = at, (side - wall) / 2
    return [
        Solid(at, (side, side, wall), look),
        *(Solid((x + step, y), (wall, side, height), look) for step in (-reach, reach)),
        *(Solid((x, y + step), (side, wall, height), look) for step in (-reach, reach)),
    ]


def ring(at, radius, height, look, bottom=0.0):
    """A round wall, 5 mm thick, made of short straight pieces."""
    return [
        Solid(
            (at[0] + radius * np.cos(angle), at[1] + radius * np.sin(angle)),
            (0.005, 0.009, height),
            look,
            np.degrees(angle),
            bottom=bottom,
        )
        for angle in np.linspace(0, 2 * np.pi, 36, endpoint=False)
    ]


def arm_over(at, bottom=0.15, held_id=0, radius=0.07):
    """A ball that stands for the hand, and the state that reports it."""
    ball = Solid(at, (2 * radius,) * 3, (150, 160, 170), shape="sphere", bottom=bottom)
    state = ArmState(
        moving=False,
        at_home=False,
        holding=bool(held_id),
        held_id=held_id,
        gripper_width_m=0.05,
        tool_to_base=ball.to_base,
        body_spheres_m=np.array([[*ball.to_base[:3, 3], radius]]),
    )
    return ball, state


def _table_colors(kind, x, y):
    if kind == "wood":
        grain = np.sin(420 * x + 4 * np.sin(17 * y) + 3 * np.sin(90 * x)) + np.sin(55 * x + 3 * y)
        return (1 + 0.06 * grain[:, None]) * WOOD
    if kind == "checked":
        odd = (np.floor(x / 0.06) + np.floor(y / 0.06))[:, None] % 2
        return np.where(odd, (70, 110, 160), (190, 180, 150))
    return np.broadcast_to({"dark": (40, 40, 44), "pale": (215, 212, 205)}[kind], (len(x), 3))


def _near(solid, pose, lens, sun):
    """The pixels that a solid or its shadow may cover."""
    signs = np.array([(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)]) / 2
    corners = (signs * solid.size) @ solid.to_base[:3, :3].T + solid.to_base[:3, 3]
    corners = np.vstack([corners, corners - corners[:, 2:] * sun / sun[2]])
    pixels = lens.project((corners - pose[:3, 3]) @ pose[:3, :3])
    low = np.maximum(pixels.min(axis=0) - 1, 0).astype(int)
    high = np.minimum(pixels.max(axis=0) + 2, (lens.width, lens.height)).astype(int)
    return (np.arange(low[1], high[1])[:, None] * lens.width + np.arange(low[0], high[0])).ravel()


@cache
def _bare_table(camera, pose_bytes, table):
    pose, shape = np.frombuffer(pose_bytes).reshape(4, 4), (camera.height, camera.width)
    pixels = np.indices(shape)[::-1].reshape(2, -1).T
    rays = camera.backproject(pixels, np.ones(len(pixels))) @ pose[:3, :3].T
    eye = pose[:3, 3]
    depth = eye[2] / np.maximum(-rays[:, 2], 1e-3)
    x, y = eye[0] + rays[:, 0] * depth, eye[1] + rays[:, 1] * depth
    colors = np.array(_table_colors(table, x, y), dtype=float)
    floor = (np.abs(x - 0.45) > 0.45) | (np.abs(y) > 0.6)
    depth[floor], colors[floor] = depth[floor] * (eye[2] + 0.7) / eye[2], (110, 120, 115)
    return rays, depth, colors.astype(np.float32)


def render(
    solids, pose=OVERHEAD, table="wood", light=1.0, sun=(0.5, 0.4, 1), noise_seed=None, lens=LENS
):
    """A frame of a table 0.9 by 1.2 m over a floor. A seed adds Kinect-like noise and holes."""
    camera, sun = lens.intrinsics, np.array(sun, dtype=float)
    shape = camera.height, camera.width
    eye = pose[:3, 3]
    rays, depth, colors = (each.copy() for each in _bare_table(camera, pose.tobytes(), table))
    nearby = [_near(solid, pose, camera, sun) for solid in solids]
    for solid, near in zip(solids, nearby, strict=True):
        distances = solid.hit(eye, rays[near])
        front = distances < depth[near]
        depth[near[front]] = distances[front]
        colors[near[front]] = solid.colors(eye + rays[near[front]] * distances[front, None])
    shaded = np.zeros(len(depth), dtype=bool)
    for solid, near in zip(solids, nearby, strict=True):
        points = eye + rays[near] * depth[near, None] + 1e-4 * sun
        shaded[near] |= np.isfinite(solid.hit(points, sun))
    colors[shaded] *= 0.6
    rgb = cv2.GaussianBlur((colors * light**0.6).reshape(*shape, 3), (3, 3), 0.5)
    depth = depth.reshape(shape).astype(np.float32)
    if noise_seed is not None:
        random = np.random.default_rng(noise_seed)
        rgb += 1.5 * random.standard_normal(rgb.shape, np.float32)
        steps = cv2.morphologyEx(depth, cv2.MORPH_GRADIENT, np.ones((3, 3))) > 0.02
        depth = np.where(steps & (random.random(shape) < 0.1), cv2.blur(depth, (3, 3)), depth)
        depth = np.round(depth + random.normal(0, 0.0015, shape) * depth**2, 3)
        holes = cv2.dilate((random.random(shape) < 0.001).astype(np.uint8), np.ones((4, 4))) > 0
        depth[holes | (steps & (random.random(shape) < 0.4))] = np.nan
    return make_frame(rgb.clip(0, 255).astype(np.uint8), depth, lens)


def render_posed(solids, pose=OVERHEAD, name=MAIN_CAMERA, arm=None, stamp_s=0.0, **options):
    """The same as a plug-in receives it."""
    frame = render(solids, pose, **options)
    return PosedFrame(
        name=name,
        camera=Camera(frame.intrinsics, pose),
        stamp_s=stamp_s,
        rgb=frame.rgb,
        depth_m=frame.depth_m,
        workspace=Workspace(
            frame_id="base_link",
            surfaces=(SupportSurface(z_m=0.0),),
            x_range_m=(0.18, 0.85),
            y_range_m=(-0.5, 0.5),
            max_object_height_m=0.4,
        ),
        robot_spheres_m=arm and arm.body_spheres_m,
    )


def true_mask(parts, others=(), pose=OVERHEAD):
    """The pixels that show a thing, which is made of some solids, in front of the others."""
    return render([*parts, *others], pose).depth_m < render(others, pose).depth_m
