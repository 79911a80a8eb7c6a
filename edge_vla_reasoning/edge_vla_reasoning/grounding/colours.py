"""Measures how much of an entity's picture each basic colour covers, with fuzzy sets in HSV."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from edge_vla_common.types.scene import Entity, Picture
from edge_vla_common.types.task import Colour

# The hues that clearly have each name, in degrees. Membership fades out beyond them.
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
_HUE_FADE = 12.0  # Degrees.
_SECOND_COLOUR_SHARE = 0.25  # A second colour is worth naming from this share on.


def _ramp(values: NDArray[np.float64], zero: float, one: float) -> NDArray[np.float64]:
    """A linear ramp that is 0 at ``zero`` and 1 at ``one``, and constant beyond them."""
    return np.clip((values - zero) / (one - zero), 0.0, 1.0)


def colour_shares(picture: Picture, *, is_card: bool) -> dict[Colour, float]:
    """The share of an RGBA picture's opaque pixels that has each colour, from 0 to 1.

    The shares overlap, as the colour words do. A card on white paper is judged by its print.
    """
    small = picture[::3, ::3]
    hsv = np.asarray(Image.fromarray(np.ascontiguousarray(small[..., :3])).convert("HSV")) / 255.0
    inside = small[..., 3] > 127
    hue, saturation, value = (hsv[inside] if inside.any() else hsv.reshape(-1, 3)).T
    if is_card:
        paper = (saturation < 0.15) & (value > 0.75 * np.percentile(value, 90))
        if 0.15 < paper.mean() < 0.95:
            value = np.minimum(value / np.median(value[paper]), 1.0)  # Paper sets the white level.
            kept_paper = paper & (np.arange(len(paper)) % 8 == 0)  # Keep some paper, for "white".
            hue, saturation, value = (
                each[~paper | kept_paper] for each in (hue, saturation, value)
            )
    coloured = _ramp(saturation, 0.12, 0.28) * _ramp(value, 0.10, 0.22)
    member = {}
    for name, (low, high) in _HUES.items():
        away = np.abs((hue * 360 - (low + high) / 2 + 180) % 360 - 180) - (high - low) / 2
        member[name] = coloured * _ramp(away, _HUE_FADE, 0.0)
    pale = _ramp(saturation, 0.68, 0.48) * _ramp(value, 0.3, 0.5)
    dark = _ramp(value, 0.75, 0.5)
    warm = np.maximum(member["orange"], member["red"] * _ramp(saturation, 0.8, 0.6))
    member["brown"] = warm * np.maximum(dark, 0.6 * pale) * _ramp(saturation, 1.2, 0.8)
    member["orange"] = member["orange"] * (1 - 0.6 * dark) * (1 - 0.6 * pale)
    magenta = member["purple"] * _ramp(hue * 360, 274, 292)
    member["pink"] = np.maximum.reduce([member["pink"], member["red"] * pale, 0.8 * magenta])
    member["red"] = member["red"] * (1 - 0.8 * pale)
    member["blue"] = np.maximum(member["blue"], 0.5 * member["cyan"])
    member["green"] = np.maximum(member["green"], 0.7 * member["cyan"] * _ramp(hue * 360, 192, 180))
    # Real cameras tint what is black or white.
    member["black"] = _ramp(value, 0.42, 0.22) * _ramp(saturation * value, 0.26, 0.14)
    member["grey"] = (1 - coloured) * _ramp(value, 0.15, 0.3) * _ramp(value, 0.9, 0.68)
    member["white"] = _ramp(saturation, 0.32, 0.16) * _ramp(value, 0.42, 0.72)
    return {name: float(each.mean()) for name, each in member.items()}


def main_colours(entity: Entity) -> list[Colour]:
    """The entity's main colour, and a second one if that covers much of it."""
    shares = colour_shares(entity.picture, is_card=entity.is_flat)
    first, second = sorted(shares, key=shares.__getitem__, reverse=True)[:2]
    # If the two shares add up to more than 1, they are two names for one in-between colour.
    is_another = shares[second] >= _SECOND_COLOUR_SHARE and shares[first] + shares[second] <= 1.0
    return [first, second] if is_another else [first]
