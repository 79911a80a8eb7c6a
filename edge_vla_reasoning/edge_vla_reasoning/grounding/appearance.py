"""Measures an entity's colours, and whether two entities look alike, without a neural model."""

from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.ndimage import gaussian_filter, uniform_filter

from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.description import Colour, Description
from edge_vla_common.types.scene import Entity, Picture

# The hue range of each colour, in degrees. Outside it, membership falls to 0 in _HUE_FADE_DEG.
_HUES: dict[Colour, tuple[int, int]] = {
    "red": (-12, 10),
    "orange": (20, 38),
    "yellow": (46, 66),
    "green": (78, 160),
    "cyan": (170, 192),
    "blue": (200, 248),
    "purple": (264, 300),
    "pink": (312, 340),
}
_HUE_FADE_DEG = 12.0
# The minimum fraction of a card, and of any other entity, that must have the requested colour.
_MIN_CARD_COLOUR_SHARE = 0.1
_MIN_COLOUR_SHARE = 0.25
_MIN_COLOUR_RATIO = 0.45  # The same for a raised entity, relative to its main colour's fraction.
_SECOND_COLOUR_SHARE = 0.25  # A second colour is named if it covers at least this fraction.
# The largest differences between two entities that still look alike.
_SAME_SIZE_M = 0.006
_SAME_TINT = 0.06  # Chromaticity, 0 to 1.
_SAME_BRIGHTNESS = 25.0  # Channel value, 0 to 255.
_MAX_THUMBNAIL_DIFFERENCE = 50.0  # Channel value in any thumbnail pixel, 0 to 255.

_PLAIN_SHARE = 0.95  # An entity is single-coloured if this fraction of its pixels match.
# An evenly painted thing: the tolerances, and the fractions of it that must be within them.
_EVEN_LEVELS, _MIN_FACE_SHARE = 1.0, 0.28
_EVEN_TINT, _MIN_TINT_SHARE = 0.008, 0.9
_MODE_SAMPLES = 32
_VIVID_SATURATION = 0.4
_THUMBNAIL_PX = 16
_OUTLINE_BLUR_PX = 4.0  # Smooths the steps of an enlarged mask.
_EXPOSED_LEVEL, _MAX_GAIN = 230.0, 2.0  # Of a catalogue view's brightest parts.


def _ramp(values: FloatArray, zero: float, one: float) -> FloatArray:
    """A linear ramp that is 0 at ``zero`` and 1 at ``one``, and constant beyond them."""
    return np.clip((values - zero) / (one - zero), 0.0, 1.0)


def colour_shares(entity: Entity) -> dict[Colour, float]:
    """The fraction of the entity's picture that has each colour, by fuzzy membership in HSV.

    A pixel can count for several colours. On a white card, most of the blank paper is ignored.
    """
    subsampled = entity.picture[::3, ::3]
    hsv = (
        np.asarray(Image.fromarray(np.ascontiguousarray(subsampled[..., :3])).convert("HSV"))
        / 255.0
    )
    inside = subsampled[..., 3] > 127
    hue, saturation, value = (hsv[inside] if inside.any() else hsv.reshape(-1, 3)).T
    if entity.is_flat:
        paper = (saturation < 0.15) & (value > 0.75 * np.percentile(value, 90))
        if 0.15 < paper.mean() < 0.95:
            value = np.minimum(value / np.median(value[paper]), 1.0)  # Scale the paper to white.
            kept_paper = paper & (np.arange(len(paper)) % 8 == 0)  # Keep 1/8, so "white" matches.
            hue, saturation, value = (
                each[~paper | kept_paper] for each in (hue, saturation, value)
            )
    coloured = _ramp(saturation, 0.12, 0.28) * _ramp(value, 0.10, 0.22)
    membership = {}
    for name, (low, high) in _HUES.items():
        hue_distance_deg = (
            np.abs((hue * 360 - (low + high) / 2 + 180) % 360 - 180) - (high - low) / 2
        )
        membership[name] = coloured * _ramp(hue_distance_deg, _HUE_FADE_DEG, 0.0)
    pale = _ramp(saturation, 0.68, 0.48) * _ramp(value, 0.3, 0.5)
    dark = _ramp(value, 0.75, 0.5)
    warm = np.maximum(membership["orange"], membership["red"] * _ramp(saturation, 0.8, 0.6))
    membership["brown"] = warm * np.maximum(dark, 0.6 * pale) * _ramp(saturation, 1.2, 0.8)
    membership["orange"] = membership["orange"] * (1 - 0.6 * dark) * (1 - 0.6 * pale)
    magenta = membership["purple"] * _ramp(hue * 360, 274, 292)
    membership["pink"] = np.maximum.reduce(
        [membership["pink"], membership["red"] * pale, 0.8 * magenta]
    )
    membership["red"] = membership["red"] * (1 - 0.8 * pale)
    membership["blue"] = np.maximum(membership["blue"], 0.5 * membership["cyan"])
    membership["green"] = np.maximum(
        membership["green"], 0.7 * membership["cyan"] * _ramp(hue * 360, 192, 180)
    )
    # Allow some saturation in black and white, because real cameras add a colour cast.
    membership["black"] = _ramp(value, 0.42, 0.22) * _ramp(saturation * value, 0.26, 0.14)
    membership["grey"] = (1 - coloured) * _ramp(value, 0.15, 0.3) * _ramp(value, 0.9, 0.68)
    membership["white"] = _ramp(saturation, 0.32, 0.16) * _ramp(value, 0.42, 0.72)
    return {name: float(each.mean()) for name, each in membership.items()}


