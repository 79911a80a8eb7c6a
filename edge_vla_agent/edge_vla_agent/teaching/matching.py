"""Decides which entities are a taught thing, by shape, colours and picture embedding together.

The limits come from the measurement in docs/instructions.md#teaching-things.
"""

import hashlib
import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial

import numpy as np

from edge_vla_agent.protocols import Models
from edge_vla_agent.teaching.pictures import colour_signature, layouts, upright
from edge_vla_agent.teaching.store import TaughtThing, View, form_of
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.geometry.transforms import FloatArray
from edge_vla_common.types.scene import MAX_FLAT_HEIGHT_M, Entity, Picture, Scene


@dataclass(frozen=True)
class Limits:
    """How unlike a view an entity may be."""

    min_similarity: float  # The cosine between the two pictures' embeddings.
    max_colour: float  # The distance between their colours, in Lab units.
    max_size: float = np.inf  # The largest difference of a side, in units of `_side_error_m`.
    max_form: float = np.inf  # In the units of `_form_difference`.
    max_layout: float = np.inf  # The distance between coarse maps of their colours, in Lab units.

    def admits(self, likeness: "Likeness") -> bool:
        return (
            likeness.similarity >= self.min_similarity
            and likeness.colour <= self.max_colour
            and likeness.size <= self.max_size
            and likeness.form <= self.max_form
            and likeness.layout <= self.max_layout
        )


SHOWN_MATCH, SHOWN_POSSIBLE = Limits(0.88, 5.5, 1.5, 1.0, 15.0), Limits(0.80, 12.0, 2.5)
PHOTO_MATCH, PHOTO_POSSIBLE = Limits(0.95, 5.5, max_layout=15.0), Limits(0.80, 12.0)

_RIVAL_MARGIN = 0.03  # A match that is this much less similar than the best is only possible.
_LAYOUT_TURNS = 24  # A round thing has no long side by which to level it.
_MAX_CACHED = 1024
_PRINT = re.compile(r'"(.+)"')


@dataclass(frozen=True)
class Likeness:
    """How an entity compares with one view, in the units of `Limits`."""

    similarity: float
    colour: float
    size: float
    form: float = 0.0
    layout: float = 0.0


@dataclass(frozen=True)
class Recognition:
    """The ids of the entities that are a taught thing, and of those that may be."""

    ids: tuple[int, ...] = ()
    possible_ids: tuple[int, ...] = ()
    unmeasured_ids: tuple[int, ...] = ()  # Those that fit a photograph of a plain thing.


@dataclass
class _Features:
    colours: FloatArray | None = None
    vectors: FloatArray | None = None  # For each quarter turn that has been embedded.


