"""Remembered things side by side as a scene, so that any model can be asked about them."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image

from edge_vla_common.types.camera import Camera
from edge_vla_common.types.scene import CameraView, Entity, Mask, Scene, SupportSurface

_BACKDROP = 200
_TILE_FILL = 0.85
_LARGEST_TILE_PX = 224


def lineup(entities: Sequence[Entity], camera: Camera) -> Scene:
    """The image shows their pictures in a grid. Their places in metres stay those remembered."""
    width, height = camera.intrinsics.width, camera.intrinsics.height
    columns = math.ceil(math.sqrt(len(entities) * width / height))
    pitch = min(width // columns, height // math.ceil(len(entities) / columns))
    side = max(min(int(_TILE_FILL * pitch), _LARGEST_TILE_PX), 1)
    image = np.full((height, width, 3), _BACKDROP, np.uint8)
    placed = []
    for number, entity in enumerate(entities):
        top, left = (each * pitch + (pitch - side) // 2 for each in divmod(number, columns))
        rows, across = (
            max(round(side * each / max(entity.picture.shape[:2])), 1)
            for each in entity.picture.shape[:2]
        )
        colours, alpha = (
            np.asarray(Image.fromarray(part).resize((across, rows), Image.Resampling.BILINEAR))
            for part in (entity.picture[..., :3], entity.picture[..., 3])
        )
        inside = alpha > 127
        image[top : top + rows, left : left + across][inside] = colours[inside]
        pixel = (left + across // 2, top + rows // 2)
        placed.append(replace(entity, pixel=pixel, mask=Mask((left, top), inside)))
    return Scene(
        stamp_s=0.0,
        frame_id="",
        views=(CameraView(camera=camera, image=image),),
        surfaces=(SupportSurface(z_m=min(each.bottom_z_m for each in entities)),),
        entities=tuple(placed),
    )
