"""The embedded reasoner: a parser says what is wanted, and small models say which thing it is."""

from collections.abc import Sequence
from dataclasses import replace

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.plan import Plan, check_instruction
from edge_vla_common.types.queries import Answer, Embeddings, QueryKind
from edge_vla_common.types.scene import Picture, Scene
from edge_vla_reasoning.backends.consultation import Consultation
from edge_vla_reasoning.backends.embedded.feature_cache import FeatureCache
from edge_vla_reasoning.backends.embedded.naming import NameJudge
from edge_vla_reasoning.backends.embedded.query_backend import EmbeddedQueryBackend
from edge_vla_reasoning.backends.embedded.recognition import Recogniser
from edge_vla_reasoning.backends.embedded.settings import EmbeddedSettings
from edge_vla_reasoning.backends.embedding import Embedder, load_senses
from edge_vla_reasoning.grounding.queries.inquiry import Inquiry
from edge_vla_reasoning.interpreters.grammar.parser import parse_instruction
from edge_vla_reasoning.task_planning.dialogue import DialogueManager


class EmbeddedReasoner:
    """A `Reasoner` that runs on a CPU, and never uses the network."""

    def __init__(self, settings: EmbeddedSettings) -> None:
        self._settings = settings
        self._director = DialogueManager(settings)
        senses = load_senses(settings)
        self._models: tuple[FeatureCache, NameJudge] | None = (senses, NameJudge(senses))
        self._embedder = Embedder(settings.model, lambda: self._recogniser(CancelToken()).senses)
        parse_instruction("put 1 + 1 on it")  # Builds the grammars and lexicons.

    def prepare(self, scene: Scene, cancel: CancelToken) -> None:
        recogniser = self._recogniser(cancel)
        self._embedder.note(scene)
        # A goal may cut this short, so first comes what is quick and most often needed.
        raised = [entity for entity in scene.entities if not entity.is_flat]
        for entity in scene.entities:
            recogniser.printed(entity)
            recogniser.senses.colours(entity)
        recogniser.vectors([*raised, *scene.entities])
        # People mostly call a thing that can be lifted what we would call it.
        for entity in raised:
            recogniser.senses.phrase_vector(recogniser.label(entity))

    def ground(
        self, instruction: str, scene: Scene, cancel: CancelToken, conversation_id: str = ""
    ) -> Plan:
        check_instruction(instruction)
        cancel.raise_if_cancelled()
        recogniser = self._recogniser(cancel)
        return Plan(self._director.steps(instruction, scene, recogniser, conversation_id))

    def query(
        self,
        kind: QueryKind,
        words: str,
        scene: Scene,
        cancel: CancelToken,
        conversation_id: str = "",
    ) -> Answer:
        sight = EmbeddedQueryBackend(scene, self._recogniser(cancel), self._settings)
        self._embedder.note(scene)
        if kind is not QueryKind.ANSWER:
            return Inquiry(scene, sight).reply(kind, words)
        context = self._director.conversations.take(conversation_id)
        try:
            answer = Inquiry(scene, sight, context.last_object_id).reply(kind, words)
            if len(answer.namings) == 1 and not context.question:
                context = replace(context, last_object_id=answer.namings[0].entity_id)
        finally:
            self._director.conversations.keep(conversation_id, context)
        return answer

    def embed(
        self, texts: Sequence[str], pictures: Sequence[Picture], cancel: CancelToken
    ) -> Embeddings:
        return self._embedder.embed(texts, pictures, cancel)

    def consult(self, message: Consultation, cancel: CancelToken) -> str:
        raise EdgeVlaError(
            ErrorCode.UNSUPPORTED,
            "The embedded model writes no text. Start the stack with a generative model from "
            "`edge-vla model list`.",
        )

    def forget(self) -> None:
        if self._models:
            self._models[0].forget()

    def close(self) -> None:
        self._models = None
        self._embedder.close()

    def _recogniser(self, cancel: CancelToken) -> Recogniser:
        if self._models is None:
            raise EdgeVlaError(ErrorCode.NOT_READY, "The model has been released.")
        return Recogniser(*self._models, cancel)
