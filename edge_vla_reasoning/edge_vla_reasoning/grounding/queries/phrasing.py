"""The words of an answer."""

import re
from collections import Counter
from collections.abc import Sequence

from edge_vla_common.types.scene import Entity, Scene
from edge_vla_reasoning.grounding.colours import colour_shares

_SECOND_COLOUR_SHARE = 0.25
_VOWEL_SOUND = re.compile(r'"?(?:[aeiou][a-z]|[aefhilmnorsx]"|8)', re.IGNORECASE)


def colours_of(entity: Entity) -> list[str]:
    """Its main colour as measured in its picture, and a second if that covers much of it."""
    shares = colour_shares(entity.picture, is_card=entity.is_flat)
    first, second = sorted(shares, key=shares.__getitem__, reverse=True)[:2]
    # Shares overlap: those of one in-between colour add up to more than the whole.
    is_another = shares[second] >= _SECOND_COLOUR_SHARE and shares[first] + shares[second] <= 1.0
    return [first, second] if is_another else [first]


def joined(phrases: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


def tally(labels: Sequence[str]) -> str:
    """As in "2 red cubes and a fox card"."""
    return joined(
        [
            f"{count} {_plural(label)}" if count > 1 else _indefinite(label)
            for label, count in Counter(labels).items()
        ]
    )


def part_of_image(entity: Entity, scene: Scene) -> str:
    """As in "at the top left"."""
    (x, y), image = entity.pixel, scene.camera.intrinsics
    column = ("left", "", "right")[min(2, max(0, 3 * x // image.width))]
    row = ("top", "", "bottom")[min(2, max(0, 3 * y // image.height))]
    return f"at the {f'{row} {column}'.strip() or 'centre'}"


def sentence(words: str) -> str:
    return f"{words[0].upper()}{words[1:]}."


def _indefinite(label: str) -> str:
    return f"{'an' if _VOWEL_SOUND.match(label) else 'a'} {label}"


def _plural(label: str) -> str:
    if label.endswith("s"):
        return label
    return label + ("es" if label.endswith(("x", "ch", "sh")) else "s")