class Matcher:
    """Compares entities with taught things, and caches each picture's features. Thread-safe."""

    def __init__(self, models: Models) -> None:
        self._models, self._model_name = models, ""
        self._lock = threading.Lock()
        self._features_of = lru_cache(_MAX_CACHED)(lambda _: _Features())

    def recognise(
        self, things: Sequence[TaughtThing], scene: Scene, cancel: CancelToken
    ) -> dict[str, Recognition]:
        """Each thing's entities, by name. Raises the model's error if it cannot embed."""
        describe = cache(partial(self._models.describe, scene, cancel))
        similarities: dict[tuple[str, int], float] = {}  # Of the matches.
        possible: set[tuple[str, int]] = set()
        unmeasured: set[tuple[str, int]] = set()
        for thing in things:
            for entity, view in ((e, v) for e in scene.entities for v in thing.views):
                limits = (
                    (SHOWN_MATCH, SHOWN_POSSIBLE) if view.size_m else (PHOTO_MATCH, PHOTO_POSSIBLE)
                )
                likeness, key = (
                    self.compare(entity, view, cancel, limits[1]),
                    (thing.name, entity.id),
                )
                if limits[1].admits(likeness):
                    possible.add(key)
                if not limits[0].admits(likeness):
                    continue
                if view.is_weak:
                    unmeasured.add(key)
                    continue
                # An embedding hardly tells M6 from M8, so a printed code must be read again.
                if (code := _PRINT.search(view.label)) and not any(
                    each.entity_id == entity.id and code[0] in each.label
                    for each in describe().entity_labels
                ):
                    continue
                similarities[key] = max(similarities.get(key, 0.0), likeness.similarity)

        def is_match(name: str, entity_id: int) -> bool:
            rivals = [each for (_, other), each in similarities.items() if other == entity_id]
            return (
                similarities.get((name, entity_id), -1.0) >= max(rivals, default=0) - _RIVAL_MARGIN
            )

        matches = {key for key in similarities if is_match(*key)}
        named_ids = {entity_id for _, entity_id in matches}
        return {
            thing.name: Recognition(
                tuple(sorted(i for name, i in matches if name == thing.name)),
                tuple(
                    sorted(i for name, i in possible if name == thing.name and i not in named_ids)
                ),
                tuple(sorted(i for name, i in unmeasured if name == thing.name)),
            )
            for thing in things
        }

    def compare(
        self, entity: Entity, view: View, cancel: CancelToken, limits: Limits | None = None
    ) -> Likeness:
        """Compare an entity with a view. If size or colour is beyond ``limits``, no model runs."""
        colour = float(np.abs(self._colours(entity.picture) - self._colours(view.picture)).mean())
        size = _size_difference(entity, view)
        if limits and not limits.admits(Likeness(1.0, colour, size)):
            return Likeness(0.0, colour, size)
        seen = self._vectors(entity.picture, 1, cancel)
        model_name, taught = self._model_name, self._vectors(view.picture, 4, cancel)
        if model_name != self._model_name:
            seen = self._vectors(entity.picture, 1, cancel)
        apart = layouts(view.picture, _LAYOUT_TURNS) - layouts(entity.picture, 1)
        layout = float(np.linalg.norm(apart, axis=2).mean(axis=1).min())
        similarity = float((taught @ seen[0]).max())
        return Likeness(similarity, colour, size, _form_difference(entity, view), layout)

    def _features(self, picture: Picture) -> _Features:
        with self._lock:
            return self._features_of(hashlib.sha256(np.ascontiguousarray(picture).data).digest())

    def _colours(self, picture: Picture) -> FloatArray:
        features = self._features(picture)
        if features.colours is None:
            features.colours = colour_signature(picture)
        return features.colours

    def _vectors(self, picture: Picture, turns: int, cancel: CancelToken) -> FloatArray:
        features = self._features(picture)
        if features.vectors is not None and len(features.vectors) >= turns:
            return features.vectors
        level = upright(picture)
        turned = [np.ascontiguousarray(np.rot90(level, each)) for each in range(turns)]
        embeddings = self._models.embed([], turned, cancel)
        if embeddings.model != self._model_name:  # Another model's vectors cannot be compared.
            self._features_of.cache_clear()
            self._model_name = embeddings.model
        vectors = self._features(picture).vectors = embeddings.pictures.astype(np.float64)
        return vectors


def _size_difference(entity: Entity, view: View) -> float:
    """The largest difference between the boxes' sides, whichever side the thing lies on."""
    if view.size_m is None:
        return 0.0
    if entity.is_flat != (view.size_m[0] <= MAX_FLAT_HEIGHT_M):
        return np.inf
    taught_m = np.array(view.size_m)
    return float((np.abs(np.sort(entity.size_m) - taught_m) / _side_error_m(taught_m)).max())


def _form_difference(entity: Entity, view: View) -> float:
    """1 is the most that two measurements of one thing differ by. An uneven top varies more."""
    if view.form is None:
        return 0.0
    (fill, drop), (taught_fill, taught_drop) = form_of(entity), view.form
    drop_error = 0.06 + min(drop, abs(taught_drop))
    return max(abs(fill - taught_fill) / 0.11, abs(drop - taught_drop) / drop_error)


def _side_error_m(sides_m: FloatArray) -> FloatArray:
    """How far two measurements of one side may differ."""
    return 0.003 + 0.1 * sides_m
