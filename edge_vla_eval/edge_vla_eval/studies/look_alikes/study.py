"""Counts how often the embedded model acts on, asks about or refuses each kind of phrase.

Each picture or printed text in ``phrases.yaml`` is drawn alone on a table, at the resolution of a
camera 1 m away. No simulator runs. Run this module to print the results.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.config.files import StrictModel, read_yaml, validate
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.scene import EntityKind, Scene
from edge_vla_eval.harness.figures import dict_table
from edge_vla_reasoning.backends.drawn_scene import Figure, draw_scene
from edge_vla_reasoning.factory import create_reasoner
from edge_vla_reasoning.parameters import ReasoningParameters
from edge_vla_reasoning.reasoner import Reasoner
from edge_vla_sim.assets.art.appearance import Appearance
from edge_vla_sim.assets.art.textures import draw_face
from edge_vla_tools.output import show

_PHRASES_FILE = Path(__file__).with_name("phrases.yaml")
_HALVES = ("tuning", "check")
_OUTCOMES = ("acted", "asked", "refused")
_CAMERA_PX, _PICTURE_PX = 70, 224
_BOX_COLOR = (0.1, 0.25, 0.7)


class Row(StrictModel):
    """A picture or printed text. ``right`` phrases name it, and ``wrong`` ones name look-alikes."""

    emoji: str | None = None
    text: str | None = None
    on_box: bool = False
    right: tuple[str, ...]
    wrong: tuple[str, ...]


class _Phrases(StrictModel):
    pictures: tuple[Row, ...]
    prints: tuple[Row, ...]


def cases() -> Iterator[tuple[str, str, Row]]:
    """Yield (half, group, row). Rows alternate between the tuning half and the check half."""
    groups = validate(_Phrases, read_yaml(_PHRASES_FILE, "file of phrases"), str(_PHRASES_FILE))
    for group, rows in groups:
        for number, row in enumerate(rows):
            yield _HALVES[number % 2], group, row


def scene_of(row: Row) -> Scene:
    """A table with only that row's card or box."""
    color, kind = (_BOX_COLOR, EntityKind.OBJECT) if row.on_box else (None, EntityKind.CARD)
    face = draw_face(Appearance(name="it", emoji=row.emoji, text=row.text, color=color), (256, 256))
    picture = face.resize((_CAMERA_PX, _CAMERA_PX)).resize((_PICTURE_PX, _PICTURE_PX))
    scene = draw_scene([Figure((320, 240), 40, "white", kind=kind)])
    entity = replace(scene.entities[0], picture=np.asarray(picture.convert("RGBA")))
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
