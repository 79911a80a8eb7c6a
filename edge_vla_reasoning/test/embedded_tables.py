"""Drawn cards and solids, at the resolution that a camera a metre away gives them."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from shapely.geometry import Point, box

from edge_vla_common.geometry.transforms import make_transform
from edge_vla_common.types.camera import Camera, Intrinsics
from edge_vla_common.types.scene import CameraView, Entity, EntityKind, Mask, Scene, SupportSurface

CAMERA = Camera(
    Intrinsics(640, 480, 660.0, 660.0, 320.0, 240.0),
    make_transform([[0, 1, 0], [1, 0, 0], [0, 0, -1]], [0.5, 0.0, 1.0]),
)


def card(text="", corners=0, colour="black"):
    """A card with print, or with a polygon. Ten corners make a star."""
    picture = Image.new("RGB", (280, 280), (245, 245, 240))
    draw = ImageDraw.Draw(picture)
    if text:
        font = ImageFont.load_default(200 if len(text) <= 2 else 62)
        draw.multiline_text((140, 140), text, colour, font, anchor="mm", align="center")
    else:
        radii = np.resize([115, 46 if corners == 10 else 115], corners)
        angles = np.arange(corners) * 2 * np.pi / corners
        points = zip(140 + radii * np.sin(angles), 150 - radii * np.cos(angles), strict=True)
        draw.polygon(list(points), colour)
    return EntityKind.CARD, "box", (0.11, 0.11, 0.001), picture.reduce(4).resize((224, 224))


def solid(shape, colour, size_m=(0.04, 0.04, 0.04)):
    picture = Image.new("RGBA", (224, 224), (150, 120, 90, 0))
    draw = ImageDraw.Draw(picture)
    (draw.ellipse if shape in ("ball", "cylinder") else draw.rectangle)((30, 30, 194, 194), colour)
    return EntityKind.CONTAINER if shape == "bin" else EntityKind.OBJECT, shape, size_m, picture


def table(*things):
    """The things in rows of five, from the image's top left, with ids from 1."""
    entities = []
    for index, (kind, shape, size_m, picture) in enumerate(things):
        half = np.array(size_m) / 2
        center_m = np.array([0.35 + 0.15 * (index // 5), -0.3 + 0.15 * (index % 5), half[2]])
        grid = np.mgrid[-1:1:21j, -1:1:21j].reshape(2, -1).T
        outline = box(*-half[:2], *half[:2])
        if shape in ("ball", "cylinder"):
            grid, outline = grid[np.hypot(*grid.T) < 1], Point(0, 0).buffer(half[0])
        top = np.sqrt(1 - (grid**2).sum(axis=1)) if shape == "ball" else np.ones(len(grid))
        pixel = tuple(int(each) for each in CAMERA.project(center_m))
        entities.append(
            Entity(
                id=index + 1,
                is_hollow=kind is EntityKind.CONTAINER,
                center_m=center_m,
                size_m=half * 2,
                footprint_m=np.array(outline.exterior.coords)[:-1] + center_m[:2],
                points_m=np.vstack([np.column_stack([grid, top]), (1, 0, -1)]) * half + center_m,
                pixel=pixel,
                mask=Mask(pixel, np.ones((1, 1), bool)),
                picture=np.asarray(picture.convert("RGBA")),
            )
        )
    return Scene(
        stamp_s=0.0,
        frame_id="base_link",
        views=(CameraView(camera=CAMERA),),
        surfaces=(SupportSurface(z_m=0.0),),
        entities=tuple(entities),
    )
