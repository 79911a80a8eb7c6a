"""Tiles remembered crops into one synthetic scene, so that any model can be asked about them."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image

from edge_vla_common.types.camera import Camera
from edge_vla_common.types.scene import CameraView, Entity, Mask, Scene, SupportSurface

_BACKGROUND_GREY = 200
_TILE_FILL = 0.85  # The share of a grid cell's side that its crop covers.
_LARGEST_TILE_PX = 224


def make_montage(entities: Sequence[Entity], camera: Camera) -> Scene:
    """A scene whose image is a grid of the entities' crops. Their 3D poses are left unchanged."""
    width, height = camera.intrinsics.width, camera.intrinsics.height
    grid_columns = math.ceil(math.sqrt(len(entities) * width / height))
    pitch = min(width // grid_columns, height // math.ceil(len(entities) / grid_columns))
    side = max(min(int(_TILE_FILL * pitch), _LARGEST_TILE_PX), 1)
    image = np.full((height, width, 3), _BACKGROUND_GREY, np.uint8)
    placed = []
    for number, entity in enumerate(entities):
        top, left = (each * pitch + (pitch - side) // 2 for each in divmod(number, grid_columns))
        tile_height, tile_width = (
            max(round(side * each / max(entity.picture.shape[:2])), 1)
            for each in entity.picture.shape[:2]
        )
        colours, alpha = (
            np.asarray(
                Image.fromarray(part).resize((tile_width, tile_height), Image.Resampling.BILINEAR)
            )
            for part in (entity.picture[..., :3], entity.picture[..., 3])
        )
        inside = alpha > 127
        image[top : top + tile_height, left : left + tile_width][inside] = colours[inside]
        pixel = (left + tile_width // 2, top + tile_height // 2)
        placed.append(replace(entity, pixel=pixel, mask=Mask((left, top), inside)))
    return Scene(
        stamp_s=0.0,
        frame_id="",
        views=(CameraView(camera=camera, image=image),),
        surfaces=(SupportSurface(z_m=min(each.bottom_z_m for each in entities)),),
        entities=tuple(placed),
    )
