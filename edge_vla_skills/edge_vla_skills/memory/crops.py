"""Encodes the image crop and the shape of an entity for storage, and compares two crops."""

import io

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.scene import Entity, Picture

_MAX_POINTS = 256  # Surface points that are stored for one observation.
_COMPARED_PX = 48  # Crops are shrunk to a square of this side before they are compared.
_LIGHT_GAINS = (0.75, 1.33)  # The range of brightness ratios that a change of light explains.
_CHANGED_LEVELS = 30  # A pixel has changed if a channel differs by more than this, out of 255.
_MAX_CHANGED_SHARE = 0.004  # Below the area of one printed stroke, which tells E from F.


def encode(picture: Picture) -> bytes:
    """Encode as lossless WebP. Any loss would change what OCR reads, and miss the model's cache."""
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
    end = 1 + 2 * int(values[0])
    return values[1:end].reshape(-1, 2) + center_m[:2], values[end:].reshape(-1, 3) + center_m


def mean_colour(picture: Picture) -> FloatArray:
    """The mean RGB of a crop's opaque pixels, from 0 to 255."""
    sample = picture[::4, ::4].reshape(-1, 4)
    opaque = sample[sample[:, 3] > 127]
    return np.asarray((opaque if len(opaque) else sample)[:, :3].mean(axis=0), np.float64)


def same_view(one: Picture, other: Picture) -> bool:
    """Whether two crops match where both are opaque, allowing for lighting and a small shift."""
    (old, old_opaque), (new, new_opaque) = _downsample(one), _downsample(other)
    shared = old_opaque & new_opaque
    if not shared.any():
        return not (old_opaque.any() or new_opaque.any())
    gain = np.median((old[shared].sum(axis=1) + 1) / (new[shared].sum(axis=1) + 1))
    new = new * np.clip(gain, *_LIGHT_GAINS)
    excess = np.maximum(_shift_tolerant_difference(old, new), _shift_tolerant_difference(new, old))
    return bool(np.mean(excess[shared] > _CHANGED_LEVELS) <= _MAX_CHANGED_SHARE)


def _downsample(picture: Picture) -> tuple[FloatArray, NDArray[np.bool_]]:
    colours, alpha = (
        np.asarray(Image.fromarray(part).resize((_COMPARED_PX, _COMPARED_PX), Image.Resampling.BOX))
        for part in (picture[..., :3], picture[..., 3])
    )
    return colours.astype(np.float64), alpha == 255


def _shift_tolerant_difference(picture: FloatArray, other: FloatArray) -> FloatArray:
    """How far each pixel lies outside the range of the pixels around it in the other picture."""
    padded = np.pad(other, ((1, 1), (1, 1), (0, 0)), "edge")
    shifts = sliding_window_view(padded, other.shape).reshape(9, *other.shape)
    outside = np.maximum(picture - shifts.max(axis=0), shifts.min(axis=0) - picture)
    return np.asarray(outside.max(axis=2), np.float64)
