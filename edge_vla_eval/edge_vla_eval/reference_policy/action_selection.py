"""Chooses the reference policy's object, motion and target from SigLIP2 embeddings of the prompt.

There is no grammar and no threshold: the best score wins, so the policy always attempts something.
It assumes that the object is named in the prompt's first half and the target in its second. It
recognises the motion with a linear probe, which is fitted to only four sentence templates.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from edge_vla_common.types.plan import Relation
from edge_vla_common.types.scene import Entity, Picture, Scene

_CACHE_SIZE = 1024
# The probe's training set is each template with each pair of nouns. The key None is a pick.
_TEMPLATES = {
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
_RIDGE = 0.003  # The probe's L2 regularisation.


class Encoder(Protocol):
    """Embeds images and text as rows of unit vectors, whose dot product is their similarity."""

    def encode_pictures(self, pictures: Sequence[Picture]) -> NDArray[np.float32]: ...

    def encode_phrases(self, phrases: Sequence[str]) -> NDArray[np.float32]: ...


@dataclass(frozen=True, eq=False)
class Choice:
    """The object to lift, and where to put it. With no target, the object is only held."""

    object: Entity
    relation: Relation | None = None
    target: Entity | None = None


class ActionSelector:
    """Fits the probe when it is created, and caches recent embeddings."""

    def __init__(self, encoder: Encoder) -> None:
        @lru_cache(_CACHE_SIZE)
        def encode_pixels(pixels: bytes, shape: tuple[int, ...]) -> NDArray[np.float32]:
            rgb = np.frombuffer(pixels, np.uint8).reshape(shape).copy()
            return np.asarray(encoder.encode_pictures([rgb])[0])

        self._encode_pixels = encode_pixels
        self._embed_phrase = lru_cache(_CACHE_SIZE)(
            lambda phrase: encoder.encode_phrases([phrase])[0]
        )
        # Fit a ridge regression. Plain similarity would match the nouns rather than the motion.
        sentences = [
            template.format(*nouns) for template in _TEMPLATES.values() for nouns in _NOUNS
        ]
        vectors = encoder.encode_phrases(sentences).astype(np.float64)
        classes = np.repeat(np.eye(len(_TEMPLATES)), len(_NOUNS), axis=0)
        kernel = vectors @ vectors.T + _RIDGE * np.eye(len(sentences))
        self._motion_weights = vectors.T @ np.linalg.solve(kernel, classes)

    def choose(self, prompt: str, scene: Scene) -> Choice | None:
        """Return None if the scene holds nothing to lift."""
        liftable = [each for each in scene.entities if each.is_solid]
        if not liftable:
            return None
        words, prompt_embedding = prompt.split(), self._embed_phrase(prompt)
        middle = (len(words) + 1) // 2

        def best_match(candidates: Sequence[Entity], half_prompt: Sequence[str]) -> Entity:
            query = prompt_embedding + self._embed_phrase(" ".join(half_prompt))
            return max(
                candidates, key=lambda each: float(self._embed_picture(each.picture) @ query)
            )

        chosen = best_match(liftable, words[:middle])
        relation = list(_TEMPLATES)[int(np.argmax(prompt_embedding @ self._motion_weights))]
        others = [each for each in scene.entities if each is not chosen]
        if relation is None or not others:
            return Choice(chosen)
        target = best_match(others, words[middle:] or words)
        if relation is not Relation.NEAR:
            relation = Relation.IN if target.is_hollow else Relation.ON
        return Choice(chosen, relation, target)

    def _embed_picture(self, rgba: Picture) -> NDArray[np.float32]:
        rgb = rgba[..., :3]
        return self._encode_pixels(rgb.tobytes(), rgb.shape)
