"""Builds the English phrases that messages use for entities and their positions."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from edge_vla_common.types.description import Anchor, Description, Region
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_reasoning.grounding.spatial import order_keys

_VOWEL_SOUND = re.compile(r'"?(?:[aeiou][a-z]|[aefhilmnorsx]"|8)', re.IGNORECASE)
_RELATION_WORDS = {"from": "in or on", "coloured_like": "of the colour of"}


def joined(phrases: Sequence[str]) -> str:
    """The phrases as a list: "a, b and c"."""
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


def sentence(words: str) -> str:
    return f"{words[0].upper()}{words[1:]}."


def indefinite(label: str) -> str:
    """The label after "a" or "an"."""
    return f"{'an' if _VOWEL_SOUND.match(label) else 'a'} {label}"


def tally(labels: Sequence[str]) -> str:
    """The labels with their counts, such as "2 red cubes and a fox card"."""
    counts = Counter(labels).items()
    return joined([f"{n} {_plural(label)}" if n > 1 else indefinite(label) for label, n in counts])


def full_text(wanted: Description) -> str:
    """A description's words together with those that locate it, and its exclusions."""
    places = [*map(region_text, wanted.regions), *map(anchor_text, wanted.anchors)]
    text = " ".join([wanted.text, *(each for each in places if each not in wanted.text)])
    exceptions = [f"{each.article} {full_text(each)}".strip() for each in wanted.excluded]
    return f"{text} (except {joined(exceptions)})" if exceptions else text


def anchor_text(anchor: Anchor) -> str:
    relation = _RELATION_WORDS.get(anchor.relation, anchor.relation.replace("_", " "))
    landmarks = dict.fromkeys(filter(None, [anchor.landmark, anchor.second_landmark]))
    return f"{relation} " + joined([f"{'the ' * (not e.pronoun)}{full_text(e)}" for e in landmarks])


def region_text(region: Region) -> str:
    """The region in words such as "on your left side" or "in the back right corner"."""
    preposition = {"side": "on", "edge": "at"}.get(region.part, "in")
    owner = "your" if region.viewpoint == "robot" and region.sides else "the"
    return " ".join([preposition, owner, *region.sides, region.part])


def part_of_image(entity: Entity, scene: Scene) -> str:
    """Which ninth of its camera's image the entity is in, such as "at the top left"."""
    (x, y), image = entity.pixel, scene.view_of(entity).camera.intrinsics
    column = ("left", "", "right")[min(2, max(0, 3 * x // image.width))]
    row = ("top", "", "bottom")[min(2, max(0, 3 * y // image.height))]
    return f"at the {f'{row} {column}'.strip() or 'centre'}"


def whereabouts(entities: Sequence[Entity], scene: Scene) -> list[tuple[Entity, str]]:
    """Two or more entities in order of position, each with words such as "2nd from the left"."""
    across, down = (order_keys(order, entities, scene) for order in ("left", "top"))
    # Go left to right, unless that separates the entities poorly and back to front does better.
    is_horizontal = min(np.diff(sorted(across))) >= min(3.0, *np.diff(sorted(down)))
    first, last = (
        ("on the left", "on the right") if is_horizontal else ("at the back", "at the front")
    )
    ordinals = ({2: "2nd", 3: "3rd"}.get(rank, f"{rank}th") for rank in range(2, len(entities)))
    inner = [f"{ordinal} from the {first.split()[-1]}" for ordinal in ordinals]
    words = [first, *(["in the middle"] if len(inner) == 1 else inner), last]
    order = np.argsort(across if is_horizontal else down)
    return [(entities[index], where) for index, where in zip(order, words, strict=True)]


def with_sizes(entities: Sequence[Entity], labels: Sequence[str], scene: Scene) -> list[str]:
    """The labels, with "big" or "small" for one that stands out among those of the same label."""
    sized = list(labels)
    for label in set(labels):
        same = [i for i, e in enumerate(entities) if labels[i] == label and not e.is_flat]
        for order, word in (("most", "big"), ("least", "small")) if len(same) > 1 else ():
            keys = order_keys(order, [entities[i] for i in same], scene)
            (best, index), (second, _), *_ = sorted(zip(keys, same, strict=True))
            if second - best > 2:  # Twice the tolerance for a tie.
                sized[index] = f"{word} {label}"
    return sized


def _plural(label: str) -> str:
    if label.endswith("s"):
        return label
    return label + ("es" if label.endswith(("x", "ch", "sh")) else "s")