def largest_share(colours: Sequence[Colour], shares: Mapping[Colour, float]) -> float:
    """The largest fraction in ``shares`` among ``colours``, or 1 if ``colours`` is empty."""
    return max((shares[each] for each in colours), default=1.0)


def least_share(wanted: Description, shares: Mapping[Colour, float]) -> float:
    """How much of an entity has the colours asked for, going by the rarest of them."""
    if wanted.several:  # Each of "the red and blue cubes" has just one of the colours.
        return largest_share(wanted.colours, shares)
    return min(shares[colour] for colour in wanted.colours) * len(wanted.colours)


def colour_fit(wanted: Description, entity: Entity, shares: Mapping[Colour, float]) -> float:
    """How much of the entity has the colours asked for, or 0 if that is too little."""
    if not wanted.colours:
        return 1.0
    share = least_share(wanted, shares)
    enough = max(_MIN_COLOUR_SHARE, _MIN_COLOUR_RATIO * max(shares.values()))
    return share if share >= (_MIN_CARD_COLOUR_SHARE if entity.is_flat else enough) else 0.0


def saturation_and_value(entity: Entity) -> tuple[float, float]:
    """The median HSV saturation and value of the entity's picture, from 0 to 1."""
    opaque = entity.picture[..., 3] >= entity.picture[..., 3].max()
    rgb = np.median(entity.picture[opaque][:, :3], axis=0) / 255
    return float(np.ptp(rgb) / max(rgb.max(), 1e-3)), float(rgb.max())


def main_colours(entity: Entity) -> list[Colour]:
    """The entity's main colour, and a second colour if it covers a large enough fraction."""
    shares = colour_shares(entity)
    first, second = sorted(shares, key=shares.__getitem__, reverse=True)[:2]
    # Fractions that sum to more than 1 count the same pixels, so there is only one colour.
    is_another = shares[second] >= _SECOND_COLOUR_SHARE and shares[first] + shares[second] <= 1.0
    return [first, second] if is_another else [first]


def look_alike(one: Entity, other: Entity) -> bool:
    """Whether two entities have the same size, shape, colour and markings."""
    sizes = [np.append(np.sort(each.size_m[:2]), each.height_m) for each in (one, other)]
    same_class = (one.is_flat, one.is_hollow) == (other.is_flat, other.is_hollow)
    if not same_class or np.abs(sizes[0] - sizes[1]).max() > _SAME_SIZE_M:
        return False
    areas = sorted(each.outline.area for each in (one, other))
    if areas[0] < 0.85 * areas[1]:  # 0.85 separates a disc from a square (area ratio 0.79).
        return False
    first, second = _plain_colour(one), _plain_colour(other)
    if first is not None and second is not None:
        return bool(
            np.abs(_tint(first) - _tint(second)).max() < _SAME_TINT
            and abs(first.max() - second.max()) < _SAME_BRIGHTNESS
        )
    # Compare thumbnails without aligning their rotation, so that a 6 does not match a 9.
    return bool(np.abs(_thumbnail(one) - _thumbnail(other)).max() < _MAX_THUMBNAIL_DIFFERENCE)


