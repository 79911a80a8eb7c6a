"""Draws synthetic scenes from simple shapes, to check a model with no camera or simulator."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from PIL import Image, ImageDraw

from edge_vla_common.geometry.transforms import Pixel, make_transform
from edge_vla_common.types.camera import Camera, Intrinsics
from edge_vla_common.types.scene import (
    CameraView,
    Entity,
    EntityKind,
    Mask,
    Picture,
    Scene,
    SupportSurface,
)

_TABLE_COLOR = (150, 130, 105)
_CAMERA_HEIGHT_M = 1.0
_THICKNESS_M = {EntityKind.CARD: 0.002, EntityKind.OBJECT: 0.04, EntityKind.CONTAINER: 0.05}


@dataclass(frozen=True)
class Figure:
    """A square entity fully inside the image. It shows a shape on white, or one solid colour."""

    center_px: Pixel
    side_px: int
    color: str
    shape: Literal["circle", "square", "triangle"] | None = None
    kind: EntityKind = EntityKind.CARD


def draw_scene(figures: Sequence[Figure], width: int = 640, height: int = 480) -> Scene:
    """A scene of the figures as seen from straight above, with entity ids from 1."""
    focal_px = 1.25 * height
    camera = Camera(
        Intrinsics(width, height, focal_px, focal_px, width / 2, height / 2),
        make_transform([[0, 1, 0], [1, 0, 0], [0, 0, -1]], (0.5, 0.0, _CAMERA_HEIGHT_M)),
    )
    image = np.full((height, width, 3), _TABLE_COLOR, dtype=np.uint8)
    entities = []
    for number, figure in enumerate(figures, 1):
        side, face = figure.side_px, _face(figure)
        left, top = (value - side // 2 for value in figure.center_px)
        image[top : top + side, left : left + side] = face
        corners = np.array([(0, 0), (0, side), (side, side), (side, 0)]) + np.array([left, top])
        corners_m = camera.backproject(corners, np.full(4, _CAMERA_HEIGHT_M))
        thickness_m = _THICKNESS_M[figure.kind]
        entities.append(
            Entity(
                id=number,
                is_hollow=figure.kind is EntityKind.CONTAINER,
                center_m=corners_m.mean(axis=0) + np.array([0, 0, thickness_m / 2]),
                size_m=np.array([side / focal_px, side / focal_px, thickness_m]),
                footprint_m=corners_m[:, :2],
                points_m=corners_m + np.array([0, 0, thickness_m]),
                pixel=figure.center_px,
                mask=Mask((left, top), np.ones((side, side), dtype=bool)),
                picture=np.dstack([face, np.full((side, side), 255, dtype=np.uint8)]),
            )
        )
    return Scene(
        stamp_s=0.0,
        frame_id="base_link",
        views=(CameraView(camera=camera, image=image),),
        surfaces=(SupportSurface(z_m=0.0),),
        entities=tuple(entities),
    )


def _face(figure: Figure) -> Picture:
    side = figure.side_px
    face = Image.new("RGB", (side, side), "white" if figure.shape else figure.color)
    pen, low_px, high_px = ImageDraw.Draw(face), side // 6, side - side // 6
    if figure.shape == "circle":
        pen.ellipse((low_px, low_px, high_px, high_px), figure.color)
    elif figure.shape == "square":
        pen.rectangle((low_px, low_px, high_px, high_px), figure.color)
    elif figure.shape == "triangle":
        pen.polygon([(side // 2, low_px), (high_px, high_px), (low_px, high_px)], figure.color)
    return np.asarray(face)
