"""Labels stored observations with the models, and finds them again by description or picture.

Embeddings and keywords only make a shortlist, because some embedding is always the nearest, even
to a thing that was never seen. The grounding model then decides which candidates match, if any.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
from PIL import Image

from edge_vla_agent.skills import Models
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import ErrorCode
from edge_vla_common.types.scene import NO_ENTITY, EntityKind, Picture, Scene
from edge_vla_skills.errors import suppress_codes
from edge_vla_skills.memory.crops import make_montage
from edge_vla_skills.memory.index import Vectors
from edge_vla_skills.memory.observations import Observation, Observations, words_of
from edge_vla_skills.memory.store import MemoryStore

NEAREST_COUNT = 7
"""How many candidates a search selects by embedding similarity."""

_KEYWORD_COUNT = 5  # How many more candidates it selects by keyword.
_RECHECKED_COUNT = 3  # With no match, this many candidates are retried with older crops.
_TIE_COSINE = 0.015  # Matches within this of the best are ties, as they would be in grounding.
_SIMILAR_THING_COSINE = 0.85  # Above this, two things may be one object in different poses.
# Minimum cosine similarities for a query picture: with equal labels, and regardless of labels.
_SIMILAR_PICTURE_COSINE, _SAME_PICTURE_COSINE = 0.7, 0.9
_MAX_IDENTIFIED, _IDENTIFY_BATCH_SIZE = 300, 6  # Observations per request, and per montage.
_MAX_FOLLOWED_MOVES = 100


class Recogniser:
    """Runs the models on a memory for one request, whose token cancels the work."""

    def __init__(
        self,
        store: MemoryStore,
        models: Models,
        cancel: CancelToken,
        report: Callable[[str], None] = lambda _: None,
    ) -> None:
        self._store, self._observations = store, store.observations
        self._models, self._cancel, self._report = models, cancel, report

    def identify(self, observations: Sequence[Observation]) -> None:
        """Label and embed observations, and assign each to a thing."""
        scene, labels = self._montage(observations), {}
        # On a bad model reply, use each entity's kind as its label. A retry would fail too.
        with suppress_codes(ErrorCode.BAD_MODEL_REPLY):
            labels = self._labels(scene)
        for each, entity in zip(observations, scene.entities, strict=True):
            vector = self._embed([], [entity.picture])
            self._observations.identify(each, labels.get(each.id) or each.kind.value, vector)

    def identify_pending(self) -> int:
        """Identify the observations that are still unlabelled, and return how many remain."""
        for _ in range(_MAX_IDENTIFIED // _IDENTIFY_BATCH_SIZE):
            if not (batch := self._observations.unidentified(_IDENTIFY_BATCH_SIZE)):
                break
            self._report(f"labelling {self._observations.count_unidentified()} stored observations")
            self.identify(batch)
        return self._observations.count_unidentified()

    def find_by_description(self, description: str) -> list[Observation]:
        """The last observation of each thing that matches a description, latest first."""
        vector = self._embed([description], [])
        candidates = shortlist(self._observations, description, vector)
        found = self._matching(description, candidates)
        if not found:  # Printed text on the object may have been readable in an earlier pose.
            things = [each.thing_id for each in candidates[:_RECHECKED_COUNT]]
            earlier = [each for one in things for each in self._observations.of_thing(one, 3)[1:]]
            found = self._matching(description, earlier)
        found = self._matching_modifier(description, found, candidates)
        found = self._best_matches(description, vector, found)
        # The same object may be stored again, in a later pose that missed the shortlist.
        known = {each.thing_id for each in found}
        similar = [other.thing_id for each in found for other in self.similar_things(each)]
        for each in self._observations.last_of(one for one in similar if one not in known):
            matching = self._matching(description, [each])
            found += self._matching_modifier(description, matching, candidates)
        return _latest_first(self._observations.last_of(each.thing_id for each in found))

    def look_alikes(self, description: str) -> list[Observation]:
        """For a description with no match, the things that it might mean, latest first."""
        candidates = shortlist(self._observations, description, self._embed([description], []))
        if not candidates:
            return []
        ids = self._models.find(description, self._montage(candidates), self._cancel).look_alike_ids
        return _latest_first(each for each in candidates if each.id in ids)

    def find_by_picture(self, picture: Picture) -> list[Observation]:
        """The last observation of each thing that a picture shows, latest first."""
        embeddings = self._models.embed([], [picture], self._cancel)
        cosines = self._observations.index.nearest(embeddings.pictures[0], NEAREST_COUNT)
        nearest = self._last_observations_above(cosines, _SIMILAR_PICTURE_COSINE)
        if not nearest:
            return []
        is_print = (nearest[0].label or "").startswith('"')
        if is_print or cosines[nearest[0].thing_id or 0] < _SAME_PICTURE_COSINE:
            # Different cards and similar printed texts also score high, so require equal labels.
            rgba = np.asarray(Image.fromarray(picture).convert("RGBA"))
            copies = [replace(self._observations.entity(each), picture=rgba) for each in nearest]
            labels = self._labels(make_montage(copies, self._observations.camera()))
            nearest = [each for each in nearest if labels.get(each.id) == each.label]
        return _latest_first([*nearest[:1], *(self.similar_things(nearest[0]) if nearest else ())])

    def similar_things(self, observation: Observation) -> list[Observation]:
        """The last observations of things that may be this object in another pose or light."""
        vector = self._observations.index.vector(observation.thing_id)
        cosines = {} if vector is None else self._observations.index.nearest(vector, NEAREST_COUNT)
        return [
            each
            for each in self._last_observations_above(cosines, _SIMILAR_THING_COSINE)
            if each.thing_id != observation.thing_id
            and each.label == observation.label
            and self._observations.are_alike(each, observation)
        ]

    def follow_moves(self, observation: Observation) -> list[Observation]:
        """Follow the arm's recorded moves from this observation, and list each destination."""
        trail: list[Observation] = []
        while len(trail) < _MAX_FOLLOWED_MOVES:
            move = self._store.operations.move_from(observation.id)
            if not move or not (destination := self._observations.get(move.to_id)):
                break
            trail.append(observation := destination)
        return trail

    def _last_observations_above(
        self, cosines: dict[int, float], threshold: float
    ) -> list[Observation]:
        return self._observations.last_of(each for each in cosines if cosines[each] >= threshold)

    def _labels(self, scene: Scene) -> dict[int, str]:
        answer = self._models.describe(scene, self._cancel)
        return {each.entity_id: each.label for each in answer.entity_labels}

    def _matching_modifier(
        self, description: str, found: list[Observation], candidates: Sequence[Observation]
    ) -> list[Observation]:
        """Drop candidates that match only the noun, such as any other box for "the tea box"."""
        wanted = self._models.read(description, self._cancel).description if found else None
        not_flat = [each for each in candidates if each.kind is not EntityKind.CARD]
        nouns = {(each.label or "").rpartition(" ")[2] for each in not_flat}
        name = wanted.name.split() if wanted and not wanted.is_written else []
        modifier = " ".join(word for word in name if word not in (*nouns, "of"))
        if nouns.isdisjoint(name) or not modifier:
            return found
        doubtful = [each for each in found if not words_of(modifier) <= words_of(each.label or "")]
        with suppress_codes(ErrorCode.NOT_UNDERSTOOD):
            matching = self._matching(f"the {modifier}", doubtful)
            return [each for each in found if each in matching or each not in doubtful]
        return found

    def _best_matches(
        self, description: str, vector: Vectors | None, found: list[Observation]
    ) -> list[Observation]:
        """Keep the best match and its ties, so that a poor match cannot win by being recent."""
        if vector is None or not found:
            return found
        embeddings = {each: self._observations.index.vector(each.thing_id) for each in found}
        cosines = {
            each: 0.0 if embedding is None else float(embedding @ vector)
            for each, embedding in embeddings.items()
        }
        best = max(found, key=cosines.__getitem__)
        return [
            each
            for each in found
            if cosines[each] >= cosines[best] - _TIE_COSINE
            or each.label == best.label
            or words_of(description) <= words_of(each.label or "")
            or (each.kind is not EntityKind.CARD and self._observations.are_alike(each, best))
        ]

    def _matching(self, description: str, candidates: Sequence[Observation]) -> list[Observation]:
        """The observations that the grounding model selects for a description."""
        if not candidates:
            return []
        answer = self._models.find(description, self._montage(candidates), self._cancel)
        chosen = {each.entity_id for each in answer.entity_labels}
        return [each for each in candidates if each.id in chosen]

    def _montage(self, observations: Sequence[Observation]) -> Scene:
        ids, entities = {each.id for each in observations}, []
        for each in observations:
            support_id = each.support_id if each.support_id in ids else NO_ENTITY
            entities.append(replace(self._observations.entity(each), support_id=support_id))
        return make_montage(entities, self._observations.camera())

    def _embed(self, texts: Sequence[str], pictures: Sequence[Picture]) -> Vectors | None:
        """Embed one text or one picture. Return None if no embedding model is installed."""
        embeddings = None
        with suppress_codes(ErrorCode.MODEL_UNAVAILABLE):
            embeddings = self._models.embed(texts, pictures, self._cancel)
        if embeddings is None:
            return None
        # After a change of model, a search by text must first embed the stored crops again.
        if self._observations.use_model(embeddings.model) and texts:
            self.identify_pending()
        return np.asarray((embeddings.texts if texts else embeddings.pictures)[0])


def shortlist(
    observations: Observations, description: str, vector: Vectors | None
) -> list[Observation]:
    """Candidates for a description: by keyword, then by embedding or, without one, by recency."""
    if vector is None:
        nearest = [each.thing_id for each in observations.latest(NEAREST_COUNT)]
    else:
        nearest = [*observations.index.nearest(vector, NEAREST_COUNT)]
    return observations.last_of(
        [*observations.things_by_keyword(description)[:_KEYWORD_COUNT], *nearest]
    )


def _latest_first(observations: Iterable[Observation]) -> list[Observation]:
    return sorted(observations, key=lambda each: -each.last_seen_s)