def is_plain(entity: Entity) -> bool:
    """Whether the entity has a single colour, and so shows no picture or text."""
    return _plain_colour(entity) is not None


def is_evenly_painted(entity: Entity) -> bool:
    """Whether a face of the entity has one exact colour, or all of it has one exact tint.

    No natural surface has either, so whatever else such a thing shows is printed on it.
    """
    colours = entity.picture[::4, ::4][entity.picture[::4, ::4, 3] > 0][:, :3].astype(np.float64)
    return not len(colours) or (
        _commonest_share(colours, _EVEN_LEVELS) >= _MIN_FACE_SHARE
        or _commonest_share(_tint(colours), _EVEN_TINT) >= _MIN_TINT_SHARE
    )


def _commonest_share(values: FloatArray, tolerance: float) -> float:
    samples = values[:: len(values) // _MODE_SAMPLES + 1, None]
    return float((np.abs(values - samples).max(axis=2) <= tolerance).mean(axis=1).max())


def _plain_colour(entity: Entity) -> FloatArray | None:
    """The entity's RGB colour, or None if it has several. Shading of a vivid colour is ignored."""
    inner = ndimage.binary_erosion(entity.picture[..., 3] > 0, iterations=2)
    colours = entity.picture[inner][:, :3].astype(np.float64)
    if not len(colours):
        return None
    median_rgb: FloatArray = np.median(colours, axis=0)
    same = np.abs(colours - median_rgb).max(axis=1) < _SAME_BRIGHTNESS
    if entity.is_flat:  # Every pixel must match, because cards may differ by only a small mark.
        return median_rgb if same.all() else None
    if np.ptp(median_rgb) > _VIVID_SATURATION * median_rgb.max():
        same |= np.abs(_tint(colours) - _tint(median_rgb)).max(axis=1) < 2 * _SAME_TINT
    return median_rgb if same.mean() >= _PLAIN_SHARE else None


def _tint(colours: FloatArray) -> FloatArray:
    """Chromaticity: each channel divided by their sum. Adding 1 avoids 0/0 for black."""
    return np.asarray((colours + 1) / (colours + 1).sum(axis=-1, keepdims=True))


def _thumbnail(entity: Entity) -> FloatArray:
    opaque = entity.picture[..., 3] > 0
    cutout = Image.fromarray(entity.picture[..., :3] * opaque[..., None])
    cropped = cutout.crop(Image.fromarray(opaque).getbbox())
    return np.asarray(cropped.resize((_THUMBNAIL_PX, _THUMBNAIL_PX)), dtype=np.float64)


def isolated(picture: Picture, is_flat: bool) -> Picture:
    """The picture as RGB with its background faded, so that neighbours do not affect recognition.

    A non-flat object keeps a margin, which shows its shadow and any parts that its mask missed.
    """
    rgb, alpha = picture[..., :3], picture[..., 3] / np.float32(255)
    backdrop = np.full(3, 200.0)
    if not is_flat:
        alpha = np.clip(3 * uniform_filter(alpha, len(alpha) // 4), alpha, 1.0)
    elif (alpha > 0.5).any():
        backdrop = np.median(rgb[alpha > 0.5], axis=0)
    return np.asarray(rgb * alpha[..., None] + backdrop * (1 - alpha[..., None]) + 0.5, np.uint8)


def catalogue_view(picture: Picture) -> Picture:
    """The thing alone on white, well lit and at half size, as RGB.

    An enlarged crop of a small thing is mostly blur, a jagged outline and its neighbours' colours.
    """
    inside, rgb = picture[..., 3] > 127, picture[..., :3].astype(np.float32)
    brightest = np.percentile(rgb[inside].max(axis=1), 95) if inside.any() else _EXPOSED_LEVEL
    rgb = np.minimum(rgb * np.clip(_EXPOSED_LEVEL / max(brightest, 1), 1, _MAX_GAIN), 255)
    alpha = _ramp(gaussian_filter(inside.astype(float), _OUTLINE_BLUR_PX), 0.5, 0.75)[..., None]
    half = Image.fromarray((rgb * alpha + 255 * (1 - alpha)).astype(np.uint8)).reduce(2)
    margin = len(picture) // 4
    return np.pad(np.asarray(half), ((margin,) * 2, (margin,) * 2, (0, 0)), constant_values=255)
