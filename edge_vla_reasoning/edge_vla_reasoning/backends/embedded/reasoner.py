"""The embedded `Reasoner`, which recognises entities with SigLIP2 and OCR in this process."""

from collections.abc import Iterator
from contextlib import contextmanager

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.protocols.interpreter import Interpreter
from edge_vla_common.types.scene import Scene
from edge_vla_reasoning.backends.embedded.embedding import SiglipReasoner
from edge_vla_reasoning.backends.embedded.entity_reader import EntityReader
from edge_vla_reasoning.backends.embedded.recogniser import EmbeddedRecogniser
from edge_vla_reasoning.backends.profile import EmbeddedSettings


class EmbeddedReasoner(SiglipReasoner):
    """A `Reasoner` that needs no GPU, and never uses the network."""

    def __init__(self, settings: EmbeddedSettings, interpreter: Interpreter) -> None:
        super().__init__(settings, interpreter)
        self._features()  # Load the models now, so that no goal waits for them.

    def prepare(self, scene: Scene, cancel: CancelToken) -> None:
        features, non_flat = self._features(), [each for each in scene.entities if not each.is_flat]
        with self._recogniser(scene, cancel, for_query=False) as recogniser:
            # Run OCR and colours first: they are fast and often needed, and a goal may interrupt.
            for entity in scene.entities:
                if not features.is_photo(entity):  # Packaging is slow to read, and rarely needed.
                    features.text_lines(entity, cancel)
                features.colours(entity)
            # Non-flat entities are listed twice, to go first. The cache skips the repeats.
            features.picture_vectors([*non_flat, *scene.entities], cancel)
            for entity in non_flat:
                features.photo_vector(entity, cancel)
            # Users often name an object by its label, so encode those phrases in advance too.
            for label in recogniser.labels(non_flat):
                features.phrase_vector(label)

    @contextmanager
    def _recogniser(
        self, scene: Scene, cancel: CancelToken, *, for_query: bool
    ) -> Iterator[EmbeddedRecogniser]:
        cancel.raise_if_cancelled()
        self._note_cards(scene)
        reader = EntityReader(self._features(), cancel)
        yield EmbeddedRecogniser(reader, self._interpreter, self._siglip_settings, for_query)
