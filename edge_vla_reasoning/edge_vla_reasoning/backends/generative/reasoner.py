"""The `Reasoner` for generative vision-language models, such as Qwen-VL.

For a simple move, the model reads the instruction and points at the entities (`pointing`). For a
multi-step task or a query, it only says which entities fit a name (`recogniser`).
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.protocols.interpreter import Interpreter
from edge_vla_common.types.plan import Plan
from edge_vla_common.types.queries import Answer, Embeddings, QueryKind
from edge_vla_common.types.scene import Picture, Scene
from edge_vla_reasoning.backends.embedded.embedding import Embedder
from edge_vla_reasoning.backends.embedded.settings import EmbeddedSettings
from edge_vla_reasoning.backends.engines.engine import Deadline, Engine
from edge_vla_reasoning.backends.generative.consultation import consult
from edge_vla_reasoning.backends.generative.pointing import ModelPointer
from edge_vla_reasoning.backends.generative.prompting import Prompts
from edge_vla_reasoning.backends.generative.recogniser import GenerativeRecogniser
from edge_vla_reasoning.backends.generative.session import ModelSession
from edge_vla_reasoning.backends.generative.settings import GenerativeSettings
from edge_vla_reasoning.backends.profile import Vision
from edge_vla_reasoning.dialogue import DialogueManager
from edge_vla_reasoning.interpreters import load_interpreter
from edge_vla_reasoning.reasoner import Consultation, ModelReplyError


class GenerativeReasoner:
    """A `Reasoner` that asks an engine's model, and checks every reply. It owns the engine."""

    def __init__(
        self,
        engine: Engine,
        vision: Vision,
        settings: GenerativeSettings,
        prompts: Prompts,
        embedded: EmbeddedSettings | None = None,
        interpreter: Interpreter | None = None,
    ) -> None:
        """``embedded`` names the SigLIP2 model that is loaded on the first call of `embed`."""
        embedded = embedded or EmbeddedSettings()
        self._engine, self._vision = engine, vision
        self._settings, self._prompts = settings, prompts
        self._embedder = Embedder(embedded)
        self._dialogue = DialogueManager(
            interpreter or load_interpreter(), embedded.question_lifetime_s
        )

    def prepare(self, scene: Scene, cancel: CancelToken) -> None:
        """The model can do nothing in advance, since it reads the image with the instruction."""
        self._embedder.note(scene)

    def ground(
        self, instruction: str, scene: Scene, cancel: CancelToken, conversation_id: str = ""
    ) -> Plan:
        with self._session(scene, cancel) as session:
            recogniser, pointer = (
                GenerativeRecogniser(session),
                ModelPointer(session, self._prompts),
            )
            steps = self._dialogue.ground(instruction, scene, conversation_id, recogniser, pointer)
        return Plan(steps, tuple(session.replies))

    def query(
        self,
        kind: QueryKind,
        words: str,
        scene: Scene,
        cancel: CancelToken,
        conversation_id: str = "",
    ) -> Answer:
        cancel.raise_if_cancelled()
        self._embedder.note(scene)
        with self._session(scene, cancel) as session:
            recogniser = GenerativeRecogniser(session, for_query=True)
            answer = self._dialogue.query(kind, words, scene, conversation_id, recogniser)
        return replace(answer, model_replies=tuple(session.replies))

    def embed(
        self, texts: Sequence[str], pictures: Sequence[Picture], cancel: CancelToken
    ) -> Embeddings:
        return self._embedder.embed(texts, pictures, cancel)

    def consult(self, message: Consultation, cancel: CancelToken) -> str:
        return consult(message, self._engine, self._vision, self._settings, cancel)

    def forget(self) -> None:
        """Empty the embedding cache. A model server's own caches cannot be emptied from here."""
        self._embedder.forget()

    def close(self) -> None:
        self._embedder.close()
        self._engine.close()

    @contextmanager
    def _session(self, scene: Scene, cancel: CancelToken) -> Iterator[ModelSession]:
        """A session for one goal. An error that leaves it gets the model's replies attached."""
        deadline = Deadline(self._settings.timeout_s, cancel)
        session = ModelSession(self._engine, self._vision, self._settings, scene, deadline)
        try:
            yield session
        except EdgeVlaError as error:
            raise ModelReplyError(error, tuple(session.replies)) from error
