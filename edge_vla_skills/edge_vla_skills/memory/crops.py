"""Entities' image crops and shapes: encoding them, comparing them, and tiling them as a scene."""

import io
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image
from PIL.Image import Resampling

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.camera import Camera
from edge_vla_common.types.scene import CameraView, Entity, Mask, Picture, Scene, SupportSurface

_MAX_POINTS = 256  # Surface points that are stored for one observation.
_COMPARISON_PX = 48  # Crops are shrunk to a square of this side before they are compared.
_LIGHT_GAINS = (0.75, 1.33)  # Brightness ratios in this range are treated as a lighting change.
_CHANGED_LEVELS = 30  # A pixel has changed if a channel differs by more than this, out of 255.
_MAX_CHANGED_FRACTION = 0.004  # Small enough to tell a printed E from an F (one stroke).
_BACKGROUND_GREY = 200
_TILE_FILL = 0.85  # The fraction of a grid cell's side that its crop covers.
_LARGEST_TILE_PX = 224


def encode(picture: Picture) -> bytes:
    """Encode as lossless WebP. Lossy encoding would change OCR results and cause cache misses."""
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "WEBP", lossless=True, exact=True, method=1, quality=25)
    return file.getvalue()


def decode(data: bytes) -> Picture:
    """Decode a stored crop to RGBA."""
    with Image.open(io.BytesIO(data), formats=("PNG", "WEBP")) as image:
        return np.array(image.convert("RGBA"))


def pack_shape(entity: Entity) -> bytes:
    """Encode the footprint and some surface points, relative to the centre, as 16-bit floats."""
    points_m = entity.points_m
    sample = np.random.default_rng(0).permutation(len(points_m))[:_MAX_POINTS]
    parts: list[FloatArray] = [
        np.array([len(entity.footprint_m)], float),
        (entity.footprint_m - entity.center_m[:2]).ravel(),
        (points_m[sample] - entity.center_m).ravel(),
    ]
    return np.concatenate(parts).astype("<f2").tobytes()


def unpack_shape(data: bytes, center_m: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Decode the result of `pack_shape` to the footprint and the points, in the base frame."""
    values = np.frombuffer(data, "<f2").astype(np.float64)
    footprint_end = 1 + 2 * int(values[0])
    return values[1:footprint_end].reshape(-1, 2) + center_m[:2], values[footprint_end:].reshape(
        -1, 3
    ) + center_m


def mean_colour(picture: Picture) -> FloatArray:
    """The mean RGB of a crop's opaque pixels, from 0 to 255."""
    sample = picture[::4, ::4].reshape(-1, 4)
    opaque = sample[sample[:, 3] > 127]
    return np.asarray((opaque if len(opaque) else sample)[:, :3].mean(axis=0), np.float64)


def same_view(one: Picture, other: Picture) -> bool:
    """Whether two crops match where both are opaque, allowing for lighting and a small shift."""
    (old, old_opaque), (new, new_opaque) = _downsample(one), _downsample(other)
    both_opaque = old_opaque & new_opaque
    if not both_opaque.any():
        return not (old_opaque.any() or new_opaque.any())
    gain = np.median((old[both_opaque].sum(axis=1) + 1) / (new[both_opaque].sum(axis=1) + 1))
    new = new * np.clip(gain, *_LIGHT_GAINS)
    excess = np.maximum(_shift_tolerant_difference(old, new), _shift_tolerant_difference(new, old))
    return bool(np.mean(excess[both_opaque] > _CHANGED_LEVELS) <= _MAX_CHANGED_FRACTION)


def make_montage(entities: Sequence[Entity], camera: Camera) -> Scene:
    """A scene whose image is a grid of the crops, so that a model can be asked about them."""
    width, height = camera.intrinsics.width, camera.intrinsics.height
    grid_columns = math.ceil(math.sqrt(len(entities) * width / height))
    cell_px = min(width // grid_columns, height // math.ceil(len(entities) / grid_columns))
    tile_px = max(min(int(_TILE_FILL * cell_px), _LARGEST_TILE_PX), 1)
    image = np.full((height, width, 3), _BACKGROUND_GREY, np.uint8)
    tiled_entities = []
    for number, entity in enumerate(entities):
        top, left = (
            each * cell_px + (cell_px - tile_px) // 2 for each in divmod(number, grid_columns)
        )
        tile_height, tile_width = (
            max(round(tile_px * each / max(entity.picture.shape[:2])), 1)
            for each in entity.picture.shape[:2]
        )
        colours, alpha = _resized(entity.picture, tile_width, tile_height, Resampling.BILINEAR)
        opaque = alpha > 127
        image[top : top + tile_height, left : left + tile_width][opaque] = colours[opaque]
        pixel = (left + tile_width // 2, top + tile_height // 2)
        tiled_entities.append(replace(entity, pixel=pixel, mask=Mask((left, top), opaque)))
    return Scene(
        stamp_s=0.0,
        frame_id="",
        views=(CameraView(camera=camera, image=image),),
        surfaces=(SupportSurface(z_m=min(each.bottom_z_m for each in entities)),),
        entities=tuple(tiled_entities),
    )


def _resized(picture: Picture, width: int, height: int, method: Resampling) -> list[Picture]:
    """Resize the colours and the alpha separately. Pillow would blacken transparent pixels."""
    parts = (picture[..., :3], picture[..., 3])
    return [np.asarray(Image.fromarray(each).resize((width, height), method)) for each in parts]


def _downsample(picture: Picture) -> tuple[FloatArray, NDArray[np.bool_]]:
    colours, alpha = _resized(picture, _COMPARISON_PX, _COMPARISON_PX, Resampling.BOX)
    return colours.astype(np.float64), alpha == 255


def _shift_tolerant_difference(picture: FloatArray, other: FloatArray) -> FloatArray:
    """How far each pixel lies outside the range of the pixels around it in the other picture."""
    padded = np.pad(other, ((1, 1), (1, 1), (0, 0)), "edge")
    shifts = sliding_window_view(padded, other.shape).reshape(9, *other.shape)
    outside = np.maximum(picture - shifts.max(axis=0), shifts.min(axis=0) - picture)
    return np.asarray(outside.max(axis=2), np.float64)
