"""Which thing to move and where, from SigLIP2's scores for the raw prompt.

There is no grammar, no list of words and no threshold: the best score wins, so the policy always
has a go. All that it assumes of language is that the thing to move tends to be named first.
"""

import hashlib
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from edge_vla_common.types.plan import Relation
from edge_vla_common.types.scene import Entity, Picture, Scene

_CACHED = 1024
# All that it is trained on: each motion, said plainly of each pair of nouns. None is a pick.
_MOTIONS = {
    None: "pick up the {0}",
    Relation.ON: "put the {0} on the {1}",
    Relation.IN: "put the {0} in the {1}",
    Relation.NEAR: "put the {0} next to the {1}",
}
_NOUNS = (
    ("white cup", "plate"),
    ("toy car", "brown book"),
    ("black pen", "cat"),
    ("apple", "basket"),
    ("orange cone", "shoe box"),
    ("soap", "airplane"),
    ("pink sponge", "grey disc"),
    ("juice bottle", "drawer"),
)
_RIDGE = 0.003


class Encoder(Protocol):
    """Unit vectors, one in each row, whose product says how well a phrase fits a picture."""

    def encode_pictures(self, pictures: Sequence[Picture]) -> NDArray[np.float32]: ...

    def encode_phrases(self, phrases: Sequence[str]) -> NDArray[np.float32]: ...


@dataclass(frozen=True, eq=False)
class Choice:
    """What to lift and, unless it is only to be held, where to set it down."""

    thing: Entity
    relation: Relation | None = None
    target: Entity | None = None


class Chooser:
    """Keeps the vectors of recent phrases and pictures."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._pictures: OrderedDict[bytes, NDArray[np.float32]] = OrderedDict()
        self._phrase = lru_cache(_CACHED)(lambda phrase: encoder.encode_phrases([phrase])[0])
        # A linear probe, since likeness to a typical sentence is swamped by the nouns.
        lessons = [frame.format(*nouns) for frame in _MOTIONS.values() for nouns in _NOUNS]
        vectors = encoder.encode_phrases(lessons).astype(np.float64)
        classes = np.repeat(np.eye(len(_MOTIONS)), len(_NOUNS), axis=0)
        kernel = vectors @ vectors.T + _RIDGE * np.eye(len(lessons))
        self._motion_weights = vectors.T @ np.linalg.solve(kernel, classes)

    def choose(self, prompt: str, scene: Scene) -> Choice | None:
        """None if the table holds nothing to lift."""
        liftable = [each for each in scene.entities if each.is_solid]
        if not liftable:
            return None
        words, whole = prompt.split(), self._phrase(prompt)
        middle = (len(words) + 1) // 2

        def best(among: Sequence[Entity], half: Sequence[str]) -> Entity:
            wanted = whole + self._phrase(" ".join(half))
            return max(among, key=lambda each: float(self._picture(each.picture) @ wanted))

        thing = best(liftable, words[:middle])
        relation = list(_MOTIONS)[int(np.argmax(whole @ self._motion_weights))]
        others = [each for each in scene.entities if each is not thing]
        if relation is None or not others:
            return Choice(thing)
        target = best(others, words[middle:] or words)
        if relation is not Relation.NEAR:
            relation = Relation.IN if target.is_hollow else Relation.ON
        return Choice(thing, relation, target)

    def _picture(self, rgba: Picture) -> NDArray[np.float32]:
        rgb = np.ascontiguousarray(rgba[..., :3])
        key = hashlib.sha256(rgb.data).digest() + repr(rgb.shape).encode()
        if key not in self._pictures:
            self._pictures[key] = self._encoder.encode_pictures([rgb])[0]
            if len(self._pictures) > _CACHED:
                self._pictures.popitem(last=False)
        self._pictures.move_to_end(key)
        return self._pictures[key]
