"""The embedded `Reasoner`, which recognises entities with SigLIP2 and OCR in this process."""

from collections.abc import Sequence

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.protocols.interpreter import Interpreter
from edge_vla_common.types.plan import Plan
from edge_vla_common.types.queries import Answer, Embeddings, QueryKind
from edge_vla_common.types.scene import Picture, Scene
from edge_vla_reasoning.backends.embedded.embedding import Embedder
from edge_vla_reasoning.backends.embedded.entity_reader import EntityReader
from edge_vla_reasoning.backends.embedded.feature_cache import FeatureCache
from edge_vla_reasoning.backends.embedded.name_scorer import NameScorer
from edge_vla_reasoning.backends.embedded.recogniser import EmbeddedRecogniser
from edge_vla_reasoning.backends.embedded.settings import EmbeddedSettings
from edge_vla_reasoning.dialogue import DialogueManager
from edge_vla_reasoning.reasoner import Consultation
from edge_vla_reasoning.refusals import unsupported


class EmbeddedReasoner:
    """A `Reasoner` that needs no GPU, and never uses the network."""

    def __init__(self, settings: EmbeddedSettings, interpreter: Interpreter) -> None:
        self._settings, self._interpreter = settings, interpreter
        self._dialogue = DialogueManager(interpreter, settings.question_lifetime_s)
        self._embedder = Embedder(settings)
        features = self._embedder.features()
        self._models: tuple[FeatureCache, NameScorer] | None = (features, NameScorer(features))

    def prepare(self, scene: Scene, cancel: CancelToken) -> None:
        reader = self._reader(cancel)
        self._embedder.note(scene)
        # A goal may interrupt this, so what is quick and most often needed comes first.
        raised = [entity for entity in scene.entities if not entity.is_flat]
        for entity in scene.entities:
            reader.printed(entity)
            reader.features.colours(entity)
        reader.vectors([*raised, *scene.entities])
        # Users often name an object by its label, so encode those phrases in advance too.
        for label in self._recogniser(cancel).labels(raised):
            reader.features.phrase_vector(label)

    def ground(
        self, instruction: str, scene: Scene, cancel: CancelToken, conversation_id: str = ""
    ) -> Plan:
        cancel.raise_if_cancelled()
        recogniser = self._recogniser(cancel)
        return Plan(self._dialogue.ground(instruction, scene, conversation_id, recogniser))

    def query(
        self,
        kind: QueryKind,
        words: str,
        scene: Scene,
        cancel: CancelToken,
        conversation_id: str = "",
    ) -> Answer:
        recogniser = self._recogniser(cancel, for_query=True)
        self._embedder.note(scene)
        return self._dialogue.query(kind, words, scene, conversation_id, recogniser)

    def embed(
        self, texts: Sequence[str], pictures: Sequence[Picture], cancel: CancelToken
    ) -> Embeddings:
        self._reader(cancel)  # Raises if the model has been released, rather than load it again.
        return self._embedder.embed(texts, pictures, cancel)

    def consult(self, message: Consultation, cancel: CancelToken) -> str:
        raise unsupported(
            "The embedded model writes no text. Start the stack with a generative model from "
            "`edge-vla model list`."
        )

    def forget(self) -> None:
        self._embedder.forget()

    def close(self) -> None:
        self._models = None
        self._embedder.close()

    def _reader(self, cancel: CancelToken) -> EntityReader:
        if self._models is None:
            raise EdgeVlaError(ErrorCode.NOT_READY, "The model has been released.")
        return EntityReader(*self._models, cancel)

    def _recogniser(self, cancel: CancelToken, *, for_query: bool = False) -> EmbeddedRecogniser:
        reader = self._reader(cancel)
        return EmbeddedRecogniser(reader, self._interpreter, self._settings, for_query=for_query)
