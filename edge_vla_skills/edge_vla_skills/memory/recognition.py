"""Puts the models to work on a memory: naming what was seen, and finding it again.

Vectors and words only make a shortlist, since the nearest vector is near even for a thing never
seen. The model that grounds instructions then says which of those, if any, is meant.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from edge_vla_agent.executive.models import Models
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.scene import Entity, EntityKind, Picture, Scene
from edge_vla_skills.memory.index import Vectors
from edge_vla_skills.memory.montage import lineup
from edge_vla_skills.memory.observations import Observation, Observations, words_of
from edge_vla_skills.memory.store import MemoryStore

BY_VECTOR = 7

_BY_WORDS = 5
_SEEN_AGAIN = 3
_AS_GOOD_COSINE = 0.015  # About the 1.5 logits within which grounding would ask which is meant.
_KIN_COSINE = 0.85
_SAME_PICTURE_COSINE = 0.9
_SIMILAR_PICTURE_COSINE = 0.7
_MOST_CAUGHT_UP = 300
_IDENTIFIED_AT_ONCE = 6
_MOST_FOLLOWED = 100
_KIND_AND_QUALITY = re.compile(
    r"(?:(?:the|an?|my) )?(?!(?:the|an?|my) )"
    r"(?:(?P<holder>\w+) of (?P<content>\w+)|(?P<quality>\w+(?: \w+)?) (?P<kind>\w+))",
    re.IGNORECASE,
)


class Recogniser:
    """Lives for one request, whose token cancels its work."""

    def __init__(self, store: MemoryStore, models: Models, cancel: CancelToken) -> None:
        self._store, self._seen = store, store.observations
        self._models, self._cancel = models, cancel

    def identify(self, observations: Sequence[Observation]) -> None:
        """Give observations their labels, their embeddings and their things."""
        scene = self._lineup(observations)
        try:
            namings = self._models.describe(scene, self._cancel).namings
        except EdgeVlaError as error:
            if error.code is not ErrorCode.BAD_MODEL_REPLY:  # Which would come again and again.
                raise
            namings = ()
        labels = {each.entity_id: each.label for each in namings}
        for each, entity in zip(observations, scene.entities, strict=True):
            vector = self._embed([], [entity.picture])
            self._seen.identify(each, labels.get(each.id) or each.kind.value, vector)

    def catch_up(self, report: Callable[[str], None] = lambda _: None) -> int:
        """Identify what the background has not got to, and say how much is still left."""
        for _ in range(_MOST_CAUGHT_UP // _IDENTIFIED_AT_ONCE):
            if not (waiting := self._seen.unidentified(_IDENTIFIED_AT_ONCE)):
                break
            report(f"going through what I saw, {self._seen.count_unidentified()} to go")
            self.identify(waiting)
        return self._seen.count_unidentified()

    def by_words(self, description: str) -> list[Observation]:
        """The last observation of each thing that fits, the latest first."""
        vector = self._embed([description], [])
        likely = shortlist(self._seen, description, vector)
        found = self._fitting(description, likely)
        if not found:  # Its print may have been readable in an earlier pose.
            things = [each.thing_id or 0 for each in likely[:_SEEN_AGAIN]]
            earlier = [each for one in things for each in self._seen.of_thing(one, 3)[1:]]
            found = self._fitting(description, earlier)
        found = self._best_of(description, vector, self._specific(description, found, likely))
        # The latest view of a thing need not be its best, or on the shortlist.
        known = {each.thing_id for each in found}
        for each in self._seen.last_of(other.thing_id for one in found for other in self.kin(one)):
            if each.thing_id not in known:
                found += self._specific(description, self._fitting(description, [each]), likely)
        return _latest_first(self._seen.last_of(each.thing_id for each in found))

    def by_picture(self, picture: Picture) -> list[Observation]:
        """The last observation of each thing that a picture shows, the latest first."""
        embeddings = self._models.embed([], [picture], self._cancel)
        cosines = self._seen.index.nearest(embeddings.pictures[0], BY_VECTOR)
        near = self._seen.last_of(
            each for each in cosines if cosines[each] >= _SIMILAR_PICTURE_COSINE
        )
        if not near:
            return []
        if cosines[near[0].thing_id or 0] < _SAME_PICTURE_COSINE:
            # Any two cards are this similar. So the model must also give both the same name.
            posed = [replace(self._seen.entity(each), picture=_opaque(picture)) for each in near]
            names = self._models.describe(self._scene(posed), self._cancel).namings
            labels = {each.entity_id: each.label for each in names}
            near = [each for each in near if labels.get(each.id) == each.label]
        return _latest_first([*near[:1], *(self.kin(near[0]) if near else ())])

    def kin(self, observation: Observation) -> list[Observation]:
        """The last observations of other things that may be this one in another pose or light."""
        vector = self._seen.index.vector(observation.thing_id or 0)
        cosines = {} if vector is None else self._seen.index.nearest(vector, BY_VECTOR)
        return [
            each
            for each in self._seen.last_of(one for one in cosines if cosines[one] >= _KIN_COSINE)
            if each.thing_id != observation.thing_id
            and each.label == observation.label
            and self._seen.are_alike(each, observation)
        ]

    def followed(self, observation: Observation) -> list[Observation]:
        """Where the arm has taken it since, and whatever it looked like there."""
        trail: list[Observation] = []
        while len(trail) < _MOST_FOLLOWED:
            move = self._store.operations.move_from(observation.id)
            if not move or not (landed := self._seen.get(move.to_id)):
                break
            trail.append(observation := landed)
        return trail

    def _specific(
        self, description: str, found: list[Observation], likely: Sequence[Observation]
    ) -> list[Observation]:
        """Any box half fits "the tea box", and a memory holds many. So "the tea" must fit too."""
        parts = _KIND_AND_QUALITY.fullmatch(description.strip())
        raised = [each for each in likely if each.kind is not EntityKind.CARD]
        kinds = {(each.label or "").rpartition(" ")[2] for each in raised}
        if not parts or (parts["kind"] or parts["holder"]).lower() not in kinds:
            return found
        quality = parts["quality"] or parts["content"]
        doubtful = [each for each in found if not words_of(quality) <= words_of(each.label or "")]
        try:
            fitting = self._fitting(f"the {quality}", doubtful)
        except EdgeVlaError as error:
            if error.code is not ErrorCode.NOT_UNDERSTOOD:
                raise
            return found
        return [each for each in found if each in fitting or each not in doubtful]

    def _best_of(
        self, description: str, vector: Vectors | None, found: list[Observation]
    ) -> list[Observation]:
        """The model passes all that could be meant, and a poor fit must not win by being later."""
        if vector is None or not found:
            return found
        stored = {each: self._seen.index.vector(each.thing_id or 0) for each in found}
        fits = {each: 0.0 if own is None else float(own @ vector) for each, own in stored.items()}
        best = max(found, key=fits.__getitem__)
        return [
            each
            for each in found
            if fits[each] >= fits[best] - _AS_GOOD_COSINE
            or each.label == best.label
            or words_of(description) <= words_of(each.label or "")
            or (each.kind is not EntityKind.CARD and self._seen.are_alike(each, best))
        ]

    def _fitting(self, description: str, among: Sequence[Observation]) -> list[Observation]:
        if not among:
            return []
        answer = self._models.find(description, self._lineup(among), self._cancel)
        chosen = {each.entity_id for each in answer.namings}
        return [each for each in among if each.id in chosen]

    def _lineup(self, observations: Sequence[Observation]) -> Scene:
        ids = {each.id for each in observations}
        entities = [
            replace(entity, support_id=each.support_id) if each.support_id in ids else entity
            for each, entity in zip(observations, map(self._seen.entity, observations), strict=True)
        ]
        return self._scene(entities)

    def _scene(self, entities: Sequence[Entity]) -> Scene:
        return lineup(entities, self._seen.camera())

    def _embed(self, texts: Sequence[str], pictures: Sequence[Picture]) -> Vectors | None:
        """Of the one item. None beside a generative model where SigLIP2 is not installed."""
        try:
            embeddings = self._models.embed(texts, pictures, self._cancel)
        except EdgeVlaError as error:
            if error.code is ErrorCode.MODEL_UNAVAILABLE:
                return None
            raise
        if self._seen.use_model(embeddings.model) and texts:
            self.catch_up()
        return np.asarray((embeddings.texts if texts else embeddings.pictures)[0])


def shortlist(seen: Observations, description: str, vector: Vectors | None) -> list[Observation]:
    """The last observations of the likeliest things. With no vector, the latest make up for it."""
    if vector is None:
        near = [each.thing_id for each in seen.latest(BY_VECTOR)]
    else:
        near = [*seen.index.nearest(vector, BY_VECTOR)]
    return seen.last_of([*seen.things_called(description)[:_BY_WORDS], *near])


def _latest_first(observations: Iterable[Observation]) -> list[Observation]:
    return sorted(observations, key=lambda each: -each.last_seen_s)


def _opaque(picture: Picture) -> Picture:
    if picture.shape[2] == 4:
        return picture
    return np.dstack([picture, np.full(picture.shape[:2], 255, np.uint8)])
