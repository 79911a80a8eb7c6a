"""Adds the taught names' matches to every scene that goes to the reasoning node."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from edge_vla_agent.protocols import Models
from edge_vla_agent.teaching.matching import Matcher, Recognition
from edge_vla_agent.teaching.store import TaughtThings
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.queries import Answer, Embeddings
from edge_vla_common.types.request import Request
from edge_vla_common.types.scene import Picture, Scene
from edge_vla_common.types.taught import MATCH_PREFIX, POSSIBLE_PREFIX, mentions


class TaughtModels:
    """Implements `Models` over other models, so that every query knows the taught names."""

    def __init__(self, models: Models, things: Callable[[], TaughtThings]) -> None:
        self.plain, self.things, self.matcher = models, things, Matcher(models)
        self._last_read: tuple[CancelToken, str, Request] | None = None

    def annotate(self, scene: Scene, words: str, cancel: CancelToken) -> Scene:
        """The scene with each taught name's matches. With nothing taught, it is the same scene."""
        if not (things := self.things().all()):
            return scene
        try:
            found = self.matcher.recognise(things, scene, cancel)
        except EdgeVlaError as error:
            if error.code is not ErrorCode.MODEL_UNAVAILABLE:
                raise
            for thing in (each for each in things if mentions(words, each.name)):
                message = f'To know "{thing.name}" by its pictures, I need SigLIP2. {error.message}'
                raise EdgeVlaError(error.code, message) from error
            found = {each.name: Recognition() for each in things}
        recognitions = dict(scene.recognitions)
        for name, each in found.items():
            recognitions |= {
                MATCH_PREFIX + name: each.ids,
                POSSIBLE_PREFIX + name: each.possible_ids,
            }
        return replace(scene, recognitions=recognitions)

    def read(self, words: str, cancel: CancelToken) -> Request:
        # Several parts of one goal read its instruction. The token tells one goal from the next.
        if not ((last := self._last_read) and last[0] is cancel and last[1] == words):
            last = self._last_read = (cancel, words, self.plain.read(words, cancel))
        return last[2]

    def describe(self, scene: Scene, cancel: CancelToken) -> Answer:
        return self.plain.describe(self.annotate(scene, "", cancel), cancel)

    def find(self, description: str, scene: Scene, cancel: CancelToken) -> Answer:
        annotated = self.annotate(scene, description, cancel)
        answer = self.plain.find(description, annotated, cancel)
        names = [each.name for each in self.things().all() if mentions(description, each.name)]
        if not names or answer.look_alike_ids:
            return answer
        # A site rule asks about doubtful entities, so teaching never takes a protection away.
        doubtful = {
            i for each in names for i in annotated.recognitions.get(POSSIBLE_PREFIX + each, ())
        }
        doubtful |= {e.entity_id for e in self.plain.find(description, scene, cancel).entity_labels}
        doubtful -= {each.entity_id for each in answer.entity_labels}
        return replace(answer, doubtful_ids=tuple(sorted(doubtful.union(answer.doubtful_ids))))

    def answer(
        self, question: str, scene: Scene, cancel: CancelToken, conversation_id: str = ""
    ) -> Answer:
        scene = self.annotate(scene, question, cancel)
        return self.plain.answer(question, scene, cancel, conversation_id)

    def embed(
        self, texts: Sequence[str], pictures: Sequence[Picture], cancel: CancelToken
    ) -> Embeddings:
        return self.plain.embed(texts, pictures, cancel)

    def consult(
        self,
        parts: Sequence[str | Picture],
        cancel: CancelToken,
        schema: Mapping[str, Any] | None = None,
        max_tokens: int = 64,
    ) -> str:
        return self.plain.consult(parts, cancel, schema, max_tokens)
