"""How a thing's picture and shape are stored, and whether two pictures show the same."""

import io

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.scene import Entity, Picture

_MAX_POINTS = 256
_COMPARED_PX = 48
_LIGHT_GAINS = (0.75, 1.33)
_CHANGED_LEVELS = 30
_MAX_CHANGED_SHARE = 0.004


def encode(picture: Picture) -> bytes:
    """Without loss: the least of it changes what OCR reads, and defeats reasoning's caches."""
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "WEBP", lossless=True, exact=True, method=1, quality=25)
    return file.getvalue()


def decode(data: bytes) -> Picture:
    """As RGBA."""
    with Image.open(io.BytesIO(data), formats=("PNG", "WEBP")) as image:
        return np.array(image.convert("RGBA"))


def pack_shape(entity: Entity) -> bytes:
    """The footprint and a sample of the surface, from the centre, in 16-bit floats."""
    points_m = entity.points_m
    sample = np.random.default_rng(0).permutation(len(points_m))[:_MAX_POINTS]
    parts: list[FloatArray] = [
        np.array([len(entity.footprint_m)], float),
        (entity.footprint_m - entity.center_m[:2]).ravel(),
        (points_m[sample] - entity.center_m).ravel(),
    ]
    return np.concatenate(parts).astype("<f2").tobytes()


def unpack_shape(data: bytes, center_m: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The footprint and the points."""
    values = np.frombuffer(data, "<f2").astype(np.float64)
    end = 1 + 2 * int(values[0])
    return values[1:end].reshape(-1, 2) + center_m[:2], values[end:].reshape(-1, 3) + center_m


def mean_colour(picture: Picture) -> FloatArray:
    """Of the thing itself, from 0 to 255. Turning the thing does not change it."""
    sample = picture[::4, ::4].reshape(-1, 4)
    opaque = sample[sample[:, 3] > 127]
    return np.asarray((opaque if len(opaque) else sample)[:, :3].mean(axis=0), np.float64)


def same_view(one: Picture, other: Picture) -> bool:
    """Whether they agree where both are opaque, but for some light and a pixel's shift."""
    (old, old_seen), (new, new_seen) = _reduced(one), _reduced(other)
    shared = old_seen & new_seen
    if not shared.any():
        return not (old_seen.any() or new_seen.any())
    gain = np.median((old[shared].sum(axis=1) + 1) / (new[shared].sum(axis=1) + 1))
    new = new * np.clip(gain, *_LIGHT_GAINS)
    excess = np.maximum(_excess(old, new), _excess(new, old))
    return bool(np.mean(excess[shared] > _CHANGED_LEVELS) <= _MAX_CHANGED_SHARE)


def _reduced(picture: Picture) -> tuple[FloatArray, NDArray[np.bool_]]:
    colours, alpha = (
        np.asarray(Image.fromarray(part).resize((_COMPARED_PX, _COMPARED_PX), Image.Resampling.BOX))
        for part in (picture[..., :3], picture[..., 3])
    )
    return colours.astype(np.float64), alpha == 255


def _excess(picture: FloatArray, other: FloatArray) -> FloatArray:
    """How far each pixel lies outside the range of the pixels around it in the other picture."""
    padded = np.pad(other, ((1, 1), (1, 1), (0, 0)), "edge")
    shifts = sliding_window_view(padded, other.shape).reshape(9, *other.shape)
    outside = np.maximum(picture - shifts.max(axis=0), shifts.min(axis=0) - picture)
    return np.asarray(outside.max(axis=2), np.float64)
