"""The embedded models' part in a query."""

from collections.abc import Sequence
from dataclasses import replace

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_reasoning.backends.embedded.recognition import Recogniser
from edge_vla_reasoning.backends.embedded.settings import EmbeddedSettings
from edge_vla_reasoning.backends.embedded.vocabulary import LOGO
from edge_vla_reasoning.grounding.queries.matching import UnreadableError
from edge_vla_reasoning.grounding.selection import Selector
from edge_vla_reasoning.interpreters.grammar.commands import Description


class EmbeddedQueryBackend:
    """A `VisualQueryBackend` that matches names as grounding does, and knows nothing beyond the grammar."""

    def __init__(self, scene: Scene, recogniser: Recogniser, settings: EmbeddedSettings) -> None:
        self._recogniser = recogniser
        self._selector = Selector(scene, recogniser, settings)

    def select(self, wanted: Description, among: Sequence[Entity]) -> list[Entity]:
        if wanted.name == "letter":
            among = [entity for entity in among if self._recogniser.glyph(entity).isalpha()]
            wanted = replace(wanted, name="")
        try:
            return self._selector.select(wanted, among)
        except EdgeVlaError as error:
            if error.code is ErrorCode.NOT_UNDERSTOOD:
                raise UnreadableError(wanted.text) from error
            raise

    def labels(self, entities: Sequence[Entity]) -> list[str]:
        self._recogniser.vectors(entities)  # In batches, where there is a GPU.
        return [self._recogniser.label(entity) for entity in entities]

    def printed(self, entity: Entity) -> str:
        read = self._recogniser
        text = read.printed(entity)
        # OCR finds an O in a wheel, so a lone character counts only if SigLIP2 sees it too.
        if len(text) > 1:
            return text
        return read.glyph(entity).upper() if read.kind(entity) != LOGO else ""

    def knows(self, noun: str) -> bool:
        read = self._recogniser
        return noun in read.judge.listed_words or noun in read.senses.vocabulary.kinds

    def find_freely(self, words: str) -> None:
        return None

    def answer_freely(self, question: str) -> None:
        return None
