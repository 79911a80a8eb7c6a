"""Counts how often the embedded model acts on, asks about or refuses each kind of phrase.

Each picture, text or solid in ``phrases.yaml`` is drawn alone on a table, at the resolution of a
camera 1 m away. No simulator runs. Run this module to print the results.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.config.files import StrictModel, read_yaml, validate
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.scene import EntityKind, Scene
from edge_vla_eval.harness.figures import dict_table
from edge_vla_reasoning.backends.drawn_scene import Figure, draw_scene
from edge_vla_reasoning.factory import create_reasoner
from edge_vla_reasoning.parameters import ReasoningParameters
from edge_vla_reasoning.reasoner import Reasoner
from edge_vla_sim.assets.art.appearance import Appearance, Color, Portrait
from edge_vla_sim.assets.art.textures import draw_face, wood_texture
from edge_vla_tools.output import show

_PHRASES_FILE = Path(__file__).with_name("phrases.yaml")
_HALVES = ("tuning", "check")
_OUTCOMES = ("acted", "asked", "refused")
_CAMERA_PX, _SOLID_PX, _PICTURE_PX = 70, 40, 224
_BOX_COLOR = (0.1, 0.25, 0.7)


class Row(StrictModel):
    """A picture or printed text. ``right`` phrases name it, and ``wrong`` ones name look-alikes."""

    emoji: str | None = None
    logo: str | None = None
    text: str | None = None
    on_box: bool = False
    portrait: Portrait | None = None
    solid: Literal["cube", "ball"] | None = None
    color: Color = (1.0, 1.0, 1.0)
    surface: Literal["plain", "stripes", "dots", "checks", "sticker", "wood"] = "plain"
    right: tuple[str, ...]
    wrong: tuple[str, ...]


class _Phrases(StrictModel):
    pictures: tuple[Row, ...]
    prints: tuple[Row, ...]
    qualities: tuple[Row, ...]


def cases() -> Iterator[tuple[str, str, Row]]:
    """Yield (half, group, row). Rows alternate between the tuning half and the check half."""
    groups = validate(_Phrases, read_yaml(_PHRASES_FILE, "file of phrases"), str(_PHRASES_FILE))
    for group, rows in groups:
        for number, row in enumerate(rows):
            yield _HALVES[number % 2], group, row


def scene_of(row: Row) -> Scene:
    """A table with only that row's card, box or solid."""
    if row.solid:
        return _scene_with_solid(row)
    color, kind = (_BOX_COLOR, EntityKind.OBJECT) if row.on_box else (None, EntityKind.CARD)
    looks = Appearance(
        name="it", emoji=row.emoji, logo=row.logo, text=row.text, portrait=row.portrait, color=color
    )
    face = draw_face(looks, (256, 256))
    picture = face.resize((_CAMERA_PX, _CAMERA_PX)).resize((_PICTURE_PX, _PICTURE_PX))
    scene = draw_scene([Figure((320, 240), 40, "white", kind=kind)])
    entity = replace(scene.entities[0], picture=np.asarray(picture.convert("RGBA")))
    return replace(scene, entities=(entity,))


def _scene_with_solid(row: Row) -> Scene:
    """A table with a shaded cube or ball of 40 mm, seen from above."""
    y, x = np.meshgrid(*2 * [np.linspace(-1.16, 1.16, _PICTURE_PX)], indexing="ij")
    is_ball = row.solid == "ball"
    inside = np.hypot(x, y) < 1 if is_ball else np.maximum(abs(x), abs(y)) < 1
    heights = np.sqrt(np.maximum(1 - x**2 - y**2, 0)) if is_ball else np.ones_like(x)
    is_white = {
        "stripes": np.sin(10 * x) > 0,
        "dots": np.cos(9 * x) + np.cos(9 * y) > 1,
        "checks": np.sin(6.3 * x) * np.sin(6.3 * y) > 0,
        "sticker": (abs(x - 0.2) < 0.5) & (abs(y + 0.3) < 0.3),
    }.get(row.surface, np.zeros_like(inside))
    paint = np.where(is_white[..., None], 240, 255 * np.array(row.color))
    with Image.open(wood_texture()) as wood:
        grain = np.asarray(wood.convert("RGB"))[:_PICTURE_PX, :_PICTURE_PX]
        if row.surface == "wood":
            paint = np.asarray(wood.crop((0, 0, 96, 96)).resize(inside.shape)).swapaxes(0, 1)
    rgb = np.where(inside[..., None], paint * (0.5 + 0.4 * heights[..., None]), 0.8 * grain)
    picture = Image.fromarray(rgb.astype(np.uint8)).resize((_SOLID_PX, _SOLID_PX))
    scene = draw_scene([Figure((320, 240), 24, "white", kind=EntityKind.OBJECT)])
    entity, angles = scene.entities[0], np.linspace(0, 2 * np.pi, 24, endpoint=False)
    disc_m = entity.center_m[:2] + 0.02 * np.column_stack([np.cos(angles), np.sin(angles)])
    entity = replace(
        entity,
        picture=np.dstack([np.asarray(picture.resize(inside.shape)), inside * np.uint8(255)]),
        points_m=entity.center_m + 0.02 * np.dstack([x, y, heights])[inside][::61],
        footprint_m=disc_m if is_ball else entity.footprint_m,
    )
    return replace(scene, entities=(entity,))


def outcome(reasoner: Reasoner, phrase: str, scene: Scene) -> str:
    """What the robot does when told to point at the phrase."""
    try:
        reasoner.ground(f"point at {phrase}", scene, CancelToken())
    except EdgeVlaError as error:
        return "asked" if error.code is ErrorCode.NEEDS_CONFIRMATION else "refused"
    return "acted"


def main() -> None:
    reasoner = create_reasoner(ReasoningParameters())
    counts: dict[tuple[str, str, str], Counter[str]] = {}
    for half, group, row in cases():
        scene = scene_of(row)
        for kind, phrases in (("right", row.right), ("wrong", row.wrong)):
            tally = counts.setdefault((half, group, kind), Counter())
            tally.update(outcome(reasoner, phrase, scene) for phrase in phrases)
    rows = [
        {"half": half, "group": group, "phrases": kind, **{each: tally[each] for each in _OUTCOMES}}
        for (half, group, kind), tally in sorted(counts.items())
    ]
    show(dict_table(rows))


if __name__ == "__main__":
    main()
